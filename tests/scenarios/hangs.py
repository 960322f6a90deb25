"""Asks `gpushim hang` about a scenario's job."""

import json

from tests.command import cli
from tests.scenarios.harness import eventually


def on_file(job):
    """What the files say so far, or None before there are any."""
    done = job.ask("hang", "--json", "--files")
    return json.loads(done.stdout) if done.returncode == 0 else None


def await_states(job, *states):
    """Until the files give the ranks these states; None stands for any."""

    def reached():
        answer = on_file(job)
        found = [rank["state"] for rank in answer["ranks"]] if answer else []
        alike = all(want in (None, got) for want, got in zip(states, found, strict=False))
        return answer if alike and len(found) == len(states) else None

    return eventually(reached, f"the ranks are {states}")


def odd(answer):
    return [(group["odd"], group["ranks"]) for group in answer["odd"]]


def screen(job, command, *options):
    return cli.screen(command, job.out, *options)
