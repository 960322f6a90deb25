"""How the benchmark judges an estimate."""

import pytest

from scripts.bench import whole_run
from scripts.bench.cycles import Cycles
from scripts.bench.jobs import TRAINING
from scripts.bench.results import BenchError
from scripts.bench.stack import Stack
from tests.paths import BUILD


def test_errors_do_not_cancel_and_small_kernels_are_left_out():
    true, estimated = {"a": 750, "b": 250, "small": 5}, {"a": 765, "b": 235, "small": 9}
    weighted, worst = whole_run.kernel_rows(TRAINING, estimated, true)
    assert weighted.data["value"] == pytest.approx(0.03)
    assert (worst.measured, worst.verdict) == ("-6.00%", "missed")


def test_a_kernel_that_either_side_lacks_is_wholly_wrong():
    assert whole_run.errors({"a": 50, "c": 50}, {"a": 50, "b": 50}) == {"a": 0, "b": -1, "c": 1}


def test_only_a_full_trace_serves_as_the_truth(tmp_path):
    stack, cycles = Stack(BUILD, tmp_path, simulated=True), Cycles(4, 10, 3)
    full, sparse = tmp_path / "full", tmp_path / "sparse"
    for folder, capture, settings in ((full, "all", {}), (sparse, "watch", cycles.settings())):
        variables = stack.shim(folder, capture) | settings | {"GPUSHIM_STEP_ON": "sync"}
        stack.run(["pauses", "36"], variables, 30)
    rows = whole_run.compare(stack, TRAINING, cycles, full, sparse)
    assert [row.verdict for row in rows] == ["met"] * 3
    with pytest.raises(BenchError, match="15 of 30 steps were traced, and not 30 of 30"):
        list(whole_run.compare(stack, TRAINING, cycles, sparse, sparse))
