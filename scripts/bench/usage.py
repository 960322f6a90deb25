"""The time and memory that a command takes."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scripts.bench.results import BenchError
from scripts.bench.stack import Stack

MB = 1 << 20
LIMIT_S = 1800


@dataclass(frozen=True)
class Usage:
    wall_s: float
    cpu_s: float
    peak_bytes: int

    @property
    def peak_mb(self) -> float:
        return self.peak_bytes / MB


def typical(runs: Sequence[Usage]) -> Usage:
    """The median times, and the highest peak."""
    return Usage(
        statistics.median(run.wall_s for run in runs),
        statistics.median(run.cpu_s for run in runs),
        max(run.peak_bytes for run in runs),
    )


def of_program(stack: Stack, command: Sequence[str | Path], output: Path) -> Usage:
    return Usage(**stack.run(["usage", str(output), *map(str, command)], {}, LIMIT_S))


def of_gpushim(stack: Stack, words: Sequence[str | Path]) -> Usage:
    return of_program(stack, [stack.build / "gpushim", *words], Path("/dev/null"))


def invent(stack: Stack, form: str, records: int, path: Path) -> dict[str, int]:
    """Writes a trace, and gives the counts of what is in it."""
    return stack.run(["invent", form, str(records), str(path)], {}, LIMIT_S)


def checked_report(stack: Stack, path: Path, made: dict[str, int] | None) -> dict[str, Any]:
    """A reader that left something out would look fast."""
    output = stack.scratch / "report.json"
    of_program(stack, [stack.build / "gpushim", "report", path, "--json"], output)
    rank: dict[str, Any] = json.loads(output.read_text())["ranks"][0]
    found = {"kernels": rank["kernels"]["count"], "kernel_ns": rank["kernels"]["total_ns"]}
    found["steps"] = rank["steps"]["count"]
    if not rank["complete"]:
        raise BenchError(f"report calls {path.name} incomplete")
    if made and (not found.items() <= made.items() or rank["kernels"]["without_launch"]):
        raise BenchError(f"{path.name} holds {made}, each kernel launched; report found {rank}")
    return rank
