"""Made-up jobs with noise like a real one's. Run as a module, it measures `diff`'s error rates."""

import math
import random
import subprocess
import sys
import tempfile
from collections import Counter
from json import loads
from pathlib import Path

from tests.command.cli import PLAIN, ask
from tests.command.scoped import Scoped
from tests.command.traces import MIB, MS, US
from tests.paths import REPO

KERNELS = {"gemm": 300 * US, "relu": 100 * US}
TENSORS = 8


def factors(seed, spread, correlation, stalls=0.0):
    """Log-normal, and like its predecessor; now and then a stall of up to four steps."""
    dice = random.Random(seed)
    level = dice.gauss(0, spread)
    while True:
        level = correlation * level + dice.gauss(0, spread * math.sqrt(1 - correlation**2))
        yield math.exp(level) + (dice.uniform(1, 4) if dice.random() < stalls else 0)


class Job(Scoped):
    """Steps follow each other. Each traced stretch is a window, and each kernel has a scope."""

    def __init__(self, folder, seed=0, spread=0.0, correlation=0.6, stalls=0.0, **options):
        super().__init__(folder, **{"capture": "watch", "step_source": "nvtx", **options})
        self.now, self.number, self.windows = 0, 0, 0
        self.noise = factors(seed, spread, correlation, stalls)
        self.clock = factors(f"{seed} clock", spread / 4, correlation)
        self.jitter = factors(f"{seed} jitter", spread / 2, 0)

    def steps(self, count, step=10 * MS, kernels=None, peak=100 * MIB, record=0, **fields):
        start = self.now
        for _ in range(count):
            duration, clock = round(step * next(self.noise)), next(self.clock)
            flags = fields.get("flags", TENSORS | (kernels is not None))
            sizes = {"peak_allocated_bytes": peak, "peak_reserved_bytes": 2 * peak}
            own = {**fields, "flags": flags, "launches": len(kernels or KERNELS), **sizes}
            self.step(self.number, self.now, duration, **own)
            for place, (name, time) in enumerate((kernels or {}).items()):
                at = self.now + (place + 1) * 20 * US
                self.work(at, at + US, round(time * clock * next(self.jitter)), name)
                self.scope(at - US, at + 9 * US, f"layer_{'abcdefghijklmnopqrst'[place]}")
            self.now, self.number = self.now + duration, self.number + 1
        if kernels is not None:
            self.windows += 1
            self.window(start, self.now, self.windows, record=record)
        return self

    def done(self):
        return self.end(self.now + 1000 * MS).write().path


def trials(folder, runs, steps, slower=1.0, traced=False, **noise):
    """Each of `runs` runs against five others, all with their own noise and a slow first step."""
    paths = {}
    for factor in {1.0, slower}:
        kernels = {f"k{i}": 50 * US * (factor if i == 0 else 1) for i in range(20)}
        jobs = [Job(folder, f"{factor} {seed}", **noise).steps(1, 80 * MS) for seed in range(runs)]
        paths[factor] = [
            job.steps(steps, 10 * MS * factor, kernels if traced else None).done() for job in jobs
        ]
    for first in range(runs):
        for second in range(first + 1, first + 6):
            pair = paths[1.0][first], paths[slower][second % runs]
            command = [PLAIN, "diff", *pair, "--fail-over", "5%", "--json"]
            yield loads(subprocess.run(command, capture_output=True, check=False).stdout)


def changed(rows):
    return {row["name"] for row in rows if row["verdict"] in VERDICTS}


VERDICTS = {"added", "removed", "slower", "faster", "more_calls", "fewer_calls"}


def rates(answers):
    counts, total = Counter(), 0
    for answer in answers:
        total += 1
        counts[answer["stages"][0]["median_ns"]["verdict"]] += 1
        counts[answer["gate"]["outcome"]] += 1
        counts["k0"] += "k0" in changed(answer["kernels"])
        counts["other kernels"] += bool(changed(answer["kernels"]) - {"k0"})
    return Counter({key: count / total for key, count in counts.items()})


def made_rates(runs):
    print("steps correlation slower: shares of", 5 * runs, "pairs")
    cases = [(steps, rho, False) for steps in (10, 100, 1000) for rho in (0.5, 0.9)]
    for steps, rho, traced in [*cases, (1000, 0.99, False), (5, 0.5, True), (30, 0.5, True)]:
        for slower in (1.0, 1.1):
            with tempfile.TemporaryDirectory() as folder:
                noise = {"spread": 0.03, "correlation": rho, "stalls": 0.01}
                found = rates(trials(Path(folder), runs, steps, slower, traced, **noise))
            shares = ", ".join(f"{key} {found[key]:.1%}" for key in sorted(found) if found[key])
            print(steps, rho, f"{slower}{' traced' * traced}: {shares}", flush=True)


def halves(path):
    """Of the steps of the job's most common stage."""
    (rank,) = ask("steps", path, "--detect")["ranks"]
    ((stage, _),) = Counter(step["stage"] for step in rank["steps"]).most_common(1)
    numbers = [step["step"] for step in rank["steps"] if step["stage"] == stage]
    middle = numbers[(len(numbers) + 1) // 2]
    parts = "--steps-a", f"0-{middle - 1}", "--steps-b", f"{middle}-"
    return ask("diff", path, *parts, "--detect", *(["--stage", stage] if stage else []))


def real_rates():
    recorded = sorted(REPO.glob("tests/detector/recorded/*/job.gpushim"))
    for path in [REPO / "tests/command/traces/v1-training.gpushim", *recorded]:
        answer = halves(path)
        time = answer["stages"][0]["median_ns"]
        print(path.parent.name, f"{time['percent']}%", time["verdict"], end="; ")
        print(len(changed(answer["kernels"])), "of", len(answer["kernels"]), "kernels changed")


if __name__ == "__main__":
    real_rates()
    made_rates(int(sys.argv[1]) if sys.argv[1:] else 100)
