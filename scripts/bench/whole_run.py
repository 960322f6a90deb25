"""How far `kernels --estimate` on sparse windows is from a full trace of the same steps."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from scripts.bench.cycles import WINDOW_STEPS, Cycles
from scripts.bench.jobs import JOBS, Job
from scripts.bench.results import FAILED, MET, MISSED, BenchError, Row
from scripts.bench.stack import Stack
from scripts.bench.turns import END_LIMIT_S, START_LIMIT_S
from scripts.bench.worker import Variant, Worker

LIMIT, LEAST_SHARE = 0.03, 0.01
LEAD_IN, WINDOWS = 20, 5
# A job's last steps may end before they are certain.
LEAD_OUT = 5
# Tracing is on for about half a second around a window, so shorter steps get longer periods.
PERIODS = {"training": 150, "decode": 400, "graph": 1000}
FULL, SPARSE = Variant("full trace", "all"), Variant("sparse windows", "watch")

Totals = dict[str, int]


def errors(estimated: Totals, true: Totals) -> dict[str, float]:
    """Of the kernels that matter in either; one that the full trace lacks is wholly wrong."""
    least = LEAST_SHARE * sum(true.values())
    return {
        name: estimated.get(name, 0) / true[name] - 1 if true.get(name) else 1.0
        for name in true | estimated
        if max(true.get(name, 0), estimated.get(name, 0)) >= least
    }


def error_row(name: str, error: float, note: str, **data: object) -> Row:
    verdict = MET if abs(error) <= LIMIT else MISSED
    return Row(name, f"{error:+.2%}", f"{LIMIT:.0%}", verdict, note, {"value": error, **data})


def kernel_rows(job: Job, estimated: Totals, true: Totals) -> Iterator[Row]:
    each = errors(estimated, true)
    times = {name: true.get(name) or estimated[name] for name in each}
    weighted = sum(abs(each[name]) * times[name] for name in each) / sum(times.values())
    note = (
        f"{len(each)} kernels have {LEAST_SHARE:.0%} of the time or more, and "
        f"{sum(times.values()) / sum(true.values()):.0%} together; errors without their signs"
    )
    yield error_row(f"{job.name}: kernels, by their time", weighted, note, errors=each)
    worst = max(each, key=lambda name: abs(each[name]))
    note = f"{times[worst] / sum(true.values()):.1%} of the time: {worst[:80]}"
    yield error_row(f"{job.name}: the worst kernel", each[worst], note)


def read(stack: Stack, folder: Path, cycles: Cycles, traced: int) -> dict[str, Any]:
    """A trace that lacks steps, or that has traced more, would be compared unfairly."""
    steps = cycles.count * cycles.period
    if lost := stack.report(folder)["lost"]:
        raise BenchError(f"{lost} records were lost")
    answer = stack.ask(folder, ["kernels", "--estimate", "--steps", f"{cycles.lead_in}+{steps}"])
    got = [answer["estimate"][f"{sort}_steps"] for sort in ("traced", "estimated", "uncovered")]
    if (got[0], sum(got)) != (traced, steps) or not answer["estimate"]["total_ns"]:
        raise BenchError(
            f"{got[0]} of {sum(got)} steps were traced, and not {traced} of {steps}: "
            + " ".join(answer["notes"])
        )
    return answer


def compare(stack: Stack, job: Job, cycles: Cycles, full: Path, sparse: Path) -> Iterator[Row]:
    steps, traced = cycles.count * cycles.period, cycles.count * WINDOW_STEPS
    truth, answer = read(stack, full, cycles, steps), read(stack, sparse, cycles, traced)
    true = {row["mangled"]: row["total_ns"] or 0 for row in truth["kernels"]}
    estimated = {row["mangled"]: row["estimate"]["total_ns"] or 0 for row in answer["kernels"]}
    whole, true_ns = answer["estimate"], sum(true.values())
    same = stack.ask(full, ["kernels", "--steps", cycles.settings()["GPUSHIM_STEPS"]])["kernels"]
    sampling = sum(row["total_ns"] or 0 for row in same) * steps / traced / true_ns - 1
    slowed = sum(step["partly_traced"] for step in stack.steps(sparse)["steps"])
    interval = "none"
    if whole["low_ns"] is not None:
        interval = f"{whole['low_ns'] / true_ns - 1:+.2%} to {whole['high_ns'] / true_ns - 1:+.2%}"
    note = (
        f"{WINDOW_STEPS} steps in every {cycles.period} of {steps}, {whole['uncovered_steps']} not "
        f"covered; its own interval: {interval}; kernels counted "
        f"{whole['count'] / truth['estimate']['count'] - 1:+.2%};\n"
        f"the full trace's own steps of those numbers, scaled up, are off by {sampling:+.2%}; "
        f"{slowed} steps near the windows ran under CUPTI"
    )
    error = whole["total_ns"] / true_ns - 1
    yield error_row(f"{job.name}: estimated total", error, note, estimate=whole, true_ns=true_ns)
    yield from kernel_rows(job, estimated, true)


def begin(worker: Worker, job: Job) -> None:
    worker.await_start(time.monotonic() + START_LIMIT_S)
    worker.begin(job, time.monotonic() + START_LIMIT_S)
    worker.hold()


def finish(worker: Worker, _: Job) -> None:
    worker.end(time.monotonic() + END_LIMIT_S)
    worker.stop(time.monotonic() + END_LIMIT_S)


def at_once(action: Callable[[Worker, Job], None], workers: Sequence[tuple[Worker, Job]]) -> None:
    with ThreadPoolExecutor(len(workers)) as pool:
        list(pool.map(lambda pair: action(*pair), workers))


def measure(stack: Stack) -> Iterator[Row]:
    """The processes start and end together, but each takes its steps with the others stopped."""
    plans = {
        job: Cycles(LEAD_IN, PERIODS[job.name], WINDOWS) for job in JOBS if job.name in PERIODS
    }
    with contextlib.ExitStack() as running:
        workers = []
        for job, cycles in plans.items():
            for variant, settings in ((FULL, {}), (SPARSE, cycles.settings())):
                worker = Worker(variant, stack, settings)
                running.callback(worker.close)
                workers.append((worker, job))
        at_once(begin, workers)
        # The longest job goes last, so that no process waits long enough to seem hung.
        for worker, job in reversed(workers):
            worker.take_turn(plans[job].steps() + LEAD_OUT)
        at_once(finish, workers)
    for job, cycles in plans.items():
        full, sparse = (worker.folder for worker, its_job in workers if its_job == job)
        try:
            yield from compare(stack, job, cycles, full, sparse)
        except BenchError as error:
            yield Row(f"{job.name}: estimated total", "-", verdict=FAILED, note=str(error))
