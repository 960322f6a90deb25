"""Every command that reads, on the files of a job that writes and drops segments all the while."""

import json
import os
import re
import subprocess
import sys

from tests.command.cli import GPUSHIM, gpushim
from tests.control.live import end, launch
from tests.scenarios.harness import eventually
from tests.tables.engines import ENGINES, WITH_ARROW

BUSY = "init until-file end [ range work [ launch a 20 launch b 10 ] copy 4096 sync sleep 2 ]"
ROTATING = {"capture": "all", "max_size": "64k", "flush": "10ms"}


def oldest_segment(job, rank):
    names = [path.name for path in job.out.glob(f"*-rank{rank}-*.gpushim")]
    return min(int((re.findall(r"\.(\d+)\.gpushim$", name) or [0])[0]) for name in names)


def rotating_job(job):
    ranks = [launch(job, BUSY, RANK=rank, WORLD_SIZE=2, **ROTATING) for rank in range(2)]
    eventually(lambda: oldest_segment(job, 0) and oldest_segment(job, 1), "both drop segments")
    return ranks


def reading_commands():
    """Taken from the help, so that a new one is tried too."""
    names = re.findall(r"^  (\w+) ", gpushim("--help").stdout, re.M)
    helps = {name: gpushim(name, "--help").stdout for name in names}
    return [name for name, text in helps.items() if re.search(r"(?s)\n  PATH .*\n  --json", text)]


def answer(job, command):
    paths = [job.out] * (2 if command == "diff" else 1)
    done = subprocess.run([GPUSHIM, command, *paths, "--json"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (int(command == "verify"), ""), command
    assert not re.search("damaged chunk|from the middle|unreadable", done.stdout), command
    return json.loads(done.stdout)


def test_every_reading_command_answers(job):
    ranks = rotating_job(job)
    before, commands = oldest_segment(job, 0), reading_commands()
    assert {"report", "kernels", "steps", "memory", "diff", "verify"} < set(commands)
    answers = {command: answer(job, command) for command in commands}
    events = job.timeline()
    if (ENGINES / "installed.txt").exists():
        words = ["-f", "parquet", "-o", job.folder / "tables", "--python", sys.executable]
        gpushim("export", job.out, *words, env=os.environ | WITH_ARROW)
        assert len(list(job.folder.glob("tables/kernels/*/*/*.parquet"))) == 2
    eventually(lambda: oldest_segment(job, 0) > before, "it has rotated meanwhile")
    end(job, *ranks)

    assert [rank["complete"] for rank in answers["report"]["ranks"]] == [False, False]
    assert all(rank["kernels"]["count"] for rank in answers["report"]["ranks"])
    assert {row["name"] for row in answers["kernels"]["kernels"]} == {"a", "b"}
    assert {event["name"] for event in events if event.get("cat") == "kernel"} == {"a", "b"}
    for early, late in zip(answers["steps"]["ranks"], job.json("steps")["ranks"], strict=True):
        numbers = [step["step"] for step in early["steps"]]
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        assert {step["launches"] for step in early["steps"]} == {30}
        assert numbers[-1] < late["steps"][-1]["step"]


def test_a_rank_is_read_though_all_its_files_were_replaced_before_its_turn(job):
    ranks = rotating_job(job)
    export = job.start_command([GPUSHIM, "export", job.out, "-f", "chrome", "-o", "-"], preload=[])
    export.heard = export.hear()  # and the full pipe holds it in the first rank
    listed = set(job.out.glob("*-rank1-*"))
    eventually(lambda: not any(path.exists() for path in listed), "the second's files are gone")
    events = json.loads(export.finish().stdout)["traceEvents"]
    end(job, *ranks)
    assert len({event["pid"] for event in events if event.get("cat") == "kernel"}) == 2
