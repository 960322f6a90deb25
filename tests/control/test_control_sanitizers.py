"""Requests and commands under the sanitisers. A finding changes the exit status."""

import subprocess

import pytest

from tests.control.live import KERNELS_A_STEP, await_status, end, launch
from tests.paths import BUILD
from tests.scenarios.harness import PATIENCE_S, eventually
from tests.scenarios.test_scenario_sanitizers import sanitized


@pytest.mark.parametrize("name", ["tsan", "asan"])
def test_requests_and_commands_are_clean(job, name):
    preload = sanitized(job, name)
    if name == "tsan":
        preload = preload[-1:]  # the job links the runtime, and a shell crashes with it preloaded
    settings = {"preload": preload, "then": "echo >>log; exit 3", "export": "chrome"}
    ranks = [launch(job, RANK=rank, **settings) for rank in (0, 1)]
    await_status(job, "source", ["sync"] * 2)
    for command, *options in [
        ["start", "--steps", "+3", "--label", "three", "--wait"],
        ["start"],
        ["status"],
        ["stop"],
    ]:
        words = [BUILD / "asan" / "gpushim", command, job.out, *options]
        done = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE_S)
        assert done.returncode == 0, done.stderr
    eventually((job.folder / "log").exists, "a command has run")
    end(job, *ranks)
    assert job.kernels("--window", "three") == {"a": 2 * 3 * KERNELS_A_STEP}
