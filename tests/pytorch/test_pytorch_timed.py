"""GPU time of the forward and backward passes, against CUDA events in the same job."""

import pytest

pytestmark = [pytest.mark.gpu, pytest.mark.alone]


@pytest.mark.parametrize("record", [None, "+ops"], ids=["inferred", "told"])
def test_phases_agree_with_cuda_events(pytorch, record_property, record):
    timed = pytorch.result("timed.py", capture="all", record=record)["steps"]
    timed = [row for row in timed if row["step"] > 0]
    assert timed, "the host never ran ahead of the GPU, so the events timed waiting too"
    pytorch.whole_report()
    steps = ",".join(str(row["step"]) for row in timed)
    found = pytorch.json("kernels", "--by", "phase", "--steps", steps)
    work, ratios = found["kernels"] + found["copies"], {}
    for phase in ("forward", "backward"):
        ours_ns = sum(row["total_ns"] for row in work if row["phase"] == phase)
        ratios[phase] = round(ours_ns / sum(row[phase] for row in timed), 4)
    record_property("figure", f"phases, {record or 'inferred'}: ours over CUDA events' {ratios}")
    assert ratios == pytest.approx({"forward": 1, "backward": 1}, abs=0.05)
