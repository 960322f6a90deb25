"""A trace's records as they were written, for tests of the shim alone."""

from collections import defaultdict
from itertools import count
from types import SimpleNamespace

from tests.unit.test_specification import KINDS, Bytes, read_chunk

NAME, WINDOW, STEP, CALL, RANGE, FRAME, TENSOR, HELD, READING = 2, 5, 10, 11, 12, 21, 23, 26, 30
HEADER_BYTES = 40


def read_records(path):
    """By kind, with the text in place of each name."""
    file, rows = Bytes(path.read_bytes()[HEADER_BYTES:]), defaultdict(list)
    # A later segment goes on with the numbers of the one before.
    for sequence in count(int.from_bytes(file.getvalue()[8:12], "little")):
        if not file.more():
            break
        for kind, values in read_chunk(file, sequence, set()):
            rows[kind].append(values)
    names = {0: None} | {number: text.decode() for number, text in rows[NAME]}

    def record(fields, values):
        pairs = zip((field.partition(" ") for field in fields), values, strict=True)
        return SimpleNamespace(**{n: names[v] if t == "name" else v for (n, _, t), v in pairs})

    return {kind: [record(KINDS[kind][1], values) for values in rows[kind]] for kind in KINDS}
