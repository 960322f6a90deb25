"""Trains a little, and then runs out of memory. It saves PyTorch's own snapshot of that moment."""

import pickle
from pathlib import Path

import torch
from torch import nn

torch.cuda.memory._record_memory_history(stacks="python")
model = nn.Sequential(nn.Linear(512, 2048), nn.ReLU(), nn.Linear(2048, 1)).cuda()
kept = []
for step in range(4):
    model(torch.ones(64, 512, device="cuda")).mean().backward()
    kept.append(torch.empty(3 << 20, dtype=torch.uint8, device="cuda"))  # kept
    model.zero_grad()
    if step == 1:
        torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
        torch.cuda.empty_cache()
try:
    torch.empty(1 << 40, dtype=torch.uint8, device="cuda")  # too much
except torch.OutOfMemoryError:
    Path("theirs.pickle").write_bytes(pickle.dumps(torch.cuda.memory._snapshot()))
