"""bench_kernels(): the times of named kernels, from one window of the shim's."""

import contextlib
import os
from collections.abc import Callable, Iterable
from typing import overload

from . import _command, _native, _tools
from ._device import DELAY_KERNEL, Device
from ._errors import Busy, Error, check_count
from ._kernel_times import KernelTiming, KernelTimings, Row, timing_of
from ._recording import Recording

Function = Callable[[], object]

# An autotuner is done after one call, and torch.compile has captured its graph after two.
_WARMUP = 3
# Every rank's host has so long to queue the barrier and the work behind it.
_BARRIER_DELAY_NS = 5_000_000
_BARRIER_SCOPE = "gpushim barrier"


def _lined_up(device: Device, barrier: Function) -> Function:
    delay = device.new_delay(_BARRIER_DELAY_NS)

    def line_up() -> None:
        if shim := _native.loaded():
            shim.gpushim_push(_BARRIER_SCOPE.encode())
        try:
            delay()
            barrier()
        finally:
            if shim:
                shim.gpushim_pop()

    return line_up


def _rows(recording: Recording, period: int, barrier: Function | None) -> list[Row]:
    options = ["--period", str(period)] if period > 1 else []
    options += ["--outside", _BARRIER_SCOPE] if barrier else []
    rows: list[Row] = recording.ask("kernels", *options)["kernels"]
    if barrier and any(row["mangled"] == DELAY_KERNEL for row in rows):
        raise Error("the kernels were not timed: the barrier's cannot be told from the others")
    return rows


def _matches(names: str | Iterable[str]) -> list[str]:
    matches = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(match, str) for match in matches):
        raise TypeError(f"names must be a string or several, not {names!r}")
    if not matches:
        raise ValueError("names is empty")
    return matches


def _record(fn: Function, runs: int, flush_l2: bool, barrier: Function | None) -> Recording | str:
    """The closed recording, or why another tool allows none. Other ranks may have no such tool, so
    with a barrier the calls are the same either way."""
    outcome: Recording | str | None = _tools.why_no_records()
    if outcome and not barrier:
        fn()
        return outcome
    for _ in range(_WARMUP):
        fn()
    with Device() as device, contextlib.ExitStack() as window:
        calls: list[Function] = [device.new_flush()] if flush_l2 else []
        calls += [_lined_up(device, barrier), fn] if barrier else [fn]
        device.wait()
        if outcome is None:
            try:
                outcome = window.enter_context(Recording("bench_kernels", "+gpu,+api,+nvtx"))
            except Busy as error:
                outcome = str(error)
        for _ in range(runs):
            for call in calls:
                call()
        device.wait()
    return outcome


@overload
def bench_kernels(  # type: ignore[overload-overlap]
    fn: Function,
    names: str,
    runs: int = 30,
    flush_l2: bool = True,
    period: int = 1,
    barrier: Function | None = None,
    trace: _command.Argument | None = None,
) -> KernelTiming: ...
@overload
def bench_kernels(
    fn: Function,
    names: Iterable[str],
    runs: int = 30,
    flush_l2: bool = True,
    period: int = 1,
    barrier: Function | None = None,
    trace: _command.Argument | None = None,
) -> KernelTimings: ...
def bench_kernels(
    fn: Function,
    names: str | Iterable[str],
    runs: int = 30,
    flush_l2: bool = True,
    period: int = 1,
    barrier: Function | None = None,
    trace: _command.Argument | None = None,
) -> KernelTiming | KernelTimings:
    """The mean time of the kernel whose name contains `names`; for several names, a tuple.

    `fn` is called 3 times to warm up, and then `runs` times. `period` splits a kernel's launches
    by their place in a run. `barrier` is called before each run, behind a delay on the GPU, and its
    kernels are left out. `trace` is where to save a Chrome trace."""
    matches = _matches(names)
    check_count("runs", runs, 1)
    check_count("period", period, 1)
    trace = None if trace is None else os.fspath(trace)
    outcome = _record(fn, runs, flush_l2, barrier)
    if isinstance(outcome, str):
        timings = [KernelTiming(match=match, why_untimed=outcome) for match in matches]
    else:
        if trace is not None:
            outcome.text("export", "-f", "chrome", "-o", trace)
        rows = _rows(outcome, period, barrier)
        timings = [timing_of(match, rows, runs, period) for match in matches]
    return timings[0] if isinstance(names, str) else KernelTimings(timings)
