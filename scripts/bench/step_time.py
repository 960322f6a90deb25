"""The training job's step time under each variant, and the size of its trace."""

import dataclasses
import statistics
import time
from collections.abc import Iterator, Sequence

from scripts.bench import pairing
from scripts.bench.pairing import Ratios
from scripts.bench.results import FAILED, MET, MISSED, NOT_MEASURED, BenchError, Row, at_most
from scripts.bench.stack import Stack, Variables, floor_count, trace_bytes
from scripts.bench.turns import STEPS_A_TURN, Pool
from scripts.bench.variants import (
    AFTER,
    BARE,
    BARE_AGAIN,
    CONTROLS,
    FLOOR,
    PEERS,
    TRACING,
    UNBROKEN,
    WATCHING,
    WITH_NCCL,
    taking_turns,
)
from scripts.bench.worker import Variant, Worker

UNBROKEN_STEPS = 250

PEER_PROCESSES, FEWEST_ROUNDS, FEWEST_KERNELS_A_STEP = 2, 3, 300
OVER_FLOOR_LIMIT, BYTES_LIMIT = 0.02, 10

# Set-up may pass for a step, and a job may end before its last step is certain.
STEP_COUNT_SLACK = 2
DETAILS = {"+stacks": ["stack"], "+ops": ["operator", "module"], "+shapes": ["shape"]}


@dataclasses.dataclass
class Waves:
    """The workers that are done, and each wave's ratios: by turns' mean and fastest steps."""

    workers: list[Worker] = dataclasses.field(default_factory=list)
    failures: dict[Variant, str] = dataclasses.field(default_factory=dict)
    ratios: list[Ratios] = dataclasses.field(default_factory=list)
    fastest: list[Ratios] = dataclasses.field(default_factory=list)

    def of(self, variant: Variant) -> list[Worker]:
        return [worker for worker in self.workers if worker.variant == variant]

    def add(self, workers: Sequence[Worker]) -> None:
        self.workers += workers
        players = [worker for worker in workers if worker.variant != UNBROKEN]
        if any(worker.variant == BARE for worker in players):
            self.ratios.append(pairing.process_ratios(players, statistics.mean, CONTROLS))
            self.fastest.append(pairing.process_ratios(players, min, CONTROLS))


def check_steps(stack: Stack, worker: Worker) -> None:
    found = stack.steps(worker.folder)
    worker.steps_found, worker.step_source = len(found["steps"]), found["source"]
    if abs(worker.steps_found - worker.steps_run) > STEP_COUNT_SLACK:
        raise BenchError(f"{worker.steps_found} steps were found, but {worker.steps_run} ran")


def check_detail(stack: Stack, worker: Worker) -> None:
    """The loss and the optimizer are in no module, but most kernels have each of the details."""
    for word, keys in DETAILS.items():
        for key in keys if word in worker.variant.record else []:
            rows = stack.ask(worker.folder, ["kernels", "--by", key])["kernels"]
            if 2 * sum(row["count"] for row in rows if row[key]) < (worker.kernels or 0):
                raise BenchError(f"most of its kernels have no {key}")


def check_nccl(stack: Stack, worker: Worker) -> None:
    communicators = stack.ask(worker.folder, ["hang"])["ranks"][0]["communicators"]
    counted = sum(each["collectives"] for each in communicators)
    if counted < worker.steps_run:
        raise BenchError(f"{counted} collectives were counted in {worker.steps_run} steps")
    if stack.ask(worker.folder, ["ranks"])["ranks"][0]["gpu"]["temperature_c"] is None:
        raise BenchError("NVML's sensors were not read")


def check_recording(stack: Stack, worker: Worker) -> None:
    """A variant that did not do its work would look fast: see that each recorded what it should."""
    variant, fewest = worker.variant, FEWEST_KERNELS_A_STEP * sum(map(len, worker.turns_ns))
    if variant.loads == "floor":
        worker.kernels = floor_count(worker.folder)
    if variant.loads in ("watch", "all"):
        report = stack.report(worker.folder)
        kernels, launches = report["kernels"]["count"] or 0, report["launches"]["total"] or 0
        worker.kernels = kernels if variant.loads == "all" else None
        wanted = {
            WATCHING: kernels == 0,
            WITH_NCCL: kernels == 0,
            AFTER: 0 < kernels < launches / 5,
        }
        if report["lost"] or launches < fewest or not wanted.get(variant, kernels == launches):
            raise BenchError(f"{launches} launches, {kernels} kernels, {report['lost']} lost")
        if not report["memory"]["peak_allocated_bytes"] < report["memory"]["peak_reserved_bytes"]:
            raise BenchError("PyTorch's own allocations were not recorded")
        check_detail(stack, worker)
        if report["kernels"]["without_launch"]:
            raise BenchError(f"{report['kernels']['without_launch']} kernels have no launch")
    if worker.kernels is not None and worker.kernels < fewest:
        raise BenchError(f"it recorded {worker.kernels} kernels, of at least {fewest}")
    if variant in (WATCHING, WITH_NCCL):
        check_steps(stack, worker)
    if variant == WITH_NCCL:
        check_nccl(stack, worker)


def variant_row(waves: Waves, variant: Variant) -> Row:
    name = "bare against bare" if variant == BARE_AGAIN else variant.name
    failure, others = waves.failures.get(variant, ""), [v for v in CONTROLS if v != variant]
    gap, fastest = (pairing.gap(each, variant, others) for each in (waves.ratios, waves.fastest))
    if gap is None or fastest is None:
        return Row(name, "-", verdict=NOT_MEASURED if variant.peer else FAILED, note=failure)
    estimate, workers = gap.plus(1), waves.of(variant)
    ratios = pairing.gathered(waves.ratios, [variant])
    note = (
        f"{len(ratios)} processes, {min(ratios):.3f} to {max(ratios):.3f}; "
        f"by each turn's fastest step {1 + fastest.value:.3f}"
    )
    if workers[0].kernels is not None:
        note += f"; {workers[0].kernels} kernels recorded"
    if variant in (WATCHING, WITH_NCCL):
        found, run = sum(w.steps_found for w in workers), sum(w.steps_run for w in workers)
        note += f"; {found} steps of {run} found, by {workers[0].step_source}"
    row = Row(name, estimate.text(".3f"), note=note, data=dataclasses.asdict(estimate))
    row.data |= raw_times(workers)
    if variant.limit:
        row.target, row.verdict = f"{variant.limit}", at_most(estimate, variant.limit)
    if failure:
        row.note += f"\n{failure}"
        row.verdict = "unconfirmed" if variant.peer else FAILED
    return row


def raw_times(workers: Sequence[Worker]) -> dict[str, object]:
    return {
        "turns_ns": [worker.turns_ns for worker in workers],
        "turn_starts_s": [worker.turn_starts for worker in workers],
    }


def tracing_row(waves: Waves, other: Variant) -> Row:
    name, limit = f"tracing minus {other.name}", 0 if other.peer else OVER_FLOOR_LIMIT
    gap = pairing.gap(waves.ratios, TRACING, [other])
    if gap is None:
        return Row(name, "-", f"under {limit}", NOT_MEASURED)
    verdict = at_most(gap, limit)
    if TRACING in waves.failures or other in waves.failures:
        verdict = "unconfirmed"
    return Row(name, gap.text("+.3f"), f"under {limit}", verdict, data=dataclasses.asdict(gap))


def step_rows(waves: Waves, variants: Sequence[Variant]) -> Iterator[Row]:
    if not waves.ratios:
        raise BenchError("no bare process ran to the end")
    bare = waves.of(BARE)
    step_ns = statistics.median(step for w in bare for turn in w.turns_ns for step in turn)
    note = (
        f"{len(waves.ratios)} waves of processes, each with about {len(bare[-1].turns_ns) - 1} "
        f"rounds of shuffled turns, {STEPS_A_TURN} steps each"
    )
    data = raw_times(bare) | {"value": step_ns}
    yield Row("bare step", f"{step_ns / 1e6:.2f} ms", note=note, data=data)
    if BARE in waves.failures:
        yield Row("bare", "-", verdict=FAILED, note=waves.failures[BARE])
    for variant in variants[1:]:
        yield variant_row(waves, variant)
    for other in [FLOOR, *PEERS] if TRACING in variants else []:
        yield tracing_row(waves, other)


def bytes_a_kernel(waves: Waves, variant: Variant) -> float | None:
    sizes = [trace_bytes(w.folder) / w.kernels for w in waves.of(variant) if w.kernels]
    return statistics.mean(sizes) if sizes else None


def size_row(waves: Waves) -> Row:
    name, target = "file size, launch record included", f"{BYTES_LIMIT}"
    size = bytes_a_kernel(waves, UNBROKEN)
    if size is None:
        return Row(name, "-", target, FAILED, waves.failures[UNBROKEN])
    (worker,) = waves.of(UNBROKEN)
    note = f"the whole file of {trace_bytes(worker.folder)} bytes, for {worker.kernels} kernels"
    if (in_turns := bytes_a_kernel(waves, TRACING)) is not None:
        note += f"; {in_turns:.2f} for a job that pauses every {STEPS_A_TURN} steps"
    verdict = MET if size <= BYTES_LIMIT else MISSED
    if UNBROKEN in waves.failures:
        verdict, note = FAILED, f"{note}\n{waves.failures[UNBROKEN]}"
    return Row(name, f"{size:.2f} bytes a kernel", target, verdict, note, {"value": size})


def play(pool: Pool, seconds: float) -> None:
    end, rounds = time.monotonic() + seconds, 0
    while pool.of(BARE) and (rounds <= FEWEST_ROUNDS or time.monotonic() < end):
        pool.run_round({worker.variant for worker in pool.workers} - {UNBROKEN})
        rounds += 1


def run_wave(
    stack: Stack, waves: Waves, variants: Sequence[Variant], seconds: float, settings: Variables
) -> None:
    pool, start = Pool(stack, waves.failures, settings), time.monotonic()
    try:
        pool.start(variants)
        print(f"  {len(pool.workers)} processes ready after {time.monotonic() - start:.0f} s")
        play(pool, seconds)
        for worker in pool.of(UNBROKEN):
            pool.attempt(worker, lambda alone: alone.take_turn(UNBROKEN_STEPS))
        pool.finish(lambda worker: check_recording(stack, worker))
    finally:
        pool.close()
    waves.add(pool.workers)


def measure(
    stack: Stack, parts: Sequence[str], processes: int, wave_count: int, seconds: float
) -> Iterator[Row]:
    """All parts that run the training job, together because starting PyTorch is slow.
    Peers are far from us, so a few processes in the first wave do for them."""
    players = taking_turns(parts)
    ours = [variant for variant in players if not variant.peer] * processes
    first = [variant for variant in players if variant.peer] * min(processes, PEER_PROCESSES)
    first += [UNBROKEN] if "size" in parts else []
    waves = Waves()
    for variants in [ours + first] + [ours] * (wave_count - 1 if ours else 0):
        run_wave(stack, waves, variants, seconds / wave_count, {})
    if "size" in parts:
        yield size_row(waves)
    if ours:
        yield from step_rows(waves, players)


def measure_with_nccl(
    stack: Stack, processes: int, wave_count: int, seconds: float
) -> Iterator[Row]:
    """Under DDP it is another job, with bare processes of its own."""
    players, waves = [*CONTROLS, WITH_NCCL], Waves()
    settings = {"BENCH_DDP": "simulated" if stack.simulated else "gpu", "NCCL_SOCKET_IFNAME": "lo"}
    for _ in range(wave_count):
        run_wave(stack, waves, players * processes, seconds / wave_count, settings)
    yield from step_rows(waves, players)
