"""Steps that the shim finds by itself, and windows that hold exactly their work."""

import time

import pytest

from tests.scenarios.harness import JOBS, SHIM, traced, window_kernels

LAYERS = "repeat 3 [ launch gemm 2 launch softmax 1 ]"
ADAM = "multi_tensor_apply_kernel_FusedAdamMathFunctor"
BODY = {"spin": 1, "gemm": 6, "softmax": 3}

# For each source: a step, whose first kernel is a stamp, and the kernels that it adds to BODY.
LOOPS = {
    "optimizer": (f"stamp {{us}} {LAYERS} launch {ADAM} 1", {ADAM: 1}),
    "recurrence": (f"stamp {{us}} {LAYERS} launch residual 1", {"residual": 1}),
    "nvtx": (f"range train_step [ stamp {{us}} range forward [ {LAYERS} ] ]", {}),
    "api": (f"stamp {{us}} {LAYERS} step", {}),
}


def one_step(source, us=100):
    return LOOPS[source][0].format(us=us)


def kernels_of(source, steps):
    return {name: count * steps for name, count in (BODY | LOOPS[source][1]).items()}


def assert_exactly(job, source, numbers, of):
    steps = job.steps()
    assert job.step_source() == source
    assert [step["step"] for step in steps] == list(range(of))
    assert traced(steps) == numbers
    assert job.stamps() == numbers
    assert job.kernels() == kernels_of(source, len(numbers))
    report = job.whole_report()
    assert not any(window["late"] for window in report["windows"])
    assert (report["kernels"]["untimed"], report["kernels"]["without_launch"]) == (0, 0)


@pytest.mark.parametrize("source", LOOPS)
def test_a_window_holds_exactly_its_steps_though_the_gpu_is_many_steps_behind(job, source):
    outcome = job.run(f"init repeat 40 [ {one_step(source, 5000)} ] sync", steps="20-24")
    assert outcome.warnings == []
    assert_exactly(job, source, [20, 21, 22, 23, 24], of=40)
    assert {step["launches"] for step in job.steps()} == {sum(kernels_of(source, 1).values())}


@pytest.mark.parametrize("source", LOOPS)
def test_a_distant_window_is_exact_and_cupti_is_away_until_shortly_before_it(job, source):
    # Each step waits for the one before it, so at every edge the GPU still has a step to run.
    step = f"sync {one_step(source, 10000)}"
    program = (
        f"init repeat 30 [ {step} ] wait detached repeat 68 [ {step} ] wait recording "
        f"repeat 12 [ {step} ] sync"
    )
    running = job.follow(program, steps="100-104")
    running.hold_for_cupti("detached")
    running.hold_for_cupti("recording")
    assert running.finish().warnings == []
    assert_exactly(job, source, [100, 101, 102, 103, 104], of=110)


@pytest.mark.parametrize("source", LOOPS)
def test_the_first_steps_can_be_traced_though_they_are_told_only_later(job, source):
    job.run(f"init repeat 30 [ {one_step(source)} ] sync", steps="0-1")
    assert_exactly(job, source, [0, 1], of=30)


@pytest.mark.parametrize("source", LOOPS)
def test_watching_finds_the_steps_without_cupti(job, source):
    outcome = job.run(f"init repeat 30 [ {one_step(source)} ] sync", capture="watch")
    assert job.step_source() == source
    assert [(s["step"], s["traced"]) for s in job.steps()] == [(n, False) for n in range(30)]
    assert (job.events()["attach"], outcome.warnings) == (0, [])


@pytest.mark.parametrize(
    "step",
    ["range train_step [ {} ]", "begin 0 plain train_step {} end 0 plain", "{} mark plain step"],
    ids=["pushed", "started", "mark"],
)
def test_a_step_that_begins_with_a_launch_never_loses_it(job, step):
    job.run(f"init load a repeat 500 [ {step.format('launch a 3 sync')} ]", steps="0-499")
    assert (job.step_source(), job.kernels()) == ("nvtx", {"a": 1500})


def test_with_accumulation_a_step_is_one_optimizer_step(job):
    step = f"stamp 100 repeat 4 [ copy 4096 {LAYERS} launch loss 1 sync ] launch {ADAM} 2"
    job.run(f"init repeat 20 [ {step} ] sync", steps="10+2")
    assert job.stamps() == traced(job.steps()) == [10, 11]
    assert job.kernels() == {"spin": 2, "gemm": 48, "softmax": 24, "loss": 8, ADAM: 4}


def test_a_step_may_be_launched_by_several_threads_and_streams(job):
    step = f"stamp 100 {LAYERS} threads 2 [ launch backward 3 ] launch {ADAM} 1"
    job.run(f"init repeat 20 [ {step} ] sync-context", steps="10+2")
    assert job.stamps() == traced(job.steps()) == [10, 11]
    assert job.kernels() == kernels_of("optimizer", 2) | {"backward": 12}


def test_a_loader_thread_does_not_disturb_the_count(job):
    loader = "background 1 [ copy 4096 sync usleep 700 ]"
    job.run(f"init {loader} repeat 40 [ {one_step('recurrence')} sleep 2 ] join sync", steps="20+5")
    assert_exactly(job, "recurrence", [20, 21, 22, 23, 24], of=40)


def test_the_api_overrules_all_other_evidence(job):
    two = f"repeat 2 [ range train_step [ stamp 100 {LAYERS} launch {ADAM} 1 sync ] ] step"
    job.run(f"init repeat 20 [ {two} ]", steps="10")
    assert (job.step_source(), len(job.steps()), job.stamps()) == ("api", 20, [20, 21])


@pytest.mark.parametrize("source", ["optimizer", "api"])
@pytest.mark.parametrize(
    "steps, numbers",
    [
        ("7", [7]),
        ("+3", [0, 1, 2]),
        ("10+3", [10, 11, 12]),
        ("3+2/10", [3, 4, 13, 14, 23, 24]),
        ("27-", [27, 28, 29]),
        ("28-40", [28, 29]),
        ("20, 2-3,3-4,5, 9+1/15", [2, 3, 4, 5, 9, 20, 24]),
    ],
)
def test_each_form_of_window_selects_its_steps(job, source, steps, numbers):
    job.run(f"init repeat 30 [ {one_step(source)} ] sync", steps=steps)
    assert_exactly(job, source, numbers, of=30)


def test_each_repeat_is_a_window_that_can_be_selected(job):
    job.run(f"init repeat 30 [ {one_step('optimizer')} ] sync", steps="3+2/10")
    windows = job.whole_report()["windows"]
    assert [(w["cause"], w["steps_wanted"], w["steps_got"]) for w in windows] == [
        ("steps", 2, 2)
    ] * 3
    found = [job.stamps("--window", str(window["number"])) for window in windows]
    assert found == [[3, 4], [13, 14], [23, 24]]


@pytest.mark.parametrize("ranks, chosen", [("0,2-3", [0, 2, 3]), ("local0", [0, 2])])
def test_only_chosen_ranks_trace_and_all_agree_on_the_steps(job, ranks, chosen):
    for rank in range(4):
        # Only the first rank logs, as is usual.
        step = f"{one_step('optimizer')} {'' if rank else 'sync'}"
        place = {"RANK": rank, "LOCAL_RANK": rank % 2, "WORLD_SIZE": 4, "run_id": "shared"}
        job.run(f"init repeat 20 [ {step} ] sync", steps="10+2", ranks=ranks, **place)
    assert job.events()["attach"] == len(chosen)
    found = {row["rank"]: row["steps"] for row in job.json("steps")["ranks"]}
    for rank in range(4):
        numbers = [10, 11] if rank in chosen else []
        assert (len(found[rank]), traced(found[rank])) == (20, numbers)
        assert job.stamps("--ranks", str(rank)) == numbers


def test_by_default_steps_100_and_1000_are_traced_once_the_first_minute_is_over(job):
    if time.monotonic() < 70:
        pytest.skip("the machine is too young for its clock to be set back by a minute")
    step = f"stamp 100 launch gemm 2 launch {ADAM} 1 sync"
    program = (
        f"init wait minute wait detached repeat 98 [ {step} sleep 2 ] wait recording "
        f"repeat 900 [ {step} ] wait recording repeat 30 [ {step} ]"
    )
    later = job.folder / "later"
    running = job.follow(program, preload=[SHIM, JOBS / "machine.so"], MACHINE_LEAP=later)
    running.expect("minute")
    job.wait_for_event("attach")
    later.touch()
    running.resume()
    for state in ("detached", "recording", "recording"):
        running.hold_for_cupti(state)
    assert running.finish().warnings == []
    assert job.stamps() == traced(job.steps()) == [*range(100, 105), *range(1000, 1005)]
    assert window_kernels(job.whole_report())[1:] == [20, 20]


def test_by_default_steps_within_the_first_minute_are_counted_once(job):
    job.run(f"init repeat 1020 [ stamp 100 launch gemm 2 launch {ADAM} 1 ] sync")
    assert job.stamps() == traced(job.steps()) == list(range(1020))
    assert job.stamps("--steps", "1000+2") == [1000, 1001]


@pytest.mark.parametrize("rule", ["auto", "optimizer", "api", "nvtx:absent"])
def test_where_no_step_can_be_found_one_warning_suggests_a_time_window(job, rule):
    work = " ".join(f"launch once{number} 1" for number in range(200))
    outcome = job.run(f"init {work} sync", steps="3-4", step_on=rule)
    (warning,) = outcome.warnings
    assert "GPUSHIM_TIME" in warning
    assert (job.steps(), job.kernels()) == ([], {})
    assert "GPUSHIM_TIME" in job.ask("report").stdout.decode()


def test_a_window_beyond_the_last_step_holds_nothing(job):
    outcome = job.run(f"init repeat 20 [ {one_step('optimizer')} ] sync", steps="50-54")
    assert (len(job.steps()), traced(job.steps()), job.kernels()) == (20, [], {})
    assert not any("GPUSHIM_TIME" in warning for warning in outcome.warnings)


@pytest.mark.parametrize(
    "end",
    [f"launch {ADAM} 1", "launch residual 1", "launch residual 1 step"],
    ids=["optimizer", "recurrence", "api"],
)
def test_steps_of_microseconds_are_counted_and_cut_exactly(job, end):
    # The steps are over before any other thread can know of them. Stamps last no time here.
    program = f"init repeat 5000 [ stamp 0 launch gemm 1 {end} ] sync"
    job.run(program, steps="1000+3/1500", SIM_KERNEL_NS=0)
    numbers = [first + offset for first in (1000, 2500, 4000) for offset in range(3)]
    assert job.stamps() == numbers
    assert window_kernels(job.whole_report()) == [9, 9, 9]
    assert [(s["step"], s["launches"]) for s in job.steps()] == [(n, 3) for n in range(5000)]


def test_among_fast_steps_a_distant_window_is_prepared_many_steps_ahead(job):
    step = f"stamp 100 launch gemm 1 launch {ADAM} 1 sync"
    program = (
        f"init repeat 500 [ {step} ] wait detached repeat 8400 [ {step} ] wait recording "
        f"repeat 200 [ {step} ]"
    )
    running = job.follow(program, steps="9000+5")
    running.hold_for_cupti("detached")
    running.hold_for_cupti("recording")
    assert running.finish().warnings == []
    assert job.stamps() == [9000, 9001, 9002, 9003, 9004]
    assert window_kernels(job.whole_report()) == [15]


@pytest.mark.parametrize("source", ["optimizer", "api"])
def test_a_slow_step_keeps_its_calls_and_has_the_next_steps_traced(job, source):
    # The factor is far beyond what a busy machine does to a step.
    step = f"{one_step(source)} sync sleep 3"
    slow = f"launch culprit 1 sleep 1500 {step}"
    program = (
        f"init repeat 40 [ {step} ] {slow} repeat 3 [ {step} ] until-file enough [ {step} ] "
        f"repeat 20 [ {step} ]"
    )
    running = job.follow(program, capture="watch", slow_step="100x")
    job.wait_for_event("attach")
    (job.folder / "enough").touch()
    running.finish()
    steps, (recent, following) = job.steps(), job.whole_report()["windows"]
    assert [step["step"] for step in steps if step["slow"]] == [40]
    assert (recent["cause"], following["cause"]) == ("slow-step", "slow-step")
    calls = job.report("--window", str(recent["number"]))
    assert calls["launches"]["count"] >= steps[40]["launches"]
    assert "culprit" in str(job.timeline("--window", str(recent["number"])))
    first, *_ = stamps = job.stamps("--window", str(following["number"]))
    assert first > 40
    assert stamps == [first, first + 1, first + 2]
    assert following["kernels"] == sum(kernels_of(source, 3).values())


@pytest.mark.parametrize("setting, stall_ms", [(None, 500), ("1000x", 50)])
def test_a_step_below_the_factor_or_without_one_opens_no_window(job, setting, stall_ms):
    step = f"{one_step('api')} sleep 3"
    program = f"init repeat 40 [ {step} ] sleep {stall_ms} repeat 10 [ {step} ]"
    job.run(program, capture="watch", slow_step=setting)
    assert [step["slow"] for step in job.steps()] == [False] * 50
    assert (job.whole_report()["windows"], job.events()["attach"]) == ([], 0)


def test_threads_that_have_ended_leave_their_room_to_later_steps(job):
    ended = "at-once 70 [ launch a 1 sync sleep 20 ] step sleep 300"
    program = f"init load a {ended} repeat 50 [ launch a 3 sync step sleep 1 ]"
    job.run(program, capture="watch", buffer="256k")
    assert [(s["step"], s["launches"]) for s in job.steps()][1:] == [(n, 3) for n in range(1, 51)]


def test_more_steps_than_the_buffer_holds_can_be_told_at_once(job):
    # These launches all fit among the step thread's events, however late that thread is.
    job.run("init launch stencil 20000 sync", capture="watch", buffer="64k", SIM_KERNEL_NS=0)
    assert [step["step"] for step in job.steps()] == list(range(20000))
    assert job.whole_report()["lost"] == 0
