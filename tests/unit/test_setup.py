"""Set-up and the demo. The compiler, apt-get and sudo are stand-ins, so nothing is installed."""

import os
import subprocess

import pytest

from tests.paths import BUILD, REPO

HEADERS = "cuda cudaProfiler cuda_runtime_api cuda_profiler_api crt/host_defines nvtx3/nvToolsExt"


def run(*command, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "CUDA_INCLUDE"))}
    return subprocess.run(
        command,
        cwd=REPO,
        env=inherited | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=100,
    )


def toolkit(root, version=13000, cupti="include"):
    headers = [root / "include" / f"{name}.h" for name in HEADERS.split()]
    for header in [*headers, root / cupti / "cupti.h"]:
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text(f"#define CUDA_VERSION {version}\n")
    return root


def machine_without_zstd(folder, user_id=0, apt_status=0):
    programs = {
        "cc": f'case "$*" in *libzstd*) [ -f "{folder}/installed" ];; esac',
        "id": f"echo {user_id}",
        "sudo": 'echo "ran sudo"; exec "$@"',
        "apt-get": f'echo "ran apt-get $*"; [ {apt_status} = 0 ] || exit {apt_status}\n'
        f'case "$*" in *install*libzstd-dev) touch "{folder}/installed";; esac',
    }
    for name, text in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    path = f"{folder}:{os.environ['PATH']}"
    return {"PATH": path, "CC": "cc", "CUDA_HOME": toolkit(folder / "toolkit")}


@pytest.mark.parametrize(
    ("version", "cupti", "found"),
    [
        (13000, "include", "toolkit"),
        (13010, "extras/CUPTI/include", "toolkit"),
        (12080, "include", "build/cuda"),
        (13000, "elsewhere", "build/cuda"),
    ],
)
def test_only_a_whole_cuda_13_toolkit_is_used(tmp_path, version, cupti, found):
    toolkit(tmp_path / "build/cuda")
    home = toolkit(tmp_path / "toolkit", version, cupti)
    done = run("scripts/setup/find-cuda.sh", tmp_path / "build", CUDA_HOME=home)
    assert done.stdout == f"{tmp_path / found}/include\n"


def test_plain_make_names_what_is_missing_and_installs_nothing(tmp_path):
    machine = machine_without_zstd(tmp_path) | {"CUDA_HOME": tmp_path / "absent"}
    done = run("make", "-j4", f"BUILD={tmp_path}/build", **machine)
    assert done.returncode != 0
    assert "missing: libzstd-dev\n" in done.stdout
    assert "no CUDA 13 headers" in done.stdout
    assert "ran " not in done.stdout
    assert not (tmp_path / "build").exists()


@pytest.mark.parametrize("user_id", [0, 1000])
def test_setup_says_what_it_installs_first_and_installs_it_once(tmp_path, user_id):
    machine = machine_without_zstd(tmp_path, user_id)
    done = run("make", f"BUILD={tmp_path}/build", "setup-build", **machine)
    assert done.returncode == 0, done.stdout
    assert done.stdout.startswith("setup: installing with apt-get, as root: libzstd-dev\n")
    assert ("ran sudo" in done.stdout) == (user_id != 0)
    assert (tmp_path / "installed").exists()
    assert run("make", f"BUILD={tmp_path}/build", "setup-build", **machine).stdout == ""


def test_a_failed_installation_stops_setup(tmp_path):
    machine = machine_without_zstd(tmp_path, apt_status=100)
    done = run("make", f"BUILD={tmp_path}/build", "setup-build", **machine)
    assert done.returncode != 0
    assert "could not install: libzstd-dev" in done.stdout


def test_clean_removes_only_a_build_folder(tmp_path):
    build = tmp_path / "build"
    (build / "notes").mkdir(parents=True)
    assert run("make", f"BUILD={build}", "clean").returncode != 0
    assert (build / "notes").exists()
    (build / "obj/trace").mkdir(parents=True)
    assert run("make", f"BUILD={build}", "clean").returncode == 0
    assert not build.exists()


def test_the_demo_without_a_gpu_reports_and_says_that_it_is_simulated(tmp_path):
    (tmp_path / "demo").mkdir()
    for name in ["gpushim", "libgpushim.so", "sim", "demo/job"]:
        (tmp_path / name).symlink_to(BUILD / name)
    done = run("scripts/demo/run.sh", tmp_path, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 0, done.stdout
    report = done.stdout.split("gpushim report")[-1]
    assert all(word in report for word in ["650", "smooth", "scale", "accumulate"]), report
    assert report.endswith("These numbers are simulated: no GPU ran this job.\n")
    assert "warning" not in done.stdout
