import pytest

from tests.command import traces as t
from tests.command.cli import ask, kernels, refusal, report, rows, screen
from tests.command.traces import MIB, MS, SECOND, START, US, Each, Trace, training


@pytest.mark.parametrize(
    ("arguments", "steps"),
    [
        (["--steps", "5"], 1),
        (["--steps=4,6"], 2),
        (["--steps", "0+1/2"], 2),
        (["--steps", "5-"], 2),
        (["--time", "6ms+1ms"], 1),
        (["--time", "0s+1ms/2ms"], 2),
        (["--window", "0"], 3),
        (["--steps", "4-5", "--time", "5ms-"], 1),
    ],
)
def test_gpu_work_goes_with_its_call_however_late_it_runs(tmp_path, arguments, steps):
    path = training(tmp_path).write().path
    rank = report(path, *arguments)
    assert (rank["kernels"]["count"], rank["gpu"]["busy_ns"]) == (2 * steps, 450 * US * steps)
    assert rank["steps"]["traced"]["count"] == steps
    assert kernels(path, *arguments)["gemm(float*, int)"]["total_ns"] == 300 * US * steps


@pytest.mark.parametrize(
    ("arguments", "note"),
    [
        (["--steps", "7"], "no time that was traced"),
        (["--steps", "70"], "no such step"),
        (["--window", "3"], "no time that was traced"),
        (["--time", "1h-"], "no time that was traced"),
    ],
)
def test_a_filter_that_misses_the_windows_gives_null_and_says_why(tmp_path, arguments, note):
    rank = report(training(tmp_path).write().path, *arguments)
    assert rank["kernels"]["count"] is None
    assert note in rank["notes"][0]


def test_work_that_a_filter_hides_is_not_called_idle(tmp_path):
    path = training(tmp_path).write().path
    assert " idle " in screen("report", path, "--steps", "4,5")
    assert " idle " not in screen("report", path, "--steps", "4,6")
    assert " idle " not in screen("report", path, "--time", "0s+1ms/2ms")


@pytest.mark.parametrize("arguments", [["--steps", "4"], ["--time", "4ms-5ms"]])
def test_chunks_outside_a_filter_are_not_decoded(tmp_path, arguments):
    trace = training(tmp_path).write()
    trace.chunks_of(t.GPU)[-1].damage()
    trace.chunks_of(t.HOST)[-1].damage()
    rank = report(trace.path, *arguments)
    assert (rank["damaged_chunks"], rank["kernels"]["count"]) == (0, 2)
    assert report(trace.path)["damaged_chunks"] == 2


def test_a_window_includes_its_start_and_not_its_end(tmp_path):
    trace = Trace(tmp_path)
    trace.window(100, 200)
    for called in (99, 100, 199, 200):
        trace.launch(called, 150, 1, f"called at {called}")
    trace.end().write()
    assert set(kernels(trace.path)) == {"called at 100", "called at 199"}
    assert report(trace.path)["gpu"]["outside_windows"] == 2


def test_a_range_is_selected_by_any_part_of_it(tmp_path):
    trace = Trace(tmp_path)
    trace.window(100, 200)
    trace.window(300, 400, 1)
    for start, end in [(0, 100), (0, 101), (50, 500), (100, 100), (199, 250), (200, 300)]:
        trace.timed("range", start, end - start, text="r")
        trace.flush()
    trace.end().write()
    for arguments, count in [([], 4), (["--window", "1"], 1), (["--time", "150ns-250ns"], 2)]:
        assert report(trace.path, *arguments)["ranges"]["count"] == count


def test_a_window_that_never_closed_lasts_to_the_end(tmp_path):
    trace = Trace(tmp_path)
    trace.window(100, None)
    trace.launch(3000 * SECOND, 3001 * SECOND, 7)
    rank = report(trace.write().path)
    assert (rank["complete"], rank["kernels"]["total_ns"]) == (False, 7)
    assert rank["windows"][0]["end_ns"] is None


@pytest.mark.parametrize(("capture", "shown"), [("auto", 1), ("all", 1), ("watch", 2)])
def test_profiler_regions_hide_the_automatic_windows(tmp_path, capture, shown):
    trace = Trace(tmp_path, capture=capture)
    trace.window(0, 100, 0, t.AUTO)
    trace.window(100, 200, 1, t.PROFILER_API)
    trace.launch(50, 150, 1, "before")
    trace.launch(150, 250, 1, "region")
    trace.end().write()
    assert len(report(trace.path)["windows"]) == len(kernels(trace.path)) == shown
    assert "region" in kernels(trace.path)
    assert set(kernels(trace.path, "--window", "0")) == {"before"}


def test_memory_under_a_filter_is_that_of_the_selected_time(tmp_path):
    trace = Trace(tmp_path)
    trace.add("peak", time_ns=START, device=t.DEVICE_ALL, bytes=900)
    trace.sample(1 * SECOND, 100, peak=900)
    trace.sample(3 * SECOND, 200, peak=500)
    trace.sample(5 * SECOND, 50, peak=200)
    trace.end().write()
    for time, peak in [("2s-2.5s", 100), ("2s-4s", 500), ("6s-", 50), ("0s-", 900)]:
        memory = report(trace.path, "--time", time)["memory"]
        assert (memory["peak_allocated_bytes"], memory["peak_from_samples"]) == (peak, True)
    assert "peak at most 500 B" in screen("report", trace.path, "--time", "2s-4s")
    by_step = report(training(tmp_path).write().path, "--steps", "1-2")["memory"]
    assert (by_step["peak_allocated_bytes"], by_step["peak_from_samples"]) == (3 * MIB, False)


def test_steps_lists_every_step_with_the_work_that_it_launched(tmp_path):
    path = training(tmp_path).write().path
    (rank,) = ask("steps", path)["ranks"]
    assert rank["source"] == "nvtx"
    keys = ("step", "stage", "traced", "duration_ns", "launches", "kernels", "kernel_ns")
    assert [tuple(step[key] for key in keys) for step in rank["steps"]] == [
        (n, None, True, MS, 2, 2, 400 * US) if 4 <= n <= 6 else (n, None, False, MS, 2, None, None)
        for n in range(10)
    ]
    chosen = rows("steps", path, "--steps", "3-4")
    assert [(row["step"], row["kernels"]) for row in chosen] == [("3", ""), ("4", "2")]


def test_traced_and_untraced_steps_share_no_statistic(tmp_path):
    trace = Trace(tmp_path, step_source="sync")
    trace.window(100 * MS + 500, 103 * MS)
    for step in reversed(range(100)):
        trace.step(step, step * MS, (step + 1) * US)
        trace.flush()
    trace.step(100, 100 * MS, 700 * US)
    trace.step(101, 101 * MS, 900 * US, traced=True)
    trace.step(102, 102 * MS, 2**64 - 5, traced=True)
    trace.step(7, 7 * MS, 8 * US)
    (rank,) = ask("steps", trace.end().write().path)["ranks"]
    assert [step["step"] for step in rank["steps"]] == list(range(103))
    assert rank["steps"][102]["duration_ns"] is None
    untraced = rank["statistics"]["untraced"]
    values = [untraced[f"{key}_ns"] for key in ("min", "median", "mean", "p90", "p99", "max")]
    assert values == [1000, 50_000, 50_500, 90_000, 99_000, 100_000]
    assert rank["statistics"]["traced"]["max_ns"] == 900 * US
    assert rank["statistics"]["partly_traced"]["total_ns"] == 700 * US
    assert "untraced 100 50.0 us 50.5 us 1.00 us 90.0 us 99.0 us" in screen("steps", trace.path)


def test_steps_keep_their_kernels_across_pages(tmp_path):
    count = 70_000
    trace = Trace(tmp_path)
    trace.window(0, SECOND)
    api, name = trace.name("cuLaunchKernel"), trace.name("k")
    with trace.repeat(count):
        trace.step(Each(0, 1), Each(0, 100), 100, traced=True)
        trace.call(Each(10, 100), api, correlation=Each(1, 1))
        trace.kernel(Each(5000, 100), Each(1, 1), name, correlation=Each(1, 1))
    steps = rows("steps", trace.end().write().path)
    assert [int(step["kernel_ns"]) for step in steps] == list(range(1, count + 1))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--steps", "ten"], "--steps 'ten'"),
        (["--steps", ""], "--steps ''"),
        (["--steps", "1", "--steps", "2"], "given twice"),
        (["--time", "5"], "30s+5s"),
        (["--window"], "--window needs a value"),
        (["--stage", "warm"], "expected prefill, decode or unknown"),
        (["--window", ""], "expected a label"),
        (["--ranks", "4"], "selects none"),
        (["--json", "--csv"], "not both"),
        (["--json=1"], "takes no value"),
        (["--pdf"], "no option '--pdf'"),
        (["--html"], "--html needs a value"),
        (["another"], "takes one PATH"),
    ],
)
def test_wrong_use_is_refused_by_name(tmp_path, arguments, expected):
    assert expected in refusal("report", training(tmp_path).write().path, *arguments)
