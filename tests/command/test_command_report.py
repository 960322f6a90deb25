import random

import pytest

from tests.command import traces as t
from tests.command.cli import ask, gpushim, kernels, report, rows, screen
from tests.command.traces import MIB, MS, SECOND, START, US, Trace, training


def test_totals_are_those_of_the_job(tmp_path):
    rank = report(training(tmp_path).write().path)
    assert (rank["rank"], rank["complete"], rank["lost"], rank["notes"]) == (0, True, 0, [])
    assert rank["launches"] == {"count": 6, "total": 20}
    assert (rank["kernels"]["count"], rank["kernels"]["total_ns"]) == (6, 1200 * US)
    assert rank["copies"] == {"count": 3, "total_ns": 150 * US, "bytes": 3 * MIB, "untimed": 0}
    assert (rank["gpu"]["span_ns"], rank["gpu"]["busy_ns"]) == (2500 * US, 1350 * US)
    assert rank["calls"] == {"cudaLaunchKernel": 6, "cudaMemcpyAsync": 3}
    (window,) = rank["windows"]
    assert (window["cause"], window["start_ns"], window["kernels"]) == ("steps", START + 4 * MS, 6)


def test_the_screen_answers_the_first_questions(tmp_path):
    text = screen("report", training(tmp_path).write().path)
    for expected in [
        "Job python train.py",
        "complete, no records lost",
        "3.00 ms in 1 window (steps); 6 of 20 launches",
        "untraced 7 1.00 ms",
        "kernels 1.20 ms 48.0% 6",
        "idle 1.15 ms 46.0%",
        "75.0% 900 us 3 300 us gemm",
        "peak 10.0 MiB",
        "6.00 MiB plain (cudaMalloc), 4.00 MiB from pools",
    ]:
        assert expected in text


def test_csv_has_a_row_a_rank_with_the_numbers_of_the_json(tmp_path):
    for rank in range(2):
        training(tmp_path, rank=rank).write()
    cells = [(r["rank"], r["gpu_busy_ns"], r["complete"]) for r in rows("report", tmp_path)]
    assert cells == [("0", "1350000", "true"), ("1", "1350000", "true")]
    assert rows("report", tmp_path)[0]["memory_peak_resident_bytes"] == ""


def test_many_ranks_fit_one_screen(tmp_path):
    for rank in range(40):
        trace = training(tmp_path, rank=rank, world_size=42)
        if rank == 17:
            trace.add("peak", time_ns=START, device=t.DEVICE_ALL, bytes=512 * MIB)
            trace.end(10 * MS)
        trace.write()
    assert len(gpushim("report", tmp_path).stdout.splitlines()) <= 36
    text = screen("report", tmp_path)
    assert "peak memory 40 10.0 MiB 10.0 MiB 512 MiB (rank 17)" in text
    assert "No trace here for 2 of 42 ranks; the first missing is rank 40" in text
    assert kernels(tmp_path)["relu"]["count"] == 120


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_records_give_the_values_of_a_direct_count(tmp_path, seed):
    dice = random.Random(seed)
    windows = [(1000, 40_000), (40_000, 55_000), (70_000, 90_000)]
    trace = Trace(tmp_path)
    for number, (start, end) in enumerate(windows):
        trace.window(start, end, number)
    work, writes = [], []
    for link in dice.sample(range(1, 1 << 40), 3000):
        called, device = dice.randrange(100_000), dice.randrange(2)
        has_call = dice.random() < 0.9
        if has_call:
            writes.append((trace.call, (called,), {"correlation": link}))
        for _ in range(dice.choice([1, 1, 5])):
            start, duration = called + dice.randrange(30_000), dice.randrange(40)
            writes.append(
                (trace.kernel, (start, duration), {"correlation": link, "device": device})
            )
            work.append((called if has_call else start, start, duration, device, has_call))
    dice.shuffle(writes)
    for write, arguments, fields in writes:
        write(*arguments, **fields)
        if dice.random() < 0.005:
            trace.flush()
    trace.end().write()

    for arguments, low, high in [((), 0, SECOND), (("--time", "20us-80us"), 20_000, 80_000)]:
        busy, reach, chosen = set(), {}, []
        for anchor, start, duration, device, has_call in work:
            window = next((w for w in windows if w[0] <= anchor < w[1]), None)
            if window and low <= anchor < high:
                chosen.append((duration, has_call))
                busy.update((device, moment) for moment in range(start, start + duration))
                reach.setdefault((window, device), []).extend([start, start + duration])
        rank = report(trace.path, *arguments)
        assert rank["kernels"]["count"] == len(chosen)
        assert rank["kernels"]["total_ns"] == sum(duration for duration, _ in chosen)
        assert rank["kernels"]["without_launch"] == sum(not has_call for _, has_call in chosen)
        assert rank["gpu"]["busy_ns"] == len(busy)
        assert rank["gpu"]["span_ns"] == sum(max(ends) - min(ends) for ends in reach.values())


def test_bad_times_are_counted_shown_and_kept_out_of_statistics(tmp_path):
    trace = Trace(tmp_path)
    trace.window(0, SECOND)
    trace.launch(10, 100, 50)
    trace.launch(20, 200, 70)
    trace.launch(30, 5 * SECOND, 0, flags=t.UNTIMED)
    trace.launch(40, 5 * SECOND, 0, flags=t.REVERSED)
    trace.launch(50, 300, 2**64 - 1)
    trace.launch(60, 1 - START, 10)
    trace.launch(70, 2**63, 10)
    trace.launch(80, 0, 0, "never timed", flags=t.UNTIMED)
    rank = report(trace.end().write().path)
    counts = [
        rank["kernels"][key] for key in ("count", "total_ns", "untimed", "reversed", "absurd")
    ]
    assert counts == [8, 120, 6, 1, 3]
    assert (rank["gpu"]["span_ns"], rank["gpu"]["busy_ns"]) == (170, 120)
    table = kernels(trace.path)
    statistics = ("count", "total_ns", "mean_ns", "min_ns", "max_ns")
    assert [table["k"][key] for key in statistics] == [7, 120, 60, 50, 70]
    assert [table["never timed"][key] for key in statistics] == [1, None, None, None, None]
    assert "2 untimed, 1 reversed, 3 absurd" in screen("report", trace.path)


def test_failed_and_captured_launches_are_calls_but_not_launches(tmp_path):
    trace = Trace(tmp_path)
    trace.window(0, SECOND)
    trace.call(10, status=1)
    trace.call(20, flags=1)
    trace.launch(500, 400, 10)
    link = trace.call(30, "cudaGraphLaunch", category=t.GRAPH_LAUNCH)
    for node in range(20):
        trace.kernel(2 * SECOND + node * 10, 5, correlation=link, graph=1)
    rank = report(trace.end().write().path)
    assert (rank["launches"]["count"], rank["failed_calls"]) == (2, 1)
    assert rank["calls"] == {"cudaLaunchKernel": 3, "cudaGraphLaunch": 1}
    assert (rank["kernels"]["count"], rank["kernels"]["before_launch"]) == (21, 1)


def test_losses_and_warnings_are_shown_once(tmp_path):
    trace = Trace(tmp_path)
    for count, cause in [(5, 0), (1200, 0), (900, 0), (34, 3), (7, 6)]:
        trace.add("loss", count=count, cause=cause)
    trace.add("notice", level=1, text="CUPTI is too old")
    trace.add("notice", level=2, text="all is well")
    rank = report(trace.end().write().path)
    assert rank["lost"] == 1234
    lost = {cause: count for cause, count in rank["lost_by_cause"].items() if count}
    assert lost == {"host_ring": 1200, "cupti": 34, "names": 7}
    assert [notice["level"] for notice in rank["notices"]] == ["warning", "info"]
    text = screen("report", trace.path)
    assert "1,234 records LOST" in text
    assert text.count("CUPTI is too old") == 1 and "all is well" not in text


def test_what_was_not_recorded_is_null(tmp_path):
    watched = report(Trace(tmp_path, capture="watch").end(launches=9).write().path)
    assert watched["launches"] == {"count": None, "total": 9}
    for group in ("kernels", "copies", "memsets", "gpu", "ranges"):
        assert set(watched[group].values()) == {None}
    assert watched["calls"] is None

    no_cupti = Trace(tmp_path, settings={"RECORD": "-memory,-nvtx"})
    no_cupti.window(0, SECOND, flags=t.NO_GPU)
    no_cupti.call(10)
    rank = report(no_cupti.end().write().path)
    assert (rank["launches"]["count"], rank["kernels"]["count"]) == (1, None)
    assert (rank["windows"][0]["kernels"], rank["ranges"]["count"]) == (None, None)
    assert rank["memory"]["peak_allocated_bytes"] is None

    idle = Trace(tmp_path)
    idle.window(0, SECOND)
    rank = report(idle.end().write().path)
    assert (rank["kernels"]["count"], rank["gpu"]["busy_ns"]) == (0, 0)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"settings": {"STEPS": "100+5", "STEP_ON": "sync"}, "step_source": "sync"},
            "window at step 100 (GPUSHIM_STEPS=100+5) never opened: the job finished 3 steps",
        ),
        ({"settings": {"STEPS": "100+5"}}, "no step was found. Trace by time with GPUSHIM_TIME"),
        ({"settings": {"TIME": "30s+5s"}}, "never opened: the trace ends 10.0 s after CUDA"),
        ({"capture": "profiler-api"}, "waits for cudaProfilerStart"),
        ({"capture": "range", "settings": {"CAPTURE": "range:fw*"}}, "that matches 'fw*'"),
        ({"rank": 3, "settings": {"RANKS": "0-1", "STEPS": "9"}}, "GPUSHIM_RANKS=0-1 leaves it"),
        ({"local_rank": 1, "settings": {"RANKS": "local0"}}, "GPUSHIM_RANKS=local0 leaves it"),
        ({}, "only watched"),
    ],
)
def test_a_window_that_never_opened_is_explained(tmp_path, options, expected):
    trace = Trace(tmp_path, **{"capture": "watch", **options})
    for step in range(3 if "step_source" in options else 0):
        trace.step(step, step * MS, MS)
    trace.end().write()
    assert expected in screen("report", trace.path)
    assert expected in screen("kernels", trace.path)
    assert expected in report(trace.path)["notes"][0]


@pytest.mark.parametrize("kind", ["cut", "empty", "watched", "copies"])
def test_every_command_works_on_a_bare_trace(tmp_path, kind):
    trace = Trace(tmp_path, capture="watch" if kind == "watched" else "all")
    if kind in ("empty", "copies"):
        trace.window(0, SECOND)
    if kind == "copies":
        trace.transfer(10, 100, 50, 4096)
        trace.transfer(20, 120, 50, 64, t.MEMSET)
    trace.end().write()
    if kind == "cut":
        trace.path.write_bytes(trace.path.read_bytes()[:20])
    assert report(tmp_path)["gpu"]["busy_ns"] == {"empty": 0, "copies": 70}.get(kind)
    assert ask("kernels", tmp_path)["kernels"] == rows("kernels", tmp_path) == []
    assert ask("steps", tmp_path)["ranks"][0]["steps"] == rows("steps", tmp_path) == []
    assert gpushim("kernels", tmp_path, "--csv").stdout.startswith("name,count,total_ns")
    assert "Run r1: 1 process" in screen("report", tmp_path)
    assert "No kernels were recorded" in screen("kernels", tmp_path)
    assert "set GPUSHIM_STEP_ON" in screen("steps", tmp_path)
    exported = gpushim("export", tmp_path, "-f", "chrome", "-o", "-").stdout
    assert exported.count('"gpu_mem') == (2 if kind == "copies" else 0)


def test_memory_is_the_ledgers_peak_and_its_last_listing(tmp_path):
    trace = Trace(tmp_path)
    for size in (3 * MIB, 9 * MIB, 5 * MIB):
        trace.add("peak", time_ns=START, device=t.DEVICE_ALL, bytes=size, virtual_bytes=size)
    trace.add("peak", time_ns=START, device=t.DEVICE_HOST, bytes=MIB)
    trace.sample(MS, 2 * MIB, used=700 * MIB)
    trace.sample(MS, MIB, device=t.DEVICE_HOST, used=90 * MIB)
    trace.add("live", time_ns=START + MS, bytes=9 * MIB)
    trace.sample(SECOND - 5, 0)
    freed_all = report(trace.end(SECOND).write().path)["memory"]
    assert freed_all["live_at_exit_bytes"] == 0
    trace.add("live", time_ns=START + SECOND, bytes=7)
    for size, device in [(100, 0), (20, 1), (3, t.DEVICE_HOST)]:
        trace.add("live", time_ns=START + 2 * SECOND - 5, bytes=size, device=device)
    memory = report(trace.end(2 * SECOND).write().path)["memory"]
    assert memory["peak_allocated_bytes"] == memory["peak_reserved_bytes"] == 9 * MIB
    assert (memory["peak_virtual_bytes"], memory["peak_from_samples"]) == (9 * MIB, False)
    assert (memory["live_at_exit_bytes"], memory["peak_pinned_bytes"]) == (120, MIB)
    assert memory["peak_device_used_bytes"] == 700 * MIB
    assert memory["peak_resident_bytes"] == 90 * MIB


def test_the_report_dates_its_run_and_points_out_a_slow_first_step(tmp_path):
    trace = Trace(tmp_path)
    for step in range(5):
        trace.step(step, step * SECOND, MS if step else SECOND)
    text = screen("report", trace.end().write().path)
    assert "from 2023-11-14 22:13:20 UTC" in text
    assert "Step 0 took 1.00 s" in text
    assert "Step 0" not in screen("report", trace.path, "--steps", "1-")


@pytest.mark.parametrize(
    ("later_s", "rank", "noted"), [(70, 0, True), (5, 0, False), (70, 1, False)]
)
def test_one_ranks_processes_that_never_met_may_be_two_jobs(tmp_path, later_s, rank, noted):
    Trace(tmp_path).end(10 * SECOND).write()
    Trace(tmp_path, rank=rank, wall=t.WALL + later_s * SECOND).end().write()
    assert ("started 60.0 s after another ended" in screen("report", tmp_path)) == noted


def test_an_empty_file_is_no_run(tmp_path):
    (tmp_path / "e.gpushim").touch()
    for command in ("report", "verify"):
        assert "e.gpushim is empty" in gpushim(command, tmp_path, status=2).stderr
