"""Asks the `gpushim` command, which does all the analysis."""

import json
import os
import subprocess
from typing import Any

from . import _native
from ._errors import Error

Argument = str | os.PathLike[str]


def run(
    command: str, path: Argument, *options: Argument, variables: dict[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Runs `gpushim COMMAND PATH OPTIONS`. If it fails, its message is raised."""
    words = [_native.command_path(), command, os.path.abspath(path), *options]
    # What was preloaded for the job, a sanitiser or another profiler, is not meant for the command.
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    environment |= variables or {}
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, env=environment)
    except OSError as error:
        raise Error(f"cannot run {words[0]}: {error.strerror}") from None
    if done.returncode:
        message = done.stderr.decode(errors="replace").strip().removeprefix("gpushim: ")
        message = message.removeprefix("error: ")
        raise Error(message or f"`gpushim {command}` ended with status {done.returncode}")
    return done


def text(command: str, path: Argument, *options: Argument) -> str:
    """What it prints."""
    return run(command, path, *options).stdout.decode(errors="replace")


def ask(command: str, path: Argument, *options: Argument) -> dict[str, Any]:
    """The same with --json, parsed."""
    answer: dict[str, Any] = json.loads(text(command, path, "--json", *options))
    return answer
