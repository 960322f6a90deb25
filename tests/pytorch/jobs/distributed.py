"""One rank of a job on PyTorch's `nccl` backend. Arguments: its rank and the number of ranks."""

import json
import sys
from pathlib import Path

import torch
import torch.distributed as dist

rank, size = map(int, sys.argv[1:])
device = torch.device("cuda", rank)
torch.cuda.set_device(device)
store = Path("store").resolve().as_uri()
dist.init_process_group("nccl", init_method=store, rank=rank, world_size=size, device_id=device)


def ones(count, dtype=torch.float32):
    return torch.ones(count, dtype=dtype, device=device)


summed = ones(1000)
dist.all_reduce(summed)
dist.all_gather_into_tensor(ones(300 * size, torch.bfloat16), ones(300, torch.bfloat16))
dist.broadcast(ones(7, torch.uint8), src=size - 1)
if size > 1:  # alone, PyTorch would do this one without NCCL
    dist.reduce_scatter_tensor(ones(50, torch.int64), ones(50 * size, torch.int64))
    send = dist.P2POp(dist.isend, ones(11), (rank + 1) % size)
    receive = dist.P2POp(dist.irecv, ones(11), (rank - 1) % size)
    for work in dist.batch_isend_irecv([send, receive]):
        work.wait()
dist.all_reduce(ones(9, torch.float16), group=dist.new_group(list(range(size))))
torch.cuda.synchronize()
print("RESULT", json.dumps({"sum": summed[0].item()}))
dist.destroy_process_group()
