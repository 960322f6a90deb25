"""The steps of a run outlast the segments that its size limit drops."""

import pytest

STEP = "launch a 40 sync usleep 200"
PACED_STEPS = 4


def pace_last_steps(job, running, count):
    """A step's kernels are known only if it began after the oldest segment that is left, and a
    writer that lags can begin them all after the last step. So the job waits for it."""
    job.wait_for_trace()
    for done in range(count - PACED_STEPS, count):

        def caught_up(done=done):
            (rank,) = job.json("steps")["ranks"]
            kernels = {step["step"]: step["kernels"] for step in rank["steps"]}
            if any(kernels.get(step) == 40 for step in range(count - PACED_STEPS - 1, done)):
                return True
            return rank["statistics"]["count"] == done and kernels.get(done - 1) is None

        running.hold("paced", caught_up, f"{done} steps are in the trace")


@pytest.mark.parametrize(
    ("limit_kib", "capture", "count"), [(64, "all", 1500), (64, "watch", 12000)]
)
def test_step_history_outlives_its_segment(job, limit_kib, capture, count):
    slow_step = f"usleep 1000000 {STEP}"
    wait = "wait paced" if capture == "all" else ""
    rest = f"repeat {count - 51 - PACED_STEPS} [ {STEP} ] repeat {PACED_STEPS} [ {wait} {STEP} ]"
    program = f"init repeat 50 [ {STEP} ] {slow_step} {rest}"
    options = {"max_size": f"{limit_kib}k", "step_on": "sync", "SIM_KERNEL_NS": 300}
    running = job.start(program, capture=capture, **options)
    if wait:
        pace_last_steps(job, running, count)
    running.finish()
    assert sum(file.stat().st_size for file in job.files()) <= limit_kib * 1024
    assert job.report()["dropped_segments"] > 0

    (rank,) = job.json("steps")["ranks"]
    steps, rollups = rank["steps"], rank["rollups"]
    rolled_up = sum(rollup["count"] for rollup in rollups)
    assert rolled_up > 50 and rollups[0]["first_step"] == 0
    assert [step["step"] for step in steps] == list(range(rolled_up, count))
    assert rank["statistics"]["count"] == count
    assert sum(row["launches"] for row in steps + rollups) == 40 * count
    assert {step["kernels"] for step in steps} - {None} == ({40} if capture == "all" else set())
    (planted,) = (row for row in rank["outliers"] if row["step"] == 50)
    assert planted["duration_ns"] >= 10**9 and planted["launches"] == 40
    verdict = job.verdict()
    assert verdict["produced"] == verdict["written"] + verdict["lost"]
