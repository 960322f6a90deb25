"""Calls bench_kernels 200 times, and bench now and then, and notes what is held after each 20."""

import os
from pathlib import Path

import gpushim

from tests.timing.jobs.spinner import US, free_bytes, report, spin, start


def held():
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "host_bytes": resident_pages * os.sysconf("SC_PAGE_SIZE"),
        "gpu_bytes": -free_bytes(),
        "files": len(os.listdir("/proc/self/fd")),
    }


def work():
    spin("work", 10 * US)


def calls():
    launches, marks = [], []
    for _ in range(10):
        launches += [gpushim.bench_kernels(work, "work", runs=5).launches for _ in range(20)]
        gpushim.bench(work, warmup=1, runs=5)
        marks.append(held())
    return {"launches": launches} | {key: [mark[key] for mark in marks] for key in marks[0]}


start()
work()
report(calls)
