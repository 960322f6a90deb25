"""`debug_scope`: a scope that prints its times."""

import functools
import inspect
import itertools
import sys
import threading
import time
from dataclasses import dataclass
from typing import Any, TextIO, cast

from . import _result, _scopes
from ._decorating import check_decorable
from ._display import duration, printable
from ._errors import Error
from ._recording import Recording
from ._scopes import Function, scope


class _Thread(threading.local):
    own_ns = 0  # spent here on recording and printing, which enclosing blocks leave out

    def __init__(self) -> None:
        self.blocks: list[_Block] = []


_thread = _Thread()
_marks_in_use: dict[str, object] = {}


def _block_clock_ns() -> int:
    return time.perf_counter_ns() - _thread.own_ns


def _free_mark() -> scope:
    """Blocks that are open at once may share a name, so each holds a scope that no other has."""
    names = (f"(debug_scope {number})" for number in itertools.count(1))
    token = object()
    return scope(next(name for name in names if _marks_in_use.setdefault(name, token) is token))


@dataclass(eq=False)
class _Block:
    owner: "debug_scope"
    recording: Recording
    mark: scope
    why_unknown: str | None = None
    start_ns: int = 0

    def device_time(self) -> str:
        try:
            self.recording.close()
            if self.why_unknown:
                return f"unknown ({self.why_unknown})"
            nodes = _result.nodes_of(self.recording.ask("tree", "--no-phases"))
        except Error as error:
            return f"unknown ({error})"
        finally:
            del _marks_in_use[self.mark.name]
        found = [node for node in nodes if node.name == self.mark.name]
        if len(found) != 1 or found[0].total.gpu_ns is None:
            return "unknown (the trace lacks this block's GPU work)"
        count = found[0].launched
        return f"{duration(found[0].total.gpu_ns)} in {count} launch{'' if count == 1 else 'es'}"


class debug_scope:
    """A scope that waits for its GPU work as it ends, and prints the time that the block took on
    the host and the sum of the work that it launched. `file` is standard output unless given."""

    def __init__(self, name: str, *, file: TextIO | None = None) -> None:
        self._scope, self._file = scope(name), file

    def __enter__(self) -> None:
        began_ns = time.perf_counter_ns()
        _scopes.tell_entering(self._scope.name, _scopes.caller_site())
        block = _Block(self, Recording("debug_scope"), _free_mark())
        try:
            block.recording.open()
        except Error as error:
            block.why_unknown = str(error)
        _thread.blocks.append(block)
        _scopes.open_all(self._scope, block.mark)
        _thread.own_ns += time.perf_counter_ns() - began_ns
        block.start_ns = _block_clock_ns()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        end_ns, began_ns = _block_clock_ns(), time.perf_counter_ns()
        block = next(each for each in reversed(_thread.blocks) if each.owner is self)
        _thread.blocks.remove(block)
        _scopes.close(block.mark)
        _scopes.close(self._scope)
        times = f"host {duration(end_ns - block.start_ns)}, device {block.device_time()}"
        print(printable(f"{self._scope.name}: {times}"), file=self._file or sys.stdout, flush=True)
        _thread.own_ns += time.perf_counter_ns() - began_ns
        if kind is None:
            _scopes.tell_left()

    def __call__(self, function: Function) -> Function:
        if isinstance(function, staticmethod | classmethod):
            return cast(Function, type(function)(self(function.__func__)))
        check_decorable(function)
        suspends = (
            inspect.isgeneratorfunction,
            inspect.iscoroutinefunction,
            inspect.isasyncgenfunction,
        )
        if any(test(function) for test in suspends):
            raise TypeError("debug_scope cannot time a generator or a coroutine: use it inside")

        @functools.wraps(function)
        def timed(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        return cast(Function, timed)
