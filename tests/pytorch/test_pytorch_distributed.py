"""PyTorch's `nccl` backend: over the simulated NCCL, and in `make test-gpu` over the real one."""

import subprocess
import sys

import pytest

from tests.pytorch.harness import result_of
from tests.scenarios.collectives import FAILED, read_ranks
from tests.scenarios.harness import REAL_GPU

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(240)]


def gpu_count():
    command = [sys.executable, "-c", "import torch; print(torch.cuda.device_count())"]
    return int(subprocess.check_output(command, timeout=120))


def run(pytorch, size):
    """No variable gives the rank."""
    options = {"capture": "all", "run_id": "run", "SIM_DEVICES": size, "TMPDIR": pytorch.folder}
    options |= {"TORCH_NCCL_USE_COMM_NONBLOCKING": 0, "NCCL_SOCKET_IFNAME": "lo"}
    for running in [pytorch.start(f"distributed.py {n} {size}", **options) for n in range(size)]:
        assert result_of(running.finish())["sum"] == (size if REAL_GPU else 0)
    ranks = read_ranks(pytorch.out)
    assert len(ranks) == size
    for place, rank in enumerate(ranks):
        pair = [("send", 44, 1, 2 - place), ("receive", 44, 1, 2 - place)]
        assert rank.operations() == [
            ("all-reduce", 4000, 1, 0),
            ("all-gather", 600 * size, 2, 0),
            ("broadcast", 7, 3, size),
            *([("reduce-scatter", 800, 4, 0), *pair] if size == 2 else []),
            ("all-reduce", 18, 1, 0),
        ]
        assert [row.type for row in rank.collective[:3]] == ["float32", "bfloat16", "uint8"]
        assert not any(row.flags & FAILED for row in rank.collective)
        assert [(c.rank, c.size, c.device) for c in rank.communicators.values()] == [
            (place, size, place)
        ] * 2
        assert rank.totals()[2] == (1, 0, 0, 18)
    return ranks


def test_one_rank_has_its_calls_with_their_sizes(pytorch):
    (rank,) = run(pytorch, 1)
    copies = {row.correlation: row.bytes for row in rank.transfer}
    assert [copies.get(row.correlation) for row in rank.collective[:2]] == [None, 600]


def test_two_ranks_have_their_kernels_and_learn_their_ranks(pytorch):
    if REAL_GPU and gpu_count() < 2:
        pytest.skip("NCCL needs a GPU for each rank, and there are fewer than two")
    ranks = run(pytorch, 2)
    for place, rank in enumerate(ranks):
        assert (rank.facts["rank"], rank.facts["rank_source"]) == (str(place), "communicator")
        assert all("nccl" in rank.kernel_of(row).name for row in rank.collective)
    first, second = ([c.identity for c in rank.communicators.values()] for rank in ranks)
    assert first == second
    assert len({0, *first}) == 3
