"""Peaks of a job that is only watched, against PyTorch's own."""

import pytest

from tests.pytorch.harness import ALLOCATORS

pytestmark = pytest.mark.gpu


def peaks(row):
    return [row["peak_allocated_bytes"], row["peak_reserved_bytes"]]


@pytest.mark.parametrize("allocator", ["default", "expandable"])
def test_peaks_are_pytorchs_to_the_byte(pytorch, record_property, allocator):
    conf = ALLOCATORS[allocator]
    theirs = pytorch.result("peaks.py", capture="watch", PYTORCH_CUDA_ALLOC_CONF=conf)
    ours, wanted = (
        peaks(pytorch.whole_report()["memory"]),
        [theirs["allocated"], theirs["reserved"]],
    )
    record_property("figure", f"tensors: {allocator}: peaks {ours}; PyTorch's {wanted}")
    assert ours == wanted

    (memory,) = pytorch.json("memory")["ranks"]
    held = memory["devices"][0]["held"]
    assert peaks(memory) == wanted
    assert (held["bytes"], held["unlisted_bytes"]) == (theirs["allocated"], 0)
    assert (held["step"], held["phase"]) == (theirs["largest_step"], "backward")
    assert memory["leaks"] == []
    # The job's own step 0 begins later than ours, which takes in some of its set-up.
    assert [peaks(step) for step in pytorch.steps()][1:] == theirs["steps"][1:]


def test_the_stream_ordered_allocators_peak_is_pytorchs(pytorch):
    conf = ALLOCATORS["async"]
    theirs = pytorch.result("train.py", capture="watch", PYTORCH_CUDA_ALLOC_CONF=conf)
    assert pytorch.whole_report()["memory"]["peak_allocated_bytes"] == theirs["allocated"]
