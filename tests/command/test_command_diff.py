"""`gpushim diff`: what it finds, and what it refuses to compare."""

import pytest

from tests.command.cli import ask, gpushim, refusal, rows, screen
from tests.command.noisy import KERNELS, TENSORS, Job, changed, halves, rates, trials
from tests.command.scoped import LABEL
from tests.command.traces import (
    DECODE,
    GPU,
    MIB,
    MS,
    PREFILL,
    SLOWED,
    UNDRAINED,
    UNTIMED,
    US,
    Trace,
)
from tests.paths import REPO

DEFAULT, NVTX, OPS = 1 | 2 | 4 | 8 | 128, 8, 32
RECORDED = REPO / "tests/detector/recorded"


def figures(*arguments):
    (stage,) = ask("diff", *arguments)["stages"]
    return stage


def brief(change):
    return change["a"], change["b"], change["verdict"]


def verdicts(found):
    return {row["name"]: row["verdict"] for row in found}


def test_kernels_scopes_and_memory_are_compared_per_step_whatever_the_lengths(tmp_path):
    before = {"gemm": 300 * US, "relu": 100 * US, "norm": 50 * US, "old": 20 * US}
    after = {"gemm": 360 * US, "relu": 80 * US, "norm": 50 * US, "new": 30 * US}
    a = Job(tmp_path / "a").steps(20, kernels=before).done()
    b = Job(tmp_path / "b").steps(70, 11 * MS, after, peak=120 * MIB).done()
    answer = ask("diff", a, b)
    (stage,) = answer["stages"]
    assert brief(stage["median_ns"]) == brief(stage["mean_ns"]) == (10 * MS, 11 * MS, "more")
    assert brief(stage["compute_ns"]) == (470 * US, 520 * US, "more")
    assert brief(stage["peak_allocated_bytes"]) == (100 * MIB, 120 * MIB, "more")
    assert brief(stage["launches"]) == brief(stage["kernels"]) == (4, 4, "within_noise")
    assert list(verdicts(answer["kernels"]).items())[:2] == [("gemm", "slower"), ("new", "added")]
    assert verdicts(answer["kernels"][2:]) == {
        "relu": "faster",
        "old": "removed",
        "norm": "within_noise",
    }
    assert changed(answer["scopes"]) == {"layer_a", "layer_b", "layer_d"}
    assert brief(answer["scopes"][0]["host_ns"]) == (10 * US, 10 * US, "within_noise")
    text = screen("diff", a, b)
    assert "17 and 67 steps, traced. Warm-up left out: 3 and 3." in text
    assert "step time, median 10.0 ms 11.0 ms +10.0% SLOWER" in text
    assert "slower 300 us 360 us +20.0% gemm added - 30.0 us new" in text
    (relu,) = [r for r in rows("diff", a, b) if (r["name"], r["figure"]) == ("relu", "gpu_ns")]
    assert (relu["change"], relu["percent"], relu["overall"]) == ("-20000", "-20.000", "faster")


def test_the_innermost_scope_that_explains_a_change_is_shown(tmp_path):
    paths = []
    for waited in (1 * MS, 3 * MS):
        job = Job(tmp_path / str(waited))
        job.scope(0, 200 * MS, "epoch", LABEL)
        for step in range(20):
            job.scope(step * 10 * MS + MS, step * 10 * MS + 2 * MS + waited, "input")
            job.scope(step * 10 * MS + 2 * MS, step * 10 * MS + 2 * MS + waited, "load", depth=1)
        paths.append(job.steps(20, kernels={}).done())
    scopes = {row["name"]: brief(row["host_ns"]) for row in ask("diff", *paths)["scopes"]}
    assert scopes == {
        "epoch": (10 * MS, 10 * MS, "within_noise"),
        "epoch > input": (2 * MS, 4 * MS, "more"),
        "epoch > input > load": (1 * MS, 3 * MS, "more"),
    }
    assert screen("diff", *paths).endswith(
        "noise. slower 1.00 ms 3.00 ms +200% host epoch > input > load"
    )


def test_a_kernel_is_known_again_under_another_build_s_name(tmp_path):
    names = [
        ("triton_poi_fused_add_3", "triton_poi_fused_add_17"),
        ("_Z4gemmPfi", "gemm(float *, int)"),
        ("void f<(bool)1, (int)4>()", "void f<true, 4>()"),
        ("fusion_9f86d081", "fusion_2c26b46b"),
        ("gemm_128x64", "gemm_128x32"),
    ]
    paths = [Job(tmp_path).steps(9, kernels={n[i]: US for n in names}).done() for i in (0, 1)]
    found = ask("diff", *paths)["kernels"]
    assert (len(found), changed(found)) == (6, {"gemm_128x64", "gemm_128x32"})


def test_a_kernel_that_seldom_runs_is_not_called_added(tmp_path):
    a = Job(tmp_path).steps(8, kernels=KERNELS).done()
    b = Job(tmp_path).steps(50, kernels=KERNELS).steps(1, kernels={**KERNELS, "eval": MS}).done()
    assert verdicts(ask("diff", a, b)["kernels"])["eval"] == "rare"


def test_runs_that_were_only_watched_are_compared(tmp_path):
    a = Job(tmp_path, 1, 0.02).steps(200, forward_ns=2 * MS, phase_source=2).done()
    b = Job(tmp_path, 2, 0.02).steps(90, 12 * MS, forward_ns=4 * MS, phase_source=2).done()
    stage = figures(a, b)
    assert stage["median_ns"]["low"] < 2 * MS < stage["median_ns"]["high"]
    assert brief(stage["forward_ns"]) == (2 * MS, 4 * MS, "more")
    assert brief(stage["compute_ns"]) == (None, None, None)
    assert "No traced steps, so no kernels." in screen("diff", a, b)


def test_warm_up_is_left_out_for_as_long_as_it_lasts(tmp_path):
    a = Job(tmp_path).steps(7, 50 * MS, {"autotune": MS}).steps(20, kernels=KERNELS).done()
    b = Job(tmp_path).steps(1, 900 * MS, KERNELS).steps(20, kernels=KERNELS).done()
    answer = ask("diff", a, b)
    (stage,) = answer["stages"]
    assert (stage["a"]["warm_up"], stage["b"]["warm_up"]) == (7, 3)
    assert brief(stage["mean_ns"]) == (10 * MS, 10 * MS, "within_noise")
    assert set(verdicts(answer["kernels"])) == set(KERNELS)
    assert figures(a, b, "--warm-up", "0")["mean_ns"]["a"] == round(550 * MS / 27)
    assert figures(a, b, "--warm-up", "9")["b"]["steps"]["count"] == 12


def test_each_stage_is_compared_with_its_like(tmp_path):
    def server(decodes, decode):
        job = Job(tmp_path)
        for _ in range(12):
            job.steps(1, 40 * MS, stage=PREFILL).steps(decodes, decode, stage=DECODE)
        return job.done()

    a, b = server(2, 5 * MS), server(9, 6 * MS)
    assert {s["stage"]: brief(s["mean_ns"]) for s in ask("diff", a, b)["stages"]} == {
        "prefill": (40 * MS, 40 * MS, "within_noise"),
        "decode": (5 * MS, 6 * MS, "more"),
    }
    assert "in stage decode" in gpushim("diff", a, b, "--fail-over", "5%", status=1).stderr
    gpushim("diff", a, b, "--fail-over", "5%", "--stage", "prefill")


def test_two_parts_of_one_run_are_compared(tmp_path):
    path = Job(tmp_path).steps(1, 500 * MS).steps(49).steps(50, 13 * MS).done()
    stage = figures(path, "--steps-a", "0-49", "--steps-b", "50-")
    assert brief(stage["mean_ns"]) == (10 * MS, 13 * MS, "more")
    assert (stage["a"]["warm_up"], stage["b"]["warm_up"]) == (3, 0)
    assert "B has no step" in screen("diff", path, "--steps-a", "0-", "--steps-b", "500-")
    assert "No step starts" in screen("diff", path, path, "--steps", "500-")


def test_a_longer_run_with_the_same_leak_has_no_higher_peak(tmp_path):
    def leaking(steps, leak):
        job = Job(tmp_path)
        for step in range(steps):
            job.steps(1, peak=100 * MIB + step * leak)
        return job.done()

    short = leaking(30, MIB)
    assert figures(short, leaking(90, MIB))["peak_allocated_bytes"]["change"] == 0
    assert figures(leaking(30, 0), short)["peak_allocated_bytes"]["verdict"] == "more"


@pytest.mark.parametrize(
    ("first", "second", "settings"),
    [
        ({}, {"kernels": KERNELS}, {}),
        ({"kernels": KERNELS}, {"kernels": KERNELS}, {"RECORD": "+stacks"}),
        ({"kernels": KERNELS}, {"kernels": KERNELS, "record": DEFAULT | OPS}, {}),
        ({"kernels": KERNELS}, {"kernels": KERNELS, "record": DEFAULT & ~NVTX}, {}),
        ({}, {}, {"RECORD": "+ops"}),
        ({}, {"flags": SLOWED | TENSORS}, {}),
    ],
)
def test_no_verdict_compares_steps_that_paid_differently(tmp_path, first, second, settings):
    a = Job(tmp_path).steps(30, **first).done()
    b = Job(tmp_path, settings=settings).steps(30, 14 * MS, **second).done()
    found = rows("diff", a, b)
    assert {row["verdict"] for row in found} <= {"not_comparable", ""}
    assert {row["percent"] for row in found} == {""}
    assert "CANNOT JUDGE" in screen("diff", a, b, "--fail-over", "5%", status=2)


def test_untraced_steps_give_the_time_and_traced_ones_the_kernels(tmp_path):
    a = Job(tmp_path).steps(40).steps(5, 15 * MS, KERNELS).done()
    b = Job(tmp_path).steps(60, 15 * MS, KERNELS).steps(12).done()
    stage = figures(a, b)
    assert brief(stage["mean_ns"]) == (10 * MS, 10 * MS, "within_noise")
    assert stage["b"]["steps"] == {"count": 12, "processes": 1, "tracing": "untraced"}
    assert stage["a"]["work_steps"] == {"count": 5, "processes": 1, "tracing": "traced"}


def test_a_rank_that_waits_for_a_traced_one_is_not_called_slower(tmp_path):
    for rank in range(2):
        Job(tmp_path / "a", rank=rank).steps(60).done()
        job = Job(tmp_path / "b", rank=rank).steps(20)
        job.steps(40, 14 * MS, None if rank else KERNELS).done()
    ranks = ask("diff", tmp_path / "a", tmp_path / "b")["ranks"]
    assert [brief(rank["median_ns"]) for rank in ranks] == [(10 * MS, 10 * MS, "within_noise")] * 2


def test_drift_and_outliers_compare_only_steps_that_were_recorded_alike(tmp_path):
    job = (
        Job(tmp_path).steps(10, 30 * MS, KERNELS, record=DEFAULT | OPS).steps(40, 10 * MS, KERNELS)
    )
    job.steps(20, 30 * MS, KERNELS, record=DEFAULT | OPS)
    answer = ask("steps", job.steps(1, 90 * MS, KERNELS, record=DEFAULT | OPS).done())
    (rank,) = answer["ranks"]
    assert [(step["step"], step["usual_ns"]) for step in rank["outliers"]] == [(70, 30 * MS)]
    assert {period["max_ns"] for period in rank["drift"]} == {10 * MS}
    assert "Not all steps were recorded alike" in answer["notes"][0]


def test_the_ranks_and_hosts_that_changed_are_named_on_one_screen(tmp_path):
    for rank in range(16):
        slow = 1.5 if rank in (4, 5, 6, 13) else 1
        for run, step, gemm in (("a", 10 * MS, 300 * US), ("b", 11 * MS, 300 * US * slow)):
            kernels = {"gemm": gemm, "ncclDevKernel_AllReduce": step / 10 - gemm}
            job = Job(tmp_path / run, rank=rank, host=f"node{rank // 4}")
            job.steps(12, step, kernels).done()
    Job(tmp_path / "b", rank=16).steps(12, kernels=KERNELS).done()
    runs = tmp_path / "a", tmp_path / "b"
    text = screen("diff", *runs)
    assert "Only in B, and so left out: 16." in text
    assert "Step time rose on all 16 ranks" in text
    assert "GPU compute rose on 4 of 16 ranks: 4-6,13, on node1 (3 of 4), node3 (1 of 4)" in text
    assert len(gpushim("diff", *runs).stdout.splitlines()) <= 32
    answer = ask("diff", *runs)
    assert brief(answer["stages"][0]["compute_ns"]) == (300 * US, 337_500, "more")
    hosts = [(h["host"], h["ranks"]) for h in answer["hosts"] if h["figure"] == "compute_ns"]
    assert hosts == [("node1", 3), ("node3", 1)]
    assert [rank["only_in"] for rank in answer["ranks"]] == [None] * 16 + ["b"]
    assert "on rank 4" in gpushim("diff", *runs, "--fail-over", "20%", status=1).stderr
    assert "only one run" in gpushim("diff", *runs, "--fail-over", "60%", status=2).stderr
    gpushim("diff", *runs, "--fail-over", "60%", "--ranks", "0-15")


def test_ranks_with_the_same_noise_are_no_surer_than_one(tmp_path):
    for rank in range(4):
        for run in "ab":
            Job(tmp_path / run, run, 0.05, rank=rank).steps(50).done()
    runs = tmp_path / "a", tmp_path / "b"
    for key in ("median_ns", "mean_ns"):
        assert figures(*runs)[key] == figures(*runs, "--ranks", "2")[key]


@pytest.mark.parametrize(
    ("steps", "noise", "status", "said"),
    [
        ({"step": 10.5 * MS}, 0, 0, "passed at a limit of 5%"),
        ({"step": 5 * MS}, 0, 0, "passed"),
        ({"step": 10.6 * MS}, 0, 1, "FAILED at a limit of 5%: median step time rose, +6.0%"),
        ({"peak": 110 * MIB}, 0, 1, "peak allocated memory rose, +10.0%"),
        ({"kernels": {"gemm": 500 * US}}, 0, 1, "GPU compute rose, +25.0%"),
        ({"count": 3}, 0, 2, "fewer than 3 steps"),
        ({"count": 0}, 0, 2, "B has no step to compare"),
    ],
)
def test_the_gate_passes_only_what_it_could_judge(tmp_path, steps, noise, status, said):
    a = Job(tmp_path).steps(30, kernels=KERNELS).done()
    b = Job(tmp_path, 1, noise).steps(**{"count": 30, "kernels": KERNELS, **steps}).done()
    assert said in screen("diff", a, b, "--fail-over", "5%", status=status)
    gate = ask("diff", a, b, "--fail-over=5 %", status=status)["gate"]
    assert gate["outcome"] == ["passed", "failed", "cannot_judge"][status]
    done = gpushim("diff", a, b, "--fail-over", "5%", "--csv", status=status)
    assert ("gate: " in done.stderr) == bool(status)


def test_noise_alone_stops_no_build_but_is_warned_of(tmp_path):
    paths = Job(tmp_path).steps(30).done(), Job(tmp_path, 1, 0.4).steps(30).done()
    done = gpushim("diff", *paths, "--fail-over", "5%")
    assert "INCONCLUSIVE" in done.stdout and "may be anything from" in done.stderr
    assert ask("diff", *paths, "--fail-over", "5%")["gate"]["outcome"] == "inconclusive"


def test_a_limit_may_be_finer_than_the_margin_of_a_verdict(tmp_path):
    paths = [Job(tmp_path).steps(20, step).done() for step in (10 * MS, 10_080 * US)]
    text = screen("diff", *paths, "--fail-over", "0.5%", status=1)
    assert "10.1 ms +0.8% within 1%" in text
    gpushim("diff", paths[0], paths[0], "--fail-over", "0%")


def test_a_stall_in_every_fifth_step_fails_the_gate_by_the_mean(tmp_path):
    job = Job(tmp_path)
    for _ in range(40):
        job.steps(4).steps(1, 20 * MS)
    done = gpushim("diff", Job(tmp_path).steps(99).done(), job.done(), "--fail-over=5%", status=1)
    assert "mean step time rose" in done.stderr


def test_a_median_that_flips_between_two_usual_lengths_is_no_change(tmp_path):
    def alternating(steps):
        job = Job(tmp_path)
        for step in range(steps):
            job.steps(1, 10 * MS if step % 2 else 30 * MS)
        return job.done()

    time = figures(alternating(100), alternating(101), "--warm-up", "0")["median_ns"]
    assert brief(time) == (10 * MS, 30 * MS, "within_noise")


def test_correlated_noise_seldom_raises_an_alarm_and_a_real_change_nearly_always(tmp_path):
    noise = {"spread": 0.03, "correlation": 0.7, "stalls": 0.01}
    same = rates(trials(tmp_path, 12, 100, **noise))
    assert same["within_noise"] >= 0.95
    assert same["failed"] == 0
    assert rates(trials(tmp_path, 8, 100, 1.1, **noise))["failed"] >= 0.9


def test_a_real_job_s_halves_agree_and_its_other_optimizer_shows():
    answer = halves(REPO / "tests/command/traces/v1-training.gpushim")
    assert set(verdicts(answer["kernels"]).values()) == {"within_noise"}
    answer = ask("diff", RECORDED / "adamw-foreach", RECORDED / "adamw-fused", "--detect")
    assert brief(answer["stages"][0]["launches"]) == (277, 270, "less")
    new_or_gone = [row for row in answer["kernels"] if row["verdict"] in ("added", "removed")]
    assert [row["verdict"] for row in new_or_gone] == ["added"] + ["removed"] * 6
    assert all("multi_tensor_apply" in row["name"] for row in new_or_gone)


def test_missing_gpu_records_never_look_like_a_faster_job(tmp_path):
    a = Job(tmp_path).steps(20, kernels=KERNELS).done()
    for flags, ended in ((0, False), (UNDRAINED, True)):
        job = Job(tmp_path).steps(20, kernels=KERNELS)
        job.window(job.now, job.now + 200 * MS, 2, flags=flags)
        job.steps(20, flags=1 | TENSORS).flush()
        b = job.done() if ended else job.write().path
        assert brief(figures(a, b)["kernels"]) == (2, 2, "within_noise")
    job = Job(tmp_path).steps(10, kernels=KERNELS)
    job.flush()
    job.steps(10, kernels=KERNELS).done()
    job.chunks_of(GPU)[1].damage()
    assert figures(a, job.path)["compute_ns"]["verdict"] == "not_comparable"
    job = Job(tmp_path)
    for step in range(20):
        job.add(
            "kernel", name=job.name("relu"), correlation=job.call(step * 10 * MS + 9), flags=UNTIMED
        )
    b = job.steps(20, kernels={"gemm": 300 * US}).done()
    assert brief(figures(a, b)["compute_ns"]) == (400 * US, None, None)


def test_traces_without_steps_give_totals_and_no_verdict(tmp_path):
    empty = Trace(tmp_path, capture="watch", settings={"STEPS": "100-104"}).end().write().path
    paths = []
    for time in (100, 300):
        trace = Trace(tmp_path)
        trace.window(0, MS)
        trace.transfer(10, 20, time, MIB)
        paths.append(trace.end().write().path)
    answer = ask("diff", *paths)
    assert answer["per_step"] is False
    assert brief(answer["copies"][0]["gpu_ns"]) == (100, 300, "too_few_steps")
    assert "Neither run has any" in screen("diff", *paths)
    assert "GPUSHIM_STEPS" in screen("diff", empty, empty)
    assert "no steps to compare" in screen("diff", *paths, "--fail-over", "5%", status=2)
    assert "Only B has steps" in screen("diff", empty, Job(tmp_path).steps(9).done())


def test_odd_names_stay_text(tmp_path):
    odd = [bytes(range(1, 256)), "=1+1", "</script>\x1b[2J", "é" * 32768, "é".encode()[:1]]
    for rank in range(2):
        Job(tmp_path / "a", rank=rank).steps(9, kernels=KERNELS).done()
        job = Job(tmp_path / "b\x1b", rank=rank, host=odd[rank + 1])
        for step in range(9):
            for place, name in enumerate(odd):
                job.scope(step * 10 * MS + place * 9, step * 10 * MS + place * 9 + 5, name)
        job.steps(9, kernels=dict.fromkeys(odd, MS * (1 - rank) + 80 * US)).done()
    runs = tmp_path / "a", tmp_path / "b\x1b"
    assert "Kernels 5 added, 2 removed." in screen("diff", *runs, "--top", "all")
    assert "</script>" not in gpushim("diff", *runs, "--json").stdout
    assert "é" * 32768 in verdicts(ask("diff", *runs)["kernels"])
    cells = {cell for row in rows("diff", *runs) for cell in (row["name"], row["host"])}
    assert "'=1+1" in cells
    assert all(cell.isprintable() and not cell.startswith("=") for cell in cells)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["a"], "needs two runs"),
        (["a", "--steps-a", "1-5"], "needs two runs"),
        (["a", "b", "c"], "takes two PATHs"),
        (["a", "b", "--steps", "1", "--steps-b", "2"], "not both"),
        *((["a", "b", "--fail-over", x], "a percentage") for x in ("5", "-5%", "nan%", "%", "5%x")),
    ],
)
def test_wrong_use_is_refused(arguments, said):
    assert said in refusal("diff", *arguments)


def test_imported_traces_are_compared_with_their_like_only(tmp_path):
    def exported(name, step, gemm):
        path = Job(tmp_path).steps(12, step, {**KERNELS, "gemm": gemm}).done()
        gpushim("export", path, "-f", "chrome", "-o", tmp_path / name)
        return path, tmp_path / name

    (own, a), (_, b) = exported("a.json", 10 * MS, 300 * US), exported("b.gz", 12 * MS, 450 * US)
    answer = ask("diff", a, b)
    assert brief(answer["stages"][0]["median_ns"]) == (10 * MS, 12 * MS, "more")
    assert verdicts(answer["kernels"]) == {"gemm": "slower", "relu": "within_noise"}
    assert brief(figures(own, b)["median_ns"]) == (10 * MS, 12 * MS, "not_comparable")
