"""Marks in the program, as in gpushim.h. `step`, `stage` and `flush` never load the shim."""

import atexit
import os
import shlex
import shutil
import sys
from pathlib import Path

from . import _native, _profile
from ._errors import Error, warn
from ._recording import Incomplete, Recording

_started: Recording | None = None


def step() -> None:
    """Ends the current step."""
    if shim := _native.loaded():
        shim.gpushim_step()
    if profile := _profile.active():
        profile.stepped()


def stage(name: str) -> None:
    """The current step and those after it are of this stage: "prefill" or "decode"."""
    if not isinstance(name, str):
        raise TypeError(f'a stage is "prefill" or "decode", not {name!r}')
    _native.name_stage(name)


def flush() -> None:
    """Returns when all that was recorded so far is in the file."""
    if shim := _native.loaded():
        shim.gpushim_flush()


def _output_folder() -> Path:
    return Path(os.environ.get("GPUSHIM_DIR") or "gpushim-out").absolute()


def start() -> None:
    """Traces until `stop`. If that cannot be done, a warning says why."""
    global _started
    if shim := _native.preloaded():
        shim.gpushim_start()
    elif not (_started and _started.is_open):
        try:
            _native.library(_output_folder())
            _started = Recording("start")
            _started.open()
            # Registered after the temporary folder's removal, so that it runs before that.
            atexit.unregister(stop)
            atexit.register(stop)
        except Error as error:
            warn(str(error))


def _link_or_copy(source: Path, folder: Path) -> None:
    for segment in source.glob(f"*-{os.getpid()}.*gpushim"):
        kept, new = folder / segment.name, folder / f".{segment.name}.part"
        if kept.exists() and os.path.samestat(kept.lstat(), segment.stat()):
            continue
        new.unlink(missing_ok=True)
        try:
            try:
                os.link(segment, new)
            except OSError:
                with segment.open("rb") as original, new.open("xb") as copy:
                    shutil.copyfileobj(original, copy)
            new.replace(kept)
        finally:
            new.unlink(missing_ok=True)


def _complete(trace: Path, kept: Path) -> None:
    """The shim would end its trace only after the temporary folder has gone."""
    try:
        if kept.exists() and trace.exists() and (shim := _native.loaded()):
            shim.gpushim_end_trace()
            _link_or_copy(trace.parent, kept.parent)
    except OSError as error:
        warn(f"{kept} lacks what followed stop(): {error}")


def _keep(trace: Path) -> Path:
    """Gives a temporary trace, with its later segments, a name in the output folder."""
    if not _native.writes_to_temporary:
        return trace
    kept = _output_folder() / trace.name
    kept.parent.mkdir(parents=True, exist_ok=True)
    _link_or_copy(trace.parent, kept.parent)
    _native.before_removal = lambda: _complete(trace, kept)
    return kept


def stop() -> Path | None:
    """Ends what `start` began. Returns the trace, which outlasts the process, if there is one."""
    if shim := _native.preloaded():
        shim.gpushim_stop()
        path = shim.gpushim_trace_path()
        return Path(os.fsdecode(path)) if path else None
    if not (_started and _started.is_open):
        return None
    try:
        try:
            _started.close()
        except Incomplete as error:
            warn(str(error))
        trace = _keep(_started.path)
    except (Error, OSError) as error:
        warn(f"stop() has no trace to give: {error}")
        return None
    if os.environ.get("GPUSHIM_LOG", "").strip().lower() not in ("quiet", "warn"):
        command = shlex.join(["gpushim", "report", str(trace), "--window", _started.label])
        print(f"gpushim: next: {command}", file=sys.stderr)
    return trace
