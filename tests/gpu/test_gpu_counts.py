"""Kernel counts against an independent count, with each job's results against a bare run's."""

import pytest

from tests.gpu.harness import assert_same_counts, program, stepper
from tests.gpu.jobs.stepper import LAST_STEPS, REGION_STEPS, WARM_UP_STEPS

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(180)]

ALL_STEPS = WARM_UP_STEPS + REGION_STEPS + LAST_STEPS
LAUNCHES = {
    "by_chevrons": 100,
    "by_launch_kernel": 70,
    "by_launch_ex": 30,
    "by_cooperative": 9,
    "from_threads": 1000,
}
GRAPHS = {"captured_node": 1900, "added_node": 100, "beside_graph": 7}

# The program and its job, the kernels that it runs, and the launches that start them.
PROGRAMS = [
    ("static-legacy launches", LAUNCHES, 1209),
    ("shared-legacy launches", LAUNCHES, 1209),
    ("static-per-thread launches", LAUNCHES, 1209),
    ("shared-per-thread launches", LAUNCHES, 1209),
    ("static-legacy graphs", GRAPHS, 107),
    ("shared-per-thread graphs", GRAPHS, 107),
    ("driver", {"by_driver": 255}, 255),
]

# The workload; what marks its region, where compiling and tuning make whole runs differ; and a
# part of some kernels' name, with their number where it is known by construction.
FRAMEWORKS = [
    ("compile", "runtime-api", "triton_", None),
    ("jax", "driver-api", "", None),
    ("training", None, "multi_tensor_apply", None),
    ("cupy", None, "raw_add", ALL_STEPS),
    ("triton", None, "add_one", 25 * ALL_STEPS),
    ("torch-graph", "runtime-api", "_add", 10 * REGION_STEPS),
]


@pytest.mark.parametrize(("words", "kernels", "launches"), PROGRAMS, ids=[r[0] for r in PROGRAMS])
def test_c_program_counts_equal_the_devices_own(jobs, figure, words, kernels, launches):
    command = program(*words.split())
    bare, shimmed = jobs.bare(command), jobs.shimmed(command)
    assert bare.result() == kernels
    counts, seen = shimmed.counts(), shimmed.report()["launches"]
    figure(
        f"count: {words}: {sum(counts.values())} kernels from {seen['count']} launches; "
        f"the device counted {sum(shimmed.result().values())}"
    )
    assert shimmed.result() == bare.result()
    assert_same_counts(counts, kernels)
    assert seen["count"] == seen["total"] == launches


@pytest.mark.framework
@pytest.mark.parametrize(
    ("workload", "marker", "part", "known"), FRAMEWORKS, ids=[row[0] for row in FRAMEWORKS]
)
def test_framework_counts_equal_torch_profilers(jobs, figure, workload, marker, part, known):
    scope = "region" if marker else "whole"
    bare = jobs.bare(stepper(workload))
    reference = jobs.bare(stepper(workload, f"--{scope}", "torch-profiler"), "reference")
    shimmed = jobs.shimmed(stepper(workload, "--region", marker or "nothing"), capture="all")
    results, theirs, ours = bare.result(), reference.reference_counts(), shimmed.counts()
    figure(
        f"count: {workload}, {scope}: {sum(ours.values())} kernels of {len(ours)} names; "
        f"torch.profiler {sum(theirs.values())} of {len(theirs)}; "
        f"results {'unchanged' if shimmed.result() == results else 'CHANGED'}"
    )
    assert shimmed.result() == results, f"under torch.profiler they were {reference.result()}"
    assert_same_counts(ours, theirs)
    matching = sum(count for name, count in ours.items() if part in name)
    assert matching == known if known else matching > 0, f"{matching} kernels like '{part}'"
