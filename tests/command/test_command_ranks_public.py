"""`ranks` on real traces of two ranks and of two GPUs."""

import pytest

from tests.command.cli import PLAIN, ask, screen
from tests.command.traces import US
from tests.paths import REPO

PUBLIC = REPO.parent / "shared/traces"
pytestmark = pytest.mark.skipif(not PUBLIC.exists(), reason="the public traces are not here")

# The durations of the kernels that end together in both ranks. The files are samples, so the other
# five of each rank have no partner.
PAIRS = [(62783, 57924), (11727, 8370), (42496, 42744), (36158, 13838), (63644, 62163)]


def test_sampled_ranks_match_only_the_kernels_that_end_together():
    path = PUBLIC / "kineto/two_ranks"
    answer = ask("ranks", path, program=PLAIN)
    (sums,) = answer["collectives"]
    assert (sums["count"], sums["transfer_ns"]) == (5, sum(map(min, PAIRS)) * US)
    assert sums["bus_bytes_per_second"] is None
    for rank, row in enumerate(answer["ranks"]):
        assert row["waiting_ns"] == sum(pair[rank] - min(pair) for pair in PAIRS) * US
    assert (answer["stragglers"], answer["missing"]) == ([], [{"first": 2, "last": 127}])
    assert "Straggler cannot tell" in screen("ranks", path, program=PLAIN)


@pytest.mark.parametrize("name", ["kineto/two_ranks", "nsys/h100_2gpu_1s.sqlite.gz"])
def test_each_ranks_times_are_those_of_its_breakdown(name):
    rows = ask("ranks", PUBLIC / name, program=PLAIN)["ranks"]
    devices = ask("breakdown", PUBLIC / name, program=PLAIN)["devices"]
    keys = ["rank", "compute_ns", "communication_ns", "idle_ns", "total_ns"]
    assert len(rows) == 2
    for row, device in zip(rows, devices, strict=True):
        assert [row[key] for key in keys] == [device[key] for key in keys]
        assert row["gpu"]["device"] == device["device"]
