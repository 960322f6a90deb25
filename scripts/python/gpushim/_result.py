"""What a profile found: the command's answers, as typed values. None means unknown, never 0."""

import dataclasses
import html
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from ._display import Grid, Table, duration, printable, size
from ._recording import Recording

Record = TypeVar("Record")
Answer = dict[str, Any]


def _filled(kind: type[Record], answer: Answer, **others: Any) -> Record:
    """Fields are named as the command's keys are."""
    names = [each.name for each in dataclasses.fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: answer[name] for name in names if name not in others}, **others)


@dataclass(frozen=True)
class Times:
    """`gpu_ns` sums the GPU work that was launched, and `span_ns` runs from its start to its end.
    The `self_` times leave out the scopes inside."""

    host_ns: int | None
    gpu_ns: int | None
    span_ns: int | None
    self_host_ns: int | None
    self_gpu_ns: int | None
    self_span_ns: int | None


@dataclass(frozen=True)
class Node:
    """A row of the tree: a phase, scope, module or operator."""

    name: str
    kind: str
    path: str | None
    calls: int | None
    launched: int | None
    total: Times
    per_call: Times
    per_step: Times
    children: list["Node"] = field(repr=False)


@dataclass(frozen=True)
class Kernel:
    name: str
    count: int
    total_ns: int | None
    mean_ns: int | None
    median_ns: int | None
    min_ns: int | None
    max_ns: int | None
    share_percent: float | None


@dataclass(frozen=True)
class Memory:
    """Peaks while recording. They are the framework's if `framework`, and else those of CUDA's
    allocations. With `at_most` they are only upper bounds."""

    peak_allocated_bytes: int | None
    peak_reserved_bytes: int | None
    framework: bool
    at_most: bool

    def _rows(self) -> Grid:
        bound = ", at most" if self.at_most else ""
        return [
            [size(self.peak_allocated_bytes), f"peak allocated{bound}"],
            [size(self.peak_reserved_bytes), f"peak reserved{bound}"],
        ]


def nodes_of(answer: Answer) -> list[Node]:
    """Every row of `tree --json`, each with its children."""
    nodes: list[Node] = []
    for row in answer["scopes"]:
        means = {name: _filled(Times, row[name]) for name in ("per_call", "per_step")}
        nodes.append(_filled(Node, row, total=_filled(Times, row), children=[], **means))
        if row["parent"] is not None:
            nodes[row["parent"]].children.append(nodes[-1])
    return nodes


@dataclass(frozen=True, repr=False, eq=False)
class Profile:
    """The fields are read as the recording ends. The methods that ask the command read the trace
    again."""

    steps: int
    mean_step_ns: int | None
    gpu_busy_ns: int | None
    tree: list[Node]
    tree_text: str
    scopes: list[Node]
    kernels: list[Kernel]
    memory: Memory
    notes: list[str]
    _kernels_text: str
    _recording: Recording

    def scope(self, name: str) -> Node:
        """The one of `scopes` with this path, as in "step > forward", or else with this name."""
        by_path = [node for node in self.scopes if node.path == name]
        found = by_path or [node for node in self.scopes if node.name == name]
        if len(found) == 1:
            return found[0]
        paths = ", ".join(repr(node.path) for node in (found or self.scopes)[:20]) or "none"
        raise KeyError(f"{len(found) or 'no'} scopes are named {name!r}; there are: {paths}")

    def export(self, path: str | os.PathLike[str], format: str = "chrome", *options: str) -> Path:
        """As `gpushim export -f FORMAT -o PATH OPTIONS`."""
        self.text("export", "--format", format, "--output", path, *options)
        return Path(path)

    def ask(self, command: str, *options: str) -> dict[str, Any]:
        """What `gpushim COMMAND --json OPTIONS` says of this profile."""
        return self._recording.ask(command, *options)

    def text(self, command: str, *options: str | os.PathLike[str]) -> str:
        """What `gpushim COMMAND OPTIONS` prints of this profile."""
        return self._recording.text(command, *options)

    def __repr__(self) -> str:
        return f"{self._totals()}\n\n{self._details()}"

    def _repr_html_(self) -> str:
        return f"<div>{self._totals()._repr_html_()}<pre>{html.escape(self._details())}</pre></div>"

    def _totals(self) -> Table:
        return Table(
            ["", "profile"],
            [str(self.steps), "steps"],
            [duration(self.mean_step_ns), "mean step, on the host"],
            [duration(self.gpu_busy_ns), "GPU busy, in all"],
            *self.memory._rows(),
        )

    def _details(self) -> str:
        tables = f"{self.tree_text}\n{self._kernels_text}"
        shown = " ".join(tables.split())
        notes = [f"Note     {printable(note)}" for note in self.notes if note not in shown]
        return "\n".join([tables.rstrip(), *notes])


def read(recording: Recording, notes: list[str]) -> Profile:
    whole = recording.ask("report")
    (report,) = whole["ranks"]
    split = recording.ask("tree")
    has_phases = any(row["kind"] == "phase" for row in split["scopes"])
    unsplit = recording.ask("tree", "--no-phases") if has_phases else split
    tops = [row["parent"] is None for row in split["scopes"]]
    steps = report["steps"]["traced"]
    return Profile(
        steps=steps["count"],
        mean_step_ns=steps["mean_ns"],
        gpu_busy_ns=report["gpu"]["busy_ns"],
        tree=[node for node, top in zip(nodes_of(split), tops, strict=True) if top],
        tree_text=recording.text("tree"),
        scopes=[node for node in nodes_of(unsplit) if node.path is not None],
        kernels=[_filled(Kernel, row) for row in recording.ask("kernels")["kernels"]],
        memory=_filled(Memory, report["memory"], at_most=report["memory"]["peak_from_samples"]),
        notes=[*notes, *whole["notes"]],
        _kernels_text=recording.text("kernels", "--top", "10"),
        _recording=recording,
    )
