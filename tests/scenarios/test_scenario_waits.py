"""Streams that wait for each other's events, as the shim records them."""

import pytest

# The first kernel is long enough for the host to have queued the others.
RELAY = "spin 50000 aside [ spin 2000 ] spin 1000 sync"
EVENT_CALLS = ("cuEventRecord", "cuStreamWaitEvent")


def event_calls(job):
    calls = job.whole_report()["calls"]
    return [calls.get(name, 0) for name in EVENT_CALLS]


@pytest.mark.gpu
def test_the_critical_path_follows_recorded_waits(job):
    assert job.run(f"init load spin aside [ ] {RELAY}", capture="all").warnings == []
    answer = job.json("breakdown")
    assert answer["path_waits"] == {"recorded": 2, "inferred": 0}
    # Kernels last longer than they spin while other processes have the GPU.
    kernels_ns = job.report()["kernels"]["total_ns"]
    assert kernels_ns > 52.9e6
    assert answer["all"]["path_ns"]["compute"] == pytest.approx(kernels_ns, rel=0.001)


@pytest.mark.gpu
def test_waits_are_recorded_only_in_windows(job):
    job.run(f"init {RELAY} start {RELAY} stop {RELAY}", capture="profiler-api")
    assert event_calls(job) == [2, 2]


@pytest.mark.gpu
def test_a_capture_that_forks_is_unharmed_and_its_waits_are_marked(job):
    job.run("init load a aside [ ] capture [ aside [ launch a 2 ] ] replay 3 sync", capture="all")
    assert job.kernels() == {"a": 6}
    calls = [event for event in job.timeline() if event.get("name") in EVENT_CALLS]
    assert [call["args"].get("captured", False) for call in calls] == [False] * 4 + [True] * 4
    assert not any("bytes" in call["args"] for call in calls)
