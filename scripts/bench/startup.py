"""The time that each variant adds to the start of a PyTorch job."""

import dataclasses
import random
import statistics
import time
from collections.abc import Iterator

from scripts.bench import estimates
from scripts.bench.checks import check_recording
from scripts.bench.jobs import Job
from scripts.bench.results import FAILED, NOT_MEASURED, BenchError, Row
from scripts.bench.stack import Stack
from scripts.bench.turns import START_LIMIT_S
from scripts.bench.variants import BARE, FLOOR, PEERS, STACKS, TRACING, WATCHING
from scripts.bench.worker import Variant, Worker

VARIANTS = [WATCHING, TRACING, STACKS, FLOOR, *PEERS]


def start_s(stack: Stack, job: Job, variant: Variant) -> float:
    began = time.monotonic()
    worker, deadline = Worker(variant, stack), began + START_LIMIT_S
    try:
        worker.await_start(deadline)
        worker.begin(job, deadline)
        taken_s = time.monotonic() - began
        worker.take_turn(1)
        worker.end(deadline)
        worker.stop(deadline)
    finally:
        worker.close()
    # So few steps need not be found.
    check_recording(stack, worker.stints[0], worker.stints, counts_steps=False)
    return taken_s


def measure(stack: Stack, job: Job, starts: int) -> Iterator[Row]:
    """One process at a time. The first is not counted, as it fills the page cache."""
    times: dict[Variant, list[float]] = {variant: [] for variant in [BARE, *VARIANTS]}
    failures: dict[Variant, str] = {}
    start_s(stack, job, BARE)
    for _ in range(starts):
        for variant in random.sample(list(times), len(times)):
            try:
                times[variant] += [] if variant in failures else [start_s(stack, job, variant)]
            except (BenchError, OSError) as error:
                failures[variant] = str(error)
    if BARE in failures:
        raise BenchError(failures[BARE])
    bare_s = statistics.mean(times[BARE])
    data = {"value": bare_s, "times_s": times[BARE]}
    yield Row("bare start-up", f"{bare_s:.2f} s", note=f"of {job.title}", data=data)
    for variant in VARIANTS:
        name = f"start-up added by {variant.name}"
        if variant in failures:
            verdict = NOT_MEASURED if variant.peer else FAILED
            yield Row(name, "-", verdict=verdict, note=failures[variant])
            continue
        added = estimates.difference(times[variant], times[BARE])
        data = dataclasses.asdict(added) | {"times_s": times[variant]}
        yield Row(name, f"{added.text('+.2f')} s", data=data)
