"""The ledger of live allocations, and the memory sampler."""

import pytest

from tests.scenarios.harness import MIB, eventually

OWNED_KINDS = ["plain", "pitched", "managed", "array", "volume", "mipmaps", "picture"]
UNOWNED_KINDS = ["async", "pool", "virtual", "localized"]  # these outlive their context
HOST_KINDS = ["host", "portable", "registered", "host-pool"]


def memory(job, program, **options):
    job.run(program, **options)
    return job.whole_report()["memory"]


def peak_and_live(job, program, **options):
    found = memory(job, program, **options)
    assert found["peak_allocated_bytes"] == found["peak_reserved_bytes"]
    return found["peak_allocated_bytes"] / MIB, found["live_at_exit_bytes"] / MIB


def alloc(slot, kind, mebibytes):
    return f"alloc {slot} {kind} {mebibytes * MIB}"


def rise_and_fall(kind):
    return f"init {alloc(0, kind, 2)} {alloc(1, kind, 8)} free 0 {alloc(2, kind, 4)} free 1"


@pytest.mark.parametrize("capture", ["all", "watch"])
@pytest.mark.parametrize("kind", OWNED_KINDS + UNOWNED_KINDS)
def test_each_kind_of_device_memory_is_counted_to_the_byte(job, kind, capture):
    assert peak_and_live(job, rise_and_fall(kind), capture=capture) == (12, 4)


@pytest.mark.parametrize("kind", HOST_KINDS)
def test_pinned_memory_is_counted_apart(job, kind):
    found = memory(job, f"{rise_and_fall(kind)} {alloc(3, 'plain', 1)}")
    assert (found["peak_pinned_bytes"], found["peak_allocated_bytes"]) == (12 * MIB, MIB)
    assert found["live_at_exit_bytes"] == MIB


@pytest.mark.parametrize(
    "then, live",
    [
        ("map 0 0 free 0", 4),
        (f"map 0 0 unmap 0 {4 * MIB}", 4),
        (f"map 0 0 free 0 unmap 0 {4 * MIB}", 0),
        (f"map 0 0 unmap 0 {4 * MIB} free 0", 0),
        (f"map 0 0 map 0 {8 * MIB} free 0 unmap 0 {4 * MIB}", 4),
        (f"map 0 0 map 0 {4 * MIB} free 0 unmap 0 {8 * MIB}", 0),
        (f"map 0 0 free 0 retain 1 0 unmap 0 {4 * MIB}", 4),
        (f"map 0 0 retain 1 0 free 0 unmap 0 {4 * MIB} free 1", 0),
    ],
)
def test_virtual_memory_lives_until_it_is_both_released_and_unmapped(job, then, live):
    assert peak_and_live(job, f"init {alloc(0, 'virtual', 4)} {then}") == (4, live)


@pytest.mark.parametrize(
    "start, end",
    [
        ("init", "reset"),
        ("init", "release-primary"),
        ("init create-context", "destroy-context"),
        ("init create-context", "end-context-by cuCtxDestroy"),
        ("init create-context", "end-context-by cuCtxDetach"),
        ("init create-context attach-context", "repeat 2 [ end-context-by cuCtxDetach ]"),
        ("init-driver green [", "]"),
    ],
)
def test_a_context_takes_its_own_memory_along(job, start, end):
    kinds = OWNED_KINDS + UNOWNED_KINDS
    allocations = " ".join(alloc(slot, kind, 2) for slot, kind in enumerate(kinds))
    program = f"{start} {allocations} {end} init {alloc(0, 'plain', 1)}"
    assert peak_and_live(job, program) == (2 * len(kinds), 2 * len(UNOWNED_KINDS) + 1)


def test_a_primary_context_that_is_still_retained_keeps_its_memory(job):
    assert peak_and_live(job, f"init init {alloc(0, 'plain', 2)} release-primary") == (2, 2)


def test_a_context_that_is_still_attached_keeps_its_memory(job):
    program = f"create-context attach-context {alloc(0, 'plain', 2)} end-context-by cuCtxDetach"
    assert peak_and_live(job, f"init {program}") == (2, 2)


def test_a_pool_on_the_host_outlives_a_context(job):
    found = memory(job, f"init {alloc(0, 'host-pool', 2)} reset init {alloc(1, 'host', 4)}")
    assert found["peak_pinned_bytes"] == 6 * MIB


def test_a_reset_spares_other_devices(job):
    program = f"device 0 {alloc(0, 'plain', 2)} device 1 {alloc(1, 'plain', 8)} reset"
    assert peak_and_live(job, program, SIM_DEVICES=2) == (10, 2)


@pytest.mark.parametrize("kind", ["plain", "async", "array", "virtual"])
def test_a_failed_allocation_is_not_counted(job, kind):
    program = f"init {alloc(0, kind, 2)} alloc-fails 1 {kind} {8 * MIB} {alloc(2, kind, 4)}"
    assert peak_and_live(job, program, SIM_ALLOCATION_FAIL=2) == (6, 6)


def test_a_failed_free_is_not_counted(job):
    assert peak_and_live(job, f"init {alloc(0, 'plain', 2)} free-fails 0") == (2, 2)


def test_threads_that_are_handed_each_others_addresses_keep_the_ledger_exact(job):
    churn = f"repeat 5000 [ {alloc(0, 'plain', 1)} free 0 ] {alloc(0, 'plain', 1)}"
    job.run(f"init threads 8 [ {churn} ]", buffer="256k")
    found = job.report()["memory"]
    assert (found["peak_allocated_bytes"], found["live_at_exit_bytes"]) == (8 * MIB, 8 * MIB)


@pytest.mark.parametrize("mig", [0, 1], ids=["whole GPU", "MIG instance"])
def test_the_sampler_sees_the_whole_device_and_the_host(job, mig):
    program = f"init {alloc(0, 'plain', 100)} launch a 1 wait ready"
    running = job.start(program, flush="10ms", SIM_NVML_MIG=mig)
    running.expect("ready")
    job.wait_for_kernels(1)
    with_context_bytes = (100 + 512) * MIB
    eventually(
        lambda: job.report()["memory"]["peak_device_used_bytes"] == with_context_bytes,
        "the sample is in the file",
    )
    running.resume()
    running.finish()
    assert MIB < job.whole_report()["memory"]["peak_resident_bytes"] < 100 * MIB


def test_without_nvml_the_devices_use_is_unknown(job):
    found = memory(job, f"init {alloc(0, 'plain', 2)} sleep 50", SIM_NVML_FAIL=1, sample="1ms")
    assert (found["peak_device_used_bytes"], found["peak_allocated_bytes"]) == (None, 2 * MIB)
