"""Threads and windows under ThreadSanitizer, and a bit of everything under ASan and UBSan.
A finding changes the job's status."""

import subprocess

import pytest

from tests.paths import BUILD
from tests.scenarios.collectives import run_ranks
from tests.scenarios.harness import MIB, window_kernels
from tests.scenarios.test_scenario_ledger import HOST_KINDS, OWNED_KINDS, UNOWNED_KINDS
from tests.scenarios.test_scenario_profilers import their_session

BUSY = (
    "range r [ launch noise 3 copy 64 alloc 0 plain 4096 free 0 ] "
    "begin 0 plain s mark registered m end 0 plain sync usleep 1000"
)


def sanitized(job, name):
    """Points the job at that build, and gives the preloads: the sanitiser's must come first."""
    job.build = BUILD / name
    needed = subprocess.run(["ldd", job.build / "libgpushim.so"], capture_output=True, text=True)
    runtimes = [word for word in needed.stdout.split() if f"/lib{name}.so" in word]
    assert runtimes, f"the shim in {job.build} is not sanitised"
    return [*runtimes, job.build / "libgpushim.so"]


@pytest.mark.parametrize("name", ["tsan", "asan"])
def test_windows_open_and_close_under_busy_threads(job, name):
    windows = "repeat 50 [ start launch inside 10 stop usleep 500 ]"
    program = f"init background 4 [ {BUSY} ] repeat 2 [ {windows} wait paused ] join"
    settings = {"capture": "profiler-api", "flush": "5ms", "sample": "1ms"}
    running = job.start(program, preload=sanitized(job, name), **settings)
    for number in (1, 2):
        running.expect("paused")
        job.wait_for_event("detach", number)
        running.resume()
    running.finish()
    assert len(job.whole_report()["windows"]) == 100
    assert job.kernels()["inside"] == 1000


@pytest.mark.parametrize(
    "settings",
    [
        {"step_on": "sync", "steps": "5+5/20"},
        {"step_on": "kernel:noise", "capture": "range:r"},
        {"step_on": "nvtx:m", "time": "0s+20ms/50ms"},
    ],
    ids=["steps", "ranges", "time"],
)
def test_many_threads_make_edges_at_once(job, settings):
    # NVTX's header sets itself up without locks, so one thread goes first.
    program = f"init mark plain first threads 6 [ repeat 100 [ {BUSY} ] ]"
    job.run(program, preload=sanitized(job, "tsan"), flush="5ms", sample="1ms", **settings)
    report, steps = job.whole_report(), job.steps()
    assert report["launches"]["total"] == 1800
    assert sum(window_kernels(report)) == report["launches"]["count"] > 0
    assert [step["step"] for step in steps] == list(range(len(steps))) != []


@pytest.mark.parametrize("name", ["tsan", "asan"])
def test_steps_and_stages_are_found_and_cut_beside_busy_threads(job, name):
    loaders = "background 2 [ copy 64 alloc 0 plain 4096 free 0 usleep 500 ]"
    steps = " ".join(
        f"range 'step[{mode} bs=1]' [ stamp 100 launch a 3 sync ]"
        for mode in ("EXTEND", "DECODE", "DECODE")
    )
    program = f"init mark plain first {loaders} repeat 40 [ {steps} ] join"
    settings = {"steps": "100+2", "stages": "prefill:2,decode:3", "flush": "5ms"}
    job.run(program, preload=sanitized(job, name), **settings)
    assert job.stamps() == [0, 1, 2, 3, 4, 100, 101]


@pytest.mark.parametrize("name", ["tsan", "asan"])
def test_cupti_changes_hands_under_busy_threads(job, name):
    session = their_session("subscribes", "dlsym", "launch theirs 10")
    turn = f"wait recording launch ours 10 sync {session}"
    program = f"init mark plain first background 2 [ {BUSY} ] repeat 3 [ {turn} ] join"
    running = job.follow(program, preload=sanitized(job, name), capture="all", flush="5ms")
    for _ in range(3):
        running.hold_for_cupti("recording")
    assert min(running.finish().said("their-kernels")) >= 10
    assert (job.kernels()["ours"], len(job.whole_report()["gaps"])) == (30, 3)


@pytest.mark.parametrize("name", ["tsan", "asan"])
def test_full_rings_are_shared_and_recycled(job, name):
    burst = "capture [ launch a 50 ] replay 100 launch b 3000 sync"
    program = f"init load a load b repeat 5 [ threads 6 [ launch b 3000 ] {burst} ] say-counts"
    options = {"buffer": "256k", "max_size": "1M", "SIM_KERNEL_NS": 0}
    outcome = job.run(program, preload=sanitized(job, name), **options)
    verdict = job.verdict()
    assert verdict["produced"] == verdict["written"] + verdict["lost"]
    assert [job.report()["launches"]["total"]] == outcome.said("launches")


def test_exit_while_threads_are_recording(job):
    program = f"init background 4 [ {BUSY} ] launch a 100 sync threads 1 [ exit 7 ]"
    job.run(program, status=7, preload=sanitized(job, "tsan"))
    assert job.kernels()["a"] == 100


def test_every_kind_of_record_is_made_within_bounds(job):
    kinds = OWNED_KINDS + UNOWNED_KINDS + HOST_KINDS
    memory = " ".join(f"alloc 0 {kind} {2 * MIB} free 0" for kind in kinds)
    mapped = f"alloc 0 virtual {2 * MIB} map 0 0 free 0 unmap 0 {2 * MIB}"
    long = "x" * 70000
    labels = f"range {long} [ mark wide é€😀 mark registered {long} begin 1 domain open ]"
    deep = "repeat 300 [ push plain deep ] repeat 301 [ pop plain ]"
    work = f"launch {long} 2 copy 64 memset 64 capture [ launch a 5 ] replay 3 sync-event unload"
    children = "fork [ init-fails _exit 0 ] exec-fails execvp"
    program = f"init {memory} {mapped} {labels} {deep} {work} {children} reset init launch b 1"
    faults = {"SIM_CUPTI_ZERO": 7, "SIM_CUPTI_REVERSE": 5, "SIM_CUPTI_VERSION": 140000}
    job.run(program, preload=sanitized(job, "asan"), step_on="kernel:*x", sample="1ms", **faults)
    assert job.kernels() == {long: 2, "a": 15, "b": 1}
    assert job.report()["memory"]["live_at_exit_bytes"] == 0


@pytest.mark.parametrize("name", ["tsan", "asan"])
def test_ranks_meet_and_learn_who_they_are(job, name):
    def program(rank):
        pair = f"group [ repeat 20 [ send 1 {1 - rank} receive 1 {1 - rank} ] ]"
        work = f"repeat 50 [ all-reduce 8 {pair} sync ]"
        return f"init nccl-join world 2 {rank} title VLLM::W_TP{rank} nccl-split 0 0 {work}"

    options = {"preload": sanitized(job, name), "flush": "5ms", "ranks": 0, "launcher": False}
    for rank in run_ranks(job, 2, program, **options):
        assert rank.totals() == {2: (50, 1000, 1000, 9600)}
