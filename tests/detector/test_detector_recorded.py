"""Real jobs, recorded on an H200 with no marks in them, against their own logs of their steps."""

import json
import lzma
import statistics
import subprocess
from pathlib import Path

import pytest

from tests.command.cli import ask
from tests.paths import BUILD

JOBS = sorted((Path(__file__).parent / "recorded").glob("*/"))
SOURCES = {
    "generate-eager": "recurrence",
    "generate-graph": "graph",
    "inference": "recurrence",
    "jax": "graph",
    "solver": "recurrence",
}


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
def test_steps_agree_with_the_job_s_own_log(job):
    command = [BUILD / "asan/gpushim", "steps", "--detect", "--json", job]
    rank = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["ranks"][0]
    log = json.loads(lzma.decompress((job / "log.json.xz").read_bytes()))
    steps, truth = rank["steps"], log["steps"]
    assert rank["source"] == SOURCES.get(job.name, "optimizer")
    assert [(s["step"], s["stage"]) for s in steps] == list(enumerate(t["stage"] for t in truth))
    starts = [step["start_ns"] for step in steps]
    ends = [start + step["duration_ns"] for start, step in zip(starts, steps, strict=True)]
    for number, logged in enumerate(truth):
        assert ends[number] >= logged["closing_ns"], number
        if number:
            assert ends[number - 1] <= logged["start_ns"], number
            assert starts[number] <= logged["first_launch_ns"], number
    for other in log["others"]:
        middle = (other["start_ns"] + other["end_ns"]) // 2
        assert not any(start < middle < end for start, end in zip(starts, ends, strict=True))


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
def test_phases_agree_with_the_job_s_own_log_or_are_unknown_if_it_is_no_pytorch_training(job):
    steps = ask("steps", "--detect", job)["ranks"][0]["steps"]
    truth = json.loads(lzma.decompress((job / "log.json.xz").read_bytes()))["steps"]
    unknown = [step["step"] for step in steps if not step["phase_source"]]
    if job.name in SOURCES:
        assert len(unknown) == len(steps)
        return
    assert unknown == ([1] if job.name == "compile-graphs" else []), "it captures in step 1"
    shares = []
    for step, logged in list(zip(steps, truth, strict=True))[2:]:
        passes = step["forward_ns"] + step["backward_ns"]
        launching = logged["closing_ns"] - logged["first_launch_ns"]
        assert min(step["forward_ns"], step["backward_ns"]) > 0
        assert passes <= logged["closing_ns"] - logged["start_ns"]
        assert passes + step["optimizer_ns"] >= launching
        shares.append(passes / launching)
    assert 0.8 < statistics.median(shares) <= 1
