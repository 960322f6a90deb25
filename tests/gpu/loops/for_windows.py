"""PyTorch loops for the tests of windows. Like the others, they have no marks."""

import time
from pathlib import Path

import torch

from tests.gpu.jobs import print_result
from tests.gpu.loops.plain import STEPS, Model, batch, loss_of, train_step


def distributed(log, device):
    """Gloo, since NCCL refuses two ranks on one GPU. Rank 0 has work of its own."""
    torch.distributed.init_process_group("gloo")
    leads, inner = torch.distributed.get_rank() == 0, Model().to(device)
    model = torch.nn.parallel.DistributedDataParallel(inner)
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(STEPS):
        if leads and step in (0, 20):
            with log.other("evaluation"), torch.no_grad():
                print(sum(loss_of(inner, batch().to(device)).item() for _ in range(3)))
        with log.step():
            loss = train_step(log, model, optimizer, batch().to(device))
            if leads:
                print(step, loss.item())
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def endless(log, device):
    """The steps of adamw_foreach. It makes the file `running`, and ends on seeing `stop`."""
    model = Model().to(device)
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    while not Path("stop").exists():
        with log.step():
            train_step(log, model, optimizer, batch().to(device)).item()
        if len(log.steps) == 50:
            Path("running").touch()


def old_graph(log, device):
    """Captures a graph in step 0. The steps are slow enough for CUPTI to be gone before step 50."""
    values, graph = torch.zeros(4096).to(device), torch.cuda.CUDAGraph()
    for step in range(60):
        with log.step():
            if step == 0:
                values.add_(0).abs_()
                with torch.cuda.graph(graph):
                    for _ in range(10):
                        values.add_(1)
                    values.abs_()
                Path("captured").touch()
            time.sleep(0.04)
            log.closing()
            graph.replay()
            total = int(values.cpu()[0])
    print_result(total=total)
