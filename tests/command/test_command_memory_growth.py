"""`gpushim memory`: leaks and what only looks like one, churn, and running out."""

import random

import pytest

from tests.command import allocator as a
from tests.command.allocator import ACTIVATION, GIB, MODEL, Job, memory, sizes, train
from tests.command.cli import gpushim, report, rows, screen
from tests.command.traces import MIB, START


def keeping(folder, rule, steps=100, stacks=True, **options):
    """Each step keeps one more tensor if `rule`, which may drop others, says so."""
    job, kept = Job(folder, **options), []
    stack = job.stack(("train.py", 41, "step")) if stacks else 0

    def drop(count):
        job.free(*kept[:count])
        del kept[:count]

    def each(step):
        if rule(step, drop):
            kept.append(job.make(MIB, stack))

    return train(job, steps, each=each)


@pytest.mark.parametrize(
    ("rule", "per_step"),
    [
        (lambda step, drop: True, MIB),
        (lambda step, drop: step % 8 == 0, MIB // 8),
        (lambda step, drop: step >= 50, MIB),
    ],
    ids=["always", "now and then", "from halfway"],
)
def test_a_leak_is_named_by_its_line(tmp_path, rule, per_step):
    path = keeping(tmp_path, rule).finish()
    rank = memory(path)
    (leak,) = rank["leaks"]
    assert (leak["line"], leak["bytes_per_step"]) == ("train.py:41 in step", per_step)
    assert (leak["kind"], rank["tensor_growth"]["course"]) == ("tensors", "growing")
    assert "a step of tensors on GPU 0, at train.py:41 in step" in screen("memory", path)


@pytest.mark.parametrize(
    ("rule", "course"),
    [
        (lambda step, drop: step < 8, "steady"),
        (lambda step, drop: step < 85, "levelled"),
        (lambda step, drop: drop(step >= 60) or True, "levelled"),
        (lambda step, drop: drop(10 * (step % 10 == 0)) or True, "steady"),
        (lambda step, drop: drop(40 * (step % 40 == 0)) or True, "steady"),
        (lambda step, drop: drop(90 * (step == 90)) or True, "steady"),
        (lambda step, drop: drop(random.Random(step).choice([0, 0, 9])) or True, "steady"),
    ],
    ids=["warm-up", "cache", "queue", "sawtooth", "long sawtooth", "one tooth", "noise"],
)
def test_what_levels_off_or_falls_again_is_no_leak(tmp_path, rule, course):
    rank = memory(keeping(tmp_path, rule).finish())
    assert (rank["leaks"], rank["tensor_growth"]["course"]) == ([], course)


def test_without_stacks_the_setting_is_named(tmp_path):
    path = keeping(tmp_path, lambda step, drop: True, 20, stacks=False).finish()
    (leak,) = rows("memory", path, "--by", "leak")
    assert (leak["line"], leak["phase"], leak["bytes_per_step"]) == ("", "rest", str(MIB))
    assert "never freed. GPUSHIM_RECORD=+stacks names the line" in screen("memory", path)
    assert memory(path, "--steps", "0-4")["tensor_growth"]["course"] is None


def test_a_tensor_that_is_made_larger_grows_without_a_site(tmp_path):
    job, cache = Job(tmp_path), []
    for step in job.steps(30):
        job.free(*cache)
        cache = [job.make((step + 1) * MIB)]
    rank = memory(job.finish())
    assert (rank["tensor_growth"], rank["leaks"]) == (
        {"course": "growing", "bytes_per_step": MIB},
        [],
    )


@pytest.mark.parametrize("reserved", [0, GIB])
def test_cuda_allocations_leak_and_churn_too(tmp_path, reserved):
    job = Job(tmp_path, reserved=reserved)
    if reserved:
        job.make(MIB)
    job.top = 1 << 50
    for _ in job.steps(40):
        job.make(2 * MIB, job.caller("libsolver.so"), kind=a.PLAIN)
        job.free(job.make(MIB, job.caller("libtidy.so"), kind=a.PLAIN))
    rank = memory(job.finish())
    (leak,) = rank["leaks"]
    assert (leak["kind"], leak["bytes_per_step"]) == ("cuda", 2 * MIB)
    assert "libsolver.so" in leak["line"]
    assert rank["cuda_growth"] == {"course": "growing", "bytes_per_step": 2 * MIB}
    assert (rank["churn"], rank["steady"]["steps"]) == (
        {"calls": 72, "steps": 36, "pooled": False},
        36,
    )


def failing(folder, size, free, last=5, steps=None, **options):
    """Fails in the backward pass of step `last`, which never ends unless more `steps` follow."""
    fail = {key: options.pop(key) for key in list(options) if key not in ("rank", "reserved")}
    job = train(Job(folder, **options), last)
    job.step, job.phase = last, a.FORWARD
    saved = job.make(3 * ACTIVATION)
    job.phase = a.BACKWARD
    listing = job.fail(size, free, stack=job.stack(("train.py", 9, "step")), **fail)
    for place in range(20):
        call = {"api": job.trace.name("cudaMemsetAsync"), "category": 4, "amount": place + 1}
        job.trace.add("recent", time_ns=START + job.now - 20 + place, listing=listing, **call)
    job.tick()
    if steps:
        job.free(saved)
        list(job.steps(steps, first=last))
    return job.finish()


def test_running_out_leads_both_screens(tmp_path):
    figures = {"process_bytes": 2 * GIB, "used_bytes": 3 * GIB}
    path = failing(tmp_path, 79 * GIB, 77 * GIB, **figures)
    for command in ("report", "memory"):
        text = screen(command, path)
        assert text.startswith("OUT OF MEMORY on GPU 0 in step 5 (backward); the process ended")
        assert "for 79.0 GiB at train.py:9 in step; 77.0 GiB was free of 80.0 GiB" in text
        assert "(activations 60.0 MiB, optimizer state 24.0 MiB, parameters 12.0 MiB)" in text
        assert "Try a smaller batch" in text
    assert len(gpushim("report", path).stdout.splitlines()) <= 30
    for failure in (report(path)["out_of_memory"], memory(path)["out_of_memory"]):
        assert (failure["bytes"], failure["step"], failure["cause"]) == (79 * GIB, 5, "full")
        assert sum(filter(None, failure["held"]["parts"].values())) == 3 * GIB
        assert sizes(failure["held"]["by_role"])["parameters"] == MODEL
        assert [call["bytes"] for call in failure["last_calls"]] == list(range(13, 21))
    assert report(path, "--steps", "2")["out_of_memory"] is None


@pytest.mark.parametrize(
    ("size", "free", "options", "cause", "words"),
    [
        (GIB, 70 * GIB, {"api": None}, "limit", "set_per_process_memory_fraction"),
        (GIB, GIB // 2, {}, "fragmented", "in pieces, the largest of 856 MiB"),
        (90 * GIB, 70 * GIB, {}, "too-large", "more than the whole GPU has"),
        (
            4 * GIB,
            GIB,
            {"process_bytes": 2 * GIB, "used_bytes": 79 * GIB},
            "other-processes",
            "nvidia-smi",
        ),
    ],
)
def test_the_cause_is_told(tmp_path, size, free, options, cause, words):
    path = failing(tmp_path, size, free, **options)
    assert report(path)["out_of_memory"]["cause"] == cause
    assert words in screen("report", path)


@pytest.mark.parametrize(
    ("guess", "thread", "file", "step", "phase"),
    [
        (a.OPTIMIZER, "python", "train.py", 5, None),
        (a.OPTIMIZER, "python", "torch/optim/adam.py", 4, "optimizer"),
        (a.BACKWARD, "python", "torch/optim/adam.py", 4, "optimizer"),
        (a.BACKWARD, "python", "train.py", 5, None),
        (a.FORWARD, "pt_autograd_0", "train.py", 5, "backward"),
        (a.FORWARD, "python", "train.py", 5, "forward"),
    ],
)
def test_the_thread_and_stack_that_fail_know_better_than_the_last_launch(
    tmp_path, guess, thread, file, step, phase
):
    job = train(Job(tmp_path), 5)
    job.step, job.phase = 4, guess
    job.trace.add("thread", thread=0, name=thread)
    job.fail(2 * GIB, 0, stack=job.stack((file, 9, "step")))
    failure = memory(job.finish())["out_of_memory"]
    for moment in (failure, failure["held"]):
        assert (moment["step"], moment["phase"]) == (step, phase)


def test_a_leak_that_ends_the_job_is_part_of_the_explanation(tmp_path):
    job = keeping(tmp_path, lambda step, drop: True, 30)
    job.fail(2 * GIB, 0)
    text = screen("report", job.finish())
    assert "LEAK 1.00 MiB a step of tensors on GPU 0, at train.py:41" in text
    assert "Try mending the leak" in text


@pytest.mark.parametrize(
    ("flags", "key", "count"), [(a.RETRIED, "retries", 7), (a.REDUCED, "reduced", 1)]
)
def test_a_retry_is_no_failure(tmp_path, flags, key, count):
    path = failing(tmp_path, GIB, 0, steps=2, flags=flags, retries=7)
    rank = memory(path)
    assert (rank["failures"], rank["out_of_memory"], rank[key]) == (0, None, count)
    text = screen("report", path)
    assert text.startswith("Job") and "7 allocations succeeded only on a retry" in text


def test_the_rank_that_died_leads_one_that_went_on(tmp_path):
    survivor = failing(tmp_path, 4 * GIB, 0, last=2, steps=3, rank=0)
    failing(tmp_path, 4 * GIB, 0, last=6, rank=1)
    train(Job(tmp_path, rank=2)).finish()
    assert "the job went on for 3 more steps" in screen("report", survivor)
    for command in ("report", "memory"):
        headline = "OUT OF MEMORY on GPU 0 of rank 1 in step 6 (backward); also in 1 other process"
        assert screen(command, tmp_path).startswith(headline)


def test_the_pieces_of_a_first_pass_are_not_taken_for_steps(tmp_path):
    job, recurrence = Job(tmp_path), 7
    for size in (MODEL, ACTIVATION, ACTIVATION):
        job.make(size)
    for step in range(16):
        level = {"allocated_bytes": job.total(), "peak_allocated_bytes": job.total()}
        job.trace.step(
            step, job.tick() - START, 10, source=recurrence, flags=a.STEP_TENSORS, **level
        )
    job.fail(2 * GIB, 0)
    failure = memory(job.finish())["out_of_memory"]
    assert (failure["step"], failure["held"]["by_role"]) == (None, None)
    assert failure["held"]["by_size"][0] == {"name": "20.0 MiB", "bytes": 40 * MIB, "blocks": 2}
