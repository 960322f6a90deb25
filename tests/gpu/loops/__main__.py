"""Runs one loop, and writes its log to log.json in the current folder: log-RANK.json for a rank."""

import argparse
import contextlib
import importlib
import os

from tests.gpu.jobs.stepper import torch_profiler
from tests.gpu.loops.log import Log


class ProfilingLog(Log):
    """Has torch.profiler count the kernels of some steps, as a reference for a window."""

    def __init__(self, first, last):
        super().__init__()
        self.first, self.last, self.profiler = first, last, contextlib.ExitStack()

    def start(self, stage=None):
        if len(self.steps) == self.first:
            self.profiler.enter_context(torch_profiler())
        super().start(stage)

    def end(self):
        super().end()
        if len(self.steps) - 1 == self.last:
            self.profiler.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", help="MODULE:FUNCTION, as in catalog.py")
    parser.add_argument("--device", default="cuda", help="cpu tries a loop out without a GPU")
    parser.add_argument("--profile", nargs=2, type=int, metavar=("FIRST", "LAST"))
    options = parser.parse_args()
    module, function = options.target.split(":")
    log = ProfilingLog(*options.profile) if options.profile else Log()
    getattr(importlib.import_module(f"tests.gpu.loops.{module}"), function)(log, options.device)
    log.write(f"log-{os.environ['RANK']}.json" if "RANK" in os.environ else "log.json")


if __name__ == "__main__":
    main()
