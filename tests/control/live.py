"""Jobs that run until a test ends them, and the commands that talk to them."""

import os
import subprocess

import pytest

from tests.paths import BUILD
from tests.scenarios.harness import eventually

KERNELS_A_STEP = 3
STEP = f"launch a {KERNELS_A_STEP} sync sleep 10"
LOOP = f"init until-file end [ {STEP} ]"
IDLE = f"init repeat 10 [ {STEP} ] wait paused until-file end [ {STEP} ]"


def launch(job, program=LOOP, **variables):
    """Returns once the process has a trace that names it."""
    defaults = {"capture": "watch", "step_on": "sync", "run_id": "r", "flush": "100ms"}
    running = job.start(program, **defaults | variables)
    pid = f'"pid":{running.process.pid},'.encode()
    eventually(lambda: pid in job.ask("report", "--json").stdout.replace(b" ", b""), "it has begun")
    return running


def end(job, *processes):
    (job.folder / "end").touch()
    return [running.finish() for running in processes]


def tell(job, command, *options, status=0):
    """Standard output and standard error."""
    done = job.ask(command, *options)
    assert done.returncode == status, done.stderr.decode()
    return done.stdout.decode(), done.stderr.decode()


def begin(job, command, *options):
    return job.start_command([BUILD / "gpushim", command, job.out, *options], preload=[])


def status(job, key, *options):
    return [row[key] for row in job.json("status", *options)["ranks"]]


def await_status(job, key, values):
    eventually(lambda: status(job, key) == values, f"{key} is {values}")


def traced_steps(job):
    ranks = job.json("steps")["ranks"]
    return [[step["step"] for step in rank["steps"] if step["traced"]] for rank in ranks]


def give_away(path):
    try:
        os.lchown(path, os.geteuid() + 1, -1)
    except OSError:
        pytest.skip("this user cannot give a file away")


def as_pid_1():
    """What to put before a command to have it run as the first process of a container."""
    words = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child"]
    if subprocess.run([*words, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a pid namespace")
    return words
