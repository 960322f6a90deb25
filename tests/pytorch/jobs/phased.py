"""Trains in several ways, and reads its own clock and PyTorch's peaks around each phase."""

import contextlib
import ctypes
import select
import sys
import time

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from tests.gpu.jobs import print_result

STEPS, WIDTH, DAWDLE_S = 10, 256, 0.01


class Dawdle(torch.autograd.Function):
    """Makes each pass long enough to be timed on a busy machine."""

    @staticmethod
    def forward(_, value):
        time.sleep(DAWDLE_S)
        return value.clone()

    @staticmethod
    def backward(_, gradient):
        time.sleep(2 * DAWDLE_S)
        return gradient.clone()


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(WIDTH, WIDTH)
        self.block = nn.Sequential(nn.Linear(WIDTH, 1024), nn.GELU(), nn.Linear(1024, WIDTH))

    def forward(self, batch, recomputes=False):
        hidden = Dawdle.apply(self.first(batch))
        if recomputes:
            return checkpoint(self.block, hidden, use_reentrant=False)
        return self.block(hidden)


class Loop:
    def __init__(self):
        self.model = Model().cuda()
        self.optimizer = torch.optim.AdamW(self.model.parameters())
        self.steps = []

    @contextlib.contextmanager
    def phase(self, name):
        step = self.steps[-1]
        torch.cuda.reset_peak_memory_stats()
        start_ns = time.monotonic_ns()
        yield
        step[f"{name}_ns"] = step.get(f"{name}_ns", 0) + time.monotonic_ns() - start_ns
        peaks = torch.cuda.memory_stats_as_nested_dict()
        allocated, reserved = (
            peaks[f"{k}_bytes"]["all"]["peak"] for k in ("allocated", "reserved")
        )
        for key, peak in [
            (f"{name}_peak_bytes", allocated),
            ("peak_allocated_bytes", allocated),
            ("peak_reserved_bytes", reserved),
        ]:
            step[key] = max(step.get(key, 0), peak)

    def passes(self, recomputes=False):
        with self.phase("rest"):
            time.sleep(3 * DAWDLE_S)
            batch = torch.ones(512 + 256 * (len(self.steps) % 3), WIDTH).cuda()
        with self.phase("forward"):
            loss = self.model(batch, recomputes).square().mean()
        with self.phase("backward"):
            loss.backward()
        return loss

    def update(self, loss):
        with self.phase("optimizer"):
            self.optimizer.step()
        with self.phase("rest"):
            self.optimizer.zero_grad()
            loss.item()

    def plain(self):
        self.update(self.passes())

    def accumulation(self):
        self.passes()
        self.update(self.passes())

    def checkpointing(self):
        self.update(self.passes(recomputes=True))

    def evaluation(self):
        with self.phase("forward"), torch.no_grad():
            self.model(torch.ones(64, WIDTH, device="cuda"))


def linger():
    """Makes tensors, but no CUDA call, until the test says so."""
    print("lingering", flush=True)
    while not select.select([sys.stdin], [], [], 0.001)[0]:
        torch.empty(1, device="cuda")


def main():
    loop, marks = Loop(), "--marks" in sys.argv
    ways = ["plain", "accumulation", "checkpointing"] + ["evaluation"] * marks
    for way in ways:
        for _ in range(STEPS):
            loop.steps.append({"way": way})
            getattr(loop, way)()
            if marks:
                loop.steps[-1]["allocated_bytes"] = torch.cuda.memory_allocated()
                ctypes.CDLL(None).gpushim_step()
    if "--linger" in sys.argv:
        linger()
    print_result(steps=loop.steps)


if __name__ == "__main__":
    main()
