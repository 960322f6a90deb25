"""GPU times and memory inside a Python program, with or without the shim preloaded."""

TYPE_CHECKING = False

# Each name's module is imported when the name is first used, so that this import costs nothing.
_HOMES = {
    "Error": "_errors",
    "KernelTiming": "_kernel_times",
    "KernelTimings": "_kernel_times",
    "Tables": "_load",
    "Timing": "_bench",
    "bench": "_bench",
    "bench_kernels": "_bench_kernels",
    "load": "_load",
}

__all__ = [
    "Error",
    "KernelTiming",
    "KernelTimings",
    "Tables",
    "Timing",
    "bench",
    "bench_kernels",
    "load",
]

if TYPE_CHECKING:
    from ._bench import Timing, bench
    from ._bench_kernels import bench_kernels
    from ._errors import Error
    from ._kernel_times import KernelTiming, KernelTimings
    from ._load import Tables, load
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = __import__(f"{__name__}.{_HOMES[name]}", fromlist=[name])
        globals()[name] = value = getattr(module, name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
