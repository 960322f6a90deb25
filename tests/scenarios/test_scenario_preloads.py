"""Beside preloads that replace malloc or cudaMalloc, and beside a second copy of the shim."""

import shutil
import subprocess

import pytest

from tests.scenarios.harness import JOBS, MIB, SHIM
from tests.scenarios.test_scenario_loading import ORDERS


def installed(name):
    found = subprocess.run(["cc", f"-print-file-name={name}"], capture_output=True, text=True)
    if "/" not in found.stdout:
        pytest.skip(f"{name} is not installed")
    return found.stdout.strip()


# How to get each, and the peak and the rest in MiB. The allocator takes whole pages of 2 MiB.
OTHERS = {
    "ASan": (lambda _: installed("libasan.so"), 27.5, 3.5),
    "jemalloc": (lambda _: installed("libjemalloc.so.2"), 27.5, 3.5),
    "allocator": (lambda _: JOBS / "allocator.so", 28, 4),
    "second copy": (lambda folder: shutil.copy(SHIM, folder / "copy.so"), 27.5, 3.5),
}


@ORDERS
@pytest.mark.parametrize("name", OTHERS)
def test_beside_another_preload_the_status_and_the_live_bytes_are_right(job, name, shim_first):
    find, peak_mib, live_mib = OTHERS[name]
    other = find(job.folder)
    preload = [SHIM, other] if shim_first else [other, SHIM]
    outcome = job.run_command([JOBS / "blocks"], status=7, preload=preload)
    assert (outcome.stdout, outcome.warnings, len(job.files())) == ("done\n", [], 1)
    report = job.whole_report()
    memory = [report["memory"][key] / MIB for key in ("peak_allocated_bytes", "live_at_exit_bytes")]
    assert memory == [peak_mib, live_mib]
    assert (report["launches"]["count"], job.kernels()) == (1, {"scale": 1})


@ORDERS
@pytest.mark.parametrize("name", OTHERS)
def test_beside_another_preload_a_process_without_cuda_is_unchanged(job, name, shim_first):
    other = OTHERS[name][0](job.folder)
    preload = [SHIM, other] if shim_first else [other, SHIM]
    command = ["sh", "-c", "echo one | tr a-z A-Z; exit 3"]
    outcome = job.run_command(command, status=3, preload=preload, ASAN_OPTIONS="detect_leaks=0")
    assert (outcome.stdout, outcome.stderr, job.out.exists()) == ("ONE\n", "", False)


def test_a_job_built_with_asan_runs_as_it_does_bare(job):
    bare = job.run_command([JOBS / "blocks-asan"], status=7, preload=[])
    assert job.run_command([JOBS / "blocks-asan"], status=7, log="warn") == bare
    assert job.whole_report()["memory"]["live_at_exit_bytes"] == 3.5 * MIB
