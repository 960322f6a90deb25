"""The packaged binaries: what they need and hold, and glibc 2.28 running them."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.packaging.harness import WHEEL, built, from_archive, run
from tests.packaging.test_packaging_installed import PYTHON_JOB
from tests.paths import BUILD
from tests.scenarios import listings
from tests.scenarios.harness import Scenario
from tests.stacks.test_stacks_python import interpreter

OLD = BUILD / "old-glibc"
BINARIES = ["bin/gpushim", "lib/libgpushim.so"]
GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2"}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return from_archive(tmp_path_factory.mktemp("archive")).prefix


@pytest.fixture
def old(prefix, tmp_path):
    """Runs a job that has glibc 2.28's loader for its own, under the archive's shim."""
    scenario = Scenario(tmp_path, OLD)

    def run_job(name, *words, shim=prefix / "lib/libgpushim.so", **options):
        command = [OLD / "scenarios" / name, *words]
        return scenario.run_command(command, preload=[shim] if shim else [], **options)

    return run_job


def by_old_loader(folder, *command, **options):
    headers = run("readelf", "-l", OLD / "scenarios/script").stdout
    loader = Path(re.search(r"interpreter: (.*)\]", headers)[1])
    libraries = ["--library-path", f"{loader.parent}:{OLD / 'sim'}"]
    return run(loader, *libraries, *command, cwd=folder, **options).stdout


def old_command(prefix, folder, *words):
    return by_old_loader(folder, prefix / "bin/gpushim", *words)


@pytest.mark.parametrize("name", BINARIES)
def test_a_binary_needs_glibc_2_28_and_nothing_else(prefix, name):
    text = run("readelf", "--wide", "--dynamic", "--dyn-syms", "-V", prefix / name).stdout
    assert {"libc.so.6"} <= set(re.findall(r"\(NEEDED\).*\[(.*)\]", text)) <= GLIBC
    assert not re.search("RPATH|RUNPATH", text)
    versions = re.findall(r"Name: (\S+)  Flags", text)
    assert all(re.fullmatch(r"GLIBC_2\.[\d.]+", version) for version in versions), versions
    assert max(int(version.split(".")[1]) for version in versions) <= 28
    assert not re.findall(r"GLOBAL +DEFAULT +UND [^@\s]+$", text, re.M)


def test_the_wheel_has_the_same_binaries(prefix):
    with zipfile.ZipFile(built(WHEEL)) as wheel:
        for name in BINARIES:
            assert wheel.read(f"gpushim/{name}") == (prefix / name).read_bytes()


def test_of_libiberty_only_the_file_with_the_linking_exception_is_linked(prefix):
    def defined(*words):
        return re.findall(r"^(\S*) [TDRB] (\S+)$", run("nm", *words).stdout, re.M)

    archive = run("cc", "-print-file-name=libiberty.a").stdout.strip()
    ours = {name for _, name in defined(prefix / "bin/gpushim")}
    members = {}
    for place, name in defined("-A", archive):
        members.setdefault(place.split(":")[1], set()).add(name)
    assert [member for member, names in members.items() if names <= ours] == ["cp-demangle.o"]


def test_under_glibc_2_28_a_job_is_traced_with_stacks_and_read(prefix, old, tmp_path):
    script = "init repeat 20 [ launch scale 5 sync step ]"
    loading = old("script", *script.split(), record="+stacks", LD_DEBUG="libs")
    assert re.search(r"calling init: \S+/lib64/libc.so.6", loading.stderr)
    assert not loading.warnings
    (rank,) = json.loads(old_command(prefix, tmp_path, "report", "out", "--json"))["ranks"]
    assert (rank["complete"], rank["lost"], rank["kernels"]["count"]) == (True, 0, 100)
    assert "main" in old_command(prefix, tmp_path, "tree", "out", "--by", "stack")
    for kind in ("sqlite", "chrome"):
        old_command(prefix, tmp_path, "export", "out", "-f", kind, "-o", kind)
    assert (tmp_path / "sqlite").read_bytes().startswith(b"SQLite format 3")
    assert "scale" in old_command(prefix, tmp_path, "kernels", "chrome")


def test_a_library_in_the_hole_between_the_old_loaders_segments_is_itself(prefix, tmp_path):
    program = f"init call {OLD}/scenarios/owner.so owner_allocate alloc-fails 9 plain {1 << 40}"
    for attempt in range(12):  # it lands there only in some runs
        (folder := tmp_path / str(attempt)).mkdir()
        memory = listings.run(Scenario(folder, OLD), program, LD_PRELOAD=prefix / BINARIES[1])
        (failure,) = memory.failures()
        assert {memory.owner(row) for row in memory.listing_of(failure).cuda} == {"owner.so"}


def test_under_glibc_2_28_lookups_are_unchanged(old):
    assert old("lookups", "driver").stdout == old("lookups", "driver", shim=None).stdout


@pytest.mark.parametrize("cuda", [12, 13])
def test_under_glibc_2_28_either_cuda_is_traced(prefix, old, tmp_path, cuda):
    stack = shutil.copytree(OLD / "sim", tmp_path / "stack")
    (stack / "libcupti.so.13").rename(stack / f"libcupti.so.{cuda}")
    plugin = OLD / f"scenarios/plugin-{cuda}.so"
    outcome = old(
        "lookups", "plugins", plugin, LD_LIBRARY_PATH=stack, SIM_DRIVER_VERSION=cuda * 1000 + 80
    )
    assert outcome.said("runtime") == [cuda, cuda]
    (row,) = json.loads(old_command(prefix, tmp_path, "kernels", "out", "--json"))["kernels"]
    assert (row["name"], row["count"]) == ("scale", 14)


def test_under_glibc_2_28_the_oldest_python_loads_the_shim_and_records(prefix, tmp_path):
    command = [interpreter("3.10"), "-c", PYTHON_JOB]
    counts, *_ = json.loads(by_old_loader(tmp_path, *command, PYTHONPATH=prefix / "lib/python"))
    assert counts == {"work": 3}


def test_without_conda_set_up_says_what_to_do(tmp_path):
    for name in ("dirname", "mktemp", "rm"):
        (tmp_path / name).symlink_to(shutil.which(name))
    done = run(
        "scripts/setup/fetch.sh", "sysroot", status=1, PATH=tmp_path, GLIBC_ROOT=tmp_path / "root"
    )
    assert "install micromamba, mamba or conda; or give GLIBC_ROOT=" in done.stderr


def test_set_up_writes_no_glibc_into_a_folder_that_is_there(tmp_path):
    done = run("scripts/setup/fetch.sh", "sysroot", status=1, GLIBC_ROOT=tmp_path)
    assert "fetched only into a new folder" in done.stderr
    assert not list(tmp_path.iterdir())
