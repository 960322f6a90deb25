"""`gpushim sweep` leaves no process behind however it ends, and goes on where it stopped."""

import os
import signal
from pathlib import Path

import pytest

from tests.scenarios.harness import eventually
from tests.scenarios.sweeps import LOOP, by_value, cases, start, sweep

# An orphan in a session of its own, which has written its id by the time that this is done.
DAEMON = (
    "(setsid sh -c 'echo $$ >>pids; : >up; exec sleep 100' &); "
    "until rm up 2>/dev/null; do sleep 0.01; done"
)
STAYS = f"{DAEMON}; echo $$ >>pids; echo $PPID >keeper; : >ready; exec sleep 100"
COUNTED = f"echo $N >>runs; {LOOP}"


def living(job):
    pids = (job.folder / "pids").read_text().split()
    assert pids
    return [pid for pid in pids if Path("/proc", pid).exists()]


def await_ready(job):
    eventually((job.folder / "ready").exists, "the job has started its processes")


def runs(job):
    """The configurations that ran since this was last asked."""
    path = job.folder / "runs"
    ran = path.read_text().split()
    path.write_text("")
    return ran


def test_nothing_outlives_a_job_that_ends_or_times_out(job):
    flags, command = cases(ends=DAEMON, deaf=f"trap '' TERM; {STAYS}")
    rows = by_value(sweep(job, f"{flags} --timeout 1s", command))
    assert [row["status"] for row in rows.values()] == ["no_cuda", "timeout"]
    assert living(job) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_sweep_leaves_nothing_and_resumes(job, number):
    command = f"{COUNTED}; if [ $N = 2 ] && [ ! -e ready ]; then {STAYS}; fi"
    running = start(job, "--set N=1,2,3 --json", command)
    await_ready(job)
    os.killpg(running.process.pid, number)
    assert running.finish(-number).stdout == ""
    assert living(job) == []
    assert runs(job) == ["1", "2"]
    rows = by_value(sweep(job, "--set N=1,2,3", command))
    assert runs(job) == ["2", "3"]
    assert {n: (row["status"], row["resumed"]) for n, row in rows.items()} == {
        "1": ("ok", True),
        "2": ("ok", False),
        "3": ("ok", False),
    }
    assert len(list(Path(rows["2"]["folder"]).glob("*.gpushim"))) == 1


def test_the_sweep_clears_up_after_a_keeper_that_is_killed(job):
    running = start(job, *cases(stays=STAYS, next=LOOP))
    await_ready(job)
    os.kill(int((job.folder / "keeper").read_text()), signal.SIGKILL)
    assert "killed" in running.finish().stdout
    assert living(job) == []


def test_a_result_is_kept_only_if_it_is_whole_and_of_the_same_job(job):
    program = job.folder / "job.sh"
    program.write_text(COUNTED)

    def ran(flags="", arguments=(), **variables):
        answer = sweep(job, f"--set N=1,2 {flags}", ["sh", program, *arguments], **variables)
        assert [row["status"] for row in answer["results"]] == ["ok", "ok"]
        return "".join(runs(job)), Path(by_value(answer)["2"]["folder"])

    first, folder = ran()
    assert (first, ran()[0], ran("--retry --timeout 1h")[0]) == ("12", "", "")
    whole = (folder / "result.txt").read_bytes()
    for size in (0, len(whole) - 6, len(whole) - 1):
        (folder / "result.txt").write_bytes(whole[:size])
        assert ran()[0] == "2"
    os.truncate(next(folder.glob("*.gpushim")), 100)
    assert ran()[0] == "2"
    assert ran("--fresh")[0] == "12"
    assert ran("--step-on api")[0] == "12"
    assert ran(arguments=["more"])[0] == "12"
    assert ran(NCCL_ALGO="ring")[0] == "12"
    assert ran()[0] == ""
    program.write_text(COUNTED + "\n")
    assert ran()[0] == "12"


def test_a_script_edited_while_it_ran_or_a_changed_input_voids_a_result_and_an_output_does_not(job):
    script, settings = job.folder / "job.sh", job.folder / "settings"
    script.write_text(f"{COUNTED}; echo >>model; if rm edit; then echo >>job.sh; fi\n")
    for name in ("edit", "model", "settings"):
        (job.folder / name).touch()

    def ran():
        sweep(job, "--set N=1", ["sh", "job.sh", "--config=settings", "--save", "model"])
        return len(runs(job))

    assert [ran(), ran(), ran()] == [1, 1, 0]
    settings.write_text("other")
    assert [ran(), ran()] == [1, 0]


def test_failures_are_kept_until_a_retry_or_another_timeout(job):
    command = "echo $N >>runs; [ $N = 1 ] && exit 1; exec sleep 100"
    for flags, expected in [("500ms", "12"), ("500ms", ""), ("500ms --retry", "12"), ("1s", "2")]:
        sweep(job, f"--set N=1,2 --timeout {flags}", command)
        assert "".join(runs(job)) == expected, flags


def test_two_sweeps_in_one_folder_take_turns_and_share_what_is_the_same(job):
    command = f"mkdir busy || exit 9; {COUNTED}; sleep 0.05; rmdir busy"
    started = [start(job, f"--set N={values}", command) for values in ("1,2,3", "1,2,4")]
    assert not any("failed" in running.finish().stdout for running in started)
    assert sorted(runs(job)) == ["1", "2", "3", "4"]
