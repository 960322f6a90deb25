"""Runs the jobs in jobs/, with and without the preload."""

import os
import sys

from tests.paths import BUILD, REPO
from tests.pytorch.harness import PyTorch
from tests.scenarios.harness import REAL_GPU

US, MS = 1000, 1_000_000
MODES = {"no preload": {"preload": []}, "preloaded": {"capture": "watch"}}


class Timed(PyTorch):
    def environment(self, preload, variables):
        result = super().environment(preload, variables)
        result["PYTHONPATH"] += f"{os.pathsep}{REPO}/scripts/python"
        result["PATH"] = f"{BUILD}{os.pathsep}{result['PATH']}"
        return result

    def script(self, program):
        name, *arguments = program.split()
        return [sys.executable, "-m", f"tests.timing.jobs.{name}", *arguments]

    def results(self, program, mode="no preload", **variables):
        """Each case's result."""
        with self:
            return self.result(program, **MODES[mode] | variables)


def lasted(measured_ns, length_ns):
    """A simulated kernel is exact. On a GPU that other tests share, it can only take longer."""
    return measured_ns >= length_ns - 2 * US if REAL_GPU else abs(measured_ns - length_ns) <= 2
