"""Puts a function of any sort in a scope, and leaves it the sort that it was."""

import contextlib
import functools
import inspect
import types
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from typing import Any, cast

from . import _scopes
from ._scopes import Function, scope

Steps = Generator[Any, Any, Any]


class _Call:
    """One call of a generator or coroutine. Others use the thread while it is suspended, so its
    scope, and any that it has opened, are closed until it resumes."""

    def __init__(self, named: scope) -> None:
        self.scopes = [named]

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        depth = _scopes.depth()
        _scopes.open_all(*self.scopes)
        try:
            yield
        finally:
            self.scopes[1:] = _scopes.close_to(depth)[1:]

    @types.coroutine
    def drive(self, steps: Steps) -> Steps:
        resume: Callable[[Any], Any] = steps.send
        given = None
        while True:
            try:
                if len(self.scopes) > 1 or _scopes.is_wanted():
                    with self.running():
                        value = resume(given)
                else:
                    value = resume(given)
            except StopIteration as end:
                return end.value
            try:
                resume, given = steps.send, (yield value)
            except GeneratorExit:
                with self.running():
                    steps.close()
                raise
            except BaseException as error:
                resume, given = steps.throw, error


@contextlib.contextmanager
def _call(named: scope, function: object) -> Iterator[_Call]:
    _scopes.tell_entering(named.name, function)
    yield _Call(named)
    _scopes.tell_left()


def _plain(named: scope, function: Callable[..., Any]) -> Callable[..., Any]:
    def scoped_function(*arguments: Any, **keywords: Any) -> Any:
        if not _scopes.is_wanted():
            return function(*arguments, **keywords)
        _scopes.tell_entering(named.name, function)
        _scopes.open_all(named)
        try:
            result = function(*arguments, **keywords)
        finally:
            _scopes.close(named)
        _scopes.tell_left()
        return result

    return scoped_function


def _generator(named: scope, function: Callable[..., Any]) -> Callable[..., Any]:
    def scoped_generator(*arguments: Any, **keywords: Any) -> Steps:
        with _call(named, function) as call:
            return (yield from call.drive(function(*arguments, **keywords)))

    return scoped_generator


def _coroutine(named: scope, function: Callable[..., Any]) -> Callable[..., Any]:
    async def scoped_coroutine(*arguments: Any, **keywords: Any) -> Any:
        with _call(named, function) as call:
            return await call.drive(function(*arguments, **keywords))

    return scoped_coroutine


def _async_generator(named: scope, function: Callable[..., Any]) -> Callable[..., Any]:
    async def scoped_generator(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        source = function(*arguments, **keywords)
        with _call(named, function) as call:
            turn = source.asend(None)
            while True:
                try:
                    value = await call.drive(turn)
                except StopAsyncIteration:
                    return
                try:
                    turn = source.asend((yield value))
                except GeneratorExit:
                    await call.drive(source.aclose())
                    raise
                except BaseException as error:
                    turn = source.athrow(error)

    return scoped_generator


def check_decorable(function: object) -> None:
    if isinstance(function, type) or not callable(function):
        raise TypeError(f"only a function or a method can be decorated, not {function!r}")


def scoped(named: scope, function: Function) -> Function:
    if isinstance(function, staticmethod | classmethod):
        return cast(Function, type(function)(scoped(named, function.__func__)))
    check_decorable(function)
    if inspect.isasyncgenfunction(function):
        wrap = _async_generator
    elif inspect.iscoroutinefunction(function):
        wrap = _coroutine
    else:
        wrap = _generator if inspect.isgeneratorfunction(function) else _plain
    return cast(Function, functools.wraps(function)(wrap(named, function)))
