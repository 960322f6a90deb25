"""Scopes' device times beside CUDA events', through the driver alone."""

import ctypes
import io
import re

from gpushim import debug_scope, profile, scope

from tests.python.jobs import run_checks
from tests.timing.jobs.spinner import MS, call, handle, spin, start


def timed(length_ns):
    """Launch a long kernel first, so that the GPU does not wait for the host between the events."""
    events = [handle("cuEventCreate", 0) for _ in range(2)]
    call("cuEventRecord", events[0], None)
    for _ in range(4):
        spin("part", length_ns // 4)
    call("cuEventRecord", events[1], None)
    return events


def elapsed_ns(events):
    time_ms = ctypes.c_float()
    call("cuEventSynchronize", events[1])
    call("cuEventElapsedTime", ctypes.byref(time_ms), *events)
    return time_ms.value * MS


def judged(what, ratios):
    figure = f"{what} over CUDA events': " + ", ".join(f"{ratio:.4f}" for ratio in ratios)
    assert all(abs(ratio - 1) < 0.03 for ratio in ratios), figure
    return figure


def check_scopes_agree_with_events():
    with profile() as profiler, scope("all"):
        spin("lead", 100 * MS)
        with scope("short"):
            short = timed(2 * MS)
        with scope("long"):
            long = timed(20 * MS)
    ratios = []
    for name, events in (("short", short), ("long", long)):
        times = profiler.result.scope(name).total
        ratios += [times.gpu_ns / elapsed_ns(events), times.span_ns / elapsed_ns(events)]
    return judged("GPU time and span of scopes of 2 and 20 ms,", ratios)


def check_debug_scope_agrees_with_events():
    output = io.StringIO()
    with debug_scope("attached", file=io.StringIO()):
        spin("lead", 150 * MS)
        with debug_scope("block", file=output):
            events = timed(40 * MS)
    time_ms = float(re.search(r"device ([\d.]+) ms", output.getvalue())[1])
    return judged("debug_scope's device time", [time_ms * MS / elapsed_ns(events)])


if __name__ == "__main__":
    start()
    elapsed_ns(timed(MS))
    spin("lead", MS)
    run_checks(globals())
