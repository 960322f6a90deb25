"""Drift, outliers, and the roll-ups that stand for the steps of dropped segments."""

import json
import subprocess

import pytest

from tests.command import traces as t
from tests.command.cli import ask, gpushim, report, screen
from tests.command.traces import MS, START, US, Trace
from tests.page.visitor import parts_of
from tests.paths import BUILD


def steps_of(path, *arguments):
    (rank,) = ask("steps", path, *arguments)["ranks"]
    return rank


def test_drift_and_outliers_are_apart_by_stage_and_by_tracing(tmp_path):
    trace = Trace(tmp_path)
    for number in range(512):
        stage, duration = (t.PREFILL, 900) if number % 8 == 0 else (t.DECODE, 100 + number // 64)
        traced = 200 <= number < 204
        duration = {77: 199, 99: 202, 301: 500}.get(number, duration * (3 if traced else 1))
        trace.step(number, number * 10 * MS, duration * US, traced, stage=stage)
    rank = steps_of(trace.end().write().path)
    found = [(row["step"], row["duration_ns"], row["usual_ns"]) for row in rank["outliers"]]
    assert found == [(301, 500 * US, 104 * US), (99, 202 * US, 101 * US)]
    decode = [row for row in rank["drift"] if row["stage"] == "decode" and not row["traced"]]
    assert [row["median_ns"] for row in decode] == [(100 + n) * US for n in range(8)]
    assert sum(row["count"] for row in rank["drift"]) == 512
    text = screen("steps", trace.path)
    assert "449-511 56 107 us 107 us +7.0%" in text
    assert "Worst outliers, decode took usual launches waiting step 301 500 us 104 us" in text


def test_outliers_of_several_ranks_name_theirs(tmp_path):
    for rank in range(2):
        trace = Trace(tmp_path, rank=rank)
        for number in range(50):
            trace.step(number, number * 10 * MS, (3 + rank) * MS if number == 20 else MS)
        trace.end().write()
    text = screen("steps", tmp_path)
    assert text.index("step 20, rank 1 4.00 ms") < text.index("step 20, rank 0 3.00 ms")
    assert "0-7 16 1.00 ms" in text


def in_segments(folder):
    """Four segments of ten steps of 40 ns, each but the first with a listing of those before."""
    trace = Trace(folder)
    for segment in range(4):
        for first in range(0, 10 * segment, 10):
            trace.timed(
                "rollup",
                first * MS,
                9 * MS + 40,
                until_ns=START + (10 * segment - 1) * MS + 1,
                first_step=first,
                last_step=first + 9,
                count=10,
                total_ns=400,
                min_ns=40,
                max_ns=40,
                sources=bytes([6, 10]),
                histogram=bytes([40, 10]),
            )
        for number in range(10 * segment, 10 * segment + 10):
            trace.step(number, number * MS, 40, source=6)
        if segment < 3:
            trace.segment()
    return trace.end().write()


@pytest.mark.parametrize(
    ("dropped", "damaged", "exact"), [(0, 0, 40), (1, 0, 30), (3, 0, 10), (1, 1, 20)]
)
def test_each_step_counts_once_whatever_is_left(tmp_path, dropped, damaged, exact):
    trace = in_segments(tmp_path)
    if damaged:
        trace.chunks_of(t.HISTORY)[0].damage()
    for path in trace.paths[:dropped]:
        path.unlink()
    rank = steps_of(tmp_path)
    assert [step["step"] for step in rank["steps"]] == list(range(40 - exact, 40))
    assert [row["first_step"] for row in rank["rollups"]] == list(range(0, 40 - exact, 10))
    untraced = rank["statistics"]["untraced"]
    assert (untraced["count"], untraced["total_ns"], untraced["median_ns"]) == (40, 1600, 40)
    assert untraced["estimated"] == (exact < 40)
    assert report(tmp_path)["steps"] == rank["statistics"]
    assert "Steps found: 40 by synchronisation" in screen("report", tmp_path)


@pytest.mark.parametrize(
    ("arguments", "count", "left_out"),
    [
        (["--steps", "10-24"], 15, 0),
        (["--steps", "0-4,5-9"], 10, 0),
        (["--steps", "5-24"], 15, 10),
        (["--steps", "0+1/2"], 10, 20),
        (["--time", "10ms-25ms"], 15, 0),
        (["--time", "11ms-"], 20, 10),
        (["--stage", "decode"], 0, 0),
    ],
)
def test_a_roll_up_that_a_filter_would_cut_is_left_out_and_counted(
    tmp_path, arguments, count, left_out
):
    for path in in_segments(tmp_path).paths[:2]:
        path.unlink()
    rank = report(tmp_path, *arguments)
    assert (rank["steps"]["count"], rank["steps"]["left_out"]) == (count, left_out)
    assert any(f"{left_out} steps left out" in note for note in rank["notes"]) == bool(left_out)


@pytest.mark.parametrize("histogram", [[], [40, 9], [40, 11], [40], [0xFF, 0x7F, 10], [0xFF] * 12])
def test_a_roll_up_whose_counts_disagree_is_left_out_and_told(tmp_path, histogram):
    trace = Trace(tmp_path)
    trace.segment()
    tallies = {"sources": bytes([6, 10]), "histogram": bytes(histogram)}
    trace.timed("rollup", 0, MS, until_ns=START + MS, last_step=9, count=10, **tallies)
    trace.end().write().path.unlink()
    assert steps_of(tmp_path)["statistics"]["count"] == 0
    assert "1 roll-up with counts that make no sense" in screen("steps", tmp_path)


@pytest.mark.timeout(600)
def test_a_month_at_200_steps_a_second_fits_the_least_size_limit(tmp_path):
    limit_bytes, path = 64 << 10, tmp_path / "month-rank0-node1-1.494.gpushim"
    truth = json.loads(subprocess.check_output([BUILD / "command/month", str(limit_bytes), path]))
    assert truth["largest_listing_bytes"] < limit_bytes / 10
    assert path.stat().st_size < limit_bytes / 8
    rank = steps_of(path)
    statistics = rank["statistics"]
    assert (statistics["count"], len(rank["steps"]), rank["source"]) == (518_400_000, 500, "graph")
    for stage in ("prefill", "decode"):
        for group, expected in truth[stage].items():
            found = statistics["stages"][stage][group]
            assert ([found["count"], found["total_ns"]], found["estimated"]) == (expected, True)
    prefill = statistics["stages"]["prefill"]["untraced"]
    percentiles = [prefill[key] / MS for key in ("median_ns", "p90_ns", "p99_ns")]
    assert percentiles == pytest.approx([25, 37, 39.7], rel=0.02)

    (unsized,) = (row for row in rank["rollups"] if row["peak_reserved_bytes"] is None)
    assert unsized["first_step"] <= 1001 <= unsized["last_step"]
    for row in (row for row in rank["rollups"] if row is not unsized):
        peaks = (row["peak_allocated_bytes"], row["peak_reserved_bytes"])
        assert peaks == (row["last_step"] // 2, row["last_step"] + 1)

    worst = sorted(rank["outliers"], key=lambda row: -row["duration_ns"])[:4]
    assert [(row["step"], row["duration_ns"] / MS, row["launches"]) for row in worst] == [
        (300_000_000, 7000, 400),
        (77_777_777, 5000, 1),
        (1001, 900, 1),
        (518_399_991, 800, 1),
    ]
    periods = [row for row in rank["drift"] if row["stage"] == "decode" and not row["traced"]]
    assert len(periods) >= 4
    for period in periods:
        progress = (period["first_step"] + period["last_step"]) / 2 / 518_400_000
        assert period["median_ns"] / MS == pytest.approx(3.5 + 0.7 * progress, rel=0.02)
    assert "518,399,500 steps from dropped segments rolled up" in screen("steps", path)

    gpushim("report", path, "--html", tmp_path / "page.html")
    (detail,) = parts_of(tmp_path / "page.html")["detail"]
    assert sum(point.get("count", 1) for point in detail["points"]) == 518_400_000
