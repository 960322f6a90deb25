"""Trains in the ways that a profiler could disturb, and prints what must not change."""

import copy
import gc
import io
import pickle
import threading

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset

from tests.gpu.jobs import print_result

WIDTH = 64


def network():
    return nn.Sequential(
        nn.Linear(WIDTH, WIDTH), nn.ReLU(inplace=True), nn.Linear(WIDTH, WIDTH)
    ).cuda()


def batch():
    return torch.ones(32, WIDTH, device="cuda", requires_grad=True)


def loaded(model):
    optimizer, scaler = torch.optim.AdamW(model.parameters()), torch.amp.GradScaler()
    rows = TensorDataset(torch.randn(640, WIDTH))
    for (inputs,) in DataLoader(rows, 32, num_workers=1, pin_memory=True):
        with torch.autocast("cuda", torch.float16):
            loss = model(inputs.cuda(non_blocking=True)).float().square().mean()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    return loss.item()


def recomputed(model):
    for reentrant in (False, True):
        checkpoint(model, batch(), use_reentrant=reentrant).sum().backward()
    inputs = batch()
    (slope,) = torch.autograd.grad(model(inputs).square().sum(), inputs, create_graph=True)
    slope.sum().backward()
    return model[0].weight.grad.sum().item()


def transformed(model):
    slopes = torch.func.vmap(torch.func.grad(lambda row: model(row).sum()))(batch().detach())
    with torch.inference_mode():
        return slopes.sum().item(), model(batch().detach()).sum().item()


def saved(model):
    copy.deepcopy(model)(batch())
    torch.save(model, io.BytesIO())
    return sorted(vars(pickle.loads(pickle.dumps(model))))


def scripted(model):
    return str(torch.jit.trace(model, batch(), check_trace=False).inlined_graph).count("aten::")


def compiled(model):
    graphs = []

    def backend(graph, _):
        graphs.append([node.op for node in graph.graph.nodes])
        return graph

    fast = torch.compile(model, backend=backend, fullgraph=True)
    for _ in range(3):
        fast(batch()).sum().backward()
    return graphs


def captured(model):
    graphed = torch.cuda.make_graphed_callables(model, (batch(),))
    output = graphed(batch())
    output.sum().backward()
    return output.sum().item()


def threaded(model):
    shapes = []
    thread = threading.Thread(target=lambda: shapes.append(model(batch()).shape))
    thread.start()
    thread.join()
    return shapes


def refused(model):
    try:
        model(torch.ones(3, device="cuda"))
    except RuntimeError as error:
        return str(error)


def requested(total):
    """Unlike peaks, these totals do not depend on the order in which threads free tensors."""
    return torch.cuda.memory_stats()[f"requested_bytes.all.{total}"]


def main():
    torch.manual_seed(0)
    gc.disable()  # or what is kept would depend on when it ran
    results = {}
    for use in (
        loaded,
        recomputed,
        transformed,
        saved,
        scripted,
        compiled,
        captured,
        threaded,
        refused,
    ):
        results[use.__name__] = use(network()), requested("allocated")
    print_result(**results, kept=requested("current"))


if __name__ == "__main__":
    main()
