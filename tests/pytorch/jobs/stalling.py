"""Four ranks train over gloo until they are killed. Rank 2 sleeps in its data loader until a byte
comes on its input, and rank 1 suspends itself once the file `stop` is there. They are forked, to
import PyTorch only once."""

import os
import signal
import time

import torch
import torch.distributed as dist

RANKS, SLEEPER, STOPPER = 4, 2, 1
SLEEP_AT, STEPS = 3, 10_000


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        if index == SLEEP_AT and dist.get_rank() == SLEEPER:
            os.write(1, b"sleeping\n")
            os.read(0, 1)  # asleep
        return torch.ones(16)


def train(rank):
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(RANKS), GLOO_SOCKET_IFNAME="lo")
    store = dist.FileStore("store", RANKS)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=RANKS)
    weight = torch.ones(16, 16, device="cuda", requires_grad=True)
    for batch in torch.utils.data.DataLoader(Samples()):
        if rank == STOPPER and os.path.exists("stop"):
            os.remove("stop")
            os.kill(os.getpid(), signal.SIGSTOP)
        (batch.cuda() * weight).sum().backward()
        dist.all_reduce(weight.grad)  # exchange
        time.sleep(0.02)


for child in range(RANKS):
    if not os.fork():
        train(child)
        os._exit(0)
for _ in range(RANKS):
    assert os.wait()[1] == 0
