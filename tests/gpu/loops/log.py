"""A job's own account of its steps, on CLOCK_MONOTONIC. It makes no CUDA call and no NVTX mark.

log.json holds `steps` and `others`. A step has `start_ns` and `end_ns`, a `stage` or null, and
`closing_ns`: when its last part (the update, the sampling) began. `others` are the stretches that
are no step, such as evaluation or graph capture, each with `what`, `start_ns` and `end_ns`.
"""

import contextlib
import json
import time
from pathlib import Path


class Log:
    def __init__(self):
        self.steps, self.others = [], []

    def start(self, stage=None):
        self.steps.append({"stage": stage, "start_ns": time.monotonic_ns()})

    def closing(self):
        self.steps[-1]["closing_ns"] = time.monotonic_ns()

    def end(self):
        step = self.steps[-1]
        step["end_ns"] = time.monotonic_ns()
        step.setdefault("closing_ns", step["start_ns"])

    @contextlib.contextmanager
    def step(self, stage=None):
        self.start(stage)
        yield
        self.end()

    @contextlib.contextmanager
    def other(self, what):
        start_ns = time.monotonic_ns()
        yield
        self.others.append({"what": what, "start_ns": start_ns, "end_ns": time.monotonic_ns()})

    def write(self, path):
        Path(path).write_text(json.dumps({"steps": self.steps, "others": self.others}))
