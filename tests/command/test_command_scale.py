"""Large traces, read by the plain build under a limit on its address space."""

import json
import resource
import signal
import subprocess
import time

import pytest

from tests.command.cli import PLAIN, ask, gpushim, report
from tests.command.traces import MIB, MS, SECOND, START, Each, Trace


def within(megabytes):
    limit = (megabytes * MIB,) * 2
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, limit)}


def launches(folder, count, start):
    trace = Trace(folder)
    trace.window(0, 100 * SECOND)
    api, name = trace.name("cuLaunchKernel"), trace.name("k")
    with trace.repeat(count):
        trace.call(Each(0, 10), api, correlation=Each(1, 1))
        trace.kernel(start, 30, name, correlation=Each(1, 1))
    return trace.end(100 * SECOND).write()


def test_memory_does_not_grow_with_the_events(tmp_path):
    count = 6_000_000
    path = launches(tmp_path, count, Each(500, 100)).path
    rank = report(path, program=PLAIN, **within(96))
    assert (rank["kernels"]["count"], rank["kernels"]["without_launch"]) == (count, 0)
    assert rank["gpu"]["busy_ns"] == 30 * count


def test_an_export_streams(tmp_path):
    count = 500_000
    command = [PLAIN, "export", launches(tmp_path, count, Each(500, 100)).path]
    command += ["-f", "chrome", "-o", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **within(64)) as export:
        assert sum(b'"cat":"kernel"' in line for line in export.stdout) == count
    assert export.returncode == 0


def test_fifty_million_events_are_exported_in_part_by_step_rank_time_or_size(tmp_path):
    """Rank 0 has 50,000 steps of 1 ms and 1,000 kernels each, and rank 1 only the first."""
    for rank, steps in enumerate([50_000, 1]):
        trace = Trace(tmp_path, rank=rank, step_source="nvtx")
        trace.window(0, steps * MS)
        name = trace.name("k")
        with trace.repeat(steps):
            trace.step(Each(0, 1), Each(0, MS), MS, traced=True)
        with trace.repeat(1000 * steps):
            trace.kernel(Each(10, 1000), 500, name)
        trace.end(steps * MS).write()

    def export(*options):
        words = ["export", tmp_path, "-f", "chrome", "-o", "-", "--max-size", "1M", *options]
        text = gpushim(*words, program=PLAIN, **within(256)).stdout
        assert len(text) <= MIB
        document = json.loads(text)
        assert document["gpushim"]["filtered"]
        return sum(e.get("cat") == "kernel" for e in document["traceEvents"]), document["gpushim"]

    assert export("--steps", "30000+2")[0] == 2000
    assert export("--ranks", "1", "--steps", "0-")[0] == 1000
    assert export("--time", "40s+2ms")[0] == 2000
    kernels, facts = export()
    assert kernels > 1000
    assert f"it has steps {50_000 - kernels // 1000}-49999" in facts["notes"][0]
    assert any(note.startswith("--max-size selects nothing") for note in facts["notes"])


def test_busy_time_is_exact_when_every_chunk_spans_the_whole_trace(tmp_path):
    slots = 2_500_009
    scattered = Each(500, 100 * 7919, 100 * slots)
    rank = report(launches(tmp_path, slots + 1000, scattered).path, program=PLAIN, **within(256))
    assert (rank["gpu"]["busy_ns"], rank["gpu"]["span_ns"]) == (30 * slots, 100 * slots - 70)


def test_a_million_windows_and_steps(tmp_path):
    count = 1_100_000
    trace = Trace(tmp_path)
    name = trace.name("k")
    with trace.repeat(count):
        times = {"start_ns": START + Each(0, 2000), "end_ns": START + Each(50, 2000)}
        trace.add("window", **times, number=Each(0, 1))
        trace.kernel(Each(10, 2000), 7, name)
        trace.kernel(Each(60, 2000), 7, name)
        trace.step(Each(0, 1), Each(100, 2000), Each(1, 1, 1000))
    path = trace.end().write().path
    (row,) = ask("kernels", path, program=PLAIN, **within(256))["kernels"]
    assert row["count"] == count
    rank = report(path, "--window", "1000000+3", program=PLAIN, **within(256))
    assert [window["kernels"] for window in rank["windows"]] == [1, 1, 1]


def test_percentiles_of_very_many_steps_are_close_and_say_so(tmp_path):
    trace = Trace(tmp_path)
    with trace.repeat(1_200_000):
        trace.step(Each(0, 1), Each(0, 100_000), Each(1, 1, 100_000))
    steps = report(trace.end(200 * SECOND).write().path)["steps"]["untraced"]
    assert (steps["estimated"], steps["max_ns"], steps["mean_ns"]) == (True, 100_000, 50_001)
    percentiles = [steps[key] for key in ("median_ns", "p90_ns", "p99_ns")]
    assert percentiles == pytest.approx([50_000, 90_000, 99_000], rel=0.004)


def test_an_interrupted_export_leaves_no_file(tmp_path):
    path = launches(tmp_path / "in", 2_000_000, Each(500, 100)).path
    with subprocess.Popen([PLAIN, "export", path, "-f", "chrome", "-o", tmp_path / "x.gz"]) as job:
        while job.poll() is None and not any(f.stat().st_size for f in tmp_path.glob(".*")):
            time.sleep(0.001)
        job.terminate()
    assert job.returncode == -signal.SIGTERM
    assert [file.name for file in tmp_path.iterdir()] == ["in"]
