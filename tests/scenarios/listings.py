"""What a job's traces say of memory, straight from their records."""

from tests.pytorch.records import read_records
from tests.scenarios.harness import MIB

KINDS = {"step": 10, "allocation": 13, "memory": 16, "frame": 21, "object": 22, "tensor": 23}
KINDS |= {"tensor_peak": 24, "listing": 25, "held": 26, "recent": 27, "failure": 28}
PEAK, TRACING, FAILURE, SEGMENT, END = range(5)
RETRIED, FRAMEWORK, FREE_KNOWN, REDUCED = 1, 2, 4, 8
ALL, HOST = 0xFFFE, 0xFFFF
TENSOR = 32


def framework(job):
    return f"framework {job.build}/scenarios/libc10_cuda.so"


def tensor(slot, mebibytes):
    return f"tensor {slot} {mebibytes * MIB}"


def sizes(rows):
    return sorted(row.bytes / MIB for row in rows)


class Memory:
    """The records of one segment, as attributes by kind."""

    def __init__(self, path):
        records = read_records(path)
        for name, kind in KINDS.items():
            setattr(self, name, records[kind])

    def peaks(self, device=0):
        rows = [row for row in self.tensor_peak if row.device == device]
        return max(r.allocated_bytes for r in rows), max(r.reserved_bytes for r in rows)

    def listings(self, cause, device=0):
        return [self.whole(r) for r in self.listing if (r.cause, r.device) == (cause, device)]

    def whole(self, listing):
        held = [row for row in self.held if row.listing == listing.number]
        listing.tensors = [row for row in held if row.memory == TENSOR]
        listing.cuda = [row for row in held if row.memory != TENSOR]
        listing.recent = [row for row in self.recent if row.listing == listing.number]
        assert listing.rows == len(held) + len(listing.recent)
        return listing

    def failures(self):
        last = {row.number: row for row in self.failure}
        return [last[number] for number in sorted(last)]

    def listing_of(self, failure):
        (listing,) = (row for row in self.listing if row.number == failure.listing)
        return self.whole(listing)

    def last_sample(self, device=0):
        return [row for row in self.memory if row.device == device][-1]

    def owner(self, row):
        """The file name of the library that made the call."""
        frame = next(frame for frame in self.frame if frame.id == row.stack)
        path = next(each.path for each in self.object if each.id == frame.object)
        return path.decode().rpartition("/")[2]


def read(job):
    (path,) = job.files()
    return Memory(path)


def run(job, program, **options):
    """Runs the program with the stand-in for PyTorch loaded, by default only watched."""
    job.run(f"{framework(job)} {program}", **{"capture": "watch"} | options)
    return read(job)
