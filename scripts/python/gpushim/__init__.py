"""GPU times and memory inside a Python program, with or without the shim preloaded."""

from . import _sharing

_sharing.prepare()

TYPE_CHECKING = False

# Each name's module is imported when the name is first used, so that this import costs little.
_HOMES = {
    "Error": "_errors",
    "Kernel": "_result",
    "KernelTiming": "_kernel_times",
    "KernelTimings": "_kernel_times",
    "Memory": "_result",
    "ModelProfile": "_model",
    "Node": "_result",
    "Profile": "_result",
    "Tables": "_load",
    "Times": "_result",
    "Timing": "_bench",
    "bench": "_bench",
    "bench_kernels": "_bench_kernels",
    "debug_scope": "_debug",
    "flush": "_marks",
    "load": "_load",
    "pop": "_scopes",
    "profile": "_profile",
    "profile_model": "_model",
    "push": "_scopes",
    "scope": "_scopes",
    "stage": "_marks",
    "start": "_marks",
    "step": "_marks",
    "stop": "_marks",
}

__all__ = [
    "Error",
    "Kernel",
    "KernelTiming",
    "KernelTimings",
    "Memory",
    "ModelProfile",
    "Node",
    "Profile",
    "Tables",
    "Times",
    "Timing",
    "bench",
    "bench_kernels",
    "debug_scope",
    "flush",
    "load",
    "pop",
    "profile",
    "profile_model",
    "push",
    "scope",
    "stage",
    "start",
    "step",
    "stop",
]

if TYPE_CHECKING:
    from ._bench import Timing, bench
    from ._bench_kernels import bench_kernels
    from ._debug import debug_scope
    from ._errors import Error
    from ._kernel_times import KernelTiming, KernelTimings
    from ._load import Tables, load
    from ._marks import flush, stage, start, step, stop
    from ._model import ModelProfile, profile_model
    from ._profile import profile
    from ._result import Kernel, Memory, Node, Profile, Times
    from ._scopes import pop, push, scope
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = __import__(f"{__name__}.{_HOMES[name]}", fromlist=[name])
        globals()[name] = value = getattr(module, name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
