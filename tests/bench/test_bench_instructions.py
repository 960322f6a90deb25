"""The part `instructions`, without valgrind: reading a profile, and checking what was recorded."""

import pytest

from scripts.bench import instructions
from scripts.bench.instructions import COUNT, WARM_UP, Run
from scripts.bench.launch_cost import INSTANT
from scripts.bench.results import BenchError
from scripts.bench.stack import Stack
from tests.paths import BUILD

PROFILE = """events: Ir
ob=/job
fn=counted
10 3
cob=/shim
cfn=hook
calls=2 40
+1 700
* 4
ob=/shim
fn=hook
40 690
-2 10
totals: 707
"""


def test_a_callees_instructions_count_once_and_in_its_own_file():
    assert instructions.by_object(PROFILE) == {"/job": 7, "/shim": 700}


@pytest.mark.parametrize(
    ("ran", "claimed", "missing"),
    [
        (Run("launch", "all"), Run("launch", "all", "+stacks"), "stacks"),
        (Run("range", "all"), Run("tensor", "all"), "bytes"),
        (Run("tensor", "all"), Run("range", "all"), "ranges"),
    ],
)
def test_a_path_that_was_not_recorded_fails(tmp_path, ran, claimed, missing):
    stack = Stack(BUILD, tmp_path, simulated=True)
    words = ["hot_paths", ran.path, str(WARM_UP), str(COUNT), str(BUILD / "scenarios/libc10.so")]
    stack.run(words, stack.shim(tmp_path, ran.loads) | INSTANT, 30)
    instructions.check(stack, tmp_path, ran)
    with pytest.raises(BenchError, match=missing):
        instructions.check(stack, tmp_path, claimed)
