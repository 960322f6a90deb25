"""One rank stalls the others in NCCL. Simulation only: NCCL refuses two ranks on one GPU."""

import signal

import pytest

from tests.scenarios.hangs import await_states, odd, on_file, screen
from tests.scenarios.harness import eventually
from tests.scenarios.test_scenario_sanitizers import sanitized

RANKS, CULPRIT = 4, 2
STEP = "launch compute 2 all-reduce 1024 sync"


def start(job, culprit, **settings):
    """All take five steps, and the others a sixth."""
    settings = {"hang": "300ms", "flush": "50ms", "run_id": "r", "WORLD_SIZE": RANKS, **settings}
    return [
        job.start(
            f"init nccl-join id {RANKS} {rank} repeat 5 [ {STEP} ] "
            + (culprit if rank == CULPRIT else STEP),
            RANK=rank,
            **settings,
        )
        for rank in range(RANKS)
    ]


def await_counts(job, *counts):
    def reached():
        ranks = (on_file(job) or {}).get("ranks", [])
        found = [part["collectives"] for rank in ranks for part in rank["communicators"]]
        return found == list(counts)

    eventually(reached, f"the ranks have entered {counts} collectives")


@pytest.mark.parametrize("build", ["plain", "tsan"])
def test_the_rank_that_never_entered_is_named_live_and_the_stall_can_end(job, build):
    preload = sanitized(job, build) if build == "tsan" else None
    ranks = start(job, f"wait loading {STEP}", preload=preload, capture="watch")
    await_counts(job, 6, 6, 5, 6)
    await_states(job, "stuck", "stuck", "idle", "stuck")
    answer = job.json("hang")
    assert (answer["verdict"], odd(answer)) == ("hang", [("never_entered", [CULPRIT])])
    assert "collective 6 of" in answer["odd"][0]["why"]
    assert "(all_reduce of 4,096 bytes)" in answer["odd"][0]["why"]
    assert answer["groups"][0] == {
        "state": "stuck",
        "doing": "in cuStreamSynchronize",
        "ranks": [0, 1, 3],
    }
    ranks[CULPRIT].resume()
    for running in ranks:
        running.finish()
    assert job.json("hang")["verdict"] == "ended"


def test_a_suspended_rank_is_named_from_the_files_after_all_are_killed(job):
    ranks = start(job, "wait loading", hang="1s")
    ranks[CULPRIT].expect("loading")
    await_counts(job, 6, 6, 5, 6)
    ranks[CULPRIT].process.send_signal(signal.SIGSTOP)
    await_states(job, "stuck", "stuck", None, "stuck")
    for running in ranks:
        running.stop()
    (named,) = on_file(job)["odd"]
    assert named["ranks"] == [CULPRIT]
    assert "collective 6 of" in named["why"]
    assert screen(job, "report").startswith("HANG ")


def test_the_rank_that_entered_another_collective_is_named(job):
    start(job, "all-gather 256 sync")
    await_counts(job, 6, 6, 6, 6)
    answer = await_states(job, *["stuck"] * RANKS)
    assert odd(answer) == [("entered_another", [CULPRIT])]
    assert answer["odd"][0]["why"].startswith("entered all_gather of 4,096 bytes as collective 6 ")


def test_ranks_that_wait_for_one_to_join_are_in_that_call(job):
    for rank, program in enumerate(["nccl-join id 2 0", "wait late"]):
        job.start(f"init {program}", hang="100ms", run_id="r", RANK=rank, WORLD_SIZE=2)
    answer = await_states(job, "stuck", "idle")
    assert answer["ranks"][0]["call"].startswith("ncclCommInitRank")
    assert odd(answer) == [("not_waiting", [1])]


def test_a_hang_that_a_timeout_aborts_is_still_one(job):
    timeout = "detached [ wait hanging nccl-use 0 nccl-abort ]"
    program = f"init nccl-join id 2 0 {timeout} {STEP} launch late 1 sync sleep 400 die"
    settings = {"hang": "1s", "run_id": "r", "WORLD_SIZE": 2}
    running = job.start(program, RANK=0, **settings)
    job.start("init nccl-join id 2 1 wait loading", RANK=1, **settings)
    await_states(job, "stuck", "idle")
    running.resume()
    running.finish(-signal.SIGKILL)
    assert odd(on_file(job)) == [("never_entered", [1])]


def test_a_watched_launch_that_blocks_is_seen(job):
    programs = ["launch a 1 all-reduce 1024 launch a 1", "wait loading"]
    for rank, program in enumerate(programs):
        settings = {"hang": "100ms", "capture": "watch", "run_id": "r", "WORLD_SIZE": 2}
        job.start(f"init nccl-join id 2 {rank} {program}", RANK=rank, **settings)
    await_counts(job, 1, 0)
    assert await_states(job, "stuck", "idle")["ranks"][0]["call"] == "cuLaunchKernel"
