"""What a running job holds, read from outside it, and whether that grows."""

import contextlib
import os
import shlex
from pathlib import Path
from statistics import median

from tests.paths import BUILD
from tests.scenarios.harness import MIB

GPU_MEMORY = BUILD / "soak/gpu-memory.so"


def descriptors(task):
    """Some of the shim's threads have tables of their own, so each thread's is listed."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return len(os.listdir(task / "fd"))
    return 0


def usage(pid):
    process = Path(f"/proc/{pid}")
    tasks = list(process.glob("task/*"))
    pages = int((process / "statm").read_text().split()[1])
    return {
        "resident bytes": pages * os.sysconf("SC_PAGESIZE"),
        "mappings": len((process / "maps").read_text().splitlines()),
        "descriptors": sum(map(descriptors, tasks)),
        "threads": len(tasks),
    }


# Pools touch their pages only as a burst needs them, and malloc maps and unmaps large blocks.
SLACK = {"resident bytes": 8 * MIB, "mappings": 16, "GPU bytes": 8 * MIB}


def assert_flat(samples):
    """The last fifth's median against the first two fifths' most: a passing rise is no leak."""
    fifth = len(samples) // 5
    grown = {}
    for name in samples[0]:
        values = [sample[name] for sample in samples]
        early, late = max(values[: 2 * fifth]), median(values[-fifth:])
        print(f"{name}: {early:,} early, {late:,.0f} late, {max(values):,} at most")
        if late > early + SLACK.get(name, 0):
            grown[name] = values
    assert not grown, f"these grew: {grown}"


def run_rounds(job, before, each, rounds, after="", **settings):
    """Runs the `script` job to its end. Gives its outcome, and its usage after each round."""
    measure = f"call {shlex.quote(str(GPU_MEMORY))} say_gpu_memory wait round"
    program = f"{before} repeat {rounds} [ {each} {measure} ] {after} say-counts"
    running, samples = job.start(program, **settings), []
    for _ in range(rounds):
        running.expect("round")
        samples.append(usage(running.process.pid))
        running.resume()
    outcome = running.finish()
    for sample, used in zip(samples, outcome.said("gpu-used"), strict=True):
        sample["GPU bytes"] = used
    return outcome, samples
