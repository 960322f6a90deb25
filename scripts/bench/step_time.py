"""The training job's step time under each variant, and the size of its trace."""

import dataclasses
import statistics
import time
from collections.abc import Callable, Iterator, Sequence

from scripts.bench import estimates
from scripts.bench.estimates import Estimate
from scripts.bench.results import FAILED, MET, MISSED, NOT_MEASURED, BenchError, Row, at_most
from scripts.bench.stack import Stack, floor_count, trace_bytes
from scripts.bench.turns import STEPS_A_TURN, Pool
from scripts.bench.worker import Variant, Worker

BARE, BARE_AGAIN = Variant("bare"), Variant("bare again")
WATCHING = Variant("watching", "watch")
AFTER = Variant("after a window", "watch", "after_window")
TRACING = Variant("tracing", "all")
FLOOR = Variant("CUPTI alone", "floor")
PEERS = [
    Variant("Proton", mode="proton", peer=True),
    Variant("Nsight Systems", "nsys", "nsight", peer=True),
    Variant("torch.profiler (GPU)", mode="torch_profiler", peer=True),
]
OURS = [BARE, BARE_AGAIN, WATCHING, AFTER, TRACING, FLOOR]
# Turns cut a trace into small chunks, so its size comes from a job that runs without a pause.
UNBROKEN = Variant("tracing, unbroken", "all")
UNBROKEN_STEPS = 250

PEER_PROCESSES, FEWEST_ROUNDS, FEWEST_KERNELS_A_STEP = 2, 3, 300
WATCHING_LIMIT, OVER_FLOOR_LIMIT, BYTES_LIMIT = 1.01, 0.02, 10

Ratios = dict[Variant, list[float]]


def check_recording(stack: Stack, worker: Worker) -> None:
    """A variant that did not do its work would look fast: see that each recorded what it should."""
    variant, fewest = worker.variant, FEWEST_KERNELS_A_STEP * sum(map(len, worker.turns_ns))
    if variant.loads == "floor":
        worker.kernels = floor_count(worker.folder)
    if variant.loads in ("watch", "all"):
        report = stack.report(worker.folder)
        kernels, launches = report["kernels"]["count"] or 0, report["launches"]["total"] or 0
        worker.kernels = kernels if variant.loads == "all" else None
        wanted = {WATCHING: kernels == 0, AFTER: 0 < kernels < launches / 5}
        if report["lost"] or launches < fewest or not wanted.get(variant, kernels == launches):
            raise BenchError(f"{launches} launches, {kernels} kernels, {report['lost']} lost")
        if report["kernels"]["without_launch"]:
            raise BenchError(f"{report['kernels']['without_launch']} kernels have no launch")
    if worker.kernels is not None and worker.kernels < fewest:
        raise BenchError(f"it recorded {worker.kernels} kernels, of at least {fewest}")


def process_ratios(workers: Sequence[Worker], summary: Callable[[list[int]], float]) -> Ratios:
    """For each process, the median over rounds of its turn's time over that round's bare time.
    The first round only warms up. The bare processes' mean is then made 1."""
    bare = [worker for worker in workers if worker.variant in (BARE, BARE_AGAIN)]
    if not bare:
        raise BenchError("no bare process ran to the end")
    rounds = range(1, len(bare[0].turns_ns))
    usual = {r: statistics.median(summary(worker.turns_ns[r]) for worker in bare) for r in rounds}
    medians = {
        worker: statistics.median(summary(worker.turns_ns[r]) / usual[r] for r in rounds)
        for worker in workers
    }
    scale = statistics.mean(medians[worker] for worker in bare)
    ratios: Ratios = {}
    for worker, ratio in medians.items():
        ratios.setdefault(worker.variant, []).append(ratio / scale)
    return ratios


def over_bare(ratios: Ratios, variant: Variant) -> Estimate:
    others = [other for other in (BARE, BARE_AGAIN) if other != variant and other in ratios]
    bare = [ratio for other in others for ratio in ratios[other]]
    if not bare:
        raise BenchError("no process of the first bare variant ran to the end")
    return estimates.difference(ratios[variant], bare).plus(1)


def variant_row(pool: Pool, variant: Variant, ratios: Ratios, fastest: Ratios) -> Row:
    name = "bare against bare" if variant == BARE_AGAIN else variant.name
    failure = pool.failures.get(variant, "")
    if variant not in ratios:
        return Row(name, "-", verdict=NOT_MEASURED if variant.peer else FAILED, note=failure)
    estimate, workers = over_bare(ratios, variant), pool.of(variant)
    note = (
        f"{len(workers)} processes, {min(ratios[variant]):.3f} to {max(ratios[variant]):.3f}; "
        f"by each turn's fastest step {over_bare(fastest, variant).value:.3f}"
    )
    if workers[0].kernels is not None:
        note += f"; {workers[0].kernels} kernels recorded"
    row = Row(name, estimate.text(".3f"), note=note, data=dataclasses.asdict(estimate))
    row.data["turns_ns"] = [worker.turns_ns for worker in workers]
    if variant in (WATCHING, AFTER):
        row.target, row.verdict = f"{WATCHING_LIMIT}", at_most(estimate, WATCHING_LIMIT)
    if failure:
        row.note += f"\n{failure}"
        row.verdict = "unconfirmed" if variant.peer else FAILED
    return row


def tracing_row(pool: Pool, ratios: Ratios, other: Variant) -> Row:
    name, limit = f"tracing minus {other.name}", 0 if other.peer else OVER_FLOOR_LIMIT
    if TRACING not in ratios or other not in ratios:
        return Row(name, "-", f"under {limit}", NOT_MEASURED)
    gap = estimates.difference(ratios[TRACING], ratios[other])
    verdict = at_most(gap, limit)
    if TRACING in pool.failures or other in pool.failures:
        verdict = "unconfirmed"
    return Row(name, gap.text("+.3f"), f"under {limit}", verdict, data=dataclasses.asdict(gap))


def step_rows(pool: Pool) -> Iterator[Row]:
    workers = [worker for worker in pool.workers if worker.variant != UNBROKEN]
    ratios, fastest = process_ratios(workers, statistics.mean), process_ratios(workers, min)
    turns = [worker.turns_ns for worker in workers if worker.variant in (BARE, BARE_AGAIN)]
    step_ns = statistics.median(step for rounds in turns for turn in rounds for step in turn)
    note = f"{len(turns[0]) - 1} rounds of shuffled turns, {STEPS_A_TURN} steps each"
    data: dict[str, object] = {"value": step_ns, "turns_ns": [w.turns_ns for w in pool.of(BARE)]}
    yield Row("bare step", f"{step_ns / 1e6:.2f} ms", note=note, data=data)
    if BARE in pool.failures:
        yield Row("bare", "-", verdict=FAILED, note=pool.failures[BARE])
    for variant in [*OURS[1:], *PEERS]:
        yield variant_row(pool, variant, ratios, fastest)
    for other in [FLOOR, *PEERS]:
        yield tracing_row(pool, ratios, other)


def bytes_a_kernel(pool: Pool, variant: Variant) -> float | None:
    sizes = [trace_bytes(w.folder) / w.kernels for w in pool.of(variant) if w.kernels]
    return statistics.mean(sizes) if sizes else None


def size_row(pool: Pool) -> Row:
    name, target = "file size, launch record included", f"{BYTES_LIMIT}"
    size = bytes_a_kernel(pool, UNBROKEN)
    if size is None:
        return Row(name, "-", target, FAILED, pool.failures[UNBROKEN])
    (worker,) = pool.of(UNBROKEN)
    note = f"the whole file of {trace_bytes(worker.folder)} bytes, for {worker.kernels} kernels"
    if (in_turns := bytes_a_kernel(pool, TRACING)) is not None:
        note += f"; {in_turns:.2f} for a job that pauses every {STEPS_A_TURN} steps"
    verdict = MET if size <= BYTES_LIMIT else MISSED
    if UNBROKEN in pool.failures:
        verdict, note = FAILED, f"{note}\n{pool.failures[UNBROKEN]}"
    return Row(name, f"{size:.2f} bytes a kernel", target, verdict, note, {"value": size})


def play(pool: Pool, seconds: float) -> None:
    end, rounds = time.monotonic() + seconds, 0
    while pool.of(BARE) and (rounds <= FEWEST_ROUNDS or time.monotonic() < end):
        pool.run_round([*OURS, *PEERS])
        rounds += 1


def measure(stack: Stack, parts: Sequence[str], processes: int, seconds: float) -> Iterator[Row]:
    """The parts `steps` and `size`, together because starting PyTorch is slow."""
    variants = [UNBROKEN] if "size" in parts else []
    if "steps" in parts:
        variants += OURS * processes + PEERS * min(processes, PEER_PROCESSES)
    pool, start = Pool(stack), time.monotonic()
    try:
        pool.start(variants)
        print(f"  {len(pool.workers)} processes ready after {time.monotonic() - start:.0f} s")
        play(pool, seconds)
        for worker in pool.of(UNBROKEN):
            pool.attempt(worker, lambda alone: alone.take_turn(UNBROKEN_STEPS))
        pool.finish(lambda worker: check_recording(stack, worker))
        if "size" in parts:
            yield size_row(pool)
        if "steps" in parts:
            yield from step_rows(pool)
    finally:
        pool.close()
