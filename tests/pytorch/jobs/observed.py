"""usage: observed.py HOOKED_STEP
Trains a transformer that leaks, and observes itself with module hooks and torch.profiler."""

import collections
import json
import sys
from pathlib import Path

import torch
from torch import nn

from tests.gpu.jobs import print_result

STEPS = 40
LEAK_BYTES = 3 << 18
history = []


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(128, 4, 512, dropout=0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)
        self.head = nn.Sequential(nn.Linear(128, 384), nn.ReLU(inplace=True), nn.Linear(384, 10))

    def forward(self, batch):
        return self.head(self.encoder(batch))  # the model's line


def remember(loss):
    history.append(loss.detach().expand(LEAK_BYTES // 4).clone())  # the leak


def train_step(model, optimizer, batch):
    with torch.profiler.record_function("my forward"):
        loss = model(batch).square().mean()
    loss.backward()
    remember(loss)
    optimizer.step()
    optimizer.zero_grad()


def hook_modules(model, readings):
    def reader(name, moment):
        return lambda *_: readings[name].__setitem__(moment, torch.cuda.memory_allocated())

    handles = []
    for name, module in model.named_modules():
        handles.append(module.register_forward_pre_hook(reader(name or "Net", "before")))
        handles.append(module.register_forward_hook(reader(name or "Net", "after")))
    return handles


def profile(step):
    """The operator, input shapes and name of each kernel in one step."""
    with torch.profiler.profile(record_shapes=True) as profiler:
        step()
        torch.cuda.synchronize()
    # Unlike the export, `profiler.events()` folds an operator into a caller of the same name.
    profiler.export_chrome_trace("reference.json")
    events = json.loads(Path("reference.json").read_text())["traceEvents"]
    operators = {
        event["args"]["External id"]: (event["name"], event["args"].get("Input Dims", []))
        for event in events
        if event.get("cat") == "cpu_op"
    }
    return sorted(
        (
            (*operators.get(event["args"].get("External id"), (None, [])), event["name"])
            for event in events
            if event.get("cat") == "kernel"
        ),
        key=str,
    )


def sizes(tensors):
    return sum(-(-tensor.nbytes // 512) * 512 for tensor in tensors if tensor.is_cuda)


def main():
    model = Net().cuda()
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    batch = torch.randn(8, 64, 128).cuda()
    readings = collections.defaultdict(dict)
    for step in range(STEPS):
        handles = hook_modules(model, readings) if step == int(sys.argv[1]) else []
        train_step(model, optimizer, batch)
        for handle in handles:
            handle.remove()
    torch.cuda.synchronize()
    kernels = profile(lambda: train_step(model, optimizer, batch))
    print_result(
        kernels=kernels,
        readings=readings,
        peak_bytes=torch.cuda.max_memory_allocated(),
        leak_bytes=LEAK_BYTES,
        batch_bytes=sizes([batch]),
        parameter_bytes=sizes(model.parameters()),
        state_bytes=sizes(value for state in optimizer.state.values() for value in state.values()),
    )


if __name__ == "__main__":
    main()
