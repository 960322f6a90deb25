"""Running out of memory, with no window open."""

import signal
from collections import Counter

import pytest

from tests.scenarios.harness import MIB
from tests.scenarios.listings import (
    FRAMEWORK,
    FREE_KNOWN,
    HOST,
    REDUCED,
    RETRIED,
    run,
    sizes,
    tensor,
)
from tests.scenarios.test_scenario_ledger import alloc
from tests.scenarios.test_scenario_tensors import SEGMENT_STYLES

CONTEXT_MIB = 512
SMALL = {"SIM_DEVICE_BYTES": (CONTEXT_MIB + 1024) * MIB}
KILLED = {"status": -signal.SIGKILL, "flush": "1h"}
# On a busy machine the job may not wait long enough for its failure to be written.
ATTEMPTS = 5


def fails(kind, mebibytes):
    return f"alloc-fails 9 {kind} {mebibytes * MIB}"


def test_live_bytes_are_given_by_owner_and_the_rest_is_left_over(job):
    own = f"{alloc(0, 'plain', 16)} {alloc(1, 'async', 32)} {alloc(2, 'virtual', 64)}"
    other = f"call {job.build}/scenarios/owner.so owner_allocate"
    program = (
        f"init {own} {other} launch last 3 {fails('plain', 1000)} free 0 free 1 launch later 1"
    )
    memory = run(job, program, **SMALL)
    (failure,) = memory.failures()
    assert (failure.bytes, failure.api, failure.flags) == (1000 * MIB, "cuMemAlloc", FREE_KNOWN)
    listing, owners = memory.listing_of(failure), Counter()
    for row in listing.cuda:
        owners[memory.owner(row)] += row.bytes / MIB
    assert owners == {"script": 112, "owner.so": 7}
    assert listing.used_bytes - listing.live_bytes == CONTEXT_MIB * MIB
    assert failure.free_bytes == (1024 - 119) * MIB
    told = job.report()["out_of_memory"]
    assert (told["bytes"], told["free_bytes"]) == (failure.bytes, failure.free_bytes)
    calls = [(call.api, call.name or call.amount) for call in listing.recent[-4:]]
    assert calls == [("cuMemCreate", 4 * MIB), *[("cuLaunchKernel", "last")] * 3]


@pytest.mark.gpu
@pytest.mark.alone
def test_the_parts_add_up_on_a_device_of_any_size(job):
    own = f"{alloc(0, 'plain', 16)} {alloc(1, 'async', 32)} {alloc(2, 'virtual', 64)}"
    other = f"call {job.build}/scenarios/owner.so owner_allocate"
    memory = run(job, f"init {own} {other} sync {fails('plain', 1 << 20)}")
    (failure,) = memory.failures()
    listing, owners = memory.listing_of(failure), Counter()
    for row in listing.cuda:
        owners[memory.owner(row)] += row.bytes / MIB
    assert (failure.bytes, owners) == (1 << 40, {"script": 112, "owner.so": 7})
    (device,) = job.report()["devices"]
    assert listing.used_bytes > listing.live_bytes == 119 * MIB
    assert abs(listing.used_bytes + failure.free_bytes - device["total_bytes"]) <= 8 * MIB


@pytest.mark.parametrize("kind", ["plain", "async", "virtual", "managed"])
def test_each_kind_of_allocation_can_fail(job, kind):
    (failure,) = run(job, f"init {fails(kind, 2048)}", **SMALL).failures()
    assert (failure.bytes, failure.device, failure.flags) == (2048 * MIB, 0, FREE_KNOWN)


def test_pinned_memory_fails_on_the_host(job):
    (failure,) = run(job, f"init {fails('host', 2)}", SIM_ALLOCATION_FAIL=1).failures()
    assert (failure.device, failure.flags) == (HOST, 0)


def test_free_memory_is_not_asked_for_during_a_capture(job):
    program = f"init {tensor(0, 1)} allow 0 capture [ launch a 1 tensor-fails {MIB} ] replay 1"
    (failure,) = run(job, program).failures()
    assert (failure.flags, failure.free_bytes) == (FRAMEWORK, 0)


@pytest.mark.parametrize("failing", [fails("plain", 2048), f"allow 0 tensor-fails {MIB}"])
def test_a_job_that_dies_on_the_next_line_leaves_its_failure(job, failing):
    for _ in range(ATTEMPTS):
        memory = run(job, f"init {alloc(0, 'plain', 2)} {failing} die", **SMALL, **KILLED)
        if memory.failure:
            break
        job.files()[0].unlink()
    assert sizes(memory.listing_of(memory.failures()[0]).cuda) == [2]


def test_probing_for_less_is_not_the_end_of_the_job(job):
    program = f"init {fails('plain', 1300)} {fails('plain', 1100)} {alloc(0, 'plain', 900)}"
    (failure,) = run(job, program, **SMALL).failures()
    assert (failure.flags & ~FREE_KNOWN, failure.retries) == (REDUCED, 0)


@pytest.mark.parametrize("then", [alloc(0, "plain", 2), f"launch a 1 {alloc(0, 'plain', 900)}"])
def test_an_unrelated_allocation_does_not_undo_a_failure(job, then):
    (failure,) = run(job, f"init {fails('plain', 1100)} {then}", **SMALL).failures()
    assert failure.flags == FREE_KNOWN


@pytest.mark.parametrize("style", ["", f"expand-by {100 * MIB}"], ids=SEGMENT_STYLES)
def test_retries_are_counted_and_the_failure_after_them_is_listed(job, style):
    retries = f"repeat 1000 [ {tensor(1, 500)} drop 1 {tensor(1, 600)} drop 1 ]"
    program = f"init {style} {tensor(0, 100)} {retries} tensor-fails {1000 * MIB} drop 0"
    memory = run(job, program, **SMALL)
    *retried, last = memory.failures()
    assert (last.flags, last.bytes, last.retries) == (FRAMEWORK | FREE_KNOWN, 1000 * MIB, 1999)
    assert last.api == ("cuMemCreate" if style else "cuMemAlloc")
    assert len(retried) < 20
    assert all(failure.flags & RETRIED for failure in retried)
    listing = memory.listing_of(last)
    assert (sizes(listing.tensors), listing.reserved_bytes) == ([100], 100 * MIB)


def test_a_retry_alone_is_no_failure(job):
    (retry,) = run(job, f"init {tensor(0, 500)} drop 0 {tensor(0, 600)}", **SMALL).failures()
    assert (retry.flags, retry.bytes, retry.retries) == (RETRIED | FREE_KNOWN, 600 * MIB, 1)


def test_a_failure_that_is_in_the_trace_can_still_turn_out_a_retry(job):
    program = f"init {alloc(0, 'plain', 600)} {fails('plain', 600)} free 0 {alloc(0, 'plain', 600)}"
    (retry,) = run(job, program, **SMALL).failures()
    assert (retry.flags, retry.retries) == (RETRIED | FREE_KNOWN, 1)


def test_under_a_fraction_no_cuda_call_fails(job):
    program = f"init allow {10 * MIB} {tensor(0, 2)} {tensor(1, 4)} tensor-fails {8 * MIB} drop 1"
    memory = run(job, program)
    (failure,) = memory.failures()
    assert (failure.api, failure.flags, failure.bytes) == (None, FRAMEWORK | FREE_KNOWN, 8 * MIB)
    assert sizes(memory.listing_of(failure).tensors) == [2, 4]


def test_of_a_thousand_failures_a_few_are_written_and_always_the_last(job):
    failing = f"repeat 1000 [ tensor-fails {2 * MIB} ] tensor-fails {3 * MIB}"
    memory = run(job, f"init {tensor(0, 1)} allow 0 {failing}")
    failures = memory.failures()
    assert len(failures) < 40
    assert (failures[-1].number, failures[-1].bytes) == (1001, 3 * MIB)
    assert sizes(memory.listing_of(failures[-1]).tensors) == [1]
