"""A billion records from one traced process, on the simulated stack."""

import json
import math
import os
import subprocess

import pytest

from tests.paths import BUILD
from tests.soak.usage import assert_flat, run_rounds

EVENTS = int(os.environ.get("SOAK_EVENTS") or 1_000_000_000)
ROUNDS, EAGER, NODES = 100, 100, 1000
# Each step leaves at least a record for each kernel, and one for each launch.
STEPS = math.ceil(EVENTS / ROUNDS / (NODES + 2 * EAGER))
STEP = (
    f"range forward [ alloc 0 plain 4096 copy 64 launch eager {EAGER} ] replay 1 memset 64 "
    "free 0 sync step"
)
PASSING_THREADS = "threads 4 [ range loader [ mark plain batch ] ]"


def read(job, command):
    """The harness gives a command too little time for a trace of this size."""
    done = subprocess.run([BUILD / "gpushim", command, job.out, "--json"], capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.timeout(3600)
def test_a_billion_events_are_accounted_for_and_nothing_grows(job):
    steps = ROUNDS * STEPS
    outcome, samples = run_rounds(
        job,
        f"init capture [ launch node {NODES} ]",
        f"repeat {STEPS} [ {STEP} ] {PASSING_THREADS}",
        ROUNDS,
        capture="all",
        max_size="4G",
        SIM_KERNEL_NS=0,
        SIM_CUPTI_BACKLOG=4,
        SIM_CUPTI_FIRST_ID=2**32 - steps * EAGER // 2,
    )
    (kernels_run,) = outcome.said("kernels")

    (verdict,) = read(job, "verify")["files"]
    (report,) = read(job, "report")["ranks"]
    kernels, lost = report["kernels"], verdict["lost"]
    print("\n{produced:,} records produced, {written:,} written, {lost:,} lost".format(**verdict))
    print(f"{kernels['count']:,} of {kernels_run:,} kernels, in {verdict['bytes']:,} bytes")
    print(f"{kernels['without_launch']:,} kernels without their launch")
    assert_flat(samples)
    assert verdict["complete"], verdict["notes"]
    assert verdict["produced"] == verdict["written"] + lost >= EVENTS
    assert verdict["records"] == verdict["written"]
    # A busy machine may cost some records, but too few to hide a fault at the wrap.
    assert lost < steps * EAGER // 100, report["lost_by_cause"]
    assert 0 <= kernels_run - kernels["count"] <= lost
    assert kernels["without_launch"] <= lost * (NODES + EAGER) // EAGER
    assert (kernels["untimed"], kernels["before_launch"]) == (0, 0)
    for path in job.files():
        path.unlink()
