"""Launchers, forks, children, signals, descriptors, threads, and every way of ending."""

import os
import re
import resource
import shlex
import signal
import sys
from pathlib import Path

import pytest

from tests.paths import REPO
from tests.scenarios.harness import DISK, REAL_GPU, SHIM, eventually

EXECS = ["execl", "execlp", "execle", "execv", "execvp", "execvpe", "execve", "fexecve"]
ENDINGS = {
    "return": "",
    "exit from a thread": "threads 1 [ exit 7 ]",
    "_exit": "_exit 7",
    "exec": "exec execv 'exit 7'",
}
NOISE = "background 8 [ launch noise 3 sync usleep 500 ]"


@pytest.mark.gpu
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_each_worker_gets_a_file_and_its_launchers_none(job, method):
    launcher = [sys.executable, str(REPO / "tests/scenarios/jobs/launcher.py"), method]
    job.run_command(["sh", "-c", f"{shlex.join(launcher)}; exit $?"])
    assert len(job.files()) == 4
    found = [(r["rank"], r["kernels"]["count"], r["complete"]) for r in job.ranks()]
    assert found == [(rank, 10 + rank, True) for rank in range(4)]


@pytest.mark.parametrize("child", ["init-fails mark plain x", "_exit 0"])
def test_forks_during_flushing_neither_hang_nor_write(job, child):
    forks = f"repeat 1000 [ launch main 2 fork [ {child} ] ]"
    busy = "background 2 [ launch noise 20 mark plain m sync usleep 1000 ]"
    outcome = job.run(f"init {busy} {forks} join say-counts", flush="1ms", sample="1ms")
    assert len(job.files()) == 1
    report = job.whole_report()
    assert [report["kernels"]["count"]] == outcome.said("kernels")
    assert [report["launches"]["count"]] == outcome.said("launches")
    assert job.kernels()["main"] == 2000
    assert len(outcome.stderr.splitlines()) == 1


def test_a_forked_child_never_waits_for_threads_that_only_its_parent_has(job):
    # Each child would wait 2 s for CUPTI, and all of them for longer than the test does.
    forks = "repeat 100 [ fork [ range hot [ launch-badly a ] ] ]"
    job.run(f"init launch-badly a {forks}", capture="range:hot")
    assert job.whole_report()["windows"] == []


def test_a_child_forked_before_cuda_starts_records_for_itself(job):
    job.run("range outer [ fork [ init launch child 3 ] ] init launch parent 5", run_id="one")
    found = [job.kernels(path=file) for file in job.files()]
    assert sorted(found, key=str) == [{"child": 3}, {"parent": 5}]


@pytest.mark.gpu
@pytest.mark.parametrize("ending", ENDINGS)
def test_many_windows_on_many_threads_then_any_ending(job, ending):
    windows = "repeat 200 [ start launch inside 10 stop launch outside 2 usleep 500 ] sync"
    program = f"init load inside load outside {NOISE} {windows} {ENDINGS[ending]}"
    job.run(program, status=7, capture="profiler-api", SCRIPT_STATUS=7)
    report, kernels = job.whole_report(), job.kernels()
    assert len(report["windows"]) == 200
    assert (kernels["inside"], kernels.get("outside")) == (2000, None)


@pytest.mark.gpu
@pytest.mark.alone
def test_cupti_comes_and_goes_while_threads_keep_launching(job):
    windows = "repeat 20 [ start launch inside 10 stop sleep 450 ]"
    program = f"init load inside {NOISE} {windows} start threads 1 [ exit 7 ]"
    outcome = job.run(program, status=7, capture="profiler-api", log="debug")
    assert len(job.whole_report()["windows"]) == 21
    assert job.kernels()["inside"] == 200
    assert outcome.warnings == []
    detachments = outcome.stderr.count("CUPTI is detached")
    assert detachments >= 10
    # A real driver mostly survives an intrusion, so only the simulated one can be sure of none.
    assert REAL_GPU or (job.events()["detach"], job.events()["intrusion"]) == (detachments, 0)


@pytest.mark.gpu
def test_exit_does_not_wait_for_a_long_kernel(job):
    # A real driver's own exit handler would wait for the kernel, hence _exit.
    seconds = 15 if REAL_GPU else 1000
    job.run(f"init launch a 5 sync spin {seconds * 1000000} _exit 7", status=7)
    assert job.kernels() == {"a": 5, "spin": 1}
    assert job.whole_report()["kernels"]["untimed"] == 1


@pytest.mark.parametrize("ending", ["exit 7", "_exit 7"])
def test_exit_does_not_wait_for_a_dead_disk(job, ending):
    gate = job.folder / "gate"
    gate.touch()
    program = f"init launch a 5 sync {ending}"
    outcome = job.run(program, status=7, preload=[SHIM, DISK], SIM_DISK_GATE=gate)
    assert len(outcome.warnings) == 1
    assert "wrote" not in outcome.stderr


def test_a_signal_handler_may_end_the_process_from_inside_a_hook(job):
    busy = "repeat 99999999 [ mark plain m launch-badly a ]"
    for attempt in range(10):
        job.out = job.folder / f"attempt{attempt}"
        running = job.start(f"init launch a 5 sync exit-on-term 7 say ready {busy}")
        running.expect("ready")
        running.process.terminate()
        running.finish(7)
        assert job.kernels() == {"a": 5}


@pytest.mark.parametrize("ending", ["quick_exit 7"] + [f"exec {name} 'exit 7'" for name in EXECS])
def test_the_trace_is_finished_before_the_process_is_replaced(job, ending):
    job.run(f"init launch a 5 {ending}", status=7)
    assert job.whole_report()["kernels"]["count"] == 5


def test_work_in_an_exit_handler_is_recorded(job):
    job.run("init launch a 5 atexit [ launch late 3 sync ]")
    assert job.kernels() == {"a": 5, "late": 3}


def test_an_exit_handler_that_runs_after_the_shims_can_use_cuda(job):
    job.run("atexit [ launch late 3 start alloc 0 plain 64 sync say done ] init launch a 5")
    assert job.whole_report()["kernels"]["count"] in (5, 8)


@pytest.mark.parametrize(
    "child",
    ["vfork /bin/true", "vfork /absent", "spawn /bin/true", "spawn /absent", "system true"]
    + [f"exec-fails {name}" for name in EXECS],
)
def test_recording_goes_on_after_a_subprocess_or_a_failed_exec(job, child):
    program = f"init launch before 5 repeat 2 [ {child} ] launch after 7 sync wait written"
    running = job.start(program, flush="10ms")
    running.hold("written", lambda: "after" in job.ask("kernels").stdout.decode(), "it is written")
    outcome = running.finish()
    assert job.kernels() == {"before": 5, "after": 7}
    assert job.whole_report()["launches"]["total"] == 12
    assert outcome.warnings == []


@pytest.mark.parametrize("capture", ["all", "watch", "profiler-api"])
def test_the_process_ends_with_the_jobs_last_thread(job, capture):
    program = "init launch a 5 detached [ sleep 200 start launch b 7 stop say done ] pthread_exit"
    assert job.run(program, capture=capture).stdout == "done\n"
    assert job.whole_report()["launches"]["total"] == 12
    assert job.kernels() == {"b": 7}


@pytest.mark.parametrize(
    "program",
    [
        "init launch a 5 pthread_exit",
        "atexit [ pthread_exit ] init launch a 5",
        "atexit [ pthread_exit ] atexit [ pthread_exit ] init launch a 5 pthread_exit",
        "init launch a 5 atexit [ pthread_exit ] pthread_exit",
    ],
    ids=["in main", "after tracing has stopped", "and in late handlers", "and in an early handler"],
)
def test_the_process_ends_when_main_is_the_last_thread_to_exit(job, program):
    job.run(program)
    assert job.whole_report()["kernels"]["count"] == 5


@pytest.mark.parametrize(
    "start",
    [
        pytest.param("block-term init", marks=pytest.mark.gpu, id="blocked before CUDA"),
        pytest.param("init", id="blocked after CUDA"),
    ],
)
def test_a_job_that_waits_for_sigterm_gets_it(job, start):
    running = job.start(f"{start} launch a 5 sync await-term [ wait ready ] say saved exit 7")
    running.expect("ready")
    running.process.terminate()
    job.wait_for_kernels(5)
    running.resume()
    assert running.finish(7).stdout == "ready\nsaved\n"
    assert job.whole_report()["kernels"]["count"] == 5


@pytest.mark.parametrize(
    ("block", "status"), [("", -signal.SIGTERM), ("block-term", 0)], ids=["open", "blocked"]
)
def test_sigterm_ends_handlers_that_follow_the_last_thread(job, block, status):
    running = job.start(f"atexit [ wait ready ] init launch a 5 {block} pthread_exit")
    running.expect("ready")
    running.process.terminate()
    if block:
        running.resume()
    running.finish(status)


def test_a_signal_that_the_last_thread_blocked_does_not_end_the_job(job):
    running = job.start("init launch a 5 detached [ block-term wait ready say done ] pthread_exit")
    running.expect("ready")
    status = Path(f"/proc/{running.process.pid}/status")
    eventually(lambda: "zombie" in status.read_text(), "the main thread has ended")
    running.process.terminate()
    running.resume()
    assert running.finish().stdout == "ready\ndone\n"
    assert job.whole_report()["kernels"]["count"] == 5


def test_a_job_that_does_not_handle_sigterm_dies_of_it(job):
    running = job.start("init launch a 5 sync say ready sleep 1000000")
    running.expect("ready")
    running.process.terminate()
    running.finish(-signal.SIGTERM)


@pytest.mark.gpu
@pytest.mark.parametrize("limit", [0, 6000])
def test_a_file_size_limit_leaves_the_status_unchanged(job, limit):
    program = f"init load a limit-file-size {limit} launch a 20000 sync say done exit 7"
    outcome = job.run(program, status=7)
    assert outcome.stdout == "done\n"
    assert len(outcome.warnings) == 1


@pytest.mark.gpu
@pytest.mark.parametrize("settings", [{}, {"buffer": "plenty"}], ids=["closing line", "warning"])
def test_a_broken_standard_error_leaves_the_status_unchanged(job, settings):
    read_end, write_end = os.pipe()
    os.close(read_end)
    job.run("init launch a 5 sync exit 7", status=7, stderr=write_end, **settings)
    os.close(write_end)
    assert job.whole_report()["launches"]["total"] == 5


@pytest.mark.parametrize("limit", [0, 1 << 20], ids=["warning", "closing line"])
def test_a_standard_error_at_its_size_limit_leaves_the_status_unchanged(job, limit):
    program = f"limit-file-size {limit} init launch a 5 sync exit 7"
    with open(job.folder / "errors", "wb", buffering=0) as errors:
        errors.write(bytes(limit))
        job.run(program, status=7, stderr=errors, SIM_LOG=None)


@pytest.mark.parametrize("started", ["before", "after"])
def test_the_jobs_reused_descriptors_are_neither_written_nor_closed(job, started):
    files = job.folder / "checkpoint"
    files.mkdir()
    work = "during 300 [ launch b 20 sync sleep 1 ] start launch c 9 stop sleep 400"
    program = {
        "before": f"init launch a 5 reuse-descriptors {files} [ {work} ]",
        "after": f"reuse-descriptors {files} [ init {work} ]",
    }[started]
    # The newer CUPTI gives the shim something to warn about.
    job.run(program, flush="1ms", SIM_CUPTI_VERSION=140000, SIM_LOG=None)
    assert {file.read_bytes() for file in files.iterdir()} == {b"<>"}
    assert job.kernels() == {"c": 9}
    assert job.report()["complete"]


def test_where_descriptors_must_be_shared_the_job_may_take_the_traces_own(job):
    taken = "take-descriptor 512 checkpoint [ launch b 7 sync wait written ]"
    running = job.start(f"forbid-unsharing init launch a 5 sync wait open {taken}", flush="50ms")
    running.expect("open")
    job.wait_for_kernels(5)
    assert [Path(f"/proc/{running.process.pid}/fd/512").readlink()] == job.files()
    running.resume()
    running.expect("written")
    job.wait_for_kernels(12)
    running.resume()
    assert running.finish().warnings == []
    assert (job.folder / "checkpoint").read_bytes() == b"<>"
    assert job.whole_report()["kernels"]["count"] == 12


@pytest.mark.parametrize("program", ["close-from 0 init", "init launch a 1 close-from 0"])
def test_recording_goes_on_with_every_descriptor_closed(job, program):
    job.run(f"{program} launch b 5 sync exit 7", status=7, SIM_LOG=None)
    assert job.kernels()["b"] == 5
    assert job.report()["complete"]


def test_a_pipe_that_the_job_closes_is_closed(job):
    running = job.start("init launch a 5 sync close-from 1 sleep 1000000", SIM_LOG=None)
    assert running.hear() == b""
    assert running.process.poll() is None


@pytest.mark.parametrize(
    "first, end, tries",
    [("", "freeze", 8), ("allow-cancel", "cancel", 100)],
    ids=["stopped", "cancelled"],
)
def test_a_thread_that_ends_in_mid_record_costs_only_its_own(job, first, end, tries):
    # The victims hold none of CUDA's locks: their launches are refused at once.
    victims = f"background 2 [ {first} mark plain victim launch-badly a ] usleep 300 {end}"
    work = "sleep 300 launch a 1000 threads 2 [ launch a 500 ] sync-context"
    job.run(f"init load a repeat {tries} [ {victims} ] {work} exit 7", status=7)
    report = job.report()
    assert report["complete"]
    assert (report["launches"]["count"], report["kernels"]["count"]) == (2000, 2000)
    assert report["kernels"]["without_launch"] == 0


EVERYTHING = (
    "init start range r [ launch a 5 copy 64 memset 64 alloc 0 plain 64 free 0 mark wide m ] "
    "capture [ launch a 2 ] replay 1 sync stop"
)


@pytest.mark.parametrize("capture", ["all", "profiler-api"])
@pytest.mark.parametrize("thread", ["cancel-pending", "small-stack"])
def test_hooks_need_no_cancellation_point_and_little_stack(job, thread, capture):
    job.run(f"{thread} [ {EVERYTHING} ]", capture=capture, step_on="sync")
    assert job.whole_report()["kernels"]["count"] == 7


def test_a_small_stack_is_enough_to_exit_on(job):
    job.run("init small-stack [ launch a 5 exit 7 ]", status=7)
    assert job.whole_report()["kernels"]["count"] == 5


def test_thousands_of_short_threads_lose_nothing(job):
    job.run("init load a repeat 500 [ threads 4 [ range r [ launch a 1 ] ] usleep 2000 ]")
    report = job.whole_report()
    assert (report["kernels"]["count"], report["ranges"]["count"]) == (2000, 2000)
    assert report["kernels"]["without_launch"] == 0


def test_workers_that_threads_fork_at_the_same_moment_each_get_a_file(job):
    job.run("repeat 3 [ at-once 8 [ fork [ init launch a 1 sync ] ] ]", run_id="r")
    assert (len(job.files()), job.kernels()) == (24, {"a": 24})


def can_lock_any_amount():
    cap_ipc_lock = 1 << 14
    capabilities = re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[1]
    is_first_namespace = Path("/proc/self/uid_map").read_text().split() == ["0", "0", "4294967295"]
    unlimited = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY
    return unlimited or (is_first_namespace and int(capabilities, 16) & cap_ipc_lock)


def test_a_job_that_locks_its_memory_does_not_lock_all_that_we_reserve(job):
    if not can_lock_any_amount():
        pytest.skip("this user may not lock that much memory")
    outcome = job.run("lock-memory init launch a 9 sync sleep 100 say-status VmRSS")
    assert outcome.said("VmRSS")[0] < 64 << 10
    assert job.kernels() == {"a": 9}


@pytest.mark.parametrize("function", ["execv", "execve", "execl", "execvp"])
def test_an_exec_of_a_missing_file_does_not_wait_for_the_gpu(job, function):
    # Waiting would take a second each time, and outlast the kernel's limit.
    tries = f"repeat 20 [ exec-missing {function} ]"
    job.run(f"init flag pinned await-flag 10000 {tries} set-flag expect-released")
    assert job.kernels() == {"await_flag": 1}
    assert job.whole_report()["kernels"]["untimed"] == 0
