"""Chrome traces that were saved again, cut, damaged, or made to do harm."""

import codecs
import gzip
import json
import random
import zlib

import pytest

from tests.command.chrome import copy, event, kernel, launch, save, training
from tests.command.cli import GPUSHIM, PLAIN, ask, gpushim, kernels, refusal, report, screen
from tests.command.test_command_export import assert_rows_nest
from tests.command.test_command_names import ODD, spelled

TEXT = json.dumps(training(), ensure_ascii=False, indent=1)
MIB = 1 << 20


def mapped(value, change):
    if isinstance(value, dict):
        return {key: mapped(item, change) for key, item in reversed(value.items())}
    if isinstance(value, list):
        return [mapped(item, change) for item in value]
    return change(value)


def stored_zstd(data):
    """One frame with one block that is not compressed."""
    return b"\x28\xb5\x2f\xfd\x00\x58" + (len(data) << 3 | 1).to_bytes(3, "little") + data


def floating(value):
    return float(value) if isinstance(value, int) and value < 1 << 53 else value


FORMS = {
    "escaped and compact": json.dumps(training(), separators=(",", ":")).encode(),
    "byte-order mark": codecs.BOM_UTF8 + TEXT.encode(),
    "CRLF and tabs": json.dumps(training(), indent="\t").replace("\n", "\r\n").encode(),
    "spaces everywhere": json.dumps(training(), separators=(" , ", " : ")).encode(),
    "UTF-16": TEXT.encode("utf-16"),
    "UTF-16BE with no mark": TEXT.encode("utf-16-be"),
    "UTF-32": TEXT.encode("utf-32"),
    "keys reversed, numbers as strings": json.dumps(mapped(training(), str)).encode(),
    "numbers as floats": json.dumps(mapped(training(), floating)).encode(),
    "events reversed": json.dumps(
        {**training(), "traceEvents": training()["traceEvents"][::-1]}
    ).encode(),
    "two gzip members": gzip.compress(TEXT[:999].encode()) + gzip.compress(TEXT[999:].encode()),
    "zstd": stored_zstd(TEXT.encode()),
}


def answers(path):
    others = [("tree", path), ("kernels", path, "--by", "shape")]
    return [ask("report", path), *(ask(*words, program=PLAIN) for words in others)]


def test_a_file_saved_again_gives_the_same_answers(tmp_path):
    expected = answers(save(tmp_path, TEXT.encode()))
    assert expected[0]["ranks"][0]["kernels"]["total_ns"] == 900_375
    for name, content in FORMS.items():
        assert answers(save(tmp_path, content)) == expected, name


def test_every_token_may_straddle_a_read(tmp_path):
    """Reads are a power of two long, and an event's length is odd."""
    one = json.dumps(kernel('a"\\ü𝛼', 1.5, 0.007, grid=[3, 1, 1]), indent=1) + ","
    one += " " * (1 - len(one) % 2)
    path = save(tmp_path, f"[{one * 65536}]".encode())
    (row,) = ask("kernels", path)["kernels"]
    assert (row["name"], row["count"], row["total_ns"]) == ('a"\\ü𝛼', 65536, 7 * 65536)
    assert (row["launch"]["shapes"], row["launch"]["grid_x"]) == (1, 3)


def test_a_pipe_is_read():
    assert report("/dev/stdin", input=TEXT)["kernels"]["count"] == 6


def test_a_file_cut_anywhere_gives_its_whole_events(tmp_path):
    text = json.dumps({"traceEvents": [kernel("k\n", 10 * n + 10, 125) for n in range(2)]}).encode()
    ends = [at + 2 for at in range(len(text)) if text.startswith(b"}}", at)]
    for size in range(ends[0] - 1, len(text)):
        rank = report(save(tmp_path, text[:size]), program=PLAIN)
        whole = sum(end <= size for end in ends)
        assert (rank["complete"], rank["kernels"]["total_ns"] or 0) == (False, 125_000 * whole)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode()[:-1500],
        TEXT.encode()[:-1500].rpartition(b"\n")[0] + bytes(200_000),
        TEXT.encode("utf-16")[:-3001],
        gzip.compress(TEXT.encode(), 0)[:-1500],
        gzip.compress(TEXT.encode())[:-4],
        stored_zstd(TEXT.encode())[:-1500],
        json.dumps(training()["traceEvents"]).encode()[:-20],
    ],
    ids=["plain", "zeros", "UTF-16", "gzip", "gzip's trailer", "zstd", "list"],
)
def test_a_cut_file_is_marked(tmp_path, content):
    path = save(tmp_path, content)
    text = screen("report", path)
    assert "INCOMPLETE" in text and "The file stops early" in text
    assert report(path)["kernels"]["count"] >= 5


@pytest.mark.parametrize(
    "name",
    ['{"device": "cpu", "dtype": 1}(12): run', r"C:\lib\x.py(3): go", "two\nlines", 'say "a", "b"'],
)
def test_names_that_torch_profiler_failed_to_escape_are_read(tmp_path, name):
    text = json.dumps([kernel("NAME", 1, 2, queued="WORD"), kernel("k", 5, 1, dtype="NONE")])
    text = text.replace("NAME", name).replace('"WORD"', "-nan").replace('"NONE"', "")
    assert list(kernels(save(tmp_path, text.encode()))) == [name, "k"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"model": "gpt"}', 'no list of "traceEvents"'),
        (b'[1, {"name": "x"}]', "holds no trace events"),
        (b'{"schemaVer', "cut short before any event"),
        (b'{"traceEvents": [{"ph" "X"}]}', "damaged"),
        (b'{"traceEvents": [{"ts": 1 2}]}', "a key or '}' should stand at byte 26"),
        (b'{"traceEvents": []}{"traceEvents": []}', "the end of the file should stand at byte 19"),
        (b'{"traceEvents": [{"args": {"a": [1}}]}', "a matching bracket"),
        (b'{"traceEvents": ' + b"[" * MIB, "nests over 1000 deep"),
        (b'[{"args": ' + b'{"a":' * MIB, "nests over 1000 deep"),
    ],
    ids=range(9),
)
def test_what_is_no_trace_is_refused_with_the_cause(tmp_path, content, cause):
    assert cause in refusal("report", save(tmp_path, content))


@pytest.mark.parametrize(
    ("start", "filler", "cause"),
    [
        (b'[{"ph": "X", "name": "', b"a", "a string or an event of over 64 MiB"),
        (b'[{"ph": "X", "ts": ', b"1", "a string or an event of over 64 MiB"),
        (b'{"traceEvents": [], "other": [', b"1" * 4095 + b",", "unpacks to over 500 times"),
    ],
    ids=["string", "number", "bomb"],
)
def test_a_small_file_that_unpacks_to_gigabytes_is_refused(tmp_path, start, filler, cause):
    member = gzip.compress(filler * (4 * MIB // len(filler)))
    path = save(tmp_path, gzip.compress(start) + member * 1000)
    assert cause in refusal("report", path, program=PLAIN if len(filler) > 1 else GPUSHIM)


def test_damaged_packing_is_named(tmp_path):
    packed = bytearray(gzip.compress(TEXT.encode()))
    packed[-8:-4] = (zlib.crc32(TEXT.encode()) ^ 1).to_bytes(4, "little")
    assert "gzip data is damaged" in refusal("report", save(tmp_path, bytes(packed)))


def test_nonsense_in_any_member_never_crashes(tmp_path):
    dice = random.Random(1)
    values = [
        -1,
        0,
        2**32,
        2**62,
        2**64 - 1,
        -(2**63),
        4.6e15,
        "",
        "[",
        '["',
        None,
        [],
        {},
        "B",
        "E",
    ]
    document = training()
    document["traceEvents"] *= 30
    spoilt = mapped(document, lambda value: dice.choice(values) if dice.random() < 0.1 else value)
    run_every_command(save(tmp_path, spoilt))


def run_every_command(path):
    for command in ("report", "findings", "kernels", "tree", "breakdown", "steps", "memory"):
        assert screen(command, path)
        assert ask(command, path, program=PLAIN)["run"] == path.name
    gpushim("verify", path)
    gpushim("diff", path, path)
    return json.loads(gpushim("export", path, "-f", "chrome", "-o", "-").stdout)


def test_odd_names_stay_text(tmp_path):
    events = []
    for place in range(1, len(ODD) + 1):
        name, at = f"<{place}>", 1000 * place
        inputs = {"Input_Dims": [[1]], "Input_type": [name]}
        events += [event(kind, name, at, 9) for kind in ("user_annotation", "python_function")]
        events += [event("cpu_op", name, at, 8, **inputs), *launch(name, at, at, 99 - place, place)]
    text = json.dumps(events).encode()
    for place, name in enumerate(ODD, 1):
        text = text.replace(b"<%d>" % place, name.replace(b"\\", b"\\\\").replace(b'"', b'\\"'))
    path = save(tmp_path, text)
    assert list(kernels(path))[:-1] == list(map(spelled, ODD[:-1]))
    assert screen("tree", path, "--by", "stack") and screen("kernels", path, "--by", "shape")
    run_every_command(path)


def test_kernels_that_overlap_on_a_stream_all_show(tmp_path):
    path = save(tmp_path, [*launch("a", 1, 10, 10, 1), *launch("b", 4, 15, 10, 2)])
    rank = report(path)
    assert (rank["kernels"]["total_ns"], rank["gpu"]["busy_ns"]) == (20_000, 15_000)
    document = run_every_command(path)
    assert_rows_nest(document)
    assert [e["name"] for e in document["traceEvents"] if e.get("cat") == "kernel"] == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "copies"),
    [
        ([], None),
        ({"traceEvents": []}, None),
        ([event("", "host", 1, 1)], None),
        (copy(1, 5, 2, 1), 1),
    ],
    ids=["empty list", "empty object", "host only", "copies only"],
)
def test_every_command_works_without_steps_ranks_or_kernels(tmp_path, content, copies):
    path = save(tmp_path, content)
    run_every_command(path)
    assert report(path)["copies"]["count"] == copies
