"""A sweep of an unmarked training job over batch sizes, against the job's own figures."""

from pathlib import Path

import pytest

from tests.pytorch.harness import result_of
from tests.scenarios.harness import Outcome
from tests.scenarios.sweeps import by_value, sweep

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(180)]

# Its input alone is 1 TiB.
TOO_LARGE = str(1 << 28)


def faults_of(row, own):
    phases_ns = [row["forward_ns"], row["backward_ns"]]
    checks = {
        "steps": (row["steps"], row["tracing"]) == (40, "untraced"),
        "allocated": row["peak_allocated_bytes"] == own["allocated"],
        "reserved": row["peak_reserved_bytes"] == own["reserved"],
        "phases": all(phases_ns) and sum(phases_ns) < row["step_ns"],
        # Two clocks on the same steps, but for where the first starts and the last ends.
        "step time": row["step_ns"] == pytest.approx(own["step_ns"], rel=0.25),
    }
    return [name for name, passed in checks.items() if not passed]


def test_two_batch_sizes_are_measured_and_the_one_between_runs_out(pytorch, record_property):
    flags = f"--set BATCH=8192,{TOO_LARGE},64 --warm-up 5"
    rows = by_value(sweep(pytorch, flags, pytorch.script("batches.py {BATCH}")))
    faults = {}
    for batch, row in rows.items():
        keys = ["status", "cause", "steps", "step_ns", "forward_ns", "backward_ns"]
        shown = [row[key] for key in [*keys, "peak_allocated_bytes", "peak_reserved_bytes"]]
        own = row["status"] == "ok" and result_of(Outcome(0, Path(row["log"]).read_text(), ""))
        record_property("figure", f"sweep: batch {batch}: {shown}; the job's own: {own}")
        faults[batch] = faults_of(row, own) if own else (row["status"], "1.00 TiB" in row["cause"])
    assert faults == {"64": [], "8192": [], TOO_LARGE: ("out_of_memory", True)}
    assert list(rows)[-1] == TOO_LARGE


def test_gpu_times_of_the_phases_are_those_of_the_tree(pytorch):
    flags = "--set BATCH=8192 --warm-up 5 --steps 20+5"
    (row,) = sweep(pytorch, flags, pytorch.script("batches.py {BATCH}"))["results"]
    tree = pytorch.json("tree", path=row["folder"])
    phases_ns = {scope["name"]: scope["per_step"]["gpu_ns"] for scope in tree["scopes"]}
    gpu = row["gpu"]
    assert (gpu["steps"], gpu["step_ns"]) == (5, pytest.approx(sum(phases_ns.values()), abs=4))
    for phase in ("forward", "backward", "optimizer"):
        assert gpu[f"{phase}_ns"] == phases_ns[phase] > 0
