"""`kernels --estimate`, on invented jobs of which every step's kernels are known."""

import json
import random
from collections import Counter

import pytest

from tests.command import traces as t
from tests.command.cli import ask, gpushim, rows, screen
from tests.command.traces import MIB, MS, START, US, Trace
from tests.paths import REPO

TOO_LOW = "the whole run's may be far higher"


def sparse(number):
    return number % 200 in range(100, 105)


def steady(_):
    return 0, [("gemm", 300 * US), ("relu", 100 * US)]


def invent(folder, work=steady, traced=sparse, steps=1000, first=0, **options):
    """`work` gives a step's stage and kernels. Returns the unwritten trace and the true totals.

    The steps before `first` are left to a first segment, which is empty.
    """
    trace, truth = Trace(folder, capture="watch", **options), Counter()
    if first:
        trace.segment()
    for number in range(steps):
        stage, kernels = work(number)
        for name, duration in kernels:
            truth[name] += duration
        at = number * 10 * MS
        if number < first:
            continue
        trace.step(number, at, 10 * MS, traced(number), stage=stage, launches=len(kernels))
        if not traced(number):
            continue
        if number == first or not traced(number - 1):
            end = next((n for n in range(number, steps) if not traced(n)), steps)
            trace.window(at, end * 10 * MS, number, t.BY_STEPS)
        for index, (name, duration) in enumerate(kernels):
            trace.launch(at + 10 * index, at + 10 * index + 5, duration, name)
    return trace, truth


def estimate(trace, *arguments):
    answer = ask("kernels", trace.end(10**12).write().path, "--estimate", *arguments)
    by_name = {row["name"]: row["estimate"] for row in answer["kernels"]}
    return answer["estimate"], by_name, " ".join(answer["notes"])


def totals(by_name):
    return {name: row["total_ns"] for name, row in by_name.items()}


def cover(whole):
    return [whole[f"{sort}_steps"] for sort in ("traced", "estimated", "uncovered")]


def test_an_estimate_is_marked_in_every_output_beside_what_was_measured(tmp_path):
    trace, _ = invent(tmp_path)
    trace.transfer(1000 * MS, 1000 * MS, 25 * US, MIB)
    whole, by_name, _ = estimate(trace)
    assert cover(whole) == [25, 975, 0]
    assert (whole["count"], whole["total_ns"]) == (2000, 400 * MS)
    exact = dict.fromkeys(("total_ns", "low_ns", "high_ns"), 300 * MS)
    assert by_name["gemm"] == {"count": 1000, "share_percent": 75, **exact}
    row = rows("kernels", tmp_path, "--estimate")[0]
    assert (row["count"], row["estimate_count"]) == ("25", "1000")
    assert "975 estimated" in gpushim("kernels", tmp_path, "--estimate", "--csv").stderr
    text = screen("kernels", tmp_path, "--estimate", "--top", "1")
    assert "Estimate Of 1,000 steps, 25 traced and 975 estimated." in text
    assert "~2,000 kernels under 2 names, ~400 ms in all" in text and TOO_LOW not in text
    assert "75.0% ~300 ms ~1,000 +-0.0% 7.50 ms gemm 25.0% ~100 ms ~1,000" in text
    assert "traced copy 100.0% ~" in text
    assert "estimate" not in ask("kernels", tmp_path)


@pytest.mark.parametrize("offset", [3, 100, 190])
def test_a_kernel_that_grows_with_the_context_is_followed_to_both_ends(tmp_path, offset):
    def work(number):
        return t.DECODE, [("attention", 1000 * number + 1), ("gemm", 400 * US)]

    trace, truth = invent(tmp_path, work, lambda n: n % 200 in range(offset, offset + 5))
    assert totals(estimate(trace)[1]) == pytest.approx(truth, rel=1e-6)


def test_stages_and_odd_steps_count_as_often_as_they_ran_and_not_as_they_were_traced(tmp_path):
    def work(number):
        if number % 50 == 0:
            return t.PREFILL, [("gemm", 5 * MS), ("relu", MS)]
        return t.DECODE, steady(0)[1] + [("update", 2 * MS)] * (number % 8 == 5)

    trace, truth = invent(tmp_path, work)
    assert totals(estimate(trace)[1]) == truth
    assert totals(estimate(trace, "--stage", "prefill")[1]) == {"gemm": 100 * MS, "relu": 20 * MS}
    assert totals(estimate(trace, "--by", "name,phase")[1]) == truth


def test_prefills_have_no_interval_since_the_long_prompts_may_all_be_unseen(tmp_path):
    def work(number):
        if number % 10:
            return t.DECODE, [("gemv", 100 * US)]
        return t.PREFILL, [("gemm", (9000 if number % 200 == 50 else 300) * US)]

    trace, truth = invent(tmp_path, work)
    whole, by_name, notes = estimate(trace)
    assert by_name["gemm"]["total_ns"] < truth["gemm"] / 2
    assert whole["high_ns"] is by_name["gemm"]["high_ns"] is None
    assert by_name["gemv"]["high_ns"] == truth["gemv"]
    assert "95 prefills estimated as if the prompts were as long" in notes
    assert "prefill" not in estimate(trace, "--stage", "decode")[2]


def test_rows_go_by_their_estimates_and_warm_up_is_not_multiplied(tmp_path):
    def work(number):
        tuning = [("tune", 9 * MS)] * 5 * (number == 4)
        return 0, [("gemm", (900 if number < 3 else 300) * US), *tuning]

    trace, truth = invent(tmp_path, work, lambda n: n % 200 < 5)
    _, by_name, _ = estimate(trace)
    assert list(totals(by_name).items()) == list(truth.items())
    assert "45.0 ms 5 - 45.0 ms tune" in screen("kernels", tmp_path, "--estimate")


def test_only_the_end_of_a_long_window_stands_for_what_follows_and_with_no_interval(tmp_path):
    def work(number):
        return 0, [("gemm", (900 if number < 40 else 300) * US)]

    trace, truth = invent(tmp_path, work, lambda n: n < 107)
    whole, by_name, notes = estimate(trace)
    assert totals(by_name) == truth
    assert whole["low_ns"] is whole["high_ns"] is by_name["gemm"]["low_ns"] is None
    assert "893 steps estimated beyond any trend" in notes


def test_steps_like_none_that_was_traced_are_counted_and_not_guessed(tmp_path):
    def work(number):
        return (0, [("evaluate", MS)]) if number % 10 == 9 else steady(0)

    whole, by_name, notes = estimate(invent(tmp_path, work)[0])
    assert (cover(whole), whole["uncovered_ns"]) == ([25, 875, 100], 1000 * MS)
    assert totals(by_name) == {"gemm": 270 * MS, "relu": 90 * MS}
    text = screen("kernels", tmp_path, "--estimate")
    assert "100 steps, with 10.0% of the steps' host time" in text
    assert "~360 ms in the covered part of the run" in text and "in all" not in text
    assert TOO_LOW in text and TOO_LOW in notes


def test_a_step_with_nearly_the_same_launches_is_estimated_with_a_note(tmp_path):
    def work(number):
        return 0, [("k", US)] * {7: 101, 8: 103}.get(number, 100)

    whole, _, notes = estimate(invent(tmp_path, work)[0])
    assert cover(whole) == [25, 974, 1]
    assert whole["total_ns"] < 99_901 * US <= whole["high_ns"]
    assert "1 step estimated from steps with up to 2% more or fewer launches" in notes


def test_a_partly_traced_step_counts_once_and_one_that_lost_kernels_stands_for_no_other(tmp_path):
    trace, truth = invent(tmp_path, steps=998)
    trace.window(505 * MS, 510 * MS, 2000, t.BY_TIME)
    trace.launch(506 * MS, 507 * MS, 100 * US, "relu")
    trace.window(9980 * MS, 9990 * MS, 2001, t.BY_STEPS)
    trace.step(998, 9980 * MS, 10 * MS, True, launches=2)
    trace.launch(9981 * MS, 9982 * MS, 300 * US, "gemm")
    trace.step(999, 9995 * MS, 10 * MS, launches=2)
    whole, by_name, _ = estimate(trace)
    assert totals(by_name) == truth + Counter(gemm=600 * US, relu=100 * US)
    assert whole["between_steps_ns"] == 5 * MS
    text = screen("kernels", tmp_path, "--estimate")
    assert "Not covered: 5.00 ms of host time between steps" in text
    assert TOO_LOW in text and "in the covered part of the run" in text


@pytest.mark.parametrize(("every", "launches", "covered"), [(0, 800, 1), (4, 900, 1), (4, 1000, 0)])
def test_rolled_up_steps_are_estimated_if_their_launches_fit(tmp_path, every, launches, covered):
    def work(number):
        return 0, steady(0)[1] + [("update", MS)] * (every and number % every == 0)

    trace, truth = invent(tmp_path, work, first=400)
    span = {"first_step": 0, "last_step": 399, "count": 400, "until_ns": START + 3990 * MS + 1}
    times = {"total_ns": 16000, "min_ns": 40, "max_ns": 40, "histogram": bytes([40, 0x90, 3])}
    trace.timed(
        "rollup", 0, 4000 * MS, **span, **times, launches=launches, sources=bytes([6, 0x90, 3])
    )
    trace.end(10**12).write().paths[0].unlink()
    answer = ask("kernels", tmp_path, "--estimate")
    assert cover(answer["estimate"]) == [15, 585 + 400 * covered, 400 * (1 - covered)]
    found = {row["name"]: row["estimate"]["total_ns"] for row in answer["kernels"]}
    assert found == {name: total * (10 if covered else 6) // 10 for name, total in truth.items()}


def test_intervals_hold_the_truth_and_are_no_wider_than_they_need_be(tmp_path):
    """Each of 200 kernels is a trial, with noise from step to step and slower noise."""
    chance = random.Random(1)
    levels = [[chance.gauss(1, 0.03) for _ in range(200)] for _ in range(40)]

    def work(number):
        return 0, [
            (f"k{k}", int((10_000 + 10 * number) * level * chance.gauss(1, 0.05)))
            for k, level in enumerate(levels[number // 10])
        ]

    trace, truth = invent(tmp_path, work, lambda n: n % 50 in (24, 25, 26), steps=400)
    by_name = estimate(trace)[1]
    held = sum(row["low_ns"] <= truth[name] <= row["high_ns"] for name, row in by_name.items())
    assert 184 <= held <= 199
    assert sum(row["high_ns"] for row in by_name.values()) < 1.06 * truth.total()


def test_ranks_are_estimated_apart_and_their_common_noise_does_not_cancel(tmp_path):
    def work(number):
        return 0, [("gemm", (300 + number // 200 % 2 * 10) * US)]

    one = estimate(invent(tmp_path, work)[0])[0]
    invent(tmp_path, work, rank=1)[0].end(10**12).write()
    invent(tmp_path, work, lambda _: False, rank=2)[0].end(10**12).write()
    answer = ask("kernels", tmp_path, "--estimate")
    assert cover(answer["estimate"]) == [50, 1950, 1000]
    assert one["low_ns"] < one["total_ns"] < one["high_ns"]
    for key in ("total_ns", "low_ns", "high_ns"):
        assert answer["estimate"][key] == pytest.approx(2 * one[key], abs=2)
    assert any(note.startswith("Rank 2: No selected step was traced") for note in answer["notes"])


@pytest.mark.parametrize(
    ("job", "options"), [("inference", []), ("evaluation", ["--steps", "5-20", "--by", "phase"])]
)
def test_a_fully_traced_run_s_estimate_is_its_measurement(job, options):
    path = REPO / "tests/detector/recorded" / job
    answer, plain = (ask("kernels", path, "--detect", *options, *e) for e in (["--estimate"], []))
    assert cover(answer["estimate"])[1:] == [0, 0]
    for row in answer["kernels"] + answer["copies"]:
        found = row.pop("estimate")
        assert found["count"] == row["count"]
        assert found["low_ns"] == found["total_ns"] == found["high_ns"] == row["total_ns"]
    assert (answer["kernels"], answer["copies"]) == (plain["kernels"], plain["copies"])


def test_traces_that_allow_no_estimate_say_why(tmp_path):
    def say(path):
        return screen("kernels", path, "--estimate")

    assert "no steps to estimate" in say(Trace(tmp_path / "empty").end().write().path)
    stepless = Trace(tmp_path / "stepless")
    stepless.window(0, MS)
    stepless.launch(10, 20, 30 * US)
    text = say(stepless.end().write().path)
    assert "only what was traced" in text and "GPUSHIM_STEP_ON" in text and "~" not in text
    text = say(invent(tmp_path / "watched", traced=lambda _: False)[0].end(10**12).write().path)
    assert "1,000 steps, with 100.0%" in text and "GPUSHIM_STEPS=10+5/200" in text
    event = {"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 1, "dur": 2}
    (tmp_path / "other.json").write_text(json.dumps({"traceEvents": [event]}))
    assert "An imported trace has no record of the steps outside it" in say(tmp_path / "other.json")
