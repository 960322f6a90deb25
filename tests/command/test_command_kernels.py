import random
import subprocess

import pytest

from tests.command import traces as t
from tests.command.cli import PLAIN, ask, kernels, refusal, rows, screen
from tests.command.scoped import MATRICES, opened, scoped_training
from tests.command.test_command_scale import within
from tests.command.traces import US, Each
from tests.paths import BUILD, REPO

KIB = 1024


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return scoped_training(tmp_path_factory.mktemp("trained")).path


def groups(path, by, *arguments, value="total_ns"):
    found = ask("kernels", path, "--by", by, *arguments)["kernels"]
    return {tuple(row[key] for key in by.split(",")): row[value] for row in found}


def test_kernels_go_under_their_innermost_operator_and_its_shapes(trained):
    assert list(groups(trained, "name,operator,shape").items()) == [
        (("gemm", "AddmmBackward0", None), 280 * US),
        (("gemm", "aten::addmm", MATRICES), 240 * US),
        (("bias", "aten::addmm", MATRICES), 80 * US),
        (("gemm", None, None), 40 * US),
        (("adam", None, None), 20 * US),
    ]
    text = screen("kernels", trained, "--by", "name, Operator,shape")
    assert f"240 us 8 30.0 us 30.0 us gemm aten::addmm | {MATRICES}" in text


def test_kernels_by_module_phase_and_label(trained):
    assert groups(trained, "module,phase,label", value="count") == {
        ("layers.0", "forward", None): 8,
        ("layers.1", "forward", None): 8,
        ("layers.1", "backward", "gradients"): 4,
        (None, "optimizer", None): 4,
        (None, "rest", "evaluate"): 1,
    }
    assert "layers.1 | backward" in screen("kernels", trained, "--by", "module,phase")
    assert groups(trained, "phase", "--steps", "3", "--match", "gemm", value="count") == {
        ("forward",): 2,
        ("backward",): 1,
        ("rest",): 1,
    }


def test_streams_of_different_devices_stay_apart(tmp_path):
    trace = opened(tmp_path)
    for device, stream in [(0, 7), (1, 7), (1, 7), (1, 0)]:
        trace.kernel(10, 5 + stream, device=device, stream=stream)
    found = rows("kernels", trace.end().write().path, "--by", "stream")
    assert [(row["device"], row["stream"], row["count"]) for row in found] == [
        ("1", "7", "2"),
        ("0", "7", "1"),
        ("1", "0", "1"),
    ]


@pytest.mark.parametrize(
    ("by", "setting"),
    [
        ("operator", "=+ops"),
        ("module", "=+ops"),
        ("phase", "=+ops"),
        ("shape", "+shapes"),
        ("label", "NVTX"),
        ("line", "=+stacks"),
        ("stack", "=+stacks"),
    ],
)
def test_a_grouping_without_data_names_its_setting(tmp_path, by, setting):
    answer = ask("kernels", t.training(tmp_path).write().path, "--by", by)
    assert [(row[by], row["count"]) for row in answer["kernels"]] == [(None, 6)]
    assert [setting in note for note in answer["notes"]] == [True]


def test_percentiles_share_and_the_costliest_launch_shape(tmp_path):
    trace = opened(tmp_path)
    block = {"block_x": 16, "block_y": 8, "block_z": 1, "grid_y": 1, "grid_z": 1}
    for duration in range(1, 101):
        grid = 64 if duration > 60 else 8
        trace.kernel(10, duration, grid_x=grid, registers=40, shared_bytes=2048, **block)
    trace.kernel(10, 3 * 5050, "other")
    path = trace.end().write().path
    row, other = (kernels(path)[name] for name in ("k", "other"))
    figures = [row[key] for key in ("median_ns", "p90_ns", "p99_ns", "share_percent", "estimated")]
    assert figures == [50, 90, 99, 25, False]
    launch = {"shapes": 2, "grid_x": 64, "registers": 40, "shared_bytes": 2048, **block}
    assert row["launch"] == {**launch, "occupancy_percent": None}
    assert set(other["launch"].values()) == {None}
    text = screen("kernels", path, "--match", "k")
    assert "25.0% 5.05 us 100" in text and "min 1 ns, median 50 ns, p90 90 ns, p99 99 ns" in text
    assert "grid 64, block 16x8, 40 regs, 2.00 KiB shared, occupancy -" in text
    assert [r["launch_grid_x"] for r in rows("kernels", path, "--by", "launch")] == ["", "64", "8"]


def test_percentiles_of_many_kernels_take_little_memory_and_say_that_they_are_close(tmp_path):
    trace = opened(tmp_path)
    names = [trace.name(f"k{i}") for i in range(1000)]
    with trace.repeat(3_000_000):
        trace.kernel(Each(0, 10), Each(1000, 1, 1001), Each(names[0], 1, len(names)))
    found = ask("kernels", trace.end().write().path, program=PLAIN, **within(96))["kernels"]
    assert {(row["count"], row["estimated"]) for row in found} == {(3000, True)}
    assert [row["median_ns"] for row in found] == pytest.approx([1500] * 1000, rel=0.008)


@pytest.mark.parametrize(
    "device",
    [
        (7, 0, 2048, 96 * KIB),
        (7, 5, 1024, 64 * KIB),
        (8, 0, 2048, 164 * KIB),
        (8, 6, 1536, 100 * KIB),
        (8, 9, 1536, 100 * KIB),
        (9, 0, 2048, 228 * KIB),
        (10, 0, 2048, 228 * KIB),
        (12, 0, 1536, 100 * KIB),
    ],
)
@pytest.mark.parametrize("has_block_limit", [True, False])
def test_occupancy_is_that_of_nvidias_calculator(tmp_path, device, has_block_limit):
    assert_occupancy_agrees(tmp_path, BUILD / "command/occupancy", device, has_block_limit)


def assert_occupancy_agrees(tmp_path, calculator, device, has_block_limit):
    dice, (major, minor, threads, shared) = random.Random(1), device
    launches = [
        (dice.randint(1, 2 ** dice.randint(5, 10)), dice.randint(1, 255), dice.randrange(most))
        for most in [1, 8 * KIB, shared] * 200
    ]
    asked = "".join(" ".join(map(str, device + launch)) + "\n" for launch in launches)
    told = subprocess.check_output([calculator], input=asked, text=True)
    answers = [tuple(map(int, line.split())) for line in told.splitlines()]
    trace = opened(tmp_path)
    limits = {
        "threads": threads,
        "blocks": answers[0][0],
        "registers": 65536,
        "shared_bytes": shared,
    }
    limits = {f"{key}_per_multiprocessor": value for key, value in limits.items()}
    if not has_block_limit:
        del limits["blocks_per_multiprocessor"]
    trace.add("device", ordinal=1, major=major, minor=minor, **limits)
    for index, (block, registers, size) in enumerate(launches):
        shape = {"block_x": block, "block_y": 1, "block_z": 1, "grid_x": 1, "device": 1}
        trace.kernel(10, 5, str(index), registers=registers, shared_bytes=size, **shape)
    found = kernels(trace.end().write().path)
    ours = [found[str(i)]["launch"]["occupancy_percent"] for i in range(len(launches))]
    theirs = [100 * 32 * warps / threads or None for _, warps in answers]
    assert ours == pytest.approx(theirs, abs=0.001)
    assert len(set(ours)) > 15


def test_match_takes_either_form_of_a_name_and_one_wants_a_single_name(tmp_path):
    trace = opened(tmp_path)
    for name in ["_ZN2ns4gemmEPf", "relu", "relu6", "relu6"]:
        trace.kernel(10, 5, name)
    path = trace.end().write().path
    for text in ("ns::gemm", "2ns4gemm"):
        assert list(kernels(path, "--match", text, "--one")) == ["ns::gemm(float*)"]
    assert list(kernels(path, "--match", "relu")) == ["relu6", "relu"]
    assert list(kernels(path, "--match", "relu", "--one")) == ["relu"]
    complaint = refusal("kernels", path, "--match", "rel", "--one")
    assert "2 x relu6\n" in complaint and "1 x relu\n" in complaint and "gemm" not in complaint
    assert "no name contains 'tanh'" in refusal("kernels", path, "--match", "tanh", "--one")
    assert "No kernels match" in screen("kernels", path, "--match", "tanh")
    assert "--one needs --match" in refusal("kernels", path, "--one")


def test_a_period_goes_by_the_order_in_which_kernels_ran(tmp_path):
    for rank in range(2):
        trace = opened(tmp_path, rank=rank)
        for turn in reversed(range(4)):
            for place, called in [(2, 1), (0, 2), (1, 3)]:
                trace.work(1000 * turn + called, 1000 * turn + 100 * (place + 1), 10 + place)
            trace.work(1000 * turn + 4, 1000 * turn + 150, 1, "between")
            trace.flush()
        trace.end().write()
    answer = ask("kernels", tmp_path, "--match", "k", "--period", "3")
    means = [(row["place"], row["count"], row["mean_ns"]) for row in answer["kernels"]]
    assert (means, answer["notes"]) == ([(0, 8, 10), (1, 8, 11), (2, 8, 12)], [])
    text = screen("kernels", tmp_path, "--period", "3")
    assert "12 ns [2] k" in text and "Not every count is a multiple of the period" in text


def test_outside_leaves_out_a_scope_with_all_that_is_in_it(trained):
    assert groups(trained, "name", "--outside", "Net") == {("gemm",): 40 * US, ("adam",): 20 * US}
    assert groups(trained, "name", "--outside", "Ne") == groups(trained, "name")
    assert groups(trained, "name", "--outside", "Net", "--match", "a", "--one") == {
        ("adam",): 20 * US
    }


def test_copies_have_bytes_and_bandwidth(tmp_path):
    trace = opened(tmp_path)
    trace.transfer(1, 10, 1000, 25_000)
    trace.transfer(2, 10, 0, 1_000_000, flags=t.UNTIMED)
    trace.transfer(3, 10, 4000, 20_000, flags=4)
    trace.transfer(4, 10, 500, 100, t.MEMSET)
    path = trace.end().write().path
    found = [(r["name"], r["bytes"], r["bytes_per_second"]) for r in ask("kernels", path)["copies"]]
    assert found == [
        ("Memcpy HtoD (Pageable -> Device)", 20_000, 5 * 10**9),
        ("Memcpy HtoD (Pinned -> Device)", 1_025_000, 25 * 10**9),
        ("Memset (Device)", 100, 2 * 10**8),
    ]
    assert "19.5 KiB 5.00 GB/s Memcpy HtoD (Pageable" in screen("kernels", path)
    assert [row["bytes"] for row in rows("kernels", path, "--copies", "--match", "Memset")] == [
        "100"
    ]


@pytest.mark.parametrize(
    ("by", "reason"),
    [("colour", "one or more, with commas between, of name, class"), ("name,name", "name twice")],
)
def test_a_wrong_grouping_is_refused(trained, by, reason):
    assert reason in refusal("kernels", trained, "--by", by)


def test_real_kernels_have_no_launch_that_could_not_run():
    found = kernels(REPO / "tests/command/traces/v1-training.gpushim")
    assert all(0 < row["launch"]["occupancy_percent"] <= 100 for row in found.values())


@pytest.mark.parametrize("by", ["name", "stream,name", "class,launch"])
def test_ranks_that_are_read_apart_add_up_to_one_trace_of_all(tmp_path, by):
    for name in ("apart", "whole"):
        (tmp_path / name).mkdir()
    chance, whole = random.Random(1), opened(tmp_path / "whole")
    for rank in range(3):
        own = opened(tmp_path / "apart", rank=rank)
        for i in range(60):
            times = (i * US, i * US, chance.randrange(1, 900))
            name = chance.choice(["gemm", "relu", f"only{rank}"])
            fields = {
                "stream": chance.randrange(3),
                "grid_x": chance.randrange(1, 4),
                "block_x": 32,
            }
            for trace in (own, whole):
                trace.launch(*times, name, **fields)
                trace.transfer(*times, KIB * (rank + 1))
        own.end().write()
    whole.end().write()
    for key, options in (("kernels", []), ("copies", ["--copies"])):
        apart, one = (
            ask("kernels", tmp_path / n, "--by", by, *options) for n in ("apart", "whole")
        )
        assert sum(row["count"] for row in apart[key]) == 180
        assert apart[key] == one[key]
