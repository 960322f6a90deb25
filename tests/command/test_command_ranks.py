"""Who the others wait for and why, who only seems late, and what a collective's time is made of."""

import gzip
import json
import os
import resource
import subprocess

import pytest

from tests.command.cli import PLAIN, ask, gpushim, refusal, rows, screen
from tests.command.lockstep import (
    ALL_GATHER,
    ALL_REDUCE,
    BROADCAST,
    IDLE,
    POWER_CAP,
    RECEIVE,
    REDUCE_SCATTER,
    RELIABILITY,
    SEND,
    SIZE,
    TRANSFER,
    Job,
    train,
)
from tests.command.traces import MS, SECOND, US, Trace, training
from tests.paths import BUILD


def verdict(path, *options):
    return {row["rank"]: row["cause"] for row in ask("ranks", path, *options)["stragglers"]}


def evidence(path):
    return {row["evidence"] for row in ask("ranks", path)["ranks"]}


CAUSES = {"kernels": "slower_kernels", "host": "later_host", "data": "slower_data"}


@pytest.mark.parametrize("named", [True, False], ids=["calls", "kernel names"])
@pytest.mark.parametrize("fault", CAUSES)
def test_collectives_show_the_straggler_and_its_cause(tmp_path, fault, named):
    path = train(Job(tmp_path, 4, named=named), late=[2], fault=fault).write()
    (found,) = ask("ranks", path)["stragglers"]
    assert (found["rank"], found["cause"], found["evidence"]) == (2, CAUSES[fault], "collectives")
    assert (found["host"], found["gpu"]["name"]) == ("node0", "Test GPU")
    assert found["late_ns"] == pytest.approx(3 * MS, rel=0.05)
    assert found["part_ns"] - found["usual_part_ns"] == pytest.approx(3 * MS, rel=0.05)
    assert "Straggler rank 2 on node0, GPU 0" in screen("report", path)
    assert ask("report", path)["stragglers"] == [found]


@pytest.mark.parametrize("traced", [None, ()], ids=["traced", "watched"])
@pytest.mark.parametrize("fault", CAUSES)
def test_steps_show_it_where_ranks_wait_on_their_hosts(tmp_path, fault, traced):
    path = train(Job(tmp_path, 4, traced=traced), late=[1], fault=fault, gloo=True).write()
    assert verdict(path) == {1: CAUSES[fault]}
    assert "inferred from the steps" in screen("ranks", path)


def test_two_ranks_are_enough(tmp_path):
    for name, gloo in (("nccl", False), ("gloo", True)):
        path = train(Job(tmp_path / name, 2), late=[0], fault="data", gloo=gloo).write()
        assert verdict(path) == {0: "slower_data"}


def test_a_watched_nccl_job_shows_late_data_but_only_suspects_a_slow_gpu(tmp_path):
    path = train(Job(tmp_path / "a", 4, traced=()), late=[3], fault="data").write()
    assert verdict(path) == {3: "slower_data"}
    job = train(Job(tmp_path / "b", 4, traced=()), late=[3], fault="kernels")
    for rank in job.ranks:
        rank.sense(*((1200, POWER_CAP) if rank.number == 3 else (1980, 0)))
    text = screen("ranks", job.write())
    assert "none is late by over 5.0%, going by the steps' times on the host; a slower GPU" in text
    assert "Throttled rank 3 on node0, GPU 0: 1,200 MHz against 1,980 (power cap)" in text


@pytest.mark.parametrize(
    ("reason", "cause"),
    [(POWER_CAP, "throttled_clocks"), (RELIABILITY, "throttled_clocks"), (IDLE, "slower_kernels")],
)
def test_low_clocks_are_the_cause_unless_the_gpu_was_idle(tmp_path, reason, cause):
    job = train(Job(tmp_path, 4), late=[1], fault="kernels")
    for rank in job.ranks:
        rank.sense(1980)
    job.ranks[1].sense(1300, reason, time=10 * MS)
    assert verdict(job.write()) == {1: cause}


def test_a_slow_host_is_named_with_all_its_ranks(tmp_path):
    path = train(Job(tmp_path, 8, [(0, 0)] * 2), late=range(4, 8), fault="host").write()
    assert verdict(path) == dict.fromkeys(range(4, 8), "later_host")
    assert "on the same host" in screen("ranks", path)


def test_a_trace_without_steps_gives_a_share(tmp_path):
    path = train(Job(tmp_path, 3), late=[0], fault="kernels", marked=False).write()
    (found,) = ask("ranks", path)["stragglers"]
    assert (found["rank"], found["cause"], found["late_ns"]) == (0, "slower_kernels", None)
    assert found["late_percent"] == pytest.approx(100 * 3 / 16.2, rel=0.15)


def test_filters_find_the_part_in_which_it_was_late(tmp_path):
    job = train(train(Job(tmp_path, 4), 12), 12, late=[3], fault="kernels")
    assert verdict(job.write(), "--steps", "0-11") == {}
    assert verdict(tmp_path, "--steps", "12-") == {3: "slower_kernels"}
    assert verdict(tmp_path, "--ranks", "0-2") == {}


@pytest.mark.parametrize("gloo", [False, True], ids=["nccl", "gloo"])
@pytest.mark.parametrize(("count", "steps", "noise"), [(2, 5, 0.1), (4, 40, 0.3), (8, 6, 0.15)])
def test_a_healthy_run_has_none_however_noisy(tmp_path, count, steps, noise, gloo):
    path = train(Job(tmp_path, count), steps, noise=noise, gloo=gloo).write()
    assert verdict(path) == {}
    assert all(row["least_late_percent"] >= 5 for row in ask("ranks", path)["ranks"])
    assert "Straggler" not in screen("report", path)


def test_noise_raises_the_least_lateness_that_is_ruled_out(tmp_path):
    path = train(Job(tmp_path, 2), 6, late=[1], fault="kernels", noise=0.2).write()
    late = ask("ranks", path)["ranks"][1]
    assert not late["straggler"]
    assert late["least_late_percent"] > 100 * 3 / 16


def test_anothers_checkpoint_hides_no_straggler(tmp_path):
    job = train(Job(tmp_path, 4), 12, late=[2], fault="data")
    train(job, 1, late=[0], fault="data", by=10 * SECOND)
    assert verdict(train(job, 12, late=[2], fault="data").write()) == {2: "slower_data"}


def test_without_nccl_the_all_clear_names_what_it_assumes(tmp_path):
    text = screen("ranks", train(Job(tmp_path, 4, traced=()), gloo=True).write())
    assert "sure only if ranks wait in the backward pass" in text


def test_one_checkpoint_makes_no_straggler(tmp_path):
    job = train(train(Job(tmp_path, 4), 10), 1, late=[0], fault="data", by=SECOND)
    assert verdict(train(job, 10).write()) == {}


@pytest.mark.parametrize("gloo", [False, True], ids=["nccl", "gloo"])
def test_a_rank_that_alone_was_traced_is_not_one(tmp_path, gloo):
    job = train(Job(tmp_path, 4, traced=[0]), late=[0], fault="data", gloo=gloo)
    job.ranks[0].trace.window(0, job.ranks[0].now)
    job.ranks[0].traced = False
    answer = ask("ranks", train(job, 12, gloo=gloo).write())
    assert answer["stragglers"] == []
    assert {row["evidence"] for row in answer["ranks"]} == {"steps"}
    assert any("Only 1 of 4 processes traced" in note for note in answer["notes"])


def test_nor_is_one_that_was_traced_for_longer(tmp_path):
    job = train(Job(tmp_path, 4), 12)
    for rank in job.ranks[2:]:
        rank.trace.window(0, rank.now)
        rank.traced = False
    assert verdict(train(job, 36, late=[1], fault="host").write()) == {}


def test_nor_is_one_that_alone_records_stacks(tmp_path):
    job = Job(tmp_path, 4, settings=lambda rank: {"RECORD": "+stacks"} if rank == 1 else {})
    assert verdict(train(job, late=[1], fault="host").write()) == {}


def test_a_slow_rank_that_no_one_waits_for_is_not_one(tmp_path):
    job = Job(tmp_path, 4, traced=())
    for _ in range(12):
        for rank in job.ranks:
            rank.spend("forward_ns", (20 if rank.number == 1 else 10) * MS)
        job.step()
    assert verdict(job.write()) == {}


def pipeline(job, late=None):
    """Two copies of three stages, which launch equally often but for 4, 9 and 5 ms."""
    for _ in range(12):
        for stages in ([0, 1, 2], [3, 4, 5]):
            for _ in range(2):
                for place, number in enumerate(stages):
                    job.ranks[number].run(job.about((4, 9, 5)[place] * MS * (1 + (number == late))))
                    if place < 2:
                        job.send(stages, number, number + 1)
        for stage in range(3):
            job.meet([stage, stage + 3])
        job.step()
    return job.write()


def test_pipeline_stages_are_compared_only_with_their_copies(tmp_path):
    assert verdict(pipeline(Job(tmp_path / "a", 6))) == {}
    assert evidence(tmp_path / "a") == {"collectives"}
    assert verdict(pipeline(Job(tmp_path / "b", 6, named=False))) == {}
    assert verdict(pipeline(Job(tmp_path / "c", 6), late=5)) == {5: "slower_kernels"}


def test_stages_that_are_only_watched_differ_by_their_launches_or_by_what_was_set(tmp_path):
    job = Job(tmp_path / "told", 4, traced=(), pp=lambda rank: rank // 3)
    assert verdict(train(job, late=[3], fault="host", gloo=True).write()) == {}
    job = Job(tmp_path / "launches", 4, traced=())
    for _ in range(12):
        job.ranks[3].launches = 5
        train(job, 1, late=[3], fault="host", gloo=True)
    assert verdict(job.write()) == {}


@pytest.mark.parametrize("traced", [None, [0, 1, 2, 3, 4], [0, 4]])
def test_those_who_pass_on_a_delay_are_not_named(tmp_path, traced):
    job = Job(tmp_path, 8, traced=traced)
    for _ in range(8):
        for rank in job.ranks:
            rank.run(job.about(13 * MS if rank.number == 5 else 10 * MS))
        for group in ([0, 1, 2, 3], [4, 5, 6, 7], *([each, each + 4] for each in range(4))):
            job.meet(group)
        job.step()
    assert list(verdict(job.write())) == [5]


@pytest.mark.parametrize(
    ("operation", "word", "factor"),
    [
        (ALL_REDUCE, "all_reduce", 1.5),
        (ALL_GATHER, "all_gather", 0.75),
        (REDUCE_SCATTER, "reduce_scatter", 0.75),
        (BROADCAST, "broadcast", 1),
    ],
)
def test_a_collective_is_split_into_waiting_and_transfer(tmp_path, operation, word, factor):
    job = Job(tmp_path, 4)
    for rank in job.ranks:
        rank.run((1 + rank.number) * MS)
    job.meet(operation=operation)
    answer = ask("ranks", job.write())
    assert [row["waiting_ns"] for row in answer["ranks"]] == [3 * MS, 2 * MS, MS, 0]
    first = answer["ranks"][0]
    assert [first[f"{key}_ns"] for key in ("compute", "transfer", "communication", "idle")] == [
        MS,
        TRANSFER,
        3 * MS + TRANSFER,
        0,
    ]
    rate = SIZE * SECOND // TRANSFER
    expected = {"operation": word, "size": 4, "bytes": SIZE, "waiting_ns": 6 * MS}
    expected |= {"algorithm_bytes_per_second": rate, "bus_bytes_per_second": rate * factor}
    (call,) = ask("ranks", tmp_path, "--by", "call")["calls"]
    assert expected.items() <= call.items() & answer["collectives"][0].items()
    assert call["last_rank"] == (None if operation == BROADCAST else 3)


def test_sends_to_all_in_one_kernel_are_an_all_to_all(tmp_path):
    job = Job(tmp_path, 3)
    for rank in job.ranks:
        rank.run((1 + rank.number) * MS)
        start = rank.now
        link = rank.run(5 * MS - start, "ncclDevKernel_SendRecv")
        for peer in (1, 2, 3):
            for operation in (SEND, RECEIVE):
                rank.ask((0, 1, 2), start, link, operation, peer, size=1000)
    (found,) = ask("ranks", job.write())["collectives"]
    assert (found["operation"], found["kernels"], found["bytes"]) == ("all_to_all", 3, 3000)
    assert (found["transfer_ns"], found["waiting_ns"]) == (MS, 3 * MS)


CLOCKS = [(0, 0), (7 * MS, 40e-6), (-2 * SECOND, -25e-6), (350 * US, 0)]


@pytest.mark.parametrize("named", [True, False], ids=["calls", "kernel names"])
def test_offsets_are_recovered_and_the_late_and_the_missing_named(tmp_path, named):
    job = train(Job(tmp_path, 8, CLOCKS, named=named), 60, late=[5], fault="kernels")
    answer = ask("ranks", job.write(missing=[6]))
    assert [(row["rank"], row["host"]) for row in answer["stragglers"]] == [(5, "node2")]
    assert answer["missing"] == [{"first": 6, "last": 6}]
    for host, (offset, drift) in list(zip(answer["hosts"], CLOCKS, strict=True))[1:]:
        miss = abs(host["offset_ns"] - (offset + drift * 17 * MS))
        assert miss < 3 * US < host["error_ns"] < 4 * MS
        assert abs(host["drift_ppb"] - drift * 1e9) < 3000 < host["drift_error_ppb"]
    (all_reduce,) = answer["collectives"]
    assert all_reduce["transfer_ns"] == pytest.approx(60 * TRANSFER, rel=0.01)
    assert all_reduce["partial"] == (60 if named else 0)
    text = screen("ranks", tmp_path)
    assert "Missing rank 6" in text
    assert "Clocks up to 2.00 s off; aligned to about" in text


def test_the_bound_holds_where_one_host_always_ends_early(tmp_path):
    job = Job(tmp_path, 2, CLOCKS[:2])
    for _ in range(20):
        for rank, length in zip(job.ranks, (TRANSFER, TRANSFER // 4), strict=True):
            start = rank.now
            rank.ask((0, 1), start, rank.run(length, "nccl_AllReduce"), ALL_REDUCE)
            rank.now = start + MS
    host = ask("ranks", job.write())["hosts"][1]
    assert 100 * US < abs(host["offset_ns"] - 7 * MS) <= host["error_ns"] < 2 * TRANSFER


def test_a_clock_that_jumps_widens_the_bound_and_has_no_drift(tmp_path):
    job = train(Job(tmp_path, 2, [(0, 0)] * 2), 20)
    job.ranks[1].own = lambda time: time + 50 * MS
    host = ask("ranks", train(job, 10).write())["hosts"][1]
    assert host["drift_ppb"] is None
    assert host["error_ns"] >= max(abs(host["offset_ns"] - true) for true in (0, 50 * MS))


def test_hosts_are_tied_through_others_or_not_at_all(tmp_path):
    job = Job(tmp_path, 4, CLOCKS)
    for _ in range(12):
        for pair in ([1, 2], [0, 2]):
            job.meet(pair)
        for rank in job.ranks:
            rank.run(10 * MS)
    hosts = ask("ranks", job.write(), "--by", "host")["hosts"]
    assert hosts[1]["offset_ns"] == pytest.approx(7 * MS, abs=US)
    assert hosts[1]["drift_ppb"] == pytest.approx(40_000, abs=500)
    assert hosts[1]["error_ns"] > hosts[2]["error_ns"]
    assert (hosts[3]["offset_ns"], hosts[3]["error_ns"]) == (None, None)


@pytest.mark.parametrize("target", ["all.json.gz", "each/"])
def test_the_export_puts_all_hosts_on_one_clock(tmp_path, target):
    path = train(Job(tmp_path / "run", 4, CLOCKS), 30).write()
    done = gpushim("export", path, "-f", "chrome", "-o", f"{tmp_path}/{target}", "--steps", "28")
    files = [json.loads(gzip.decompress(file.read_bytes())) for file in tmp_path.rglob("*.gz")]
    events = [event for file in files for event in file["traceEvents"]]
    ends = [e["ts"] + e["dur"] for e in events if e.get("cat") == "kernel" and "nccl" in e["name"]]
    assert len(ends) == 4
    assert max(ends) - min(ends) < 5
    assert "aligned to about" in done.stderr


def test_4096_ranks_fit_a_screen_with_few_descriptors_and_any_number_of_threads(tmp_path):
    subprocess.run([BUILD / "bench/cluster", tmp_path, "4096", "1", "3001"], check=True)
    for number in (17, 18, 19, 4095):
        (tmp_path / f"cluster-rank{number}.gpushim").unlink()

    def confine():
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))

    text = gpushim("ranks", tmp_path, program=PLAIN, preexec_fn=confine).stdout
    assert len(text.splitlines()) <= 24
    assert max(map(len, text.splitlines())) <= 80
    assert "rank 3001 on node375, GPU 1" in text
    assert "Also late" not in text
    assert "ranks 17-19, 4095" in text

    def one_processor():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    assert gpushim("ranks", tmp_path, program=PLAIN, preexec_fn=one_processor).stdout == text


@pytest.mark.parametrize("by", [None, "rank", "collective", "call", "host"])
def test_odd_names_and_bare_traces_give_valid_tables(tmp_path, by):
    odd = b"=<script>\x1b[2J" + bytes(range(1, 256)) * 4
    job = train(Job(tmp_path / "odd", 2), 6, late=[1], fault="kernels")
    for rank in job.ranks:
        rank.trace.add("meta", key="host", value=odd + bytes([rank.number + 1]))
    job.write()
    training(tmp_path / "single").write()
    for rank in (0, 1):
        Trace(tmp_path / "bare", rank).end().write()
    options = ["--by", by] if by else []
    for path in tmp_path.iterdir():
        assert screen("ranks", path, *options)
        table = ask("ranks", path, *options)[f"{by or 'rank'}s"]
        assert len(rows("ranks", path, *options)) == len(table)
        assert gpushim("ranks", path, *options, "--csv").stdout.count(",") > 5
    assert rows("ranks", tmp_path / "odd")[0]["host"].startswith("'=<script>\\x1b")


def test_what_is_unknown_is_null_and_said(tmp_path):
    for rank in (0, 1):
        Trace(tmp_path, rank).end().write()
    row = ask("ranks", tmp_path)["ranks"][0]
    assert [key for key, value in row.items() if key.endswith("_ns") and value is not None] == []
    assert "Straggler cannot tell" in screen("ranks", tmp_path)
    assert "rank, collective, call, host" in refusal("ranks", tmp_path, "--by", "gpu")
