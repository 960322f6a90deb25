"""What the package raises."""


class Error(RuntimeError):
    """Something could not be recorded or read. The message gives the cause."""


class Busy(Error):
    """Another profiler has CUPTI."""


def check_count(name: str, value: int, least: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
