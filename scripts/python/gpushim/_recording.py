"""One window of this process's trace, and questions about it."""

import itertools
import os
import threading
from pathlib import Path
from typing import Any

from . import _command, _native
from ._errors import Error

_numbers = itertools.count(1)
_lock = threading.Lock()
_open: "Recording | None" = None


def current() -> "Recording | None":
    """The recording that is open. The shim has room for one."""
    return _open


def _forget() -> None:
    global _open, _lock
    _open, _lock = None, threading.Lock()


os.register_at_fork(after_in_child=_forget)


class Recording:
    """with Recording("bench_kernels") as recording:
        work()
    recording.ask("kernels", "--match", "gemm")

    `name` is the public function, for messages. `record` is as GPUSHIM_RECORD."""

    def __init__(self, name: str, record: str | None = None) -> None:
        self.name, self.record = name, record
        self.label = f"{name}-{next(_numbers)}"
        self._process = os.getpid()
        self._path: Path | None = None

    def open(self) -> None:
        """Returns once GPU work will be timed."""
        global _open
        shim = _native.library()
        record = None if self.record is None else self.record.encode()
        with _lock:
            if _open:
                raise Error(f"{self.name}() cannot record while {_open.name}() does")
            _open = self
        try:
            _native.check(shim, shim.gpushim_open_window(self.label.encode(), record), "record")
        except Error:
            _open = None
            raise
        except BaseException:  # an interrupt, which is raised as the call returns
            _open = None
            shim.gpushim_close_window()
            raise

    def close(self) -> None:
        """Returns once all that the window saw is in the file. Does nothing unless it is open."""
        global _open
        if _open is not self:
            return
        shim = _native.library()
        try:
            status = shim.gpushim_close_window()
        finally:
            _open = None
        _native.check(shim, status, "finish the recording")
        self._path = _native.trace_path()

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
        if self._path is None or (self._process == os.getpid() and not self._path.exists()):
            self._path = _native.trace_path()
        return self._path

    def ask(self, command: str, *options: _command.Argument) -> dict[str, Any]:
        """`gpushim COMMAND --json` for this window."""
        return _command.ask(command, self.path, "--window", self.label, *options)

    def text(self, command: str, *options: _command.Argument) -> str:
        """What `gpushim COMMAND` prints for this window. It serves for `export` too."""
        return _command.text(command, self.path, "--window", self.label, *options)
