"""Four DDP processes share one GPU over gloo, on loopback. From step 22, rank 2 loads slowly."""

import importlib
import os
import sys
import time

import torch
import torch.distributed as dist
from torch import nn

RANKS, LATE_RANK, STEPS, FIRST_LATE_STEP = 4, 2, 66, 22
WIDTH, LOADING_S, DELAY_S = 64, 0.04, 0.06
SIMULATED = os.environ.get("REAL_GPU") != "1"


def train(rank):
    store = f"file://{os.path.abspath('store')}"
    dist.init_process_group("gloo", store, rank=rank, world_size=RANKS)
    layers = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
    # The simulated GPU reads back zeros, so there DDP must neither check nor reorder parameters.
    model = nn.parallel.DistributedDataParallel(
        layers.cuda(), init_sync=not SIMULATED, find_unused_parameters=SIMULATED
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for step in range(STEPS):
        time.sleep(LOADING_S + DELAY_S * (rank == LATE_RANK and step >= FIRST_LATE_STEP))
        model(torch.randn(8, WIDTH).cuda()).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()
    dist.barrier()
    dist.destroy_process_group()


def main():
    os.environ |= {"GLOO_SOCKET_IFNAME": "lo", "WORLD_SIZE": str(RANKS)}
    if SIMULATED:
        # This spares each rank a slow import. On a GPU it might start CUDA ahead of the forks.
        importlib.import_module("torch._dynamo")
    for rank in range(RANKS):
        os.environ["RANK"] = str(rank)
        if os.fork() == 0:
            return train(rank)
    return sum(os.wait()[1] != 0 for _ in range(RANKS))


if __name__ == "__main__":
    sys.exit(main())
