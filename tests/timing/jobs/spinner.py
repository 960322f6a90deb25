"""Kernels of any name and length, through the driver alone, and a way to report cases."""

import ctypes
import dataclasses
import functools
import json
import re

from gpushim._device import _DELAY_PTX, DELAY_KERNEL

US, MS = 1000, 1_000_000


@functools.cache
def driver():
    """Not loaded before its first use, for the jobs that begin without it."""
    return ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    status = getattr(driver(), name)(*arguments)
    assert status == 0, f"{name} gave {status}"


def handle(name, *arguments):
    result = ctypes.c_void_p()
    call(name, ctypes.byref(result), *arguments)
    return result


def start():
    call("cuInit", 0)
    context = handle("cuDevicePrimaryCtxRetain", 0)
    call("cuCtxSetCurrent", context)
    return context


@functools.cache
def kernel(name):
    """Only the simulated driver takes a name that is not a word."""
    entry = re.sub(rb"\W", lambda odd: b"\\%02x" % odd[0][0], name.encode())
    module = handle("cuModuleLoadData", _DELAY_PTX.replace(DELAY_KERNEL.encode(), entry))
    return handle("cuModuleGetFunction", module, name.encode())


def spin(name, length_ns, stream=0):
    length = ctypes.c_uint64(length_ns)
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(length))
    shape = 1, 1, 1, 1, 1, 1, 0
    call("cuLaunchKernel", kernel(name), *shape, ctypes.c_void_p(stream), parameters, None)


def free_bytes():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    return free.value


def spelled(result):
    return dataclasses.asdict(result) | {"text": repr(result), "html": result._repr_html_()}


def report(*cases):
    """Prints what each case gave or raised, so that one's failure does not hide the others."""
    results = {}
    for case in cases:
        try:
            results[case.__name__] = case()
        except Exception as error:
            results[case.__name__] = {"raised": f"{type(error).__name__}: {error}"}
    print("RESULT", json.dumps(results, default=spelled))
