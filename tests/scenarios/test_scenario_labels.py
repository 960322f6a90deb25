"""NVTX ranges and marks, what GPUSHIM_RECORD keeps, odd names, and traces with little in them."""

import csv
import io
import json
import re

import pytest

from tests.command.cli import PLAIN, gpushim

STYLES = ["plain", "wide", "event", "wide-event", "domain", "registered"]
EVERY_BYTE = bytes(range(1, 256))
ODD_NAMES = {
    "every byte": EVERY_BYTE,
    "long": b"_Z" + b"N1aI" * 16384,
    "long text": "é".encode() * 40000,
    "cut character": "naïve €".encode()[:-1],
    "formula": b"=cmd|'/c calc'!A0",
    "script": b'<script>alert("x")</script>',
    "terminal": b"\x1b]0;title\x07\x1b[2J\xc2\x9b1m\r\n%s%n",
}
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")
NOT_READERS = {"run", "sweep", "start", "stop", "status", "top", "doctor", "export"}
BINARY_FORMATS = ["perfetto", "pprof", "sqlite", "rpd"]


def every_answer(job):
    """Of each command that the help lists and that reads a trace, in each of its forms."""
    listed = set(re.findall(r"^  (\w+) ", gpushim("--help", program=PLAIN).stdout, re.M))
    assert listed > NOT_READERS
    for command in sorted(listed - NOT_READERS):
        second = [job.out] if command == "diff" else []
        for form in ([], ["--csv"], ["--json"]):
            yield [command, *form], job.ask(command, *second, *form)
    for form in ["chrome", "folded", *BINARY_FORMATS]:
        yield ["export", form], job.ask("export", "-f", form, "-o", "-")


def labelled(job, label):
    return [event for event in job.timeline() if event.get("name") == label]


def only(job, label):
    (event,) = labelled(job, label)
    return event


def end(event):
    return event["ts"] + event["dur"]


@pytest.mark.parametrize("style", STYLES)
def test_each_way_of_passing_a_label_keeps_its_text(job, style):
    pushed = f"push {style} 'pushé 😀' sleep 2 mark {style} märk pop {style}"
    job.run(f"init {pushed} begin 0 {style} started€ sleep 2 end 0 {style}")
    assert job.whole_report()["ranges"]["count"] == 3
    outer, mark, started = (only(job, label) for label in ("pushé 😀", "märk", "started€"))
    assert outer["ts"] + 2000 <= mark["ts"] <= end(outer) <= started["ts"]
    assert started["dur"] >= 2000


def test_each_domain_has_its_own_stack(job):
    job.run("init push plain a push domain b sleep 2 pop plain sleep 2 pop domain")
    assert end(only(job, "a")) + 2000 <= end(only(job, "b"))


def test_a_started_range_may_end_on_another_thread(job):
    job.run("init threads 1 [ begin 0 plain passed ] sleep 5 threads 1 [ end 0 plain ]")
    assert only(job, "passed")["dur"] >= 5000


def test_ranges_begun_before_a_window_are_in_it(job):
    before = "push plain before-cuda init range gone [ ] push plain open begin 0 plain started"
    window = "start launch a 1 pop plain end 0 plain pop plain stop"
    job.run(f"{before} sleep 20 {window} range later [ ]", capture="profiler-api")
    names = {event.get("name") for event in job.timeline()}
    assert names >= {"before-cuda", "open", "started"} and not names & {"gone", "later"}


def test_a_range_around_a_whole_window_is_in_it(job):
    job.run("init range around [ start launch a 1 stop sleep 600 ]", capture="profiler-api")
    assert len(labelled(job, "around")) == 1


def test_ranges_that_never_end_are_kept(job):
    job.run("init threads 1 [ push plain thread ] push plain main begin 0 plain started")
    assert [len(labelled(job, label)) for label in ("thread", "main", "started")] == [1, 1, 1]


def test_unmatched_ends_are_harmless(job):
    job.run("init pop plain pop domain end 3 plain begin 0 plain a end 0 plain end 0 plain")
    assert job.whole_report()["ranges"]["count"] == 1


def test_ranges_too_deep_to_keep_are_counted_and_the_outer_ones_stay_right(job):
    deep = "repeat 5000 [ push plain deep ] repeat 5000 [ pop plain ]"
    job.run(f"init range outer [ {deep} mark plain inside ] mark plain after")
    report, outer = job.report(), only(job, "outer")
    assert report["ranges"]["count"] + report["lost_by_cause"]["ranges"] == 5003
    assert only(job, "inside")["ts"] <= end(outer) <= only(job, "after")["ts"]


@pytest.mark.parametrize(
    "record, kept",
    [
        (None, {"gpu", "api", "memory", "nvtx"}),
        ("gpu", {"gpu"}),
        ("api,nvtx", {"api", "nvtx"}),
        ("-gpu", {"api", "memory", "nvtx"}),
        ("-api", {"gpu", "memory", "nvtx"}),
        ("-memory", {"gpu", "api", "nvtx"}),
        ("-nvtx", {"gpu", "api", "memory"}),
    ],
)
def test_only_the_chosen_kinds_are_recorded(job, record, kept):
    outcome = job.run("init range r [ alloc 0 plain 4096 launch a 5 sync ]", record=record)
    report = job.whole_report()
    found = {
        "gpu": report["kernels"]["count"] == 5,
        "api": "cuStreamSynchronize" in report["calls"],
        "memory": report["memory"]["peak_allocated_bytes"] == 4096,
        "nvtx": report["ranges"]["count"] == 1,
    }
    assert {kind for kind in found if found[kind]} == kept
    assert job.events()["attach"] == ("gpu" in kept)
    assert outcome.warnings == []
    if "memory" not in kept:
        assert report["memory"]["peak_allocated_bytes"] is None


def as_ptx(name):
    return b"".join(b"\\%02x" % byte if byte in b" \t\n({\\." else bytes([byte]) for byte in name)


@pytest.mark.parametrize("case", ODD_NAMES)
def test_an_odd_name_stays_text_in_every_output(job, case):
    name = ODD_NAMES[case]
    work = ["launch", as_ptx(name), "3", "mark", "plain", name, "sync"]
    job.run(["init", "range", name, "[", *work, "]"], step_on="sync")
    shown = name.decode(errors="backslashreplace")
    assert job.kernels() == {shown: 3}
    assert job.whole_report()["ranges"]["count"] == 2
    assert sum(event.get("cat") == "kernel" for event in job.timeline()) == 3
    for words, done in every_answer(job):
        assert done.returncode == 0, (words, done.stderr)
        if words[-1] in BINARY_FORMATS:
            continue
        text = done.stdout.decode()
        assert not CONTROLS.search(text.replace("\r\n", "\n") + done.stderr.decode()), words
        if words[-1] in ("--json", "chrome"):
            assert json.loads(text), words
        elif words[-1] == "--csv":
            rows = list(csv.reader(io.StringIO(text, newline="")))
            assert len({len(row) for row in rows}) == 1, words
            assert not any(cell.startswith("=") for row in rows for cell in row), words
        elif words[0] != "export":
            assert max(map(len, text.splitlines())) < 1000, words


@pytest.mark.parametrize(
    "program, capture, kernels, copies",
    [
        ("init launch a 1 launch b 1 launch c 1 sync", "auto", 3, 0),
        ("init copy 4096 copy 64 sync", "auto", 0, 2),
        ("init", "auto", 0, 0),
        ("init launch a 1 launch b 1 launch c 1 sync", "watch", 0, 0),
    ],
    ids=["no steps", "copies only", "empty", "no window"],
)
def test_every_command_works_on_a_sparse_trace(job, program, capture, kernels, copies):
    job.run(program, capture=capture)
    report = job.whole_report()
    assert (report["kernels"]["count"] or 0, report["copies"]["count"] or 0) == (kernels, copies)
    assert job.steps() == []
    assert sum(event.get("cat") == "kernel" for event in job.timeline()) == kernels
    for words, done in every_answer(job):
        assert done.returncode == 0, (words, done.stderr)
        assert done.stdout or b"nothing to measure" in done.stderr, words


@pytest.mark.parametrize(
    "settings, clue",
    [
        ({"steps": "1000+5", "step_on": "sync"}, "GPUSHIM_STEPS"),
        ({"steps": "1+5", "step_on": "api"}, "GPUSHIM_STEP_ON"),
        ({"time": "1h+5s"}, "GPUSHIM_TIME"),
        ({"capture": "range:absent"}, "absent"),
        ({"capture": "profiler-api"}, "ProfilerStart"),
        ({"ranks": "5"}, "GPUSHIM_RANKS"),
    ],
    ids=str,
)
def test_a_window_that_never_opened_is_explained(job, settings, clue):
    job.run("init repeat 10 [ launch a 5 sync ]", **settings)
    assert job.whole_report()["windows"] == []
    assert clue in job.ask("report").stdout.decode()
