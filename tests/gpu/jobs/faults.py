"""For each rule of `gpushim findings`, a loop that sets it off and a mended twin. They run in turn,
and the result has the steps of each. Arguments name the loops to run, or else all do."""

import ctypes
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

from tests.gpu.jobs import print_result

WARM_UP, MIB = 4, 1 << 20
HALF = {"device": "cuda", "dtype": torch.bfloat16}
LOOPS = {}

# NCCL refuses two ranks on one GPU, so this takes a collective's time and has a collective's name.
COLLECTIVE = b"""
.version 7.0
.target sm_70
.address_size 64
.visible .entry all_reduce_stand_in(.param .u64 length_ns) {
    .reg .u64 %now, %end;
    .reg .pred %early;
    ld.param.u64 %end, [length_ns];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
again:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %early, %now, %end;
    @%early bra again;
    ret;
}
"""


def loop(steps=24):
    """A loop is a function of `mended`, which sets up and returns the function of one step."""

    def register(function):
        LOOPS[function.__name__.replace("_", "-")] = (function, steps)
        return function

    return register


def products(count=4, rows=8192):
    """Work that suits a GPU. On an H100 a product of 8,192 rows takes about 1.5 ms."""
    left, right = torch.ones(rows, 8192, **HALF), torch.ones(8192, 8192, **HALF)
    return lambda: [left @ right for _ in range(count)][-1]


def think(seconds):
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        pass


def captured(function):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        function()
    return graph


@loop()
def launch_bound(mended):
    layers = [part for _ in range(30) for part in (nn.Linear(1024, 1024, **HALF), nn.ReLU())]
    model = nn.Sequential(*layers)
    batch = torch.ones(131072 if mended else 8, 1024, **HALF)
    return torch.no_grad()(lambda number: model(batch))


@loop()
def host_work(mended):
    work, writers = products(), ThreadPoolExecutor(8)

    def step(number):
        if mended:
            writers.submit(time.sleep, 0.015)
        else:
            time.sleep(0.015)
        work()

    return step


class SlowDisk(Dataset):
    def __len__(self):
        return 1000

    def __getitem__(self, index):
        time.sleep(0.02)
        return torch.ones(64, 1024)


@loop()
def data_wait(mended):
    work = products(6)
    batches = iter(DataLoader(SlowDisk(), num_workers=6 if mended else 0, pin_memory=True))

    def step(number):
        next(batches).cuda(non_blocking=True)  # data-wait
        work()

    return step


@loop()
def sync(mended):
    work, total = products(1), torch.zeros((), device="cuda")

    def step(number):
        for _ in range(5):
            total.add_(work()[0, 0])
            if not mended:
                total.item()  # sync
            think(0.0007)

    return step


@loop()
def blocking_copies(mended):
    work, side = products(), torch.cuda.Stream()
    source = torch.empty(128 * MIB, dtype=torch.uint8, pin_memory=mended)
    target = torch.empty_like(source, device="cuda")

    def step(number):
        with torch.cuda.stream(side if mended else None):
            target.copy_(source, non_blocking=mended)  # blocking-copies
        work()

    return step


@loop()
def exposed_copies(mended):
    work, side = products(), torch.cuda.Stream()
    source = torch.empty(128 * MIB, dtype=torch.uint8, pin_memory=True)
    target = torch.empty_like(source, device="cuda")

    def step(number):
        with torch.cuda.stream(side if mended else None):
            target.copy_(source, non_blocking=True)  # exposed-copies
        work()

    return step


@loop()
def allocation(mended):
    work = products(1)

    def step(number):
        for _ in range(5):
            work()
            if not mended:
                torch.cuda.empty_cache()  # allocation
            think(0.0007)

    return step


def collective(length_ns):
    driver, module, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuModuleLoadData(ctypes.byref(module), COLLECTIVE) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"all_reduce_stand_in") == 0

    def launch():
        length = ctypes.c_uint64(length_ns)
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(length))
        assert driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters, None) == 0

    return launch


@loop()
def exposed_communication(mended):
    work, all_reduce, side = products(), collective(4_000_000), torch.cuda.Stream()

    def step(number):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side if mended else None):
            all_reduce()
        work()
        torch.cuda.current_stream().wait_stream(side)

    return step


@loop()
def tiny_kernels(mended):
    """The GPU must set the pace, and a slow host takes 2 us a kernel to launch a traced graph."""
    work, sums = products(3), torch.ones(MIB, device="cuda")
    graph = captured(lambda: [sums.add_(part) for part in ([2000] if mended else [1] * 2000)])

    def step(number):
        graph.replay()  # tiny-kernels
        work()

    return step


@loop()
def no_tensor_cores(mended):
    torch.set_float32_matmul_precision("high" if mended else "highest")
    matrix = torch.ones(8192, 8192, device="cuda")
    return lambda number: matrix @ matrix  # no-tensor-cores


@loop()
def small_grids(mended):
    scores = torch.ones(512, MIB // 2, device="cuda")
    parts = [scores] if mended else scores.split(8)
    return lambda number: [part.softmax(1) for part in parts]  # small-grids


@loop(48)
def slow_steps(mended):
    work, writers = products(), ThreadPoolExecutor(2)

    def step(number):
        work()
        if number % 5 == 0:
            saved = writers.submit(time.sleep, 0.04)
            if not mended:
                saved.result()

    return step


@loop(80)
def drift(mended):
    """Each step goes over the whole history, or over just its latest part."""
    history, weights = torch.ones(100 * 512, 8192, **HALF), torch.ones(8192, 8192, **HALF)
    result = torch.empty_like(history)

    def step(number):
        rows = 512 * (32 if mended else number + 12)
        torch.mm(history[:rows], weights, out=result[:rows])

    return step


def length_at(number, mended):
    """A new length comes up every ten steps, unless all are padded to one."""
    return 4096 * (8 if mended else 1 + number // 10)


@loop(48)
def recapture(mended):
    work, values, graphs = products(), torch.ones(4096 * 8, device="cuda"), {}

    def step(number):
        part = values[: length_at(number, mended)]
        if len(part) not in graphs:
            graphs[len(part)] = captured(lambda: (part.add_(1), think(0.05)))
        graphs[len(part)].replay()
        work()

    return step


@loop(48)
def recompilation(mended):
    torch.compiler.reset()
    work, compiled = products(), torch.compile(lambda x: x.sin() + 1, dynamic=False)

    def step(number):
        compiled(torch.ones(length_at(number, mended), device="cuda"))
        work()

    return step


@loop(40)
def leak(mended):
    work, kept = products(), []

    def step(number):
        scores = work()[:128].float()
        kept[:] = [scores] if mended else [*kept, scores]

    return step


def run(step, count):
    """The host stays at most two steps ahead of the GPU, as a full queue would keep it."""
    end_step, ends = getattr(ctypes.CDLL(None), "gpushim_step", lambda: None), deque()
    for number in range(count):
        step(number)
        ends.append(torch.cuda.current_stream().record_event())
        if len(ends) > 2:
            ends.popleft().synchronize()
        end_step()
    torch.cuda.synchronize()


def main():
    steps, done = {}, 0
    torch.zeros(1, device="cuda")
    for name in sys.argv[1:] or LOOPS:
        make, count = LOOPS[name]
        for mended in (False, True):
            run(make(mended), WARM_UP + count)
            torch.cuda.empty_cache()
            steps.setdefault(name, []).append(f"{done + WARM_UP}+{count}")
            done += WARM_UP + count
    print_result(**steps)


if __name__ == "__main__":
    main()
