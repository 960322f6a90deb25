"""Four ranks train over gloo. Rank 2 sleeps in its data loader until a byte comes on its input, and
later rank 1 suspends itself. They are forked, to import PyTorch only once."""

import os
import signal

import torch
import torch.distributed as dist

RANKS, SLEEPER, STOPPER = 4, 2, 1
SLEEP_AT, STOP_AT, STEPS = 3, 6, 9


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
    for step, batch in enumerate(torch.utils.data.DataLoader(Samples())):
        if step == STOP_AT and rank == STOPPER:
            os.write(1, b"stopping\n")
            os.kill(os.getpid(), signal.SIGSTOP)
        (batch.cuda() * weight).sum().backward()
        dist.all_reduce(weight.grad)  # exchange
    torch.cuda.synchronize()


for child in range(RANKS):
    if not os.fork():
        train(child)
        os._exit(0)
for _ in range(RANKS):
    assert os.wait()[1] == 0
