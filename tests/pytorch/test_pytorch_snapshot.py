"""`export -f snapshot` against the same job's own snapshot, and in PyTorch's own readers."""

import importlib.util
import pickle

import pytest

from tests.command.consumers import active_blocks, export, folded, snapshot
from tests.pytorch.harness import ALLOCATORS, STACK, line_of
from tests.scenarios.harness import REAL_GPU

pytestmark = pytest.mark.gpu


def memory_viz():
    """That module needs no more of PyTorch, which takes seconds to import."""
    if REAL_GPU:
        return importlib.import_module("torch.cuda._memory_viz")
    spec = importlib.util.spec_from_file_location("viz", STACK / "site/torch/cuda/_memory_viz.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def line_in_job(item):
    lines = [each["line"] for each in item["frames"] if each["filename"].endswith("snapshots.py")]
    return f"snapshots.py:{lines[0]}" if lines else None


def layout(data):
    return {
        (segment["address"], segment["total_size"], segment["segment_type"]): [
            (block["address"], block["size"], block["state"]) for block in segment["blocks"]
        ]
        for segment in data["segments"]
    }


# An expandable segment takes all of the GPU's memory before it gives up.
@pytest.mark.parametrize(
    "allocator", ["default", pytest.param("expandable", marks=pytest.mark.alone)]
)
def test_a_snapshot_of_running_out_is_pytorchs_own(pytorch, allocator):
    settings = {"capture": "all", "record": "+stacks", "PYTORCH_ALLOC_CONF": ALLOCATORS[allocator]}
    pytorch.run("snapshots.py", **settings)
    out = pytorch.folder / "ours.pickle"
    said = export(pytorch.out, "snapshot", out)
    assert "that memory ran out" in said and "come to" not in said
    ours, theirs = snapshot(out), pickle.loads((pytorch.folder / "theirs.pickle").read_bytes())

    blocks, their_blocks = active_blocks(ours["segments"]), active_blocks(theirs["segments"])
    assert {at: each["size"] for at, each in blocks.items()} == {
        at: each["size"] for at, each in their_blocks.items()
    }
    # Blocks of the backward pass have no Python frames in theirs, and the forward line in ours.
    lines = {at: line for at, each in their_blocks.items() if (line := line_in_job(each))}
    assert lines.items() <= {at: line_in_job(each) for at, each in blocks.items()}.items()
    assert list(lines.values()).count(line_of("snapshots.py", "kept")) == 4
    assert ("stand-ins" in said) == (allocator == "expandable")
    reserved = [sum(each["total_size"] for each in data["segments"]) for data in [ours, theirs]]
    assert reserved[0] == reserved[1]
    actions = {"alloc", "free_completed", "oom"}
    if allocator == "default":
        assert layout(ours) == layout(theirs)
        actions |= {"segment_alloc", "segment_free"}
    events, their_events = (
        [(e["action"], e.get("addr")) for e in data["device_traces"][0] if e["action"] in actions]
        for data in [ours, theirs]
    )
    assert events[:-1] == their_events[:-1]
    failure, their_failure = ours["device_traces"][0][-1], theirs["device_traces"][0][-1]
    assert (failure["action"], failure["size"]) == ("oom", their_failure["size"])
    assert line_in_job(failure) == line_of("snapshots.py", "too much")

    viz, held = memory_viz(), pytorch.json("memory")["ranks"][0]["out_of_memory"]["held"]["parts"]
    flame = viz.memory(ours, format_flamegraph=str.splitlines)
    active = [int(line.rsplit(" ", 1)[1]) for line in flame if ";active_allocated;" in line]
    assert sum(active) == held["allocated_bytes"]
    assert f"total_allocated: {viz.Bytes(held['allocated_bytes'])}" in viz.segsum(ours)
    assert "raise OutOfMemoryError # 1.0TiB requested" in viz.trace(ours)

    export(pytorch.out, "snapshot", out, "--at", "peak")
    peak = pytorch.report()["memory"]["peak_allocated_bytes"]
    assert sum(each["size"] for each in active_blocks(snapshot(out)["segments"]).values()) == peak
    export(pytorch.out, "folded", out, "--by", "stack")
    chains, work = folded(out), pytorch.report()
    assert any(name.startswith("snapshots.py:") for chain in chains for name in chain)
    kinds = ["kernels", "copies", "memsets"]
    assert sum(chains.values()) == sum(work[kind]["total_ns"] for kind in kinds)
