"""--max-size and --into."""

import gzip
import json
import os
import re
from decimal import Decimal

import pytest

from tests.command import chrome
from tests.command.cli import ask, gpushim, refusal, report
from tests.command.perfetto_trace import Timeline
from tests.command.test_command_export import export, of
from tests.command.test_command_export_timelines import with_memory
from tests.command.traces import MS, SECOND, START, US, WALL, Trace, training

CHROME = ("-f", "chrome")


def long_job(folder, steps=True, launches=lambda _: 5, **options):
    """200 steps of 1 ms, with the GPU a step behind."""
    trace = Trace(folder, **options)
    trace.window(0, 200 * MS)
    for step in range(200):
        if steps:
            trace.step(step, step * MS, MS, traced=True, stage=1 + step % 2)
        for at in range(step * MS + 1, step * MS + 1 + launches(step) * US, US):
            trace.launch(at, at + MS, 500)
        trace.flush()
    return trace.end(201 * MS).write()


def fitted(path, out, limit, *arguments):
    """The document, and the steps that its note says it has."""
    done = gpushim("export", path, *CHROME, "-o", out, "--max-size", str(limit), *arguments)
    text = (gzip.open if out.suffix == ".gz" else open)(out, "rb").read()
    document = json.loads(text)
    assert len(text) <= limit and document["gpushim"]["notes"][0] in done.stderr
    first, last = re.search(r"it has steps (\d+)-(\d+)", done.stderr).groups()
    return document, range(int(first), int(last) + 1)


@pytest.mark.parametrize(
    "launches",
    [lambda _: 5, lambda step: 1 + (step < 170) * 9, lambda step: 1 + (step == 199) * 60],
    ids=["alike", "small at the end", "large at the end"],
)
def test_the_last_whole_steps_that_fit_are_kept_in_all_ranks(tmp_path, launches):
    for rank in (0, 1):
        long_job(tmp_path / "in", launches=launches, rank=rank)
    out = tmp_path / "out.json.gz"
    document, steps = fitted(tmp_path / "in", out, 200_000)
    assert steps[-1] == 199 and document["gpushim"]["filtered"]
    assert f"leaves out {steps[0]} traced steps (0-{steps[0] - 1})" in str(document["gpushim"])
    for rank in ask("report", out)["ranks"]:
        assert rank["kernels"]["count"] == sum(map(launches, steps))
        assert rank["steps"]["count"] == len(steps)
    more = gpushim("export", tmp_path / "in", *CHROME, "-o", "-", "--steps", f"{steps[0] - 1}-")
    assert len(more.stdout) + len(document["gpushim"]["notes"][0]) > 200_000 - 10


def test_filters_apply_before_the_limit(tmp_path):
    path, chosen = long_job(tmp_path / "in").path, ("--steps", "0-99", "--stage", "prefill")
    document, steps = fitted(path, tmp_path / "out.json", 30_000, *chosen)
    names = [event["name"] for event in of(document, "user_annotation")]
    assert steps[-1] == 98 and names == [f"ProfilerStep#{step}" for step in steps[::2]]


def test_what_fits_is_left_whole(tmp_path):
    path = training(tmp_path).write().path
    assert export(path, "--max-size", "1M") == export(path)


def test_without_steps_the_last_time_is_kept(tmp_path):
    path, out = long_job(tmp_path / "in", steps=False).path, tmp_path / "out.json"
    said = gpushim("export", path, *CHROME, "-o", out, "--max-size", "50k").stderr
    cut_ms = int(re.search(r"leaves out the first (\d+) ms", said)[1])
    assert 45 << 10 < out.stat().st_size <= 50 << 10
    assert report(out)["kernels"]["count"] == 5 * (200 - cut_ms)


def test_perfetto_states_its_cut_in_the_file(tmp_path):
    path, out = long_job(tmp_path / "in").path, tmp_path / "out.pftrace"
    said = gpushim("export", path, "-f", "perfetto", "-o", out, "--max-size", "20k").stderr
    timeline = Timeline(out)
    (note,) = [each.name for each in timeline.of(None)]
    kept = len(timeline.of("user_annotation"))
    assert note in said and f"it has steps {200 - kept}-199" in note
    assert len(timeline.of("kernel")) == 5 * kept


def test_a_step_that_does_not_fit_writes_nothing(tmp_path):
    path = long_job(tmp_path / "in").path
    said = refusal("export", path, *CHROME, "-o", tmp_path / "out", "--max-size", "2k")
    assert re.search(r"the last traced step alone takes \d\.\d+ KiB", said)
    assert os.listdir(tmp_path) == ["in"]


def extended(path, theirs, *arguments):
    before = theirs.read_bytes()
    text = gpushim("export", path, *CHROME, "--into", theirs, "-o", "-", *arguments).stdout
    assert theirs.read_bytes() == before
    return json.loads(text, parse_float=Decimal)


def at_our_start(base, zero=WALL):
    """Their trace, with one operator over the first microseconds of ours."""
    events = [chrome.event("cpu_op", "theirs", (zero - base) // 1000, 5, tid=7)]
    return {"traceEvents": events} | ({"baseTimeNanoseconds": base} if base else {})


@pytest.mark.parametrize(
    ("base", "zero"),
    [(chrome.BASE, WALL), (WALL + 150, WALL + 1150), (0, WALL), (0, START)],
    ids=["a base", "a later base", "Unix times", "monotonic times"],
)
def test_memory_is_added_on_the_other_traces_clock_and_rows(tmp_path, base, zero):
    theirs = at_our_start(base, zero)
    both = extended(with_memory(tmp_path), chrome.save(tmp_path, theirs), "--only", "memory")
    assert both | {"traceEvents": both["traceEvents"][-1:]} == theirs
    first, *_ = added = [event for event in both["traceEvents"] if event["name"] == "[memory]"]
    assert (len(added), first["pid"], first["tid"]) == (5, chrome.PID, 7)
    assert base + first["ts"] * 1000 == (START if zero == START else WALL) + 100
    assert not of(both, "kernel")


@pytest.mark.parametrize(
    "resave",
    [gzip.compress, lambda text: text.decode().encode("utf-16"), lambda text: b" " * 65519 + text],
    ids=["gzip", "UTF-16", "at a buffer's edge"],
)
def test_slices_get_pids_and_ids_of_their_own_and_the_rank_is_theirs(tmp_path, resave):
    for rank in (2, 3):
        training(tmp_path / "in", rank=rank, pid=chrome.PID, wall=chrome.BASE).write()
    theirs = chrome.training(rank=3)
    theirs = {"traceEvents": theirs.pop("traceEvents")} | theirs
    text = json.dumps(theirs)
    both = extended(tmp_path / "in", chrome.save(tmp_path, resave(text.encode())))
    count = len(theirs["traceEvents"])
    ours, kept = both["traceEvents"][:-count], both["traceEvents"][-count:]
    assert kept == json.loads(text, parse_float=Decimal)["traceEvents"]
    assert not {event["pid"] for event in ours} & {event["pid"] for event in kept}
    links = [event["args"]["correlation"] for event in ours if event.get("cat") == "kernel"]
    assert len(links) == 6 and min(links) > 33
    assert {e["args"]["name"][:6] for e in ours if e["name"] == "process_name"} == {"rank 3"}


def test_an_empty_list_can_be_added_to(tmp_path):
    both = extended(training(tmp_path).write().path, chrome.save(tmp_path, []))
    assert sum(event.get("cat") == "kernel" for event in both) == 6


@pytest.mark.parametrize(
    ("theirs", "arguments", "expected"),
    [
        (at_our_start(0), ["-o", "link"], "is a trace being read"),
        (at_our_start(0), ["-o", "out/"], "is a folder"),
        (at_our_start(0, SECOND), ["-o", "out"], "its clock is unknown"),
        (at_our_start(0), ["-o", "out", "-f", "perfetto"], "--into is for -f chrome"),
        (at_our_start(0), ["-o", "out", "--only", "kernels"], "one or more, with commas"),
        (at_our_start(0), ["-o", "out", "--max-size", "big"], "expected a size"),
        ({"loss": 1}, ["-o", "out"], "no Chrome trace"),
        (b'{"traceEvents": [{"ts": 1', ["-o", "out"], "damaged or cut short"),
    ],
)
def test_a_wrong_use_of_into_changes_nothing(tmp_path, theirs, arguments, expected):
    path, other = training(tmp_path / "in").write().path, chrome.save(tmp_path, theirs)
    before = other.read_bytes()
    (tmp_path / "link").symlink_to(other)
    assert expected in refusal("export", path, *CHROME, "--into", other, *arguments, cwd=tmp_path)
    assert other.read_bytes() == before
    assert sorted(os.listdir(tmp_path)) == ["in", "link", "trace.json"]
