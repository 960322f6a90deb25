"""The few calls of the CUDA driver that timing needs."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from ._errors import Error

_HANDLE = c_void_p
_ARGUMENTS: dict[str, list[Any]] = {
    "cuCtxGetCurrent": [POINTER(_HANDLE)],
    "cuCtxGetDevice": [POINTER(c_int)],
    "cuCtxPopCurrent_v2": [POINTER(_HANDLE)],
    "cuCtxPushCurrent_v2": [_HANDLE],
    "cuCtxSynchronize": [],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDeviceGetCount": [POINTER(c_int)],
    "cuDevicePrimaryCtxGetState": [c_int, POINTER(c_uint), POINTER(c_int)],
    "cuDevicePrimaryCtxRelease_v2": [c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(_HANDLE), c_int],
    "cuEventCreate": [POINTER(_HANDLE), c_uint],
    "cuEventDestroy_v2": [_HANDLE],
    "cuEventElapsedTime": [POINTER(c_float), _HANDLE, _HANDLE],
    "cuEventRecord": [_HANDLE, _HANDLE],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuLaunchKernel": [_HANDLE, *[c_uint] * 7, _HANDLE, POINTER(c_void_p), c_void_p],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemFree_v2": [c_uint64],
    "cuMemsetD32Async": [c_uint64, c_uint, c_size_t, _HANDLE],
    "cuModuleGetFunction": [POINTER(_HANDLE), _HANDLE, c_char_p],
    "cuModuleLoadData": [POINTER(_HANDLE), c_char_p],
    "cuModuleUnload": [_HANDLE],
    "cuStreamGetCtx": [_HANDLE, POINTER(_HANDLE)],
    "cuStreamIsCapturing": [_HANDLE, POINTER(c_int)],
}
# Our memory is not the job's, so the shim must not count it.
_UNSEEN = {"cuMemAlloc_v2", "cuMemFree_v2"}


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise Error(f"timing needs NVIDIA's driver: {error}") from None


def _past_the_shim(name: str) -> int | None:
    """libc's own dlsym gives the driver's function, where the shim's gives a hook."""
    lookup = ctypes.CFUNCTYPE(c_void_p, _HANDLE, c_char_p)(("dlsym", ctypes.CDLL("libdl.so.2")))
    address: int | None = lookup(_library()._handle, name.encode())
    return address


@functools.cache
def function(name: str) -> Callable[..., int]:
    """It returns the driver's status."""
    prototype = ctypes.CFUNCTYPE(c_int, *_ARGUMENTS[name])
    address = _past_the_shim(name)
    if not address:
        raise Error(f"NVIDIA's driver lacks {name}")
    return prototype(address) if name in _UNSEEN else prototype((name, _library()))


def call(name: str, *arguments: object) -> None:
    if status := function(name)(*arguments):
        text = c_char_p()
        function("cuGetErrorName")(status, text)
        raise Error(f"{name} failed: {text.value.decode() if text.value else status}")


def get(name: str, *inputs: object) -> Any:
    """Calls a function that has one result, wherever that stands among its parameters."""
    kinds = _ARGUMENTS[name]
    (place,) = [at for at, kind in enumerate(kinds) if issubclass(kind, ctypes._Pointer)]
    result = kinds[place]._type_()
    call(name, *inputs[:place], result, *inputs[place:])
    return result.value
