"""Measures gpushim against its targets. Exits 1 if one is missed or a measurement fails."""

import argparse
import dataclasses
import functools
import json
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from scripts.bench import (
    api,
    exports,
    instructions,
    launch_cost,
    machine,
    many_ranks,
    page,
    pause,
    periodic,
    reading,
    reading_json,
    replay,
    sampling,
    startup,
    step_time,
    table,
    variants,
    waves,
    whole_run,
)
from scripts.bench.estimates import Estimate
from scripts.bench.jobs import JOBS, TRAINING, Job
from scripts.bench.results import FAILED, MET, MISSED, NOT_MEASURED, BenchError, Row
from scripts.bench.stack import Stack

PARTS = ["launch", "pause", "loss", "memory", "size", *variants.OF_PART, "nccl", "periodic", "api"]
PARTS += ["startup", "sampling", "estimate"]
READING_PARTS = ["reading", "reading-json", "reading-native", "exports", "ranks", "page"]
READING_PARTS += ["instructions"]
MOST_PROCESSES = 8

# A title, the method in a line, and what measures it.
Section = tuple[str, str, Callable[[], Iterator[Row]]]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text)


def job_list(text: str) -> list[Job]:
    known, names = [job.name for job in JOBS], text.split(",")
    if unknown := [name for name in names if name not in known]:
        raise argparse.ArgumentTypeError(f"'{unknown[0]}' is none of {', '.join(known)}")
    return [job for job in JOBS if job.name in names]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts.bench", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="+", choices=PARTS + READING_PARTS)
    add("--build", type=Path, default=Path("build"))
    add("--stack", choices=["gpu", "simulated", "all"], default="all", help="all that there are")
    add("--json", type=Path, help="for all rows and raw step times (default: BUILD/bench.json)")
    add("--seconds", type=positive, default=75, help="of turns for each job, over all waves")
    add("--jobs", type=job_list, help="with commas (default: all for table, else training)")
    add("--turn-steps", type=positive, help="timed steps in a turn (2 to 35, by the job)")
    add("--drop-steps", type=natural, default=0, help="untimed steps before those")
    add("--starts", type=natural, default=3, help="of each variant, for start-up time")
    add("--rehearse", action="store_true", help="run the jobs on the simulated stack too")
    add("--waves", type=positive, default=3, help="sets of processes, one after another")
    add("--processes", type=positive, help="a variant and wave (default: 8, if they fit)")
    add("--windows", type=positive, default=15, help="for periodic; each takes 160 steps")
    add("--events", type=positive, help="default: 100 million; for memory on a GPU, 10")
    add("--trace", type=Path, action="append", default=[], help="torch.profiler JSON, for reading")
    add("--keep", type=Path, help="a folder in which to leave the traces and logs")
    options = parser.parse_args()
    options.jobs = options.jobs or (JOBS if "table" in options.parts else [TRAINING])
    return options


def processes_that_fit(parts: list[str], jobs: list[Job]) -> int:
    free = machine.ask_gpu("memory.free")
    if not free or not free[0].isdecimal():
        return 1
    players = variants.taking_turns(parts)
    peers = sum(variant.peer for variant in players)
    room = int(free[0]) // max(job.gpu_mib for job in jobs)
    spare = room - peers * waves.PEER_PROCESSES - len(jobs)
    return max(1, min(MOST_PROCESSES, spare // max(1, len(players) - peers)))


def plan_of(options: argparse.Namespace) -> waves.Plan:
    return waves.Plan(
        options.jobs,
        variants.taking_turns(options.parts),
        options.processes or processes_that_fit(options.parts, options.jobs),
        options.waves,
        options.seconds,
        options.turn_steps,
        options.drop_steps,
        sizes=bool({"size", "table"} & set(options.parts)),
        table="table" in options.parts,
    )


def nccl_plan(options: argparse.Namespace) -> waves.Plan:
    """Under DDP it is another job, with bare processes of its own."""
    return dataclasses.replace(
        plan_of(options),
        jobs=[TRAINING],
        variants=[*variants.CONTROLS, variants.WITH_NCCL],
        # NCCL's kernels and buffers take memory too, so room is left as for more variants.
        processes=options.processes or processes_that_fit(["watching", "detail"], [TRAINING]),
        sizes=False,
        table=False,
        settings={"BENCH_DDP": "1", "NCCL_SOCKET_IFNAME": "lo"},
    )


def on_gpu(stack: Stack, rehearse: bool, name: str, rows: Iterator[Row]) -> Iterator[Row]:
    """In a rehearsal only the checks count, since simulated times say nothing of a GPU's."""
    if stack.simulated and not rehearse:
        yield Row(name, "-", verdict=NOT_MEASURED, note="it needs a GPU")
        return
    for row in rows:
        if stack.simulated and row.verdict.startswith((MET, MISSED)):
            row.target = row.verdict = ""
        yield row


def periodic_rows(stack: Stack, windows: int, earlier: list[Row]) -> Iterator[Row]:
    watching = None
    for row in earlier:
        if row.name == variants.WATCHING.name and row.verdict != FAILED:
            watching = Estimate(row.data["value"], row.data["low"], row.data["high"])
    yield from periodic.measure(stack, windows, watching)


def sections(stack: Stack, options: argparse.Namespace, earlier: list[Row]) -> Iterator[Section]:
    events = options.events or (replay.EVENTS_TARGET if stack.simulated else 10_000_000)
    gpu_only = functools.partial(on_gpu, stack, options.rehearse)
    if "launch" in options.parts:
        method = "median of paired bursts in one watched process, hooked minus unhooked"
        yield "launch", method, lambda: launch_cost.measure(stack)
    if "pause" in options.parts:
        method = "a launch loop's longest step around each window, less its median step"
        yield "pause", method, lambda: pause.measure(stack)
    if "loss" in options.parts:
        method = "graph replays at full speed, the default buffer, the disk stalled for 1 s"
        yield "loss", method, lambda: replay.measure_loss(stack)
    if "memory" in options.parts:
        method = "resident memory over graph replays, tracing against CUPTI's kernel records alone"
        yield "memory", method, lambda: replay.measure_memory(stack, events)
    if {"size", *variants.OF_PART} & set(options.parts):
        method = "step time over bare; turns paired with their neighbours; 95% intervals"
        steps = step_time.measure(stack, plan_of(options))
        yield "training", method, lambda: gpu_only("step time and file size", steps)
    if {"table", "startup"} & set(options.parts) and options.starts:
        method = "wall time from exec to the end of the fourth step, one process at a time"
        starts = startup.measure(stack, options.jobs[0], options.starts)
        yield "start-up", method, lambda: gpu_only("added start-up time", starts)
    if "nccl" in options.parts:
        method = "the same job under DDP, with NCCL at one rank, over that job bare; paired turns"
        under_ddp = step_time.measure(stack, nccl_plan(options))
        yield "nccl", method, lambda: gpu_only(variants.WITH_NCCL.name, under_ddp)
    if "periodic" in options.parts:
        method = "one training process that never pauses, with automatic steps and repeated windows"
        windows = periodic_rows(stack, options.windows, earlier)
        yield "periodic", method, lambda: gpu_only("repeated windows", windows)
    if "sampling" in options.parts:
        method = "kernel times from CUDA events on 1 launch in 13, against CUPTI's records"
        yield "sampling", method, lambda: gpu_only("sampling", sampling.measure(stack))
    if "estimate" in options.parts:
        method = "`kernels --estimate` on sparse windows, against another process's full trace"
        yield "estimate", method, lambda: gpu_only("estimated totals", whole_run.measure(stack))
    if "api" in options.parts:
        method = "wall time of bench_kernels over torch.profiler's, in processes that take turns"
        yield "api", method, lambda: api.measure(stack)


def reading_sections(stack: Stack, options: argparse.Namespace) -> Iterator[Section]:
    if {"reading", "reading-json"} & set(options.parts):
        method = "report against HTA's load and temporal breakdown; CPU time, less HTA's imports"
        yield "reading JSON", method, lambda: reading_json.measure(stack, options.trace)
    if {"reading", "reading-native"} & set(options.parts):
        method = "CPU time and peak resident memory, on the traces of an invented training job"
        events = options.events or reading.EVENTS_TARGET
        yield "reading our format", method, lambda: reading.measure(stack, events)
    if "exports" in options.parts:
        method = "CPU time, on real PyTorch over the simulated stack; and an invented training job"
        yield "exports", method, lambda: exports.measure(stack, options.events or exports.EVENTS)
    if "ranks" in options.parts:
        method = "an invented job; against `verify`, which only decodes its files, one by one"
        yield "ranks", method, lambda: many_ranks.measure(stack, many_ranks.EVENTS)
    if "instructions" in options.parts:
        method = "callgrind on the SIMULATED stack: the calling thread's, less a run without it"
        simulated = dataclasses.replace(stack, simulated=True)
        yield "instructions", method, lambda: instructions.measure(simulated)
    if "page" in options.parts:
        method = "report --html on an invented job; wall time in Chromium, which has no GPU"
        yield "the page", method, lambda: page.measure(stack, options.events or page.EVENTS)


def run_section(title: str, measure: Callable[[], Iterator[Row]]) -> list[Row]:
    rows = []
    try:
        for row in measure():
            print(row.text())
            rows.append(row)
    except (BenchError, OSError, KeyError, ValueError) as error:
        note = str(error) if isinstance(error, BenchError) else repr(error)
        rows.append(Row(title, "-", verdict=FAILED, note=note))
        print(rows[-1].text())
    return rows


def choose_stacks(choice: str) -> dict[str, bool]:
    """Each stack's description, and whether it is simulated."""
    gpu = None if choice == "simulated" else machine.ask_gpu("name,driver_version")
    if choice == "gpu" and not gpu:
        sys.exit("--stack gpu: nvidia-smi finds no GPU")
    stacks = {f"{gpu[0]}, driver {gpu[1]}": False} if gpu else {}
    if choice != "gpu":
        stacks["the SIMULATED CUDA stack (no GPU is measured)"] = True
    return stacks


def places(
    options: argparse.Namespace, scratch: Path, earlier: list[Row]
) -> Iterator[tuple[str, Stack, Iterator[Section]]]:
    """Each stack with its description and its sections. Reading needs none, and runs once."""
    if set(PARTS) & set(options.parts):
        for card, simulated in choose_stacks(options.stack).items():
            stack = Stack(options.build.resolve(), scratch.resolve(), simulated)
            yield card, stack, sections(stack, options, earlier)
    if set(READING_PARTS) & set(options.parts):
        stack = Stack(options.build.resolve(), scratch.resolve(), False)
        yield "the processor alone", stack, reading_sections(stack, options)


def run(options: argparse.Namespace, scratch: Path) -> list[Row]:
    rows: list[Row] = []
    document: list[dict[str, object]] = []
    path = options.json or options.build / "bench.json"
    for card, stack, its_sections in places(options, scratch, rows):
        print(f"\nOn {card}; {machine.processor()}")
        for_table: list[Row] = []
        for title, method, measure in its_sections:
            print(f"{title}: {method}")
            start = time.monotonic()
            found = run_section(title, measure)
            print(f"  ({time.monotonic() - start:.0f} s)")
            where = {"card": card, "processor": machine.processor(), "simulated": stack.simulated}
            document += [where | {"method": method} | dataclasses.asdict(row) for row in found]
            path.write_text(json.dumps({"rows": document}) + "\n")
            rows += found
            for_table += found if title in ("training", "start-up") else []
        if "table" in options.parts and (laid_out := table.text(for_table)):
            print(f"\n{laid_out}")
    print(f"\nThe rows are also in {path}.")
    return rows


def main() -> int:
    options = parse_arguments()
    # The jobs are in process groups of their own, and must be ended on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="gpushim-bench-") as scratch:
        rows = run(options, options.keep or Path(scratch))
    return int(any(row.verdict.startswith((MISSED, FAILED)) for row in rows))


if __name__ == "__main__":
    sys.exit(main())
