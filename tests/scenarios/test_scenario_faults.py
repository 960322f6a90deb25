"""Bad disks, a bad CUPTI and bad settings: the job runs on, and the trace says what is missing."""

import shutil
from pathlib import Path

import pytest

from tests.paths import BUILD
from tests.scenarios.harness import DISK, JOBS, MIB, SHIM

WORK = "init launch a 1000 sync say done exit 7"
LONG_WORK = "init repeat 100 [ launch a 300 sync sleep 1 ] say done exit 7"
CUPTI = BUILD / "sim" / "libcupti.so.13"
CUPTI_CALLS = [
    "cuptiGetVersion",
    "cuptiSubscribe",
    "cuptiEnableCallback",
    "cuptiActivityRegisterTimestampCallback",
    "cuptiActivityRegisterCallbacks",
    "cuptiActivityEnable",
    "cuptiActivityDisable",
    "cuptiActivityFlushAll",
    "cuptiActivityGetNextRecord",
    "cuptiActivityGetNumDroppedRecords",
    "cuptiUnsubscribe",
    "cuptiFinalize",
]


def only_warning(outcome):
    """The job did its work, and the shim said one thing."""
    assert outcome.stdout.endswith("done\n")
    (warning,) = outcome.warnings
    return warning


def recorded_warnings(report):
    return [notice["text"] for notice in report["notices"] if notice["level"] == "warning"]


def test_a_read_only_folder_gets_one_warning(job):
    job.out.mkdir(0o555)
    warning = only_warning(job.run(f"drop-privileges {WORK}", status=7))
    assert str(job.out) in warning and "Permission denied" in warning
    assert job.files() == []


def test_a_folder_that_is_a_file_gets_one_warning(job):
    job.out.write_text("mine")
    assert str(job.out) in only_warning(job.run(WORK, status=7))
    assert job.out.read_text() == "mine"


@pytest.mark.parametrize("capacity", [0, 20, 30000])
def test_a_full_disk_gets_one_warning(job, capacity):
    disk = {"preload": [SHIM, DISK], "SIM_DISK_CAPACITY": capacity}
    assert "space" in only_warning(job.run(LONG_WORK, status=7, flush="5ms", **disk))
    if capacity > 1000:
        report = job.report()
        assert not report["complete"] and 0 < report["kernels"]["count"] < 30000


def test_writing_stops_before_the_disk_is_full(job):
    mark = job.folder / "refused"
    disk = {"SIM_DISK_FREE": 60000, "SIM_DISK_CAPACITY": 60000, "SIM_DISK_MARK": mark}
    only_warning(job.run(LONG_WORK, status=7, preload=[SHIM, DISK], **disk))
    assert not mark.exists()


def test_short_writes_lose_nothing(job):
    job.run(WORK, status=7, preload=[SHIM, DISK], SIM_DISK_SHORT=7)
    assert job.whole_report()["kernels"]["count"] == 1000


@pytest.mark.parametrize("good_calls", [0, 1])
@pytest.mark.parametrize("function", CUPTI_CALLS)
def test_a_failing_cupti_call_gets_one_warning(job, function, good_calls):
    window = "start launch a 100 sync stop wait paused"
    faults = {"SIM_CUPTI_FAIL": function, "SIM_CUPTI_FAIL_AFTER": good_calls}
    program = f"init repeat 2 [ {window} ] {window} say done exit 7"
    running = job.start(program, capture="profiler-api", **faults)
    for number in (1, 2, 3):
        running.expect("paused")
        if number < 3:
            job.wait_for_event("detach", number, unless="fault")
        running.resume()
    outcome = running.finish(7)
    report = job.report()
    assert report["complete"] and report["launches"]["total"] == 300
    if job.events()["fault"]:
        assert function in only_warning(outcome)
        assert len(recorded_warnings(report)) == 1
    else:
        assert good_calls and outcome.warnings == []


def test_a_blocked_disk_never_holds_the_job_and_every_loss_is_counted(job):
    gate, mark = job.folder / "gate", job.folder / "mark"
    program = f"init wait started until-file {mark} [ launch a 1 sleep 1 ]"
    program += " threads 2 [ launch a 300000 sync ] say-counts wait done"
    disk = {"preload": [SHIM, DISK], "SIM_DISK_GATE": gate, "SIM_DISK_MARK": mark}
    running = job.start(program, buffer="1M", flush="5ms", step_on="api", SIM_KERNEL_NS=0, **disk)
    running.expect("started")
    gate.touch()
    running.resume()
    running.expect("done")
    gate.unlink()
    running.resume()
    assert_accounted(job, running.finish(), other_records=20)


def assert_accounted(job, outcome, other_records):
    """At most `other_records` of the job's host records are not of launches that ran."""
    report, verdict = job.report(), job.verdict()
    lost, (launches,), (kernels,) = (
        report["lost_by_cause"],
        outcome.said("launches"),
        outcome.said("kernels"),
    )
    assert report["lost"] == verdict["lost"] == sum(lost.values()) - lost["step_events"] > 0
    assert verdict["produced"] == verdict["written"] + verdict["lost"]
    assert report["kernels"]["count"] + lost["gpu_ring"] + lost["cupti"] == kernels
    assert report["launches"]["total"] == launches
    assert 0 <= report["launches"]["count"] + lost["host_ring"] - launches <= other_records
    assert len(outcome.warnings) == 1
    assert f"{report['lost']:,}" in job.ask("report").stdout.decode()


def test_a_slow_disk_and_a_tiny_buffer_count_every_loss(job):
    program = "init capture [ launch a 100 ] threads 3 [ launch b 100000 ] replay 3000 say-counts"
    disk = {"preload": [SHIM, DISK], "SIM_DISK_DELAY_MS": 20}
    outcome = job.run(program, buffer="256k", step_on="api", SIM_KERNEL_NS=0, **disk)
    assert_accounted(job, outcome, other_records=120)


def test_graph_bursts_do_not_crowd_out_host_records(job):
    gate = job.folder / "gate"
    gate.touch()
    program = "init capture [ launch a 1000 ] replay 1500 sleep 800 launch b 100 sync wait done"
    disk = {"preload": [SHIM, DISK], "SIM_DISK_GATE": gate}
    running = job.start(program, buffer="1M", SIM_KERNEL_NS=300, **disk)
    running.expect("done")
    gate.unlink()
    running.resume()
    running.finish()
    report = job.report()
    assert report["lost"] == 1_500_100 - report["kernels"]["count"] > 0
    assert (report["launches"]["count"], report["lost_by_cause"]["host_ring"]) == (1600, 0)


@pytest.mark.timeout(400)
def test_memory_is_flat_over_a_hundred_million_events(job):
    peak = "sync say-status VmHWM"
    program = f"init capture [ launch a 1000 ] replay 20000 {peak} replay 80000 {peak}"
    pace = {"SIM_KERNEL_NS": 0, "SIM_CUPTI_BACKLOG": 10}
    outcome = job.start(program, capture="all", max_size="1M", **pace).finish(patience_s=360)
    early_bytes, late_bytes = (1024 * kib for kib in outcome.said("VmHWM"))
    assert late_bytes - early_bytes < 16 * MIB and late_bytes < 80 * MIB
    verdict = job.verdict()
    assert verdict["produced"] == verdict["written"] + verdict["lost"] >= 100_000_000


def test_records_that_cupti_drops_are_counted(job):
    job.run(WORK, status=7, SIM_CUPTI_DROP=10)
    report = job.report()
    assert (report["kernels"]["count"], report["lost_by_cause"]["cupti"]) == (900, 100)


@pytest.mark.parametrize("fault", ["SIM_CUPTI_ZERO", "SIM_CUPTI_REVERSE"])
def test_bad_timestamps_are_counted_and_kept_out_of_statistics(job, fault):
    job.run("init repeat 100 [ spin 20 ] sync", **{fault: 10})
    report, (row,) = job.whole_report(), job.json("kernels")["kernels"]
    assert [report["kernels"][key] for key in ("count", "untimed")] == [100, 10]
    assert report["kernels"]["total_ns"] == report["gpu"]["busy_ns"] == 90 * 20000
    assert [row[key] for key in ("count", "min_ns", "mean_ns", "max_ns")] == [100, *[20000] * 3]
    assert any(note.startswith("10 ") for note in report["notes"])


def test_a_stepped_wall_clock_changes_nothing(job):
    step = job.folder / "step"
    window = "start repeat 10 [ spin 100 sync ] stop"
    program = f"init say-time at {window} wait first {window} wait second {window} say-time at"
    machine = {"preload": [SHIM, JOBS / "machine.so"], "MACHINE_STEP": step}
    running = job.start(program, capture="profiler-api", step_on="sync", **machine)
    for number, (word, move_clock) in enumerate([("first", step.touch), ("second", step.unlink)]):
        running.expect(word)
        move_clock()
        job.wait_for_kernels(10 * (number + 1))
        running.resume()
    start_ns, end_ns = running.finish().said("at")
    report = job.whole_report()
    kernels = report["kernels"]
    assert (kernels["total_ns"], kernels["untimed"], kernels["before_launch"]) == (3000000, 0, 0)
    assert 3000000 <= report["gpu"]["span_ns"] <= end_ns - start_ns
    assert all(100000 <= step["duration_ns"] <= end_ns - report["start_ns"] for step in job.steps())


def assert_host_only(job, outcome, word):
    report = job.report()
    assert word in only_warning(outcome)
    assert any(word in text for text in recorded_warnings(report))
    assert report["complete"] and report["launches"]["count"] == 1000
    assert not report["kernels"]["count"]


def test_a_missing_cupti_is_named(job):
    assert_host_only(job, job.run(WORK, status=7, cupti="/absent/libcupti.so"), "/absent/")


def test_a_library_that_is_not_cupti_is_named(job):
    assert_host_only(job, job.run(WORK, status=7, cupti=JOBS / "machine.so"), "machine.so")


def test_an_old_cupti_is_named(job):
    assert_host_only(job, job.run(WORK, status=7, SIM_CUPTI_VERSION=12), str(CUPTI))


def test_launches_without_kernel_records_raise_a_warning(job):
    assert_host_only(job, job.run(WORK, status=7, SIM_CUPTI_SILENT=1), "CUPTI")


def test_a_newer_cupti_is_named_and_its_longer_records_are_read(job):
    job.run(WORK, status=7, SIM_CUPTI_VERSION=140000)
    assert any("140000" in notice["text"] for notice in job.whole_report()["notices"])
    assert job.kernels() == {"a": 1000}


def test_the_copy_of_cupti_that_the_job_loaded_is_the_one_used(job):
    copy = shutil.copy(CUPTI, job.folder / "libcupti.so.12")
    running = job.start(f"dlopen {copy} init launch a 5 sync wait ready")
    running.expect("ready")
    assert str(CUPTI) not in Path(f"/proc/{running.process.pid}/maps").read_text()
    running.resume()
    running.finish()
    assert job.kernels() == {"a": 5}


def test_two_copies_of_cupti_are_named(job):
    copy = shutil.copy(CUPTI, job.folder / "libcupti.so.12")
    job.run(f"dlopen {CUPTI} dlopen {copy} {WORK}", status=7)
    assert any(str(copy) in notice["text"] for notice in job.whole_report()["notices"])
    assert job.kernels() == {"a": 1000}


@pytest.mark.parametrize(
    "name, value",
    [
        ("CAPTURE", "everything"),
        ("CAPTURE", "range:"),
        ("STEPS", "14-10"),
        ("TIME", "30"),
        ("STEP_ON", "kernel"),
        ("RANKS", "some"),
        ("RECORD", "gpu,sound"),
        ("BUFFER", "16X"),
        ("MAX_SIZE", "-1"),
        ("FLUSH", "0"),
        ("SAMPLE", "soon"),
        ("LOG", "loud"),
        ("RUN_ID", "../up"),
    ],
)
def test_a_bad_value_is_named_once_and_the_shim_only_watches(job, name, value):
    outcome = job.run(WORK, status=7, **{f"GPUSHIM_{name}": value})
    assert f"GPUSHIM_{name}={value}" in only_warning(outcome)
    report = job.whole_report()
    assert (report["windows"], report["launches"]["total"]) == ([], 1000)


def test_a_misspelt_setting_gets_a_suggestion_and_stops_nothing(job):
    assert "GPUSHIM_CAPTURE?" in only_warning(job.run(WORK, status=7, captrue="watch"))
    assert job.kernels() == {"a": 1000}


def test_a_bad_value_is_not_repeated_by_every_process_of_a_launch(job):
    command = ["sh", "-c", f"true; /bin/true; {JOBS / 'script'} {WORK}; exit $?"]
    only_warning(job.run_command(command, status=7, steps="many"))


def test_a_buffer_that_cannot_be_had_gets_one_warning(job):
    assert "GPUSHIM_BUFFER" in only_warning(job.run(WORK, status=7, buffer="4000000G"))


@pytest.mark.parametrize("level, lines", [("quiet", 0), ("warn", 1), ("info", 2)])
def test_the_log_level_decides_what_is_printed_but_not_what_is_kept(job, level, lines):
    outcome = job.run(WORK, status=7, log=level, SIM_CUPTI_SILENT=1)
    assert len(outcome.stderr.splitlines()) == lines
    assert len(recorded_warnings(job.report())) == 1
