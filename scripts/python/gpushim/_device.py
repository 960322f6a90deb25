"""The stream that the caller's work goes to, and what timing queues on it: events, the flush of
the cache, and delays."""

import contextlib
import ctypes
import sys
from collections.abc import Callable

from . import _driver
from ._errors import Error

DELAY_KERNEL = "gpushim_delay"

# The cache does not evict strictly by age, so once over would leave some of it.
_FLUSH_OVER_L2 = 2
_L2_CACHE_SIZE = 38  # CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE

_DELAY_PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry gpushim_delay(.param .u64 length_ns)
{
    .reg .u64 now, until;
    .reg .pred early;
    ld.param.u64 until, [length_ns];
    mov.u64 now, %globaltimer;
    add.u64 until, until, now;
again:
    mov.u64 now, %globaltimer;
    setp.lt.u64 early, now, until;
    @early bra again;
    ret;
}
"""


def _current_stream() -> int:
    """Of a framework that is in use, or else CUDA's default stream. Imports nothing."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    stream: int = 0
    if torch and torch.cuda.is_initialized():
        stream = torch.cuda.current_stream().cuda_stream
    if cupy and not stream:
        stream = cupy.cuda.get_current_stream().ptr
    return stream


def _is_in_use(device: int) -> bool:
    active = ctypes.c_int()
    _driver.call("cuDevicePrimaryCtxGetState", device, ctypes.c_uint(), active)
    return bool(active.value)


class Device(contextlib.ExitStack):
    """Enter it once the caller has used CUDA. Leaving it gives back all that it took."""

    def __enter__(self) -> "Device":
        self._stream = _current_stream()
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            _driver.call("cuCtxPushCurrent_v2", self._find_context())
            self._at_end("cuCtxPopCurrent_v2", ctypes.c_void_p())
            if _driver.get("cuStreamIsCapturing", self._stream):
                raise Error("nothing can be timed while a graph is captured: time its replay")
            on_failure.pop_all()
        return self

    def _at_end(self, name: str, *arguments: object) -> None:
        """Unchecked: it fails only after a fault, which has been raised already."""
        self.callback(_driver.function(name), *arguments)

    def _find_context(self) -> object:
        context, count = ctypes.c_void_p(), ctypes.c_int()
        _driver.function("cuCtxGetCurrent")(context)  # these two fail until CUDA has started
        _driver.function("cuDeviceGetCount")(count)
        if context.value:
            return _driver.get("cuStreamGetCtx", self._stream) if self._stream else context
        in_use = [device for device in range(count.value) if _is_in_use(device)]
        if not in_use:
            raise Error("there is nothing to time: the function did not use CUDA")
        if len(in_use) > 1:
            raise Error("several GPUs are in use and none is this thread's: set the device first")
        primary = _driver.get("cuDevicePrimaryCtxRetain", in_use[0])
        self._at_end("cuDevicePrimaryCtxRelease_v2", in_use[0])
        return primary

    def new_flush(self) -> Callable[[], None]:
        """What empties the L2 cache. It is a memset, so it is never among the kernels."""
        device = _driver.get("cuCtxGetDevice")
        size_bytes = _FLUSH_OVER_L2 * _driver.get("cuDeviceGetAttribute", _L2_CACHE_SIZE, device)
        try:
            address = _driver.get("cuMemAlloc_v2", size_bytes)
        except Error as error:
            advice = f"the flush needs {size_bytes >> 20} MiB; free them, or pass flush_l2=False"
            raise Error(f"{error}: {advice}") from None
        self._at_end("cuMemFree_v2", address)
        self._at_end("cuCtxSynchronize")
        return lambda: _driver.call("cuMemsetD32Async", address, 0, size_bytes // 4, self._stream)

    def new_delay(self, length_ns: int) -> Callable[[], None]:
        """What keeps the stream busy for so long, with one thread."""
        module = _driver.get("cuModuleLoadData", _DELAY_PTX)
        self._at_end("cuModuleUnload", module)
        self._at_end("cuCtxSynchronize")
        kernel = _driver.get("cuModuleGetFunction", module, DELAY_KERNEL.encode())
        length, shape = ctypes.c_uint64(length_ns), (1, 1, 1, 1, 1, 1, 0)

        def delay() -> None:
            parameters = ctypes.c_void_p(ctypes.addressof(length))
            _driver.call("cuLaunchKernel", kernel, *shape, self._stream, parameters, None)

        return delay

    def new_event(self) -> int:
        event: int = _driver.get("cuEventCreate", 0)
        self._at_end("cuEventDestroy_v2", event)
        return event

    def record(self, event: int) -> None:
        _driver.call("cuEventRecord", event, self._stream)

    def wait(self) -> None:
        _driver.call("cuCtxSynchronize")

    def elapsed_ns(self, start: int, end: int) -> int:
        milliseconds: float = _driver.get("cuEventElapsedTime", start, end)
        return round(milliseconds * 1e6)
