"""bench(): a function's GPU time, by CUDA events."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

from . import _display, _tools
from ._device import Device
from ._errors import check_count

# The GPU is kept busy for so long before each run, so that it does not wait for the first launch.
_HEAD_START_NS = 50_000


@dataclass(frozen=True, repr=False, kw_only=True)
class Timing(_display.Shown):
    """Where there is no timing, the figures are None and `why_untimed` gives the cause."""

    mean_ns: float | None = None
    median_ns: float | None = None
    min_ns: int | None = None
    max_ns: int | None = None
    stdev_ns: float | None = None  # None for a single run
    times_ns: tuple[int, ...] = ()
    why_untimed: str | None = None

    def _grid(self) -> _display.Grid:
        if self.why_untimed:
            return [[f"no timing: {self.why_untimed}"]]
        times_ns = self.mean_ns, self.median_ns, self.min_ns, self.max_ns, self.stdev_ns
        figures = [str(len(self.times_ns)), *map(_display.duration, times_ns)]
        return [["runs", "mean", "median", "min", "max", "stdev"], figures]


def _summary(times_ns: list[int]) -> Timing:
    return Timing(
        mean_ns=statistics.fmean(times_ns),
        median_ns=statistics.median(times_ns),
        min_ns=min(times_ns),
        max_ns=max(times_ns),
        stdev_ns=statistics.stdev(times_ns) if len(times_ns) > 1 else None,
        times_ns=tuple(times_ns),
    )


def bench(
    fn: Callable[[], object],
    warmup: int = 30,
    runs: int = 30,
    flush_l2: bool = True,
    after: Callable[[], object] | None = None,
) -> Timing:
    """The time that the current stream takes over `fn()`.

    `fn` is called `warmup` times (at least once), once more for a run that is dropped, and then
    `runs` times. `after` follows each call, and is not timed; nor is the flush of the L2 cache."""
    check_count("warmup", warmup, 0)
    check_count("runs", runs, 1)
    why_untimed = _tools.why_no_events()
    for _ in range(1 if why_untimed else max(warmup, 1)):
        fn()
        if after:
            after()
    if why_untimed:
        return Timing(why_untimed=why_untimed)
    with Device() as device:
        flush = device.new_flush() if flush_l2 else None
        delay = device.new_delay(_HEAD_START_NS)
        events = [(device.new_event(), device.new_event()) for _ in range(runs + 1)]
        for start, end in events:
            if flush:
                flush()
            delay()
            device.record(start)
            fn()
            device.record(end)
            if after:
                after()
        device.wait()
        return _summary([device.elapsed_ns(start, end) for start, end in events[1:]])
