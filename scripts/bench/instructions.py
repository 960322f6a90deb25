"""The instructions that the shim adds to a job's thread on each hot path, counted by callgrind."""

import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scripts.bench.launch_cost import INSTANT
from scripts.bench.results import NOT_MEASURED, BenchError, Row
from scripts.bench.stack import Stack, Variables, run_for_json

# Both are whole rounds of the program's tensors.
WARM_UP, COUNT = 1024, 4096
TENSORS_PEAK_BYTES = 64 * 512
CALLGRIND = ["valgrind", "--tool=callgrind", "--toggle-collect=counted", "--compress-strings=no"]
SHIM = "libgpushim.so"


@dataclass(frozen=True)
class Run:
    path: str  # of hot_paths.c
    loads: str = "nothing"  # or `floor`, or a value of GPUSHIM_CAPTURE
    record: str = ""


# Each is a run, less another.
PATHS = {
    "a watched launch": (Run("launch", "watch"), Run("launch")),
    "a traced launch": (Run("launch", "all"), Run("launch", "floor")),
    "a watched tensor event": (Run("tensor", "watch"), Run("tensor")),
    "a traced tensor event": (Run("tensor", "all"), Run("tensor")),
    "a stack": (Run("launch", "all", "+stacks"), Run("launch", "all")),
    "a watched NVTX range": (Run("range", "watch"), Run("range")),
    "a traced NVTX range": (Run("range", "all"), Run("range")),
}


def by_object(profile: str) -> Counter[str]:
    """Each file's own instructions. The line after `calls=` repeats those of the callee."""
    counts: Counter[str] = Counter()
    current = previous = ""
    for line in profile.splitlines():
        if line.startswith("ob="):
            current = line.removeprefix("ob=")
        elif line.startswith(tuple("0123456789+-*")) and not previous.startswith("calls="):
            counts[current] += sum(map(int, line.split()[1:2]))
        previous = line
    return counts


def check(stack: Stack, folder: Path, run: Run) -> None:
    """A path that dropped its events, or never met them, would look short."""
    report, made, traced = stack.report(folder), WARM_UP + COUNT, run.loads == "all"
    if any(report["lost_by_cause"].values()):
        raise BenchError(f"{run} lost events: {report['lost_by_cause']}")
    launches = 1 + made * (run.path == "launch")
    pairs = {
        "launches": (report["launches"]["total"], launches),
        "kernels": (report["kernels"]["count"] or 0, launches * traced),
    }
    if run.path == "range" and traced:
        pairs["ranges"] = (report["ranges"]["count"], made)
    if run.path == "tensor":
        pairs["bytes at the peak"] = (report["memory"]["peak_allocated_bytes"], TENSORS_PEAK_BYTES)
    if run.record:
        rows = stack.ask(folder, ["kernels", "--by", "stack"])["kernels"]
        pairs["stacks"] = (sum(row["count"] for row in rows if row["stack"]), launches)
    for what, (found, wanted) in pairs.items():
        if found != wanted:
            raise BenchError(f"{run} recorded {found} {what}, not {wanted}")


def count(stack: Stack, run: Run) -> Counter[str]:
    """By file name, without the simulated libraries."""
    folder, with_shim = stack.new_folder("instructions"), run.loads in ("watch", "all")
    variables: Variables = stack.floor(folder) if run.loads == "floor" else {}
    if with_shim:
        variables = stack.shim(folder, run.loads) | {"GPUSHIM_RECORD": run.record}
    command = [*CALLGRIND, f"--callgrind-out-file={folder / 'profile'}"]
    command += [str(stack.build / "bench/hot_paths"), run.path, str(WARM_UP), str(COUNT)]
    command += [str(stack.build / "scenarios/libc10.so")]
    run_for_json(command, stack.environment(variables | INSTANT), 120, folder / "log")
    counts: Counter[str] = Counter()
    for name, instructions in by_object((folder / "profile").read_text()).items():
        if Path(name).parent != (stack.build / "sim").resolve():
            counts[Path(name).name] += instructions
    if not counts[SHIM if with_shim else "hot_paths"]:
        raise BenchError(f"callgrind counted nothing for {run}")
    if with_shim:
        check(stack, folder, run)
    return counts


def has_valgrind(stack: Stack) -> bool:
    if not shutil.which("valgrind"):
        command = [str(Path(__file__).parents[1] / "setup/setup.sh"), "install", "instructions"]
        subprocess.run(command, env=os.environ | {"BUILD": str(stack.build)}, check=False)
    return bool(shutil.which("valgrind"))


def measure(stack: Stack) -> Iterator[Row]:
    if not has_valgrind(stack):
        yield Row("instructions", "-", verdict=NOT_MEASURED, note="valgrind could not be installed")
        return
    counted: dict[Run, Counter[str]] = {}
    for name, runs in PATHS.items():
        counted |= {run: count(stack, run) for run in runs if run not in counted}
        ours, base = (counted[run] for run in runs)
        added, own = (ours.total() - base.total()) / COUNT, (ours[SHIM] - base[SHIM]) / COUNT
        data = {"value": added, "in_shim": own}
        yield Row(
            name, f"{added:.0f} instructions", note=f"{own:.0f} in the shim itself", data=data
        )
