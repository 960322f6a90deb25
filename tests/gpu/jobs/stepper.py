"""Runs a workload: 3 steps to warm up, a region of steps, and 2 steps more."""

import argparse
import contextlib
import ctypes
import fcntl
import time

from tests.gpu.jobs import print_result
from tests.gpu.jobs.workloads import WORKLOADS

WARM_UP_STEPS, REGION_STEPS, LAST_STEPS = 3, 4, 2


@contextlib.contextmanager
def torch_profiler():
    """The independent count. It sees all kernels of its process, whatever launches them."""
    import torch

    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        # It leaves out kernels whose converted times fall just beyond its start or its end.
        time.sleep(0.1)
        yield
        torch.cuda.synchronize()
        time.sleep(0.1)
    profiler.export_chrome_trace("reference.json")


@contextlib.contextmanager
def runtime_profiler_api():
    import torch

    torch.cuda.profiler.start()
    yield
    torch.cuda.profiler.stop()


@contextlib.contextmanager
def driver_profiler_api():
    """For frameworks with no call of their own, which leave no context current either."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()

    def call_in_context(function):
        assert driver.cuCtxPushCurrent_v2(context) == 0
        assert function() == 0
        assert driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p())) == 0

    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    call_in_context(driver.cuProfilerStart)
    yield
    call_in_context(driver.cuProfilerStop)


@contextlib.contextmanager
def exclusive(path):
    with open(path, "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


WRAPPERS = {
    "nothing": contextlib.nullcontext,
    "torch-profiler": torch_profiler,
    "runtime-api": runtime_profiler_api,
    "driver-api": driver_profiler_api,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--whole", choices=WRAPPERS, default="nothing", help="around the run")
    parser.add_argument("--region", choices=WRAPPERS, default="nothing", help="around the region")
    parser.add_argument("--region-steps", type=int, default=REGION_STEPS)
    parser.add_argument("--lock", help="a file to lock from before CUDA starts until the end")
    options = parser.parse_args()

    with contextlib.ExitStack() as stack:
        if options.lock or options.region == "torch-profiler":
            import torch  # noqa: F401 (outside the lock, and before others load CUDA's libraries)
        if options.lock:
            stack.enter_context(exclusive(options.lock))
        stack.enter_context(WRAPPERS[options.whole]())
        step = WORKLOADS[options.workload]()
        results = [step() for _ in range(WARM_UP_STEPS)]
        with WRAPPERS[options.region]():
            results += [step() for _ in range(options.region_steps)]
        results += [step() for _ in range(LAST_STEPS)]
    print_result(steps=results)


if __name__ == "__main__":
    main()
