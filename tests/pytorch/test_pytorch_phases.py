"""Phases and peaks of each step, against the job's own clock and PyTorch's own readings."""

from statistics import median

import pytest

from tests.pytorch.harness import result_of
from tests.scenarios.harness import eventually

pytestmark = pytest.mark.gpu

PHASES = ("forward", "backward", "optimizer")
PEAKS = ["peak_allocated_bytes", "peak_reserved_bytes", *(f"{p}_peak_bytes" for p in PHASES)]
MS = 10**6


def assert_agreement(steps, truth, source):
    assert [step["phase_source"] for step in steps] == [source] * len(truth)
    for step, own in list(zip(steps, truth, strict=True))[1:]:
        sizes = [key for key in [*PEAKS, "allocated_bytes"] if key in own]
        assert {key: step[key] for key in sizes} == {key: own[key] for key in sizes}, step["step"]
        assert sum(step[f"{phase}_ns"] for phase in (*PHASES, "rest")) == step["duration_ns"]
    # On a busy machine the job can lose its processor between a phase's last call and its clock.
    for way in {own["way"] for own in truth}:
        pairs = [(step, own) for step, own in zip(steps, truth, strict=True) if own["way"] == way]
        for key in (f"{phase}_ns" for phase in PHASES):
            errors = sorted(abs(step[key] - own.get(key, 0)) for step, own in pairs)
            assert errors[2] < 3 * MS + median(own.get(key, 0) for _, own in pairs) / 10, (way, key)


def test_inferred_phases_agree_and_tensors_do_not_keep_the_last_step_open(pytorch):
    running = pytorch.start("phased.py --linger", steps="12-14")
    running.expect("lingering")
    eventually(lambda: len(pytorch.steps()) == 30, "the last step")
    running.resume()
    truth, steps = result_of(running.finish())["steps"], pytorch.steps()
    assert_agreement(steps, truth, "inferred")
    assert all(step["rest_ns"] > 30 * MS for step in steps[1:])
    assert steps[0]["allocations"] > 0 and steps[-1]["allocations"] == 0


def test_told_phases_agree_also_where_there_is_no_backward_pass(pytorch):
    truth = pytorch.result("phased.py --marks", record="+ops", capture="watch")["steps"]
    assert_agreement(pytorch.steps(), truth, "told")
    assert all(step["host_bytes"] is not None for step in pytorch.steps())
