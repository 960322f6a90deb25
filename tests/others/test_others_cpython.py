"""CPython's own tests, in processes that have each started the simulated stack."""

import os
import statistics
from xml.etree import ElementTree

import pytest

from tests.others.modes import differences, run_in_each_mode, tally
from tests.paths import BUILD
from tests.scenarios.harness import run_ids

PYTHON = os.environ.get("CPYTHON") or BUILD / "others/python"
LIMIT_S = 900
# None of these reaches beyond this machine.
MODULES = [
    "test_ctypes",
    "test_fork1",
    "test_wait3",
    "test_wait4",
    "test_popen",
    "test_thread",
    "test_threading_local",
    "test_threadsignals",
    "test_threading",
    "test_subprocess",
    "test_signal",
]
# From 3.12 on, `os.fork` counts the process's threads, ours too, and warns if there are several.
# This test wants nothing on standard error.
COUNTS_THREADS = "test.test_threading.ThreadTests.test_main_thread_after_fork"
WARNING = "DeprecationWarning: This proc"


def read_outcomes(job):
    path = job.folder / "results.xml"
    assert path.exists(), f"the tests did not end; see {job.folder}/output.log"
    outcomes = {}
    for case in ElementTree.parse(path).iter("testcase"):
        name, tags = case.get("name"), {child.tag for child in case}
        outcome = "skipped" if "skipped" in tags else "passed"
        if tags & {"failure", "error"}:
            warned = name == COUNTS_THREADS and WARNING in "".join(case.itertext())
            outcome = "warned of threads" if warned else "failed"
        # A test's parts share its name, and a failure among them stands.
        if outcomes.get(name) != "failed":
            outcomes[name] = outcome
    return outcomes


@pytest.mark.timeout(LIMIT_S + 300)
@pytest.mark.parametrize("module", MODULES)
def test_outcomes_equal_the_bare_runs(tmp_path, module):
    command = [PYTHON, "-m", "test", "-v", "--use=none", "--junit-xml=results.xml", module]
    jobs, statuses = run_in_each_mode(tmp_path, command, LIMIT_S, [BUILD / "others/starter.so"])
    outcomes = {mode: read_outcomes(job) for mode, job in jobs.items()}
    different = differences(outcomes)
    print(f"\n{module}: {tally(outcomes)}; {len(jobs['tracing'].files())} processes traced")
    excused = {"passed", "warned of threads"}
    assert {test: row for test, row in different.items() if set(row.values()) != excused} == {}
    assert different or len(set(statuses.values())) == 1, statuses
    assert "passed" in outcomes["bare"].values()
    assert not jobs["bare"].files() and jobs["watching"].files()
    # The newest run may be an orphan that a test has left running.
    traced = jobs["tracing"]
    run = statistics.mode(run_ids(traced))
    assert traced.kernels(path=f"{traced.out}@{run}")["first"] > 0
