"""`start`, `stop` and `status`, on processes in each state."""

import json
import re
import signal
import time

import pytest

from tests.control.live import (
    IDLE,
    KERNELS_A_STEP,
    LOOP,
    STEP,
    as_pid_1,
    await_status,
    begin,
    end,
    launch,
    status,
    tell,
    traced_steps,
)
from tests.scenarios.harness import DISK, SHIM, eventually, window_kernels


def test_wait_returns_the_file_with_the_window_in_it(job):
    running = launch(job)
    assert list(job.out.iterdir()) == job.files()
    files, _ = tell(job, "start", "--steps", "+5", "--label", "five", "--wait")
    assert files.splitlines() == [str(job.files()[0])]
    assert job.kernels("--window", "five") == {"a": 5 * KERNELS_A_STEP}
    assert end(job, running)[0].warnings == []
    assert window_kernels(job.whole_report()) == [5 * KERNELS_A_STEP]
    assert sorted(path.name for path in job.out.iterdir()) == [job.files()[0].name, "r.replies"]


def test_ranks_at_different_steps_take_the_same_ones(job):
    ahead = f"init repeat 60 [ launch a 3 sync ] until-file end [ {STEP} ]"
    ranks = [launch(job, ahead, RANK=0), launch(job, RANK=1, flush="1s"), launch(job, RANK=2)]
    eventually(lambda: all(status(job, "typical_step_ns")), "all have a pace")
    files, said = tell(job, "start", "--steps", "+4", "--ranks", "0-1", "--wait")
    end(job, *ranks)
    first = int(re.search(r"from step (\d+)", said)[1])
    assert traced_steps(job) == [list(range(first, first + 4))] * 2 + [[]]
    assert files.splitlines() == [str(path) for path in job.files()[:2]]


def test_a_process_whose_trace_is_still_empty_is_not_taken_for_dead(job):
    first, gate = launch(job, RANK=0), job.folder / "gate"
    gate.touch()
    second = job.start(LOOP, preload=[SHIM, DISK], run_id="r", RANK=1, SIM_DISK_GATE=gate)
    eventually(lambda: len(job.files()) == 2, "the second has made its file")
    asking = begin(job, "status", "--json")
    time.sleep(0.2)  # if the command takes longer to look, it just finds the file whole
    gate.unlink()
    ranks = json.loads(asking.finish().stdout)["ranks"]
    assert [(row["rank"], row["state"]) for row in ranks] == [(0, "running"), (1, "running")]
    end(job, first, second)


def test_absolute_steps_are_taken_and_past_ones_refused(job):
    running = launch(job, IDLE)
    await_status(job, "steps", [10])
    assert "refused" in tell(job, "start", "--steps", "2-4", "--wait", status=2)[1]
    waiting = begin(job, "start", "--steps", "60+2,70", "--wait")
    await_status(job, "activity", ["waiting"])
    running.resume()
    waiting.finish()
    assert job.kernels() == {"a": 3 * KERNELS_A_STEP}
    end(job, running)
    assert traced_steps(job) == [[60, 61, 70]]


def test_stages_are_taken(job):
    round_ = "launch p 2 sync sleep 5 repeat 3 [ launch d 1 sync sleep 5 ]"
    rules = "prefill=kernel:p;decode=kernel:d"
    running = launch(job, f"init until-file end [ {round_} ]", stage_on=rules)
    tell(job, "start", "--stages", "prefill:2,decode:7", "--wait")
    assert job.kernels() == {"p": 4, "d": 7}
    end(job, running)


def test_a_time_is_taken_with_its_own_record(job):
    running = launch(job)
    tell(job, "start", "--time", "+300ms", "--record", "api", "--wait")
    end(job, running)
    report = job.whole_report()
    (window,) = report["windows"]
    assert window["end_ns"] - window["start_ns"] >= 300e6 or window["late"]
    assert report["launches"]["count"] > 0
    assert not report["kernels"]["count"]


def test_a_start_with_no_end_lasts_until_stop(job):
    running = launch(job, "init wait one launch a 7 sync wait two launch b 1 sync")
    assert "Nothing to stop" in tell(job, "stop")[0]
    waiting = begin(job, "start", "--wait")
    await_status(job, "activity", ["tracing"])
    running.resume()
    running.expect("two")
    tell(job, "start")
    assert "Stopped" in tell(job, "stop")[0]
    assert "Nothing to stop" in tell(job, "stop")[0]
    assert waiting.finish().stdout == f"{job.files()[0]}\n"
    running.resume()
    running.finish()
    job.whole_report()
    assert job.kernels() == {"a": 7}


def test_stop_may_race_the_end_of_a_window(job):
    running = launch(job, flush="50ms")
    for length_ms in range(10, 130, 15):
        tell(job, "start", "--time", f"+{length_ms}ms")
        tell(job, "stop")
    await_status(job, "activity", ["watching"])
    tell(job, "start", "--steps", "+2", "--label", "last", "--wait")
    end(job, running)
    job.whole_report()
    assert job.kernels("--window", "last") == {"a": 2 * KERNELS_A_STEP}


def test_starts_at_the_same_moment_are_each_obeyed_once(job):
    running = launch(job, flush="1s")
    starts = [
        begin(job, "start", "--steps", f"+{n}", "--label", f"n{n}", "--wait") for n in (1, 2, 3, 4)
    ]
    for start in starts:
        start.finish()
    end(job, running)
    got = sorted((window["label"], window["steps_got"]) for window in job.report()["windows"])
    assert got == [("n1", 1), ("n2", 2), ("n3", 3), ("n4", 4)]


def test_status_tells_each_state_from_the_others(job):
    job.run("init", run_id="r", RANK=0)
    launch(job, RANK=1).stop()
    launch(job, IDLE, RANK=2)
    launch(job, RANK=3)
    eventually(lambda: status(job, "state", "--ranks", "2") == ["idle"], "rank 2 is idle")
    rows = job.json("status")["ranks"]
    assert [row["state"] for row in rows] == ["exited", "silent", "idle", "running"]
    assert [row["steps"] for row in rows[:3]] == [None, None, 10]
    assert rows[3]["source"] == "sync"
    assert re.search(r"^ +2  idle +watching +10 ", tell(job, "status", "--ranks", "2")[0], re.M)
    files, said = tell(job, "start", "--ranks", "0,1,3", "--time", "+50ms", "--wait", status=1)
    assert files == f"{job.files()[3]}\n"
    assert "Rank 0: The process has exited" in said
    assert "Rank 1: No answer" in said


@pytest.mark.parametrize("command", ["start", "stop", "status"])
def test_a_job_without_cuda_is_not_promised_anything(job, command):
    job.start("wait paused").expect("paused")
    assert "gpushim run -- CMD" in tell(job, command, status=2)[1]
    job.out.mkdir()
    assert "gpushim run -- CMD" in tell(job, command, status=2)[1]
    assert list(job.out.iterdir()) == []


def test_a_job_that_has_exited_is_said_to_have(job):
    job.run("init")
    assert re.search("has exited.*gpushim run", tell(job, "start", "--wait", status=2)[1])
    assert "has exited" in tell(job, "stop")[0]
    assert list(job.out.iterdir()) == job.files()


def test_a_request_that_was_given_up_is_not_obeyed_later(job):
    running = launch(job)
    running.process.send_signal(signal.SIGSTOP)
    assert "does not answer" in tell(job, "start", status=2)[1]
    interrupted = begin(job, "start")
    eventually((job.out / "r.request").exists, "the request is made")
    interrupted.process.terminate()
    interrupted.finish(-signal.SIGTERM)
    running.process.send_signal(signal.SIGCONT)
    assert status(job, "activity") == ["watching"]
    end(job, running)
    assert job.report()["windows"] == []


@pytest.mark.parametrize(
    ("program", "options"), [(IDLE, ["--steps", "+5"]), (LOOP, ["--stages", "decode:5"])]
)
def test_wait_gives_up_on_steps_that_do_not_come(job, program, options):
    launch(job, program, deadline="300ms")
    eventually(lambda: status(job, "steps")[0] >= 10, "it has taken steps")
    files, said = tell(job, "start", *options, "--wait", status=1)
    assert files == ""
    assert "GPUSHIM_DEADLINE" in said


@pytest.mark.parametrize(
    ("event", "words"),
    [("kill", "No answer"), ("exit", "nothing traced"), ("stop", "nothing traced")],
)
def test_wait_ends_when_its_window_can_no_longer_come(job, event, words):
    running = launch(job)
    waiting = begin(job, "start", "--steps", "1000000+5", "--wait")
    await_status(job, "activity", ["waiting"])
    {"kill": running.stop, "exit": lambda: end(job, running), "stop": lambda: tell(job, "stop")}[
        event
    ]()
    outcome = waiting.finish(1)
    assert outcome.stdout == ""
    assert words in outcome.stderr


def test_wait_returns_a_window_that_the_exit_closed(job):
    running = launch(job, "init wait paused launch a 2 sync")
    waiting = begin(job, "start", "--wait")
    await_status(job, "activity", ["tracing"])
    running.resume()
    assert waiting.finish().stdout == f"{job.files()[0]}\n"
    assert job.kernels() == {"a": 2}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--steps", "five"], "a number is missing"),
        (["--steps", "1", "--steps", "2"], "twice"),
        (["--time", "+5"], "unit"),
        (["--stages", "train:1"], "prefill or decode"),
        (["--record", "+stack"], "stacks, ops and shapes"),
        (["--record", "gpu,-gpu"], "nothing to record"),
        (["--label", "7"], "start with a letter"),
        (["--label", "a/../b"], "not safe"),
    ],
)
def test_wrong_use_is_named(job, options, words):
    said = tell(job, "start", *options, status=2)[1]
    assert options[0] in said
    assert words in said


def test_a_job_in_a_container_is_reached_from_outside(job):
    running = job.start_command([*as_pid_1(), *job.script(LOOP)], capture="watch", step_on="sync")
    eventually(lambda: b"running" in job.ask("status").stdout, "it answers")
    assert status(job, "pid") == [1]
    tell(job, "start", "--steps", "+2", "--wait")
    assert job.kernels() == {"a": 2 * KERNELS_A_STEP}
    end(job, running)


def test_a_rank_that_only_watches_can_still_be_asked(job):
    running = launch(job, RANK=1, ranks="0")
    eventually(lambda: status(job, "steps")[0], "it has found steps")
    tell(job, "start", "--steps", "+2", "--wait")
    assert job.kernels() == {"a": 2 * KERNELS_A_STEP}
    end(job, running)
