"""The commands that compare ranks, on an invented job of many: right, small, fast and linear."""

import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scripts.bench import usage
from scripts.bench.reading import LINEAR_LIMIT, MEMORY_LIMIT_MB, ROUNDS
from scripts.bench.results import MET, MISSED, BenchError, Row
from scripts.bench.stack import Stack
from scripts.bench.usage import Usage

RANKS, EVENTS, TIME_LIMIT = 1024, 100_000, 1.5


@dataclass
class Cluster:
    folder: Path
    ranks: int
    planted: int
    made: dict[str, int]


def stragglers(answer: dict[str, Any], cluster: Cluster) -> list[int]:
    """A reader that left something out would look fast."""
    matched = [rank["collectives"] for rank in answer["ranks"]]
    if matched != [cluster.made["collectives"]] * cluster.ranks:
        raise BenchError(f"the ranks hold {cluster.made}; ranks matched {sorted(set(matched))}")
    return [straggler["rank"] for straggler in answer["stragglers"]]


def odd_ones(answer: dict[str, Any], cluster: Cluster) -> list[int]:
    stuck = sum(rank["state"] == "stuck" for rank in answer["ranks"])
    if stuck != cluster.ranks - 1:
        raise BenchError(f"all ranks but one are stuck; hang found {stuck} of {cluster.ranks}")
    return [rank for group in answer["odd"] for rank in group["ranks"]]


# Each command, and the ranks that its JSON names.
COMMANDS: dict[str, Callable[[dict[str, Any], Cluster], list[int]]] = {
    "ranks": stragglers,
    "hang": odd_ones,
}


def invent(stack: Stack, ranks: int, events: int) -> Cluster:
    folder, planted = stack.new_folder("cluster"), ranks * 2 // 3
    words = ["cluster", str(folder), str(ranks), str(events), str(planted)]
    return Cluster(folder, ranks, planted, stack.run(words, {}, usage.LIMIT_S))


def named_row(stack: Stack, command: str, cluster: Cluster) -> Row:
    output = stack.scratch / "answer.json"
    usage.of_program(stack, [stack.build / "gpushim", command, cluster.folder, "--json"], output)
    named = COMMANDS[command](json.loads(output.read_text()), cluster)
    verdict = MET if named == [cluster.planted] else MISSED
    name = f"{command}, {cluster.ranks:,} ranks"
    note = f"{cluster.made['events'] // cluster.ranks:,} events each"
    return Row(name, f"names {named[:4]}", f"[{cluster.planted}]", verdict, note, {"named": named})


def limit_row(name: str, value: float, limit: float, note: str) -> Row:
    verdict = MET if value <= limit else MISSED
    return Row(f"  {name}", f"{value:.3g}", f"{limit:g}", verdict, note, {"value": value})


def cost_rows(used: Usage, tenth: Usage, reading: Usage, scale: float) -> Iterator[Row]:
    yield limit_row("memory, MB", used.peak_mb, MEMORY_LIMIT_MB, f"{tenth.peak_mb:.0f} for a tenth")
    note = f"{used.wall_s:.2f} s against {reading.wall_s:.2f} s, by the wall clock"
    yield limit_row("time over reading one by one", used.wall_s / reading.wall_s, TIME_LIMIT, note)
    ratio, note = used.cpu_s / reading.cpu_s, f"{used.cpu_s:.2f} s against {reading.cpu_s:.2f} s"
    yield limit_row("the same in CPU time", ratio, TIME_LIMIT, note)
    note, ratio = f"a tenth takes {tenth.cpu_s:.2f} s", used.cpu_s / tenth.cpu_s / scale
    yield limit_row("CPU time a rank, over a tenth's", ratio, LINEAR_LIMIT, note)


def measure(stack: Stack, events: int) -> Iterator[Row]:
    large, tenth = invent(stack, RANKS, events), invent(stack, RANKS // 10, events)
    for command in COMMANDS:
        yield named_row(stack, command, large)
        turns = [(command, large.folder), (command, tenth.folder), ("verify", large.folder)]
        rounds = [[usage.of_gpushim(stack, words) for words in turns] for _ in range(ROUNDS)]
        used, tenth_used, reading = map(usage.typical, zip(*rounds, strict=True))
        yield from cost_rows(used, tenth_used, reading, large.ranks / tenth.ranks)
    shutil.rmtree(large.folder)
