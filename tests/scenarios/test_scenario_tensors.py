"""The table of live tensors, its totals and its listings, with a stand-in for PyTorch."""

import signal

import pytest

from tests.scenarios.harness import MIB, eventually
from tests.scenarios.listings import (
    ALL,
    END,
    HOST,
    PEAK,
    SEGMENT,
    TRACING,
    Memory,
    framework,
    read,
    run,
    sizes,
    tensor,
)
from tests.scenarios.test_scenario_ledger import alloc
from tests.scenarios.test_scenario_sanitizers import sanitized

ALLOC_CPU = "_ZN3c109alloc_cpuEm"
SEGMENT_STYLES = {"plain": "", "expandable": f"expand-by {2 * MIB}"}
# 14 MiB are allocated at the most, and later 20 reserved.
RISE_AND_FALL = (
    f"{tensor(0, 2)} {tensor(1, 8)} {tensor(2, 4)} drop 1 drop 2 {tensor(3, 6)} drop 3 empty-cache"
)


@pytest.mark.parametrize("style", SEGMENT_STYLES)
@pytest.mark.parametrize("capture", ["all", "watch"])
def test_peaks_are_exact_and_an_emptied_cache_is_seen_without_a_report(job, capture, style):
    memory = run(job, f"init {SEGMENT_STYLES[style]} {RISE_AND_FALL}", capture=capture)
    assert memory.peaks() == memory.peaks(ALL) == (14 * MIB, 20 * MIB)
    last = memory.last_sample()
    assert (last.allocated_bytes, last.reserved_bytes) == (2 * MIB, 2 * MIB)
    assert max(sample.peak_allocated_bytes for sample in memory.memory) == 14 * MIB
    assert len(memory.tensor) == (7 if capture == "all" else 0)


def test_anothers_free_leaves_the_frameworks_reserve_alone(job):
    memory = run(job, f"init {alloc(0, 'plain', 2)} {tensor(0, 8)} drop 0 free 0")
    assert memory.last_sample().reserved_bytes == 8 * MIB


def test_the_peak_of_all_devices_is_that_of_their_sum(job):
    program = f"device 0 {tensor(0, 8)} drop 0 {tensor(0, 2)} device 1 {tensor(1, 7)}"
    memory = run(job, program, SIM_DEVICES=2)
    assert [memory.peaks(device)[0] / MIB for device in (0, 1, ALL)] == [8, 7, 9]
    assert [sizes(memory.listings(PEAK, d)[-1].tensors) for d in (0, 1)] == [[8], [7]]


def test_the_peak_is_listed_with_blocks_that_are_long_gone(job):
    memory = run(job, f"init {tensor(0, 1)} drop 0 {RISE_AND_FALL} {tensor(1, 8)}")
    peak = memory.listings(PEAK)[-1]
    assert (peak.allocated_bytes, peak.unlisted_bytes) == (14 * MIB, 0)
    assert {row.bytes // MIB: bool(row.freed_ns) for row in peak.tensors} == {2: 0, 4: 1, 8: 1}
    assert sizes(peak.cuda) == [1, 2, 4, 8]
    assert all(0 < row.born_ns <= peak.time_ns for row in peak.tensors)
    assert sizes(memory.listings(END)[-1].tensors) == [2, 8]


def test_without_a_framework_the_peak_is_of_cuda_allocations(job):
    program = f"init {alloc(0, 'plain', 2)} {alloc(1, 'async', 8)} free 1 {alloc(2, 'plain', 4)}"
    memory = run(job, program)
    peak = memory.listings(PEAK)[-1]
    assert (sizes(peak.cuda), peak.live_bytes, peak.allocated_bytes) == ([2, 8], 10 * MIB, 0)
    assert memory.tensor_peak == []


def test_each_block_has_the_step_of_its_birth(job):
    steps = " ".join(f"launch a 1 {tensor(n, n + 1)} launch a 1 step" for n in range(5))
    peak = run(job, f"init {steps}", step_on="api").listings(PEAK)[-1]
    assert {row.bytes // MIB: row.born_step for row in peak.tensors} == {n: n for n in range(1, 6)}


def test_a_free_just_after_an_edge_is_in_the_next_step(job):
    program = f"init {tensor(0, 8)} launch a 1 step drop 0 launch a 1 step launch a 1 step"
    steps = run(job, program, step_on="api").step
    assert [(s.peak_allocated_bytes / MIB, s.allocated_bytes / MIB) for s in steps] == [
        (8, 8),
        (8, 0),
        (0, 0),
    ]


def test_a_late_window_starts_from_the_table(job):
    before = f"{tensor(0, 1)} {tensor(1, 2)} sleep 50"
    program = f"init {before} start drop 1 {tensor(2, 4)} drop 2 stop {tensor(3, 8)}"
    memory = run(job, program, capture="profiler-api")
    events = [(r.bytes // MIB, r.freed, r.allocated_bytes // MIB) for r in memory.tensor]
    assert events == [(2, 1, 1), (4, 0, 5), (4, 1, 1)]
    old, new, gone = memory.tensor
    assert (new.born_ns, gone.born_ns) == (0, 0)
    (first,) = (row for row in memory.listings(TRACING)[0].tensors if row.bytes == MIB)
    assert first.born_ns < old.born_ns < old.time_ns - 40_000_000


def test_cpu_tensors_from_before_cuda_count(job):
    program = f"cpu-tensor 0 {3 * MIB} cpu-tensor 1 {5 * MIB} drop 1 init cpu-tensor 2 {MIB}"
    memory = run(job, program)
    assert memory.peaks(HOST) == (8 * MIB, 8 * MIB)
    assert memory.last_sample(HOST).allocated_bytes == 4 * MIB
    assert sizes(memory.listings(PEAK, HOST)[-1].tensors) == [3, 5]


def test_cpu_tensors_alone_start_nothing(job):
    work = "cpu-tensor 0 4096 drop 0"
    program = f"{framework(job)} keep-errno [ {work} ] fork [ {work} ] say-status Threads"
    assert job.run(program).stdout == job.run(program, preload=[]).stdout
    assert not job.out.exists()


def test_a_forked_worker_adds_nothing_to_its_parents_totals(job):
    memory = run(job, f"init cpu-tensor 0 {MIB} fork [ drop 0 cpu-tensor 1 {8 * MIB} ]")
    assert memory.peaks(HOST)[0] == memory.last_sample(HOST).allocated_bytes == MIB


def test_the_cpus_total_is_unknown_once_the_table_is_full(job):
    filling = "repeat 400000 [ cpu-tensor 0 32 ]"
    program = f"{framework(job)} init cpu-tensor 0 64 step {filling} sleep 100 launch a 1 step"
    job.run(program, capture="watch", record="+ops", step_on="api", buffer="128M")
    report = job.report()
    assert (report["lost"], report["lost_by_cause"]["host_tensors"]) == (0, 1)
    assert report["memory"]["peak_host_tensor_bytes"] is None
    host = job.json("memory")["ranks"][0]["devices"][-1]
    assert (host["device"], host["peak_allocated_bytes"], host["held_at_peak"]) == (
        None,
        None,
        False,
    )
    assert job.steps()[-1]["host_bytes"] is None


@pytest.mark.parametrize("settings", [{}, {"capture": "off"}, {"record": "-memory"}], ids=str)
def test_every_call_reaches_the_framework(job, settings):
    work = f"cpu-tensor 0 64 drop 0 {tensor(0, 1)} drop 0 allow 0 tensor-fails 64"
    outcome = job.run(f"{framework(job)} init {work} say-c10-calls", **settings)
    assert outcome.said("c10-calls") == [5]


def test_a_framework_can_be_unloaded_and_loaded_again(job):
    once = f"{framework(job)} cpu-tensor 0 64 drop 0 say-c10-calls unload-framework"
    elsewhere = f"dlopen {job.build}/scenarios/owner.so"
    assert job.run(f"{once} {elsewhere} {once}").said("c10-calls") == [2, 2]


def test_the_hooked_names_stay_out_of_the_global_scope(job):
    program = f"say-found {ALLOC_CPU} {framework(job)} say-found {ALLOC_CPU}"
    assert job.run(program).said("found") == job.run(program, preload=[]).said("found") == [0, 0]


def test_the_peak_survives_sigkill_with_the_devices_figures(job):
    program = f"{framework(job)} init {tensor(0, 2)} {tensor(1, 8)} drop 1 wait ready die"
    running = job.start(program, capture="watch", flush="20ms")
    running.expect("ready")

    def listed():
        try:
            return read(job).listings(PEAK)[-1].process_bytes == (512 + 10) * MIB
        except (ValueError, IndexError, AssertionError):
            return False

    eventually(listed, "the peak is in the file")
    running.resume()
    running.finish(-signal.SIGKILL)
    assert sizes(read(job).listings(PEAK)[-1].tensors) == [2, 8]


def test_a_leak_does_not_list_each_new_peak(job):
    memory = run(job, "init repeat 2000 [ tensor 0 512 usleep 100 ]")
    peaks = memory.listings(PEAK)
    assert len(peaks[-1].tensors) == 2000
    assert len(peaks) <= 2 + (peaks[-1].time_ns - peaks[0].time_ns) / 1e9 + 1


def is_later_segment(path):
    return path.stem.rpartition(".")[2].isdigit()


def test_the_peak_and_a_failure_outlive_their_segment(job):
    early = f"{tensor(0, 2)} {tensor(1, 8)} drop 1 allow {9 * MIB} tensor-fails {12 * MIB}"
    busy = "repeat 40 [ repeat 300 [ tensor 2 512 launch a 1 drop 2 ] sleep 10 ]"
    program = f"{framework(job)} init {early} {busy} wait listed"
    running = job.start(program, capture="all", max_size="64k", flush="5ms")

    # This listing follows a segment's start, so those that are written during the exit have none.
    def listed():
        try:
            later = [Memory(path) for path in job.files() if is_later_segment(path)]
            return any(2 in sizes(each.tensors) for m in later for each in m.listings(SEGMENT))
        except (FileNotFoundError, ValueError, IndexError, AssertionError):
            return False

    running.hold("listed", listed, "a later segment lists the old block")
    running.finish()
    assert all(map(is_later_segment, job.files())), "none was dropped"
    segments = [Memory(path) for path in job.files()]
    for memory in segments:
        (failure,) = memory.failures()
        assert sizes(memory.listing_of(failure).tensors) == [2]
        assert memory.peaks()[0] == 10 * MIB
    assert any(sizes(peak.tensors) == [2, 8] for m in segments for peak in m.listings(PEAK))


@pytest.mark.parametrize("name", ["tsan", "asan"])
def test_threads_allocate_fail_and_trace_at_once(job, name):
    preload = sanitized(job, name)
    churn = f"cpu-tensor 1 64 {tensor(2, 1)} launch a 1 drop 1 drop 2"
    growing = f"repeat 100 [ tensor 0 512 repeat 5 [ {churn} ] tensor-fails {1 << 40} ]"
    windows = "repeat 20 [ start sleep 2 stop sleep 2 ]"
    program = f"init threads 4 [ {growing} ] background 3 [ {churn} usleep 200 ] {windows} join"
    options = {"flush": "5ms", "sample": "1ms", "ASAN_OPTIONS": "detect_leaks=0"}
    memory = run(job, program, preload=preload, capture="profiler-api", **options)
    assert memory.last_sample().allocated_bytes == 400 * 512
    assert memory.last_sample(HOST).allocated_bytes == 0
    peak = memory.listings(PEAK)[-1]
    assert sum(row.bytes for row in peak.tensors) == peak.allocated_bytes == memory.peaks()[0]
