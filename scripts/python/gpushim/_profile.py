"""`profile`: counts steps, and records those that are wanted."""

import os
import threading
from collections.abc import Callable
from typing import Literal

from . import _native, _recording, _result, _scopes
from ._errors import Error, check_count, warn
from ._recording import Incomplete, Recording
from ._result import Profile

_lock = threading.RLock()
_active: "profile | None" = None


def active() -> "profile | None":
    return _active


def _forget() -> None:
    global _active, _lock
    _active, _lock = None, threading.RLock()


os.register_at_fork(after_in_child=_forget)


class profile:
    """Skips `warmup` steps, records the next `steps` or else the rest of the block, and hands the
    result to `then`. `record` is as GPUSHIM_RECORD.

    A step ends at `step()`, or without such calls when this thread leaves an outermost scope;
    `step_on="api"` rules the second out.
    If nothing can be recorded, a warning says why, the block goes on, and `result` raises."""

    def __init__(
        self,
        warmup: int = 0,
        steps: int | None = None,
        then: Callable[[Profile], object] | None = None,
        *,
        record: str | None = None,
        step_on: Literal["auto", "api"] = "auto",
    ) -> None:
        check_count("warmup", warmup, 0)
        if steps is not None:
            check_count("steps", steps, 1)
        if then is not None and not callable(then):
            raise TypeError(f"then must be a function that takes the result, not {then!r}")
        if record is not None and not isinstance(record, str):
            raise TypeError(f'record must be a string, such as "+ops,+stacks", not {record!r}')
        if step_on not in ("auto", "api"):
            raise ValueError(f"step_on must be 'auto' or 'api', not {step_on!r}")
        self._warmup, self._steps, self._then, self._record = warmup, steps, then, record
        self._state: Literal["new", "warming", "recording", "over"] = "new"
        self._recording: Recording | None = None
        self._result: Profile | None = None
        self._why_none = "the profile was interrupted before it recorded"
        self._notes: list[str] = []
        self._ended = 0
        # A step's edge can't be taken back. So until the loop has come round with no step() in
        # it, the scopes that end in the recording are only counted.
        self._step_on: Literal["auto", "api", "scope"] = step_on
        self._seen: set[object] = set()
        self._withheld = 0

    @property
    def result(self) -> Profile:
        """Ready after the last step or the block. If there is none, `Error` says why."""
        if self._result is None:
            if self._state != "over" or self._recording is None:
                raise Error(
                    self._why_none if self._state == "over" else "the profile is not over yet"
                )
            self._result = _result.read(self._recording, self._notes)
        return self._result

    def __enter__(self) -> "profile":
        global _active
        with _lock:
            if _active:
                raise Error("profiles do not nest: another profile() is still open")
            if self._state != "new":
                raise Error("a profile serves once: call profile() again")
            try:
                _active = self
                _scopes.listen(self)
                self._begin()
            except BaseException:
                self._leave()
                raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if _active is not self:  # in a forked child
            return
        try:
            with _lock:
                if kind is not None:  # it may have skipped a pop(), or struck inside a scope
                    _scopes.abandon()
                self._end_block()
        except Exception as error:
            if kind is None:
                raise
            warn(f"{error!r} while the profile was ended by {kind.__name__}")
        finally:
            self._leave()

    def _leave(self) -> None:
        global _active
        _active, self._state = None, "over"
        try:
            self._close()
        finally:
            _scopes.stop_listening()

    def _begin(self) -> None:
        self._state, self._ended = "warming", 0
        try:
            _native.library()
        except Error as error:
            self._give_up(str(error))
        else:
            if self._warmup == 0:
                self._open()

    def _open(self) -> None:
        is_inside_another = _recording.any_is_open()
        self._recording = Recording("profile", self._record)
        try:
            self._recording.open()
        except Error as error:
            self._give_up(str(error))
            return
        self._state = "recording"
        if is_inside_another:  # only the outermost window begins a step
            _native.library().gpushim_step()

    def _close(self) -> None:
        try:
            if self._recording and self._recording.is_open:
                with _scopes.interrupted():
                    self._recording.close()
        except Incomplete as error:
            self._note(str(error))
        except Error as error:
            self._give_up(str(error))

    def _give_up(self, why: str) -> None:
        self._state, self._recording, self._why_none = "over", None, why
        self._complain(why)

    def _complain(self, message: str) -> None:
        warn(message)

    def _note(self, note: str) -> None:
        self._notes.append(note)
        self._complain(note)

    def _end_step(self) -> None:
        if self._state == "over":
            return
        self._ended += 1
        if self._state == "warming":
            if self._ended == self._warmup:
                self._open()
            return
        if self._step_on != "api":
            _native.library().gpushim_step()
        if self._ended - self._warmup == self._steps:
            self._finish()

    def _finish(self) -> None:
        self._state = "over"
        self._close()
        if self._recording is None:
            return
        try:
            result = self.result
        except Error as error:
            self._give_up(str(error))
            return
        self._check(result)
        if self._then:
            self._then(result)

    def _check(self, result: Profile) -> None:
        ended, doubts = self._ended - self._warmup, []
        if not result.kernels and not result.gpu_busy_ns:
            doubts.append("the profile holds no GPU work")
        elif result.steps < ended:
            doubts.append(f"only {result.steps} of the profile's {ended} steps are in the trace")
        result.notes.extend(doubts)
        for doubt in doubts:
            self._complain(doubt)

    def _end_block(self) -> None:
        self._release_withheld()
        if self._state == "warming":
            self._give_up(
                f"nothing was recorded: the block ended after {self._ended} of {self._warmup} "
                "warm-up steps; a step ends at step(), or with an outermost scope"
            )
        elif self._state == "recording":
            if self._steps:
                got = self._ended - self._warmup
                self._note(f"the block ended after {got} of {self._steps} recorded steps")
            self._finish()

    def _release_withheld(self) -> None:
        withheld, self._withheld = self._withheld, 0
        if withheld > 1:
            self._note(
                f"the first recorded step holds {withheld} outermost scopes: "
                "put one scope around each step, or call step()"
            )
        if withheld:
            self._end_step()

    def _count_anew(self) -> None:
        """The first step() shows that the scopes before it were parts of one step."""
        self._close()
        if self._state == "over" and not self._result:
            return
        if self._result and self._then:  # which is called only once
            note = "scopes passed for steps, and `then` has had that result: pass step_on='api'"
            self._result.notes.append(note)
            self._complain(note)
            return
        losses = ["the result so far is replaced"] * bool(self._result)
        losses += ["the first step is left out"] * (self._warmup == 0)
        self._result, self._notes, self._warmup = None, [], self._warmup or 1
        if losses:
            self._note(f"scopes passed for steps, so {' and '.join(losses)}: pass step_on='api'")
        self._begin()

    def stepped(self) -> None:
        """For `step`, once the shim has been told."""
        with _lock:
            if self._step_on != "api":
                self._step_on, self._withheld = "api", 0
                if self._ended:
                    self._count_anew()
            self._end_step()

    def entering(self, name: str, site: object) -> None:
        with _lock:
            if self._step_on == "auto":
                if name in self._seen or site in self._seen:
                    self._step_on = "scope"
                    self._release_withheld()
                self._seen |= {name, site}

    def left(self) -> None:
        with _lock:
            if self._step_on == "auto" and self._state == "recording":
                self._withheld += 1
            elif self._step_on != "api":
                self._end_step()
