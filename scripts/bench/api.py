"""What the Python package costs: a call of bench_kernels, and a scope that nothing records."""

import collections
import contextlib
import json
import os
import select
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from scripts.bench import estimates
from scripts.bench.results import FAILED, NOT_MEASURED, BenchError, Row, at_most
from scripts.bench.stack import Stack, last_lines

TARGET, AGREEMENT = 0.2, 0.1
ROUNDS, CALLS_A_TURN, LIMIT_S = 3, 4, 150
# Long enough for the shim to let go of CUPTI, as it does between a notebook's cells.
PAUSE_S = 0.5
SCRIPTS = Path(__file__).resolve().parents[1]
THEIRS, ALONE, PRELOADED = "torch.profiler", "no preload", "preloaded"
FIRST, RESTED, NEXT = "first call", "after a pause", "back to back"
PARTS = {"open": "opening the window", "close": "closing it", "ask": "the command"}

Sample = dict[str, float]


class Job(contextlib.AbstractContextManager["Job"]):
    def __init__(self, stack: Stack, variant: str) -> None:
        self.variant, folder = variant, stack.new_folder("api")
        self.log = folder / "log"
        variables = stack.pytorch() | (stack.shim(folder, "watch") if variant == PRELOADED else {})
        environment = stack.environment(variables)
        for name, first in ("PYTHONPATH", SCRIPTS / "python"), ("PATH", stack.build):
            environment[name] = os.pathsep.join(filter(None, [str(first), environment.get(name)]))
        tool = "torch" if variant == THEIRS else "gpushim"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "scripts.bench.api_job", tool],
                cwd=SCRIPTS.parent,
                env=environment | {"TMPDIR": str(folder)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def answer(self) -> list[Sample]:
        assert self.process.stdout
        ready, _, _ = select.select([self.process.stdout], [], [], LIMIT_S)
        if not ready or not (line := self.process.stdout.readline()):
            raise BenchError(f"{self.variant} gave no answer: {last_lines(self.log.read_text())}")
        samples: list[Sample] = json.loads(line)
        return samples

    def ask(self, calls: int) -> list[Sample]:
        assert self.process.stdin
        os.write(self.process.stdin.fileno(), b"%d\n" % calls)
        return self.answer()


def middle(samples: list[Sample], key: str) -> float:
    return statistics.median(sample[key] for sample in samples)


def scope_row(job: Job) -> Row:
    samples = job.ask(0)
    cost = estimates.median([sample["scope_ns"] for sample in samples])
    note = f"`with contextlib.nullcontext(name)` takes {middle(samples, 'empty_ns'):.0f} ns"
    return Row(f"idle scope, {job.variant}", f"{cost.text('.0f')} ns", note=note, data=vars(cost))


def call_row(name: str, ours: list[Sample], theirs: list[Sample]) -> Row:
    pairs = zip(ours, theirs, strict=True)
    ratio = estimates.median([our["wall_ns"] / their["wall_ns"] for our, their in pairs])
    rest_ns = statistics.median(s["wall_ns"] - sum(s[part] for part in PARTS) for s in ours)
    split = [f"{words} {middle(ours, part) / 1e6:.1f}" for part, words in PARTS.items()]
    our_ns, their_ns = middle(ours, "mean_ns"), middle(theirs, "mean_ns")
    note = (
        f"{middle(ours, 'wall_ns') / 1e6:.1f} ms against {middle(theirs, 'wall_ns') / 1e6:.1f}, "
        f"in {len(ours)} pairs; the answers: {our_ns:.0f} and {their_ns:.0f} ns\n"
        f"ours, in ms: {', '.join(split)}, the runs and the rest {rest_ns / 1e6:.1f}"
    )
    verdict = at_most(ratio, TARGET) if abs(our_ns / their_ns - 1) <= AGREEMENT else FAILED
    data = vars(ratio) | {"ours": ours, "theirs": theirs}
    return Row(name, ratio.text(".2f"), str(TARGET), verdict, note, data)


def take_turns(jobs: list[Job]) -> dict[tuple[str, str], list[Sample]]:
    """The nth samples of all variants come from neighbouring turns."""
    samples: dict[tuple[str, str], list[Sample]] = collections.defaultdict(list)
    for number in range(1 + ROUNDS):
        time.sleep(PAUSE_S)
        for job in jobs[:: -1 if number % 2 else 1]:
            first, *others = job.ask(CALLS_A_TURN)
            samples[job.variant, RESTED if number else FIRST].append(first)
            samples[job.variant, NEXT].append({key: middle(others, key) for key in first})
    return samples


def measure(stack: Stack) -> Iterator[Row]:
    if stack.simulated and not stack.has_simulated_pytorch():
        note = "it needs the PyTorch that `make setup` installs"
        yield Row("the Python package", "-", verdict=NOT_MEASURED, note=note)
        return
    with contextlib.ExitStack() as running:
        variants = [ALONE, THEIRS, PRELOADED] * (1 if stack.simulated else 3)
        jobs = [running.enter_context(Job(stack, variant)) for variant in variants]
        for job in jobs:
            job.answer()
        yield from (scope_row(job) for job in jobs[:3] if job.variant != THEIRS)
        samples = take_turns(jobs)
    for variant in ALONE, PRELOADED:
        for when in FIRST, RESTED, NEXT:
            yield call_row(f"{when}, {variant}", samples[variant, when], samples[THEIRS, when])
