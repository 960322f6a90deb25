"""Windows that overlap, come in pieces or fall short; stages; and gaps."""

import gzip
import json
import random

import pytest

from tests.command import traces as t
from tests.command.cli import ask, gpushim, kernels, report, screen
from tests.command.traces import MS, SECOND, START, US, Trace

OPTIMIZER, RECURRENCE = 4, 7


def test_overlapping_windows_count_nothing_twice(tmp_path):
    trace = Trace(tmp_path, capture="auto")
    trace.window(0, 1000, 0, t.AUTO)
    trace.window(200, 400, 1, t.BY_STEPS)
    trace.window(300, 1200, 2, t.BY_TIME, request=9, label="night")
    for called in (100, 250, 350, 900, 1100, 1300):
        trace.launch(called, called + 10, 5, f"k{called}")
    rank = report(trace.end().write().path)
    assert (rank["kernels"]["count"], rank["gpu"]["outside_windows"]) == (5, 1)
    assert (rank["gpu"]["busy_ns"], rank["gpu"]["span_ns"]) == (25, 1005)
    listed = [(w["kernels"], w["label"], w["requested"]) for w in rank["windows"]]
    assert listed == [(4, None, False), (2, None, False), (3, "night", True)]
    assert "1.20 us in 3 windows" in screen("report", trace.path)
    assert set(kernels(trace.path, "--window", "1")) == {"k250", "k350"}
    assert set(kernels(trace.path, "--window", "night")) == {"k350", "k900", "k1100"}
    assert report(trace.path, "--window", "1")["gpu"]["outside_windows"] == 1
    assert "no traced time has the label 'day'" in screen("report", trace.path, "--window", "day")


def test_a_label_may_look_like_a_number_that_no_window_has(tmp_path):
    trace = Trace(tmp_path)
    for number, label in enumerate(["1", "2024"]):
        trace.window(100 * number, 100 * number + 50, number, label=label)
        trace.launch(100 * number, 500, 1, f"in {number}")
    trace.end().write()
    for wanted in ("1", "2024"):
        assert set(kernels(trace.path, "--window", wanted)) == {"in 1"}


@pytest.mark.parametrize("seed", range(3))
def test_any_pieces_give_the_counts_of_a_direct_count(tmp_path, seed):
    dice, trace, pieces = random.Random(seed), Trace(tmp_path), {}
    for number in range(6):
        edges = sorted(dice.sample(range(0, 2000, 50), 2 * dice.randint(1, 3)))
        pieces[number] = list(zip(edges[::2], edges[1::2], strict=True))
        for start, end in dice.sample(pieces[number], len(pieces[number])):
            trace.window(start, end, number)
            trace.window(start, start + 1, number)
    calls = dice.choices(range(0, 2000, 25), k=300)
    for called in calls:
        trace.launch(called, 3000, 1)
    trace.end().write()

    def inside(*numbers):
        return sum(any(a <= at < b for n in numbers for a, b in pieces[n]) for at in calls)

    rank = report(trace.path)
    assert rank["kernels"]["count"] == rank["launches"]["count"] == inside(*pieces)
    listed = [(window["pieces"], window["kernels"]) for window in rank["windows"]]
    assert listed == [(len(pieces[number]), inside(number)) for number in pieces]
    assert report(trace.path, "--window", "1,4")["kernels"]["count"] == inside(1, 4)


def test_regions_hide_only_the_automatic_windows(tmp_path):
    trace = Trace(tmp_path, capture="auto")
    trace.window(0, 1000, 0, t.AUTO)
    trace.window(100, 200, 1, t.PROFILER_API)
    trace.window(300, 400, 2, t.BY_STEPS)
    trace.window(500, 600, 3, t.BY_STAGE)
    trace.window(700, 800, 4, t.ALL, request=1)
    for called in range(50, 1000, 100):
        trace.launch(called, 2000, 1, str(called))
    assert set(kernels(trace.end().write().path)) == {"150", "350", "550", "750"}


def serving(folder, **options):
    """Steps P D D P D D of 1 ms, after 1 ms of start-up. All but the last are in stage windows."""
    trace = Trace(folder, **{"capture": "watch", "step_source": "auto", **options})
    for number, stage in enumerate([t.PREFILL, t.DECODE, t.DECODE] * 2):
        at = (number + 1) * MS
        trace.step(number, at, MS, number < 5, stage=stage, source=RECURRENCE)
        trace.launch(at, at + MS, US, "prompt" if stage == t.PREFILL else "token")
    prefill = {"label": "prefill", "stage": t.PREFILL, "steps_wanted": 3}
    decode = {"label": "decode", "stage": t.DECODE, "steps_wanted": 3}
    trace.window(1 * MS, 2 * MS, 0, t.BY_STAGE, steps_got=1, **prefill)
    trace.window(4 * MS, 5 * MS, 0, t.BY_STAGE, t.EXPIRED | t.SAVED, steps_got=2, **prefill)
    trace.window(2 * MS, 3 * MS, 1, t.BY_STAGE, steps_got=1, **decode)
    trace.window(2 * MS, 4 * MS, 1, t.BY_STAGE, steps_got=2, **decode)
    trace.window(5 * MS, 6 * MS, 1, t.BY_STAGE, steps_got=3, **decode)
    return trace


def test_a_stages_window_is_one_entry_and_says_what_it_got(tmp_path):
    path = serving(tmp_path).end().write().path
    keys = ("cause", "stage", "pieces", "steps_wanted", "steps_got", "kernels", "expired", "saved")
    assert [tuple(window[key] for key in keys) for window in report(path)["windows"]] == [
        ("stage", "prefill", 2, 3, 2, 2, True, True),
        ("stage", "decode", 2, 3, 3, 3, False, False),
    ]
    text = screen("report", path)
    assert "Window 0 (prefill) got 2 of 3 steps: no more came within GPUSHIM_DEADLINE" in text
    assert "Window 1" not in text
    assert "Steps found: 6 by the recurrence of launches" in text
    assert "prefill traced 2 1.00 ms" in text and "decode untraced 1 1.00 ms" in text


@pytest.mark.parametrize("flag", ["--stage", "--window"])
def test_every_command_selects_a_stage(tmp_path, flag):
    path = serving(tmp_path).end().write().path
    assert {name: row["count"] for name, row in kernels(path, flag, "decode").items()} == {
        "token": 3
    }
    assert report(path, flag, "prefill")["kernels"]["count"] == 2
    (rank,) = ask("steps", path, flag, "prefill")["ranks"]
    assert [(step["step"], step["stage"]) for step in rank["steps"]] == [
        (0, "prefill"),
        (3, "prefill"),
    ]
    assert list(rank["statistics"]["stages"]) == ["prefill"]
    exported = gpushim("export", path, flag, "prefill", "-f", "chrome", "-o", "-").stdout
    assert (exported.count('"prompt"'), exported.count('"token"')) == (2, 0)


def test_a_stage_with_no_steps_says_so(tmp_path):
    rank = report(serving(tmp_path).end().write().path, "--stage", "unknown")
    assert rank["kernels"]["count"] is None
    assert "--stage selects nothing" in rank["notes"][0]


def exported_kernels(path, out, *arguments):
    gpushim("export", path, "-f", "chrome", "-o", f"{out}/", *arguments)
    files = {file.name: json.loads(gzip.decompress(file.read_bytes())) for file in out.iterdir()}
    return {
        name: [event["name"] for event in file["traceEvents"] if event.get("cat") == "kernel"]
        for name, file in files.items()
    }


def test_a_folder_gets_a_file_for_each_stage_and_loses_no_kernel(tmp_path):
    trace = serving(tmp_path / "in").end().write()
    decode = {"r1-TP-0-decode.trace.json.gz": ["token"] * 3}
    both = {"r1-TP-0-prefill.trace.json.gz": ["prompt"] * 2, **decode}
    assert exported_kernels(trace.path, tmp_path / "a") == both
    assert exported_kernels(trace.path, tmp_path / "b", "--stage", "decode") == decode
    trace.window(0, MS, 2, t.BY_TIME)
    trace.launch(5, 10, 1, "warm-up")
    rest = {"r1-TP-0.trace.json.gz": ["warm-up"]}
    assert exported_kernels(trace.end().write().path, tmp_path / "c") == both | rest


@pytest.mark.parametrize("form", ["chrome", "perfetto", "pprof", "rpd"])
@pytest.mark.parametrize(("ranks", "start"), [(1, "warning: The"), (2, "Each of 2 processes: The")])
def test_a_process_counts_once_in_a_note_however_many_stages_it_has(tmp_path, form, ranks, start):
    for rank in range(ranks):
        serving(tmp_path / "in", rank=rank).write()
    said = gpushim("export", tmp_path / "in", "-f", form, "-o", f"{tmp_path}/out/").stderr
    assert f"{start} trace stops" in said


def test_a_window_that_got_nothing_is_listed_and_traces_nothing(tmp_path):
    trace = Trace(tmp_path, capture="watch", settings={"STAGES": "prefill:3,decode:2"})
    trace.window(MS, MS, 0, t.BY_STAGE, t.STOPPED, stage=t.PREFILL, label="prefill", steps_wanted=3)
    trace.launch(MS, 2 * MS, 1)
    rank = report(trace.end().write().path)
    (window,) = rank["windows"]
    assert (window["pieces"], window["steps_got"], window["stopped"]) == (0, 0, True)
    assert window["kernels"] == 0
    assert rank["kernels"]["count"] is None
    notes = " ".join(rank["notes"])
    assert "got 0 of 3" in notes and "decode window never opened" in notes
    assert "No step was found. Trace by time with GPUSHIM_TIME" in notes


def test_gaps_and_late_windows_are_explained_and_are_not_idle_time(tmp_path):
    trace = Trace(tmp_path)
    trace.window(0, 3 * MS, 0, flags=t.YIELDED | t.LATE)
    trace.window(MS + 5, MS + 9, 1, flags=t.YIELDED)
    for start, end in [(MS, 0), (MS, START + 2 * MS), (MS, 0), (SECOND, 0)]:
        trace.add("gap", start_ns=START + start, end_ns=end)
    for step in range(3):
        trace.step(step, step * MS, MS, traced=True)
    trace.launch(5, 10, 1)
    trace.launch(2 * MS, 3 * MS, 1)
    rank = report(trace.end().write().path)
    assert rank["gaps"] == [
        {"start_ns": START + MS, "end_ns": START + 2 * MS},
        {"start_ns": START + SECOND, "end_ns": None},
    ]
    listed = [(window["yielded"], window["late"], window["kernels"]) for window in rank["windows"]]
    assert listed == [(True, True, 2), (True, False, None)]
    assert [step["kernels"] for step in ask("steps", trace.path)["ranks"][0]["steps"]] == [
        1,
        None,
        1,
    ]
    text = screen("report", trace.path)
    for words in ("CUPTI in 2 gaps, from 1.00 ms", "2 windows yielded", "1 window late"):
        assert words in text
    assert " idle " not in text


def test_what_a_request_did_not_record_is_unknown(tmp_path):
    trace = Trace(tmp_path, capture="watch")
    trace.window(0, MS, request=1, record=1)
    trace.kernel(5, 5)
    rank = report(trace.end().write().path)
    assert (rank["kernels"]["count"], rank["calls"], rank["ranges"]["count"]) == (1, None, None)


def test_steps_that_tracing_slowed_are_not_untraced(tmp_path):
    trace = Trace(tmp_path, step_source="auto")
    trace.window(0, 2 * MS, 0, t.SLOW_STEP, t.NO_GPU)
    trace.step(0, 0, 100, source=RECURRENCE)
    trace.step(1, MS, 900, flags=t.SLOW, source=OPTIMIZER)
    trace.step(2, 2 * MS, 300, flags=t.SLOWED, source=OPTIMIZER)
    (rank,) = ask("steps", trace.end().write().path)["ranks"]
    totals = [rank["statistics"][group]["total_ns"] for group in ("untraced", "partly_traced")]
    assert (totals, rank["source"]) == ([1000, 300], "optimizer")
    assert [step["slow"] for step in rank["steps"]] == [False, True, False]
    assert rank["steps"][0]["source"] == "recurrence"
    assert report(trace.path)["windows"][0]["cause"] == "slow-step"


def test_missed_step_events_are_told_and_are_no_lost_records(tmp_path):
    trace = Trace(tmp_path)
    trace.add("loss", count=7, cause=8)
    rank = report(trace.end().write().path)
    assert (rank["lost"], rank["lost_by_cause"]["step_events"]) == (0, 7)
    assert "steps may be miscounted" in rank["notes"][0]


def test_a_call_that_was_only_watched_is_exported_with_no_length(tmp_path):
    trace = Trace(tmp_path)
    trace.window(0, MS, 0, t.SLOW_STEP, t.NO_GPU)
    trace.call(5, "watched", duration=0, correlation=0, flags=8)
    trace.call(9, "timed", correlation=0)
    exported = gpushim("export", trace.end().write().path, "-f", "chrome", "-o", "-").stdout
    phases = {event["name"]: event["ph"] for event in json.loads(exported)["traceEvents"]}
    assert (phases["watched"], phases["timed"]) == ("i", "X")


@pytest.mark.parametrize("flag", [t.LATE, t.UNDRAINED])
def test_no_gpu_record_in_a_window_that_lacks_some_is_not_zero(tmp_path, flag):
    trace = Trace(tmp_path)
    trace.window(0, MS, flags=flag)
    trace.call(5)
    rank = report(trace.end().write().path)
    assert (
        rank["kernels"]["count"] is rank["gpu"]["busy_ns"] is rank["windows"][0]["kernels"] is None
    )
    assert "Trace complete; GPU WORK MAY BE MISSING from 1 window" in screen("report", trace.path)


def test_a_window_that_went_with_its_segment_is_not_called_empty(tmp_path):
    trace = Trace(tmp_path)
    trace.segment()
    trace.window(-2 * MS, -MS)
    trace.end().write().path.unlink()
    rank = report(tmp_path)
    assert rank["kernels"]["count"] is rank["launches"]["count"] is None
    assert (rank["windows"][0]["dropped"], rank["windows"][0]["kernels"]) == (True, None)
    text = screen("report", tmp_path)
    assert "1 window went, wholly or in part, with the dropped" in text
    assert "no GPU work" not in text
