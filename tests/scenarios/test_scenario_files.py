"""File names, ranks, run ids, segments, and files that are cut or damaged."""

import os
import re
import shlex
import signal

import pytest

from tests.scenarios.harness import JOBS, MIB, SHIM, run_ids

WORK = "init launch a 5 sync"
MACHINE = [SHIM, JOBS / "machine.so"]
SCRIPT = f"{shlex.quote(str(JOBS / 'script'))} {WORK}"
RANK_VARIABLES = {
    "torchrun": ("RANK", "LOCAL_RANK"),
    "open mpi": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"),
    "mpich": ("PMI_RANK", "MPI_LOCALRANKID"),
    "slurm": ("SLURM_PROCID", "SLURM_LOCALID"),
}
by_ssh_and_srun = pytest.mark.parametrize(
    "slurm", [{}, {"SLURM_STEP_ID": 0, "SLURM_NTASKS": 2}], ids=["ssh", "srun"]
)


def test_a_file_is_named_for_its_prefix_run_rank_host_and_process(job):
    running = job.start(WORK, preload=MACHINE, prefix="p", run_id="r1", RANK=3, MACHINE_HOST="n7")
    running.finish()
    pid = running.process.pid
    assert [file.name for file in job.files()] == [f"p-r1-rank3-n7-{pid}.gpushim"]
    report = job.whole_report()
    assert [report[key] for key in ("run", "rank", "host", "pid")] == ["r1", 3, "n7", pid]


def test_an_odd_host_name_stays_inside_the_folder(job):
    job.run(WORK, preload=MACHINE, MACHINE_HOST="../up/\x1b[2J x")
    (file,) = job.files()
    assert file.name.isprintable()


def test_the_folder_is_fixed_at_the_start(job):
    (job.folder / "elsewhere").mkdir()
    job.run(f"chdir elsewhere {WORK}", dir=None)
    job.run(f"chdir elsewhere {WORK}", dir="deep/er")
    for folder in ("gpushim-out", "deep/er"):
        assert job.kernels(path=job.folder / folder) == {"a": 5}


@pytest.mark.parametrize("launcher", RANK_VARIABLES)
def test_each_launchers_variables_give_the_rank(job, launcher):
    rank, local_rank = RANK_VARIABLES[launcher]
    for number in (4, 5):
        job.run(WORK, run_id="r", ranks="local0", **{rank: number, local_rank: number - 4})
    assert [(r["rank"], r["launches"]["count"]) for r in job.ranks()] == [(4, 5), (5, None)]


@pytest.mark.parametrize("launcher", ["torchrun", "open mpi", "mpich"])
def test_slurms_rank_gives_way_to_an_inner_launchers(job, launcher):
    job.run(WORK, SLURM_PROCID=1, **{RANK_VARIABLES[launcher][0]: 6})
    assert job.report()["rank"] == 6


@pytest.mark.parametrize("value", ["", "first", "-1", "3x", "9" * 30])
def test_a_rank_that_is_no_number_is_passed_over(job, value):
    job.run(WORK, RANK=value, SLURM_PROCID=2)
    assert job.report()["rank"] == 2


def test_ranks_that_are_not_chosen_only_watch(job):
    for rank in range(5):
        program = "init start launch a 5 sync stop"
        job.run(program, run_id="r", ranks="0,3-4", step_on="sync", RANK=rank)
    assert [len(r["windows"]) > 0 for r in job.ranks()] == [True, False, False, True, True]
    assert [r["launches"]["total"] for r in job.ranks()] == [5] * 5
    assert job.events()["attach"] == 3


def test_the_workers_of_one_launch_share_a_run(job):
    launcher = f"for r in 0 1 2; do RANK=$r {SCRIPT} & done; wait"
    job.run_command(["sh", "-c", launcher])
    job.run_command(["sh", "-c", launcher])
    assert sorted(map(run_ids(job).count, set(run_ids(job)))) == [3, 3]
    assert [r["rank"] for r in job.ranks()] == [0, 1, 2]


def test_two_commands_of_a_preloaded_shell_are_two_runs(job):
    job.run_command(["sh", "-c", f"{SCRIPT}; {SCRIPT} launch newer 1; true"])
    assert len(set(run_ids(job))) == 2
    assert job.kernels() == {"a": 5, "newer": 1}


def test_the_steps_of_one_slurm_allocation_are_separate_runs(job):
    for step in (0, 1):
        for rank in (0, 1):
            slurm = {"SLURM_JOB_ID": 77, "SLURM_STEP_ID": step, "SLURM_PROCID": rank}
            job.run_command(["sh", "-c", f"{SCRIPT}; true"], SLURM_NTASKS=2, **slurm)
    assert sorted(map(run_ids(job).count, set(run_ids(job)))) == [2, 2]


@pytest.mark.parametrize("step", [0, 4294967290], ids=["srun", "interactive"])
def test_jobs_that_a_shell_runs_in_one_slurm_step_are_separate_runs(job, step):
    slurm = {"SLURM_JOB_ID": 77, "SLURM_STEP_ID": step, "SLURM_PROCID": 0, "SLURM_NTASKS": 2}
    job.run_command(["sh", "-c", f"{SCRIPT}; {SCRIPT}; true"], **slurm)
    assert len(set(run_ids(job))) == 2


@pytest.mark.parametrize("new_port", [False, True], ids=["same port", "new port"])
@by_ssh_and_srun
def test_each_restart_is_one_run_though_only_the_host_that_failed_counts_it(job, slurm, new_port):
    torchrun = {"WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 1, "TORCHELASTIC_MAX_RESTARTS": 3} | slurm
    for attempt, counts in enumerate([(0, 0), (1, 0), (1, 1)]):
        for rank, count in enumerate(counts):
            own = {"RANK": rank, "MACHINE_HOST": f"n{rank}", "TORCHELASTIC_RESTART_COUNT": count}
            program = f"init launch attempt{attempt} 1 sync"
            job.run(program, preload=MACHINE, MASTER_PORT=9 + attempt * new_port, **own, **torchrun)
        assert [list(job.kernels("--ranks", str(rank))) for rank in (0, 1)] == [
            [f"attempt{attempt}"]
        ] * 2
    assert sorted(map(run_ids(job).count, set(run_ids(job)))) == [2, 2, 2]


@by_ssh_and_srun
def test_each_restart_on_one_host_is_a_run(job, slurm):
    torchrun = {"WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2, "TORCHELASTIC_MAX_RESTARTS": 3} | slurm
    for count, rank in [(0, 0), (1, 1), (1, 0)]:
        job.run(WORK, RANK=rank, TORCHELASTIC_RESTART_COUNT=count, **torchrun)
    assert sorted(map(run_ids(job).count, set(run_ids(job)))) == [1, 2]


def test_helpers_that_a_rank_starts_one_after_another_are_in_its_run(job):
    await_file = 'until [ -e "$GPUSHIM_DIR"/*-$PPID.gpushim ]; do sleep 0.02; done'
    program = [*WORK.split(), "system", await_file, "system", SCRIPT, "system", SCRIPT]
    for _ in range(2):
        job.run(program, RANK=0, WORLD_SIZE=2, MASTER_PORT=9)
    assert sorted(map(run_ids(job).count, set(run_ids(job)))) == [3, 3]


def test_a_helper_may_use_cuda_before_its_rank_does(job):
    job.run(["system", SCRIPT, *WORK.split()], RANK=0, WORLD_SIZE=2, MASTER_PORT=9)
    assert (len(job.files()), len(set(run_ids(job)))) == (2, 1)


@pytest.mark.parametrize(("flush", "runs"), [("500ms", 2), ("10m", 1)])
def test_a_file_may_be_as_old_as_the_flush_period_and_still_be_of_our_run(job, flush, runs):
    job.run(WORK, RANK=0, WORLD_SIZE=2, MASTER_PORT=9, flush=flush)
    (file,) = job.files()
    os.utime(file, (file.stat().st_mtime - 120,) * 2)
    job.run(WORK, RANK=1, WORLD_SIZE=2, MASTER_PORT=9, flush=flush)
    assert len(set(run_ids(job))) == runs


def test_an_old_file_with_the_pid_of_an_ancestor_is_of_another_run(job):
    job.run(WORK, RANK=0, WORLD_SIZE=2, MASTER_PORT=9)
    (file,) = job.files()
    os.utime(file, (0, 0))
    file.rename(file.with_name(re.sub(r"\d+(?=\.gpushim)", str(os.getpid()), file.name)))
    job.run(WORK, RANK=0, WORLD_SIZE=2, MASTER_PORT=9)
    assert len(set(run_ids(job))) == 2


@pytest.mark.parametrize("second_host", ["one", "two"], ids=["restart", "two hosts"])
@pytest.mark.parametrize("rank", [0, None])
def test_the_same_run_rank_and_pid_overwrite_nothing(job, second_host, rank):
    # exec keeps the pid.
    again = f"MACHINE_HOST={second_host} exec {SCRIPT} launch second 2"
    program = [*WORK.split(), "exec", "execv", again]
    job.run(program, preload=MACHINE, run_id="r", RANK=rank, MACHINE_HOST="one")
    assert len(job.files()) == 2
    ranks = job.ranks()
    assert len({r["pid"] for r in ranks}) == 1
    assert sorted((r["kernels"]["count"], r["complete"]) for r in ranks) == [(5, True), (7, True)]


def trace_steps(job, count, before="", after=""):
    """About 1 KB of trace a step, at a pace that loses nothing."""
    program = f"init {before} repeat {count} [ launch a 400 sync usleep 500 ] {after}"
    job.run(program, capture="all", max_size="1M", step_on="sync", SIM_KERNEL_NS=300)


def test_a_long_trace_stays_under_its_size_and_keeps_its_newest_part(job):
    trace_steps(job, 2000, before="alloc 0 plain 4096 launch old 1", after="launch new 9")
    assert len(job.files()) > 1
    assert MIB / 2 < sum(file.stat().st_size for file in job.files()) <= MIB
    kernels, report, verdict = job.kernels(), job.report(), job.verdict()
    assert (kernels.get("old"), kernels["new"]) == (None, 9)
    assert report["dropped_segments"] > 0 and not report["complete"]
    assert report["memory"]["live_at_exit_bytes"] == 4096
    assert (verdict["damaged_chunks"], verdict["cut"]) == (0, False)
    assert verdict["produced"] == verdict["written"] + verdict["lost"]


def test_segments_read_as_one_trace(job):
    trace_steps(job, 250)
    assert len(job.files()) > 1
    report = job.whole_report()
    assert (report["kernels"]["count"], report["kernels"]["without_launch"]) == (100000, 0)
    assert len(job.steps()) == 250


def record_batches(job, count):
    """A running job whose batches of 100 kernels have reached the file one by one."""
    batches = " ".join(f"launch batch{index} 100 sync wait flushed" for index in range(count))
    running = job.start(f"init {batches}", flush="20ms")
    for index in range(count):
        if index:
            running.resume()
        running.expect("flushed")
        job.wait_for_kernels(100 * (index + 1))
    return running


def finished_trace(job, count):
    running = record_batches(job, count)
    running.resume()
    running.finish()
    (file,) = job.files()
    return file.read_bytes(), job.folder / file.name


@pytest.mark.gpu
def test_sigkill_leaves_all_that_was_flushed_marked_incomplete(job):
    running = record_batches(job, 3)
    running.process.kill()
    running.finish(-signal.SIGKILL)
    report = job.report()
    assert not report["complete"] and report["notes"]
    assert job.kernels() == {f"batch{index}": 100 for index in range(3)}
    assert job.verdict(status=1)["damaged_chunks"] == 0


@pytest.mark.gpu
@pytest.mark.parametrize("pause_us", [200, 50_000], ids=["full buffers", "no full buffer"])
def test_sigkill_of_a_busy_job_costs_only_its_last_moments(job, pause_us):
    # The job has by then run for 40 flush periods since the kernels that must be there.
    busy = f"launch late 10 sync usleep {pause_us}"
    program = f"init launch early 500 during 2000 [ {busy} ] say ready repeat 99999999 [ {busy} ]"
    running = job.start(program, flush="50ms")
    running.expect("ready")
    running.process.kill()
    running.finish(-signal.SIGKILL)
    assert not job.report()["complete"]
    assert job.kernels()["early"] == 500 and job.kernels()["late"] > 0


@pytest.mark.gpu
def test_a_file_cut_anywhere_reads_up_to_the_cut(job):
    data, copy = finished_trace(job, 4)
    counts = []
    for size in sorted(
        {*range(40, len(data), len(data) // 150), *range(len(data) - 30, len(data))}
    ):
        copy.write_bytes(data[:size])
        report = job.report(path=copy)
        assert not report["complete"], size
        counts.append(report["kernels"]["count"] or 0)
    assert counts == sorted(counts)
    assert {0, 100, 200, 300, 400} <= set(counts)


@pytest.mark.gpu
def test_one_damaged_byte_costs_at_most_its_chunk(job):
    data, copy = finished_trace(job, 4)
    totals = set()
    for offset in range(40, len(data), len(data) // 70):
        copy.write_bytes(data[:offset] + bytes([data[offset] ^ 0x55]) + data[offset + 1 :])
        assert job.verdict(path=copy, status=1)["damaged_chunks"] == 1, offset
        kernels = job.kernels(path=copy)
        assert set(kernels) <= {f"batch{index}" for index in range(4)}, offset
        totals.add(sum(kernels.values()))
    assert 300 <= min(totals) < max(totals) == 400
