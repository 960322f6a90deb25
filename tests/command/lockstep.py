"""Made-up jobs whose ranks wait for each other. Times are true nanoseconds since the start."""

import random
from dataclasses import dataclass, field

from tests.command.traces import ALL, MIB, MS, START, US, WALL, Trace

ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, BROADCAST, SEND, RECEIVE = 1, 2, 3, 4, 9, 10
KERNELS = {ALL_REDUCE: "AllReduce_Sum_f32", ALL_GATHER: "AllGather", BROADCAST: "Broadcast"}
KERNELS |= {REDUCE_SCATTER: "ReduceScatter_Sum_f32", SEND: "SendRecv", RECEIVE: "SendRecv"}
INFERRED, POWER_CAP, IDLE, RELIABILITY = 1, 4, 1, 0x400
SIZE, TRANSFER = 8 * MIB, 200 * US


@dataclass
class Rank:
    """Its wall clock is `offset` ahead, and both its clocks gain `drift`."""

    trace: Trace
    number: int
    drift: float
    traced: bool
    now: int = MS
    began: int = MS
    launches: int = 0
    phases: dict = field(default_factory=dict)
    communicators: dict = field(default_factory=dict)
    sequences: dict = field(default_factory=dict)

    def own(self, time):
        return round(time * (1 + self.drift))

    def run(self, duration, name="gemm"):
        start, self.now = self.own(self.now), self.now + round(duration)
        link = next(self.trace.correlations)
        self.launches += 1
        if self.traced:
            self.trace.call(start, correlation=link)
            self.trace.kernel(start, self.own(self.now) - start, name, correlation=link)
        return link

    def spend(self, phase, duration):
        self.now += round(duration)
        self.phases[phase] = self.phases.get(phase, 0) + round(duration)

    def join(self, members):
        if members not in self.communicators:
            self.communicators[members] = number = len(self.communicators) + 1
            place = {"rank": members.index(self.number), "size": len(members)}
            self.trace.add("communicator", number=number, identity=hash(members) % 2**62, **place)
        return self.communicators[members]

    def ask(self, members, start, link, operation, peer=0, size=SIZE):
        counter = (members, peer, operation if peer else 0)
        self.sequences[counter] = self.sequences.get(counter, 0) + 1
        fields = {"sequence": self.sequences[counter], "communicator": self.join(members)}
        fields |= {"correlation": link, "operation": operation, "peer": peer, "bytes": size}
        if self.traced:
            self.trace.timed("collective", self.own(start), 5, **fields)

    def sense(self, clock_mhz, throttles=0, time=0):
        levels = {"clock_mhz": clock_mhz, "max_clock_mhz": 1980, "temperature_c": 70}
        self.trace.add("sensor", time_ns=START + time, throttles=throttles, flags=1, **levels)


class Job:
    """`clocks` has each host's offset and drift. With `named` false, only kernels are recorded."""

    def __init__(self, folder, count, clocks=((0, 0),), traced=None, named=True, seed=1, **meta):
        self.folder, self.named, self.steps, self.random = folder, named, 0, random.Random(seed)
        self.ranks = []
        for number in range(count):
            host = number * len(clocks) // count
            offset, drift = clocks[host]
            facts = {key: value(number) for key, value in meta.items()}
            facts |= {"host": f"node{host}", "world_size": count}
            trace = Trace(folder, number, wall=WALL + offset, **facts)
            self.ranks.append(Rank(trace, number, drift, traced is None or number in traced))

    def about(self, time, noise=0.01):
        return time * self.random.lognormvariate(0, noise)

    def meet(self, members=None, operation=ALL_REDUCE, transfer=TRANSFER, ragged=0):
        members = tuple(members or range(len(self.ranks)))
        end = max(self.ranks[each].now for each in members) + transfer
        for rank in (self.ranks[each] for each in members):
            start, own_end = rank.now, end - self.random.randint(0, ragged)
            link = rank.run(own_end - start, f"ncclDevKernel_{KERNELS[operation]}")
            rank.phases["sync_ns"] = rank.phases.get("sync_ns", 0) + own_end - start
            if self.named:
                rank.ask(members, start, link, operation)

    def send(self, members, source, target):
        end = max(self.ranks[source].now, self.ranks[target].now) + TRANSFER
        for own, other, operation in ((source, target, SEND), (target, source, RECEIVE)):
            rank, start = self.ranks[own], self.ranks[own].now
            link = rank.run(end - start, "ncclDevKernel_SendRecv")
            if self.named:
                rank.ask(tuple(members), start, link, operation, members.index(other) + 1)

    def meet_on_hosts(self, phase):
        end = max(rank.now for rank in self.ranks) + TRANSFER
        for rank in self.ranks:
            rank.spend(phase, end - rank.now)

    def step(self):
        for rank in self.ranks:
            fields = {key: value for key, value in rank.phases.items() if key != "rest"}
            fields |= {"launches": rank.launches, "phase_source": int("forward_ns" in fields)}
            start = rank.own(rank.began)
            rank.trace.step(self.steps, start, rank.own(rank.now) - start, rank.traced, **fields)
            rank.began, rank.launches, rank.phases = rank.now, 0, {}
        self.steps += 1

    def write(self, missing=()):
        for rank in self.ranks:
            if rank.traced:
                rank.trace.window(0, rank.own(rank.now), cause=ALL)
            if rank.number not in missing:
                rank.trace.end(rank.own(rank.now)).write()
        return self.folder


def train(job, steps=24, late=(), fault=None, by=3 * MS, noise=0.01, gloo=False, marked=True):
    """A step loads data for 1 ms, and runs 10 ms of kernels behind 2 ms of a forward pass."""
    for _ in range(steps):
        for rank in job.ranks:
            extra = {fault: by} if rank.number in late else {}
            rank.spend("rest", job.about(MS, noise) + extra.get("data", 0))
            rank.spend("forward_ns", job.about(2 * MS, noise) + extra.get("host", 0))
            kernels = round(job.about(10 * MS, noise) + extra.get("kernels", 0))
            rank.run(kernels)
            rank.phases |= {"sync_ns": kernels, "backward_ns": kernels if gloo else 0}
        job.meet_on_hosts("backward_ns") if gloo else job.meet(ragged=2 * US)
        if marked:
            job.step()
    return job
