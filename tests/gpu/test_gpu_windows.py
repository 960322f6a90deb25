"""Windows hold exactly their kernels, and NVTX ranges arrive under their names."""

import json

import pytest

from tests.gpu.harness import assert_same_counts, program, stepper
from tests.gpu.jobs.stepper import REGION_STEPS, WARM_UP_STEPS

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(180)]


@pytest.mark.parametrize(
    ("build", "capture"),
    [("static-legacy", "profiler-api"), ("static-legacy", "auto"), ("shared-legacy", "watch")],
)
def test_profiler_api_captures_exactly_its_kernels(jobs, figure, build, capture):
    job = jobs.shimmed(program(build, "profiler-api"), capture=capture)
    counts = job.counts()
    figure(f"window: cudaProfilerStart/Stop, {build}, {capture}: {counts}; 80 of 680 were inside")
    assert job.result() == {"inside": 80, "outside": 600}
    assert counts == {"inside": 80}
    assert [window["kernels"] for window in job.report()["windows"]] == [50, 30]


@pytest.mark.parametrize("rule", ["kernel:step_edge*", "nvtx:step", "sync", "graph"])
def test_step_window_captures_exactly_its_kernels(jobs, figure, rule):
    command = program("static-legacy", "graph-steps" if rule == "graph" else "steps")
    job = jobs.shimmed(command, steps="5-7", step_on=rule)
    counts = job.counts()
    figure(f"window: steps 5-7 on {rule}, static cudart: {counts}; those steps ran 21 and 3")
    assert job.result() == {"step_work": 210, "step_edge": 20}
    assert counts == {"step_work": 6 + 7 + 8, "step_edge": 3}
    steps = json.loads(job.ask("steps", "--json"))["ranks"][0]["steps"]
    assert [step["launches"] for step in steps] == list(range(2, 22))
    assert [step["step"] for step in steps if step["traced"]] == [5, 6, 7]


@pytest.mark.framework
def test_windows_in_pytorch_capture_exactly_their_kernels(jobs, figure):
    reference = jobs.bare(stepper("training", "--region", "torch-profiler"), "reference")
    by_api = jobs.shimmed(
        stepper("training", "--region", "runtime-api"), "by-api", capture="profiler-api"
    )
    by_steps = jobs.shimmed(
        stepper("training"),
        "by-steps",
        steps=f"{WARM_UP_STEPS}+{REGION_STEPS}",
        step_on="nvtx:step",
    )
    theirs = reference.reference_counts()
    for job, label in ((by_api, "cudaProfilerStart/Stop"), (by_steps, "step window")):
        counts, names = job.counts(), job.exported_names()
        figure(
            f"window: {label}, PyTorch: {sum(counts.values())} kernels, torch.profiler "
            f"{sum(theirs.values())}; {names['forward']} of {REGION_STEPS} NVTX ranges 'forward'"
        )
        assert job.result() == reference.result()
        assert_same_counts(counts, theirs)
        assert names["forward"] == names["step"] == REGION_STEPS


def test_nvtx_ranges_from_c_keep_their_names(jobs, figure):
    expected = {"started": 1, "outer": 1, "inner": 5, "a mark": 1, "registered": 1}
    job = jobs.shimmed(program("static-legacy", "nvtx"))
    names = job.exported_names()
    found = {name: names[name] for name in expected}
    figure(f"nvtx: from C: {found}")
    assert found == expected
    assert job.counts() == job.result() == {"inside": 15, "outside": 40}


def test_range_window_captures_exactly_its_kernels(jobs, figure):
    counts = jobs.shimmed(program("static-legacy", "nvtx"), capture="range:outer").counts()
    figure(f"window: range:outer, static cudart: {counts}; 15 of 55 were inside")
    assert counts == {"inside": 15}


@pytest.mark.parametrize("build", ["static-legacy", "shared-legacy"])
def test_window_survives_device_resets(jobs, figure, build):
    job = jobs.shimmed(program(build, "reset"), capture="profiler-api")
    job.judges_clock = False  # CUPTI ties a new context's clock only to some 10 us
    counts, peak = job.counts(), job.report()["memory"]["peak_reserved_bytes"]
    figure(f"window: two cudaDeviceReset inside, {build}: {counts} of 120; peak {peak} bytes")
    assert job.results() == [{"inside": 30}, {"inside": 40}, {"inside": 50}]
    assert counts == {"inside": 120}
    assert peak == (64 << 20) + 4, "one context holds 64 MiB and a counter; a reset frees them"
