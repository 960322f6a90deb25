"""A run with a short window in the middle of each of its equal cycles of steps."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scripts.bench.results import BenchError
from scripts.bench.stack import Stack, Variables

WINDOW_STEPS = 5


@dataclass(frozen=True)
class Cycles:
    lead_in: int
    period: int
    count: int

    def steps(self) -> int:
        return self.lead_in + self.count * self.period

    def settings(self) -> Variables:
        """The debug log tells when CUPTI comes and goes."""
        first = self.lead_in + self.period // 2
        return {"GPUSHIM_STEPS": f"{first}+{WINDOW_STEPS}/{self.period}", "GPUSHIM_LOG": "debug"}

    def split(self, times_ns: Sequence[int]) -> list[Sequence[int]]:
        starts = range(self.lead_in, self.steps(), self.period)
        return [times_ns[start : start + self.period] for start in starts]

    def check(self, stack: Stack, folder: Path) -> None:
        """A window that was skipped, or that found CUPTI still attached, would look cheap."""
        report = stack.report(folder)
        windows = [window for window in report["windows"] if window["pieces"]]
        whole = [w for w in windows if w["steps_got"] == WINDOW_STEPS and not w["late"]]
        kernels, launches = report["kernels"]["count"], report["launches"]["count"]
        if len(whole) != self.count or not kernels or kernels != launches:
            raise BenchError(
                f"{len(whole)} of {self.count} windows were whole and in time, with {kernels} "
                f"kernels for {launches} launches"
            )
        log = (folder / "log").read_text(errors="replace")
        changes = [log.count(f"CUPTI is {state}") for state in ("recording", "detached")]
        if min(changes) < self.count:
            raise BenchError(f"for {self.count} windows, CUPTI attached and detached {changes}")


def longest_pause_ms(times_ns: Sequence[int]) -> float:
    return (max(times_ns) - statistics.median(times_ns)) / 1e6
