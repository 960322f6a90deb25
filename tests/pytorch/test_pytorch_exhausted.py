"""Jobs that leak until PyTorch raises its out-of-memory error, with no window open."""

import pytest

from tests.pytorch.harness import line_of, result_of

pytestmark = [pytest.mark.gpu, pytest.mark.alone]

# Others may take or give back a little between our reading and the job's.
FREE_TOLERANCE_BYTES = 4 << 20


def explained(pytorch, program, **settings):
    """Checks what holds of any such failure, and returns the job's account and ours."""
    outcome = pytorch.run(program, status=1, capture="watch", **settings)
    assert "torch.OutOfMemoryError" in outcome.stderr, outcome.stderr[-2000:]
    theirs, (memory,) = result_of(outcome), pytorch.json("memory")["ranks"]
    failure = memory["out_of_memory"]
    assert failure, "the trace holds no failure"
    assert pytorch.whole_report()["windows"] == []
    assert (memory["failures"], failure["raised"]) == (1, True)
    assert (failure["step"], failure["bytes"]) == (theirs["step"], theirs["asked"])
    assert failure["free_bytes"] == pytest.approx(theirs["free"], abs=FREE_TOLERANCE_BYTES)
    assert failure["last_calls"]

    parts = failure["held"]["parts"]
    assert parts["allocated_bytes"] == theirs["allocated"]
    assert parts["allocated_bytes"] + parts["unused_bytes"] == theirs["reserved"]
    assert sum(filter(None, parts.values())) == failure["held"]["device_used_bytes"]
    assert [leak["bytes_per_step"] for leak in memory["leaks"]] == [theirs["asked"]]

    headline = pytorch.ask("report").stdout.decode().splitlines()[0]
    assert headline.startswith(f"OUT OF MEMORY on GPU 0 in step {theirs['step']:,}")
    return theirs, memory


def test_a_full_gpu_is_explained_after_3000_steps(pytorch, record_property):
    theirs, memory = explained(pytorch, "exhaust.py device 3000", record="+stacks")
    failure, place = memory["out_of_memory"], line_of("exhaust.py", "the leak")
    record_property("figure", f"out of memory: step {failure['step']}, at {failure['line']}")
    assert theirs["step"] > 2900, "the GPU filled early: this test needs 32 GiB of it free"
    assert failure["api"] is not None
    # PyTorch also counts the retry that failed.
    assert memory["retries"] == theirs["retries"] - 1 == 1
    assert failure["free_bytes"] < 2 * failure["bytes"]
    assert place in failure["line"]
    assert place in memory["leaks"][0]["line"]


def test_a_limit_on_the_process_is_explained_though_no_cuda_call_fails(pytorch):
    theirs, memory = explained(pytorch, "exhaust.py fraction 100")
    failure = memory["out_of_memory"]
    assert theirs["step"] == 100
    assert (failure["api"], failure["cause"]) == (None, "limit")
    roles = {row["name"]: row["bytes"] for row in failure["held"]["by_role"]}
    # Step 0's leaked block is born with the optimizer's state, and cannot be told from it.
    assert roles.get("optimizer state", 0) < 2 * theirs["asked"], "the leak passes for state"
