"""Installs gpushim outside the checkout, in each of the ways that users do."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from scripts.package import backend
from scripts.package.contents import VERSION
from tests.paths import BUILD, REPO
from tests.scenarios.harness import INHERITED_SETTING, REAL_GPU

ARCHIVE = f"gpushim-{VERSION}-linux-x86_64.tar.gz"
WHEEL = f"gpushim-{VERSION}-py3-none-manylinux_2_28_x86_64.whl"
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
OFFLINE = ["--no-index", "--no-cache-dir"]


def run(*command, cwd=REPO, status=0, **variables):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not INHERITED_SETTING.fullmatch(name)
        and not name.startswith(("MAKE", "PYTHONPATH", "BUILD", "PKG_CONFIG"))
    }
    merged = {k: str(v) for k, v in (inherited | variables).items() if v is not None}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=merged, capture_output=True, text=True, timeout=400
    )
    assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def make(*words, **options):
    """With the build that is being tested, as it is."""
    return run("make", "--old-file=all", f"BUILD={BUILD}", *words, **options)


def built(name):
    if not REAL_GPU and not (BUILD / "dist").is_dir():
        pytest.skip("there are no packages; `make dist wheel` makes them, given micromamba")
    return BUILD / "dist" / name


def cuda_include():
    found = run("scripts/setup/find-cuda.sh", BUILD).stdout.strip()
    return os.environ.get("CUDA_INCLUDE") or found


@dataclass
class Installed:
    prefix: Path
    python: Path | str
    pkg_config_path: Path
    python_path: Path | None = None

    def run(self, folder, *command, **variables):
        """As a user would who has set the variables that docs/install.md names."""
        usual = {
            "PATH": f"{self.prefix}/bin:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": self.pkg_config_path,
            "PYTHONPATH": self.python_path,
            "LD_LIBRARY_PATH": BUILD / "sim",
        }
        return run(*command, cwd=folder, **usual | variables)

    def json(self, folder, *words):
        return json.loads(self.run(folder, "gpushim", *words, "--json").stdout)


def _in_prefix(prefix):
    return Installed(prefix, sys.executable, prefix / "lib/pkgconfig", prefix / "lib/python")


def by_make(folder):
    """Staged, and then moved into place, as a distribution's package is."""
    prefix = folder / "the prefix"
    make("install", f"PREFIX={prefix}", f"DESTDIR={folder}/stage")
    assert not prefix.exists()
    Path(f"{folder}/stage{prefix}").rename(prefix)
    return _in_prefix(prefix)


def from_archive(folder):
    run("tar", "-xzf", built(ARCHIVE), cwd=folder)
    return _in_prefix((folder / f"gpushim-{VERSION}").rename(folder / "moved"))


def by_pip(folder, source, **options):
    prefix = folder / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", prefix)
    python = prefix / "bin/python"
    done = run(*PIP, "--python", python, "install", *OFFLINE, source, cwd=folder, **options)
    site = prefix / "lib/python{}.{}/site-packages".format(*sys.version_info)
    return Installed(prefix, python, site / "gpushim/lib/pkgconfig"), done


def from_wheel(folder):
    return by_pip(folder, built(WHEEL))[0]


def git_url(folder):
    """Of the sources as they are now, committed or not, by way of the source distribution."""
    run("tar", "-xzf", backend.build_sdist(str(folder)), cwd=folder)
    top = f"gpushim-{VERSION}"
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "sources"]):
        run(*git, *words, cwd=folder / top)
    return f"git+file://{folder / top}"


def from_git(folder):
    return by_pip(folder, git_url(folder), CFLAGS="-O0", CUDA_INCLUDE=cuda_include())[0]
