"""The oldest and the newest parts of CUDA's and CUPTI's interfaces."""

import pytest

from tests.scenarios.harness import JOBS, window_kernels

NEWEST = {"SIM_DRIVER_VERSION": 13050, "SIM_CUPTI_VERSION": 130501}


def they(*functions):
    return " ".join(f"call {JOBS}/profiler-link.so {name}" for name in functions)


def test_the_cupti_of_cuda_12_0_and_12_1_is_used(job):
    assert job.run("init launch a 5 sync", SIM_CUPTI_VERSION=18).warnings == []
    assert job.kernels() == {"a": 5}


@pytest.mark.parametrize("verb", ["capture-old", "recapture"])
def test_each_way_to_begin_a_capture_is_seen(job, verb):
    job.run(f"init load a {verb} [ launch a 3 ] replay 2 sync", **NEWEST)
    assert job.whole_report()["launches"]["total"] == 2
    assert job.kernels() == {"a": 6}


def test_a_copy_with_attributes_is_tied_to_its_call(job):
    job.run("init copy-with-attributes 4096 sync", **NEWEST)
    events = job.timeline()
    (call,) = (event for event in events if event["name"] == "cuMemcpyWithAttributesAsync")
    (copy,) = (event for event in events if event.get("cat") == "gpu_memcpy")
    assert (copy["args"]["correlation"], copy["args"]["bytes"]) == (
        call["args"]["correlation"],
        4096,
    )


def test_a_newer_subscriber_keeps_cupti_until_it_leaves(job):
    # The pause is longer than a subscriber is waited for that enables nothing.
    idle = f"{they('subscribe_v2')} sleep 1300 start launch a 1 stop sync {they('unsubscribe')}"
    program = f"init load a {idle} start wait recording launch a 2 stop sync"
    running = job.follow(program, capture="profiler-api")
    running.hold_for_cupti("recording")
    running.finish()
    assert window_kernels(job.whole_report()) == [None, 2]


def test_a_profiler_that_enables_and_dumps_is_left_alone(job):
    work = "sleep 1300 start launch a 5 stop sync"
    program = f"init load a {they('record_and_dump')} {work} {they('stop')}"
    assert job.run(program, capture="profiler-api").said("their-kernels") == [5]


def test_our_buffers_keep_another_profilers_promise_of_zeros(job):
    # With a graph, CUPTI is never finalized, and so never forgets the promise.
    theirs = they("record", "promise_zeros", "stop")
    ours = "repeat 3 [ launch a 3000 sync sleep 20 ]"
    program = f"init load a capture [ launch a 1 ] {theirs} wait recording {ours}"
    running = job.follow(program, capture="all", flush="10ms")
    running.hold_for_cupti("recording")
    running.finish()
    assert job.kernels() == {"a": 9000}
