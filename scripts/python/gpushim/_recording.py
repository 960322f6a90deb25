"""One window of this process's trace, and questions about it."""

import itertools
import os
from pathlib import Path
from typing import Any

from . import _command, _native
from ._errors import Error

_INCOMPLETE = 3
_numbers = itertools.count(1)
_open: set["Recording"] = set()
os.register_at_fork(after_in_child=_open.clear)


class Incomplete(Error):
    """The window is in the file and can be read, but it lacks records."""


def any_is_open() -> bool:
    return bool(_open)


class Recording:
    """with Recording("bench_kernels") as recording:
        work()
    recording.ask("kernels", "--match", "gemm")

    Recordings may overlap. `name` begins the window's label. `record` is as GPUSHIM_RECORD."""

    def __init__(self, name: str, record: str | None = None) -> None:
        self.name, self.record = name, record
        self.label = f"{name}-{next(_numbers)}"
        self._process = os.getpid()
        self._path: Path | None = None

    @property
    def is_open(self) -> bool:
        return self in _open

    def open(self) -> None:
        """Returns once GPU work will be timed."""
        shim = _native.library()
        record = None if self.record is None else self.record.encode()
        _open.add(self)
        try:
            _native.check(shim, shim.gpushim_open_window(self.label.encode(), record), "record")
        except BaseException:  # an interrupt is raised as the call returns, with the window open
            _open.discard(self)
            shim.gpushim_close_labelled(self.label.encode())
            raise

    def close(self) -> None:
        """Returns once all that the window saw is in the file. Does nothing unless it is open."""
        if not self.is_open or not (shim := _native.loaded()):
            return
        try:
            status = shim.gpushim_close_labelled(self.label.encode())
        finally:
            _open.discard(self)
        if status == _INCOMPLETE:
            raise Incomplete(f"the recording is incomplete: {_native.why(shim)}")
        _native.check(shim, status, "finish the recording")

    def __enter__(self) -> "Recording":
        self.open()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self.close()
        except Error:
            if kind is None:  # otherwise the block's own exception matters more
                raise

    @property
    def path(self) -> Path:
        """The trace may get another name, which only its own process can learn."""
        if self._process == os.getpid():
            self._path = _native.trace_path()
        if self._path is None:
            raise Error("the recording belongs to another process")
        return self._path

    def ask(self, command: str, *options: _command.Argument) -> dict[str, Any]:
        """`gpushim COMMAND --json` for this window."""
        return _command.ask(command, self.path, "--window", self.label, *options)

    def text(self, command: str, *options: _command.Argument) -> str:
        """What `gpushim COMMAND` prints for this window. It serves for `export` too."""
        return _command.text(command, self.path, "--window", self.label, *options)
