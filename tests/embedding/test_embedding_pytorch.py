"""The shim, loaded into a PyTorch job that has been at work."""

from pathlib import Path

import pytest

from tests.embedding.shim import BUSY, FAILED, INCOMPLETE, OK
from tests.pytorch.harness import result_of, run_once

pytestmark = pytest.mark.gpu


@pytest.fixture
def late(tmp_path_factory):
    program = Path(__file__).with_name("pytorch_job.py")
    scenario = run_once(tmp_path_factory, "embedded", program, preload=[])
    scenario.said = result_of(scenario.outcome)
    return scenario


@pytest.mark.parametrize("label", ["train", "shrink", "old", "born", "idle"])
def test_peaks_equal_pytorchs_own(late, label, record_property):
    memory = late.report("--window", label)["memory"]
    ours = [memory["peak_allocated_bytes"], memory["peak_reserved_bytes"]]
    record_property("figure", f"late, {label}: peaks {ours}, own {late.said['expected'][label]}")
    assert late.said["outcomes"][label] == [OK, ""]
    assert ours == late.said["expected"][label]
    assert memory["peak_cuda_bytes"] is None


def test_pytorchs_statistics_are_left_alone(late):
    assert late.said["statistics_kept"]


def test_steps_have_their_peaks(late):
    (rank,) = late.json("steps", "--window", "train")["ranks"]
    assert len(rank["steps"]) == 3
    assert (
        max(s["peak_allocated_bytes"] for s in rank["steps"]) == late.said["expected"]["train"][0]
    )
    assert {step["peak_bytes"] for step in rank["steps"]} == {None}


def test_scopes_operators_and_lines_get_device_times(late, record_property):
    rows = late.json("tree", "--window", "train")["scopes"]
    timed = {row["name"] for row in rows if row["gpu_ns"]}
    lines = late.ask("kernels", "--window", "train", "--by", "line").stdout.decode()
    record_property("figure", f"late: {len(timed)} scopes have device times")
    assert {"forward", "aten::addmm", "AddmmBackward0"} <= timed
    assert "pytorch_job.py" in lines


def test_running_out_is_recorded(late):
    assert late.said["outcomes"]["exhausted"] == [OK, ""]
    assert "1.00 TiB" in late.ask("memory", "--window", "exhausted").stdout.decode()


def test_a_window_without_steps_gets_no_phase_from_an_earlier_one(late):
    text = late.ask("memory", "--window", "born").stdout.decode()
    assert "100 MiB" in text and "(backward)" not in text and "gradients" not in text


def test_a_capture_under_way_is_left_whole(late):
    status, why = late.said["outcomes"]["capturing"]
    assert status == FAILED and "captured" in why
    assert sum(late.kernels("--window", "replay").values()) == 2


def test_torch_profiler_takes_turns_with_us(late, record_property):
    outcomes = late.said["outcomes"]
    record_property("figure", f"late: torch.profiler saw {late.said['profiled']}; {outcomes}")
    assert late.said["profiled"] == [4] * 4
    assert (outcomes["rival"][0], outcomes["robbed"][0]) == (BUSY, INCOMPLETE)
    for label in "between", "after":
        assert list(late.kernels("--window", label).values()) == [1]
