"""A leak in CUDA C, against the line that the program itself prints."""

import pytest

from tests.gpu.harness import program

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("build", ["static-legacy", "shared-legacy"])
def test_a_leak_is_named_by_function_and_line(jobs, figure, build):
    job = jobs.shimmed(program(build, "leak"), record="+stacks", capture="watch")
    planted, (memory,) = job.result(), job.answer("memory")["ranks"]
    figure(f"leak: {build}: at {[leak['line'] for leak in memory['leaks']]}")
    job.assert_no_warning()
    (leak,) = memory["leaks"]
    assert leak["bytes_per_step"] == planted["bytes_per_step"]
    assert f"leak.cu:{planted['line']}" in leak["line"]
    assert "forget_a_buffer" in leak["line"]
