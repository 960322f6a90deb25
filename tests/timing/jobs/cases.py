"""Runs the cases that its arguments name, or else all, with no framework."""

import ctypes
import itertools
import json
import sys
import threading

import gpushim

from tests.timing.jobs.spinner import MS, US, free_bytes, handle, report, spin, start

CASES = []


def case(function):
    CASES.append(function)
    return function


def begin():
    start()
    handle("cuMemAlloc_v2", ctypes.c_size_t(1 << 20))


def pair():
    spin("scale_rows", 100 * US)
    spin("scale", 300 * US)
    spin("_Z4gemmIfEvPT_", 200 * US)


@case
def before_cuda():
    try:
        gpushim.bench(lambda: None)
    finally:
        begin()


@case
def events():
    lengths, calls = iter([9 * MS] * 3 + [2 * MS, 1 * MS, 6 * MS]), []

    def work():
        calls.append("fn")
        spin("work", next(lengths))

    def after():
        calls.append("after")
        spin("tidy", 20 * MS)

    return {"timing": gpushim.bench(work, warmup=2, runs=3, after=after), "calls": calls}


@case
def events_on_a_new_thread():
    """As JAX does, the function leaves the thread with no context."""
    results = []
    thread = threading.Thread(target=lambda: results.append(gpushim.bench(lambda: None, runs=1)))
    thread.start()
    thread.join()
    return results[0]


@case
def one_name():
    return gpushim.bench_kernels(pair, "gemm<float>", runs=4)


@case
def several_names():
    timings = gpushim.bench_kernels(pair, ["rows", "scale", "_Z4gemm"], runs=4)
    return {"each": timings, "text": repr(timings)}


@case
def no_match():
    return gpushim.bench_kernels(pair, "Memset", runs=2)


@case
def two_matches():
    return gpushim.bench_kernels(pair, "scal", runs=2)


@case
def autotuned():
    calls = itertools.count()

    def work():
        if next(calls) == 0:
            spin("tuned_candidate", 1 * MS)
            spin("tuned", 1 * MS)
        spin("tuned", 100 * US)

    return gpushim.bench_kernels(work, "tune", runs=4)


def thrice():
    for length_ns in 300 * US, 100 * US, 200 * US:
        spin("round", length_ns)


@case
def period():
    return gpushim.bench_kernels(thrice, "round", runs=4, period=3)


@case
def wrong_period():
    return gpushim.bench_kernels(thrice, "round", runs=4, period=2)


@case
def barrier():
    def meet():
        with gpushim.scope("the library's own"):
            spin("reduce", 2 * MS)

    def work():
        with gpushim.scope("mine"):
            spin("reduce", 100 * US)

    timing = gpushim.bench_kernels(work, "", runs=2, barrier=meet, trace="barrier.json")
    with open("barrier.json") as file:
        events = json.load(file)["traceEvents"]
    work = sorted(
        (e for e in events if e.get("cat") in ("kernel", "gpu_memset")), key=lambda e: e["ts"]
    )
    return {"timing": timing, "work": [e["args"].get("bytes") or e["name"] for e in work]}


@case
def interrupted():
    calls, free = itertools.count(), free_bytes()

    def work():
        pair()
        if next(calls) % 5 == 4:
            raise KeyboardInterrupt

    raised = 0
    for time in lambda: gpushim.bench_kernels(work, "gemm"), lambda: gpushim.bench(work, warmup=1):
        try:
            time()
        except KeyboardInterrupt:
            raised += 1
    return {"raised": raised, "leaked_bytes": free - free_bytes(), "next": one_name()}


@case
def l2_bytes():
    return handle("cuDeviceGetAttribute", 38, 0).value


@case
def wrong_use():
    said = []
    for function, options in [
        (gpushim.bench, {"runs": 0}),
        (gpushim.bench, {"warmup": 0.5}),
        (gpushim.bench_kernels, {"names": "gemm", "period": 0}),
        *((gpushim.bench_kernels, {"names": names}) for names in ([], b"gemm", None)),
    ]:
        try:
            function(pair, **options)
        except (TypeError, ValueError) as error:
            said.append(f"{type(error).__name__}: {error}")
    return said


def under_a_tool():
    calls = []
    kernels = gpushim.bench_kernels(lambda: calls.append("fn"), "gemm")
    alone, calls = calls, []
    gpushim.bench_kernels(lambda: calls.append("fn"), "gemm", 2, barrier=lambda: calls.append("b"))
    return {"kernels": kernels, "alone": alone, "ranked": calls, "events": gpushim.bench(pair)}


def with_no_flush():
    return gpushim.bench_kernels(pair, "gemm", runs=4, flush_l2=False)


def odd_name():
    return gpushim.bench_kernels(lambda: spin("<b>\x1b\n&", 1 * US), "<b>", runs=1)


if sys.argv[1:]:
    begin()
report(*([globals()[name] for name in sys.argv[1:]] or CASES))
