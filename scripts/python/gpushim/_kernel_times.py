"""What bench_kernels() gives, from the rows of `gpushim kernels`."""

from dataclasses import dataclass
from typing import Any

from . import _display
from ._errors import Error

Row = dict[str, Any]

_CANDIDATES_SHOWN, _CANDIDATE_LENGTH, _NAME_LENGTH = 20, 1000, 120
_HEADING = ["launches", "mean", "min", "max", "kernel"]


def _cut(name: str, length: int) -> str:
    return name if len(name) <= length else name[: length - 2] + ".."


@dataclass(frozen=True, repr=False, kw_only=True)
class KernelTiming(_display.Shown):
    """The times of one launch. Where there is no timing, the figures are None and `why_untimed`
    gives the cause."""

    match: str  # as it was asked for
    name: str | None = None  # whole and demangled
    launches: int | None = None  # over all runs
    mean_ns: float | None = None
    min_ns: int | None = None
    max_ns: int | None = None
    period_means_ns: tuple[float, ...] = ()  # for each place in the period
    why_untimed: str | None = None

    def _grid(self) -> _display.Grid:
        if self.name is None or self.launches is None:
            return [_HEADING, [*"----", f"{self.match}: no timing: {self.why_untimed}"]]
        times = map(_display.duration, (self.mean_ns, self.min_ns, self.max_ns))
        grid = [_HEADING, [str(self.launches), *times, _cut(self.name, _NAME_LENGTH)]]
        if (period := len(self.period_means_ns)) > 1:
            for place, mean_ns in enumerate(self.period_means_ns):
                count = str(self.launches // period)
                grid.append([count, _display.duration(mean_ns), "", "", f"  [{place}]"])
        return grid


class KernelTimings(_display.Shown, tuple[KernelTiming, ...]):
    """One for each name, in their order."""

    def _grid(self) -> _display.Grid:
        return [_HEADING, *(row for timing in self for row in timing._grid()[1:])]


def _listed(kernels: list[list[Row]]) -> str:
    lines = [
        f"{sum(row['count'] for row in places):>8} x "
        + _display.printable(_cut(places[0]["name"], _CANDIDATE_LENGTH))
        for places in kernels[:_CANDIDATES_SHOWN]
    ]
    if len(kernels) > _CANDIDATES_SHOWN:
        lines.append(f"and {len(kernels) - _CANDIDATES_SHOWN} more that took less time")
    return "\n".join(lines)


def _the_one(match: str, rows: list[Row]) -> list[Row]:
    """Its row for each place. The rule is that of `kernels --match --one`, which would have to read
    the trace twice for each name."""
    by_name: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        by_name.setdefault((row["name"] or "", row["mangled"] or ""), []).append(row)
    found = [places for names, places in by_name.items() if any(match in name for name in names)]
    exact = [places for names, places in by_name.items() if match in names]
    if len(found) == 1 or len(exact) == 1:
        return (exact or found)[0]
    if found:
        problem = f"{len(found)} kernels' names contain {match!r}; give more of the one you mean"
        raise Error(f"{problem}:\n{_listed(found)}")
    ran = f"these ran:\n{_listed(list(by_name.values()))}" if rows else "none was recorded"
    raise Error(f"no kernel's name contains {match!r}; {ran}")


def timing_of(match: str, rows: list[Row], runs: int, period: int) -> KernelTiming:
    places = _the_one(match, rows)
    launches = sum(row["count"] for row in places)
    if untimed := sum(row["untimed"] for row in places):
        raise Error(f"CUPTI gave no usable time for {untimed} of {launches} launches of {match!r}")
    if period > 1 and launches % (runs * period):
        raise Error(
            f"{match!r} was launched {launches} times in {runs} runs, {launches / runs:g} a run, "
            f"which period={period} does not divide"
        )
    return KernelTiming(
        match=match,
        name=places[0]["name"],
        launches=launches,
        mean_ns=sum(row["total_ns"] for row in places) / launches,
        min_ns=min(row["min_ns"] for row in places),
        max_ns=max(row["max_ns"] for row in places),
        period_means_ns=tuple(row["total_ns"] / row["count"] for row in places),
    )
