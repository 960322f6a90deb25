"""What pip calls to build from source (PEP 517). It installs nothing on the system."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.package import contents, wheel
from scripts.package.contents import ROOT, File, Link

SOURCE_FILES = ["Makefile", "pyproject.toml", "LICENSE", "README.md"]
SOURCE_FOLDERS = ["preload", "collector", "trace", "docs"]
SOURCE_FOLDERS += ["scripts/package", "scripts/python", "scripts/setup"]


def _cuda_include() -> str:
    """A toolkit's headers, or else those that pip has fetched for this build, or nothing."""
    fetched = [Path(folder, "nvidia/cu13") for folder in sys.path]
    choices = [{}, *({"CUDA_HOME": str(home)} for home in fetched if home.is_dir())]
    find = [str(ROOT / "scripts/setup/find-cuda.sh"), str(ROOT / "build")]
    found = (subprocess.check_output(find, env=os.environ | c, text=True).strip() for c in choices)
    return os.environ.get("CUDA_INCLUDE") or next(filter(None, found), "")


def _check_machine() -> None:
    if (machine := f"{platform.system()} on {platform.machine()}") != "Linux on x86_64":
        sys.exit(f"gpushim needs Linux on x86_64, and this is {machine}")
    if not shutil.which("make"):
        sys.exit(
            "gpushim is built with make, which is not on PATH; Debian has it in build-essential"
        )


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    _check_machine()
    pins = (ROOT / "scripts/setup/cuda-headers.txt").read_text().splitlines()
    return [] if _cuda_include() else [pin for pin in pins if not pin.startswith("#")]


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    _check_machine()
    name = f"{wheel.NAME}-py3-none-linux_x86_64.whl"
    (ROOT / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as build:
        # A relative name, since make cannot take the spaces that the checkout's path may have.
        make = ["make", "--silent", f"-j{len(os.sched_getaffinity(0))}", "all"]
        make += [f"BUILD=build/{Path(build).name}", f"CUDA_INCLUDE={_cuda_include()}"]
        if subprocess.run(make, cwd=ROOT).returncode != 0:
            sys.exit(
                "gpushim could not be built, for the cause above. pip installs no system package: "
                "install any that are named, or use a wheel that `make wheel` built elsewhere."
            )
        wheel.write(Path(build), Path(wheel_directory, name))
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    tree: dict[str, File | Link] = {name: File((ROOT / name).read_bytes()) for name in SOURCE_FILES}
    tree["PKG-INFO"] = wheel.metadata()
    for folder in SOURCE_FOLDERS:
        tree |= contents.below(folder, contents.folder_files(ROOT / folder))
    name = f"{wheel.NAME}.tar.gz"
    contents.write_tar(Path(sdist_directory, name), wheel.NAME, tree)
    return name
