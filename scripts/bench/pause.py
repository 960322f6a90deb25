"""The longest pause that a window's edge adds to a launch loop."""

import statistics
from collections.abc import Iterator

from scripts.bench.cycles import Cycles, longest_pause_ms
from scripts.bench.results import FAILED, MET, MISSED, BenchError, Row
from scripts.bench.stack import Stack

LIMIT_MS = 20
# A step takes a little over a millisecond, so CUPTI is gone for about half of each cycle.
CYCLES = Cycles(lead_in=100, period=1200, count=6)


def listed(pauses_ms: list[float]) -> str:
    return " ".join(f"{pause:.1f}" for pause in pauses_ms)


def measure(stack: Stack) -> Iterator[Row]:
    folder, words = stack.new_folder("pause"), ["pauses", str(CYCLES.steps())]
    variables = stack.shim(folder, "watch") | CYCLES.settings() | {"GPUSHIM_STEP_ON": "sync"}
    traced = stack.run(words, variables, 60, folder / "log")["times_ns"]
    bare = stack.run(words, {}, 60)["times_ns"]
    ours, noise = ([longest_pause_ms(c) for c in CYCLES.split(run)] for run in (traced, bare))
    note = (
        f"around each window: {listed(ours)}; the same loop bare: {listed(noise)} (not taken off)\n"
        f"a step takes {statistics.median(bare) / 1e6:.2f} ms"
    )
    verdict = MET if max(ours) <= LIMIT_MS else MISSED
    try:
        CYCLES.check(stack, folder)
        note += "; CUPTI attached and detached for each window"
    except BenchError as error:
        verdict, note = FAILED, f"{note}\n{error}"
    data: dict[str, object] = {"value": max(ours), "windows_ms": ours, "bare_ms": noise}
    yield Row("longest pause", f"{max(ours):.1f} ms", f"{LIMIT_MS}", verdict, note, data)
