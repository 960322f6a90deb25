"""Each rule of `gpushim findings` on a real loop that has its fault, and on the mended twin."""

import json

import pytest

from tests.gpu.harness import module
from tests.paths import REPO

pytestmark = [pytest.mark.gpu, pytest.mark.alone, pytest.mark.timeout(180)]


def marked_lines():
    lines = (REPO / "tests/gpu/jobs/faults.py").read_text().splitlines()
    return {line.rpartition("  # ")[2]: f"faults.py:{n} " for n, line in enumerate(lines, 1)}


def test_each_fault_is_found_and_no_twin_has_its_fault(jobs, figure):
    settings = {"capture": "all", "step_on": "api", "record": "+stacks"}
    job = jobs.shimmed(module("tests.gpu.jobs.faults"), **settings)
    lines, wrong = marked_lines(), []
    for name, parts in job.result().items():
        rule = "recompilation" if name == "recapture" else name
        faulty, mended = (
            {row["id"]: row for row in json.loads(text)["findings"]}
            for text in (job.ask("findings", "--json", "--steps", steps) for steps in parts)
        )
        shares = {key: round(row["share_percent"]) for key, row in faulty.items()}
        figure(f"findings: {name}: {shares}; mended: {list(mended)}")
        if rule not in faulty or mended:
            wrong.append(f"{name} has {list(faulty)}, and its twin {list(mended)}")
        elif lines.get(name, "") not in (faulty[rule]["place"]["line"] or ""):
            wrong.append(f"{name} is placed at {faulty[rule]['place']['line']}")
    assert not wrong, "\n".join(wrong)
