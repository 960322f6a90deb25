"""Loads the shim after PyTorch has been at work, and notes PyTorch's own figures."""

import contextlib

import torch

from tests.embedding.shim import Shim, say

MIB = 1 << 20
model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 8))
model.cuda()
batch = torch.ones(64, 256, device="cuda")


def block(size_mib):
    return torch.empty(size_mib * MIB, dtype=torch.uint8, device="cuda")


def peaks():
    return [torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()]


def train():
    for _ in range(3):
        shim.push(b"forward")
        loss = model(batch).sum()
        shim.pop()
        loss.backward()
        shim.step()


def profiled_kernels(inside=lambda: None):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        for _ in range(4):
            batch.neg_()
        inside()
        torch.cuda.synchronize()
    return sum("neg" in event.name for event in profiler.events())


def measure(label, work, record=None):
    torch.cuda.reset_peak_memory_stats()
    outcomes[label] = shim.around(label, work, record)
    expected[label] = peaks()


def exhaust():
    with contextlib.suppress(torch.OutOfMemoryError):
        block(1 << 20)


def shrink():
    torch.cuda.empty_cache()
    block(1)
    shim.step()


model(batch).sum().backward()
old = [block(30), block(50)]
shim, outcomes, expected, profiled = Shim(), {}, {}, []

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    batch.neg_()
    outcomes["capturing"] = shim.around("capturing", batch.neg_)
outcomes["replay"] = shim.around("replay", graph.replay)

block(200)
before = peaks()
outcomes["untouched"] = shim.around("untouched", train)
statistics_kept = peaks() == before
measure("shrink", shrink)
measure("train", train, "+ops,+stacks")
measure("old", old.pop)
measure("born", lambda: old.append(block(100)))
old.clear()
torch.cuda.empty_cache()
measure("idle", batch.neg_)
outcomes["exhausted"] = shim.around("exhausted", exhaust)

for label in "between", "after":
    profiled.append(profiled_kernels(lambda: outcomes.update(rival=shim.open("rival"))))
    outcomes[label] = shim.around(label, batch.neg_)
profiled.append(profiled_kernels())
outcomes["robbed"] = shim.around("robbed", lambda: profiled.append(profiled_kernels()))
say(outcomes=outcomes, expected=expected, profiled=profiled, statistics_kept=statistics_kept)
