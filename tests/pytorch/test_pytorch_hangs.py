"""One of four ranks holds the others up. gloo is not hooked, so only the stacks can tell."""

import os
import signal

import pytest

from tests.pytorch.harness import line_of
from tests.scenarios.hangs import await_states, odd, on_file, screen
from tests.scenarios.harness import eventually

EXCHANGE = f"{line_of('stalling.py', 'exchange')} in train"
ASLEEP = f"{line_of('stalling.py', 'asleep')} in __getitem__"


@pytest.mark.gpu
def test_the_rank_in_its_data_loader_and_then_the_suspended_one_are_named(pytorch):
    running = pytorch.start("stalling.py", hang="1s", run_id="four")
    running.expect("sleeping")
    eventually(lambda: ASLEEP in str(on_file(pytorch)), "the sleeper has written its state")
    written = await_states(pytorch, "waiting", "waiting", "idle", "waiting")
    for answer in written, pytorch.json("hang"):
        assert (answer["verdict"], odd(answer)) == ("hang", [("not_waiting", [2])])
        assert [rank["site"] for rank in answer["ranks"]] == [EXCHANGE, EXCHANGE, ASLEEP, EXCHANGE]
    assert "rank 2 (" in screen(pytorch, "report").partition(" Job ")[0]

    running.resume()
    await_states(pytorch, *["running"] * 4)
    (pytorch.folder / "stop").touch()
    await_states(pytorch, "waiting", "silent", "waiting", "waiting")
    for answer in on_file(pytorch), pytorch.json("hang"):
        assert (answer["verdict"], odd(answer)) == ("hang", [("silent", [1])])
        assert answer["groups"][0]["ranks"] == [0, 2, 3]

    os.killpg(running.process.pid, signal.SIGCONT)
    await_states(pytorch, *["running"] * 4)
    answer = pytorch.json("hang")
    assert (answer["verdict"], answer["odd"]) == ("running", [])
    assert answer["ranks"][0]["pauses"]["count"] >= 2
