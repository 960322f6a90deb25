"""Kernel durations. A GPU that is shared stretches kernels, so these tests have it alone."""

import statistics

import pytest

from tests.gpu.harness import assert_same_counts, program, stepper

pytestmark = [pytest.mark.gpu, pytest.mark.alone, pytest.mark.timeout(180)]

SHORTEST_NS, TOLERANCE = 20_000, 0.05


def test_durations_agree_with_torch_profilers(jobs, figure):
    command = stepper("long-kernels", "--region-steps", "200", "--lock", jobs.folder / "lock")
    reference = jobs.bare([*command, "--region", "torch-profiler"], "reference")
    shimmed = jobs.shimmed([*command, "--region", "runtime-api"], capture="profiler-api")
    theirs = {n: statistics.mean(d) for n, d in reference.reference_durations_ns().items()}
    assert_same_counts(shimmed.counts(), reference.reference_counts())
    ours = {name: row["mean_ns"] for name, row in shimmed.kernels().items()}

    long = sorted((name for name in theirs if theirs[name] > SHORTEST_NS), key=theirs.get)
    assert len(long) >= 4, f"too few kernels last over 20 us on this card: {theirs.values()}"
    errors = {name: ours[name] / theirs[name] - 1 for name in long}
    pairs = ", ".join(f"{ours[name] / 1000:.1f}/{theirs[name] / 1000:.1f}" for name in long)
    worst = max(errors, key=lambda name: abs(errors[name]))
    figure(f"duration: mean us, ours/torch.profiler's: {pairs}; worst {errors[worst]:+.2%}")
    assert abs(errors[worst]) <= TOLERANCE, worst


def test_a_kernel_that_times_itself_lasts_that_long(jobs, figure):
    row = jobs.shimmed(program("static-legacy", "spin")).kernels()["spin_1ms"]
    figure(f"duration: a 1 ms spin: min {row['min_ns']} ns, mean {row['mean_ns']} ns")
    assert row["count"] == 50
    assert row["min_ns"] == pytest.approx(1_000_000, rel=TOLERANCE)
    assert row["mean_ns"] == pytest.approx(1_000_000, rel=TOLERANCE)
