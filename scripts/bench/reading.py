"""How fast, and in how much memory, the command reads our own format."""

import dataclasses
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scripts.bench import usage
from scripts.bench.results import MET, MISSED, Row
from scripts.bench.stack import Stack
from scripts.bench.usage import MB, Usage

EVENTS_TARGET, RATE_TARGET, MEMORY_LIMIT_MB, LINEAR_LIMIT = 100_000_000, 10_000_000, 1024, 1.2
ROUNDS = 3
MIXES = {"launches": "launches alone", "detailed": "with operators, tensors"}
OTHER_COMMANDS = [
    "kernels",
    "kernels --by operator,shape",
    "tree",
    "breakdown",
    "findings",
    "steps",
    "steps --detect",
    "memory",
    "verify",
    "export -f chrome -o -",
]


@dataclass
class Invented:
    path: Path
    events: int

    def millions(self) -> str:
        return f"{self.events / 1e6:.3g} million"


def invent(stack: Stack, mix: str, events: int) -> Invented:
    path = stack.new_folder(mix) / "invented.gpushim"
    made = usage.invent(stack, mix, events, path)
    usage.checked_report(stack, path, made)
    return Invented(path, made["events"])


def rate_row(stack: Stack, mix: str, trace: Invented, used: Usage) -> Row:
    unpacked = [stack.run(["unpack", str(trace.path)], {}, usage.LIMIT_S) for _ in range(ROUNDS)]
    zstd_s = statistics.median(each["cpu_ns"] for each in unpacked) / 1e9
    rate, zstd_rate = trace.events / used.cpu_s, trace.events / zstd_s
    note = (
        f"zstd alone: {zstd_rate / 1e6:.0f} million a second, giving "
        f"{unpacked[0]['raw_bytes'] / MB / zstd_s:.0f} MB/s; {trace.millions()} events of "
        f"{trace.path.stat().st_size / trace.events:.1f} bytes"
    )
    verdict = MET if rate >= RATE_TARGET else MISSED
    data = {"value": rate, "zstd": zstd_rate, "events": trace.events} | dataclasses.asdict(used)
    measured, target = f"{rate / 1e6:.1f} million events a second", f"{RATE_TARGET / 1e6:g}"
    return Row(f"report, {MIXES[mix]}", measured, target, verdict, note, data)


def scaled_verdict(met: bool, trace: Invented) -> str:
    if met and trace.events < EVENTS_TARGET:
        return f"met so far; --events {EVENTS_TARGET} runs the whole target"
    return MET if met else MISSED


def memory_row(large: Invented, used: Usage, tenth_used: Usage) -> Row:
    verdict = scaled_verdict(used.peak_mb < MEMORY_LIMIT_MB, large)
    name, measured = f"  memory for {large.millions()}", f"{used.peak_mb:.0f} MB"
    note = f"{tenth_used.peak_mb:.0f} MB for a tenth"
    return Row(name, measured, str(MEMORY_LIMIT_MB), verdict, note, {"value": used.peak_mb})


def linearity_row(large: Invented, used: Usage, tenth: Invented, tenth_used: Usage) -> Row:
    ratio = (used.cpu_s / large.events) / (tenth_used.cpu_s / tenth.events)
    verdict = scaled_verdict(ratio <= LINEAR_LIMIT, large)
    note = f"{used.cpu_s:.2f} s against {tenth_used.cpu_s:.2f} s"
    name, target = "  time an event, over a tenth's", f"linear ({LINEAR_LIMIT})"
    return Row(name, f"{ratio:.2f}", target, verdict, note, {"value": ratio})


def other_rows(stack: Stack, trace: Invented) -> Iterator[Row]:
    for command in OTHER_COMMANDS:
        used = usage.of_gpushim(stack, [*command.split(), trace.path])
        measured = f"{used.peak_mb:.0f} MB, {used.cpu_s:.1f} s"
        data = {"value": used.peak_mb, "events": trace.events} | dataclasses.asdict(used)
        yield Row(f"  {command}", measured, verdict=f"on {trace.millions()}", data=data)


def measure(stack: Stack, events: int) -> Iterator[Row]:
    for mix in MIXES:
        large, tenth = invent(stack, mix, events), invent(stack, mix, max(1, events // 10))
        rounds = [
            [usage.of_gpushim(stack, ["report", trace.path]) for trace in (large, tenth)]
            for _ in range(ROUNDS)
        ]
        used, tenth_used = map(usage.typical, zip(*rounds, strict=True))
        yield rate_row(stack, mix, large, used)
        yield memory_row(large, used, tenth_used)
        yield linearity_row(large, used, tenth, tenth_used)
        large.path.unlink()
        if mix == "detailed":
            yield from other_rows(stack, tenth)
