"""Stalls, pauses and sticky errors of one process, and ranks that wait for each other."""

import signal

import pytest

from tests.scenarios.hangs import await_states, odd, on_file, screen
from tests.scenarios.harness import DISK, REAL_GPU, eventually
from tests.scenarios.test_scenario_sanitizers import sanitized

SPINNING = "init flag pinned launch before 3 sync await-flag 60000"
IN_SYNC = f"{SPINNING} detached [ wait spinning set-flag ] expect-released"
ELSEWHERE = f"{SPINNING} wait spinning set-flag expect-released"


def launched(rank):
    return [call["kernel"] for call in rank["calls"] if call["kernel"]]


@pytest.mark.gpu
@pytest.mark.parametrize("capture", ["watch", "auto"])
@pytest.mark.parametrize(
    ("program", "call"), [(IN_SYNC, "cuStreamSynchronize"), (ELSEWHERE, None)], ids=["sync", "away"]
)
def test_a_spinning_kernel_is_a_hang_until_it_is_released(job, program, call, capture):
    running = job.start(f"{program} launch before 1 sync", hang="500ms", capture=capture)
    running.expect("spinning")
    eventually(lambda: "await_flag" in str(on_file(job)), "the kernel is in a dump")
    await_states(job, "stuck")
    answer = job.json("hang")
    (rank,) = answer["ranks"]
    assert answer["verdict"] == "hang"
    assert (rank["answered"], rank["gpu"], rank["call"]) == (True, "busy", call)
    assert launched(rank) == ["before"] * 3 + ["await_flag"]
    assert screen(job, "report").startswith("HANG no progress for")
    assert job.json("status")["ranks"][0]["state"] == "stalled"
    running.resume()
    assert "with work outstanding" in running.finish().warnings[0]
    after = job.json("hang")
    assert after["verdict"] == "ended"
    assert after["ranks"][0]["pauses"]["longest_ns"] > rank["quiet_ns"] >= 500e6
    assert "that ended. The longest took" in screen(job, "report")


def test_the_dump_outlives_a_kill(job):
    running = job.start(IN_SYNC, hang="100ms", flush="1h")
    await_states(job, "stuck")
    running.stop()
    assert job.json("report")["hang"]["verdict"] == "hang"
    assert "Launched await_flag before before (3 times)" in screen(job, "hang", "--files")


@pytest.mark.parametrize(("status", "verdict"), [(0, "ended"), (3, "hang")])
def test_a_job_that_fails_once_released_had_hung(job, status, verdict):
    running = job.start(f"{IN_SYNC} exit {status}", hang="1s")
    await_states(job, "stuck")
    running.resume()
    running.finish(status)
    assert job.json("hang")["verdict"] == verdict


def test_a_job_that_exits_with_its_kernel_still_spinning_had_hung(job):
    running = job.start(f"{SPINNING} wait spinning _exit 0", hang="100ms", capture="watch")
    await_states(job, "stuck")
    running.resume()
    running.finish()
    assert job.json("hang")["verdict"] == "hang"


@pytest.mark.gpu
def test_an_idle_server_is_no_hang(job):
    running = job.start("init launch serve 5 wait idle launch serve 1 sync", hang="500ms")
    running.expect("idle")
    eventually(lambda: "serve" in str(on_file(job)), "the kernel is in a dump")
    answer = job.json("hang")
    assert (answer["verdict"], answer["odd"], answer["ranks"][0]["gpu"]) == ("idle", [], "idle")
    assert screen(job, "report").startswith("Job ")
    assert job.json("status")["ranks"][0]["state"] != "stalled"
    running.resume()
    assert running.finish().warnings == [] or REAL_GPU  # there, making a context can take as long


def test_a_thread_that_was_cancelled_inside_nccl_is_in_no_call(job):
    splits = "background 1 [ device 0 allow-cancel nccl-use 0 nccl-split 0 0 ]"
    program = f"init nccl-join id 2 0 {splits} wait splitting cancel wait idle"
    running = job.start(program, hang="100ms", capture="watch", TMPDIR=job.folder)
    job.run("init nccl-join id 2 1 nccl-split 0 1", preload=[], TMPDIR=job.folder)
    running.expect("splitting")
    await_states(job, "stuck")
    running.resume()
    running.expect("idle")
    await_states(job, "idle")


def test_a_job_at_work_is_no_hang_and_has_no_pauses(job):
    running = job.start("init until-file over [ launch a 1 sync usleep 2000 ]")
    job.wait_for_trace()
    assert job.json("hang")["verdict"] == "running"
    (job.folder / "over").touch()
    running.finish()
    answer = job.json("hang")
    assert (answer["verdict"], answer["pauses"]) == ("ended", 0)


def test_with_the_watch_off_a_stall_shows_only_when_asked(job):
    running = job.start(f"{SPINNING} sleep 2100 wait spinning", hang="off")
    running.expect("spinning")
    assert on_file(job)["verdict"] == "unknown"
    assert job.json("hang")["verdict"] == "stalled"


@pytest.mark.gpu
def test_a_capture_is_left_alone(job):
    program = "init load a capture [ launch a 2 wait capturing launch a 1 ] replay 2 sync"
    running = job.start(program, hang="100ms", capture="all")
    running.expect("capturing")
    eventually(lambda: "state unknown" in str(on_file(job)), "a dump is made during the capture")
    assert job.json("hang")["ranks"][0]["gpu"] is None
    running.resume()
    running.finish()
    assert job.kernels() == {"a": 6}


def test_a_driver_that_blocks_the_probe_holds_up_nothing_else(job):
    gate = job.folder / "gate"
    gate.touch()
    program = "init launch a 1 sync wait resting launch a 1 capture [ launch a 1 ] replay 1 sync"
    running = job.start(program, hang="500ms", capture="watch", SIM_DRIVER_GATE=gate)
    eventually(lambda: "driver that does not answer" in str(on_file(job)), "the probe is given up")
    assert job.json("hang")["ranks"][0]["answered"]
    running.resume()
    running.finish()
    assert job.whole_report()["launches"]["total"] == 3


def test_a_probe_that_was_held_up_spoils_no_capture_begun_meanwhile(job):
    gate = job.folder / "gate"
    gate.touch()
    program = (
        "init launch a 1 sync wait resting capture [ launch a 1 wait capturing ] replay 1 sync"
    )
    running = job.start(program, hang="500ms", capture="watch", SIM_EVENT_GATE=gate)
    running.expect("resting")
    eventually(lambda: "driver that does not answer" in str(on_file(job)), "the probe is given up")
    running.resume()
    running.expect("capturing")
    gate.unlink()
    eventually(lambda: "state unknown" in str(job.json("hang")), "the probe is back")
    running.resume()
    running.finish()
    assert job.whole_report()["launches"]["total"] == 2


def test_a_dump_is_repeated_when_its_segment_is_dropped(job):
    busy = "during 700 [ repeat 300 [ mark plain m ] usleep 1000 ]"
    settings = {"capture": "all", "max_size": "64k", "flush": "10ms", "hang": "100ms"}
    running = job.start(f"{SPINNING} wait spinning {busy} wait rotated", **settings)
    await_states(job, "stuck")
    first = job.files()[0]
    running.resume()
    running.expect("rotated")
    assert not first.exists()
    assert launched(await_states(job, "stuck")["ranks"][0])[-1] == "await_flag"


@pytest.mark.gpu
@pytest.mark.parametrize("capture", ["watch", "auto"])
@pytest.mark.parametrize(
    ("how", "call"), [("sync", "cuStreamSynchronize"), ("poll", "cuStreamQuery")]
)
def test_an_illegal_address_is_in_the_file_before_the_job_can_die(job, how, call, capture):
    program = f"init launch before 2 sync stray meet-fault {how} die"
    job.run(program, status=-signal.SIGKILL, capture=capture)
    answer = on_file(job)
    (rank,) = answer["ranks"]
    assert (answer["verdict"], odd(answer)) == ("crash", [("failed", [0])])
    assert (rank["error"], rank["call"]) == ({"status": 700, "meaning": "illegal address"}, call)
    assert launched(rank) == ["before", "before", "stray_store"]
    text = screen(job, "report")
    assert text.startswith("CRASH ")
    assert f"(illegal address), returned by {call}" in text
    assert "Launched stray_store" in text


def test_an_error_that_the_job_has_not_met_is_found_when_it_idles(job):
    job.start("init stray wait idle", hang="100ms", capture="watch")
    assert "no call of the job's" in await_states(job, "failed")["ranks"][0]["why"]


def test_an_ordinary_error_is_no_crash(job):
    job.run("init launch-badly a launch a 1 sync")
    assert job.json("hang")["verdict"] == "ended"


def test_a_stuck_disk_holds_a_failing_job_only_briefly(job):
    gate = job.folder / "gate"
    gate.touch()
    preload = [job.build / "libgpushim.so", DISK]
    job.run("init stray meet-fault sync die", -signal.SIGKILL, preload=preload, SIM_DISK_GATE=gate)


@pytest.mark.parametrize("name", ["tsan", "asan"])
def test_dumps_beside_threads_that_come_and_go(job, name):
    work = "launch a 3 sync capture [ launch a 1 ] sleep 300"
    program = (
        f"init load a until-file over [ threads 3 [ launch a 9 sync ] {work} spin 500000 sync ]"
    )
    settings = {"hang": "10ms", "flush": "50ms", "capture": "watch"}
    running = job.start(
        f"{program} stray meet-fault sync", preload=sanitized(job, name), **settings
    )
    eventually(lambda: (on_file(job) or {}).get("pauses"), "there has been a pause")
    for _ in range(3):
        assert job.json("hang")["ranks"][0]["answered"]
    (job.folder / "over").touch()
    running.finish()
    assert job.json("hang")["verdict"] == "crash"
