"""Takes the machine's drift out of the times of processes that took turns."""

import statistics
from collections.abc import Callable, Iterable, Sequence

from scripts.bench import estimates
from scripts.bench.estimates import Estimate
from scripts.bench.worker import Variant, Worker

NEIGHBOURS, PASSES = 4, 4

# Each process's step time over bare, in one wave of processes.
Ratios = dict[Variant, list[float]]


def refined(
    turns: Sequence[tuple[Worker, float]], usual: dict[Worker, float]
) -> dict[Worker, float]:
    """Each process's usual time, with every turn divided by how much slower than their own usual
    times the turns beside it were."""
    slowness = [time_ns / usual[worker] for worker, time_ns in turns]
    corrected: dict[Worker, list[float]] = {worker: [] for worker in usual}
    for i, (worker, time_ns) in enumerate(turns):
        beside = slowness[max(0, i - NEIGHBOURS) : i] + slowness[i + 1 : i + 1 + NEIGHBOURS]
        corrected[worker].append(time_ns / statistics.median(beside))
    return {worker: estimates.middle_mean(times) for worker, times in corrected.items()}


def process_ratios(
    workers: Sequence[Worker], summary: Callable[[list[int]], float], bare: Sequence[Variant]
) -> Ratios:
    """A process's first turn only warms up. The bare processes' mean is made 1."""
    played = [
        (began, worker, summary(times_ns))
        for worker in workers
        for began, times_ns in zip(worker.turn_starts[1:], worker.turns_ns[1:], strict=True)
    ]
    turns = [(worker, time_ns) for _, worker, time_ns in sorted(played, key=lambda turn: turn[0])]
    times = {w: statistics.median(map(summary, w.turns_ns[1:])) for w in workers}
    for _ in range(PASSES):
        times = refined(turns, times)
    scale = statistics.mean(times[worker] for worker in workers if worker.variant in bare)
    ratios: Ratios = {}
    for worker in workers:
        ratios.setdefault(worker.variant, []).append(times[worker] / scale)
    return ratios


def gathered(waves: Iterable[Ratios], variants: Sequence[Variant]) -> list[float]:
    return [ratio for wave in waves for variant in variants for ratio in wave.get(variant, [])]


def gap(waves: Sequence[Ratios], variant: Variant, others: Sequence[Variant]) -> Estimate | None:
    """One variant less some others, over the waves in which both took part."""
    shared = [wave for wave in waves if variant in wave and gathered([wave], others)]
    if not shared:
        return None
    return estimates.difference(gathered(shared, [variant]), gathered(shared, others))
