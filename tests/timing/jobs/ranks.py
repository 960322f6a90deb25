"""One of two ranks that time a collective, behind a barrier with the same kernel. Rank 1 lags."""

import sys
import time
from pathlib import Path

import gpushim
import torch
import torch.distributed as dist

from tests.timing.jobs.spinner import report

rank = int(sys.argv[1])
device = torch.device("cuda", rank)
torch.cuda.set_device(device)
store = Path("store").resolve().as_uri()
dist.init_process_group("nccl", init_method=store, rank=rank, world_size=2, device_id=device)
one = torch.ones(1, device=device)


def barrier():
    time.sleep(0.02 * rank)
    dist.all_reduce(one)


def lined_up():
    return gpushim.bench_kernels(lambda: dist.all_reduce(one), "nccl", runs=10, barrier=barrier)


report(lined_up)
dist.destroy_process_group()
