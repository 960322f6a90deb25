"""`ranks` on what the shim records of NCCL. Simulation only: NCCL refuses two ranks on one GPU."""

import pytest

from tests.scenarios.collectives import run_ranks

RANKS, LATE, STEPS = 3, 1, 23


@pytest.mark.parametrize(
    ("capture", "delay", "evidence", "cause"),
    [
        ("all", "spin 40000", "collectives", "slower_kernels"),
        ("all", "sleep 40", "collectives", "later_host"),
        ("watch", "sleep 40", "steps", "later_host"),
    ],
)
def test_the_rank_that_holds_up_an_all_reduce_is_named(job, capture, delay, evidence, cause):
    def program(rank):
        own = delay if rank == LATE else "spin 1"
        step = f"{own} spin 2000 launch compute 20 all-reduce 1024 sync step"
        return f"init nccl-join id {RANKS} {rank} repeat {STEPS} [ {step} ]"

    run_ranks(job, RANKS, program, capture=capture)
    answer = job.json("ranks")
    (found,) = answer["stragglers"]
    assert (found["rank"], found["evidence"], found["cause"]) == (LATE, evidence, cause)
    assert found["late_ns"] == pytest.approx(40e6, rel=0.4)
    sums = [(row["count"], row["bytes"], row["partial"]) for row in answer["collectives"]]
    assert sums == ([(STEPS, STEPS * 4096, 0)] if capture == "all" else [])
