"""A process that runs the jobs, one after another, a few steps each time that it is asked.

player FOLDER MODE CPU...: requests come from the pipe FOLDER/requests, and each gets a line of JSON
on FOLDER/replies. They are `build JOB`, `settle`, `steps COUNT`, `window`, `end` and `stop`. The
first CPU is for the busy threads.
"""

import contextlib
import ctypes
import gc
import importlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scripts.bench import workloads
from scripts.bench.cycles import WINDOW_STEPS
from scripts.bench.workloads import Step, torch

# Ends a mode, and gives the number of kernels that it recorded, where the job can know that.
Finish = Callable[[], int | None]
Reply = dict[str, object]


def plain(folder: Path) -> Finish:
    return lambda: None


def floor(folder: Path) -> Finish:
    library = ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"])
    library.floor_kernels.restype = ctypes.c_ulonglong
    before: int = library.floor_kernels()
    return lambda: int(library.floor_kernels()) - before


def hardware(folder: Path) -> Finish:
    ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).floor_trace_in_hardware()
    return floor(folder)


def torch_profiler(folder: Path) -> Finish:
    return start_torch_profiler(activities=[torch.profiler.ProfilerActivity.CUDA])


def torch_profiler_full(folder: Path) -> Finish:
    return start_torch_profiler(with_stack=True, record_shapes=True, profile_memory=True)


def start_torch_profiler(**options: object) -> Finish:
    profiler = torch.profiler.profile(**options)
    profiler.start()

    def finish() -> int:
        profiler.stop()
        events = profiler.profiler.kineto_results.events()
        on_gpu = (event for event in events if event.device_type().name == "CUDA")
        return sum(not event.name().startswith(("Memcpy", "Memset")) for event in on_gpu)

    return finish


def proton(folder: Path) -> Finish:
    profiler = importlib.import_module("triton.profiler")
    path = folder / f"proton-{len(list(folder.glob('*.hatchet')))}"
    profiler.start(str(path))

    def count(node: dict[str, Any]) -> int:
        return sum(map(count, node["children"])) or int(node["metrics"].get("count", 0))

    def finish() -> int:
        profiler.finalize()
        return count(json.loads(path.with_suffix(".hatchet").read_text())[0])

    return finish


def nsight(folder: Path) -> Finish:
    if "Injection" not in Path("/proc/self/maps").read_text():
        sys.exit("Nsight Systems did not load its library into the job")
    return lambda: None


MODES = {
    mode.__name__: mode
    for mode in (plain, floor, hardware, torch_profiler, torch_profiler_full, proton, nsight)
} | {"after_window": plain}


def autograd_thread() -> int:
    found: list[int] = []
    leaf = torch.ones(1).to("cuda").requires_grad_()
    leaf.register_hook(lambda _: found.append(threading.get_native_id()))
    leaf.mul(2).sum().backward()
    return found[0]


def pin(busy_threads: set[int], cpus: list[int]) -> None:
    """The main and autograd threads never run at once, so they share one CPU, and no process is
    luckier than another in where they land. It comes last, as new threads inherit their CPUs."""
    for thread in map(int, os.listdir("/proc/self/task")):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread, cpus[:1] if thread in busy_threads else cpus[1:])


def resident_bytes() -> int:
    """Without what malloc keeps of building the model, which varies by 100 MB."""
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


class Player:
    def __init__(self, folder: Path, mode: str, cpus: list[int]) -> None:
        self.folder, self.mode, self.cpus = folder, mode, cpus
        self.busy_threads: set[int] = set()
        self.steps_run = self.waited_ns = 0
        self.launch: Step
        self.finish: Finish

    def step_ns(self, first: Step | None = None) -> int:
        start_ns = time.perf_counter_ns()
        if first:
            first()
        self.launch()
        launched_ns = time.perf_counter_ns()
        torch.cuda.synchronize()
        end_ns = time.perf_counter_ns()
        self.steps_run += 1
        self.waited_ns += end_ns - launched_ns
        return end_ns - start_ns

    def build(self, job: str) -> Reply:
        self.steps_run = 0
        self.busy_threads = self.busy_threads or {threading.get_native_id(), autograd_thread()}
        # Proton must see a graph being captured.
        early = MODES[self.mode](self.folder) if (self.mode, job) == ("proton", "graph") else None
        self.launch = workloads.build(job)
        # The shim takes up a graph's steps only after a second of them.
        self.steps_for(1.5 if job == "graph" else 0, 3)
        self.finish = early or MODES[self.mode](self.folder)
        return {}

    def settle(self) -> Reply:
        if self.mode == "after_window":
            self.window("1")
        self.step_ns()
        pin(self.busy_threads, self.cpus)
        return {}

    def steps(self, count: str) -> Reply:
        self.waited_ns = 0
        times_ns = [self.step_ns() for _ in range(int(count))]
        return {"times_ns": times_ns, "waited_ns": self.waited_ns}

    def steps_for(self, seconds: float, fewest: int) -> list[int]:
        times_ns: list[int] = []
        end = time.monotonic() + seconds
        while time.monotonic() < end or len(times_ns) < fewest:
            times_ns.append(self.step_ns())
        return times_ns

    def window(self, count: str = str(WINDOW_STEPS)) -> Reply:
        """CUPTI is detached some time after the window's work has drained, so steps go on."""
        inside = [self.step_ns(torch.cuda.profiler.start)]
        inside += [self.step_ns() for _ in range(int(count) - 1)]
        inside.append(self.step_ns(torch.cuda.profiler.stop))
        return {"times_ns": inside + self.steps_for(1, 4)}

    def end(self) -> Reply:
        os.sched_setaffinity(0, self.cpus)
        reply: Reply = {"resident_bytes": resident_bytes(), "steps": self.steps_run}
        reply["kernels"] = self.finish()
        del self.launch, self.finish
        gc.collect()
        torch.cuda.empty_cache()
        return reply


def main() -> None:
    folder = Path(sys.argv[1])
    player = Player(folder, sys.argv[2], list(map(int, sys.argv[3:])))
    with open(folder / "requests") as requests, open(folder / "replies", "w", 1) as replies:
        print(json.dumps({"pid": os.getpid()}), file=replies)
        for verb, *words in map(str.split, requests):
            if verb == "stop":
                break
            print(json.dumps(getattr(player, verb)(*words)), file=replies)
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
