"""The program's own windows, with the shim preloaded or loaded late, in a job with no framework."""

import re
import signal
import statistics
import subprocess
import sys

import pytest

from tests.embedding.shim import BUSY, FAILED, NO_CUDA, OK
from tests.paths import REPO
from tests.pytorch.harness import result_of
from tests.scenarios.harness import MIB

FINE = [OK, ""]
LATE = {"preload": []}
either_way = pytest.mark.parametrize("way", [{"capture": "watch"}, LATE], ids=["preloaded", "late"])


def run(job, name, **options):
    command = [sys.executable, "-m", "tests.embedding.driver_job", name]
    job.outcome = job.run_command(command, PYTHONPATH=f"{REPO}:{REPO}/scripts/python", **options)
    return result_of(job.outcome)


def launches(job, label):
    (rank,) = job.json("steps", "--window", label)["ranks"]
    return [step["launches"] for step in rank["steps"]]


@pytest.mark.gpu
@either_way
def test_each_window_has_its_own_work_once_it_is_closed(job, way, record_property):
    result = run(job, "windows", status=-signal.SIGKILL, **way)
    labels = "first", "second", "graphs", "outer", "inner", "slow"
    counts = {label: job.kernels("--window", label).get("spin") for label in labels}
    rows = job.json("tree", "--window", "second")["scopes"]
    scopes = {row["name"]: row["gpu_ns"] for row in rows}
    moves = [
        e["args"].get("bytes")
        for e in job.timeline("--window", "first")
        if "gpu_mem" in e.get("cat", "")
    ]
    record_property("figure", f"{way}: {result['outcomes']}, {counts}, {scopes}, {moves}")
    assert result == {"outcomes": [FINE] * 6, "path": str(*job.files()), "flag": 0}
    assert counts == dict(zip(labels, [10, 10, 6, 3, 2, 1], strict=True))
    assert scopes["scope"] > 30_000 and scopes["other thread"] > 45_000
    assert sorted(moves) == [64, 64, 400, 400]
    assert [launches(job, label) for label in ("first", "second", "outer")] == [[5, 5], [5, 5], [3]]


def test_marks_in_a_window_overrule_the_detector_and_a_window_alone_does_not(job):
    assert run(job, "found_steps", capture="watch")["outcomes"] == [FINE, FINE]
    steps = job.steps()
    assert launches(job, "marked") == [12, 12]
    assert sum(step["source"] == "recurrence" for step in steps) >= 80
    assert [step["step"] for step in steps] == list(range(len(steps)))
    assert job.outcome.warnings == []


@pytest.mark.gpu
@either_way
def test_a_window_may_open_before_cuda_starts(job, way):
    result = run(job, "before_cuda", **way)
    assert result["unused"][0] == (OK if way is LATE else NO_CUDA)
    assert result["used"] == FINE
    assert job.kernels("--window", "used") == {"spin": 3}
    assert launches(job, "used") == [3]


@either_way
def test_misuse_is_harmless(job, way):
    result = run(job, "misuse", **way)
    causes = ["no window is open", "at most 64 bytes", "what to record"]
    for (status, why), cause in zip(result["refusals"], causes, strict=True):
        assert status == FAILED and cause in why
    assert (result["child"], result["closed"]) == (0, FINE)
    assert job.kernels("--window", "forking") == {"spin": 2}
    assert job.whole_report()


@either_way
def test_start_and_stop_make_windows_and_flush_waits_for_their_work(job, way):
    run(job, "start_and_flush", status=-signal.SIGKILL, **way)
    windows = job.report()["windows"]
    assert [(w["cause"], w["kernels"]) for w in windows] == [
        ("profiler-api", 3),
        ("profiler-api", 1),
    ]


@pytest.mark.gpu
@either_way
def test_a_capture_under_way_is_left_whole(job, way):
    refused, replayed = run(job, "in_capture", **way)["outcomes"]
    assert refused[0] == FAILED and "captured" in refused[1]
    assert replayed == FINE
    assert job.kernels("--window", "replay") == {"spin": 1}


def test_a_second_copy_stands_back(job):
    result = run(job, "two_copies", **LATE)
    assert result["embedding"][0] == FAILED and "another copy" in result["embedding"][1]
    assert (result["second"][0], result["first"]) == (FAILED, FINE)
    assert job.kernels() == {"spin": 1}


def test_a_profiler_that_came_first_is_named(job):
    status, why = run(job, "unseen_profiler", **LATE)["outcome"]
    assert status == BUSY and "another profiler" in why and "import gpushim first" in why


def test_a_late_shim_is_quiet_outside_windows_and_claims_nothing_unseen(job):
    result = run(job, "resting", hang="100ms", **LATE)
    assert result == {"threads": 1, "files": False, "invited": False}
    assert job.outcome.stderr == ""
    assert job.events()["detach"] == 0
    report = job.whole_report()
    assert report["kernels"]["count"] == 1
    sizes = {
        key: value for key, value in report["memory"].items() if "cuda" in key or "allocated" in key
    }
    assert set(sizes.values()) == {None}
    assert job.json("hang")["pauses"] == 0
    assert any("saw only its windows" in note for note in report["notes"])


@pytest.mark.gpu
@either_way
def test_200_windows_all_work_with_flat_memory(job, way, record_property):
    result = run(job, "many", **way)
    early, late = (statistics.median(result["times"][at : at + 20]) * 1000 for at in (1, 180))
    record_property(
        "figure",
        f"{way}: a window of 30 launches takes {early:.2f} ms, and at the end {late:.2f} ms; "
        f"memory grew by {result['growth_bytes']} bytes",
    )
    assert result["outcomes"] == [""]
    assert result["growth_bytes"] < 2 * MIB
    assert [window["kernels"] for window in job.report()["windows"]] == [30] * 200


def test_the_manuals_example_runs(job):
    (example,) = re.findall(r"```c\n(.*?)```", (REPO / "docs" / "api.md").read_text(), re.S)
    library = job.folder / "example.so"
    words = ["cc", "-std=c89", "-shared", "-fPIC", f"-I{REPO}/preload", "-o", library, "-xc", "-"]
    subprocess.run(words, input=example, text=True, check=True)
    run(job, "example", capture="profiler-api")
    assert job.kernels() == {"spin": 10}
    rows = job.json("tree")["scopes"]
    assert [row["calls"] for row in rows if row["name"] == "forward"] == [5]
