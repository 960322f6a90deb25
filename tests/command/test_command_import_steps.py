"""Steps and phases in other tools' traces that mark none."""

import gzip
import json

import pytest

from tests.command.cli import ask, gpushim, report, rows, screen
from tests.command.databases import KIND, Nsight, Rpd
from tests.command.test_command_import_tables import public

FORWARD = ["embedding", "sgemm_forward", "relu", "sgemm_head", "loss"]
BACKWARD = ["loss_backward", "sgemm_wgrad", "relu_backward", "embedding_backward"]


def train(job, skipped=0):
    if not skipped:
        job.copy(4096)
    for name in FORWARD[skipped:]:
        job.launch(name)
    job.thread += 1
    for name in BACKWARD:
        job.launch(name)
    job.thread -= 1
    job.launch("multi_tensor_apply_kernel<FusedAdamMathFunctor>")


def training(form, steps=6):
    job = form()
    for _ in range(steps):
        train(job)
    return job


@pytest.mark.parametrize("form", [Nsight, Rpd])
def test_training_gets_steps_and_phases(tmp_path, form):
    steps = rows("steps", training(form).save(tmp_path / "trace"))
    assert [(s["step"], s["source"], s["launches"], s["kernels"], s["traced"]) for s in steps] == [
        (str(number), "optimizer", "10", "10", "true") for number in range(6)
    ]
    for step in steps[1:]:
        assert (step["duration_ns"], step["phase_source"]) == ("110000", "inferred")
        assert 35_000 <= int(step["backward_ns"]) <= 40_000


def test_every_command_has_the_steps_and_names_their_source(tmp_path):
    path = training(Nsight).save(tmp_path / "trace")
    for command in ["report", "kernels", "tree", "steps"]:
        assert "optimizer kernels" in screen(command, path)
    assert report(path)["step_source"] == "optimizer"
    assert report(path, "--steps", "2-3")["kernels"]["count"] == 20
    assert rows("steps", path, "--detect") == rows("steps", path)
    out = tmp_path / "out.json"
    gpushim("export", path, "-f", "chrome", "--steps", "4", "-o", out)
    events = json.loads(out.read_text())["traceEvents"]
    assert sum(event.get("cat") == "kernel" for event in events) == 10
    assert "ProfilerStep#4" in {event["name"] for event in events}


def test_a_step_that_the_recording_began_inside_is_kept_apart(tmp_path):
    job = Nsight()
    train(job, skipped=3)
    for _ in range(5):
        train(job)
    steps = report(job.save(tmp_path / "trace"))["steps"]
    assert (steps["partly_traced"]["count"], steps["traced"]["count"]) == (1, 5)


def test_kernels_that_run_long_after_their_launches_still_name_them(tmp_path):
    job = training(Nsight)
    for kernel in job.tables[KIND + "KERNEL"]:
        kernel["start"] += 10**9
        kernel["end"] += 10**9
    rank = report(job.save(tmp_path / "trace"))
    assert (rank["step_source"], rank["steps"]["count"]) == ("optimizer", 6)


@pytest.mark.parametrize("form", [Nsight, Rpd])
def test_ranges_named_as_steps_are_the_steps(tmp_path, form):
    job = form()
    for number in range(3):
        start = job.now
        train(job)
        train(job)
        job.range(f"iteration {number}", start)
    steps = rows("steps", job.save(tmp_path / "trace"))
    assert [(step["source"], step["kernels"]) for step in steps] == [("nvtx", "20")] * 3


def test_replays_of_a_graph_are_steps(tmp_path):
    job = Nsight()
    for _ in range(12):
        job.copy(64)
        job.call("cudaGraphLaunch_v10000")
        for node, name in enumerate(FORWARD):
            job.work("KERNEL", demangledName=job.string(name), graphNodeId=2 << 32 | node)
        job.sync()
    steps = rows("steps", job.save(tmp_path / "trace"))
    assert [(step["source"], step["kernels"]) for step in steps] == [("graph", "5")] * 12


def test_a_job_with_no_loop_gets_no_steps_and_advice_that_fits(tmp_path):
    job = Nsight()
    for name in FORWARD:
        job.launch(name)
    path = job.save(tmp_path / "trace")
    assert rows("steps", path) == []
    (note,) = ask("steps", path)["notes"]
    assert "No step was found" in note
    assert "GPUSHIM_" not in note


@pytest.mark.parametrize(
    ("name", "count", "source", "phases"),
    [
        ("nccl_args/rank-0", 3, "optimizer", "inferred"),
        ("ns_resolution/rank-0", 5, "optimizer", "inferred"),
        ("old_2021/resnet50", 6, "recurrence", ""),
    ],
)
def test_a_real_trace_has_the_same_steps_without_its_marks(tmp_path, name, count, source, phases):
    path, unmarked = public(f"kineto/{name}.json.gz"), tmp_path / "unmarked"
    unmarked.write_bytes(gzip.decompress(path.read_bytes()).replace(b"ProfilerStep#", b"Anything#"))
    marked, found = rows("steps", path), rows("steps", unmarked)
    assert [(step["source"], step["phase_source"]) for step in found] == [(source, phases)] * count
    for key in ("launches", "kernel_ns", "phase_source"):
        assert [step[key] for step in found] == [step[key] for step in marked]
