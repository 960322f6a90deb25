"""Estimates with 95% intervals."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

# Student's t at 97.5%, by degrees of freedom; between rows the larger value stands.
STUDENT_T = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 7: 2.36, 8: 2.31, 10: 2.23}
STUDENT_T |= {12: 2.18, 15: 2.13, 20: 2.09, 30: 2.04, 60: 2.00}


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` are None where there are too few samples to say."""

    value: float
    low: float | None = None
    high: float | None = None

    def plus(self, amount: float) -> "Estimate":
        if self.low is None or self.high is None:
            return Estimate(self.value + amount)
        return Estimate(self.value + amount, self.low + amount, self.high + amount)

    def text(self, form: str) -> str:
        if self.low is None or self.high is None:
            return f"{self.value:{form}} (no interval)"
        return f"{self.value:{form}} ({self.low:{form}} to {self.high:{form}})"


def median(samples: Sequence[float]) -> Estimate:
    """The interval comes from the samples' order alone, so outliers don't move it."""
    ordered = sorted(samples)
    outside = math.floor(len(ordered) / 2 - 0.98 * math.sqrt(len(ordered)))
    if outside < 1:
        return Estimate(statistics.median(ordered))
    return Estimate(statistics.median(ordered), ordered[outside - 1], ordered[-outside])


def middle_mean(samples: Sequence[float]) -> float:
    """Without the lowest and the highest quarter: steadier than a median of few samples."""
    outside = len(samples) // 4
    return statistics.mean(sorted(samples)[outside : len(samples) - outside])


def _student(value: float, error: float, freedom: int) -> Estimate:
    margin = error * STUDENT_T[max(row for row in STUDENT_T if row <= freedom)]
    return Estimate(value, value - margin, value + margin)


def mean(samples: Sequence[float]) -> Estimate:
    if len(samples) < 2:
        return Estimate(samples[0])
    error = statistics.stdev(samples) / math.sqrt(len(samples))
    return _student(statistics.mean(samples), error, len(samples) - 1)


def difference(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """The difference of two independent groups' means, with their spreads pooled."""
    value = statistics.mean(first) - statistics.mean(second)
    freedom = len(first) + len(second) - 2
    if freedom < 1:
        return Estimate(value)
    squares = sum(len(group) * statistics.pvariance(group) for group in (first, second))
    error = math.sqrt(squares / freedom * (1 / len(first) + 1 / len(second)))
    return _student(value, error, freedom)
