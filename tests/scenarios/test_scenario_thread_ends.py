"""Threads of ours that end as the process does, made slow to end so that the two always meet."""

import re

import pytest

from tests.scenarios.harness import JOBS, SHIM
from tests.scenarios.test_scenario_preloads import installed
from tests.stacks.harness import without

SLOW_ENDS = JOBS / "slow-ends.so"


# The driver's destructors for a thread would run beside the handlers that take the driver apart.
def test_no_thread_of_ours_ends_because_the_process_does(job):
    outcome = job.run("init threads 1 [ launch a 5 sync ]", preload=[SLOW_ENDS, SHIM])
    ended = set(re.findall(r"^ends (?:gpushim/)?(.*)$", outcome.stdout, re.M))
    assert ended - {"probe", "fence"} == {"script"}
    assert job.whole_report()["kernels"]["count"] == 5


# The checker forgets an ending thread before libc frees that thread's last error from the loader.
@pytest.mark.parametrize("absent", ["libother.so", "libunwind-x86_64.so.8", "libnvidia-ml.so.1"])
def test_a_leak_checker_finds_nothing_of_ours_in_a_thread_that_is_ending(job, absent):
    running = job.start(
        "detached [ init launch a 5 sync ] wait ready",
        preload=[installed("libasan.so"), SLOW_ENDS, SHIM],
        record="+stacks",
        LD_LIBRARY_PATH=without(job.folder, absent),
    )
    running.expect("ends script")
    running.resume()
    running.finish()
    assert job.whole_report()["kernels"]["count"] == 5
