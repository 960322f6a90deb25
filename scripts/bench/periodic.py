"""What tracing 5 steps in every 1,000 costs the training job, from a run with a shorter period."""

import dataclasses
import math
import statistics
import time
from collections.abc import Iterator, Sequence

from scripts.bench import estimates
from scripts.bench.checks import check_steps
from scripts.bench.cycles import WINDOW_STEPS, Cycles, longest_pause_ms
from scripts.bench.estimates import Estimate
from scripts.bench.jobs import TRAINING
from scripts.bench.results import NOT_MEASURED, BenchError, Row, at_most
from scripts.bench.stack import Stack
from scripts.bench.turns import END_LIMIT_S, START_LIMIT_S
from scripts.bench.worker import Stint, Variant, Worker

LIMIT, WANTED_PERIOD = 1.01, 1000
LEAD_IN, PERIOD = 30, 160
# So many steps at each end of a cycle are far from its window, and the rest are near it.
FAR_STEPS = 35


def near_and_far(cycle: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
    return cycle[FAR_STEPS:-FAR_STEPS], [*cycle[:FAR_STEPS], *cycle[-FAR_STEPS:]]


def excess_steps(cycle: Sequence[int]) -> float:
    """Means on both sides: a sum against a median would count the machine's slow steps as ours."""
    near, far = near_and_far(cycle)
    return sum(near) / statistics.mean(far) - len(near)


def whole_run(watching: Estimate, excess: Estimate) -> Estimate:
    """The two come from different processes, so their errors are independent."""
    value = watching.value * (1 + excess.value / WANTED_PERIOD)
    if watching.high is None or excess.high is None:
        return Estimate(value)
    margin = math.hypot(
        watching.high - watching.value, (excess.high - excess.value) / WANTED_PERIOD
    )
    return Estimate(value, value - margin, value + margin)


def run(stack: Stack, cycles: Cycles) -> Stint:
    worker = Worker(Variant("periodic", "watch"), stack, cycles.settings())
    try:
        worker.await_start(time.monotonic() + START_LIMIT_S)
        worker.begin(TRAINING, time.monotonic() + START_LIMIT_S)
        worker.take_turn(cycles.steps())
        worker.end(time.monotonic() + END_LIMIT_S)
        worker.stop(time.monotonic() + END_LIMIT_S)
    finally:
        worker.close()
    return worker.stints[0]


def slowed_steps(stack: Stack, stint: Stint, cycles: Cycles) -> float:
    """How many steps a window slows, by the shim's own account. None of them may be a far one."""
    check_steps(stack, stint)
    first = stint.steps_run - cycles.steps() + cycles.lead_in
    places = [
        (step["step"] - first) % cycles.period
        for step in stack.steps(stint.folder)["steps"]
        if step["step"] >= first and (step["traced"] or step["partly_traced"])
    ]
    if stray := sum(not FAR_STEPS <= place < cycles.period - FAR_STEPS for place in places):
        raise BenchError(f"tracing slowed {stray} of the steps that the others are compared with")
    return len(places) / cycles.count


def pause_row(split: Sequence[Sequence[int]]) -> Row:
    near, far = ([longest_pause_ms(near_and_far(c)[side]) for c in split] for side in (0, 1))
    note = (
        f"slowest step near a window less their median; median over windows "
        f"{statistics.median(near):.1f}. It holds tracing's own cost and\nthe machine's noise, so "
        f"it is not judged: far from windows {max(far):.1f}, median {statistics.median(far):.1f}"
    )
    data: dict[str, object] = {"value": max(near), "near_ms": near, "far_ms": far}
    return Row("longest pause in training", f"{max(near):.1f} ms", note=note, data=data)


def whole_run_row(watching: Estimate | None, excess: Estimate) -> Row:
    name = f"{WINDOW_STEPS} steps in {WANTED_PERIOD} (derived)"
    share = f"(1 + {excess.value:.1f} / {WANTED_PERIOD})"
    if watching is None:
        note = f"it is watching's ratio x {share}, and that ratio comes from the part 'steps'"
        return Row(name, "-", f"{LIMIT}", NOT_MEASURED, note)
    total = whole_run(watching, excess)
    note = (
        f"watching's {watching.value:.3f} x {share}; no run had this period, and the steps "
        "between windows are taken to cost what watching does"
    )
    data = dataclasses.asdict(total)
    return Row(name, total.text(".3f"), f"{LIMIT}", at_most(total, LIMIT), note, data)


def measure(stack: Stack, windows: int, watching: Estimate | None) -> Iterator[Row]:
    cycles = Cycles(LEAD_IN, PERIOD, windows)
    stint = run(stack, cycles)
    (times_ns,) = stint.turns_ns
    split = cycles.split(times_ns)
    excess = estimates.mean([excess_steps(cycle) for cycle in split])
    note = (
        f"{windows} windows of {WINDOW_STEPS} steps, one every {PERIOD}: the time of the "
        f"{PERIOD - 2 * FAR_STEPS} steps around each, beyond the mean of the {2 * FAR_STEPS} "
        f"beside them;\na step takes {statistics.median(times_ns) / 1e6:.1f} ms"
    )
    data = dataclasses.asdict(excess) | {"times_ns": times_ns}
    row = Row("a window's cost (measured)", f"{excess.text('.1f')} steps", note=note, data=data)
    try:
        cycles.check(stack, stint.folder)
        row.note += f", and {slowed_steps(stack, stint, cycles):.0f} ran under CUPTI for a window"
    except BenchError:
        row.verdict = "unconfirmed"
        yield row
        raise
    yield row
    yield whole_run_row(watching, excess)
    yield pause_row(split)
