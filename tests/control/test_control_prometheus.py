"""`status --prometheus`, judged by Prometheus's own promtool."""

import re
import shutil
import subprocess

import pytest

from tests.command.cli import gpushim, refusal
from tests.command.traces import Trace
from tests.control.live import IDLE, await_status, end, launch, status, tell
from tests.paths import BUILD
from tests.scenarios.harness import MIB

PROMTOOL = shutil.which("promtool") or shutil.which("promtool", path=BUILD / "tools/usr/bin")


def promtool(text):
    if not PROMTOOL:
        pytest.skip("`make setup` unpacks promtool")
    words = [PROMTOOL, "check", "metrics"]
    done = subprocess.run(words, input=text, capture_output=True, encoding="utf-8")
    return done.returncode, done.stdout + done.stderr


def series_in(text):
    """It checks too what promtool does not: that none repeats or has a timestamp."""
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    series = dict(re.fullmatch(r"(gpushim_\w+\{.*\}) ([\d.]+)", line).groups() for line in lines)
    assert len(series) == len(lines)
    assert promtool(text) == (0, "")
    return series


def values(series, name, label):
    return [float(v) for k, v in series.items() if k.startswith(f"gpushim_{name}{{") and label in k]


def test_promtool_can_refuse():
    assert promtool('# TYPE a gauge\na{b="\\x00"} 1\n')[0]


def test_the_metrics_are_the_statuss_figures(job):
    sizes = f"init alloc 0 plain {6 * MIB} alloc 1 plain {2 * MIB} free 1 stage decode"
    program = IDLE.replace("init", sizes)
    ranks = [
        launch(job, program, RANK=0, WORLD_SIZE=4),
        launch(job, IDLE, RANK=1, record="-memory"),
    ]
    job.run("init", RANK=2, run_id="r")
    await_status(job, "steps", [10, 10, None])
    series = series_in(tell(job, "status", "--prometheus")[0])
    typical_ns = status(job, "typical_step_ns")[0]
    assert status(job, "allocated_bytes") == [6 * MIB, None, None]
    for running in ranks:
        running.resume()
    end(job, *ranks)
    assert values(series, "expected_ranks", 'run="r"') == [4]
    assert values(series, "steps_total", "") == [10, 10]
    assert values(series, "typical_step_seconds", 'rank="0"') == [typical_ns / 10**9]
    assert values(series, "allocated_bytes", "") == [6 * MIB]
    assert values(series, "peak_allocated_bytes", "") == [8 * MIB]
    assert values(series, "state", 'state="exited"') == [0, 0, 1]
    assert sum(values(series, "state", 'rank="0"')) == 1
    assert values(series, "activity", 'activity="watching"') == [1, 1]
    assert values(series, "stage", 'stage="decode"') == [1]


def test_odd_hosts_are_escaped_and_namesakes_kept_apart(tmp_path):
    for copy in range(2):
        trace = Trace(tmp_path / str(copy), pid=1, host=b'a"b\\\n\xff} 1').end().write()
        trace.path.rename(tmp_path / f"{copy}.gpushim")
    series = series_in(gpushim("status", tmp_path, "--prometheus").stdout)
    assert sum(values(series, "state", r'host="a\"b\\\\x0a\\xff} 1"')) == 2


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    path, target = Trace(tmp_path / "in").end().write().path, tmp_path / "gpushim.prom"
    target.write_text("old")
    refusal("status", tmp_path / "absent", "--prometheus", "-o", target)
    assert "goes with --prometheus" in refusal("status", path, "-o", target)
    assert "give one of" in refusal("status", path, "--prometheus", "--json")
    with target.open() as reader:
        assert gpushim("status", path, "--prometheus", "-o", target).stdout == ""
        assert reader.read() == "old"
    assert target.read_text() == gpushim("status", path, "--prometheus").stdout
    assert sorted(each.name for each in tmp_path.iterdir()) == ["gpushim.prom", "in"]
