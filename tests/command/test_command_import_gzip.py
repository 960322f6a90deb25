"""gzip's checksum, which the command works out by itself."""

import gzip
import itertools
import json

import pytest

from tests.command.cli import gpushim, report

KERNELS, READ_BYTES, STORED_EXTRA_BYTES = 2000, 1 << 16, 23
EVENTS = [
    {"ph": "X", "cat": "kernel", "name": f"k{i % 7}", "pid": 0, "tid": 7, "ts": 10 * i, "dur": 3}
    for i in range(KERNELS)
]
TEXT = json.dumps({"traceEvents": EVENTS}).encode()


def test_members_of_every_small_size(tmp_path):
    edges = [*itertools.accumulate(range(300)), len(TEXT)]
    path = tmp_path / "trace.gz"
    path.write_bytes(b"".join(gzip.compress(TEXT[a:b]) for a, b in itertools.pairwise(edges)))
    rank = report(path)
    assert (rank["complete"], rank["kernels"]["count"]) == (True, KERNELS)


@pytest.mark.parametrize("beyond", [0, 1, 7, 8])
def test_a_trailer_that_two_reads_share(tmp_path, beyond):
    size = READ_BYTES - STORED_EXTRA_BYTES + beyond
    first = gzip.compress(TEXT[:size], 0)
    assert len(first) == READ_BYTES + beyond
    path = tmp_path / "trace.gz"
    path.write_bytes(first + gzip.compress(TEXT[size:]))
    rank = report(path)
    assert (rank["complete"], rank["kernels"]["count"]) == (True, KERNELS)


@pytest.mark.parametrize("place", ["data", "checksum", "length"])
def test_damage_that_leaves_sound_json_is_found(tmp_path, place):
    packed = bytearray(gzip.compress(TEXT, 0))
    packed[{"data": packed.index(b"k3") + 1, "checksum": -8, "length": -4}[place]] ^= 1
    path = tmp_path / "trace.gz"
    path.write_bytes(packed)
    assert "its gzip data is damaged" in gpushim("report", path, status=2).stderr
