"""Takes the machine's drift out of the times of processes that took turns."""

import statistics
from collections.abc import Callable, Iterable, Sequence

from scripts.bench import estimates
from scripts.bench.estimates import Estimate
from scripts.bench.worker import Stint, Variant

NEIGHBOURS, PASSES = 4, 4

# Each process's step time over bare, in one wave of processes.
Ratios = dict[Variant, list[float]]


def refined(turns: Sequence[tuple[Stint, float]], usual: dict[Stint, float]) -> dict[Stint, float]:
    """Each process's usual time, with every turn divided by how much slower than their own usual
    times the turns beside it were."""
    slowness = [time_ns / usual[stint] for stint, time_ns in turns]
    corrected: dict[Stint, list[float]] = {stint: [] for stint in usual}
    for i, (stint, time_ns) in enumerate(turns):
        beside = slowness[max(0, i - NEIGHBOURS) : i] + slowness[i + 1 : i + 1 + NEIGHBOURS]
        corrected[stint].append(time_ns / statistics.median(beside))
    return {stint: estimates.middle_mean(times) for stint, times in corrected.items()}


def process_ratios(
    stints: Sequence[Stint], summary: Callable[[list[int]], float], bare: Sequence[Variant]
) -> Ratios:
    """A process's first turn only warms up. The bare processes' mean is made 1."""
    played = [
        (began, stint, summary(times_ns))
        for stint in stints
        for began, times_ns in zip(stint.turn_starts[1:], stint.turns_ns[1:], strict=True)
    ]
    turns = [(stint, time_ns) for _, stint, time_ns in sorted(played, key=lambda turn: turn[0])]
    times = {w: statistics.median(map(summary, w.turns_ns[1:])) for w in stints}
    for _ in range(PASSES):
        times = refined(turns, times)
    scale = statistics.mean(times[stint] for stint in stints if stint.variant in bare)
    ratios: Ratios = {}
    for stint in stints:
        ratios.setdefault(stint.variant, []).append(times[stint] / scale)
    return ratios


def gathered(waves: Iterable[Ratios], variants: Sequence[Variant]) -> list[float]:
    return [ratio for wave in waves for variant in variants for ratio in wave.get(variant, [])]


def gap(waves: Sequence[Ratios], variant: Variant, others: Sequence[Variant]) -> Estimate | None:
    """One variant less some others, over the waves in which both took part."""
    shared = [wave for wave in waves if variant in wave and gathered([wave], others)]
    if not shared:
        return None
    return estimates.difference(gathered(shared, [variant]), gathered(shared, others))
