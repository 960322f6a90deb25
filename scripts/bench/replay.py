"""What tracing loses and what memory it takes, under graph replays at full speed."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scripts.bench.results import MET, MISSED, BenchError, Row
from scripts.bench.stack import Stack, Variables, floor_count, run_for_json

MB = 1 << 20
MEMORY_LIMIT_MB, GROWTH_LIMIT_MB, EVENTS_TARGET = 64, 4, 100_000_000
FLOOR_MOST_EVENTS = 10_000_000
LOSS_KERNELS, STALL_MS, STALL_AFTER_BYTES = 3_000_000, 1000, 64 << 10
# Only the simulated driver reads this. Loss is measured at a real card's pace, memory faster.
REAL_PACE, FAST_PACE = {"SIM_KERNEL_NS": "1000"}, {"SIM_KERNEL_NS": "300"}


def limit_s(kernels: int) -> float:
    return 20 + kernels * 3e-6


def replay(stack: Stack, kernels: int, variables: Variables) -> dict[str, Any]:
    return stack.run(["replays", str(kernels)], variables, limit_s(kernels))


def pace(answer: dict[str, Any]) -> str:
    millions = answer["kernels"] * 1e3 / (answer["end_ns"] - answer["start_ns"])
    return f"{millions:.2f} million a second"


def stall_start_s(mark: Path, answer: dict[str, Any]) -> float:
    """When the stall began, from the first replay. It proves nothing unless replays outlast it."""
    if not mark.exists():
        raise BenchError("the disk never stalled")
    start_ns: int = mark.stat().st_mtime_ns - time.time_ns() + time.monotonic_ns()
    if not answer["start_ns"] <= start_ns <= answer["end_ns"] - STALL_MS * 1_000_000:
        raise BenchError("the disk's stall did not fall wholly within the replays")
    return float(start_ns - answer["start_ns"]) / 1e9


def measure_loss(stack: Stack) -> Iterator[Row]:
    folder = stack.new_folder("loss")
    variables = stack.shim(folder, "all") | REAL_PACE
    variables["LD_PRELOAD"] += f":{stack.build / 'sim/libdisk.so'}"
    variables["SIM_DISK_STALL_MS"] = str(STALL_MS)
    variables["SIM_DISK_STALL_AFTER"] = str(STALL_AFTER_BYTES)
    variables["SIM_DISK_MARK"] = str(folder / "stalled")
    answer = replay(stack, LOSS_KERNELS, variables)
    stalled_s, report = stall_start_s(folder / "stalled", answer), stack.report(folder)
    lost, kernels = report["lost"], report["kernels"]
    note = (
        f"{kernels['count']} of {answer['kernels']} kernels recorded at {pace(answer)}, "
        f"{kernels['untimed']} untimed; the stall began at {stalled_s:.2f} s"
    )
    if lost:
        note += f"\nby cause: {report['lost_by_cause']}"
    exact = lost == 0 and kernels["count"] == answer["kernels"]
    data = {"value": lost, "recorded": kernels["count"], "ran": answer["kernels"]}
    yield Row("records lost", str(lost), "0", MET if exact else MISSED, note, data)


def growth_mb(answer: dict[str, Any]) -> float:
    """The last quarter's highest sample over the second's; the first is for touching the rings."""
    samples: list[int] = answer["resident_bytes"]
    quarter = len(samples) // 4
    return (max(samples[-quarter:]) - max(samples[quarter : 2 * quarter])) / MB


def records_made(stack: Stack, folder: Path, kernels: int) -> tuple[int, int]:
    """Records produced and lost, once it is clear that the shim saw every kernel."""
    command = [str(stack.build / "gpushim"), "verify", str(folder / "trace"), "--json"]
    (file,) = run_for_json(command, None, limit_s(kernels))["files"]
    if file["written"] + file["lost"] < kernels:
        raise BenchError(f"{kernels} kernels ran, but the trace accounts for less: {file}")
    return file["produced"], file["lost"]


def measure_memory(stack: Stack, events: int) -> Iterator[Row]:
    """The floor's run is short. If CUPTI grows later, that counts against us."""
    folder = stack.new_folder("memory")
    floor = replay(stack, min(events, FLOOR_MOST_EVENTS), stack.floor(folder) | FAST_PACE)
    if floor_count(folder) != floor["kernels"]:
        raise BenchError(f"the floor saw {floor_count(folder)} of {floor['kernels']} kernels")
    traced = replay(stack, events, stack.shim(folder, "all") | FAST_PACE)
    produced, lost = records_made(stack, folder, traced["kernels"])

    own_mb = (traced["peak_bytes"] - floor["peak_bytes"]) / MB
    note = (
        f"peak {traced['peak_bytes'] / MB:.1f} MB tracing, {floor['peak_bytes'] / MB:.1f} with "
        f"CUPTI alone; {produced} records, {lost} lost, at {pace(traced)}"
    )
    verdict = MET if own_mb <= MEMORY_LIMIT_MB else MISSED
    data: dict[str, object] = {"value": own_mb, "tracing": traced, "floor": floor}
    yield Row("our own memory", f"{own_mb:.1f} MB", f"{MEMORY_LIMIT_MB}", verdict, note, data)

    growth = growth_mb(traced)
    verdict = MET if growth <= GROWTH_LIMIT_MB else MISSED
    if verdict == MET and events < EVENTS_TARGET:
        verdict = f"met so far; --events {EVENTS_TARGET} runs the whole target"
    note = f"CUPTI alone: {growth_mb(floor):+.1f} MB over {floor['kernels'] / 1e6:g} million"
    name, target = f"growth over {events / 1e6:g} million events", f"flat ({GROWTH_LIMIT_MB} MB)"
    yield Row(name, f"{growth:+.1f} MB", target, verdict, note, {"value": growth, "events": events})
