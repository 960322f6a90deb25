"""`kernels --estimate` on what the shim itself writes."""

import pytest


def test_sparse_windows_give_the_totals_of_a_full_trace(job):
    usual, odd = "launch gemm 2 launch relu 1 sync step", "launch gemm 1 launch update 3 sync step"
    program = f"init repeat 50 [ repeat 3 [ {usual} ] {odd} ]"
    job.run(program, dir=job.folder / "full", capture="all")
    job.run(program, steps="10+5/40")
    full = job.json("kernels", path=job.folder / "full")["kernels"]
    answer = job.json("kernels", "--estimate")
    assert (answer["estimate"]["traced_steps"], answer["estimate"]["estimated_steps"]) == (25, 175)
    estimates = {row["name"]: row["estimate"] for row in answer["kernels"]}
    assert {row["name"]: row["count"] for row in full} == {"gemm": 350, "relu": 150, "update": 150}
    for row in full:
        assert estimates[row["name"]]["count"] == row["count"]
        assert estimates[row["name"]]["total_ns"] == pytest.approx(row["total_ns"], rel=0.03)
