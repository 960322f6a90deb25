"""Worker n launches 10 (n + 1) kernels. With a start method as its argument this starts four of
them and uses no CUDA itself; with none it is the worker that RANK names."""

import multiprocessing
import os
import sys

import torch

from tests.gpu.jobs import print_result


def work(number):
    values = torch.zeros(256).cuda()
    for _ in range(10 * (number + 1)):
        values.add_(1)
    print_result(number=number, pid=os.getpid(), kernels=int(values.cpu()[0]))


def start_workers(method):
    context = multiprocessing.get_context(method)
    workers = [context.Process(target=work, args=(number,)) for number in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    statuses = [worker.exitcode for worker in workers]
    assert not any(statuses), f"the workers ended with {statuses}"


if __name__ == "__main__":
    if len(sys.argv) > 1:
        start_workers(sys.argv[1])
    else:
        work(int(os.environ["RANK"]))
