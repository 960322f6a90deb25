"""Which part of a trace `gpushim findings` judges: with no steps, and with unlike ones."""

import pytest

from tests.command import chrome
from tests.command.cli import ask, screen
from tests.command.loop import PLAIN_PRODUCT, Loop, findings, ids
from tests.command.test_command_findings import (
    blocking_copies,
    exposed_communication,
    exposed_copies,
    healthy,
    launch_bound,
    no_tensor_cores,
    small_grids,
    sync,
    tiny_kernels,
)
from tests.command.traces import MS, SECOND, US

DEFAULT, STACKS = 1 | 2 | 4 | 8 | 128, 16


def without_steps(folder, body, turns=8):
    job = Loop(folder)
    job.traced = True
    job.window(0, 1000 * SECOND)
    for number in range(turns):
        body(job, number)
    return job.end(1000 * SECOND).write().path


@pytest.mark.parametrize(
    "body",
    [
        launch_bound,
        sync,
        blocking_copies,
        exposed_communication,
        exposed_copies,
        tiny_kernels,
        no_tensor_cores,
        small_grids,
    ],
)
def test_rules_that_need_no_steps_judge_the_whole(tmp_path, body):
    path = without_steps(tmp_path / "faulty", lambda *turn: body(*turn, False))
    (finding,) = findings(path)
    assert (finding["id"], finding["per_step"]) == (body.__name__.replace("_", "-"), False)
    assert finding["step_ns"] == ask("report", path)["ranks"][0]["gpu"]["span_ns"]
    text = screen("findings", path)
    assert " in all: " in text and "a step" not in text.partition("To try")[0].lower()
    assert ids(without_steps(tmp_path / "mended", lambda *turn: body(*turn, True))) == []


def test_start_up_is_no_finding_where_there_are_no_steps(tmp_path):
    def body(job, number):
        if number == 1:
            job.think(SECOND)
            job.run(US, cost=SECOND)
        healthy(job, number, 100 * MS)

    answer = ask("findings", without_steps(tmp_path, body))
    reasons = {row["id"]: row["reason"] for row in answer["not_judged"]}
    assert answer["findings"] == [] and "may be start-up" in reasons["host-work"]


def test_only_the_end_of_a_long_trace_without_steps_is_judged(tmp_path):
    path = without_steps(tmp_path, lambda job, _: job.run(50 * US, PLAIN_PRODUCT), 20_000)
    (finding,) = findings(path)
    assert finding["id"] == "no-tensor-cores" and 7900 <= finding["evidence"]["kernels"] <= 8200


def test_another_profilers_second_step_is_steady(tmp_path):
    events = []
    for number in (1, 2):
        at = 1000 * number
        events.append(chrome.event("user_annotation", f"ProfilerStep#{number}", at, 1000))
        events += chrome.launch(PLAIN_PRODUCT, at + 1, at + 5, 990, number)
    (finding,) = findings(chrome.save(tmp_path, events))
    assert (finding["per_step"], finding["evidence"]["steps"]) == (True, 2)


def test_steps_that_recorded_different_things_are_not_pooled(tmp_path):
    job, edges = Loop(tmp_path), []
    job.traced = True
    for number in range(100):
        start, requested = job.now, number >= 63
        edges.append(start)
        job.think(90 * MS if requested else 50 * MS * (number % 5 == 0))
        job.run(10 * MS)
        job.wait()
        job.step(number, start, job.now - start, True, launches=1, sync_ns=10 * MS)
    job.window(0, edges[63], record=DEFAULT)
    job.window(edges[63], job.now, 1, record=DEFAULT | STACKS)
    found = {row["id"]: row for row in findings(job.end(job.now + MS).write().path)}
    assert found["slow-steps"]["evidence"]["steps"] == 60
    assert found["slow-steps"]["step_ns"] == pytest.approx(20 * MS, rel=0.01)
    assert found["host-work"]["step_ns"] == pytest.approx(100 * MS, rel=0.01)
