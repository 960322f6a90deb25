"""`report` on torch.profiler's JSON, side by side with HolisticTraceAnalysis (HTA)."""

import dataclasses
import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scripts.bench import usage
from scripts.bench.results import MET, MISSED, BenchError, Row
from scripts.bench.stack import Stack
from scripts.bench.usage import MB, Usage

SPEED_TARGET, MEMORY_TARGET = 20, 0.1
INVENTED_RECORDS, ROUNDS = 400_000, 3
HERE = Path(__file__).parent


@dataclass
class HtaRun:
    whole: Usage
    after_imports: Usage


def install_hta(stack: Stack) -> Path:
    """The Python of an environment that has it."""
    command = [str(HERE.parent / "setup/fetch.sh"), "hta"]
    if subprocess.run(command, env=os.environ | {"BUILD": str(stack.build)}).returncode != 0:
        raise BenchError("HTA could not be installed")
    return stack.build / "hta/bin/python"


def run_hta(stack: Stack, python: Path, path: Path) -> HtaRun:
    output = stack.scratch / "hta.json"
    whole = usage.of_program(stack, [python, "-I", HERE / "hta_worker.py", path], output)
    answer = json.loads(output.read_text().splitlines()[-1])
    if not answer["compute_us"] > 0:
        raise BenchError(f"HTA finds no compute time in {path.name}")
    added_bytes = whole.peak_bytes - answer["imported_bytes"]
    return HtaRun(whole, Usage(answer["wall_s"], answer["cpu_s"], added_bytes))


def speed_row(ours: Usage, hta: HtaRun) -> Row:
    ratio = hta.after_imports.cpu_s / ours.cpu_s
    note = (
        f"{ours.cpu_s:.3f} s against {hta.after_imports.cpu_s:.2f} s; by the wall clock "
        f"{hta.after_imports.wall_s / ours.wall_s:.1f} times; with HTA's start and imports "
        f"{hta.whole.cpu_s / ours.cpu_s:.1f} times"
    )
    verdict = MET if ratio >= SPEED_TARGET else MISSED
    data = {"value": ratio, "ours": dataclasses.asdict(ours), "hta": dataclasses.asdict(hta)}
    return Row("  speed over HTA's", f"{ratio:.1f} times", str(SPEED_TARGET), verdict, note, data)


def memory_row(ours: Usage, hta: HtaRun) -> Row:
    share = ours.peak_bytes / hta.whole.peak_bytes
    note = (
        f"{ours.peak_mb:.1f} MB against {hta.whole.peak_mb:.0f} MB, of which "
        f"{hta.after_imports.peak_mb:.0f} came after HTA's imports"
    )
    verdict = MET if share <= MEMORY_TARGET else MISSED
    name = "  memory over HTA's"
    return Row(name, f"{share:.3f}", str(MEMORY_TARGET), verdict, note, {"value": share})


def compare(stack: Stack, python: Path, path: Path, made: dict[str, int] | None) -> Iterator[Row]:
    kernels = usage.checked_report(stack, path, made)["kernels"]["count"]
    if not kernels:
        raise BenchError(f"report finds no kernel in {path}")
    measured = f"{path.stat().st_size / MB:.1f} MB, {kernels} kernels"
    yield Row(path.name if made else f"{path.parent.name}/{path.name}", measured)
    our_runs, hta_runs = [], []
    for _ in range(ROUNDS):
        our_runs.append(usage.of_gpushim(stack, ["report", path]))
        hta_runs.append(run_hta(stack, python, path))
    hta = HtaRun(
        usage.typical([run.whole for run in hta_runs]),
        usage.typical([run.after_imports for run in hta_runs]),
    )
    yield speed_row(usage.typical(our_runs), hta)
    yield memory_row(usage.typical(our_runs), hta)


def measure(stack: Stack, paths: list[Path]) -> Iterator[Row]:
    python = install_hta(stack)
    for path in paths:
        yield from compare(stack, python, path.resolve(), None)
    if not paths:
        path = stack.new_folder("kineto") / "invented.json"
        yield from compare(
            stack, python, path, usage.invent(stack, "kineto", INVENTED_RECORDS, path)
        )
