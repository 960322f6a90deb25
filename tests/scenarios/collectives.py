"""Runs several ranks of the `script` job, and reads what their traces say of NCCL."""

import re

from tests.pytorch.records import read_records

KINDS = {"meta": 1, "window": 5, "call": 11, "kernel": 14, "transfer": 15, "memory": 16}
KINDS |= {"communicator": 32, "collective": 33, "traffic": 34, "sensor": 35}
OPERATIONS = [
    "unknown",
    "all-reduce",
    "all-gather",
    "reduce-scatter",
    "broadcast",
    "reduce",
    "all-to-all",
    "gather",
    "scatter",
    "send",
    "receive",
]
GROUPED, CAPTURED, FAILED = 1, 2, 4


class Rank:
    """The records of one segment, as attributes by kind."""

    def __init__(self, path):
        self.path, records = path, read_records(path)
        for name, kind in KINDS.items():
            setattr(self, name, records[kind])
        self.facts = {row.key.decode(): row.value.decode() for row in self.meta}
        self.communicators = {row.number: row for row in self.communicator}

    def operations(self):
        return [(OPERATIONS[r.operation], r.bytes, r.sequence, r.peer) for r in self.collective]

    def totals(self):
        """Each communicator's collectives, sends, receives and bytes."""
        return {r.communicator: (r.collectives, r.sends, r.receives, r.bytes) for r in self.traffic}

    def kernel_of(self, collective):
        (kernel,) = (row for row in self.kernel if row.correlation == collective.correlation)
        return kernel


def read_ranks(folder):
    paths = folder.glob("*.gpushim")
    return [Rank(p) for p in sorted(paths, key=lambda p: int(re.search(r"-rank(\d+)", p.name)[1]))]


def run_ranks(job, size, program, *, launcher=True, **options):
    """Runs `program(rank)` in each. Without a launcher, no variable gives the rank."""
    options = {"capture": "all", "run_id": "run", "TMPDIR": job.folder} | options
    running = [
        job.start(
            program(rank), **options, **({"RANK": rank, "WORLD_SIZE": size} if launcher else {})
        )
        for rank in range(size)
    ]
    for each in running:
        assert each.finish().warnings == []
    return read_ranks(job.out)
