"""Nanoseconds that watching adds to one launch."""

import dataclasses
import statistics
from collections.abc import Iterator
from typing import Any

from scripts.bench import estimates
from scripts.bench.estimates import Estimate
from scripts.bench.results import BenchError, Row, at_most
from scripts.bench.stack import Stack

LIMIT_NS = 100
# Threads contend for the driver's lock, which is noisy, so they get longer.
MILLISECONDS_BY_THREADS = {1: 1500, 8: 5000}
# Only the simulated driver reads this: its kernels then take no time to wait for.
INSTANT = {"SIM_KERNEL_NS": "0"}


def added_ns(answer: dict[str, Any]) -> Estimate:
    pairs = zip(answer["given_ns"], answer["direct_ns"], strict=True)
    return estimates.median([given - direct for given, direct in pairs])


def measure_with(stack: Stack, threads: int, milliseconds: int) -> Row:
    folder = stack.new_folder("launches")
    words = ["launches", str(threads)]
    watched = stack.run([*words, str(milliseconds)], stack.shim(folder, "watch") | INSTANT, 30)
    control = stack.run([*words, str(milliseconds // 3)], INSTANT, 30)
    seen, hooked = stack.report(folder)["launches"]["total"], watched["launches_each_way"]
    if seen != hooked:
        raise BenchError(f"{hooked} launches went each way, but the shim counted {seen}")
    added, nothing = added_ns(watched), added_ns(control)
    note = (
        f"{len(watched['given_ns'])} pairs of bursts; a launch takes "
        f"{statistics.median(watched['direct_ns']):.0f} ns; with no shim {nothing.text('+.0f')}"
    )
    data = dataclasses.asdict(added) | {"control": dataclasses.asdict(nothing)}
    name = f"added to a launch, {threads} thread{'s' if threads > 1 else ''}"
    return Row(name, f"{added.text('.0f')} ns", f"{LIMIT_NS}", at_most(added, LIMIT_NS), note, data)


def measure(stack: Stack) -> Iterator[Row]:
    for threads, milliseconds in MILLISECONDS_BY_THREADS.items():
        yield measure_with(stack, threads, milliseconds)
