"""Starts four workers by the given multiprocessing method. Rank r launches 10 + r kernels."""

import ctypes
import multiprocessing
import os
import sys

PTX = b".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry work()\n{\nret;\n}\n"


def check(result: int) -> None:
    if result != 0:
        raise RuntimeError(f"CUDA error {result}")


def work(rank: int) -> None:
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="4")
    cuda = ctypes.CDLL("libcuda.so.1")
    context, module, function = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    check(cuda.cuInit(0))
    check(cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0))
    check(cuda.cuCtxSetCurrent(context))
    check(cuda.cuModuleLoadData(ctypes.byref(module), PTX))
    check(cuda.cuModuleGetFunction(ctypes.byref(function), module, b"work"))
    for _ in range(10 + rank):
        check(cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, None, None))
    check(cuda.cuCtxSynchronize())


def main() -> int:
    ctypes.CDLL("libcuda.so.1")  # as importing a framework does, without starting CUDA
    method = multiprocessing.get_context(sys.argv[1])
    workers = [method.Process(target=work, args=(rank,)) for rank in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return int(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    sys.exit(main())
