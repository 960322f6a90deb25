"""Real launchers: one file for each process that used the GPU, and none for the others."""

import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.gpu.harness import free_port, module, program

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(180)]

FILE_NAME = re.compile(r"(?P<run>.+?)-rank(?P<rank>\d+)-(?P<host>.+)-(?P<pid>\d+)\.gpushim")
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "PRTE_MCA_oob_tcp_if_include": "lo",
    # All ranks are local, but Open MPI 4 stops if it finds no program that would reach others.
    "OMPI_MCA_plm_rsh_agent": "false",
}


def letters(name):
    """Whatever else a host's name holds may be replaced in a file's name."""
    return re.sub(r"[^A-Za-z0-9]", "", name)


def checked_processes(job, figure, label, count):
    """The report's processes, once their files' names are seen to agree with their contents."""
    job.wait()
    names = sorted(path.name for path in job.traces.glob("*.gpushim"))
    figure(f"files: {label}: {len(names)} of {count}" + (f", {names}" if count == 2 else ""))
    assert len(names) == count, names
    parts = {name: FILE_NAME.fullmatch(name) for name in names}
    assert all(parts.values()), names
    assert len({part["run"] for part in parts.values()}) == 1, f"several run ids: {names}"
    processes = job.ranks()
    assert len(processes) == count
    for process in processes:
        (file,) = process["files"]
        expected = {key: str(process[key]) for key in ("run", "rank", "host", "pid")}
        assert parts[Path(file).name].groupdict() == expected
        assert letters(process["host"]) == letters(socket.gethostname())
    return processes


def kernels_by(key, processes):
    return {process[key]: process["kernels"]["count"] for process in processes}


@pytest.mark.framework
def test_torchrun_gives_one_file_a_rank(jobs, figure):
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    job = jobs.shimmed(module("torch.distributed.run", *options, "-m", "tests.gpu.jobs.workers"))
    processes = checked_processes(job, figure, "torchrun", 2)
    assert kernels_by("rank", processes) == {0: 10, 1: 20}
    assert kernels_by("pid", processes) == {row["pid"]: row["kernels"] for row in job.results()}


def test_mpirun_gives_one_file_a_rank(jobs, figure):
    if not shutil.which("mpirun"):
        pytest.skip("mpirun is not on PATH: install Open MPI or MPICH")
    version = subprocess.run(["mpirun", "--version"], capture_output=True, text=True, timeout=30)
    if "HYDRA" in version.stdout:
        options = ["-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo"]
    else:
        options = ["--oversubscribe", "--bind-to", "none"]
    command = ["mpirun", *options, "-n", "2", *program("static-legacy", "rank")]
    job = jobs.shimmed(command, variables=OPEN_MPI)
    assert kernels_by("rank", checked_processes(job, figure, "mpirun", 2)) == {0: 10, 1: 20}
    assert sorted(row["rank_work"] for row in job.results()) == [10, 20]


@pytest.mark.framework
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_pytorch_workers_give_one_file_each(jobs, figure, method):
    job = jobs.shimmed(module("tests.gpu.jobs.workers", method))
    processes = checked_processes(job, figure, f"PyTorch workers by {method}", 4)
    assert sorted(row["kernels"] for row in job.results()) == [10, 20, 30, 40]
    assert kernels_by("pid", processes) == {row["pid"]: row["kernels"] for row in job.results()}
