"""Named scopes. Each thread has a stack of those that are open."""

import contextlib
import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar

from . import _native
from ._errors import warn

Function = TypeVar("Function", bound=Callable[..., Any])


class Listener(Protocol):
    """Hears of the outermost scopes on its thread. `site` stands for a place in the program."""

    def entering(self, name: str, site: object) -> None: ...
    def left(self) -> None: ...


class _Thread(threading.local):
    def __init__(self) -> None:
        # With each, the shim that was told of it.
        self.stack: list[tuple[scope, ctypes.CDLL | None]] = []
        self.pushed: list[scope] = []
        self.listener: Listener | None = None
        self.outermost_depth = 0


_thread = _Thread()
# Why scopes are wanted although nothing is traced: an item for each listener, on any thread, and
# one if a setting goes by them.
_wanted: list[None] = []
_RULES = "GPUSHIM_CAPTURE", "GPUSHIM_STEP_ON", "GPUSHIM_STAGE_ON"
if _native.preloaded() and any(":" in os.environ.get(rule, "") for rule in _RULES):
    _wanted.append(None)


def listen(listener: Listener) -> None:
    _thread.listener, _thread.outermost_depth = listener, len(_thread.stack)
    _wanted.append(None)


def stop_listening() -> None:
    if _thread.listener:
        _thread.listener, _thread.outermost_depth = None, 0
        _wanted.pop()


os.register_at_fork(after_in_child=stop_listening)


def depth() -> int:
    return len(_thread.stack)


def open_all(*scopes: "scope") -> None:
    shim = _native.loaded()
    for each in scopes:
        each._entries.append(None)
        _thread.stack.append((each, shim))
        if shim:
            shim.gpushim_push(_native.encoded(each.name))


def close_to(wanted_depth: int) -> list["scope"]:
    """Returns what it closed, outermost first."""
    stack, closed = _thread.stack, []
    while len(stack) > wanted_depth:
        each, shim = stack.pop()
        if shim:
            shim.gpushim_pop()
        each._entries.pop()
        closed.append(each)
    return closed[::-1]


@contextlib.contextmanager
def interrupted() -> Iterator[None]:
    """A scope is written as it ends, so those opened since `listen` must end before the window."""
    closed = close_to(_thread.outermost_depth)
    try:
        yield
    finally:
        open_all(*closed)


def abandon() -> None:
    """Ends the scopes opened since `listen`."""
    closed = close_to(_thread.outermost_depth)
    _thread.pushed = [each for each in _thread.pushed if each not in closed]


def is_wanted() -> bool:
    if _wanted or _native.tracing.value:
        return not sys._getframe(1).f_globals.get("__name__", "").startswith("torch._dynamo")
    return False


# As torch.compiler.assume_constant_result does. The compiler then calls the function itself, once,
# and a scope in compiled code breaks no graph.
is_wanted._dynamo_marked_constant = True  # type: ignore[attr-defined]


def tell_entering(name: str, site: object) -> None:
    if _thread.listener and depth() <= _thread.outermost_depth:
        _thread.listener.entering(name, site)


def tell_left() -> None:
    if _thread.listener and depth() <= _thread.outermost_depth:
        _thread.listener.left()


def caller_site() -> object:
    frame = sys._getframe(2)
    return frame.f_code, frame.f_lasti


def close(which: "scope") -> bool:
    """Coroutines that share a thread leave their scopes in any order, so others may lie above."""
    for place in reversed(range(depth())):
        if _thread.stack[place][0] is which:
            open_all(*close_to(place)[1:])
            return True
    return False


class scope:
    """Names the GPU work that this thread launches in a block, or in a decorated function.

    Scopes nest. A decorated generator or coroutine is in its scope only while it runs."""

    __slots__ = ("name", "_entries")

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f'a scope needs a name, as in scope("load"), not {name!r}')
        self.name = name
        # An item for each place that it has in a stack. While nothing records it needs none.
        self._entries: list[None] = []

    def __enter__(self) -> None:
        if is_wanted() or self._entries:
            tell_entering(self.name, caller_site())
            open_all(self)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self._entries and close(self) and kind is None:
            tell_left()

    def __call__(self, function: Function) -> Function:
        from ._decorating import scoped

        return scoped(self, function)


def push(name: str) -> None:
    """Opens a scope on this thread, until `pop`."""
    pushed = scope(name)
    if is_wanted():
        tell_entering(name, caller_site())
        open_all(pushed)
    _thread.pushed.append(pushed)


def pop() -> None:
    """Ends this thread's last `push`."""
    if pushed := _thread.pushed:
        pushed.pop().__exit__(None, None, None)
    else:
        warn("pop() has no push() on this thread")
