"""Prefill and decode: each stage's window gets its own steps, and always ends."""

import pytest

from tests.scenarios.harness import traced

PREFILL = "stamp 100 repeat 3 [ launch gemm 2 launch attend_prompt 1 ] launch sample 1 sync"
DECODE = "stamp 100 replay 1 launch sample 1 sync"
MIXED = "stamp 100 repeat 3 [ launch gemm 2 launch attend_prompt 1 launch attend_token 1 ] sync"
SET_UP = "init capture [ repeat 3 [ launch gemv 2 launch attend_token 1 ] ]"
PREFILL_KERNELS = {"spin": 1, "gemm": 6, "attend_prompt": 3, "sample": 1}
DECODE_KERNELS = {"spin": 1, "gemv": 6, "attend_token": 3, "sample": 1}

# How a server shows its steps: Prefill, Decode, and where it can, Mixed, Idle and Unknown.
SERVERS = {
    "api": {
        "P": f"stage prefill {PREFILL} step",
        "D": f"stage decode {DECODE} step",
    },
    "vllm": {
        "P": f"range 'execute_context_1(300)_generation_0(0)' [ {PREFILL} ]",
        "D": f"range 'execute_context_0(0)_generation_4(4)' [ {DECODE} ]",
        "M": f"range 'execute_context_1(20)_generation_3(3)' [ {MIXED} ]",
        "I": "range 'execute_context_0(0)_generation_0(0)' [ usleep 100 ]",
    },
    "sglang": {
        "P": f"range 'step[EXTEND bs=1 toks=300]' [ {PREFILL} ]",
        "D": f"range 'step[DECODE bs=4]' [ {DECODE} ]",
        "M": f"range 'step[MIXED bs=4]' [ {MIXED} ]",
        "I": "range 'step[IDLE bs=0]' [ usleep 100 ]",
    },
    "rules": {
        "P": f"range fill-1 [ {PREFILL} ]",
        "D": DECODE,
        "M": "range fill-2 [ stamp 100 launch gemm 2 ] replay 1 sync",
        "I": "sync usleep 100",
        "U": "stamp 100 launch swap_cache 2 sync",
    },
    "unmarked": {"P": f"copy 4096 {PREFILL}", "D": DECODE},
}
SETTINGS = {"rules": {"stage_on": "prefill=nvtx:fill-*;decode=graph", "step_on": "sync"}}
STAGES = {"P": "prefill", "M": "prefill", "D": "decode", "U": "unknown"}


def serving(server, schedule):
    return " ".join([SET_UP, *(SERVERS[server][kind] for kind in schedule)])


def serve(job, server, schedule, **settings):
    return job.run(serving(server, schedule), **SETTINGS.get(server, {}) | settings)


def numbers(schedule, stage):
    """Idle steps have neither a number nor a stamp."""
    working = schedule.replace("I", "")
    return [number for number, kind in enumerate(working) if STAGES[kind] == stage]


def stage_windows(job):
    windows = job.whole_report()["windows"]
    assert {window["cause"] for window in windows} == {"stage"}
    assert len({window["stage"] for window in windows}) == len(windows)
    return {window["stage"]: window for window in windows}


def times(kernels, count):
    return {name: each * count for name, each in kernels.items()}


@pytest.mark.parametrize("server", SERVERS)
def test_each_stage_gets_its_count_and_pauses_while_the_other_runs(job, server):
    schedule = ("P" + "D" * 8) * 5
    assert serve(job, server, schedule, stages="prefill:3,decode:20").warnings == []
    prefills, decodes = numbers(schedule, "prefill")[:3], numbers(schedule, "decode")[:20]
    assert [step["stage"] for step in job.steps()] == [STAGES[kind] for kind in schedule]
    assert traced(job.steps()) == job.stamps() == sorted(prefills + decodes)
    assert job.stamps("--stage", "prefill") == prefills
    assert job.stamps("--stage", "decode") == decodes
    assert job.kernels("--window", "prefill") == times(PREFILL_KERNELS, 3)
    assert job.kernels("--window", "decode") == times(DECODE_KERNELS, 20)
    assert all(window["pieces"] >= 3 for window in stage_windows(job).values())
    keys = ("label", "steps_wanted", "steps_got", "expired")
    found = {stage: [window[key] for key in keys] for stage, window in stage_windows(job).items()}
    assert found == {
        "prefill": ["prefill", 3, 3, False],
        "decode": ["decode", 20, 20, False],
    }


@pytest.mark.parametrize("server", ["api", "vllm", "rules"])
@pytest.mark.parametrize(
    "stages, prefills, decodes",
    [
        ("decode:2", slice(0), slice(2)),
        ("decode:10+5", slice(0), slice(10, 15)),
        ("prefill:2+1, decode:3+2", slice(2, 3), slice(3, 5)),
    ],
)
def test_a_skip_counts_only_its_own_stages_steps(job, server, stages, prefills, decodes):
    schedule = ("P" + "D" * 4) * 5
    serve(job, server, schedule, stages=stages)
    wanted = numbers(schedule, "prefill")[prefills] + numbers(schedule, "decode")[decodes]
    assert traced(job.steps()) == job.stamps() == sorted(wanted)


@pytest.mark.parametrize("server", ["vllm", "sglang", "rules"])
def test_mixed_steps_are_prefill_and_idle_ones_count_for_nothing(job, server):
    schedule = "IIPIDDIIMDIDMDDPDDII"
    serve(job, server, schedule, stages="prefill:3,decode:1+4")
    assert [step["stage"] for step in job.steps()] == [STAGES[k] for k in schedule if k != "I"]
    assert job.stamps("--window", "prefill") == numbers(schedule, "prefill")[:3]
    assert job.stamps("--window", "decode") == numbers(schedule, "decode")[1:5]


def test_a_step_of_unknown_stage_is_in_no_stages_window(job):
    schedule = "UPUDDUDPUDDU"
    serve(job, "rules", schedule, stages="prefill:2,decode:4")
    assert [step["stage"] for step in job.steps()] == [STAGES[kind] for kind in schedule]
    assert job.stamps() == [1, 3, 4, 6, 7, 9]
    assert stage_windows(job)["decode"]["pieces"] == 3


def test_rules_override_the_marks(job):
    rules = "prefill=nvtx:*DECODE*;decode=nvtx:*EXTEND*"
    serve(job, "sglang", "PDDPDD", stages="decode:2", stage_on=rules)
    assert [step["stage"] for step in job.steps()] == ["decode", "prefill", "prefill"] * 2
    assert job.stamps() == [0, 3]


def test_a_stage_named_through_the_api_lasts_until_the_next(job):
    decodes = f"stage decode repeat 5 [ {DECODE} step ]"
    program = f"{SET_UP} repeat 2 [ stage prefill repeat 2 [ {PREFILL} step ] {decodes} ]"
    job.run(program, stages="prefill:1+2,decode:4+2")
    assert job.stamps("--stage", "prefill") == [1, 7]
    assert job.stamps("--stage", "decode") == [6, 9]


def test_stages_are_recorded_while_only_watching(job):
    serve(job, "vllm", "PDDMD", capture="watch")
    assert [step["stage"] for step in job.steps()] == [STAGES[kind] for kind in "PDDMD"]
    assert job.events()["attach"] == 0


@pytest.mark.parametrize(
    "server, meanwhile", [("vllm", "D"), ("vllm", "I"), ("rules", "U"), ("api", None)]
)
def test_a_window_that_sees_no_more_of_its_steps_ends_at_the_deadline(job, server, meanwhile):
    steps = SERVERS[server]
    others = f"until-file enough [ {steps.get(meanwhile, '')} sleep 10 ]"
    program = f"{serving(server, 'PDD')} {others} wait detached {steps['P']} {steps['D']}"
    running = job.follow(program, stages="prefill:3", deadline="700ms", **SETTINGS.get(server, {}))
    running.wait_for_message("got 1 of 3")
    (job.folder / "enough").touch()
    running.hold_for_cupti("detached")
    (warning,) = running.finish().warnings
    assert "prefill" in warning
    window = stage_windows(job)["prefill"]
    assert (window["expired"], window["steps_got"], window["steps_wanted"]) == (True, 1, 3)
    assert job.stamps() == [0]
    assert "got 1 of 3" in " ".join(job.ask("report").stdout.decode().split())


def test_a_step_window_ends_at_the_deadline_too(job):
    step = "stamp 100 sync step"
    program = f"init repeat 6 [ {step} ] wait stalled repeat 5 [ {step} ]"
    running = job.follow(program, steps="5-7", deadline="700ms")
    running.hold("stalled", lambda: "got 1 of 3" in running.messages.read_text(), "it expires")
    assert len(running.finish().warnings) == 1
    (window,) = job.whole_report()["windows"]
    assert (window["expired"], window["steps_got"], job.stamps()) == (True, 1, [5])


def test_the_deadline_runs_only_once_the_window_is_open(job):
    steps = SERVERS["api"]
    program = f"{SET_UP} {steps['P']} sleep 1200 repeat 3 [ {steps['D']} ]"
    assert job.run(program, stages="decode:3", deadline="700ms").warnings == []
    assert job.stamps() == [1, 2, 3]


def test_a_job_that_ends_first_leaves_the_steps_that_it_had(job):
    serve(job, "vllm", "PDD", stages="prefill:3,decode:20")
    found = {stage: (w["steps_got"], w["expired"]) for stage, w in stage_windows(job).items()}
    assert found == {"prefill": (1, False), "decode": (2, False)}
    assert job.stamps() == [0, 1, 2]


def test_a_job_without_stages_has_a_report_that_says_its_window_got_nothing(job):
    job.run("init repeat 30 [ stamp 100 sync step ]", stages="decode:3")
    assert (job.kernels(), traced(job.steps())) == ({}, [])
    assert "got 0 of 3" in " ".join(job.ask("report").stdout.decode().split())
