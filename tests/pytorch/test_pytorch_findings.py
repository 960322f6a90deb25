"""The loops of tests/gpu/jobs/faults.py whose verdicts a busy machine cannot change."""

from tests.paths import REPO
from tests.pytorch.harness import result_of

LOOPS = ["blocking-copies", "exposed-communication", "exposed-copies", "no-tensor-cores", "leak"]


def test_real_faults_are_found_at_their_lines_and_not_in_their_twins(pytorch):
    job = REPO / "tests/gpu/jobs/faults.py"
    command = [*pytorch.script(job), *LOOPS]
    steps = result_of(pytorch.run_command(command, capture="all", step_on="api", record="+stacks"))
    lines = job.read_text().splitlines()
    for rule in LOOPS:
        faulty, mended = (
            {row["id"]: row for row in pytorch.json("findings", "--steps", part)["findings"]}
            for part in steps[rule]
        )
        assert (rule in faulty, rule in mended) == (True, False), rule
        for number in (n for n, line in enumerate(lines, 1) if line.endswith(f"# {rule}")):
            assert f"faults.py:{number} " in faulty[rule]["place"]["line"]
