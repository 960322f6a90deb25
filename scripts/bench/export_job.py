"""export_job.py STEPS [FILE]: trains a small transformer. With FILE it does so under
torch.profiler, exports to that file, and prints the CPU time of the export alone."""

import importlib
import json
import sys
import time
from typing import Any

torch: Any = importlib.import_module("torch")


def train(steps: int) -> None:
    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, dropout=0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).to("cuda")
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.ones(2, 8, 64, device="cuda")
    for _ in range(steps):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()


def main(steps: int, path: str | None) -> None:
    if not path:
        train(steps)
        print("{}")
        return
    with torch.profiler.profile(record_shapes=True, profile_memory=True) as profiler:
        train(steps)
    start_s = time.process_time()
    profiler.export_chrome_trace(path)
    print(json.dumps({"cpu_s": time.process_time() - start_s}))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] if sys.argv[2:] else None)
