"""The benchmark's arithmetic, on made-up times whose answer is known."""

import random
import statistics
from dataclasses import dataclass, field

import pytest

from scripts.bench import estimates, pairing, periodic
from scripts.bench.cycles import Cycles, longest_pause_ms
from scripts.bench.estimates import Estimate
from scripts.bench.results import at_most
from scripts.bench.variants import BARE, BARE_AGAIN, CONTROLS, TRACING


@dataclass(eq=False)
class Process:
    variant: object
    cost: float
    turns_ns: list = field(default_factory=list)
    turn_starts: list = field(default_factory=list)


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


def test_mean_has_students_interval():
    found = estimates.mean([1, 2, 3])
    assert (found.low, found.value, found.high) == pytest.approx((-0.48, 2, 4.48), abs=0.01)


def test_pairing_cancels_drift_a_slow_turn_and_each_processs_offset():
    costs, shuffler, now = {BARE: 1, BARE_AGAIN: 1, TRACING: 1.1}, random.Random(0), 0
    offsets = (0.97, 0.99, 1.01, 1.03)
    processes = [Process(name, cost * offset) for name, cost in costs.items() for offset in offsets]
    for _ in range(24):
        for process in shuffler.sample(processes, len(processes)):
            now += 1
            speed = (50, 10, 13, 9, 20, 11)[now // 50]
            process.turn_starts.append(now)
            process.turns_ns.append([speed * process.cost] * 2)
    processes[-1].turns_ns[2][0] *= 10
    waves = [pairing.process_ratios(processes, statistics.mean, CONTROLS)]
    tracing = pairing.gap(waves, TRACING, CONTROLS)
    assert tracing.value == pytest.approx(0.1, abs=0.001)
    assert tracing.low < 0.08 and tracing.high > 0.12
    assert pairing.gap(waves, BARE_AGAIN, [BARE]).value == pytest.approx(0, abs=0.001)


def test_variants_are_compared_only_in_the_waves_that_they_share():
    waves = [{BARE: [1.0], TRACING: [1.25]}, {BARE: [3.0]}]
    assert pairing.gap(waves, TRACING, CONTROLS) == Estimate(0.25)
    assert pairing.gap(waves, BARE_AGAIN, [BARE]) is None


def test_each_cycle_has_its_window_in_the_middle():
    cycles = Cycles(lead_in=3, period=20, count=2)
    assert cycles.settings()["GPUSHIM_STEPS"] == "13+5/20"
    assert cycles.split(range(cycles.steps())) == [range(3, 23), range(23, 43)]
    assert longest_pause_ms([1_000_000, 8_000_000, 1_000_000]) == 7


def test_a_windows_cost_is_free_of_steady_drift():
    cycle = [1000 + step for step in range(periodic.PERIOD)]
    usual = statistics.mean(cycle)
    assert periodic.excess_steps(cycle) == pytest.approx(0)
    cycle[periodic.PERIOD // 2] += 3 * usual
    assert periodic.excess_steps(cycle) == pytest.approx(3)


def test_whole_run_carries_both_errors():
    found = periodic.whole_run(Estimate(1, 0.997, 1.003), Estimate(5, 1, 9))
    assert (found.low, found.value, found.high) == pytest.approx((1, 1.005, 1.01))
