"""The package with PyTorch, and the manual's examples. CUDA has started before the first check."""

import re
from types import SimpleNamespace

import gpushim
import torch
from torch import nn

from tests.paths import REPO
from tests.python.jobs import raises, run_checks, same, warned

WIDTH, GIB = 512, 1 << 30


def network():
    return nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.ReLU(), nn.Linear(4 * WIDTH, WIDTH)).cuda()


def batch(rows=256):
    return torch.ones(rows, WIDTH, device="cuda")


def own_peaks():
    return torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()


def check_the_model_s_peaks_are_pytorch_s_own_after_the_warm_up():
    sizes = iter([65536, 256, 256, 1024, 256])

    def data():
        if sizes.__length_hint__() == 3:
            torch.cuda.reset_peak_memory_stats()
        return batch(next(sizes))

    result = gpushim.profile_model(network(), data, warmup=2, steps=3)
    ours = result.peak_allocated_bytes, result.peak_reserved_bytes
    same(ours, own_peaks())
    assert ours[1] < GIB // 2, ours
    return f"profile_model's peaks {ours}, PyTorch's {own_peaks()}"


def check_the_tree_has_phases_and_the_scopes_have_none():
    model = network()
    with gpushim.profile(warmup=1, steps=2, record="+ops", step_on="api") as profiler:
        for _ in range(3):
            with gpushim.scope("both"):
                model(batch()).sum().backward()
            gpushim.step()
    result = profiler.result
    assert {"forward", "backward"} <= {node.name for node in result.tree if node.kind == "phase"}
    same([node.calls for node in result.scopes if node.path == "both"], [2])


def check_a_profile_s_peaks_are_pytorch_s_own():
    model = network()
    with gpushim.profile(warmup=1, steps=2, then=lambda _: peaks.append(own_peaks())) as profiler:
        peaks = []
        for number, rows in enumerate([8192, 256, 512, 16384]):
            if number == 1:
                torch.cuda.reset_peak_memory_stats()
            with gpushim.scope("step"):
                model(batch(rows)).sum().backward()
    memory = profiler.result.memory
    same(
        ([(memory.peak_allocated_bytes, memory.peak_reserved_bytes)], memory.framework),
        (peaks, True),
    )


def check_the_passes_hold_their_own_kernels():
    result = gpushim.profile_model(network(), batch, warmup=1, steps=2)
    passes = [
        result.profile.scope(f"profile_model: {name}") for name in ("data", "forward", "backward")
    ]
    work = result.profile.ask("kernels")
    same(
        sum(node.launched for node in passes),
        sum(row["count"] for row in work["kernels"] + work["copies"]),
    )
    same([node.calls for node in passes], [2, 2, 2])
    assert abs(2 * result.backward_gpu_ns - passes[2].total.gpu_ns) <= 1
    assert result.profile.ask("steps")["ranks"][0]["source"] != "api"
    assert passes[2].launched > passes[1].launched > passes[0].launched == 2
    assert result.forward_ns >= result.forward_gpu_ns > 0 < result.forward_host_ns
    assert result.backward_ns >= result.backward_gpu_ns > 0 < result.backward_host_ns
    assert "mean of 2 steps" in repr(result) and "peak reserved" in result._repr_html_()


class Counting(nn.Module):
    """Its buffers lie on the host, since the simulated GPU holds no values."""

    def __init__(self, answer=lambda output: output):
        super().__init__()
        self.layer, self.answer, self.heard = nn.Linear(WIDTH, WIDTH, device="cuda"), answer, None
        self.register_buffer("changed", torch.zeros(()))
        self.register_buffer("replaced", torch.zeros(()))

    def forward(self, *arguments, **keywords):
        self.changed += 1
        self.replaced = self.replaced + 1
        self.heard = len(arguments), sorted(keywords)
        return self.answer(self.layer([*arguments, *keywords.values()][0]))


def check_gradients_and_buffers_are_left_as_they_were_even_after_a_failure():
    model = Counting()
    model.layer.weight.grad = gradient = torch.zeros_like(model.layer.weight)
    version, batches = gradient._version, [batch()] * 4
    gpushim.profile_model(model, batch, warmup=1, steps=1)
    with warned(), raises(IndexError):
        gpushim.profile_model(model, batches.pop, warmup=2, steps=3)
    assert model.layer.weight.grad is gradient and gradient._version == version
    assert model.layer.bias.grad is None and model.training
    same((model.changed.item(), model.replaced.item()), (0, 0))


def check_batches_outputs_and_losses_of_each_form():
    def heard(data, answer=lambda output: output, loss=None):
        model = Counting(answer)
        assert gpushim.profile_model(model, data, 0, 1, loss).backward_gpu_ns > 0
        return model.heard

    same(heard(lambda: (batch(), 7), lambda y: SimpleNamespace(loss=y.mean())), (2, []))
    same(heard(lambda: {"x": batch(), "n": 7}, lambda y: {"loss": y.sum()}), (0, ["n", "x"]))
    same(heard(batch, lambda y: (None, {"logits": y})), (1, []))
    same(heard(batch, lambda y: SimpleNamespace(y=y), lambda output: output.y.mean()), (1, []))
    same(heard(lambda: [batch(), batch()], loss=nn.MSELoss()), (1, []))
    with torch.no_grad():
        result = gpushim.profile_model(Counting(), batch, 0, 1)
    assert result.backward_ns is None and result.forward_ns > 0


def check_what_cannot_be_profiled_is_refused():
    with raises(gpushim.Error, "pass loss="):
        gpushim.profile_model(Counting(lambda _: "text"), batch)
    with raises(gpushim.Error, "one element, not shape [256, 512]"):
        gpushim.profile_model(Counting(), batch, loss=lambda output: output)
    with raises(gpushim.Error, "takes a target"):
        gpushim.profile_model(Counting(), batch, loss=nn.MSELoss())
    with raises(gpushim.Error, "no GPU work"):
        gpushim.profile_model(nn.Linear(4, 4), lambda: torch.ones(4))


def check_a_scope_in_compiled_code_breaks_no_graph():
    @gpushim.scope("decorated")
    def forward(x):
        with gpushim.scope("inside"):
            return x.sin()

    graphs, x = [], batch()
    compiled = torch.compile(forward, backend=lambda g, _: graphs.append(g) or g, fullgraph=True)
    with gpushim.profile() as profiler, gpushim.scope("outside"):
        compiled(x)
    compiled(x)
    same([(node.path, node.launched) for node in profiler.result.scopes], [("outside", 1)])
    same(len(graphs), 1)


def check_the_manual_s_examples_run():
    """A page's examples run in order, and share their names."""
    ran = {}
    for page in ("README.md", "docs/python.md", "docs/timing.md"):
        examples = re.findall(r"^```python\n(.*?)^```", (REPO / page).read_text(), re.M | re.S)
        names, ran[page] = {"__name__": "__main__"}, len(examples)
        for number, example in enumerate(examples, 1):
            exec(compile(example, f"{page}, example {number}", "exec"), names)
    assert ran["docs/python.md"] and ran["docs/timing.md"]
    return f"examples run: {ran}"


def check_beside_torch_profiler_there_is_a_reason_and_no_number():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        with warned() as messages, gpushim.profile() as profiler:
            batch()
        with raises(gpushim.Error, "another profiler"):
            gpushim.profile_model(network(), batch)
    assert "another profiler" in messages[0], messages
    with raises(gpushim.Error, "another profiler"):
        _ = profiler.result
    with gpushim.profile() as profiler:
        batch()
    same(len(profiler.result.kernels), 1)


if __name__ == "__main__":
    network()(batch()).sum().backward()
    torch.cuda.synchronize()
    run_checks(globals())
