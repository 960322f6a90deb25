"""Traces from a real GPU, in the first version of the format. See traces/README.md."""

import json

import pytest

from tests.command.cli import ask, gpushim, kernels, report
from tests.paths import REPO

TRACES = REPO / "tests/command/traces"


@pytest.mark.parametrize(
    ("name", "records", "launches", "kernel_totals", "copies", "memsets", "busy_ns", "peak_bytes"),
    [
        ("training", 5506, 2580, (2580, 4_982_498), 82, 40, 5_141_408, 140_561_928),
        ("torch-graph", 165, 4, (44, 46_752), 4, 0, 53_664, 4_194_304),
        ("graph-steps", 442, 24, (24, 21_406), 0, 0, 21_406, 8),
    ],
)
def test_an_old_trace_gives_what_the_version_that_wrote_it_reported(
    name, records, launches, kernel_totals, copies, memsets, busy_ns, peak_bytes
):
    path = TRACES / f"v1-{name}.gpushim"
    (file,) = ask("verify", path)["files"]
    assert (file["complete"], file["records"], file["written"]) == (True, records, records)
    rank = report(path)
    assert (rank["kernels"]["count"], rank["kernels"]["total_ns"]) == kernel_totals
    assert (rank["launches"]["count"], rank["kernels"]["without_launch"]) == (launches, 0)
    assert (rank["copies"]["count"], rank["memsets"]["count"]) == (copies, memsets)
    assert (rank["gpu"]["busy_ns"], rank["memory"]["peak_allocated_bytes"]) == (busy_ns, peak_bytes)
    (window,) = rank["windows"]
    assert (window["kernels"], window["pieces"]) == (kernel_totals[0], 1)
    assert window["label"] is window["stage"] is window["steps_got"] is None
    assert "/" not in json.dumps(rank["meta"])
    events = json.loads(gpushim("export", path, "-f", "chrome", "-o", "-").stdout)["traceEvents"]
    assert sum(event.get("cat") == "kernel" for event in events) == kernel_totals[0]


def test_a_trace_with_everything_on_keeps_its_operators_stacks_and_peaks():
    path = TRACES / "v1-everything.gpushim"
    (file,) = ask("verify", path)["files"]
    assert (file["complete"], file["records"], file["written"]) == (True, 8983, 8983)
    rank = report(path)
    assert (rank["kernels"]["count"], rank["kernels"]["total_ns"]) == (818, 5_824_067)
    # The job printed these two from PyTorch's own statistics.
    peaks = [rank["memory"][f"peak_{key}_bytes"] for key in ("allocated", "reserved")]
    assert peaks == [82_330_624, 102_760_448]
    heaviest = {
        key: ask("kernels", path, "--by", key)["kernels"][0]
        for key in ("operator", "shape", "stack")
    }
    assert (heaviest["operator"]["operator"], heaviest["operator"]["count"]) == ("aten::addmm", 120)
    assert "float32[256, 1024]" in heaviest["shape"]["shape"]
    assert "train.py:34 in main" in str(heaviest["stack"]["stack"])
    assert ask("steps", path)["ranks"][0]["statistics"]["count"] == 30


def test_four_replays_of_a_graph_give_each_of_its_nodes_four_times():
    rows = kernels(TRACES / "v1-torch-graph.gpushim")
    assert [("_add" in name, row["count"]) for name, row in rows.items()] == [
        (True, 40),
        (False, 4),
    ]


def test_old_steps_have_no_stage_and_the_source_of_their_rule():
    (rank,) = ask("steps", TRACES / "v1-graph-steps.gpushim")["ranks"]
    assert rank["source"] == "graph"
    assert [(step["stage"], step["launches"], step["kernels"]) for step in rank["steps"]] == [
        (None, number + 2, number + 2 if 5 <= number <= 7 else None) for number in range(20)
    ]
