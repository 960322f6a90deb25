"""GPU times and memory inside a Python program, with or without the shim preloaded."""

TYPE_CHECKING = False

# Each name's module is imported when the name is first used, so that this import costs nothing.
_HOMES = {
    "Error": "_errors",
    "Tables": "_load",
    "Timing": "_bench",
    "bench": "_bench",
    "load": "_load",
}

__all__ = [
    "Error",
    "Tables",
    "Timing",
    "bench",
    "load",
]

if TYPE_CHECKING:
    from ._bench import Timing, bench
    from ._errors import Error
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
