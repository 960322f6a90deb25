"""A second reader, which follows docs/format.md alone, must get back what the writer was given."""

import ctypes
import io
import re
import struct
import subprocess

from tests.paths import BUILD, REPO

MASK = 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15
PAGE = (REPO / "docs/format.md").read_text()
KINDS = {
    int(kind): (int(chunk_class), fields.replace("`", "").split(", "))
    for kind, chunk_class, fields in re.findall(r"\n\| (\d+) \| `\w+` \| (\d) \| (.*) \|", PAGE)
}


def checksum(data):
    xxh64 = ctypes.CDLL("libxxhash.so.0").XXH64
    xxh64.restype = ctypes.c_uint64
    return xxh64(data, ctypes.c_size_t(len(data)), ctypes.c_uint64(0))


def decompress(stored, raw_bytes):
    raw = ctypes.create_string_buffer(raw_bytes)
    zstd, size = ctypes.CDLL("libzstd.so.1"), ctypes.c_size_t
    assert zstd.ZSTD_decompress(raw, size(raw_bytes), stored, size(len(stored))) == raw_bytes
    return Bytes(raw.raw)


class Bytes(io.BytesIO):
    def more(self):
        return self.tell() < len(self.getbuffer())

    def varint(self):
        (byte,) = self.read(1)
        return byte if byte < 128 else byte - 128 + 128 * self.varint()

    def section(self):
        return Bytes(self.read(int.from_bytes(self.read(4), "little")))


def unzig(code):
    return -(code + 1) // 2 if code % 2 else code // 2


def zig(value):
    value &= MASK
    return 2 * value if value < 2**63 else 2 * (2**64 - value) - 1


def signed(value):
    return (value + 2**63 & MASK) - 2**63


def key_hash(used, row):
    key = 0
    for column in used.values():
        key = (key + column[row]) * GOLDEN & MASK
    return key


class Bits:
    def __init__(self, data):
        self.left = int.from_bytes(data, "little")

    def take(self, count):
        self.left, taken = divmod(self.left, 2**count)
        return taken

    def code(self, size):
        if size < 4:
            return size
        if size == 63:
            return self.take(64)
        return (2 + size % 2 << size // 2 - 1) + self.take(size // 2 - 1)


def decode_forecast(data, rows, used):
    base, shift, symbols, bits = data.varint(), data.varint(), data.read(rows), Bits(data.read())
    spans = used.pop(base - 2) if base >= 2 else [0] * rows
    values, history, half, amounts, sizes = [], 0, 2**shift // 2, [0] * 4096, [0] * 4096
    for row, symbol in enumerate(symbols):
        history = (history << 8) + (key_hash(used, row) >> 56) & MASK
        slot = (history * GOLDEN & MASK) >> 52
        was, size = amounts[slot], (symbol + (sizes[slot] + 8) // 16) % 64
        amount = (was + half >> shift) + unzig(bits.code(size)) << shift
        amount += bits.take(shift) - half if symbol >> 6 == 3 else [0, 1, -1][symbol >> 6]
        move = min(signed(amount - was) >> 2, (zig(was) >> 4) + 2)
        amounts[slot] = (was + move if was else amount) & MASK
        sizes[slot] = sizes[slot] * 3 // 4 + 4 * size if was else 10 * size
        values.append(amount + (values[-1] + spans[row - 1] if base and row else 0) & MASK)
    return values


def decode(codec, data, rows, used):
    if codec == 7:
        return decode_forecast(data, rows, used)
    if codec == 0:
        return [data.varint()] * rows
    codes = [data.varint() for _ in range(rows)]
    if codec == 1:
        return codes
    if codec == 6:
        return [data.read(length) for length in codes]
    values, previous, last = [], 0, [0] * 4096
    for row, code in enumerate(codes):
        if codec == 3 and code == 0:
            values.append(0)
            continue
        if codec == 2:
            previous += unzig(code)
        elif codec == 3:
            previous += unzig(code - 1 if code <= zig(-previous) else code)
        elif codec == 4:
            previous += (next(iter(used.values()))[row - 1] if row else 0) + unzig(code)
        else:
            slot = key_hash(used, row) >> 52
            previous = last[slot] = last[slot] + unzig(code)
        values.append(previous & MASK)
    return values


def read_tables(payload, codecs):
    while payload.more():
        kind, rows, body = payload.varint(), payload.varint(), payload.section()
        columns = {}
        while body.more():
            field, codec, uses, data = body.varint(), body.varint(), body.varint(), body.section()
            used = {number: columns[number] for number in range(64) if uses >> number & 1}
            columns[field] = decode(codec, data, rows, used)
            codecs.add(codec)
        empty = [b"" if field.endswith(" text") else 0 for field in KINDS[kind][1]]
        for row in range(rows):
            yield kind, [columns[n][row] if n in columns else no for n, no in enumerate(empty)]


def summary(records):
    starts, ends, links = [], [], []
    for kind, values in records:
        record = dict(zip(KINDS[kind][1], values, strict=True))
        start = record.get("start_ns", record.get("time_ns"))
        if start is not None:
            starts.append(start)
            ends.append(min(start + record.get("duration_ns", 0), MASK))
        if record.get("correlation"):
            links.append(record["correlation"])
    times = [min(starts, default=0), max(ends, default=0)]
    return [len(records), *times, min(links, default=0), max(links, default=0)]


def read_chunk(file, sequence, codecs):
    head = file.read(72)
    magic, chunk_class, number, stored_bytes, raw_bytes, *summed, stored_sum, head_sum = (
        struct.unpack("<4sB3x4I6Q", head)
    )
    stored = file.read(stored_bytes)
    assert (magic, number) == (b"\x89GSC", sequence)
    assert (head_sum, stored_sum) == (checksum(head[:64]), checksum(stored))
    records = list(read_tables(decompress(stored, raw_bytes), codecs))
    assert {KINDS[kind][0] for kind, _ in records} == {chunk_class}
    assert summed == summary(records)
    return records


def test_a_reader_written_from_the_specification_agrees(tmp_path):
    path = tmp_path / "sample.gpushim"
    given = subprocess.check_output([BUILD / "unit/write_sample", path], text=True, timeout=60)
    file = Bytes(path.read_bytes())
    head = file.read(32)
    assert head == b"\x89GPUSHIM" + struct.pack("<II", 1, 3) + b"0123456789abcdef"
    assert file.read(8) == struct.pack("<Q", checksum(head))
    chunks, codecs = [], set()
    while file.more():
        chunks.append(read_chunk(file, len(chunks), codecs))
    assert codecs == set(range(8))
    records = [record for chunk in chunks for record in chunk]
    for (kind, values), line in zip(records, given.splitlines(), strict=True):
        words = [f"x{value.hex()}" if isinstance(value, bytes) else str(value) for value in values]
        assert " ".join([str(kind), *words]) == line
