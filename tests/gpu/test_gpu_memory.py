"""The ledger of live allocations against the job's own books."""

import pytest

from tests.gpu.harness import module, program

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(180)]

CALLS = {
    "cudaMalloc": 2,
    "cudaMallocPitch": 2,
    "cudaMalloc3D": 2,
    "cudaMallocArray": 2,
    "cudaMalloc3DArray": 2,
    "cudaMallocAsync": 2,
    "cudaMallocFromPoolAsync": 2,
    "cudaMallocHost": 2,
    "cudaHostAlloc": 2,
    "cudaFree": 6,
    "cudaFreeArray": 4,
    "cudaFreeAsync": 4,
    "cudaFreeHost": 4,
}


def memory_calls(report):
    words = ("alloc", "free", "array")
    return {k: n for k, n in report["calls"].items() if any(word in k.lower() for word in words)}


@pytest.mark.parametrize("build", ["static-legacy", "shared-legacy", "shared-per-thread"])
def test_allocation_family_gives_the_peak_and_each_call_once(jobs, figure, build):
    job = jobs.shimmed(program(build, "allocations"))
    held, report = job.result(), job.report()
    memory, calls = report["memory"], memory_calls(report)
    figure(
        f"memory: {build}: peak {memory['peak_reserved_bytes']} bytes of {held['device_bytes']}, "
        f"pinned {memory['peak_pinned_bytes']} of {held['pinned_bytes']}, "
        f"{sum(calls.values())} calls of {sum(CALLS.values())}"
    )
    assert memory["peak_allocated_bytes"] == memory["peak_reserved_bytes"] == held["device_bytes"]
    assert memory["peak_pinned_bytes"] == held["pinned_bytes"]
    assert memory["live_at_exit_bytes"] == 0
    assert sum(calls.values()) == sum(CALLS.values()), calls
    # A static runtime hides its names, so there the driver's stand.
    if build.startswith("shared"):
        assert {name.removesuffix("_ptsz"): count for name, count in calls.items()} == CALLS


@pytest.mark.framework
@pytest.mark.parametrize("expandable", [False, True], ids=["default", "expandable"])
def test_ledger_peak_is_pytorchs_reserved_peak(jobs, figure, expandable):
    variables = {"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{expandable}"}
    job = jobs.shimmed(module("tests.gpu.jobs.allocator"), variables=variables)
    ours, theirs = job.report()["memory"]["peak_reserved_bytes"], job.result()["reserved_bytes"]
    figure(
        f"memory: PyTorch, expandable segments {'on' if expandable else 'off'}: "
        f"peak {ours} bytes; max_memory_reserved() {theirs}"
    )
    assert job.result()["expandable"] == expandable
    assert theirs <= ours <= theirs * 1.02
