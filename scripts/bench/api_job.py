"""Times one small kernel with `gpushim` or with `torch`, as its argument says. Each line on
standard input asks for so many calls, and is answered with a line of JSON; 0 asks for the cost
of a scope."""

import collections
import contextlib
import importlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

torch: Any = importlib.import_module("torch")
gpushim: Any = importlib.import_module("gpushim")

KERNEL, RUNS, SCOPES = "OnSelf_add", 30, 20_000


def by_torch_profiler(work: Callable[[], object], name: str, runs: int) -> float:
    """What bench_kernels does, under its flush, with the least that torch.profiler can record."""
    for _ in range(3):
        work()
    with importlib.import_module("gpushim._device").Device() as device:
        flush = device.new_flush()
        device.wait()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
            for _ in range(runs):
                flush()
                work()
            device.wait()
    (row,) = [row for row in profiler.key_averages() if name in row.key]
    return float(row.device_time_total * 1000 / row.count)


def by_gpushim(work: Callable[[], object], name: str, runs: int) -> float:
    return float(gpushim.bench_kernels(work, name, runs).mean_ns)


def clock_recordings(parts_ns: collections.Counter[str]) -> None:
    recording = importlib.import_module("gpushim._recording").Recording

    def clocked(part: str, method: Callable[..., object]) -> Callable[..., object]:
        def call(*arguments: object) -> object:
            start_ns = time.perf_counter_ns()
            result = method(*arguments)
            parts_ns[part] += time.perf_counter_ns() - start_ns
            return result

        return call

    for part in "open", "close", "ask":
        setattr(recording, part, clocked(part, getattr(recording, part)))


def block_ns(manager: Callable[[str], contextlib.AbstractContextManager[object]]) -> float:
    start_ns = time.perf_counter_ns()
    for _ in range(SCOPES):
        with manager("name"):
            pass
    return (time.perf_counter_ns() - start_ns) / SCOPES


def main(tool: str) -> None:
    parts_ns: collections.Counter[str] = collections.Counter()
    tensor = torch.ones(4 << 20, device="cuda").add_(1)
    torch.cuda.synchronize()
    clock_recordings(parts_ns)
    measure = by_gpushim if tool == "gpushim" else by_torch_profiler

    def call() -> dict[str, float]:
        parts_ns.clear()
        start_ns = time.perf_counter_ns()
        mean_ns = measure(lambda: tensor.add_(1), KERNEL, RUNS)
        return {"wall_ns": time.perf_counter_ns() - start_ns, "mean_ns": mean_ns, **parts_ns}

    def scopes() -> dict[str, float]:
        return {"scope_ns": block_ns(gpushim.scope), "empty_ns": block_ns(contextlib.nullcontext)}

    print("[]", flush=True)
    for line in sys.stdin:
        answers = [call() for _ in range(int(line))] or [scopes() for _ in range(9)]
        print(json.dumps(answers), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
