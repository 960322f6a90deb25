"""Graphs outlive CUPTI's coming and going, and it goes where it safely can."""

import pytest

from tests.gpu.harness import module, program

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(180)]


def detachings(jobs, figure, label, command):
    """Each job checks what its replays computed, and ends badly if one faults."""
    job = jobs.shimmed(command, capture="profiler-api", log="debug")
    result, count = job.result(), job.errors().count("CUPTI is detached")
    figure(f"graphs: {label}: {result}; CUPTI was detached {count} times")
    assert "warning" not in job.errors()
    return result, count


def test_plain_graphs_of_each_kind_run_on_as_cupti_comes_and_goes(jobs, figure):
    _, count = detachings(jobs, figure, "plain", program("static-legacy", "plain-graphs"))
    # A window that follows before CUPTI has gone shares its attachment.
    assert count >= 3


def test_cupti_stays_with_graphs_that_are_uploaded_and_changed(jobs, figure):
    _, count = detachings(jobs, figure, "all", program("shared-per-thread", "all-graphs"))
    assert count == 0


@pytest.mark.framework
def test_pytorch_graphs_run_on_as_cupti_comes_and_goes(jobs, figure):
    result, count = detachings(jobs, figure, "PyTorch", module("tests.gpu.jobs.replayer"))
    assert (result["different_answers"], count >= 3) == (1, True)
