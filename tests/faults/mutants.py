"""Each test in table.txt passes as the product is, and fails with each of its changes.
`make test-mutants` runs this."""

import fcntl
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.faults.table import FAULTS
from tests.paths import BUILD, REPO

pytestmark = pytest.mark.timeout(3600)

WORK = BUILD / "mutants"
TREE = WORK / "tree"
SOURCES = ["Makefile", "preload", "collector", "trace", "scripts/setup"]
PRODUCTS = ["libgpushim.so", "gpushim"]
GUARDS = [
    pytest.param(guard, id=f"fault{fault.number:02}-{guard.test}")
    for fault in FAULTS
    for guard in fault.guards
    if guard.changes
]


def copy_sources(change):
    """Only what differs is written, so that make rebuilds no more than that."""
    paths = {path for name in SOURCES for path in [REPO / name, *(REPO / name).rglob("*")]}
    names = {path.relative_to(REPO) for path in paths if path.is_file()}
    for stale in (path for name in SOURCES for path in (TREE / name).rglob("*")):
        if stale.is_file() and stale.relative_to(TREE) not in names:
            stale.unlink()
    for name in names:
        data, copy = (REPO / name).read_bytes(), TREE / name
        if change and str(name) == change.file:
            data = change.applied_to(data.decode()).encode()
        if not copy.exists() or copy.read_bytes() != data:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(data)
            shutil.copymode(REPO / name, copy)


def build(change, folder):
    WORK.mkdir(exist_ok=True)
    with open(WORK / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        copy_sources(change)
        goals = [f"build/{name}" for name in PRODUCTS]
        command = ["make", "-s", f"-j{os.cpu_count()}", "BUILD=build", "WERROR=", *goals]
        environment = os.environ | {"MAKEFLAGS": ""}
        done = subprocess.run(command, cwd=TREE, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{change} does not build:\n{done.stderr}"
        folder.mkdir(parents=True, exist_ok=True)
        for goal in goals:
            shutil.copy(TREE / goal, folder)
    return folder


def run_test(guard, products, scratch):
    """In a build folder that has these products, and the usual one's test programs. It lacks the
    sanitised command, so the tests take the plain one."""
    overlay = scratch / "build"
    (overlay / "asan").mkdir(parents=True)
    for name in PRODUCTS:
        shutil.copy(products / name, overlay)
    for entry in BUILD.iterdir():
        if not (overlay / entry.name).exists():
            (overlay / entry.name).symlink_to(entry)
    options = ["-qx", "--tb=line", "-rs", "-p", "no:cacheprovider", f"--basetemp={scratch}/tmp"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *guard.node_ids()],
        cwd=REPO,
        env=os.environ | {"BUILD_DIR": str(overlay)},
        capture_output=True,
        text=True,
        errors="replace",
    )
    shutil.rmtree(scratch, ignore_errors=True)
    return done


@pytest.mark.parametrize("guard", GUARDS)
def test_mutant(guard, tmp_path):
    done = run_test(guard, build(None, tmp_path / "products"), tmp_path / "run")
    assert done.returncode == 0, f"it fails without a change:\n{done.stdout}"
    if re.search(r"^0 passed", done.stdout, re.M):
        pytest.skip(done.stdout)
    unnoticed = []
    for change in guard.changes:
        done = run_test(guard, build(change, tmp_path / "products"), tmp_path / "run")
        print(f"{change}\n{done.stdout[:1000]}")
        if done.returncode != pytest.ExitCode.TESTS_FAILED:
            unnoticed.append(str(change))
    shutil.rmtree(tmp_path, ignore_errors=True)
    assert unnoticed == []
