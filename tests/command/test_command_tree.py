import random
from collections import Counter

import pytest

from tests.command import scoped as s
from tests.command import traces as t
from tests.command.cli import PLAIN, ask, gpushim, refusal, rows, screen
from tests.command.scoped import Scoped, column, opened, scoped_training, tree
from tests.command.test_command_scale import within
from tests.command.traces import MS, SECOND, US, Each
from tests.paths import REPO


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return scoped_training(tmp_path_factory.mktemp("trained")).path


def test_work_belongs_to_what_launched_it_however_late_it_ran(trained):
    per_step = {path: row["per_step"]["gpu_ns"] // US for path, row in tree(trained).items()}
    assert list(per_step.items()) == [
        ("forward", 80),
        ("forward/Net", 80),
        ("forward/Net/layers.0", 40),
        ("forward/Net/layers.0/aten::linear", 40),
        ("forward/Net/layers.0/aten::linear/aten::addmm", 40),
        ("forward/Net/layers.1", 40),
        ("forward/Net/layers.1/aten::linear", 40),
        ("forward/Net/layers.1/aten::linear/aten::addmm", 40),
        ("backward", 70),
        ("backward/gradients", 70),
        ("backward/gradients/Net", 70),
        ("backward/gradients/Net/layers.1", 70),
        ("backward/gradients/Net/layers.1/AddmmBackward0", 70),
        ("optimizer", 5),
        ("rest", 30),
        ("rest/evaluate", 10),
    ]


def test_without_phases_the_same_work_lies_under_the_scopes_alone(trained):
    split, whole = tree(trained), tree(trained, "--no-phases")
    assert {row["phase"] for row in whole.values()} == {None}
    assert whole["Net"]["per_step"] == split["forward/Net"]["per_step"]
    tops = [[row for row in found.values() if row["depth"] == 0] for found in (split, whole)]
    assert [sum(row["gpu_ns"] for row in rows) for rows in tops] == [4 * 185 * US] * 2


def test_each_scope_has_total_and_self_times(trained):
    found = tree(trained)
    net = found["forward/Net"]
    assert (net["kind"], net["phase"], net["calls"], net["launched"]) == (
        "module",
        "forward",
        4,
        16,
    )
    assert net["per_call"] == {
        "host_ns": 300 * US,
        "gpu_ns": 80 * US,
        "span_ns": 190 * US,
        "self_host_ns": 100 * US,
        "self_gpu_ns": 0,
        "self_span_ns": 0,
    }
    addmm = found["forward/Net/layers.1/aten::linear/aten::addmm"]
    assert (addmm["self_gpu_ns"], addmm["self_span_ns"]) == (4 * 40 * US, 4 * 50 * US)
    assert addmm["path"] == "Net > layers.1 > aten::linear > aten::addmm"
    phases = [found[phase] for phase in ("forward", "backward", "optimizer", "rest")]
    assert [row["per_step"]["host_ns"] // US for row in phases] == [300, 400, 100, 200]
    assert [row["calls"] for row in phases] == [4] * 4
    assert found["backward/gradients"]["self_host_ns"] == 4 * 200 * US


def test_means_are_over_all_steps_and_over_those_in_which_it_ran(trained):
    row = tree(trained)["rest/evaluate"]
    means = [(m["steps"], m["calls"], m["gpu_ns"]) for m in (row["per_step"], row["per_step_ran"])]
    assert means == [(4, 0.25, 10 * US), (1, 1, 40 * US)]
    assert "10.0 us 10.0 us 20.0 us 0.25 evaluate" in screen("tree", trained)
    assert "40.0 us 40.0 us 80.0 us 1 evaluate" in screen("tree", trained, "--per", "ran")
    assert "0 ns 0 ns 100 us 4 Net" in screen("tree", trained, "--per", "call", "--self")


def test_skip_counts_traced_steps_and_not_their_numbers(tmp_path):
    trace = Scoped(tmp_path)
    trace.window(99 * MS + 500, 103 * MS)
    trace.work(99 * MS + 600, 100 * MS, 1000)
    for number, cost in [(99, None), (100, 900), (101, 10), (102, 20)]:
        trace.step(number, number * MS, MS, traced=bool(cost))
        if cost:
            trace.work(number * MS + 5, number * MS + 50, cost)
    trace.scope(0, 200 * MS, "epoch")
    path = trace.end().write().path
    epoch = tree(path)["epoch"]
    assert (epoch["gpu_ns"], epoch["per_step"]["gpu_ns"]) == (1930, 310)
    assert "Left out 1.00 us of GPU time (51.8%) outside those steps" in screen("tree", path)
    epoch = tree(path, "--skip", "1")["epoch"]
    assert (epoch["gpu_ns"], epoch["host_ns"], epoch["per_step"]["steps"]) == (30, 2 * MS, 2)
    assert ask("kernels", path, "--skip", "2")["kernels"][0]["total_ns"] == 20
    assert "--skip found only 3 traced steps" in screen("tree", path, "--skip", "5")


def test_a_filter_that_starts_inside_a_phase_keeps_the_phase(trained):
    found = tree(trained, "--time", "1200us-1450us")
    assert (found["forward"]["host_ns"], found["forward"]["gpu_ns"]) == (200 * US, 40 * US)
    assert (found["backward/gradients"]["host_ns"], found["forward"]["calls"]) == (50 * US, 1)
    assert found["forward"]["per_step"]["gpu_ns"] is None


def test_a_call_that_straddles_the_edge_of_a_step_is_counted_once(tmp_path):
    trace = Scoped(tmp_path)
    trace.window(1000, 4000)
    for number in range(5):
        trace.step(number, number * 1000, 1000, traced=1 <= number <= 3)
        trace.scope(number * 1000 + 600, number * 1000 + 1010, "update")
    means = tree(trace.end().write().path)["update"]["per_step"]
    assert (means["calls"], means["host_ns"]) == (1, 410)


def test_ranks_are_merged_and_modules_can_go_by_class(tmp_path):
    for rank in range(2):
        scoped_training(tmp_path, rank=rank)
    linear = tree(tmp_path, "--by", "class")["forward/Net/Linear"]
    assert (linear["calls"], linear["per_step"]["steps"], linear["per_step"]["calls"]) == (16, 8, 2)
    assert "over 8 traced steps of 2 processes" in screen("tree", tmp_path)


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("ProfilerStep#{}", "ProfilerStep#N"),
        ("step {}", "step N"),
        ("epoch=1/train_iter_{}", "epoch=N/train_iter_N"),
        ("aten::add, seq = {0}, op_id = {0}", "aten::add, seq = N, op_id = N"),
        ("layer {}", None),
        ("writer {}", None),
    ],
)
def test_labels_that_count_steps_share_a_row(tmp_path, pattern, name):
    trace = opened(tmp_path)
    for number in (9, 10):
        trace.scope(number * 10, number * 10 + 5, pattern.format(number))
    expected = {name: 2} if name else {pattern.format(9): 1, pattern.format(10): 1}
    assert column(tree(trace.end().write().path), "calls") == expected


def test_a_range_that_outlasts_its_parent_goes_on_without_it(tmp_path):
    trace = opened(tmp_path)
    trace.scope(100, 200, "first")
    trace.scope(150, 300, "second", shape=s.STARTED)
    trace.scope(160, 900, "transfer", s.LABEL, shape=s.STARTED)
    trace.scope(170, 170, "mark", shape=s.MARK)
    trace.scope(110, 290, "from a later version", kind=99)
    for called, cost in [(149, 1), (199, 10), (200, 100), (300, 1000)]:
        trace.work(called, 1000, cost)
    found = tree(trace.end().write().path)
    assert {path: (row["host_ns"], row["self_gpu_ns"]) for path, row in found.items()} == {
        "first": (100, 1),
        "first/second": (50, 10),
        "first/second/transfer": (740, 0),
        "second": (100, 100),
        "(no scope)": (None, 1000),
    }
    assert found["first/second"]["self_host_ns"] == 50


def test_only_an_autograd_thread_works_under_another_threads_ranges(tmp_path):
    trace = opened(tmp_path)
    trace.add("thread", thread=s.ENGINE, name="pt_autograd_0")
    trace.scope(0, 1000, "train")
    trace.scope(0, 1000, "augment", thread=9)
    for called, thread, cost in [(1, 7, 1), (2, 7, 1), (3, 9, 10), (4, 8, 100), (5, 10, 1000)]:
        trace.work(called, 2000, cost, thread=thread)
    found = column(tree(trace.end().write().path), "gpu_ns")
    assert found == {"train": 102, "augment": 10, "(no scope)": 1000}


def test_graphs_lost_calls_and_lost_times(tmp_path):
    trace = opened(tmp_path)
    link = trace.call(110, category=t.GRAPH_LAUNCH)
    for node in range(3):
        trace.kernel(90 + 100 * node, 20, correlation=link, graph=1)
    trace.kernel(120, 7, correlation=999)
    trace.work(310, 400, 0, flags=t.UNTIMED)
    trace.scope(100, 200, "replay")
    trace.scope(300, 400, "untimed")
    path = trace.end().write().path
    found = tree(path)
    assert column(found, "gpu_ns") == {"replay": 60, "untimed": None, "(no scope)": 7}
    assert (found["replay"]["span_ns"], found["untimed"]["launched"]) == (220, 1)
    assert "1 GPU record with no recorded call" in screen("tree", path)


def test_without_cupti_gpu_times_are_unknown(tmp_path):
    trace = Scoped(tmp_path)
    trace.window(0, MS, flags=t.NO_GPU)
    trace.scope(10, 30, "load")
    row = tree(trace.end().write().path)["load"]
    assert (row["host_ns"], row["gpu_ns"], row["span_ns"], row["launched"]) == (
        20,
        None,
        None,
        None,
    )


def random_scopes(dice, start, end, path):
    while start < end - 4 and len(path) < 5:
        first = dice.randrange(start, min(end - 1, start + 20))
        start = dice.randint(first + 1, min(end, first + 4000 // 4 ** len(path)))
        inner = (*path, f"{dice.choice('abc')}{len(path)}")
        yield first, start, inner
        yield from random_scopes(dice, first, start, inner)


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_records_gives_what_a_plain_search_gives(tmp_path, seed):
    dice, trace = random.Random(seed), opened(tmp_path)
    host, gpu, records = Counter(), Counter(), []
    for thread in (1, 2):
        scopes = list(random_scopes(dice, 1, 20_000, ()))
        for start, end, path in scopes:
            host["/".join(path)] += end - start
            fields = {"thread": thread, "depth": len(path)}
            records.append((trace.scope, (start, end, path[-1]), fields))
        for link in range(thread * 1000, thread * 1000 + 400):
            called, cost = dice.randrange(1, 20_000), dice.randint(1, 99)
            around = [path for start, end, path in scopes if start <= called < end]
            gpu["/".join(max(around, key=len, default=["(no scope)"]))] += cost
            records.append((trace.call, (called,), {"thread": thread, "correlation": link}))
            records.append((trace.kernel, (dice.randrange(40_000), cost), {"correlation": link}))
    records += [(trace.flush, (), {})] * 40
    dice.shuffle(records)
    for add, arguments, fields in records:
        add(*arguments, **fields)
    found = tree(trace.end().write().path)
    assert +Counter(column(found, "self_gpu_ns")) == gpu
    assert {path: row["host_ns"] for path, row in found.items() if row["host_ns"]} == host


def test_memory_is_bounded_when_every_chunk_holds_a_range_from_the_start(tmp_path):
    chunks, each = 40, 30_000
    trace = Scoped(tmp_path)
    trace.window(0, 100 * SECOND)
    api, kernel, add = map(trace.name, ["cuLaunchKernel", "k", "aten::add"])
    for first in range(0, chunks * each, each):
        with trace.repeat(each):
            trace.call(Each(100 * first + 20, 100), api, correlation=Each(first + 1, 1))
            trace.kernel(Each(100 * first + 500, 100), 30, kernel, correlation=Each(first + 1, 1))
            trace.timed("range", Each(100 * first + 10, 100), 50, name=add, thread=7, scope=2)
        trace.scope(0, 100 * (first + each), "request", s.LABEL, shape=s.STARTED)
        trace.flush()
    found = tree(trace.end(100 * SECOND).write().path, program=PLAIN, **within(360))
    assert column(found, "calls") == {"request": chunks, "aten::add": chunks * each}
    assert found["aten::add"]["gpu_ns"] == 30 * chunks * each


def test_scopes_beyond_the_depth_limit_go_into_their_parent(tmp_path):
    trace = opened(tmp_path)
    for depth in range(130):
        trace.scope(depth, 1000 - depth, "recurse")
    trace.work(500, 600, 9)
    path = trace.end().write().path
    deepest = ask("tree", path)["scopes"][-1]
    assert (deepest["depth"], deepest["self_gpu_ns"]) == (127, 9)
    assert "2 scopes lay too deep" in screen("tree", path, "--top", "all")


def test_the_screen_says_what_it_hides_and_the_sheets_hide_nothing(trained):
    whole = screen("tree", trained)
    assert "21.6% 40.0 us 50.0 us 100 us 1 layers.0 (Linear)" in whole
    assert "Hidden" not in whole
    shallow = screen("tree", trained, "--depth", "2")
    assert "Net +" in shallow and "Hidden 9 rows" in shallow and "layers" not in shallow
    assert "gradients" in (few := screen("tree", trained, "--top", "6")) and "evaluate" not in few
    sought = screen("tree", trained, "--match", "AddmmBack")
    assert "layers.1" in sought and "forward" not in sought
    assert len(rows("tree", trained, "--top", "1", "--depth", "1")) == 16
    assert rows("tree", trained)[-1]["per_step_calls"] == "0.250"


def test_labels_stay_text(tmp_path):
    trace = opened(tmp_path)
    trace.scope(0, 10, b"=1+1\x1b[2J\xff" + b"x" * 5000)
    path = trace.end().write().path
    assert "=1+1\\x1b[2J\\xff" in screen("tree", path)
    assert rows("tree", path)[0]["name"].startswith("'=1+1\\x1b")


def test_an_empty_tree_says_what_would_fill_it(tmp_path):
    path = t.training(tmp_path).write().path
    assert column(tree(path), "gpu_ns") == {"(no scope)": 3 * 450 * US}
    assert "GPUSHIM_RECORD=+ops" in screen("tree", path)
    assert "GPUSHIM_RECORD=+stacks" in screen("tree", path, "--by", "stack")
    nothing = Scoped(tmp_path / "empty").end().write().path
    assert "Nothing was recorded" in screen("tree", nothing)
    assert gpushim("tree", nothing, "--csv").stdout.startswith("id,parent,depth,name,")


@pytest.mark.parametrize(
    ("flag", "value", "reason"),
    [
        ("--by", "scope,stack", "expected one of scope, class, stack"),
        ("--per", "week", "expected step, ran, call or run"),
        ("--depth", "0", "expected a number from 1"),
        ("--skip", "-1", "expected a number from 0"),
    ],
)
def test_wrong_use_is_refused(trained, flag, value, reason):
    assert reason in refusal("tree", trained, flag, value)


def test_a_real_trace_adds_up_and_has_backward_work_under_its_steps():
    path = REPO / "tests/command/traces/v1-training.gpushim"
    work = ask("kernels", path)
    found = tree(path, "--detect")
    total = sum(row["total_ns"] for row in work["kernels"] + work["copies"])
    assert sum(row["gpu_ns"] for row in found.values() if not row["depth"]) == total
    assert found["backward/step"]["gpu_ns"] == found["backward"]["gpu_ns"] > total / 3


def test_the_tree_of_stacks_and_the_lines_that_launched_kernels(tmp_path):
    trace = opened(tmp_path)
    library = "/usr/lib/python3/site-packages/torch/nn.py"
    frames = [
        (0, "train.py", 9, "main"),
        (1, library, 1, "call"),
        (2, library, 2, "linear"),
        (1, "train.py", 3, "loss"),
    ]
    for number, (parent, file, line, function) in enumerate(frames, 1):
        names = {"file": trace.name(file), "function": trace.name(function)}
        trace.add("frame", id=number, parent=parent, language=1, line=line, **names)
    for called, stack, cost in [(10, 3, 100), (20, 3, 100), (30, 4, 30), (40, 0, 1)]:
        trace.work(called, 500, cost, stack=stack)
    path = trace.end().write().path
    found = ask("tree", path, "--by", "stack")["scopes"]
    assert [(r["depth"], r["name"], r["calls"], r["host_ns"], r["gpu_ns"]) for r in found] == [
        (0, "train.py:9 in main", 3, 15, 230),
        (1, "nn.py:1 in call", 2, 10, 200),
        (2, "nn.py:2 in linear", 2, 10, 200),
        (1, "train.py:3 in loss", 1, 5, 30),
        (0, "(no stack)", None, None, 1),
    ]
    text = screen("tree", path, "--by", "stack")
    assert "in call" in text and "in linear" not in text
    lines = [(r["line"], r["total_ns"]) for r in ask("kernels", path, "--by", "line")["kernels"]]
    assert lines == [("train.py:9 in main", 200), ("train.py:3 in loss", 30), (None, 1)]
    stack = rows("kernels", path, "--by", "stack")[1]["stack"]
    assert stack == "train.py:9 in main > train.py:3 in loss"
    assert "at nn.py:1 in call from train.py:9 in main" in screen("kernels", path, "--by", "stack")
