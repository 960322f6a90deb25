"""Other threads' Python frames, as a dump reads them, against the interpreter's own account."""

import json
from pathlib import Path

import pytest

from tests.scenarios.hangs import await_states
from tests.stacks.harness import DEPTH_LIMIT
from tests.stacks.test_stacks_python import VERSIONS, interpreter

RESTING = Path(__file__).with_name("resting.py")


@pytest.mark.parametrize("version", VERSIONS)
def test_a_dump_has_each_threads_stack(job, version):
    running = job.start_command([interpreter(version), "-B", RESTING], flush="50ms", hang="20ms")
    running.expect("ready")
    await_states(job, "idle")
    threads = {str(t["thread"]): t for t in job.json("hang")["ranks"][0]["threads"]}
    running.resume()
    (shallow, few), (deep, many) = json.loads(running.finish().stdout.splitlines()[0]).items()
    assert (threads[shallow]["stack"], threads[shallow]["moving"]) == (few, False)
    assert threads[deep]["stack"][:-1] == many[:DEPTH_LIMIT]


def test_a_python_that_cannot_be_read_gives_a_dump_without_stacks(job):
    running = job.start_command([interpreter("3.13t"), "-B", RESTING], flush="50ms", hang="20ms")
    running.expect("ready")
    await_states(job, "idle")
    assert [thread["stack"] for thread in job.json("hang")["ranks"][0]["threads"]] == [[]]
