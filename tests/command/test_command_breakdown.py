"""Cases worked out by hand. Times are microseconds."""

import pytest

from tests.command import traces as t
from tests.command.cli import PLAIN, ask, gpushim, refusal, report, rows, screen
from tests.command.scoped import LABEL, OPERATOR
from tests.command.test_command_scale import within
from tests.command.timed import (
    AWAITS_EVENT,
    NCCL,
    PAGEABLE,
    RECORDS_EVENT,
    Timed,
    breakdown,
    causes,
    parts,
    path_of,
)
from tests.command.traces import START, US, Each

TABLES = {"step": "steps", "device": "devices", "path": "path", "blocker": "blockers"}


def training(folder, **options):
    """Five steps of 1,000: load, compute, reduce beside and after that, and read the loss."""
    trace = Timed(folder, **options)
    trace.steps(*range(0, 6000, 1000))
    for at in range(0, 5000, 1000):
        trace.scope(at * US, (at + 180) * US, "load", LABEL)
        trace.run(at + 185, at + 200, at + 500, "_Z4gemmPfi")
        trace.wait(at + 191, 8, 7)
        trace.run(at + 192, at + 504, at + 700, "backward")
        trace.run(at + 200, at + 600, at + 900, NCCL, stream=8)
        trace.wait(at + 206, 7, 8)
        trace.scope((at + 210) * US, (at + 1000) * US, "aten::item", OPERATOR)
        trace.copy(at + 210, at + 920, at + 990)
        trace.sync(at + 220, at + 1000)
    return trace.done()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return training(tmp_path_factory.mktemp("trained"))


def test_each_step_is_split_into_parts_that_add_up(trained):
    steps = breakdown(trained)["steps"]
    assert [step["whole"] for step in steps] == [False, True, True, True, False]
    assert [(step["start_ns"] - START) / US for step in steps] == [200, 1000, 2000, 3000, 4000]
    assert [step["total_ns"] / US for step in steps] == [800, 1000, 1000, 1000, 990]
    assert parts(steps[2]) == [496, 200, 70, 234]
    assert causes(steps[2]) == {"blocking_call": 210, "other_stream": 20, "launch_gap": 4}
    assert (steps[2]["communication_ns"], steps[2]["overlap_percent"]) == (300 * US, 33.333)


def test_the_totals_are_those_of_the_report(trained):
    everything, gpu = breakdown(trained)["all"], report(trained)["gpu"]
    assert everything["total_ns"] == gpu["span_ns"] == 4790 * US
    assert sum(everything["running_ns"].values()) == gpu["busy_ns"] == 5 * 766 * US
    assert everything["running_ns"]["compute+communication"] == 500 * US


def test_the_screen_gives_means_for_a_whole_step(trained):
    text = screen("breakdown", trained)
    assert "over 3 whole steps on 1 GPU 1.00 ms 100.0% step 496 us 49.6% compute" in text
    assert "234 us 23.4% idle 210 us 21.0% blocking call" in text
    assert "33.3% of the 300 us of communication ran beside compute" in text
    assert "Left out 1.79 ms (37.4%)" in text
    assert "Critical path, 1.00 ms a step" in text
    assert "840 us 3.90 ms 5 cuCtxSynchronize in aten::item" in text
    totals = screen("breakdown", trained, "--per", "run")
    assert "4.79 ms 100.0% all" in totals
    assert "Critical path, 4.79 ms in all" in totals
    listed = screen("breakdown", trained, "--by", "step", "--top", "2")
    assert "0 0 0* 800 us" in listed
    assert "0 0 1 1.00 ms 496 us 200 us 70.0 us 234 us blocking call (3 more" in listed


@pytest.mark.parametrize("by", TABLES)
def test_each_table_is_the_same_alone_and_in_csv(trained, by):
    table = breakdown(trained)[TABLES[by]]
    assert ask("breakdown", trained, "--by", by)[TABLES[by]] == table != []
    key = next(key for key in table[0] if key.endswith("_ns"))
    listed = rows("breakdown", trained, "--by", by)
    assert [int(row[key]) for row in listed] == [row[key] for row in table]
    assert screen("breakdown", trained, "--by", by)


def test_a_wrong_table_is_refused(trained):
    assert "step, device, path, blocker" in refusal("breakdown", trained, "--by", "kernel")
    assert "step or run" in refusal("breakdown", trained, "--per", "call")


@pytest.mark.parametrize(
    ("selection", "numbers", "total"),
    [
        (["--steps", "1-3"], [1, 2, 3], 2790),
        (["--steps", "0,3"], [0, 3], 2 * 790),
        (["--time", "2ms+1ms"], [2], 790),
        (["--skip", "3"], [3, 4], 1790),
        (["--window", "0"], [0, 1, 2, 3, 4], 4790),
    ],
)
def test_what_a_filter_leaves_out_is_not_idle(trained, selection, numbers, total):
    answer = breakdown(trained, *selection)
    assert [step["step"] for step in answer["steps"]] == numbers
    assert answer["all"]["total_ns"] == sum(answer["all"]["path_ns"].values()) == total * US


def test_selected_steps_that_follow_each_other_keep_the_time_between(tmp_path):
    trace = Timed(tmp_path)
    for step in range(5):
        trace.steps(1000 * step, 1000 * step + 990, first=step)
        trace.run(1000 * step + 100, 1000 * step + 110, 1000 * step + 200)
    answer = trace.breakdown("--steps", "1-3")
    assert answer["all"]["total_ns"] == 2090 * US
    assert answer["steps"][1] == breakdown(trace.path)["steps"][2]


def test_the_time_between_windows_is_not_idle(tmp_path):
    trace = Timed(tmp_path, windows=[(0, 100), (5000, 5100)])
    trace.run(10, 20, 300)
    trace.run(2000, 2010, 2020)
    trace.run(5010, 5020, 5030)
    assert parts(trace.breakdown()["all"]) == [290, 0, 0, 0]


def test_a_gpu_that_lags_keeps_its_steps_apart(tmp_path):
    trace = Timed(tmp_path)
    trace.steps(0, 100, 200, 300)
    for step, (start, end) in enumerate([(20, 1000), (1000, 3000), (3001, 7000)]):
        trace.run(100 * step + 10, start, end)
    answer = trace.breakdown()
    assert [parts(step) for step in answer["steps"]] == [
        [980, 0, 0, 0],
        [2000, 0, 0, 0],
        [3999, 0, 0, 1],
    ]
    assert [step["whole"] for step in answer["steps"]] == [False, True, True]
    delay, depth = answer["launch_delay"], answer["queue_depth"]
    assert [delay[key] / US for key in ("min_ns", "median_ns", "max_ns")] == [5, 885, 2786]
    assert (depth["max"], depth["mean"]) == (1, 0.333)


def test_ranks_and_stages_are_shown_apart(tmp_path):
    for rank in range(2):
        trace = Timed(tmp_path, rank=rank)
        trace.steps(0, 1000, 2000, stage=t.PREFILL)
        trace.steps(2000, 2100, 2200, first=2, stage=t.DECODE)
        for at, length in [(0, 900), (1000, 900), (2000, 20), (2100, 20)]:
            trace.run(at, at + 10, at + 10 + length * (rank + 1) // 2, device=rank)
        trace.done()
    text = screen("breakdown", tmp_path)
    assert "prefill 1.00 ms 675 us" in text
    assert "decode 100 us 15.0 us" in text
    assert "0 0 550 us 230 us 0 ns 0 ns 320 us host late 1 1 550 us 460 us" in text
    steps = breakdown(tmp_path, "--ranks", "1", "--stage", "decode")["steps"]
    assert [(step["rank"], step["step"]) for step in steps] == [(1, 2), (1, 3)]


@pytest.mark.parametrize(
    ("called", "start", "expected"),
    [
        (1500, 1512, {"host_late": 512}),
        (1500, 1530, {"host_late": 515, "launch_gap": 15}),
        (20, 1003, {"launch_gap": 3}),
        (995, 1002, {"launch_gap": 2}),
        (20, 1500, {"unknown": 500}),
        (None, 1003, {"unknown": 3}),
        (1500, 1490, {"host_late": 490}),
    ],
)
def test_a_gap_is_judged_by_the_launch_that_ends_it(tmp_path, called, start, expected):
    trace = Timed(tmp_path)
    trace.run(10, 20, 1000)
    trace.run(called, start, 2000)
    assert causes(trace.breakdown()["all"]) == expected


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ({}, {"blocking_call": 300, "host_late": 710}),
        ({"name": "cuMemFree", "category": 7}, {"blocking_call": 300, "host_late": 710}),
        ({"name": "cuMemFreeAsync", "category": 7}, {"host_late": 1010}),
        ({"thread": 9}, {"host_late": 1010}),
        ({"status": 1}, {"host_late": 1010}),
    ],
)
def test_a_blocking_call_is_blamed_for_no_more_than_it_took(tmp_path, call, expected):
    trace = Timed(tmp_path)
    trace.run(10, 20, 1000)
    trace.sync(702, 1002, **call)
    trace.run(2000, 2010, 3000)
    assert causes(trace.breakdown()["all"]) == expected


def test_a_wait_that_leaves_work_queued_is_not_blamed(tmp_path):
    trace = Timed(tmp_path)
    trace.run(10, 20, 500)
    trace.run(20, 500, 1000)
    trace.sync(30, 502, "cuEventSynchronize")
    trace.run(2000, 2010, 3000)
    assert causes(trace.breakdown()["all"]) == {"host_late": 1010}


def test_a_pageable_copy_is_blamed_only_for_what_follows_it(tmp_path):
    trace = Timed(tmp_path)
    trace.run(10, 20, 100)
    trace.steps(0, 1100, 3000)
    trace.copy(1000, 1020, 1400, took=350, flags=PAGEABLE)
    trace.run(1500, 1510, 2000)
    answer = trace.breakdown()
    assert [causes(step) for step in answer["steps"]] == [
        {"host_late": 920},
        {"blocking_call": 110},
    ]
    (blocker,) = answer["blockers"]
    assert (blocker["function"], blocker["blocked_ns"]) == ("cuMemcpyAsync", 350 * US)


def by_records(trace):
    trace.wait(30, 7, 8)
    for stream in range(9, 20):
        trace.wait(31, 7, stream)


def by_events(trace, recorded=30, flags=0):
    trace.event(recorded, RECORDS_EVENT, 8)
    trace.event(31, RECORDS_EVENT, 9, event=0xF0)
    trace.event(32, AWAITS_EVENT | flags, 7)
    trace.event(33, AWAITS_EVENT, 7, event=0xF0)


@pytest.mark.parametrize(
    ("tell", "recorded"),
    [
        (by_records, True),
        (by_events, True),
        (lambda trace: by_events(trace, recorded=5), False),
        (lambda trace: by_events(trace, flags=1), False),
        (lambda trace: None, False),
    ],
    ids=["records", "events", "event before the work", "captured", "untold"],
)
def test_a_wait_on_another_gpu_is_recorded_or_marked_as_inferred(tmp_path, tell, recorded):
    trace = Timed(tmp_path)
    trace.run(1, 10, 100, "first")
    trace.run(10, 20, 1000, "long", stream=8, device=1)
    trace.run(20, 30, 40, "short", stream=9, device=1)
    tell(trace)
    trace.run(40, 1020, 1100, "last")
    answer = trace.breakdown()
    assert [causes(device) for device in answer["devices"]] == [{"other_stream": 920}, {}]
    assert answer["all"]["inferred_wait_ns"] == (0 if recorded else 920 * US)
    assert answer["path_waits"] == {"recorded": int(recorded), "inferred": int(not recorded)}
    assert path_of(answer) == {"long": 980, "last": 80, "cuLaunchKernel": 5}
    assert ("inferred" in screen("breakdown", trace.path)) != recorded


def test_the_critical_path_goes_through_the_work_that_a_blocking_copy_waited_for(tmp_path):
    trace = Timed(tmp_path)
    trace.run(10, 20, 1000, "long")
    trace.copy(30, 1008, 1010, took=990, flags=PAGEABLE)
    trace.run(1030, 1040, 1100, "last")
    path = path_of(trace.breakdown())
    assert (path["long"], path["last"], path["cuMemcpyAsync"]) == (980, 60, 10)


def test_the_critical_path_goes_through_the_host_and_the_streams(tmp_path):
    trace = Timed(tmp_path)
    trace.run(0, 10, 400, "_Z4gemmPfi")
    trace.wait(6, 8, 7)
    trace.run(10, 410, 900, NCCL, stream=8)
    trace.run(20, 401, 600, "hidden")
    trace.sync(30, 903)
    trace.scope(950 * US, 1500 * US, "load", LABEL)
    trace.run(1500, 1512, 1600, "next")
    answer = trace.breakdown()
    assert path_of(answer) == {
        "load": 550,
        NCCL: 490,
        "gemm(float*, int)": 390,
        "next": 88,
        None: 47,
        "cuLaunchKernel": 5,
        "cuCtxSynchronize": 3,
    }
    assert answer["all"]["path_ns"]["latency"] == 17 * US
    hidden = answer["path"][-1]
    assert (hidden["name"], hidden["path_ns"], hidden["total_ns"]) == ("hidden", 0, 199 * US)


@pytest.mark.parametrize(("queued", "compute"), [(1000, 20_000 + 100), (900, 100)])
def test_a_launch_into_a_full_queue_waits_for_the_gpu(tmp_path, queued, compute):
    trace = Timed(tmp_path)
    trace.run(0, 10, 20_010)
    for turn in range(queued + 1):
        took = 20_000 - 10 * turn if turn == queued else 5
        trace.run(10 * turn + 10, 20_010 + turn, 20_011 + turn, took=took)
    trace.run(50_000, 50_010, 50_110)
    assert trace.breakdown()["all"]["path_ns"]["compute"] / US == pytest.approx(compute, abs=2)


def test_kernels_that_overlap_on_one_stream_count_once(tmp_path):
    trace = Timed(tmp_path)
    for called, start, end in [(0, 100, 500), (10, 200, 300), (20, 400, 700), (30, 400, 700)]:
        trace.run(called, start, end)
    answer = trace.breakdown()
    assert parts(answer["all"]) == [600, 0, 0, 0]
    assert [(row["path_ns"], row["total_ns"]) for row in answer["path"]] == [(600 * US, 1100 * US)]


def test_missing_work_makes_a_gap_unknown_and_is_noted(tmp_path):
    trace = Timed(tmp_path)
    trace.run(0, 10, 100)
    trace.api(110, "cuLaunchKernel")
    trace.run(200, 210, 300)
    trace.kernel(0, 0, correlation=trace.api(310, "cuLaunchKernel"), flags=t.UNTIMED)
    trace.run(400, 410, 500)
    answer = trace.breakdown()
    assert causes(answer["all"]) == {"unknown": 220}
    assert (answer["untimed"], answer["unanswered"], len(answer["notes"])) == (1, 1, 2)


def test_a_trace_with_only_copies_and_no_steps_has_totals(tmp_path):
    trace = Timed(tmp_path)
    trace.copy(0, 10, 100)
    trace.copy(200, 210, 300)
    answer = trace.breakdown()
    assert (parts(answer["all"]), answer["all"]["overlap_percent"]) == ([0, 0, 180, 110], None)
    assert (answer["steps"], answer["in_steps"]["total_ns"]) == ([], None)
    assert "Totals over 1 GPU" in screen("breakdown", trace.path)
    assert "--by device" in gpushim("breakdown", trace.path, "--csv").stderr


def test_a_window_that_never_opened_gives_no_numbers_and_says_why(tmp_path):
    trace = Timed(tmp_path, windows=[], capture="watch", settings={"STEPS": "100+5"})
    trace.step(0, 0, 1000)
    answer = trace.breakdown()
    assert (answer["all"]["total_ns"], answer["launch_delay"]["median_ns"]) == (None, None)
    assert "never" in " ".join(answer["notes"])
    for by in TABLES:
        assert screen("breakdown", trace.path, "--by", by).startswith("No timed GPU work")
        assert gpushim("breakdown", trace.path, "--by", by, "--csv").stdout.count("\n") == 1


def test_odd_names_stay_text(tmp_path):
    odd = b"=" + bytes(range(256)) * 200
    trace = Timed(tmp_path)
    trace.run(0, 10, 100, odd)
    trace.scope(10 * US, 300 * US, odd[:1000], LABEL)
    trace.sync(20, 101, odd)
    trace.run(300, 310, 400)
    path = trace.done()
    assert screen("breakdown", path).count("=\\x00\\x01") == 5
    assert rows("breakdown", path, "--by", "blocker")[0]["function"].startswith("'=")


def test_memory_does_not_grow_with_the_events(tmp_path):
    count, trace = 2_000_000, Timed(tmp_path)
    api, name = trace.name("cuLaunchKernel"), trace.name("k")
    trace.steps(0, 1000, 10 * count - 1000, 10 * count)
    with trace.repeat(count):
        trace.call(Each(0, 10 * US), api, US, correlation=Each(1, 1))
        trace.kernel(Each(3 * US, 10 * US), 4 * US, name, correlation=Each(1, 1))
    answer = breakdown(trace.done(), program=PLAIN, **within(160))
    assert parts(answer["all"]) == [4 * count, 0, 0, 6 * count - 6]
    assert sum(answer["all"]["path_ns"].values()) == answer["all"]["total_ns"]
    assert (answer["in_steps"]["count"], answer["launch_delay"]["estimated"]) == (1, True)
