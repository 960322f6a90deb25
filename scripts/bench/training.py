"""The launch-bound job: trains a small transformer, a few steps each time that it is asked.

training.py FOLDER MODE CPU...: requests come from the pipe FOLDER/requests, as a number of steps
or `stop`, and each gets a line of JSON on FOLDER/replies. The first CPU is for the busy threads.
With BENCH_DDP, `gpu` or `simulated`, the model is under DDP over NCCL, as its only rank.
"""

import contextlib
import importlib
import itertools
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# Loaded by name, so that this file can be type-checked where PyTorch is not installed.
torch: Any = importlib.import_module("torch")

Step = Callable[[], None]
# Ends a mode, and gives the number of kernels that it recorded, where the job can know that.
Finish = Callable[[], int | None]


def distribute(model: Any, simulated: bool) -> Any:
    store, device = torch.distributed.HashStore(), torch.device("cuda", 0)
    torch.distributed.init_process_group(
        "nccl", store=store, rank=0, world_size=1, device_id=device
    )
    if simulated:
        torch.backends.cuda.enable_cudnn_sdp(False)
    # The simulated GPU reads back zeros, so there DDP must neither check nor reorder parameters.
    return torch.nn.parallel.DistributedDataParallel(
        model, init_sync=not simulated, find_unused_parameters=simulated
    )


def make_step(counter: Iterator[int]) -> Step:
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 12).to("cuda", torch.bfloat16)
    if stack := os.environ.get("BENCH_DDP"):
        model = distribute(model, stack == "simulated")
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(4, 128, 256).to("cuda", torch.bfloat16)

    def step() -> None:
        next(counter)
        optimizer.zero_grad()
        model(batch).float().square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()

    return step


def plain(step: Step, folder: Path) -> Finish:
    return lambda: None


def after_window(step: Step, folder: Path) -> Finish:
    torch.cuda.profiler.start()
    step()
    torch.cuda.profiler.stop()
    # CUPTI is detached some time after the window's work has drained.
    end, steps = time.monotonic() + 1, 0
    while time.monotonic() < end or steps < 5:
        step()
        steps += 1
    return lambda: None


def torch_profiler(step: Step, folder: Path) -> Finish:
    return start_torch_profiler(activities=[torch.profiler.ProfilerActivity.CUDA])


def torch_profiler_full(step: Step, folder: Path) -> Finish:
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


def proton(step: Step, folder: Path) -> Finish:
    profiler = importlib.import_module("triton.profiler")
    profiler.start(str(folder / "proton"))

    def count(node: dict[str, Any]) -> int:
        return sum(map(count, node["children"])) or int(node["metrics"].get("count", 0))

    def finish() -> int:
        profiler.finalize()
        return count(json.loads((folder / "proton.hatchet").read_text())[0])

    return finish


def nsight(step: Step, folder: Path) -> Finish:
    if "Injection" not in Path("/proc/self/maps").read_text():
        sys.exit("Nsight Systems did not load its library into the job")
    return lambda: None


MODES = {
    mode.__name__: mode
    for mode in (plain, after_window, torch_profiler, torch_profiler_full, proton, nsight)
}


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


def time_step_ns(step: Step) -> int:
    start_ns = time.perf_counter_ns()
    step()
    return time.perf_counter_ns() - start_ns


def main() -> None:
    folder, mode, cpus = Path(sys.argv[1]), MODES[sys.argv[2]], list(map(int, sys.argv[3:]))
    counter = itertools.count()
    step = make_step(counter)
    busy_threads = {threading.get_native_id(), autograd_thread()}
    for _ in range(3):
        step()
    finish = mode(step, folder)
    step()
    pin(busy_threads, cpus)
    with open(folder / "requests") as requests, open(folder / "replies", "w", 1) as replies:
        print(json.dumps({"pid": os.getpid()}), file=replies)
        for request in requests:
            if request.strip() == "stop":
                break
            times_ns = [time_step_ns(step) for _ in range(int(request))]
            print(json.dumps({"times_ns": times_ns}), file=replies)
        os.sched_setaffinity(0, cpus)
        print(json.dumps({"kernels": finish(), "steps": next(counter)}), file=replies)
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
