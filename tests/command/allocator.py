"""A made-up framework whose allocator writes what the shim would, and keeps the true figures."""

import itertools
from dataclasses import dataclass

from tests.command.cli import ask
from tests.command.traces import DEVICE_ALL, MIB, MS, START, US, Trace

GIB = 1 << 30
NONE, FORWARD, BACKWARD, OPTIMIZER, REST = range(5)
PEAK, TRACING, FAILURE, SEGMENT, END = range(5)
PLAIN, POOL, VIRTUAL, TENSOR = 0, 1, 2, 32
RETRIED, FRAMEWORK, FREE_KNOWN, REDUCED = 1, 2, 4, 8
STEP_TRACED, STEP_TENSORS, STEP_ALLOCATIONS, STEP_NO_FRAMEWORK = 1, 8, 32, 64
PYTHON = 1


@dataclass
class Block:
    address: int
    size: int
    kind: int
    origin: dict
    traced: bool
    freed_ns: int = 0
    freed_phase: int = NONE


class Job:
    """Time moves a microsecond an event. Listings are written at the end, as late ones would be."""

    def __init__(self, folder, reserved=GIB, device=0, **options):
        self.trace = Trace(folder, **{"capture": "watch", **options})
        self.now, self.step, self.phase, self.tracing = MS, None, NONE, False
        self.reserved, self.device, self.outside = reserved, device, {}
        self.live, self.vacant, self.listings, self.frames = {}, {}, [], {}
        self.top = 1 << 40
        self.peak, self.step_peak, self.calls = None, 0, 0
        self.numbers = itertools.count(1)

    def total(self, kind=TENSOR):
        return sum(b.size for b in self.live.values() if (b.kind == TENSOR) == (kind == TENSOR))

    def level(self):
        return self.total() if self.reserved else self.total(PLAIN)

    def tick(self):
        self.now += US
        return START + self.now

    def frame(self, key, **fields):
        if key not in self.frames:
            self.frames[key] = len(self.frames) + 1
            self.trace.add("frame", id=self.frames[key], **fields)
        return self.frames[key]

    def stack(self, *frames):
        """Python frames, as (file, line, function), outermost first."""
        parent = 0
        for file, line, function in frames:
            names = {"file": self.trace.name(file), "function": self.trace.name(function)}
            key = (parent, file, line)
            parent = self.frame(key, parent=parent, language=PYTHON, line=line, **names)
        return parent

    def caller(self, library):
        number = len(self.frames) + 1
        if library not in self.frames:
            self.trace.add("object", id=number, path=f"/nowhere/{library}")
        return self.frame(library, object=number, address=0x10)

    def event(self, block, freed):
        fields = {"time_ns": self.tick(), "address": block.address, "bytes": block.size}
        fields |= {"device": self.device, "freed": int(freed)}
        if self.tracing and block.kind == TENSOR:
            totals = {"allocated_bytes": self.total(), "reserved_bytes": self.reserved}
            origin = {} if freed and block.traced else block.origin
            self.trace.add("tensor", **fields, **totals, **origin)
        elif self.tracing:
            live = self.reserved + self.total(PLAIN)
            self.trace.add("allocation", **fields, live_bytes=live, stack=block.origin["stack"])

    def make(self, size, stack=0, module=0, kind=TENSOR):
        """An address is used again as soon as it can be."""
        if self.vacant.get(size):
            address = self.vacant[size].pop()
        else:
            address, self.top = self.top, self.top + size
        origin = {"born_ns": START + self.now + US, "born_phase": self.phase, "stack": stack}
        origin |= {"born_step": self.numbered(), "module": self.trace.name(module)}
        block = self.live[address] = Block(address, size, kind, origin, self.tracing)
        self.calls += kind != TENSOR
        self.event(block, freed=False)
        self.step_peak = max(self.step_peak, self.level())
        if not self.peak or self.level() > self.peak[0]:
            self.peak = (self.level(), self.state(PEAK))
        return block

    def free(self, *blocks):
        for block in blocks:
            del self.live[block.address]
            self.vacant.setdefault(block.size, []).append(block.address)
            self.event(block, freed=True)
            block.freed_ns, block.freed_phase = START + self.now, self.phase

    def numbered(self):
        return 0 if self.step is None else self.step + 1

    def steps(self, count, traced=(), first=0):
        """Yields each step's number. Tracing is listed as it begins, unless it is on already."""
        for self.step in range(first, first + count):
            start, self.step_peak, self.calls = self.now, self.level(), 0
            if self.step in traced and not self.tracing:
                self.tracing = True
                self.listing(TRACING)
            yield self.step
            self.tick(), self.tick()
            self.write_step(start, self.step in traced)
            if self.step in traced and self.step + 1 not in traced:
                self.tracing = False
            if self.step in traced:
                self.trace.window(start, self.now, number=self.step)
            self.tick()
        self.step, self.phase = None, NONE

    def write_step(self, start, traced):
        flags = STEP_ALLOCATIONS | (STEP_TENSORS if self.reserved else STEP_NO_FRAMEWORK) | traced
        sizes = dict.fromkeys(["peak_bytes", "peak_reserved_bytes"], self.step_peak)
        if self.reserved:
            sizes = {"peak_bytes": self.reserved + self.total(PLAIN)}
            sizes |= {"peak_allocated_bytes": self.step_peak, "peak_reserved_bytes": self.reserved}
            sizes |= {"allocated_bytes": self.total()}
        sizes |= {"flags": flags, "allocations": self.calls}
        self.trace.step(self.step, start, self.now - start, **sizes)

    def state(self, cause, **fields):
        head = {"time_ns": START + self.now, "cause": cause, "device": self.device}
        head |= {"allocated_bytes": self.total(), "reserved_bytes": self.reserved}
        head |= {"live_bytes": self.reserved + self.total(PLAIN)}
        head |= {"step": self.numbered(), "phase": self.phase, **self.outside, **fields}
        return head, list(self.live.values())

    def listing(self, cause, **fields):
        self.listings.append((next(self.numbers), *self.state(cause, **fields)))
        return self.listings[-1][0]

    def fail(self, size, free, flags=FRAMEWORK, api="cudaMalloc", stack=0, retries=0, **fields):
        self.tick()
        listing = 0 if flags & RETRIED else self.listing(FAILURE, **fields)
        record = {"time_ns": START + self.now, "number": next(self.numbers), "listing": listing}
        record |= {"bytes": size, "free_bytes": free, "flags": flags | FREE_KNOWN, "stack": stack}
        self.trace.add("failure", **record, api=self.trace.name(api or 0), retries=retries)
        return listing

    def write_listing(self, number, head, blocks):
        rows = [{"address": 1 << 40, "bytes": self.reserved}] if self.reserved else []
        for b in blocks:
            fate = {"freed_ns": b.freed_ns, "freed_phase": b.freed_phase}
            rows.append(
                {"address": b.address, "bytes": b.size, "memory": b.kind, **fate, **b.origin}
            )
        for row in rows:
            self.trace.add("held", time_ns=head["time_ns"], listing=number, **row)
        self.trace.add("listing", number=number, rows=len(rows), **head)
        self.trace.flush()

    def write_peaks(self):
        level, (head, blocks) = self.peak
        self.write_listing(next(self.numbers), head, blocks)
        for device in (self.device, DEVICE_ALL):
            at = {"time_ns": head["time_ns"], "device": device}
            self.trace.add("peak", **at, bytes=head["live_bytes"], plain_bytes=head["live_bytes"])
            if self.reserved:
                totals = {"allocated_bytes": level, "reserved_bytes": self.reserved}
                self.trace.add("tensor_peak", **at, **totals)

    def finish(self, listed=True):
        self.trace.flush()
        if listed:
            self.tick()
            self.listing(END)
            for listing in self.listings:
                self.write_listing(*listing)
            self.write_peaks()
        return self.trace.end(self.now + MS).write().path


WEIGHTS = (8 * MIB, 4 * MIB, 4096)
MODEL, ACTIVATION, BATCH = sum(WEIGHTS), 20 * MIB, 3 * MIB


def train(job, steps=12, moved_late=False, set_to_none=True, passes=1, each=None, **options):
    """Adam on three weights. Its peak is at the end of a forward pass from the second step on."""
    weights = [] if moved_late else [job.make(size) for size in WEIGHTS]
    gradients, states = [], []
    for step in job.steps(steps, **options):
        for _ in range(passes):
            job.phase = FORWARD
            weights = weights or [job.make(size) for size in WEIGHTS]
            saved = [job.make(ACTIVATION, module=f"layers.{layer}") for layer in range(3)]
            job.phase = BACKWARD
            job.free(*saved)
            job.free(job.make(ACTIVATION))
            gradients = gradients or [job.make(size) for size in WEIGHTS]
        job.phase = OPTIMIZER
        states = states or [job.make(size) for size in WEIGHTS * 2]
        job.phase = REST
        if set_to_none:
            job.free(*gradients)
            gradients = []
        if each:
            each(step)
    return job


def memory(path, *arguments, **options):
    (rank,) = ask("memory", path, *arguments, **options)["ranks"]
    return rank


def held(path, *arguments):
    return memory(path, *arguments)["devices"][0]["held"]


def sizes(groups):
    return {group["name"]: group["bytes"] for group in groups}
