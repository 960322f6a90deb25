"""Runs one command bare, watching and tracing, side by side, and compares the tests' outcomes."""

import contextlib
import subprocess
import time
from collections import Counter

from tests.scenarios.harness import SHIM, Scenario

CAPTURES = {"bare": None, "watching": "watch", "tracing": "all"}


def run_in_each_mode(folder, command, limit_s, preload=(), **variables):
    """Gives each mode's scenario, and its exit status. Its output is in its `output.log`."""
    jobs = {mode: Scenario(folder / mode) for mode in CAPTURES}
    deadline = time.monotonic() + limit_s
    with contextlib.ExitStack() as stopping:
        for mode, job in jobs.items():
            stopping.enter_context(job)
            job.folder.mkdir(parents=True)
            job.start_command(
                ["sh", "-c", 'exec "$@" </dev/null >output.log 2>&1', "sh", *command],
                preload=[*preload, SHIM] if CAPTURES[mode] else preload,
                capture=CAPTURES[mode],
                log="warn",
                SIM_LOG=None,
                **variables,
            )
        for job in jobs.values():
            with contextlib.suppress(subprocess.TimeoutExpired):
                job.started[0].process.wait(max(0, deadline - time.monotonic()))
    return jobs, {mode: job.started[0].process.returncode for mode, job in jobs.items()}


def differences(outcomes):
    """Each test whose outcome is not the same in all modes, with those outcomes."""
    tests = sorted(set().union(*outcomes.values()))
    rows = {test: {mode: outcomes[mode].get(test, "absent") for mode in CAPTURES} for test in tests}
    return {test: row for test, row in rows.items() if len(set(row.values())) > 1}


def tally(outcomes):
    return "; ".join(
        f"{mode} " + ", ".join(f"{n} {word}" for word, n in sorted(Counter(seen.values()).items()))
        for mode, seen in outcomes.items()
    )
