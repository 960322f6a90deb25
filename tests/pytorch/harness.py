"""Runs PyTorch jobs under the shim, on either stack."""

import fcntl
import json
import os
import sys
import textwrap

import pytest

from tests.paths import BUILD, REPO
from tests.scenarios.harness import REAL_GPU, Outcome, Scenario

STACK = BUILD / "sim" / "pytorch"
JOBS = REPO / "tests" / "pytorch" / "jobs"
ALLOCATORS = {
    "default": None,
    "expandable": "expandable_segments:True",
    "async": "backend:cudaMallocAsync",
}


def result_of(outcome):
    """What the job printed as JSON after the word RESULT."""
    lines = [line for line in outcome.stdout.splitlines() if line.startswith("RESULT ")]
    assert len(lines) == 1, f"the job printed {len(lines)} results\n{outcome.stderr[-2000:]}"
    return json.loads(lines[0].removeprefix("RESULT "))


def line_of(job, mark):
    """Where that comment stands in a job, as the command names a line."""
    lines = (JOBS / job).read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"# {mark}")]
    return f"{job}:{number}"


class PyTorch(Scenario):
    """A scenario whose programs are Python: the name of a file in jobs/ with its arguments, or a
    path from `write`. As there, `preload=[]` leaves the shim out."""

    def __init__(self, folder):
        if not REAL_GPU and not (STACK / "site" / "torch").exists():
            pytest.skip("PyTorch is not set up for the simulated stack; `make test` does that")
        super().__init__(folder)

    def environment(self, preload, variables):
        ours = {
            "PYTHONFAULTHANDLER": 1,
            "PYTHONPATH": os.pathsep.join(filter(None, [str(REPO), os.environ.get("PYTHONPATH")])),
            "OMP_NUM_THREADS": 1,
            "OPENBLAS_NUM_THREADS": 1,
            "PYTORCH_ALLOC_CONF": None,
            "PYTORCH_CUDA_ALLOC_CONF": None,
        }
        if not REAL_GPU:
            ours |= {
                "LD_LIBRARY_PATH": f"{BUILD / 'sim'}:{STACK}",
                "PYTHONPATH": f"{REPO}:{STACK / 'site'}",
                # Set-up compiles nothing: the first job does, and only what it imports.
                "PYTHONDONTWRITEBYTECODE": None,
                "PYTHONPYCACHEPREFIX": STACK / "site" / "bytecode",
            }
        return super().environment(preload, ours | variables)

    def script(self, program):
        name, *arguments = program.split() if isinstance(program, str) else [program]
        return [sys.executable, JOBS / name, *arguments]

    def write(self, source, name="job.py"):
        """Makes a job of this text, less its indentation."""
        (self.folder / name).write_text(textwrap.dedent(source))
        return self.folder / name

    def result(self, program, **options):
        return result_of(self.run(program, **options))


def run_once(tmp_path_factory, name, program, kind=PyTorch, **options):
    """Runs a job for several tests: the first of all workers to ask does, and the others wait.
    The scenario that comes back has the job's `outcome`."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"once-{name}"
    folder.mkdir(exist_ok=True)
    scenario, kept = kind(folder), folder / "outcome.json"
    status = options.pop("status", 0)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            running = scenario.start(program, **options)
            try:
                kept.write_text(json.dumps(vars(running.finish(None))))
            finally:
                running.stop()
    scenario.outcome = Outcome(**json.loads(kept.read_text()))
    assert scenario.outcome.status == status, scenario.outcome.stderr[-2000:]
    return scenario
