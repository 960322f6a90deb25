"""Runs a workload at a steady pace, with the framework's own profiler around some steps, and writes
result.json. It ends steps with gpushim_step, so that these tests do not rest on the detector."""

import argparse
import collections
import contextlib
import ctypes
import json
import time
from pathlib import Path

from tests.gpu.jobs.stepper import torch_profiler
from tests.gpu.jobs.workloads import WORKLOADS

STEPS, SESSION_STEPS, PAUSE_S = 180, 5, 0.02


@contextlib.contextmanager
def torch_session(counts):
    with torch_profiler():
        yield
    events = json.loads(Path("reference.json").read_text())["traceEvents"]
    counts.update(event["name"] for event in events if event.get("cat") == "kernel")


@contextlib.contextmanager
def jax_session(counts):
    import jax

    folder, options = Path(f"cache/jax-{time.monotonic_ns()}"), jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with jax.profiler.trace(folder, profiler_options=options):
        time.sleep(0.1)
        yield
        time.sleep(0.1)
    (path,) = folder.rglob("*.xplane.pb")
    for plane in jax.profiler.ProfileData.from_file(str(path)).planes:
        for line in plane.lines:
            if plane.name.startswith("/device:GPU"):
                names = (event.name for event in line.events)
                counts.update(name for name in names if not name.startswith(("Memcpy", "Memset")))


SESSIONS = {"training": torch_session, "torch-graph": torch_session, "jax": jax_session}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=SESSIONS)
    parser.add_argument("firsts", nargs="*", type=int, help="the first step of each session")
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args()
    end_step = getattr(ctypes.CDLL(None), "gpushim_step", lambda: None)
    step, results, sessions = WORKLOADS[options.workload](), [], []

    def run_until(count):
        while len(results) < count:
            time.sleep(PAUSE_S)
            results.append(step())
            end_step()

    for first in options.firsts:
        run_until(first)
        session = {"kernels": collections.Counter()}
        with SESSIONS[options.workload](session["kernels"]):
            session["start_ns"] = time.monotonic_ns()
            run_until(first + SESSION_STEPS)
            session["end_ns"] = time.monotonic_ns()
        sessions.append(session)
    run_until(options.steps)
    Path("result.json").write_text(json.dumps({"steps": results, "sessions": sessions}))


if __name__ == "__main__":
    main()
