"""A straggler among real DDP processes that have no NCCL, and wait on their hosts."""

import pytest

pytestmark = [pytest.mark.gpu, pytest.mark.alone]

PARTS = {"healthy": "1-21", "watched": "22-43", "traced": "50-65", "all": "0-"}


def test_the_slowed_one_of_four_on_one_gpu_is_named(pytorch, record_property):
    pytorch.run("lagging.py", steps=PARTS["traced"])
    answers = {part: pytorch.json("ranks", "--steps", steps) for part, steps in PARTS.items()}
    named = {
        part: [(row["rank"], row["cause"], row["late_ns"] / 1e6) for row in answer["stragglers"]]
        for part, answer in answers.items()
    }
    record_property("figure", f"stragglers over gloo, rank 2 slowed by 60 ms: {named}")
    assert named.pop("healthy") == []
    assert [row["evidence"] for row in answers["healthy"]["ranks"]] == ["steps"] * 4
    for found in named.values():
        assert [row[:2] for row in found] == [(2, "slower_data")]
    assert named["watched"][0][2] == pytest.approx(60, rel=0.3)
    assert {row["step_group"] for row in answers["traced"]["ranks"]} == {"traced"}
    assert b"Straggler  rank 2" in pytorch.ask("report").stdout
