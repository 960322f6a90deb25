"""Capture modes, steps, and exactly which work each window holds."""

import pytest

from tests.scenarios.harness import REAL_GPU, window_kernels

REGIONS = (
    "init launch before 1 start launch first 2 stop launch between 4 "
    "start launch second 8 stop launch after 16 sync"
)
STEP_BODIES = {
    "sync": "launch work 5 sync sync-context",
    "sync ": "launch work 5 sync-event",
    " sync": "launch work 5 sync-context",
    "kernel:adam_*": "launch work 4 launch adam_update 1",
    "nvtx:step*": "range 'step 1' [ range inner [ launch work 5 ] ]",
    "nvtx:tick": "launch work 5 mark plain tick mark plain ticks",
    "nvtx:async": "begin 0 plain async launch work 5 end 0 plain",
    "graph": "launch work 2 replay 1",
}


def causes(report):
    return [window["cause"] for window in report["windows"]]


@pytest.mark.parametrize("capture", [None, "auto", "all"])
def test_a_short_job_is_traced_whole(job, capture):
    outcome = job.run("init launch a 100 copy 4096 memset 64 launch b 7", capture=capture)
    report = job.whole_report()
    assert job.kernels() == {"a": 100, "b": 7}
    assert causes(report) == [capture or "auto"]
    assert report["kernels"]["untimed"] == 0
    assert (report["copies"]["bytes"], report["memsets"]["bytes"]) == (4096, 64)
    (file,) = job.files()
    assert outcome.stderr == f"gpushim: wrote {file}; next: gpushim report {job.out}\n"


def test_durations_and_busy_time_are_the_gpus(job):
    job.run("init spin 300 spin 500 sync sleep 20 spin 200 sync")
    (row,) = job.json("kernels")["kernels"]
    assert (row["total_ns"], row["min_ns"], row["max_ns"]) == (1_000_000, 200_000, 500_000)
    gpu = job.whole_report()["gpu"]
    assert gpu["busy_ns"] == 1_000_000
    assert gpu["span_ns"] > 21_000_000


@pytest.mark.parametrize("capture", ["auto", "all", "profiler-api", "watch"])
def test_profiler_regions_are_all_that_reports_show(job, capture):
    job.run(REGIONS, capture=capture)
    assert job.kernels() == {"first": 2, "second": 8}
    assert job.whole_report()["launches"] == {"count": 10, "total": 31}


def test_unpaired_profiler_calls_are_harmless(job):
    program = "init stop launch a 1 start start launch b 2 stop stop launch c 4 start launch d 8"
    job.run(program, capture="profiler-api")
    assert job.kernels() == {"b": 2, "d": 8}
    assert window_kernels(job.whole_report()) == [2, 8]


def test_watching_counts_launches_and_steps_without_cupti(job):
    job.run("init repeat 10 [ launch a 5 sync ]", capture="watch", step_on="sync")
    report = job.whole_report()
    assert (report["windows"], report["launches"]["total"]) == ([], 50)
    assert [(step["launches"], step["traced"]) for step in job.steps()] == [(5, False)] * 10
    assert job.events()["attach"] == 0


def test_off_does_nothing(job):
    outcome = job.run(f"{REGIONS} say-status Threads", capture="off")
    assert (outcome.said("Threads"), outcome.stderr) == ([1], "")
    assert not job.out.exists()


@pytest.mark.parametrize(
    "enter, leave",
    [
        ("push plain 'train 1'", "pop plain"),
        ("push registered train", "pop domain"),
        ("begin 0 wide train", "end 0 plain"),
    ],
)
def test_a_range_is_a_window(job, enter, leave):
    nested = "range train-inner [ launch inside 2 ] range other [ launch inside 1 ]"
    once = f"range other [ launch outside 3 ] {enter} {nested} launch inside 4 {leave}"
    job.run(f"init repeat 3 [ {once} ] launch outside 3 sync", capture="range:train*")
    report = job.whole_report()
    assert job.kernels() == {"inside": 21}
    assert (causes(report), window_kernels(report)) == (["range"] * 3, [7] * 3)


@pytest.mark.parametrize("rule", STEP_BODIES)
def test_each_step_rule_gives_a_window_of_exactly_its_steps(job, rule):
    body = STEP_BODIES[rule]
    program = f"init capture [ launch work 3 ] repeat 20 [ {body} ] launch tail 1"
    job.run(program, step_on=rule.strip(), steps="10-14")
    report, steps = job.whole_report(), job.steps()
    assert (causes(report), window_kernels(report)) == (["steps"], [25])
    assert [step["step"] for step in steps] == list(range(20))
    assert [step["step"] for step in steps if step["traced"]] == [10, 11, 12, 13, 14]
    assert {step["launches"] for step in steps} == {3 if rule == "graph" else 5}


@pytest.mark.parametrize(
    "steps, traced",
    [
        ("0", [0]),
        ("7", [7]),
        ("+2", [0, 1]),
        ("3+2", [3, 4]),
        ("1+2/5", [1, 2, 6, 7, 11]),
        ("9-", [9, 10, 11]),
        ("8, 2-3,3-4", [2, 3, 4, 8]),
    ],
)
def test_each_form_of_step_list_selects_its_steps(job, steps, traced):
    program = " ".join(f"launch step{number} {number + 1} sync" for number in range(12))
    job.run(f"init {program}", step_on="sync", steps=steps)
    assert job.kernels() == {f"step{number}": number + 1 for number in traced}
    assert [step["step"] for step in job.steps() if step["traced"]] == traced


def test_a_time_window_holds_the_launches_made_in_it(job):
    busy = "during 1500 [ say-time from launch a 1 say-time to sync sleep 2 ]"
    outcome = job.run(f"init {busy}", time="500ms+300ms")
    report = job.whole_report()
    (window,) = report["windows"]
    start, end = window["start_ns"], window["end_ns"]
    assert window["cause"] == "time"
    assert report["start_ns"] + 500e6 <= start < report["start_ns"] + 800e6 <= end
    launches = list(zip(outcome.said("from"), outcome.said("to"), strict=True))
    surely = sum(start <= before and after < end for before, after in launches)
    perhaps = sum(start <= after and before < end for before, after in launches)
    assert 0 < surely <= window["kernels"] <= perhaps < len(launches)


def test_a_time_window_repeats(job):
    job.run("init during 1300 [ launch a 1 sync sleep 2 ]", time="0s+250ms/500ms")
    report = job.whole_report()
    periods = [(w["start_ns"] - report["start_ns"]) // 500_000_000 for w in report["windows"]]
    assert periods[:3] == [0, 1, 2]
    assert report["kernels"]["count"] == report["launches"]["count"] < report["launches"]["total"]


@pytest.mark.gpu
@pytest.mark.parametrize(
    "window, settings",
    [
        ("start launch inside 50 stop", {"capture": "profiler-api"}),
        ("range hot [ launch inside 50 ]", {"capture": "range:hot"}),
        ("sync launch inside 50 sync", {"step_on": "sync", "steps": "1+1/2"}),
    ],
    ids=["profiler", "range", "steps"],
)
def test_no_window_loses_its_first_kernels(job, window, settings):
    job.run(f"init load inside repeat 50 [ launch outside 7 {window} ] sync", **settings)
    report = job.whole_report()
    assert window_kernels(report) == [50] * 50
    assert job.kernels() == {"inside": 2500}
    assert [report["kernels"][key] for key in ("before_launch", "without_launch")] == [0, 0]
    assert report["kernels"]["untimed"] == 0


@pytest.mark.gpu
def test_a_window_after_a_pause_keeps_its_first_kernels(job):
    pause = "during 450 [ launch outside 1 sync sleep 5 ]"
    program = f"init load inside repeat 4 [ {pause} start launch inside 50 stop ]"
    job.run(program, capture="profiler-api")
    report = job.whole_report()
    assert window_kernels(report) == [50] * 4
    assert (report["kernels"]["before_launch"], report["kernels"]["untimed"]) == (0, 0)


def test_work_that_ends_long_after_its_window_is_still_timed(job):
    job.run("init start spin 600000 launch a 5 stop launch b 5 sync", capture="profiler-api")
    assert job.kernels() == {"spin": 1, "a": 5}
    assert job.whole_report()["kernels"]["untimed"] == 0


def test_a_window_that_opens_behind_queued_work_holds_only_its_own(job):
    job.run("init spin 200000 launch a 5 start launch b 5 stop sync", capture="profiler-api")
    assert job.kernels() == {"b": 5}


def test_cupti_is_attached_only_for_windows(job):
    window = "wait before start launch a 10 stop wait after"
    running = job.start(f"init launch b 1 repeat 3 [ {window} ]", capture="profiler-api")
    for earlier in range(3):
        running.expect("before")
        assert job.events()["attach"] == earlier
        running.resume()
        running.expect("after")
        job.wait_for_event("detach", earlier + 1)
        running.resume()
    assert running.finish().warnings == []
    assert window_kernels(job.whole_report()) == [10] * 3


@pytest.mark.gpu
@pytest.mark.parametrize(
    "settings", [{"capture": "all"}, {"time": "0s+20ms/700ms"}], ids=["all", "time"]
)
def test_captures_and_a_reset_survive_sampling(job, settings):
    captures = "repeat 1000 [ capture [ launch a 3 usleep 500 ] replay 1 ] sync"
    quiet = "sleep 200 expect-no-context"
    program = f"init-driver {quiet} init load a {captures} reset {quiet} init launch b 10 sync"
    job.run(program, sample="1ms", **settings)
    assert job.whole_report()["launches"]["total"] == 1010
    if "capture" in settings:
        assert job.kernels() == {"a": 3000, "b": 10}
    if not REAL_GPU:
        assert job.events()["context"] == 2


def test_no_context_appears_on_a_device_that_the_job_does_not_use(job):
    program = "device 2 alloc 0 plain 4096 start launch a 5 stop release-primary wait released"
    running = job.start(program, capture="profiler-api", sample="1ms", SIM_DEVICES=4)
    running.expect("released")
    job.wait_for_event("detach")
    running.resume()
    running.finish()
    assert job.events()["context"] == 1
    assert job.kernels() == {"a": 5}
