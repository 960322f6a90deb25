"""Steps, stages and their windows in jobs with no marks, judged by each job's own log."""

import json
import time

import pytest

from tests.gpu.harness import assert_same_counts, free_port, module
from tests.gpu.loops.catalog import SETS, VARIABLES, command
from tests.gpu.loops.judge import Judgement, logged_number
from tests.gpu.loops.known_misses import KNOWN_MISSES

pytestmark = [pytest.mark.gpu, pytest.mark.framework, pytest.mark.timeout(180)]

LLAMA_LAYERS = 4


def loop(function):
    return module("tests.gpu.loops", f"for_windows:{function}")


def found_steps(job):
    (rank,) = job.answer("steps")["ranks"]
    return rank["steps"]


def traced(steps):
    return [step for step in steps if step["traced"]]


def count_like(counts, part):
    return sum(count for name, count in counts.items() if part in name)


def assert_whole(window, steps):
    found = {key: window[key] for key in ("steps_got", "expired", "late", "yielded")}
    assert found == {"steps_got": steps, "expired": False, "late": False, "yielded": False}


@pytest.mark.parametrize(
    ("group", "name"), [(group, name) for group, loops in SETS.items() for name in loops]
)
def test_steps_found_while_watching_are_the_jobs_own(jobs, table_row, group, name):
    row = table_row(group, name)
    job = jobs.shimmed(command(name), variables=VARIABLES, capture="watch")
    (rank,) = job.answer("steps")["ranks"]
    judgement, reason = Judgement(job.read("log.json"), rank["steps"]), KNOWN_MISSES.get(name)
    row.update(source=rank["source"], detail=judgement.text())
    job.assert_no_warning()
    assert rank["complete"] and not traced(rank["steps"])
    row["verdict"] = "hit" if judgement.hit else "known miss" if reason else "MISS"
    if reason:
        row["detail"] += "; listed as a known miss" if judgement.hit else f": {reason}"
    if reason and not judgement.hit:
        pytest.xfail(reason)
    if not judgement.hit:
        pytest.fail(judgement.text(), pytrace=False)


@pytest.mark.parametrize("name", ["adamw-foreach", "accumulation", "loader"])
def test_step_window_holds_what_torch_profiler_counts_in_those_steps(jobs, figure, name):
    reference = jobs.bare([*command(name), "--profile", 10, 14], "reference")
    job = jobs.shimmed(command(name), steps="10-14")
    theirs, ours, log = reference.reference_counts(), job.counts(), job.read("log.json")
    numbers = [logged_number(log, step) for step in traced(found_steps(job))]
    figure(
        f"unmarked: steps 10-14 of {name}: the job's {numbers}; {sum(ours.values())} kernels, "
        f"torch.profiler {sum(theirs.values())}"
    )
    assert numbers == [10, 11, 12, 13, 14]
    assert_same_counts(ours, theirs)


@pytest.mark.parametrize("name", ["generate-eager", "generate-graph"])
def test_each_stage_gets_its_first_steps(jobs, figure, name):
    wanted = {"prefill": 3, "decode": 20}
    job = jobs.shimmed(command(name), variables=VARIABLES, stages="prefill:3,decode:20")
    steps, log = traced(found_steps(job)), job.read("log.json")
    got = {s: [logged_number(log, step) for step in steps if step["stage"] == s] for s in wanted}
    counts = {stage: job.selected_counts("--stage", stage) for stage in wanted}
    samplings = {stage: count_like(counts[stage], "ArgMaxOps") for stage in wanted}
    figure(f"unmarked: stages of {name}: the job's steps {got}; sampling kernels {samplings}")
    windows = {window["label"]: window for window in job.report()["windows"]}
    assert windows.keys() == wanted.keys()
    for stage, count in wanted.items():
        own = [number for number, step in enumerate(log["steps"]) if step["stage"] == stage]
        assert got[stage] == own[:count]
        assert_whole(windows[stage], count)
        assert samplings[stage] == count
        assert count_like(counts[stage], "silu") == LLAMA_LAYERS * count


def test_ranks_agree_on_step_numbers(jobs, figure):
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    launch = module("torch.distributed.run", *options, *loop("distributed")[1:])
    job = jobs.shimmed(launch, variables={"GLOO_SOCKET_IFNAME": "lo"}, steps="10-14")
    hits, windows = {}, {}
    for rank in job.answer("steps")["ranks"]:
        number, log = rank["rank"], job.read(f"log-{rank['rank']}.json")
        judgement = Judgement(log, rank["steps"])
        hits[number] = judgement.hit
        windows[number] = [logged_number(log, step) for step in traced(rank["steps"])]
        figure(f"unmarked: torchrun rank {number}: {judgement.text()}; traced {windows[number]}")
    assert hits == {0: True, 1: True}
    assert windows == {0: [10, 11, 12, 13, 14], 1: [10, 11, 12, 13, 14]}
    first, second = (rank["kernels"]["count"] for rank in job.ranks())
    assert first == second > 0


def test_start_traces_the_next_steps_of_a_running_job(jobs, figure):
    reference = jobs.bare([*command("adamw-foreach"), "--profile", 10, 14], "reference")
    job = jobs.shimmed(loop("endless"), capture="watch")
    job.await_file("running")
    asked_ns = time.monotonic_ns()
    paths = job.ask_now("start", "--steps", "+5", "--wait")
    answered_ns = time.monotonic_ns()
    rows = json.loads(job.ask_now("kernels", "--json"))["kernels"]
    at_once = sum(row["count"] for row in rows)
    assert job.process.poll() is None, "the job ended by itself"
    (job.folder / "stop").touch()

    theirs, steps = reference.reference_counts(), traced(found_steps(job))
    numbers = [logged_number(job.read("log.json"), step) for step in steps]
    figure(
        f"unmarked: start --steps +5 --wait: the job's steps {numbers} in "
        f"{(answered_ns - asked_ns) / 1e9:.1f} s; {at_once} kernels were in the file then, "
        f"torch.profiler {sum(theirs.values())}"
    )
    (trace,) = job.traces.glob("*.gpushim")
    assert trace.name in paths
    assert len(steps) == 5 and numbers == [steps[0]["step"] + offset for offset in range(5)]
    assert all(asked_ns < step["start_ns"] < answered_ns for step in steps)
    assert at_once == sum(theirs.values())
    assert_same_counts(job.counts(), theirs)


@pytest.mark.parametrize(("rule", "way"), [("auto", "set"), ("graph", "set"), ("auto", "asked")])
def test_window_sees_into_a_graph_that_is_older_than_it(jobs, figure, rule, way):
    """For a window that is set, CUPTI is there for the capture, leaves and comes back. For one that
    is asked for later, it never saw the capture."""
    settings = {"steps": "50-54"} if way == "set" else {"capture": "watch"}
    job = jobs.shimmed(loop("old_graph"), step_on=rule, log="debug", **settings)
    if way == "asked":
        job.await_file("captured")
        job.ask_now("start", "--steps", "50-54")
    counts, log = job.counts(), job.read("log.json")
    numbers = [logged_number(log, step) for step in traced(found_steps(job))]
    attachments = job.errors().count("CUPTI is recording")
    figure(
        f"unmarked: graph from step 0, steps 50-54 {way} on {rule}: the job's {numbers}; "
        f"{sum(counts.values())} kernels of 55; attachments of CUPTI: {attachments}"
    )
    assert job.result() == {"total": 600}
    assert numbers == [50, 51, 52, 53, 54]
    assert sorted(counts.values()) == [5, 50]
    assert_whole(*job.report()["windows"], 5)
    assert way == "asked" or attachments > 1, "CUPTI stayed attached from the capture on"
