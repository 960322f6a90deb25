"""A job's rows: its step time and memory under each variant, its pauses, and its trace's size."""

import dataclasses
import statistics
from collections.abc import Iterator, Sequence

from scripts.bench import estimates, pairing
from scripts.bench.cycles import longest_pause_ms
from scripts.bench.jobs import TRAINING
from scripts.bench.pause import listed
from scripts.bench.results import FAILED, MET, MISSED, NOT_MEASURED, Row, at_most
from scripts.bench.stack import Stack, trace_bytes
from scripts.bench.usage import MB
from scripts.bench.variants import (
    AFTER,
    BARE,
    BARE_AGAIN,
    CONTROLS,
    FLOOR,
    PEERS,
    TRACING,
    UNBROKEN,
    WATCHING,
    WITH_NCCL,
)
from scripts.bench.waves import Plan, Waves, run
from scripts.bench.worker import Stint, Variant

OVER_FLOOR_LIMIT, BYTES_LIMIT, RESOLUTION = 0.02, 10, 0.01


def variant_row(waves: Waves, variant: Variant) -> Row:
    name = "bare against bare" if variant == BARE_AGAIN else variant.name
    failure, others = waves.failures.get(variant, ""), [v for v in CONTROLS if v != variant]
    gap, fastest = (pairing.gap(each, variant, others) for each in (waves.ratios, waves.fastest))
    if gap is None or fastest is None:
        return Row(name, "-", verdict=NOT_MEASURED if variant.peer else FAILED, note=failure)
    estimate, stints = gap.plus(1), waves.of(variant)
    ratios = pairing.gathered(waves.ratios, [variant])
    note = (
        f"{len(ratios)} processes, {min(ratios):.3f} to {max(ratios):.3f}; "
        f"by each turn's fastest step {1 + fastest.value:.3f}"
    )
    if stints[0].kernels is not None:
        note += f"; {stints[0].kernels} kernels recorded"
    if variant in (WATCHING, WITH_NCCL):
        found, ran = sum(w.steps_found for w in stints), sum(w.steps_run for w in stints)
        note += f"; {found} steps of {ran} found, by {stints[0].step_source}"
    row = Row(name, estimate.text(".3f"), note=note, data=dataclasses.asdict(estimate))
    row.data |= raw_times(stints)
    if variant == BARE_AGAIN:
        row.note += f"; {'within' if abs(gap.value) <= RESOLUTION else 'NOT within'} {RESOLUTION}"
    # The limits for tracing's details were set for the launch-bound job.
    if variant.limit and (waves.job == TRAINING or not variant.record):
        row.target, row.verdict = f"{variant.limit}", at_most(estimate, variant.limit)
    if failure:
        row.note += f"\n{failure}"
        row.verdict = "unconfirmed" if variant.peer else FAILED
    return row


def raw_times(stints: Sequence[Stint]) -> dict[str, object]:
    return {
        "turns_ns": [stint.turns_ns for stint in stints],
        "turn_starts_s": [stint.turn_starts for stint in stints],
    }


def tracing_row(waves: Waves, other: Variant) -> Row:
    name, limit = f"tracing minus {other.name}", 0 if other.peer else OVER_FLOOR_LIMIT
    gap = pairing.gap(waves.ratios, TRACING, [other])
    if gap is None:
        return Row(name, "-", f"under {limit}", NOT_MEASURED)
    verdict = at_most(gap, limit)
    if TRACING in waves.failures or other in waves.failures:
        verdict = "unconfirmed"
    return Row(name, gap.text("+.3f"), f"under {limit}", verdict, data=dataclasses.asdict(gap))


def bare_row(waves: Waves, plan: Plan) -> Row:
    bare, turn_steps = waves.of(BARE), plan.turn_of(waves.job)
    times_ns = [step for stint in bare for turn in stint.turns_ns for step in turn]
    step_ns, waiting = statistics.median(times_ns), sum(s.waited_ns for s in bare) / sum(times_ns)
    note = (
        f"{len(waves.ratios)} waves of processes, each with about {len(bare[-1].turns_ns) - 1} "
        f"rounds of shuffled turns, {turn_steps} steps each after {plan.dropped_steps} "
        f"dropped; its last synchronisation is {waiting:.0%} of a step"
    )
    data = raw_times(bare) | {"value": step_ns, "waiting": waiting}
    data |= {"turn_steps": turn_steps, "dropped_steps": plan.dropped_steps}
    row = Row("bare step", f"{step_ns / 1e6:.2f} ms", note=note, data=data)
    if waiting < waves.job.least_wait:
        row.verdict, row.note = FAILED, f"{note}\nthe GPU does not bound this job here"
    return row


def step_rows(waves: Waves, plan: Plan) -> Iterator[Row]:
    if not waves.ratios:
        yield Row("bare", "-", verdict=FAILED, note="no bare process ran to the end")
        return
    yield bare_row(waves, plan)
    if BARE in waves.failures:
        yield Row("bare", "-", verdict=FAILED, note=waves.failures[BARE])
    for variant in plan.variants[1:]:
        yield variant_row(waves, variant)
    for other in [FLOOR, *PEERS] if TRACING in plan.variants else []:
        yield tracing_row(waves, other)


def memory_rows(waves: Waves, plan: Plan) -> Iterator[Row]:
    bare = [stint.resident_bytes / MB for stint in waves.of(BARE)]
    for variant in plan.variants[1:]:
        if bare and (own := [stint.resident_bytes / MB for stint in waves.of(variant)]):
            added, name = estimates.difference(own, bare), f"memory added by {variant.name}"
            verdict = "unconfirmed" if variant in waves.failures else ""
            yield Row(name, f"{added.text('+.0f')} MB", "", verdict, "", dataclasses.asdict(added))


def pause_row(waves: Waves) -> Row:
    name = "pause at a window's edge"
    pauses = [longest_pause_ms(steps) for s in waves.of(AFTER) for steps in s.windows_ns]
    bare = [longest_pause_ms([ns for turn in s.turns_ns for ns in turn]) for s in waves.of(BARE)]
    if not pauses or not bare:
        return Row(name, "-", verdict=FAILED, note=waves.failures.get(AFTER, ""))
    note = (
        f"each window: {listed(pauses)}. It holds tracing's own cost and the machine's noise, so it"
        f" is not judged: a bare process's is {statistics.median(bare):.1f}"
    )
    verdict = "unconfirmed" if AFTER in waves.failures else ""
    data = {"value": max(pauses), "windows_ms": pauses, "bare_ms": bare}
    return Row(name, f"{max(pauses):.1f} ms", "", verdict, note, data)


def bytes_a_kernel(waves: Waves, variant: Variant) -> float | None:
    sizes = [trace_bytes(w.folder) / w.kernels for w in waves.of(variant) if w.kernels]
    return statistics.mean(sizes) if sizes else None


def size_row(waves: Waves, alone: bool) -> Row:
    name, target = "file size, launch record included", f"{BYTES_LIMIT}"
    size = bytes_a_kernel(waves, UNBROKEN)
    if size is None:
        return Row(name, "-", target, FAILED, waves.failures[UNBROKEN])
    (stint,) = waves.of(UNBROKEN)
    note = f"the whole file of {trace_bytes(stint.folder)} bytes, for {stint.kernels} kernels"
    if waves.job == TRAINING and alone and (in_turns := bytes_a_kernel(waves, TRACING)):
        note += f"; {in_turns:.2f} for a job that pauses between turns"
    verdict = MET if size <= BYTES_LIMIT else MISSED
    if UNBROKEN in waves.failures:
        verdict, note = FAILED, f"{note}\n{waves.failures[UNBROKEN]}"
    return Row(name, f"{size:.2f} bytes a kernel", target, verdict, note, {"value": size})


def job_rows(waves: Waves, plan: Plan) -> Iterator[Row]:
    if plan.sizes:
        yield size_row(waves, alone=len(plan.jobs) == 1)
    if plan.variants:
        yield from step_rows(waves, plan)
    if plan.table:
        yield from memory_rows(waves, plan)
        yield pause_row(waves)


def measure(stack: Stack, plan: Plan) -> Iterator[Row]:
    for waves in run(stack, plan):
        for row in job_rows(waves, plan):
            data = row.data | {"job": waves.job.name}
            yield dataclasses.replace(row, name=waves.job.label(row.name), data=data)
