"""The main job, from each kind of installation."""

import json
import os
import shlex
import sys

import pytest

from scripts.package.contents import VERSION
from tests.packaging import harness
from tests.paths import BUILD, REPO

# The first test of `from_git` waits for a whole build.
pytestmark = pytest.mark.timeout(420)

C_JOB = """
#include "tests/scenarios/jobs/check.h"
#include <cuda.h>
#include <gpushim.h>

int main(void) {
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, PTX_EMPTY("_Z4workv")));
    CHECK(cuModuleGetFunction(&kernel, module, "_Z4workv"));
    for (int i = 1; i <= 21; i++) {
        CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0));
        if (i % 3 == 0)
            gpushim_step();
    }
    return cuCtxSynchronize();
}
"""

PYTHON_JOB = r"""
import ctypes, json, gpushim

cuda = ctypes.CDLL("libcuda.so.1")
context, module, kernel = (ctypes.c_void_p() for _ in range(3))
ptx = b".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry work()\n{\nret;\n}\n"
assert not cuda.cuInit(0) and not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
assert not cuda.cuCtxSetCurrent(context) and not cuda.cuModuleLoadData(ctypes.byref(module), ptx)
assert not cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"work")
with gpushim.profile(warmup=2, steps=3) as profile:
    for _ in range(6):
        assert not cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
        gpushim.step()
shims = {line.split(None, 5)[5].strip() for line in open("/proc/self/maps") if "libgpushim" in line}
print(json.dumps([{k.name: k.count for k in profile.result.kernels}, gpushim.__file__, *shims]))
"""


@pytest.fixture(scope="module", params=["by_make", "from_archive", "from_wheel", "from_git"])
def installed(request, tmp_path_factory):
    return getattr(harness, request.param)(tmp_path_factory.mktemp(request.param))


def test_the_command_profiles_a_job_with_its_own_shim_and_reports(installed, tmp_path):
    installed.run(tmp_path, "gpushim", "run", "--", BUILD / "demo/job")
    (rank,) = installed.json(tmp_path, "report")["ranks"]
    assert (rank["complete"], rank["lost"], rank["kernels"]["count"]) == (True, 0, 650)
    assert "smooth" in installed.run(tmp_path, "gpushim", "report").stdout
    maps = installed.run(tmp_path, "gpushim", "run", "--", "cat", "/proc/self/maps").stdout
    shims = [line for line in maps.splitlines() if line.endswith("libgpushim.so")]
    assert shims and all(f" {installed.prefix}/" in line for line in shims)


@pytest.mark.parametrize("language", ["c", "c++"])
def test_a_program_built_with_pkg_config_marks_its_steps(installed, tmp_path, language):
    def ask(*words):
        return shlex.split(installed.run(tmp_path, "pkg-config", *words, "gpushim").stdout)

    (tmp_path / "job.c").write_text(C_JOB)
    cuda = ["-isystem", harness.cuda_include(), BUILD / "sim/libcuda.so.1"]
    words = [*cuda, "-iquote", REPO, *ask("--cflags", "--libs"), "-x", language, "job.c"]
    installed.run(tmp_path, "cc", "-o", "job", "-Wl,--no-as-needed", *words)
    installed.run(tmp_path, "./job")
    assert not (tmp_path / "gpushim-out").exists()
    installed.run(tmp_path, "gpushim", "run", "--", "./job")
    (rank,) = installed.json(tmp_path, "steps")["ranks"]
    assert (rank["source"], len(rank["steps"])) == ("api", 7)
    (row,) = installed.json(tmp_path, "kernels")["kernels"]
    assert (row["name"], row["count"]) == ("work()", 21)
    assert os.path.isfile(" ".join(ask("--variable=shim")))
    assert ask("--modversion") == [VERSION]


def test_the_package_records_with_no_preload_and_no_command_on_path(installed, tmp_path):
    done = installed.run(tmp_path, installed.python, "-c", PYTHON_JOB, PATH=tmp_path)
    counts, package, shim = json.loads(done.stdout)
    assert counts == {"work": 3}
    assert all(path.startswith(f"{installed.prefix}/") for path in (package, shim))


def test_the_version_the_manual_and_the_notices_are_there(installed, tmp_path):
    assert installed.run(tmp_path, "gpushim", "--version").stdout == f"gpushim {VERSION}\n"
    share = installed.prefix / "share"
    assert f"gpushim {VERSION}" in (share / "man/man1/gpushim.1").read_text()
    assert "--steps" in (share / "bash-completion/completions/gpushim").read_text()
    assert "The gpushim authors" in (share / "doc/gpushim/LICENSE").read_text()
    assert "Zstandard" in (share / "doc/gpushim/NOTICE").read_text()


def test_the_job_gets_the_signals_variables_and_status_that_it_would_alone(installed, tmp_path):
    job = ["sh", "-c", 'grep SigIgn /proc/self/status; echo "[$LC_CTYPE]"; exit 7']
    options = {"status": 7, "LANG": "C", "LC_ALL": None, "LC_CTYPE": None}
    alone = installed.run(tmp_path, *job, **options).stdout
    assert installed.run(tmp_path, "gpushim", "run", "--", *job, **options).stdout == alone


def test_pip_names_what_a_build_lacks_and_installs_nothing(tmp_path):
    for name, text in {
        "cc": 'case "$*" in *libzstd*) exit 1;; esac',
        "apt-get": "touch $0.ran",
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    machine = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CC": "cc"}
    machine["CUDA_INCLUDE"] = harness.cuda_include()
    installed, done = harness.by_pip(tmp_path, harness.git_url(tmp_path), status=1, **machine)
    assert "missing: libzstd-dev\n" in done.stdout + done.stderr
    assert not (tmp_path / "apt-get.ran").exists()
    assert not (installed.prefix / "bin/gpushim").exists()


def test_without_a_toolkit_pip_is_asked_for_nvidias_headers(tmp_path):
    checkout = harness.git_url(tmp_path).removeprefix("git+file://")
    ask = "from scripts.package import backend; print(*backend.get_requires_for_build_wheel())"
    done = harness.run(
        sys.executable, "-Sc", ask, cwd=checkout, CUDA_HOME=tmp_path, CUDA_INCLUDE=None
    )
    assert "nvidia-cuda-cupti==13." in done.stdout
