"""Long runs that are meant for a GPU with no other user. They run on the simulated stack too."""

import pytest

from tests.scenarios.harness import REAL_GPU
from tests.soak.usage import assert_flat, run_rounds

pytestmark = pytest.mark.timeout(280)


def assert_whole_times(report):
    faults = {key: report["kernels"][key] for key in ("untimed", "without_launch", "before_launch")}
    assert not any(faults.values()), faults


def test_a_thousand_windows_among_launching_threads(job):
    # Each round's last window is followed by time for CUPTI to detach.
    window = "start launch inside 20 stop launch outside 5 sync"
    outcome, samples = run_rounds(
        job,
        "init load inside load outside background 8 [ launch beside 10 sync usleep 1000 ]",
        f"repeat 10 [ {window} sleep 2 ] sleep 300",
        rounds=100,
        after="join",
        capture="profiler-api",
    )
    report, kernels = job.whole_report(), job.kernels()
    windows = report["windows"]
    print(f"\n{len(windows):,} windows, with kernels {kernels}")
    if not REAL_GPU:
        print(f"CUPTI attached {job.events()['attach']} times")
    assert_flat(samples)
    assert len(windows) == 1000
    assert [w for w in windows if w["late"] or w["undrained"] or w["kernels"] < 20] == []
    assert kernels.pop("beside") > 0
    assert kernels == {"inside": 20_000}
    assert_whole_times(report)
    assert outcome.warnings == []


def test_thirty_million_graph_kernels_keep_their_times_and_take_no_gpu_memory(job):
    outcome, samples = run_rounds(
        job,
        "init capture [ launch node 1000 ]",
        "repeat 60 [ replay 10 sync ]",
        rounds=50,
        capture="all",
        SIM_KERNEL_NS=1000,
    )
    report = job.report()
    print("\n{count:,} graph kernels, {untimed:,} untimed".format(**report["kernels"]))
    assert_flat(samples)
    assert report["complete"] and report["lost"] == 0, report["notes"]
    assert [report["kernels"]["count"]] == outcome.said("kernels") == [30_000_000]
    assert_whole_times(report)
    assert outcome.warnings == []
