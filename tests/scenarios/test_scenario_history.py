"""The steps of a run outlast the segments that its size limit drops."""

import pytest

STEP = "launch a 40 sync usleep 200"


@pytest.mark.parametrize(
    ("limit_kib", "capture", "count"), [(64, "all", 1500), (64, "watch", 12000)]
)
def test_step_history_outlives_its_segment(job, limit_kib, capture, count):
    slow_step = f"usleep 1000000 {STEP}"
    program = f"init repeat 50 [ {STEP} ] {slow_step} repeat {count - 51} [ {STEP} ]"
    job.run(program, capture=capture, max_size=f"{limit_kib}k", step_on="sync", SIM_KERNEL_NS=300)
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
