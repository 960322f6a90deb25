"""Uses the allocator in every way that moves its totals, and prints PyTorch's own peaks."""

import torch
from torch import nn

from tests.gpu.jobs import print_result

MIB = 1 << 20
STEPS, LARGEST_STEP = 24, 17


def block(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def fill_and_empty():
    """A missed free would add the rounds up."""
    for count in (8, 20, 12):
        blocks = [block((3 + i) * MIB + i) for i in range(count)]
        del blocks[::2]
        torch.cuda.empty_cache()
        del blocks


def lend_to_a_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        lent = block(30 * MIB).zero_()
    lent.record_stream(torch.cuda.current_stream())
    del lent
    torch.cuda.synchronize()


def capture():
    graph, source = torch.cuda.CUDAGraph(), torch.ones(4 * MIB, device="cuda")
    source.sin().cos()
    with torch.cuda.graph(graph):
        output = source.sin().cos()
    graph.replay()
    torch.cuda.synchronize()
    return graph, source, output


def train():
    """Returns the peak of each step. Batches vary, and the largest makes the peak of the run."""
    model = nn.Sequential(nn.Linear(256, 2048), nn.GELU(), nn.Linear(2048, 256)).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    peaks = []
    for step in range(STEPS):
        torch.cuda.reset_peak_memory_stats()
        rows = 16384 if step == LARGEST_STEP else 1024 + 100 * (step % 5)
        model(torch.ones(rows, 256, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        peaks.append((torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()))
    return peaks


def main():
    fill_and_empty()
    lend_to_a_stream()
    kept = capture()
    before = (torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())
    steps = train()
    allocated, reserved = map(max, zip(before, *steps, strict=True))
    print_result(allocated=allocated, reserved=reserved, steps=steps, largest_step=LARGEST_STEP)
    del kept


if __name__ == "__main__":
    main()
