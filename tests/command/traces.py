"""Describes traces for the maker program. Times are nanoseconds since CUDA started."""

import itertools
import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.paths import BUILD

START = 5_000_000_000_000
WALL = 1_700_000_000_123_456_789
US, MS, SECOND = 10**3, 10**6, 10**9
MIB = 1 << 20

CATALOG, STEPS, HOST, GPU, SAMPLES, LEDGER, END, HISTORY = range(1, 9)
AUTO, ALL, BY_TIME, BY_STEPS, BY_RANGE, PROFILER_API, BY_STAGE, SLOW_STEP = range(1, 9)
PREFILL, DECODE, UNKNOWN = 1, 2, 3
TRACED, SLOWED, SLOW = 1, 2, 4
LAUNCH, GRAPH_LAUNCH, COPY, MEMSET_CALL, SYNC = range(1, 6)
TO_DEVICE, TO_HOST, MEMSET = 1, 2, 6
UNTIMED, REVERSED = 1, 2
NO_GPU, LATE, UNDRAINED, EXPIRED, STOPPED, YIELDED, SAVED = 1, 2, 4, 8, 16, 32, 64
DEVICE_ALL, DEVICE_HOST = 0xFFFE, 0xFFFF

process_ids = itertools.count(1)


@dataclass
class Each:
    """A value that grows with each turn of `repeat`, wrapping at `wrap` if that is set."""

    first: int
    step: int
    wrap: int = 0

    def __radd__(self, offset):
        return Each(self.first + offset, self.step, self.wrap)

    def __str__(self):
        return f"{self.first}+{self.step}%{self.wrap}"


@dataclass
class Chunk:
    kind: int
    offset: int
    size: int
    path: Path

    def damage(self):
        data = bytearray(self.path.read_bytes())
        data[self.offset + self.size - 2] ^= 0x40
        self.path.write_bytes(data)


def spell(value):
    if isinstance(value, str):
        value = value.encode()
    return value.hex() if isinstance(value, bytes) else str(value)


class Trace:
    def __init__(self, folder, rank=0, run="r1", wall=WALL, settings=None, **meta):
        self.process = next(process_ids)
        self.meta = {
            "run": run,
            "rank": rank,
            "host": "node1",
            "pid": 1000 + self.process,
            "command": b"python\0train.py",
            "start_ns": START,
            "capture": "all",
            "step_source": "none",
            **{f"setting.GPUSHIM_{name}": value for name, value in (settings or {}).items()},
            **meta,
        }
        self.wall = wall
        self.stem = Path(folder) / f"{run}-rank{rank}-node1-{self.meta['pid']}"
        self.paths, self.lines, self.chunks = [], [], []
        self.correlations = itertools.count(1)
        self.ids = itertools.count(1)
        self.segment()
        self.path = self.paths[0]

    def segment(self):
        number = len(self.paths)
        self.paths.append(Path(f"{self.stem}{f'.{number}' if number else ''}.gpushim"))
        self.lines.append(f"file {os.fsencode(self.paths[-1]).hex()} {self.process} {number}")
        self.names = {}
        for key, value in self.meta.items():
            self.add("meta", key=key, value=value if isinstance(value, bytes) else str(value))
        self.add("clock", time_ns=START, wall_ns=self.wall)
        self.add("device", name="Test GPU", total_bytes=80 << 30, major=9, multiprocessors=132)
        self.flush()

    def add(self, kind, **fields):
        self.lines.append(" ".join([kind, *(f"{k}={spell(v)}" for k, v in fields.items())]))

    def flush(self):
        self.lines.append("flush")

    def future(self, chunk_class):
        self.lines.append(f"future {chunk_class}")

    @contextmanager
    def repeat(self, turns):
        self.lines.append(f"repeat {turns}")
        yield
        self.lines.append("again")

    def name(self, text):
        if not isinstance(text, str | bytes):
            return text
        if text not in self.names:
            self.names[text] = next(self.ids)
            self.add("name", id=self.names[text], text=text)
        return self.names[text]

    def window(self, start, end, number=0, cause=ALL, flags=0, **fields):
        self.add("window", start_ns=START + start, number=number, cause=cause)
        if end is not None:
            times = {"start_ns": START + start, "end_ns": START + end}
            self.add("window", **times, number=number, cause=cause, flags=flags, **fields)

    def timed(self, kind, start, duration, **fields):
        self.add(kind, start_ns=START + start, duration_ns=duration, **fields)

    def call(self, start, api="cudaLaunchKernel", duration=5, **fields):
        fields = {"category": LAUNCH, "thread": 7, "correlation": next(self.correlations), **fields}
        self.timed("call", start, duration, api=self.name(api), **fields)
        return fields["correlation"]

    def kernel(self, start, duration, name="k", **fields):
        self.timed("kernel", start, duration, name=self.name(name), **{"stream": 7, **fields})

    def launch(self, called, start, duration, name="k", **fields):
        self.kernel(start, duration, name, correlation=self.call(called), **fields)

    def transfer(self, called, start, duration, size, direction=TO_DEVICE, **fields):
        api = ("cudaMemsetAsync", MEMSET_CALL) if direction == MEMSET else ("cudaMemcpyAsync", COPY)
        link = self.call(called, api[0], category=api[1])
        fields = {"bytes": size, "direction": direction, "stream": 7, **fields}
        self.timed("transfer", start, duration, correlation=link, **fields)

    def step(self, number, start, duration, traced=False, **fields):
        self.timed("step", start, duration, number=number, **{"flags": int(traced), **fields})

    def sample(self, time, live, peak=None, device=0, used=0):
        sizes = {"live_bytes": live, "peak_bytes": peak or live, "used_bytes": used}
        self.add("memory", time_ns=START + time, device=device, **sizes)

    def end(self, time=10 * SECOND, **fields):
        self.flush()
        self.add("end", time_ns=START + time, **fields)
        self.flush()
        return self

    def write(self):
        self.stem.parent.mkdir(parents=True, exist_ok=True)
        listing = subprocess.run(
            [BUILD / "command/maker"],
            input="\n".join(self.lines),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout
        self.chunks = [
            Chunk(int(kind), int(offset), int(size), Path(os.fsdecode(bytes.fromhex(path))))
            for kind, offset, size, path in map(str.split, listing.splitlines())
        ]
        return self

    def chunks_of(self, kind):
        return [chunk for chunk in self.chunks if chunk.kind == kind]


def training(folder, **options):
    """Ten steps of about 1 ms, of which 4 to 6 are traced, each in chunks of its own.

    A traced step launches `gemm` (300 us) and `relu` (100 us), and copies 1 MiB (50 us). The GPU
    runs a whole step behind the host.
    """
    trace = Trace(folder, **{"capture": "watch", "step_source": "nvtx", **options})
    trace.window(4 * MS, 7 * MS, cause=BY_STEPS)
    for step in range(10):
        at, traced = step * MS, 4 <= step <= 6
        trace.step(step, at, MS, traced, launches=2, sync_ns=10 * US, peak_bytes=(step + 1) * MIB)
        if traced:
            trace.transfer(at + 10, at + MS, 50 * US, MIB)
            trace.launch(at + 20, at + MS + 100 * US, 300 * US, "_Z4gemmPfi")
            trace.launch(at + 30, at + MS + 400 * US, 100 * US, "relu")
        trace.flush()
    parts = {"plain_bytes": 6 * MIB, "pool_bytes": 4 * MIB}
    trace.add("peak", time_ns=START + 9 * MS, device=DEVICE_ALL, bytes=10 * MIB, **parts)
    return trace.end(10 * MS, produced=28, written=28, launches=20)
