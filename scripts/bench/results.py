"""A row of the benchmark's table, and how a measurement is judged."""

from dataclasses import dataclass, field
from typing import Any

from scripts.bench.estimates import Estimate

MET, MISSED, FAILED, NOT_MEASURED = "met", "missed", "failed", "not measured"


class BenchError(Exception):
    """A measurement could not be made, or its check showed that it would mislead."""


@dataclass
class Row:
    name: str
    measured: str
    target: str = ""
    verdict: str = ""
    note: str = ""
    data: dict[str, Any] = field(default_factory=dict)

    def text(self) -> str:
        judged = f"target {self.target}: {self.verdict}" if self.target else self.verdict
        lines = [f"  {self.name:<36} {self.measured:<30} {judged}".rstrip()]
        return "\n".join(lines + [f"      {line}" for line in self.note.splitlines()])


def at_most(estimate: Estimate, limit: float) -> str:
    """The value decides; the verdict says so where the interval would allow the other one."""
    verdict = MET if estimate.value <= limit else MISSED
    if estimate.low is None or estimate.high is None or estimate.low <= limit < estimate.high:
        return f"{verdict}, within the noise"
    return verdict
