"""Times the forward and backward passes of a GPU-bound model with CUDA events."""

import torch
from torch import nn

from tests.gpu.jobs import print_result

STEPS, WIDTH = 30, 4096


def mark():
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


def main():
    layers = [nn.Linear(WIDTH, WIDTH, device="cuda") for _ in range(3)]
    model = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    batch = torch.ones(WIDTH, WIDTH, device="cuda")
    marks = {}
    for step in range(STEPS):
        start = mark()
        loss = model(batch).square().mean()
        middle = mark()
        loss.backward()
        end = mark()
        # Events also time a GPU that waits for the host: keep the steps in which it never did.
        if not start.query():
            marks[step] = (start, middle, end)
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()
    print_result(
        steps=[
            {"step": step, "forward": a.elapsed_time(b) * 1e6, "backward": b.elapsed_time(c) * 1e6}
            for step, (a, b, c) in marks.items()
        ]
    )


if __name__ == "__main__":
    main()
