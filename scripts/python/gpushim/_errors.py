"""What the package raises, and how it warns."""

import sys
import warnings


class Error(RuntimeError):
    """Something could not be recorded or read. The message gives the cause."""


class Busy(Error):
    """Another profiler has CUPTI."""


def check_count(name: str, value: int, least: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")


def warn(message: str) -> None:
    """Blames the first frame outside the package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(f"gpushim: {message}", RuntimeWarning, stacklevel=level)
