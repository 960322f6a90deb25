"""usage: batches.py SIZE
Trains on batches of that size, and prints its own view of the steps after the warm-up."""

import sys
import time

import torch
from torch import nn

from tests.gpu.jobs import print_result

WIDTH, WARM_STEPS, STEPS = 1024, 5, 45


def main():
    # First, so that a batch that is too large for the card takes none of it.
    batch = torch.ones(int(sys.argv[1]), WIDTH, device="cuda")
    model = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH)).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for step in range(STEPS):
        if step == WARM_STEPS:
            torch.cuda.reset_peak_memory_stats()
            start_ns = time.monotonic_ns()
        loss = model(batch).mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()
    print_result(
        step_ns=(time.monotonic_ns() - start_ns) // (STEPS - WARM_STEPS),
        allocated=torch.cuda.max_memory_allocated(),
        reserved=torch.cuda.max_memory_reserved(),
    )


if __name__ == "__main__":
    main()
