"""The benchmark's arithmetic, on made-up times whose answer is known."""

import statistics
from dataclasses import dataclass

import pytest

from scripts.bench import estimates, step_time
from scripts.bench.estimates import Estimate
from scripts.bench.results import at_most


@dataclass(eq=False)
class Process:
    variant: object
    turns_ns: list


def test_median_of_100_has_the_textbook_interval():
    assert estimates.median(range(100, 0, -1)) == Estimate(50.5, 40, 61)


def test_too_few_samples_give_no_interval():
    assert estimates.median([3, 1, 2]) == Estimate(2)
    assert estimates.difference([3], [1]) == Estimate(2)


def test_difference_has_students_interval():
    found = estimates.difference([4, 5, 6], [1, 2, 3])
    margin = 2.776 * (2 / 3) ** 0.5
    assert (found.low, found.value, found.high) == pytest.approx(
        (3 - margin, 3, 3 + margin), abs=0.01
    )


@pytest.mark.parametrize(
    ("estimate", "verdict"),
    [
        (Estimate(90, 80, 100), "met"),
        (Estimate(90, 80, 110), "met, within the noise"),
        (Estimate(110, 95, 120), "missed, within the noise"),
        (Estimate(110, 105, 120), "missed"),
        (Estimate(90), "met, within the noise"),
    ],
)
def test_verdict_says_when_noise_could_reverse_it(estimate, verdict):
    assert at_most(estimate, 100) == verdict


def test_pairing_cancels_drift_a_slow_turn_and_each_processs_offset():
    drift = [50, 10, 13, 9, 20, 11]
    costs = {step_time.BARE: 1, step_time.BARE_AGAIN: 1, step_time.TRACING: 1.1}
    processes = [
        Process(variant, [[speed * cost * offset] * 3 for speed in drift])
        for variant, cost in costs.items()
        for offset in (0.97, 1, 1.03)
    ]
    processes[-1].turns_ns[2][0] *= 10
    ratios = step_time.process_ratios(processes, statistics.mean)
    tracing = step_time.over_bare(ratios, step_time.TRACING)
    assert tracing.value == pytest.approx(1.1)
    assert tracing.low < 1.08 and tracing.high > 1.12
    assert step_time.over_bare(ratios, step_time.BARE_AGAIN).value == pytest.approx(1)
