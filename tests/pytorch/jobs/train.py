"""Trains a small model, and prints PyTorch's own memory peaks."""

import argparse
import json

import torch
from torch import nn

WIDTH = 256
MODELS = {
    "mlp": lambda: nn.Sequential(nn.Linear(WIDTH, 1024), nn.ReLU(), nn.Linear(1024, WIDTH)),
    "transformer": lambda: nn.TransformerEncoder(
        nn.TransformerEncoderLayer(WIDTH, 4, 1024, batch_first=True), 2
    ),
}
OPTIMIZERS = {
    "sgd": lambda parameters: torch.optim.SGD(parameters, lr=0.01, momentum=0.9),
    "adamw": lambda parameters: torch.optim.AdamW(parameters, foreach=True),
    "fused": lambda parameters: torch.optim.AdamW(parameters, fused=True),
}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", choices=MODELS, default="mlp")
    parser.add_argument("--optimizer", choices=OPTIMIZERS, default="adamw")
    parser.add_argument("--steps", type=int, default=30)
    options = parser.parse_args()
    torch.manual_seed(0)
    model = MODELS[options.model]().cuda()
    optimizer = OPTIMIZERS[options.optimizer](model.parameters())
    for _ in range(options.steps):
        batch = torch.randn(4, 128, WIDTH).pin_memory().cuda(non_blocking=True)
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    result = {
        "loss": loss.item(),
        "allocated": torch.cuda.max_memory_allocated(),
        "reserved": torch.cuda.max_memory_reserved(),
    }
    print("RESULT", json.dumps(result))


if __name__ == "__main__":
    main()
