"""The timelines' speed, memory and size, side by side with torch.profiler's own export."""

import dataclasses
import json
import re
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from scripts.bench import reading, usage
from scripts.bench.results import MET, MISSED, NOT_MEASURED, BenchError, Row
from scripts.bench.stack import Stack, run_for_json
from scripts.bench.usage import MB, Usage

SPEED_TARGET, SIZE_TARGET, FLAT_LIMIT = 10, 0.2, 1.25
STEPS, ROUNDS = 100, 3
EVENTS, VIEWER_BYTES = 50_000_000, 200 * MB
JOB = Path(__file__).parent / "export_job.py"


def run_job(stack: Stack, added: dict[str, str], *arguments: str) -> float | None:
    """On the simulated stack. It gives the CPU time of torch.profiler's export, if that ran."""
    variables = dataclasses.replace(stack, simulated=True).pytorch()
    command = [sys.executable, str(JOB), str(STEPS), *arguments]
    return run_for_json(command, stack.environment(variables | added), usage.LIMIT_S).get("cpu_s")


def export(stack: Stack, trace: Path, form: str, out: Path, *options: str) -> Usage:
    out.unlink(missing_ok=True)
    return usage.of_gpushim(stack, ["export", trace, "-f", form, "-o", out, *options])


def count_events(path: Path) -> tuple[int, int]:
    """All but the metadata, and the kernels among them."""
    events = json.loads(path.read_text())["traceEvents"]
    return sum(e["ph"] != "M" for e in events), sum(e.get("cat") == "kernel" for e in events)


def speed_row(ours: tuple[int, float], theirs: tuple[int, float]) -> Row:
    """Each is a count of events and a CPU time."""
    our_rate, their_rate = ours[0] / ours[1], theirs[0] / theirs[1]
    ratio = our_rate / their_rate
    note = (
        f"{our_rate / 1e6:.2f} million a second ({ours[0]} in {ours[1]:.3f} s) against "
        f"{their_rate / 1e6:.2f} million ({theirs[0]} in {theirs[1]:.2f} s)"
    )
    name, verdict = "chrome, over torch.profiler", MET if ratio >= SPEED_TARGET else MISSED
    data = {"value": ratio, "ours": our_rate, "theirs": their_rate}
    return Row(name, f"{ratio:.1f} times", str(SPEED_TARGET), verdict, note, data)


def size_row(stack: Stack, name: str, trace: Path, folder: Path) -> Row:
    sizes = []
    for form in ("perfetto", "chrome"):
        export(stack, trace, form, folder / form)
        sizes.append((folder / form).stat().st_size)
        (folder / form).unlink()
    share, note = sizes[0] / sizes[1], f"{sizes[0] / MB:.1f} MB against {sizes[1] / MB:.1f} MB"
    verdict = MET if share <= SIZE_TARGET else MISSED
    name = f"perfetto's size, {name}"
    return Row(
        name, f"{share:.3f} of the JSON's", str(SIZE_TARGET), verdict, note, {"value": share}
    )


def pytorch_rows(stack: Stack) -> Iterator[Row]:
    if not stack.has_simulated_pytorch():
        note = "it needs the PyTorch that `make setup` installs"
        yield Row("chrome, over torch.profiler", "-", verdict=NOT_MEASURED, note=note)
        return
    folder = stack.new_folder("exports")
    ours, theirs, trace = folder / "ours.json", folder / "theirs.json", folder / "trace"
    run_job(stack, stack.shim(folder, "all") | {"GPUSHIM_RECORD": "+ops,+shapes"})
    our_runs, their_times_s = [], []
    for _ in range(ROUNDS):
        theirs.unlink(missing_ok=True)
        their_times_s.append(run_job(stack, {}, str(theirs)) or 0)
        our_runs.append(export(stack, trace, "chrome", ours))
    (our_events, our_kernels), (their_events, their_kernels) = map(count_events, (ours, theirs))
    if our_kernels != their_kernels:
        raise BenchError(f"we exported {our_kernels} kernels, and torch.profiler {their_kernels}")
    our_s = usage.typical(our_runs).cpu_s
    yield speed_row((our_events, our_s), (their_events, statistics.median(their_times_s)))
    yield size_row(stack, "PyTorch", trace, folder)


def memory_row(stack: Stack, form: str, large: reading.Invented, tenth: reading.Invented) -> Row:
    used, tenth_used = (
        usage.of_gpushim(stack, ["export", each.path, "-f", form, "-o", "-"])
        for each in (large, tenth)
    )
    verdict = MET if used.peak_bytes <= FLAT_LIMIT * tenth_used.peak_bytes else MISSED
    note = f"{tenth_used.peak_mb:.0f} MB for a tenth; {used.cpu_s:.1f} s"
    name, target = f"{form}'s memory for {large.millions()}", f"flat ({FLAT_LIMIT})"
    return Row(name, f"{used.peak_mb:.0f} MB", target, verdict, note, {"value": used.peak_mb})


def cut_row(stack: Stack, trace: reading.Invented) -> Row:
    """The file must hold what `report` finds in the steps that its note names."""
    out, found = stack.scratch / "cut.json", stack.scratch / "report.json"
    used = export(stack, trace.path, "chrome", out, "--max-size", str(VIEWER_BYTES))
    size_bytes = out.stat().st_size
    with out.open("rb") as file:
        file.seek(max(0, size_bytes - 4096))
        cut = re.search(r"it has steps (\d+-\d+)", file.read().decode())
    chosen = ["--steps", cut[1]] if cut else []
    usage.of_program(
        stack, [stack.build / "gpushim", "report", trace.path, "--json", *chosen], found
    )
    wanted = json.loads(found.read_text())["ranks"][0]["kernels"]
    if usage.checked_report(stack, out, None)["kernels"] != wanted:
        raise BenchError("the cut export does not hold the kernels of the steps that it names")
    out.unlink()
    note = f"{f'steps {cut[1]}' if cut else 'all of it'}; {used.cpu_s:.1f} s, {used.peak_mb:.0f} MB"
    verdict = MET if size_bytes <= VIEWER_BYTES else MISSED
    name, measured = f"--max-size on {trace.millions()}", f"{size_bytes / MB:.1f} MB"
    return Row(name, measured, str(VIEWER_BYTES // MB), verdict, note, {"value": size_bytes})


def invented_rows(stack: Stack, events: int) -> Iterator[Row]:
    for mix in reading.MIXES:
        small = reading.invent(stack, mix, max(1, events // 100))
        yield size_row(stack, mix, small.path, small.path.parent)
    large, tenth = (reading.invent(stack, "detailed", n) for n in (events, max(1, events // 10)))
    for form in ("chrome", "perfetto"):
        yield memory_row(stack, form, large, tenth)
    yield cut_row(stack, large)
    large.path.unlink()


def measure(stack: Stack, events: int) -> Iterator[Row]:
    yield from pytorch_rows(stack)
    yield from invented_rows(stack, events)
