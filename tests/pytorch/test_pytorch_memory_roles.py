"""The roles that `gpushim memory` infers, against what the job itself knows."""

import pytest

from tests.command.allocator import sizes

pytestmark = pytest.mark.gpu

JOB = """
    import contextlib, json, torch
    from torch import nn

    # The first weight is as large as cuBLASLt's workspace.
    model = nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 256)).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    batch = torch.randn(8192, 512, device="cuda")
    for step in range(20):
        for _ in range(2):
            model(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)
    model(batch).square().mean().backward()
    with contextlib.suppress(torch.OutOfMemoryError):
        torch.empty(1 << 40, device="cuda")
    torch.cuda.synchronize()
    print("RESULT", json.dumps({"model": sum(4 * p.numel() for p in model.parameters())}))
"""


def test_a_watched_peak_and_a_replayed_one_have_the_model_s_sizes(pytorch):
    model = pytorch.result(pytorch.write(JOB), steps="10-12")["model"]
    for filters in ([], ["--steps", "11"]):
        (rank,) = pytorch.json("memory", *filters)["ranks"]
        peak = rank["devices"][0]["held"]
        roles = sizes(peak["by_role"])
        assert (peak["bytes"], peak["unlisted_bytes"]) == (rank["peak_allocated_bytes"], 0)
        assert (roles["gradients"], roles["optimizer state"]) == (model, 2 * model)
        assert roles["parameters"] == model
        assert roles["activations"] >= 8192 * 512 * 4
        assert rank["leaks"] == []
    failure = pytorch.json("memory")["ranks"][0]["out_of_memory"]
    assert (failure["step"], failure["phase"]) == (20, None), "the backward pass was over"
