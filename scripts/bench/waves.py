"""Runs sets of processes through their jobs, and keeps what each job's turns gave."""

import dataclasses
import random
import statistics
import time
from collections.abc import Sequence

from scripts.bench import checks, pairing
from scripts.bench.jobs import Job, families
from scripts.bench.pairing import Ratios
from scripts.bench.stack import Stack, Variables
from scripts.bench.turns import Failures, Pool
from scripts.bench.variants import AFTER, BARE, CONTROLS, UNBROKEN
from scripts.bench.worker import Stint, Variant, Worker

UNBROKEN_STEPS, PEER_PROCESSES, FEWEST_ROUNDS, TIMED_WINDOWS = 250, 2, 3, 3


@dataclasses.dataclass(frozen=True)
class Plan:
    jobs: Sequence[Job]
    variants: Sequence[Variant]
    processes: int
    waves: int
    seconds: float  # for each job, over all waves
    turn_steps: int | None  # in place of each job's own
    dropped_steps: int
    sizes: bool = False
    table: bool = False  # with pauses and memory
    settings: Variables = dataclasses.field(default_factory=dict)

    def turn_of(self, job: Job) -> int:
        return self.turn_steps or job.turn_steps


@dataclasses.dataclass
class Waves:
    """One job's stints that are done, and each wave's ratios: by turns' mean and fastest steps."""

    job: Job
    stints: list[Stint] = dataclasses.field(default_factory=list)
    failures: dict[Variant, str] = dataclasses.field(default_factory=dict)
    ratios: list[Ratios] = dataclasses.field(default_factory=list)
    fastest: list[Ratios] = dataclasses.field(default_factory=list)

    def of(self, variant: Variant) -> list[Stint]:
        return [stint for stint in self.stints if stint.variant == variant]

    def add(self, stints: Sequence[Stint]) -> None:
        self.stints += stints
        players = [stint for stint in stints if stint.variant != UNBROKEN]
        if len(players) > 1 and any(stint.variant == BARE for stint in players):
            self.ratios.append(pairing.process_ratios(players, statistics.mean, CONTROLS))
            self.fastest.append(pairing.process_ratios(players, min, CONTROLS))


def play(pool: Pool, job: Job, plan: Plan) -> None:
    end, rounds = time.monotonic() + plan.seconds / plan.waves, 0
    while pool.of(job, BARE) and (rounds <= FEWEST_ROUNDS or time.monotonic() < end):
        players = [worker for worker in pool.of(job) if worker.variant != UNBROKEN]
        for worker in random.sample(players, len(players)):
            pool.attempt(worker, lambda one: one.take_turn(plan.turn_of(job), plan.dropped_steps))
        rounds += 1


def run_job(pool: Pool, job: Job, plan: Plan, first_wave: bool) -> None:
    start = time.monotonic()
    pool.begin(job)
    print(f"  {job.title} ready after {time.monotonic() - start:.0f} s more")
    play(pool, job, plan)
    for worker in pool.of(job, UNBROKEN):
        pool.attempt(worker, lambda alone: alone.take_turn(UNBROKEN_STEPS))
    for worker in pool.of(job, AFTER)[:TIMED_WINDOWS] if plan.table and first_wave else []:
        pool.attempt(worker, Worker.trace_window)
    pool.end(job)


def entries(
    plan: Plan, jobs: Sequence[Job], first_wave: bool
) -> list[tuple[Variant, Sequence[Job]]]:
    """Peers are far from us, so a few processes in the first wave do for them."""
    peers = min(plan.processes, PEER_PROCESSES) * first_wave
    shared = [(v, jobs) for v in plan.variants for _ in range(peers if v.peer else plan.processes)]
    return shared + [(UNBROKEN, [job]) for job in jobs if plan.sizes and first_wave]


def run_wave(pool: Pool, plan: Plan, jobs: Sequence[Job], first_wave: bool) -> list[Stint]:
    start = time.monotonic()
    try:
        pool.start(entries(plan, jobs, first_wave))
        print(f"  {len(pool.workers)} processes started after {time.monotonic() - start:.0f} s")
        for job in jobs:
            run_job(pool, job, plan, first_wave)
        pool.finish(lambda stint, stints: checks.check_recording(pool.stack, stint, stints))
    finally:
        pool.close()
    return pool.stints()


def run(stack: Stack, plan: Plan) -> list[Waves]:
    found, failures = {job: Waves(job) for job in plan.jobs}, Failures()
    for jobs in families(plan.jobs):
        for wave in range(plan.waves if plan.variants else 1):
            stints = run_wave(Pool(stack, failures, plan.settings), plan, jobs, wave == 0)
            for job in jobs:
                found[job].add([stint for stint in stints if stint.job == job])
    for (job, variant), failure in failures.items():
        found[job].failures[variant] = failure
    return list(found.values())
