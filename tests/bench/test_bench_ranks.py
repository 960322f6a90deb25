"""The part `ranks`, on a job too small to time: what it makes and checks."""

import pytest

from scripts.bench import many_ranks
from scripts.bench.results import BenchError
from scripts.bench.stack import Stack
from tests.paths import BUILD


@pytest.mark.parametrize("command", many_ranks.COMMANDS)
def test_only_the_planted_rank_meets_the_target(tmp_path, command):
    stack = Stack(BUILD, tmp_path, simulated=False)
    cluster = many_ranks.invent(stack, 20, 2000)
    assert cluster.made["events"] >= 20 * 2000
    assert many_ranks.named_row(stack, command, cluster).verdict == "met"
    cluster.planted += 1
    assert many_ranks.named_row(stack, command, cluster).verdict == "missed"


def test_collectives_that_go_unmatched_fail_the_measurement(tmp_path):
    stack = Stack(BUILD, tmp_path, simulated=False)
    cluster = many_ranks.invent(stack, 20, 2000)
    cluster.made["collectives"] += 1
    with pytest.raises(BenchError, match="ranks matched"):
        many_ranks.named_row(stack, "ranks", cluster)
