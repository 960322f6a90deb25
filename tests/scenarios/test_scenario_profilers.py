"""Beside another CUPTI client: it gets all of its kernels, and our trace says what it lacks."""

import pytest

from tests.scenarios.harness import JOBS, REAL_GPU, traced, window_kernels

pytestmark = pytest.mark.gpu

# The functions of jobs/profiler.c with which it starts, and the one with which it ends.
STYLES = {
    "subscribes": (["subscribe", "record"], "stop"),
    "buffers only": (["record"], "stop"),
    "stays subscribed": (["resume"], "stop"),
    "finalizes": (["subscribe", "record"], "finalize"),
}
LOAD = "load ours load theirs"
INJECTED = {"CUDA_INJECTION64_PATH": JOBS / "profiler-link.so"}


def their_start(style, route="link"):
    return " ".join(f"call {JOBS}/profiler-{route}.so {name}" for name in STYLES[style][0])


def their_end(style, route="link"):
    return f"call {JOBS}/profiler-{route}.so {STYLES[style][1]}"


def their_session(style, route, work):
    inside = f"say-time from {work} sync say-time to"
    return f"{their_start(style, route)} {inside} {their_end(style, route)}"


def assert_they_got(outcome, style, counts):
    assert outcome.said("their-kernels") == counts
    assert outcome.said("their-launches") == (counts if "subscribe" in STYLES[style][0] else [])


def assert_gaps_cover_their_sessions(report, outcome):
    for start, end in zip(outcome.said("from"), outcome.said("to"), strict=True):
        assert any(gap["start_ns"] <= start and end <= gap["end_ns"] for gap in report["gaps"])


@pytest.mark.parametrize("route", ["link", "dlsym"])
@pytest.mark.parametrize("style", STYLES)
def test_another_profiler_works_before_inside_around_and_after_our_windows(job, style, route):
    def theirs(work):
        return their_session(style, route, work)

    before = f"{theirs('launch theirs 100')} start launch ours 1 stop sync wait detached"
    inside = (
        f"start launch ours 2 sync {theirs('launch theirs 200')} "
        "wait recording launch ours 4 stop sync"
    )
    around = theirs("launch theirs 100 start launch theirs 100 stop launch theirs 100")
    after = f"start launch ours 8 stop sync {theirs('launch theirs 400')}"
    program = f"init {LOAD} {before} {inside} {around} {after} start launch ours 16 stop sync"
    running = job.follow(program, capture="profiler-api")
    running.hold_for_cupti("detached")
    running.hold_for_cupti("recording")
    outcome, report = running.finish(), job.whole_report()
    assert_they_got(outcome, style, [100, 200, 300, 400])
    assert window_kernels(report) == [1, 6, None, 8, 16]
    assert [w["yielded"] for w in report["windows"]] == [False, True, True, False, False]
    assert job.kernels() == {"ours": 31}
    assert report["kernels"]["untimed"] == 0
    assert_gaps_cover_their_sessions(report, outcome)
    assert report["gaps"][-1]["end_ns"] <= report["windows"][-1]["end_ns"]


@pytest.mark.parametrize("style", STYLES)
def test_our_queued_work_is_saved_before_the_hand_over(job, style):
    session = their_session(style, "dlsym", "launch theirs 100")
    outcome = job.run(f"init {LOAD} spin 50000 launch ours 5 {session}")
    assert_they_got(outcome, style, [100])
    report = job.whole_report()
    assert job.kernels() == {"spin": 1, "ours": 5}
    assert (report["kernels"]["untimed"], report["windows"][0]["yielded"]) == (0, True)
    assert "another profiler" in " ".join(job.ask("report").stdout.decode().split())


def test_a_gpu_that_stays_busy_does_not_spoil_their_session(job):
    # Longer than the shim waits for an idle GPU, so CUPTI is handed over still attached.
    session = their_session("subscribes", "link", "launch theirs 100")
    outcome = job.run(f"init {LOAD} launch ours 5 spin 2500000 {session}")
    assert_they_got(outcome, "subscribes", [100])
    assert job.kernels()["ours"] == 5


@pytest.mark.parametrize("pause", ["", "wait detached"], ids=["at once", "after we detached"])
def test_a_profiler_that_registers_its_buffers_only_once_works_again(job, pause):
    first = their_session("buffers only", "link", "launch theirs 100")
    second = f"call {JOBS}/profiler-link.so enable launch theirs 200 sync"
    ours = f"start launch ours 5 stop sync {pause}"
    program = f"init {LOAD} {first} {ours} {second} {their_end('buffers only')}"
    running = job.follow(program, capture="profiler-api")
    if pause:
        running.hold_for_cupti("detached")
    assert_they_got(running.finish(), "buffers only", [100, 200])
    assert job.kernels() == {"ours": 5}


@pytest.mark.parametrize("style", STYLES)
def test_a_profiler_that_starts_before_cuda_is_left_alone(job, style):
    theirs = f"{their_start(style)} init {LOAD} launch theirs 100 sync {their_end(style)}"
    running = job.follow(f"init-driver {theirs} wait recording launch ours 5 sync", capture="all")
    running.hold_for_cupti("recording")
    assert_they_got(running.finish(), style, [100])
    assert job.kernels() == {"ours": 5}
    assert len(job.whole_report()["gaps"]) == 1


def test_a_step_window_after_their_session_is_exact(job):
    session = their_session("subscribes", "link", "repeat 5 [ launch theirs 10 step ]")
    step = "launch ours 10 step"
    program = f"init {LOAD} repeat 5 [ {step} ] sync {session} repeat 4 [ {step} ] wait recording"
    running = job.follow(f"{program} repeat 5 [ {step} ] sync", steps="15-16")
    running.hold_for_cupti("recording")
    assert_they_got(running.finish(), "subscribes", [50])
    assert (traced(job.steps()), job.kernels()) == ([15, 16], {"ours": 20})


def test_under_an_injected_profiler_we_record_all_but_gpu_work(job):
    outcome = job.run("init repeat 20 [ launch a 10 step ] sync", steps="5+2", **INJECTED)
    assert_they_got(outcome, "subscribes", [200])
    report = job.whole_report()
    assert (report["launches"], job.kernels()) == ({"count": 20, "total": 200}, {})
    assert (len(job.steps()), len(report["gaps"]), outcome.said("started")) == (20, 1, [])


@pytest.mark.parametrize("local_rank", [0, 1])
@pytest.mark.parametrize("rule", ["auto", "api"])
def test_our_windows_drive_an_outside_profiler_on_each_nodes_first_rank(job, local_rank, rule):
    step = "launch a 10 sync sleep 20 step"
    rank = {"RANK": 2 + local_rank, "LOCAL_RANK": local_rank, "WORLD_SIZE": 4}
    settings = {"drive": 1, "steps": "30+3", "step_on": rule}
    outcome = job.run(f"init repeat 45 [ {step} ]", **settings, **rank, **INJECTED)
    assert_they_got(outcome, "subscribes", [450])
    regions = list(zip(outcome.said("started"), outcome.said("stopped"), strict=True))
    if local_rank:
        assert regions == []
    else:
        ((start, end),) = regions
        assert start == 300
        assert end >= 330
    assert job.whole_report()["kernels"]["count"] is None


@pytest.mark.skipif(REAL_GPU, reason="only the simulation tells who attached")
def test_driving_leaves_cupti_alone_even_with_no_profiler_there(job):
    job.run("init repeat 10 [ launch a 10 step ] start launch a 1 stop sync", drive=1, steps="3")
    assert (job.events()["attach"], job.kernels(), len(job.steps())) == (0, {}, 10)


@pytest.mark.skipif(REAL_GPU, reason="only the simulated NVML can be made slow")
@pytest.mark.parametrize("capture", ["watch", "all"])
def test_their_attaching_and_our_hand_over_wait_for_nvml_to_start_a_device(job, capture):
    session = their_session("subscribes", "link", "launch theirs 10")
    program = f"init {LOAD} launch ours 1 wait nvml {session}"
    running = job.follow(program, capture=capture, sample="1ms", SIM_NVML_START_MS=300)
    running.hold("nvml", lambda: job.log.read_text().count("nvml-starts") == 2, "NVML is at it")
    assert_they_got(running.finish(), "subscribes", [10])
    assert job.log.read_text().count("nvml-starts\nnvml-has-started") == 2


@pytest.mark.parametrize("route", ["link", "dlsym"])
@pytest.mark.parametrize(("use", "state"), [("upload", "disabled"), ("", "detached")])
def test_their_finalizing_spares_a_graph_that_ran_while_we_were_attached(job, route, use, state):
    theirs = their_session("finalizes", route, "launch theirs 3")
    window = "start replay 2 stop sync"
    early = f"init {LOAD} capture [ launch ours 9 ] {use} {window} wait {state} replay 1 sync"
    program = f"{early} {theirs} replay 5 sync {theirs} sleep 200 {window}"
    running = job.follow(program, capture="profiler-api")
    running.hold_for_cupti(state)
    outcome = running.finish()
    assert outcome.stderr.count("CUPTI is detached") == (state == "detached")
    assert REAL_GPU or job.events()["detach"] == (state == "detached")
    assert_they_got(outcome, "finalizes", [3, 3])
    assert (window_kernels(job.whole_report()), outcome.warnings) == ([18, 18], [])
