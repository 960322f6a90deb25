"""usage: exhaust.py device|fraction STEP
Leaks until it runs out of memory, near that step: the device's, or its allowed fraction of it."""

import sys

import torch
from torch import nn

from tests.gpu.jobs import print_result

# Large enough for PyTorch to ask CUDA for just this much.
LEAK_BYTES = 10 << 20
WARM_STEPS = 3
kept = []


def leave_room(limit, room_bytes):
    free_bytes, total_bytes = torch.cuda.mem_get_info()
    if limit == "fraction":
        allowed_bytes = torch.cuda.memory_reserved() + room_bytes
        torch.cuda.set_per_process_memory_fraction(allowed_bytes / total_bytes)
    elif free_bytes > room_bytes:
        # Another stream's cached block is in the way, so the next request succeeds only on a retry.
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.empty(room_bytes + 10 * LEAK_BYTES, dtype=torch.uint8, device="cuda")
        kept.append(torch.empty(free_bytes - room_bytes, dtype=torch.uint8, device="cuda"))


def train(limit, last_step):
    model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1)).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    batch = torch.ones(32, 64, device="cuda")
    for step in range(2 * last_step):
        yield step
        if step == WARM_STEPS:
            leave_room(limit, (last_step - step) * LEAK_BYTES + LEAK_BYTES // 2)
        model(batch).mean().backward()
        kept.append(torch.empty(LEAK_BYTES, dtype=torch.uint8, device="cuda"))  # the leak
        optimizer.step()
        optimizer.zero_grad()


def main():
    steps = []
    try:
        steps.extend(train(sys.argv[1], int(sys.argv[2])))
    except torch.OutOfMemoryError:
        print_result(
            step=steps[-1],
            asked=LEAK_BYTES,
            retries=torch.cuda.memory_stats()["num_alloc_retries"],
            free=torch.cuda.mem_get_info()[0],
            allocated=torch.cuda.memory_allocated(),
            reserved=torch.cuda.memory_reserved(),
        )
        raise


if __name__ == "__main__":
    main()
