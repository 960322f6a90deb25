"""Runs `gpushim sweep` in a scenario's folder."""

import json
import shlex

from tests.paths import BUILD
from tests.scenarios.harness import JOBS

SCRIPT = shlex.quote(str(JOBS / "script"))
LOOP = f"{SCRIPT} init repeat 12 [ launch scale 2 sync step ]"


def start(job, flags, command, **variables):
    """A command that is text goes to the shell."""
    flags = shlex.split(flags) if isinstance(flags, str) else flags
    command = ["sh", "-c", command] if isinstance(command, str) else command
    words = [BUILD / "gpushim", "sweep", *flags, "--", *command]
    return job.start_command(words, preload=[], **variables)


def sweep(job, flags, command, **variables):
    flags = f"{flags} --json" if isinstance(flags, str) else [*flags, "--json"]
    return json.loads(start(job, flags, command, **variables).finish().stdout)


def by_value(answer):
    """The rows of a sweep of one variable, best first."""
    return {next(iter(row["config"].values())): row for row in answer["results"]}


def cases(**commands):
    """Flags and a command that run each of these as a configuration."""
    branches = " ".join(f"{name}) {command};;" for name, command in commands.items())
    return f"--set CASE={','.join(commands)}", f"case $CASE in {branches} esac"
