"""Whether CUDA events around a sample of the launches could stand in for CUPTI's records."""

import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from scripts.bench.results import BenchError, Row
from scripts.bench.stack import Stack, run_for_json
from scripts.bench.worker import common_variables

WAYS = ["around", "held", "records"]  # as in native/sampler.c
TITLES = {"around": "events around a launch", "held": "events, stream held"}
JOBS, STEPS = ["training", "compute", "decode"], 40

Times = dict[str, list[int]]


def ways(simulated: bool) -> list[str]:
    """The simulated driver cannot hold a stream."""
    return [way for way in WAYS if not (simulated and way == "held")]


def read(path: Path) -> tuple[Times, float]:
    """GPU times by kernel, and the median host time that one cost."""
    times: Times = defaultdict(list)
    host_ns = []
    for line in path.read_text().splitlines():
        gpu, host, name = line.split("\t")
        times[name].append(int(gpu))
        host_ns.append(int(host))
    if not times:
        raise BenchError(f"no kernel was timed in {path.name}")
    return times, statistics.median(host_ns)


def errors(sampled: Times, true: Times, offset_ns: float) -> tuple[float, float]:
    """Of the total, and of each kernel weighted by its time. Unsampled kernels are left out."""
    names = sampled.keys() & true.keys()
    total = sum(sum(true[name]) for name in names)
    if total < 0.9 * sum(map(sum, true.values())):
        raise BenchError("the sample misses over a tenth of the kernels' time")
    gaps = [(statistics.mean(sampled[n]) - offset_ns) * len(true[n]) - sum(true[n]) for n in names]
    return sum(gaps) / total, sum(map(abs, gaps)) / total


def row(folder: Path, job: str, way: str) -> Row:
    (sampled, host_ns), (true, _) = (read(folder / f"{job}-{each}") for each in (way, "records"))
    empty_ns = statistics.median(sampled.pop(""))
    total, each = errors(sampled, true, empty_ns)
    note = (
        f"each kernel, weighted, {each:.1%}; less an empty pair's {empty_ns / 1e3:.1f} us, without "
        f"which {errors(sampled, true, 0)[0]:+.1%}; a sample costs the host {host_ns / 1e3:.1f} us"
    )
    data = {"value": total, "each": each, "empty_ns": empty_ns, "host_ns": host_ns}
    return Row(f"{job}: {TITLES[way]}", f"total {total:+.1%}", note=note, data=data)


def measure(stack: Stack) -> Iterator[Row]:
    folder = stack.new_folder("sampling")
    command = [sys.executable, "-m", "scripts.bench.sampling_job", str(folder), *JOBS]
    run_for_json(
        command, stack.environment(common_variables(stack)), 300 if stack.simulated else 60
    )
    for job in JOBS:
        for way in ways(stack.simulated)[:-1]:
            yield row(folder, job, way)
