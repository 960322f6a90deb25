"""Uses PyTorch in many ways, each under a label "case NAME", and prints what PyTorch itself says of
them. With DEVICE=cpu any build of PyTorch will do."""

import copy
import ctypes
import gc
import io
import json
import os
import pickle
import threading
import warnings
import weakref

import torch
from torch import nn
from torch.autograd.profiler import profile, record_function
from torch.utils.checkpoint import checkpoint

DEVICE = os.environ.get("DEVICE", "cuda")


def start_cuda():
    if DEVICE == "cuda":
        torch.zeros(1, device=DEVICE)
    else:
        driver = ctypes.CDLL("libcuda.so.1")
        driver.cuInit(0)
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)


def allocated():
    return torch.cuda.memory_allocated() if DEVICE == "cuda" else None


def batch(*shape):
    return torch.ones(shape or (4, 8), device=DEVICE, requires_grad=True)


class Block(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.linear, self.activation = nn.Linear(8, 8), activation

    def forward(self, x):
        return x + self.activation(self.linear(x))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        shared = nn.Tanh()
        self.layers = nn.ModuleList([Block(shared), Block(shared)])
        self.head = nn.Linear(8, 1024)

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return self.head(x)


class Starter(nn.Module):
    def forward(self):
        start_cuda()


class Late(nn.Module):
    def __init__(self):
        super().__init__()
        self.starter, self.rest = Starter(), nn.Sequential(nn.ReLU(), nn.Tanh())

    def forward(self, x):
        self.starter()
        with record_function("case late"):
            return self.rest(x)


class Trainer(nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = nn.ModuleDict({"first": nn.ReLU()})

    def train_step(self, x):
        return nn.Sigmoid()(self.parts["first"](x))


class Checkpointed(Net):
    def forward(self, x, reentrant):
        return self.head(checkpoint(self.layers[0], x, use_reentrant=reentrant))


class Failing(nn.Module):
    def forward(self, x):
        return x @ x


class Twice(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x * 2

    @staticmethod
    def backward(context, gradient):
        return gradient * 2


def operators():
    model = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, device=DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    x = batch(2, 3, 8)
    profiler = profile(record_shapes=True, use_kineto=True)
    with profiler, record_function("case profiled"):
        Twice.apply(model(x)).sum().backward()
        optimizer.step()
    events = profiler.kineto_results.events()
    return [(event.name(), event.shapes()) for event in events]


def inputs():
    for dtype in (torch.bfloat16, torch.bool, torch.int64, torch.complex64, torch.float8_e5m2):
        torch.empty(2, 0, dtype=dtype).t()
    torch.ones(()).neg()
    torch.ones(1, 2, 3, 4, 5, 6, 7).abs()
    torch.cat([torch.ones(1), torch.ones(2)])
    torch.stack([torch.ones(1)] * 40)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]).relu()


def training():
    Net().to(DEVICE)(batch()).sum().backward()


def on_host():
    nn.Tanh()(torch.ones(1000))


def readings():
    model, seen = Net().to(DEVICE), []

    def note(moment, name):
        return lambda *_: seen.append((name, moment, allocated()))

    for name, module in model.named_modules():
        module.register_forward_pre_hook(note("before forward", name or "Net"))
        module.register_forward_hook(note("after forward", name or "Net"))
    loss = model(batch(256, 8)).sum()
    loss.backward()
    return seen


def backward_hooks():
    """The hooks change the graph, so the same work is done once without them."""
    model, seen = nn.Sequential(nn.Linear(8, 512), nn.Tanh(), nn.Linear(512, 64)).to(DEVICE), []

    def note(moment, name):
        def hook(module, *gradients):
            held = sum(each.numel() * 4 for each in gradients[-1])
            seen.append((name, moment, allocated(), held))

        return hook

    def run():
        model.zero_grad()
        model(batch(256, 8)).square().sum().backward()

    run()
    with record_function("case without backward hooks"):
        run()
    for name, module in model.named_children():
        module.register_full_backward_pre_hook(note("before backward", name))
        module.register_full_backward_hook(note("after backward", name))
    run()
    return seen


def roots():
    x = batch()
    first, second = (nn.Sequential(nn.ReLU()) for _ in range(2))
    second(first(x))
    Trainer().train_step(x)
    inner = Block(nn.ELU()).to(DEVICE)
    inner(x)
    Wrapper(inner)(x)


class Wrapper(nn.Module):
    def __init__(self, module):
        super().__init__()
        self.module = module

    def forward(self, x):
        return self.module(x)


def reentrant():
    Checkpointed().to(DEVICE)(batch(), True).sum().backward()


def recomputed():
    Checkpointed().to(DEVICE)(batch(), False).sum().backward()


def failure():
    try:
        nn.Sequential(Failing())(batch())
    except RuntimeError:
        nn.ReLU()(batch())


def threads():
    model = Net().to(DEVICE)
    with record_function("outlived"):
        crossing = record_function("crossing").__enter__()
    workers = [
        threading.Thread(target=lambda: model(batch()).sum().backward()),
        threading.Thread(target=lambda: model(batch()).sum().backward()),
        threading.Thread(target=crossing.__exit__, args=(None, None, None)),
    ]
    for worker in workers:
        worker.start()
        worker.join()


def unchanged():
    """What a tool that hooks or wraps modules would disturb."""
    model, x, graphs = Net(), torch.ones(4, 8), []

    def backend(graph, examples):
        graphs.append(graph.code)
        return graph.forward

    compiled = torch.compile(model, backend=backend, fullgraph=True)
    outputs = [compiled(x), model(x), compiled(x)]
    torch.compile(model, backend="aot_eager")(x).sum().backward()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if hasattr(torch.jit, "script"):
            outputs += [torch.jit.script(model)(x), torch.jit.trace(model, x)(x)]
    outputs += [copy.deepcopy(model)(x), torch.fx.symbolic_trace(model)(x)]
    outputs.append(pickle.load(io.BytesIO(pickle.dumps(model)))(x))
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    with torch.no_grad():
        layer(torch.ones(2, 3, 8))
    reference = weakref.ref(layer)
    del layer
    child = os.fork()
    if not child:
        model(x)
        os._exit(7)
    return {
        "graphs": len(graphs),
        "equal": all(torch.equal(output, outputs[0]) for output in outputs),
        "freed": reference() is None,
        "child": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]),
    }


def main():
    Late()(torch.ones(1))
    result = {}
    cases = [inputs, training, readings, backward_hooks, roots, reentrant, recomputed, failure]
    for case in [*cases, on_host, threads, operators, unchanged]:
        gc.collect()
        with record_function(f"case {case.__name__}"):
            result[case.__name__] = case()
    print("RESULT", json.dumps(result))


if __name__ == "__main__":
    main()
