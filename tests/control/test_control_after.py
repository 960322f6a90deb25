"""GPUSHIM_THEN and GPUSHIM_EXPORT."""

import gzip
import json
import pickle
import shutil
import sys
from pathlib import Path

import pytest

from tests.control.live import as_pid_1
from tests.scenarios.harness import SHIM, eventually

TEN_STEPS = "init repeat 10 [ launch a 3 sync ]"
UNTIL_DONE = "until [ -e done ]; do sleep 0.05; done"
LOOP = "init until-file end [ launch a 3 sync sleep 5 ]"


def lines(path, count=1):
    eventually(lambda: path.exists() and path.read_text().count("\n") >= count, f"{path} is there")
    return path.read_text().splitlines()


def exported_kernels(path):
    eventually(path.exists, f"{path.name} is exported")
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    return sum(event.get("cat") == "kernel" for event in events)


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        try:
            for child in listing.read_text().split():
                found += [child, *descendants(child)]
        except OSError:
            continue
    return found


def end(job, running):
    (job.folder / "end").touch()
    return running.finish()


def wait_for_notice(job, words):
    eventually(lambda: words.encode() in job.ask("report", "--json").stdout, f"it says {words}")


def test_the_command_finds_its_window_in_the_file_whatever_the_path(job):
    job.out = job.folder / "a b'\"$(touch spliced);*"
    then = f'{SHIM.with_name("gpushim")} kernels "$GPUSHIM_FILE" --json >part; mv part seen'
    running = job.start(f"{TEN_STEPS} wait paused", step_on="sync", steps="4+2", then=then)
    eventually((job.folder / "seen").exists, "the command has run")
    assert [row["count"] for row in json.loads((job.folder / "seen").read_text())["kernels"]] == [6]
    running.resume()
    assert running.finish().warnings == []
    assert not (job.folder / "spliced").exists()


def test_the_command_runs_once_a_window_and_outlives_the_job(job):
    then = f'{UNTIL_DONE}; echo "$GPUSHIM_FILE" >>log'
    job.run(f"{TEN_STEPS} chdir /", step_on="sync", steps="1,4,7-", then=then)
    assert not (job.folder / "log").exists()
    (job.folder / "done").touch()
    assert lines(job.folder / "log", 3) == [str(job.files()[0])] * 3


def test_the_command_inherits_nothing_that_it_should_not(job):
    then = "env >env; ls -l /proc/$$/fd/ | cat >fds; exec grep ^Sig /proc/self/status >signals"
    command = [sys.executable, Path(__file__).with_name("parent.py")]
    preload = [SHIM, "libm.so.6"]
    running = job.start_command(command, preload=preload, time="+100ms", then=then, KEPT="a b")
    masks = dict(line.split(":\t") for line in lines(job.folder / "signals", 5))
    running.finish()
    assert int(masks["SigBlk"], 16) == int(masks["SigIgn"], 16) == 0
    variables = lines(job.folder / "env")
    assert {"KEPT=a b", "LD_PRELOAD=libm.so.6"} <= set(variables)
    assert [line for line in variables if line.startswith("NVTX_")] == []
    targets = [line.split(" -> ")[1] for line in lines(job.folder / "fds") if " -> " in line]
    assert [target for target in targets if not target.startswith("pipe:")] == ["/dev/null"] * 3


@pytest.mark.parametrize("role", ["plain", "subreaper", "pid 1"])
def test_the_job_sees_no_child_and_is_left_no_zombie(job, role):
    wrapper = as_pid_1() if role == "pid 1" else []
    command = [*wrapper, sys.executable, Path(__file__).with_name("parent.py"), role]
    orphan = f"( ({UNTIL_DONE}; echo >>ended) & ); echo >>started"
    running = job.start_command(command, time="+100ms", then=orphan)
    lines(job.folder / "started")
    assert len(descendants(running.process.pid)) > bool(wrapper)
    running.resume()
    running.expect("looked")
    (job.folder / "done").touch()
    lines(job.folder / "ended")
    eventually(lambda: len(descendants(running.process.pid)) == bool(wrapper), "all are reaped")
    running.resume()
    running.expect("looked")
    outcome = running.finish()
    assert (outcome.said("pid") == [1]) == bool(wrapper)
    assert outcome.said("waitable") == outcome.said("signalled") == [0, 0]


def test_nothing_keeps_the_memory_of_a_killed_job(job):
    running = job.start(LOOP, time="+100ms", then=f"echo >started; {UNTIL_DONE}; echo >ended")
    lines(job.folder / "started")
    keeper = Path("/proc") / descendants(running.process.pid)[0]
    assert (keeper / "comm").read_text() == "gpushim/keeper\n"
    running.stop()

    def is_gone():
        try:
            return not (keeper / "maps").read_text()
        except OSError:
            return True

    eventually(is_gone, "the keeper has let go")
    (job.folder / "done").touch()
    lines(job.folder / "ended")


def test_commands_that_hang_are_bounded_and_the_queue_is_kept_at_exit(job):
    then = f"echo >>started; {UNTIL_DONE}"
    running = job.start(LOOP, step_on="sync", steps="0+1/2", then=then)
    wait_for_notice(job, "some are passed over")
    assert len(lines(job.folder / "started", 4)) == 4
    assert sum("passed over" in line for line in end(job, running).warnings) == 1
    (job.folder / "done").touch()
    assert len(lines(job.folder / "started", 4 + 64)) == 4 + 64


def test_a_command_that_fails_gets_one_warning(job):
    running = job.start(LOOP, step_on="sync", steps="0+1/20", then="echo >>log; exit 3")
    lines(job.folder / "log", 3)
    wait_for_notice(job, "GPUSHIM_THEN")
    (warning,) = end(job, running).warnings
    assert "GPUSHIM_THEN failed with status 3" in warning


def test_each_window_and_the_whole_trace_are_exported(job):
    settings = {"prefix": "p", "run_id": "r", "RANK": 2, "export": "chrome"}
    job.run(TEN_STEPS, step_on="sync", steps="1,4+2", **settings)
    first, second = (window["number"] for window in job.report()["windows"])
    assert exported_kernels(job.out / f"p-r-{first}-TP-2.trace.json.gz") == 3
    assert exported_kernels(job.out / f"p-r-{second}-TP-2.trace.json.gz") == 6
    assert exported_kernels(job.out / "p-r-TP-2.trace.json.gz") == 9
    assert len(list(job.out.iterdir())) == 4


def test_a_snapshot_and_a_page_are_exported_too(job):
    settings = {"step_on": "sync", "steps": "2+3", "run_id": "r", "export": "chrome,snapshot,html"}
    program = "init alloc 0 plain 1048576 repeat 10 [ alloc 1 plain 512 launch a 3 sync free 1 ]"
    assert job.run(program, **settings).warnings == []
    (window,) = job.report()["windows"]
    pages = [job.out / f"r{tag}-TP-0.html" for tag in (f"-{window['number']}", "")]
    eventually(lambda: all(map(Path.exists, pages)), "the pages are written")
    for page in pages:
        assert page.read_text().lower().startswith("<!doctype html")
        assert exported_kernels(page.with_suffix(".trace.json.gz")) == 9
        (events,) = pickle.loads(page.with_suffix(".pickle").read_bytes())["device_traces"]
        assert [event["size"] for event in events if event["action"] == "alloc"].count(512) == 3
    assert len(list(job.out.iterdir())) == 7


def test_a_label_used_twice_replaces_no_export(job):
    running = job.start(LOOP, step_on="sync", capture="watch", run_id="r", export="chrome")
    job.wait_for_trace()
    assert job.ask("start", "--steps", "+1", "--label", "x", "--wait").returncode == 0
    assert exported_kernels(job.out / "r-x-TP-0.trace.json.gz") == 3
    assert job.ask("start", "--steps", "+2", "--label", "x", "--wait").returncode == 0
    (second,) = eventually(lambda: list(job.out.glob("r-x-*-TP-0.*")), "it is exported")
    assert exported_kernels(second) == 6
    assert exported_kernels(job.out / "r-x-TP-0.trace.json.gz") == 3
    end(job, running)
    exported_kernels(job.out / "r-TP-0.trace.json.gz")


@pytest.mark.parametrize(
    ("has_command", "words"), [(False, "needs the gpushim command"), (True, "EXPORT failed")]
)
def test_an_export_that_cannot_be_made_gets_one_warning(job, has_command, words):
    for name in ("lib", "bin"):
        (job.folder / name).mkdir()
    shim = shutil.copy(SHIM, job.folder / "lib")
    if has_command:
        shutil.copy("/bin/false", job.folder / "bin" / "gpushim")
    running = job.start(LOOP, preload=[shim], step_on="sync", steps="1,3", export="chrome")
    wait_for_notice(job, words)
    (warning,) = end(job, running).warnings
    assert words in warning


def test_pid_1_warns_that_its_exit_ends_the_commands(job):
    command = [*as_pid_1(), *job.script(TEN_STEPS)]
    (warning,) = job.run_command(command, capture="all", then=UNTIL_DONE).warnings
    assert "pid 1" in warning


def test_a_program_that_the_job_becomes_inherits_no_child(job):
    program = "init until-file started [ sleep 5 ] exec execv 'echo became; read line'"
    running = job.start(program, time="+100ms", then=f"echo >started; {UNTIL_DONE}; echo >ended")
    running.expect("became")
    assert descendants(running.process.pid) == []
    (job.folder / "done").touch()
    lines(job.folder / "ended")
