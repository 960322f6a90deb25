"""The part `reading`, on traces too small to time: what it makes, checks and concludes."""

import json

import pytest

from scripts.bench import reading, reading_json, usage
from scripts.bench.results import BenchError
from scripts.bench.stack import Stack
from scripts.bench.usage import MB, Usage
from tests.paths import BUILD


@pytest.fixture
def stack(tmp_path):
    return Stack(BUILD, tmp_path, simulated=False)


@pytest.mark.parametrize("form", ["launches", "detailed"])
def test_report_finds_what_was_invented_and_a_difference_fails(stack, tmp_path, form):
    path = tmp_path / "trace.gpushim"
    made = usage.invent(stack, form, 60_000, path)
    assert usage.checked_report(stack, path, made)["steps"]["count"] == made["steps"] > 1
    with pytest.raises(BenchError, match="report found"):
        usage.checked_report(stack, path, made | {"kernel_ns": made["kernel_ns"] + 1})


def test_the_invented_json_holds_what_is_counted(stack, tmp_path):
    made = usage.invent(stack, "kineto", 1, tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    kernels = [event for event in events if event["cat"] == "kernel"]
    assert len(events) == made["events"]
    assert sum(round(kernel["dur"] * 1000) for kernel in kernels) == made["kernel_ns"]


def test_a_peak_is_the_commands_own(stack):
    assert usage.of_gpushim(stack, ["--version"]).peak_mb < 8
    copy = ["/bin/dd", "if=/dev/zero", "of=/dev/null", "bs=32M", "count=1"]
    assert 32 < usage.of_program(stack, copy, stack.scratch / "out").peak_mb < 40


def test_a_command_that_fails_gives_no_figure(stack):
    with pytest.raises(BenchError, match="status 2"):
        usage.of_gpushim(stack, ["report", stack.scratch / "absent"])


def test_htas_imports_do_not_count_towards_our_speed():
    hta = reading_json.HtaRun(Usage(9, 9, 200 * MB), after_imports=Usage(1.9, 1.9, 100 * MB))
    assert reading_json.speed_row(Usage(0.1, 0.1, MB), hta).verdict == "missed"
    assert reading_json.speed_row(Usage(0.09, 0.09, MB), hta).verdict == "met"


@pytest.mark.parametrize(
    ("events", "cpu_s", "verdict"),
    [(10**8, 11, "met"), (10**8, 13, "missed"), (10**7, 11, "met so far")],
)
def test_linear_time_is_judged_by_the_event_and_only_at_full_size(events, cpu_s, verdict):
    large, tenth = reading.Invented(None, events), reading.Invented(None, events // 10)
    row = reading.linearity_row(large, Usage(0, cpu_s, 0), tenth, Usage(0, 1, 0))
    assert row.verdict.split(";")[0] == verdict
