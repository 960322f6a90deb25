"""The commands of docs/recipes.md, as they are written there, on the simulated stack. torchrun is
the real one. SLURM, the container tools, the servers and the job itself are stand-ins."""

import re
import shlex
import socket
import sys

import pytest

from tests.packaging.harness import from_archive
from tests.paths import BUILD, REPO
from tests.pytorch.harness import PyTorch
from tests.scenarios.harness import JOBS, Scenario, eventually, traced

PAGE = (REPO / "docs/recipes.md").read_text()
SCRIPT = shlex.quote(str(JOBS / "script"))
STEP = "launch gemm 2 launch update 1 sync step"

SRUN = """
for task in $(seq 0 15); do
    SLURM_STEP_ID=0 SLURM_NTASKS=16 SLURM_PROCID=$task SLURM_LOCALID=$((task % 8)) "$@" &
done
wait
"""
# With no namespaces, a mount is a change to the paths that start with its target.
CONTAINER = """
import os, sys
words, mounts, variables = sys.argv[2:], {}, []
while (flag := words.pop(0)) != "the-image":
    value = flag == "--nv" or words.pop(0)
    if flag in ("-v", "--bind"):
        source, target = value.split(":")[:2]
        assert os.path.isdir(source), source
        mounts[target] = source
    variables += [value] if flag == "-e" else []
def outside(word):
    name, equals, path = word.rpartition("=")
    for target, source in mounts.items():
        if (path + "/").startswith(target + "/"):
            return name + equals + source + path.removeprefix(target)
    return word
os.execvp("env", ["env", *map(outside, variables + words)])
"""
SERVER = """
import subprocess, sys
assert sys.argv[-1] == "2"
program = lambda rank: [{script!r}, *{program!r}.replace("RANK", str(rank)).split()]
sys.exit(sum(worker.wait() for worker in [subprocess.Popen(program(rank)) for rank in (0, 1)]))
"""


def section(title):
    return re.search(rf"^## {title}\n(.*?)(?=^## |\Z)", PAGE, re.M | re.S)[1]


def blocks(title):
    return re.findall(r"^```sh\n(.*?)^```", section(title), re.M | re.S)


def provide(job, name, text, interpreter="/bin/sh"):
    path = job.folder / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!{interpreter}\n{text}\n")
    path.chmod(0o755)


def start(job, commands, **variables):
    path = f"{job.folder / 'bin'}:{BUILD}:/usr/bin:/bin"
    return job.start_command(["sh", "-ec", commands], preload=[], dir=None, PATH=path, **variables)


def follow(job, commands, **variables):
    return start(job, commands, **variables).finish()


def traced_steps(job):
    return {rank["rank"]: traced(rank["steps"]) for rank in job.json("steps")["ranks"]}


@pytest.fixture
def job(tmp_path):
    with Scenario(tmp_path) as scenario:
        scenario.out = tmp_path / "gpushim-out"
        provide(scenario, "python", f"exec {SCRIPT} init repeat ${{STEPS:-110}} [ {STEP} ]")
        yield scenario


def test_under_torchrun_every_worker_traces_the_same_steps(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with PyTorch(tmp_path) as job:
        job.out = tmp_path / "gpushim-out"
        program = f"init nccl-join world 8 $RANK repeat 110 [ all-reduce 1024 {STEP} ]"
        provide(job, "python", f"exec {SCRIPT} {program}")
        provide(job, "torchrun", f'exec {sys.executable} -m torch.distributed.run "$@"')
        place = {"PET_MASTER_ADDR": "127.0.0.1", "PET_MASTER_PORT": port, "TMPDIR": tmp_path}
        follow(job, *blocks("torchrun"), PYTHON_EXEC="python", **place)
        assert traced_steps(job) == {rank: [*range(100, 105)] for rank in range(8)}
        assert len(job.files()) == 8
        (matched,) = job.json("ranks")["collectives"]
        assert (matched["size"], matched["count"], matched["partial"]) == (8, 5, 0)


def test_the_tasks_of_one_srun_are_one_run_in_the_jobs_folder(job):
    batch_script, reading = blocks("SLURM")
    provide(job, "srun", SRUN)
    follow(job, batch_script, SLURM_JOB_ID=77)
    job.out = job.folder / "traces/77"
    assert traced_steps(job) == {rank: [*range(100, 105)] for rank in range(16)}
    assert "No hang" in follow(job, reading, JOB=77).stdout
    assert "gemm" in (job.folder / "report.html").read_text()


@pytest.mark.parametrize(("number", "tool"), [(0, "docker"), (1, "apptainer")])
def test_a_mounted_archive_traces_into_a_folder_outside(job, number, tool):
    provide(job, tool, CONTAINER, sys.executable)
    top = shlex.quote(str(from_archive(job.folder).prefix))
    follow(job, f"top={top}\n{blocks('Containers')[number]}", IMAGE="the-image")
    assert job.kernels() == {"gemm": 220, "update": 110}


@pytest.mark.parametrize(
    ("number", "name", "title"), [(0, "python", "sglang::s"), (1, "vllm", "VLLM::W")]
)
def test_a_running_server_gives_a_timeline_for_each_rank_and_stage(job, number, name, title):
    *launches, asking = blocks("SGLang and vLLM")
    prefill = "copy 4096 repeat 3 [ launch gemm 2 launch attend 1 ] launch sample 1 sync"
    request = f"{prefill} repeat 12 [ replay 1 launch sample 1 sync sleep 2 ]"
    program = f"init title {title}_TPRANK capture [ launch gemv 6 ] until-file done [ {request} ]"
    provide(job, name, SERVER.format(script=str(JOBS / "script"), program=program), sys.executable)
    server = start(job, launches[number], MODEL="a-model", flush="50ms")

    def is_serving():
        return len(re.findall(rb"prefill|decode", job.ask("status", "--csv").stdout)) == 2

    eventually(is_serving, "both workers know their stages")
    follow(job, asking)
    (job.folder / "done").touch()
    server.finish()
    assert job.kernels("--stage", "decode") == {"gemv": 2 * 20 * 6, "sample": 2 * 20}
    assert job.kernels("--stage", "prefill")["gemm"] == 2 * 3 * 6
    names = sorted(path.name.split("-", 1)[1] for path in (job.folder / "timelines").iterdir())
    stages = ("decode", "prefill")
    assert names == [f"TP-{rank}-{stage}.trace.json.gz" for rank in (0, 1) for stage in stages]


def test_sparse_windows_give_the_whole_runs_counts(job):
    follow(job, *blocks("A whole run, cheaply"), STEPS=2100)
    answer = job.json("kernels", "--estimate")
    assert answer["estimate"]["traced_steps"] == 15
    counts = {row["name"]: row["estimate"]["count"] for row in answer["kernels"]}
    assert counts == {"gemm": 4200, "update": 2100}


def test_each_command_in_the_tables_of_other_tools_is_accepted(job):
    tables = section("From torch.profiler") + section("From Nsight")
    commands = re.findall(r"`(gpushim \w[^`]*)`", "".join(re.findall(r"^\|.*", tables, re.M)))
    runs = [f"{command} -- true" for command in commands if command.startswith("gpushim run")]
    readings = [command for command in commands if not command.startswith("gpushim run")]
    assert runs and readings
    program = f"init alloc 0 plain 4096 repeat 5 [ copy 64 {STEP} ]"
    job.run(program, record="+stacks")
    follow(job, "\n".join(runs + readings))
