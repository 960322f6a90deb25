"""Times PyTorch's kernels with gpushim and with its peers, by turns."""

import importlib.util
import statistics

import gpushim
import torch

from scripts.bench.api_job import by_torch_profiler
from tests.timing.jobs.spinner import MS, US, report, spin

TURNS = 3
# On an H100, adding to these takes about 10 us and 1 ms. Memory bounds both, so that the clock,
# which falls as the card warms, matters little.
SMALL, LARGE = torch.ones(4 << 20, device="cuda"), torch.ones(384 << 20, device="cuda")
ADD = "OnSelf_add"


def by_turns(ours, theirs):
    pairs = [(ours(), theirs()) for _ in range(TURNS)]
    return [statistics.median(side) for side in zip(*pairs, strict=True)]


def events_1_ms():
    if not importlib.util.find_spec("triton"):
        return None
    from triton.testing import do_bench

    def work():
        LARGE.add_(1)

    return by_turns(lambda: gpushim.bench(work).mean_ns, lambda: do_bench(work, rep=40) * MS)


def against_the_profiler(work, name, runs):
    return by_turns(
        lambda: gpushim.bench_kernels(work, name, runs).mean_ns,
        lambda: by_torch_profiler(work, name, runs),
    )


def kernels_1_ms():
    return against_the_profiler(lambda: LARGE.add_(1), ADD, 30)


def kernels_10_us():
    return against_the_profiler(lambda: SMALL.add_(1), ADD, 100)


def own_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        stream = torch.cuda.current_stream().cuda_stream
        return gpushim.bench(lambda: spin("work", 2 * MS, stream), warmup=1, runs=5)


def inside_the_profiler():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        timing = gpushim.bench_kernels(lambda: spin("work", 100 * US), "work", runs=2)
    theirs = sum(row.count for row in profiler.key_averages() if row.key == "work")
    return {"timing": timing, "theirs": theirs}


def torch_memory():
    return torch.cuda.max_memory_reserved() - RESERVED_BYTES


torch.cuda.synchronize()
RESERVED_BYTES = torch.cuda.max_memory_reserved()
report(own_stream, kernels_10_us, kernels_1_ms, inside_the_profiler, torch_memory, events_1_ms)
