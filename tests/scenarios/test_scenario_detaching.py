"""Detaching CUPTI ends its cost, but leaks GPU memory, and can leave a graph to fault."""

import pytest

from tests.scenarios.harness import window_kernels

GRAPH = "init load a capture [ launch a 9 ]"
WINDOW = "start replay 2 stop sync"


def run_until(job, program, message, **settings):
    """The program's `until-file enough` goes on until the shim has said that."""
    running = job.follow(program, capture="profiler-api", **settings)
    running.wait_for_message(message)
    (job.folder / "enough").touch()
    return running.finish()


def test_cupti_is_detached_only_so_often_and_later_windows_work(job):
    window = "start launch inside 2 stop sync"
    program = f"init repeat 32 [ {window} wait gone ] repeat 3 [ {window} sleep 250 ]"
    running = job.start(program, capture="profiler-api")
    for count in range(1, 33):
        running.expect("gone")
        job.wait_for_event("detach", count)
        running.resume()
    running.finish()
    assert (job.events()["attach"], job.events()["detach"]) == (33, 32)
    assert job.kernels() == {"inside": 70}
    assert "CUPTI stays attached" in str(job.report())


@pytest.mark.parametrize("stall_ms", [pytest.param(0, marks=pytest.mark.gpu), 2300])
def test_cupti_is_detached_from_a_job_that_keeps_replaying_a_graph(job, stall_ms):
    # The longer stall outlasts a call's usual patience with the gate.
    program = f"{GRAPH} {WINDOW} until-file enough [ replay 1 sync ] replay 5 sync {WINDOW}"
    outcome = run_until(job, program, "CUPTI is detached", SIM_CUPTI_FINALIZE_MS=stall_ms)
    assert (outcome.warnings, window_kernels(job.whole_report())) == ([], [18, 18])


def stays_attached(job, program, **settings):
    """The graph must still run once the time for detaching is long past."""
    program = f"{GRAPH} {program} wait disabled sleep 300 replay 5 sync {WINDOW}"
    running = job.follow(program, capture="profiler-api", **settings)
    running.hold_for_cupti("disabled")
    outcome = running.finish()
    assert "CUPTI is detached" not in outcome.stderr
    assert (outcome.warnings, window_kernels(job.report())) == ([], [18, 18])
    assert "graphs replay more slowly" in str(job.report()["notices"])


@pytest.mark.gpu
@pytest.mark.parametrize("use", ["upload", "update [ launch a 9 ]", "replay-badly"])
def test_cupti_stays_attached_to_a_graph_that_was_not_merely_replayed(job, use):
    stays_attached(job, f"start replay 2 {use} stop sync")


@pytest.mark.gpu
def test_cupti_stays_attached_to_a_graph_that_ran_while_it_was_disabled(job):
    # The GPU is never idle for as long as the shim is willing to wait.
    busy = "spin 600000 stop until-file enough [ spin 220000 sleep 200 ] replay 1 sync"
    program = f"{GRAPH} load spin start replay 2 {busy} sleep 300 replay 5 sync {WINDOW}"
    outcome = run_until(job, program, "CUPTI is disabled")
    assert "CUPTI is detached" not in outcome.stderr
    assert (outcome.warnings, window_kernels(job.whole_report())) == ([], [19, 18])


def test_an_older_cupti_stays_attached_to_any_graph(job):
    stays_attached(job, WINDOW, SIM_CUPTI_VERSION=26)


def test_cupti_stays_attached_once_a_thread_has_found_no_room_behind_the_gate(job):
    stays_attached(job, f"at-once 4100 [ sync-context ] {WINDOW}")


def test_frequent_captures_do_not_keep_cupti_recording(job):
    again = "spin 220000 aside [ capture [ launch a 9 sleep 100 ] ] sleep 100"
    program = f"{GRAPH} load spin start replay 2 spin 600000 stop until-file enough [ {again} ]"
    assert run_until(job, program, "CUPTI is disabled").warnings == []


def test_a_last_window_is_undrained_though_the_one_before_had_drained(job):
    first = "start replay 2 spin 400000 stop sleep 250 spin 5000000 sleep 600"
    job.run(f"{GRAPH} load spin {first} start replay 3 stop", capture="profiler-api")
    assert job.report()["windows"][1]["undrained"]
