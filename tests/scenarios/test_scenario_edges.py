"""Windows that open and close at awkward moments: around graphs and captures, under a kernel that
waits for the host, and by calls that do not pair up."""

import pytest

from tests.scenarios.harness import JOBS, REAL_GPU, traced, window_kernels

WAYS = ["pinned", "launch", "memset"]
# Far longer than any wait that the shim may cause, but a deadlock does not hold a GPU for ever.
LIMIT_MS = 20_000
NEXT_WINDOW = "start launch next 10 stop sync"


@pytest.mark.parametrize("capture", ["auto", "all", "profiler-api", "watch"])
def test_stops_without_starts_and_double_calls_are_harmless(job, capture):
    first = "stop stop launch a 1 start start launch b 2 stop stop launch c 4"
    outcome = job.run(f"init {first} start stop start launch d 8 start sync", capture=capture)
    assert (job.kernels(), outcome.warnings) == ({"b": 2, "d": 8}, [])


@pytest.mark.parametrize("rule", ["auto", "api"])
def test_a_stop_without_a_start_leaves_a_step_window_alone(job, rule):
    job.run("init repeat 20 [ stamp 100 stop launch a 2 step ] sync", steps="10+3", step_on=rule)
    assert (job.stamps(), job.kernels()["a"]) == ([10, 11, 12], 6)


@pytest.mark.parametrize(
    "settings",
    [
        {"capture": "profiler-api"},
        {"time": "0s+2ms/4ms"},
        {"steps": "1+2/4"},
        {"steps": "1+2/4", "deadline": "1ms"},
    ],
    ids=["each other", "time", "steps", "deadline"],
)
def test_starts_and_stops_may_race_with_each_other_and_with_a_windows_end(job, settings):
    racers = "background 2 [ start usleep 300 stop ] background 1 [ stop usleep 500 ]"
    steps = "repeat 100 [ launch a 3 step usleep 1500 ]"
    job.run(f"init load a load next {racers} {steps} join {NEXT_WINDOW}", **settings)
    report = job.whole_report()
    assert (report["launches"]["total"], job.kernels()["next"]) == (310, 10)
    assert report["kernels"]["count"] <= report["launches"]["count"] <= 310
    assert all(window["start_ns"] <= window["end_ns"] for window in report["windows"])


@pytest.mark.gpu
@pytest.mark.parametrize("rule", ["auto", "graph"])
def test_a_graph_captured_at_step_0_is_traced_at_step_50(job, rule):
    step = "replay 1 sync"
    program = (
        "init load a load spin capture [ launch a 19 spin 20000 ] "
        f"repeat 20 [ {step} ] wait detached repeat 29 [ {step} ] wait recording "
        f"repeat 10 [ {step} ]"
    )
    running = job.follow(program, steps="50-54", step_on=rule)
    running.hold_for_cupti("detached")
    running.hold_for_cupti("recording")
    assert running.finish().warnings == []
    assert (job.step_source(), traced(job.steps())) == ("graph", [50, 51, 52, 53, 54])
    assert job.kernels() == {"a": 95, "spin": 5}
    kernels = job.whole_report()["kernels"]
    assert (kernels["untimed"], kernels["without_launch"]) == (0, 0)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "enter, leave",
    [
        ("push plain hot", "pop plain"),
        ("threads 1 [ begin 0 plain hot ]", "threads 1 [ end 0 plain ]"),
    ],
    ids=["same thread", "other thread"],
)
def test_a_window_edge_inside_a_capture_does_not_spoil_it(job, enter, leave):
    # The sleeps outlast the time after which CUPTI would attach, and detach.
    opens = f"capture [ launch a 2 {enter} sleep 50 launch a 1 ] replay 1"
    closes = f"capture [ launch b 2 {leave} sleep 400 launch b 2 ] replay 1"
    program = f"init load a load b {opens} {closes} sync wait detached range hot [ replay 2 ] sync"
    running = job.follow(program, capture="range:hot")
    running.hold_for_cupti("detached")
    assert running.finish().warnings == []
    assert job.kernels() == {"a": 3, "b": 8}


@pytest.mark.gpu
@pytest.mark.parametrize("rule", ["auto", "api"])
def test_a_step_edge_inside_a_capture_does_not_spoil_it(job, rule):
    step = "launch eager 1 capture [ launch node 2 step launch node 1 ] replay 1"
    job.run(f"init load eager load node repeat 10 [ {step} ] sync", steps="4-5", step_on=rule)
    assert job.kernels() == {"eager": 2, "node": 6}


@pytest.mark.gpu
@pytest.mark.parametrize("rule", ["auto", "api"])
def test_cupti_is_detached_after_each_window_and_the_next_one_works(job, rule):
    step = "launch a 10 sync sleep 20 step"
    between = f"repeat 10 [ {step} ] wait detached repeat 28 [ {step} ] wait recording"
    program = f"init repeat 2 [ {step} ] {between} repeat 2 [ {step} ] {between}"
    running = job.follow(f"{program} repeat 5 [ {step} ]", steps="1+2/40", step_on=rule)
    for number in (1, 2):
        running.hold_for_cupti("detached")
        if not REAL_GPU:
            assert job.events()["detach"] == number
        running.hold_for_cupti("recording")
    assert running.finish().warnings == []
    assert traced(job.steps()) == [1, 2, 41, 42, 81, 82]
    assert window_kernels(job.whole_report()) == [20, 20, 20]


@pytest.mark.gpu
def test_cupti_is_detached_though_the_job_keeps_launching(job):
    busy = "background 4 [ launch noise 5 sync usleep 200 ]"
    program = f"init load next {busy} repeat 2 [ {NEXT_WINDOW} wait detached ] join"
    running = job.follow(program, capture="profiler-api")
    for _ in range(2):
        running.hold_for_cupti("detached")
    assert running.finish().warnings == []
    assert job.kernels()["next"] == 20
    if not REAL_GPU:
        assert job.events()["detach"] == 2


def run_on_afterwards(job, program, rest, **settings):
    """Once a wait for an idle GPU has failed, the job is not held again until one has been seen."""
    running = job.follow(f"{program} wait idle {rest}", **settings)
    running.hold("idle", lambda: "has caught up" in running.messages.read_text(), "that is seen")
    return running.finish()


def under_waiting_kernel(way, before, meanwhile):
    """The job fails if the kernel was ended by its time limit, and not by its flag."""
    spin = f"await-flag {LIMIT_MS} {meanwhile} set-flag expect-released"
    return f"init load a load next flag {way} {before} {spin}"


@pytest.mark.parametrize(
    "before, meanwhile",
    [("", "{} subscribe"), ("{} record", "{} finalize")],
    ids=["attach", "detach"],
)
def test_a_profiler_that_takes_no_care_does_deadlock_such_a_job(job, before, meanwhile):
    call = f"call {JOBS}/profiler-link.so"
    spin = f"await-flag 300 {meanwhile.format(call)} set-flag expect-released"
    program = f"init flag pinned {before.format(call)} {spin}"
    assert "outcome gave 2" in job.run(program, preload=[], status=70).stderr


@pytest.mark.gpu
@pytest.mark.parametrize("way", WAYS)
def test_a_window_opens_and_closes_while_a_kernel_waits_for_the_host(job, way):
    program = under_waiting_kernel(way, "", "start launch a 5 sync stop sleep 200")
    outcome = run_on_afterwards(job, program, NEXT_WINDOW, capture="profiler-api")
    first, second = job.whole_report()["windows"]
    assert (first["late"], len(outcome.warnings), job.kernels()) == (True, 1, {"next": 10})
    assert (second["late"], second["kernels"]) == (False, 10)


@pytest.mark.gpu
def test_a_waiting_kernel_holds_the_job_up_once_and_not_at_every_window(job):
    # Each hold takes 2 s, so all of them would outlast the kernel's limit.
    program = under_waiting_kernel("pinned", "", "repeat 15 [ range hot [ launch a 5 ] sync ]")
    after = "repeat 2 [ range hot [ launch next 10 ] sync ]"
    outcome = run_on_afterwards(job, program, after, capture="range:hot")
    windows = job.whole_report()["windows"]
    assert [window["late"] for window in windows] == [True] * 15 + [False] * 2
    assert (job.kernels(), len(outcome.warnings)) == ({"next": 20}, 1)


@pytest.mark.gpu
@pytest.mark.parametrize("way", WAYS[1:])
def test_the_call_that_frees_a_waiting_kernel_may_be_a_windows_first(job, way):
    program = under_waiting_kernel(way, "", "start sleep 50")
    running = job.follow(f"{program} wait recording launch next 10 stop sync", capture="watch")
    running.hold_for_cupti("recording")
    running.finish()
    assert job.kernels() == {"next": 10}


@pytest.mark.gpu
@pytest.mark.parametrize("way", WAYS)
def test_a_window_closes_while_its_own_kernel_waits_for_the_host(job, way):
    program = under_waiting_kernel(way, "start launch a 5 sync", "stop sleep 500")
    running = job.follow(f"{program} wait detached {NEXT_WINDOW}", capture="profiler-api")
    running.hold_for_cupti("detached")
    assert running.finish().warnings == []
    assert job.kernels() == {"a": 5, "await_flag": 1, "next": 10}
    longest_ns = max(row["max_ns"] for row in job.json("kernels")["kernels"])
    assert longest_ns > (0 if REAL_GPU else 400_000_000)
    assert job.whole_report()["kernels"]["untimed"] == 0


@pytest.mark.gpu
def test_cupti_is_not_detached_under_a_waiting_kernel_that_came_after_its_window(job):
    # The window's spin keeps CUPTI on until another thread has launched the waiting kernel.
    window = "start spin 600000 stop sleep 300"
    waiting = f"threads 1 [ sync await-flag {LIMIT_MS} ] sync sleep 400 set-flag expect-released"
    program = f"init load next load spin flag launch {window} {waiting}"
    running = job.follow(f"{program} wait detached {NEXT_WINDOW}", capture="profiler-api")
    running.hold_for_cupti("detached")
    assert running.finish().warnings == []
    assert job.kernels() == {"spin": 1, "next": 10}


@pytest.mark.gpu
@pytest.mark.parametrize(
    "way, settings",
    [("launch", {"steps": "60+2"}), ("memset", {"time": "0s+20ms/900ms"})],
    ids=["steps", "time"],
)
def test_a_planned_window_passes_while_a_kernel_waits_for_the_host(job, way, settings):
    step = "launch a 5 sync sleep 15 step"
    program = under_waiting_kernel(
        way, f"repeat 15 [ {step} ] wait detached", f"repeat 60 [ {step} ]"
    )
    running = job.follow(program, **settings)
    running.hold_for_cupti("detached")
    outcome = running.finish()
    report = job.whole_report()
    assert len(job.steps()) == 75
    # Whether CUPTI got in before the kernel began is a matter of time; a lack must be owned up to.
    if report["kernels"]["count"] != report["launches"]["count"] or not report["windows"]:
        assert outcome.warnings
        assert any(window["late"] for window in report["windows"])


@pytest.mark.gpu
def test_a_long_kernel_in_one_window_does_not_make_the_next_one_late(job):
    # It outlasts the shim's patience with a buffer, and then with an idle GPU.
    first = "capture [ launch a 1 ] upload start spin 3400000 stop sync wait disabled"
    running = job.follow(
        f"init load next {first} {NEXT_WINDOW}", capture="profiler-api", flush="50ms"
    )
    running.hold_for_cupti("disabled")
    running.finish()
    assert [window["late"] for window in job.whole_report()["windows"]] == [False, False]
    assert job.kernels() == {"spin": 1, "next": 10}
