"""The table of faults keeps up with the tests and the product."""

import os
import re
import subprocess
import sys

from tests.faults.table import FAULTS
from tests.faults.verdicts import ON_A_GPU
from tests.paths import REPO

GUARDS = [guard for fault in FAULTS for guard in fault.guards]


def run_pytest(*words, cwd=REPO, **variables):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *words]
    environment = os.environ | {"PYTHONPATH": str(REPO), **variables}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True).stdout


def test_each_fault_has_tests_that_exist_and_a_change():
    assert [fault.number for fault in FAULTS] == list(range(1, len(FAULTS) + 1))
    for fault in FAULTS:
        folders = {node.split("/")[1] for guard in fault.guards for node in guard.node_ids()}
        assert "soak" in folders if "soak" in fault.places else folders - {"gpu"}, fault.kind
        assert any(guard.changes for guard in fault.guards), fault.kind


def test_each_change_has_one_place_in_the_product():
    """If this fails, the code has moved on: give the change in table.txt its new words."""
    changes = [change for guard in GUARDS for change in guard.changes]
    counts = {str(c): (REPO / c.file).read_text().count(c.old) for c in changes}
    assert [change for change, count in counts.items() if count != 1] == []


def test_each_fault_that_a_gpu_is_to_confirm_has_a_test_that_runs_there():
    faults = [fault for fault in FAULTS if "gpu" in fault.places]
    nodes = [node for fault in faults for guard in fault.guards for node in guard.node_ids()]
    files = sorted({node.partition("::")[0] for node in nodes})
    listed = run_pytest("--collect-only", "-m", "gpu", *files, REAL_GPU="1").splitlines()
    assert [fault.kind for fault in faults if not any(map(fault.covers, listed))] == []
    (folders,) = re.findall("^GPU_TESTS .=(.*)", (REPO / "tests/gpu/rules.mk").read_text(), re.M)
    assert {file.rpartition("/")[0] for file in files} <= set(folders.split())


def test_a_fault_passes_only_if_a_test_of_it_ran_and_none_failed(tmp_path):
    good, bad, skipped = (fault.guards for fault in ON_A_GPU[:3])
    bodies = {good[0].test: "pass", bad[0].test: "pass", bad[1].test: "assert False"}
    bodies |= {skipped[0].test: "pytest.skip()", "test_of_no_fault": "assert False"}
    source = "".join(f"def {name}(): {body}\n" for name, body in bodies.items())
    (tmp_path / "test_made_up.py").write_text(f"import pytest\n{source}")
    said = run_pytest("-p", "tests.faults.verdicts", "--only-faults", cwd=tmp_path)
    verdicts = re.findall(r"^[ \d]\d .{33}(passed|FAILED|skipped|not run)", said, re.M)
    assert verdicts == ["passed", "FAILED", "skipped"] + ["not run"] * (len(ON_A_GPU) - 3)
    assert "test_of_no_fault" not in said
