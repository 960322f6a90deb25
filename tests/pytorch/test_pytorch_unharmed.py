"""With everything recorded, a job computes, allocates and says what it does without the shim."""

import re

import pytest

from tests.pytorch.harness import result_of

pytestmark = pytest.mark.gpu


def python_warnings(outcome):
    return sorted(re.findall(r"^\S+: \w*Warning: .{0,60}", outcome.stderr, re.M))


def test_varied_training_is_unharmed(pytorch):
    repeatable = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
    started = [
        pytorch.start("varied.py", preload=[], **repeatable),
        pytorch.start("varied.py", record="+stacks,+ops,+shapes", capture="all", **repeatable),
    ]
    bare, shimmed = (running.finish() for running in started)
    assert result_of(shimmed) == result_of(bare)
    assert python_warnings(shimmed) == python_warnings(bare)
    assert shimmed.warnings == []
    pytorch.whole_report()
    modules = {row["module"] for row in pytorch.json("kernels", "--by", "module")["kernels"]}
    assert modules - {None}, "the adapter was never on, so this proves nothing"
