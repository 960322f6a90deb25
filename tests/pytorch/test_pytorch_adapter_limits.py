"""When the adapter comes and goes, and what it does at its limits."""

from collections import Counter

import pytest

from tests.control.live import end, tell
from tests.pytorch.records import HELD, RANGE, STEP, WINDOW, read_records
from tests.pytorch.test_pytorch_adapter import MODULE, MODULE_BACKWARD, OPERATOR, label

pytestmark = pytest.mark.gpu

PHASES_TOLD = 2


def test_a_request_switches_it_on_and_off_while_the_main_thread_waits(pytorch):
    running = pytorch.start("asked.py", capture="watch", step_on="sync", flush="100ms")
    running.expect("off")
    pytorch.wait_for_trace()
    tell(pytorch, "start", "--record", "+shapes", "--steps", "+3", "--wait")
    running.expect("on")
    running.expect("off")
    assert end(pytorch, running)[0].warnings == []
    records = read_records(*pytorch.files())
    window = max(records[WINDOW], key=lambda each: each.end_ns)
    inside = [each for each in records[RANGE] if window.start_ns <= each.start_ns < window.end_ns]
    found = Counter((each.scope, label(each), each.detail) for each in inside)
    assert found[OPERATOR, "aten::tanh", "float32[4, 16]"] == 3
    assert found[MODULE, "1", "Tanh"] == found[MODULE_BACKWARD, "1", "Tanh"] == 3


def test_watching_gives_phases_and_births_and_endless_shapes_leave_room_for_names(pytorch):
    job = pytorch.write("""
        import torch
        from torch import nn

        model = nn.Sequential(nn.Linear(8, 4096)).cuda()
        optimizer = torch.optim.SGD(model.parameters())
        for _ in range(5):
            model(torch.ones(64, 8, device="cuda")).sum().backward()
            optimizer.step()
            torch.cuda.synchronize()
        torch.cuda.profiler.start()
        for size in range(17_000):
            torch.empty(0, size).sign_()
        nn.Softsign()(torch.empty(0, 7).sign_())
    """)
    pytorch.run(job, record="+shapes", capture="watch", step_on="sync", buffer="64M")
    records = read_records(*pytorch.files())
    held = {(each.bytes, each.module) for each in records[HELD]}
    assert held >= {(64 * 4096 * 4, "0"), (8 * 4096 * 4, "0"), (8 * 4096 * 4, None)}
    assert {each.phase_source for each in records[STEP]} == {PHASES_TOLD}
    assert all(s.forward_ns and s.backward_ns and s.optimizer_ns for s in records[STEP][:5])
    details = [each.detail for each in records[RANGE] if each.name == "aten::sign_"]
    assert details[:16_000] == [f"float32[0, {size}]" for size in range(16_000)]
    assert details[-2:] == [None, "float32[0, 7]"]
    assert [each.name for each in records[RANGE] if each.scope == MODULE] == ["Softsign"]
    assert pytorch.report()["lost_by_cause"]["names"] > 0


def test_an_unknown_version_gets_one_notice_and_no_ranges(pytorch):
    job = pytorch.write("""
        import torch

        torch.version.__version__ = "3.0.0"
        torch.nn.ReLU()(torch.ones(4, device="cuda"))
    """)
    (warning,) = pytorch.run(job, record="+ops", capture="all").warnings
    assert "PyTorch 3.0.0 is not supported" in warning
    assert read_records(*pytorch.files())[RANGE] == []
    assert pytorch.whole_report()["kernels"]["count"] == 2
