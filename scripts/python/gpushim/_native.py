"""Finds the shim and the command, and loads the shim."""

import atexit
import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from ._errors import Busy, Error

SHIM_NAME, COMMAND_NAME = "libgpushim.so", "gpushim"
_PACKAGE = Path(__file__).resolve().parent
_TEXT = ctypes.c_char_p
_BUSY = 2

# The result and the arguments of each function in gpushim.h and embedding.h.
_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "gpushim_step": (None, []),
    "gpushim_stage": (None, [_TEXT]),
    "gpushim_push": (None, [_TEXT]),
    "gpushim_pop": (None, []),
    "gpushim_start": (None, []),
    "gpushim_stop": (None, []),
    "gpushim_flush": (None, []),
    "gpushim_watch_profilers": (None, []),
    "gpushim_embed": (ctypes.c_int, [_TEXT]),
    "gpushim_open_window": (ctypes.c_int, [_TEXT, _TEXT]),
    "gpushim_close_labelled": (ctypes.c_int, [_TEXT]),
    "gpushim_trace_path": (_TEXT, []),
    "gpushim_end_trace": (None, []),
    "gpushim_why": (_TEXT, []),
    "gpushim_tracing_flag": (ctypes.POINTER(ctypes.c_uint), []),
}

_lock = threading.Lock()
_embedded: ctypes.CDLL | None = None
_folder = _stage = b""
writes_to_temporary = False
# Called as the process ends, while the temporary folder is still there.
before_removal: Callable[[], None] | None = None


def _declared(library: ctypes.CDLL, name: object) -> ctypes.CDLL:
    for symbol, (result, arguments) in _SIGNATURES.items():
        if not hasattr(library, symbol):
            raise Error(f"{name} lacks {symbol}: it is older than this package")
        function = getattr(library, symbol)
        function.restype, function.argtypes = result, arguments
    return library


@functools.cache
def preloaded() -> ctypes.CDLL | None:
    """The shim, if the process was started with it. Loads nothing."""
    process = ctypes.CDLL(None)
    return _declared(process, "the preloaded shim") if hasattr(process, "gpushim_step") else None


def loaded() -> ctypes.CDLL | None:
    """The shim, if it is preloaded or has been readied. Loads nothing."""
    return _embedded or preloaded()


def _flag_of(shim: ctypes.CDLL | None) -> ctypes.c_uint:
    return shim.gpushim_tracing_flag().contents if shim else ctypes.c_uint()


# Its value is not 0 while the shim traces. Loading the shim replaces it, so keep no copy.
tracing = _flag_of(preloaded())


def encoded(name: str) -> bytes:
    return name.replace("\0", "\\x00").encode(errors="backslashreplace")


def _preloaded_path() -> Path | None:
    """From the kernel, since LD_PRELOAD may have changed, or be relative to another folder."""
    if library := preloaded():
        address = ctypes.cast(library.gpushim_step, ctypes.c_void_p).value or 0
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            span, *_, name = line.split(maxsplit=5)
            start, end = (int(edge, 16) for edge in span.split(b"-"))
            if start <= address < end:
                return Path(os.fsdecode(name))
    return None


def _folders() -> Iterator[Path]:
    """Where either may be, best first. Each of the two is in such a folder, or its bin/ or lib/."""
    if shim := _preloaded_path():
        yield shim.parent
        if shim.parent.name.startswith("lib"):
            yield shim.parent.parent
    yield _PACKAGE
    if _PACKAGE.parent.parts[-2:] == ("scripts", "python"):
        yield _PACKAGE.parents[2] / "build"
    for folder in os.get_exec_path():
        if os.path.isfile(command := os.path.join(folder, COMMAND_NAME)):
            yield from Path(command).resolve().parents[:2]


def _find(name: str, below: str) -> Path:
    for folder in _folders():
        for path in (folder / name, folder / below / name):
            if os.path.isfile(path):
                return path
    raise Error(
        f"{name} is not in {_PACKAGE / below}, in a checkout's build/ or by way of PATH: "
        "install gpushim's wheel, or run `make` in the checkout"
    )


@functools.cache
def command_path() -> Path:
    return _find(COMMAND_NAME, "bin")


def shim_path() -> Path:
    return _preloaded_path() or _find(SHIM_NAME, "lib")


def why(shim: ctypes.CDLL) -> str:
    """The cause of this thread's last failure."""
    return (shim.gpushim_why() or b"no cause was given").decode(errors="replace")


def check(shim: ctypes.CDLL, status: int, doing: str) -> None:
    if status:
        raise (Busy if status == _BUSY else Error)(f"cannot {doing}: {why(shim)}")


@functools.cache
def _temporary_folder() -> str:
    import shutil
    import tempfile

    folder, owner = tempfile.mkdtemp(prefix="gpushim-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            if before_removal:
                before_removal()
            shutil.rmtree(folder, ignore_errors=True)

    # multiprocessing's children end without running atexit's functions.
    if "multiprocessing.util" in sys.modules:
        sys.modules["multiprocessing.util"].Finalize(None, remove, exitpriority=-100)
    return folder


def name_stage(name: str) -> None:
    """A stage that is named before the shim is loaded still holds."""
    global _stage
    _stage = encoded(name)
    if shim := loaded():
        shim.gpushim_stage(_stage)


@functools.cache
def _load() -> ctypes.CDLL:
    path = shim_path()
    try:
        return _declared(ctypes.CDLL(str(path)), path)
    except OSError as error:
        raise Error(f"cannot load the shim: {error}") from None


def watch_profilers() -> None:
    """Loads the shim, but does not ready it. Any trouble is told when something is to record."""
    with contextlib.suppress(Error, OSError):
        (preloaded() or _load()).gpushim_watch_profilers()


def library(folder: Path | None = None) -> ctypes.CDLL:
    """The shim, ready to record. The call that has to ready it chooses where it writes: in
    `folder`, or else in a temporary one that goes when the process ends."""
    global _embedded, _folder, tracing, writes_to_temporary
    with _lock:
        if found := loaded():
            # It looks again for what has been loaded since, such as PyTorch.
            check(found, found.gpushim_embed(_folder), "record")
            return found
        shim = _load()
        _folder = os.fsencode(folder or _temporary_folder())
        check(shim, shim.gpushim_embed(_folder), "record")
        _embedded, tracing, writes_to_temporary = shim, _flag_of(shim), folder is None
        if _stage:
            shim.gpushim_stage(_stage)
        return shim


def trace_path() -> Path:
    """This process's trace. Ask anew each time: a rank that is learned late renames it."""
    path = (shim := loaded()) and shim.gpushim_trace_path()
    if not path:
        raise Error("there is no trace: this process has not used CUDA")
    return Path(os.fsdecode(path))
