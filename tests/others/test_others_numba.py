"""The tests that ship inside numba-cuda, with a process for each file and mode, on a GPU."""

import importlib.util
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.others.modes import CAPTURES, differences, run_in_each_mode, tally
from tests.paths import BUILD, REPO
from tests.scenarios.harness import REAL_GPU

# No test starts after this long. Those that have started get the grace.
SECONDS, GRACE_S = int(os.environ.get("NUMBA_SECONDS") or 300), 90
FILES = os.environ.get("NUMBA_FILES") or "*/test_*.py"
# numba-cuda needs this name, which NumPy has dropped, in the tests' children too.
SITE = "import numpy\nnumpy.row_stack = numpy.vstack\n"


def find_files():
    package = importlib.util.find_spec("numba_cuda")
    assert package, f"{sys.executable} has no numba-cuda"
    root = Path(package.origin).parent / "numba/cuda/tests"
    paths = sorted(path.relative_to(root) for path in root.glob(FILES))
    return [path for path in paths if path.parts[0] not in ("benchmarks", "cudasim")]


def read_outcomes(job, module):
    path, outcomes = job.folder / "outcomes.log", {}
    for line in path.read_text().splitlines() if path.exists() else []:
        outcome, _, test = line.partition(" ")
        name = f"{module}::{test.partition('::')[2]}"
        # A test's parts share its name, and a failure among them stands.
        if outcomes.get(name) != "failed":
            outcomes[name] = outcome
    return outcomes


def run_file(folder, path, deadline):
    """Each mode's outcomes of the tests that all had time for; how many others there are; and
    how many kernels were traced."""
    if time.time() > deadline:
        return None
    module = ".".join(path.with_suffix("").parts)
    command = [sys.executable, "-m", "pytest", "-c", os.devnull, "--rootdir=.", "--tb=short"]
    command += ["-p", "tests.others.numba_plugin", "--import-mode=importlib", "--basetemp=tmp"]
    search = [folder, REPO, BUILD / "others/site", os.environ.get("PYTHONPATH")]
    jobs, statuses = run_in_each_mode(
        folder / module,
        [*command, "--pyargs", f"numba.cuda.tests.{module}"],
        deadline - time.time() + GRACE_S,
        PYTHONPATH=os.pathsep.join(map(str, filter(None, search))),
        PYTHONHASHSEED=0,
        PYTEST_DISABLE_PLUGIN_AUTOLOAD=1,
        NUMBA_CACHE_DIR="cache",
        OPENBLAS_NUM_THREADS=1,
        OTHERS_DEADLINE=deadline,
    )
    outcomes = {mode: read_outcomes(job, module) for mode, job in jobs.items()}
    unreached = {test for seen in outcomes.values() for test in seen if seen[test] == "unreached"}
    for mode, seen in outcomes.items():
        for test in unreached:
            seen.pop(test, None)
        if statuses[mode] < 0 or statuses[mode] > max(pytest.ExitCode):
            seen[module] = f"died with status {statuses[mode]}"
    kernels = sum(jobs["tracing"].kernels().values()) if jobs["tracing"].files() else 0
    print(f"{module}: {tally(outcomes)}", flush=True)
    return outcomes, len(unreached), kernels


@pytest.mark.timeout(SECONDS + 2 * GRACE_S)
def test_outcomes_equal_the_bare_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SITE)
    paths, deadline = find_files(), time.time() + SECONDS
    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // len(CAPTURES))) as pool:
        results = list(pool.map(lambda path: run_file(tmp_path, path, deadline), paths))
    outcomes, unreached, kernels = {mode: {} for mode in CAPTURES}, 0, 0
    for of_file, unreached_in_file, kernels_in_file in filter(None, results):
        unreached, kernels = unreached + unreached_in_file, kernels + kernels_in_file
        for mode, seen in of_file.items():
            outcomes[mode] |= seen
    left = [str(path) for path, result in zip(paths, results, strict=True) if not result]
    print(f"\nnumba-cuda: {tally(outcomes)}; {kernels:,} kernels traced")
    print(f"no time for {unreached} tests, nor for {len(left)} of {len(paths)} files", *left[:1])
    different = differences(outcomes)
    for test, row in different.items():
        print(test, row)
    assert not different
    assert "passed" in outcomes["bare"].values()
    # The simulated driver cannot load what numba compiles.
    assert kernels > 0 or not REAL_GPU
