"""Python frames, from real interpreters, against those interpreters' own tracebacks."""

import json
from pathlib import Path

import pytest

from tests.paths import BUILD
from tests.stacks.harness import CUT, DEPTH_LIMIT, NATIVE, PROGRAMS, PYTHON, calls_of

VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]
PROBES = Path(__file__).with_name("probes.py")


def interpreter(version):
    path = BUILD / "stacks/pythons" / version / "bin/python"
    if version == "system":
        path = Path("/usr/bin/python3")
    if not path.exists():
        pytest.skip(f"there is no {path}; `make test` installs Pythons if micromamba is at hand")
    return path


def run(job, *command, case="everything", **variables):
    options = {"record": "+stacks", "capture": "all", "PYTHONDONTWRITEBYTECODE": 1, **variables}
    outcome = job.run_command([*command, PROBES, case], **options)
    return outcome, {call.amount: call for call in calls_of(job.out)}


def words_of(call):
    return [f.function if f.language == PYTHON else Path(f.object).name for f in call.frames]


def check_everything(job, outcome, calls):
    expected = json.loads(outcome.stdout)
    assert len(calls) == len(expected) > 200
    for number, (label, stack) in enumerate(expected, 1):
        call = calls[number]
        if label == "too deep":
            assert call.frames[0].language == CUT
            assert len(call.frames) == DEPTH_LIMIT + 1
            assert len(call.python()) > DEPTH_LIMIT - 10
            stack = stack[-len(call.python()) :]
        else:
            assert CUT not in [frame.language for frame in call.frames], label
        assert call.python() == stack, label
        assert [call.site.file, call.site.line, call.site.function] == stack[-1]
        if label == "callback":
            words = words_of(call)
            assert "libc.so.6" in words[words.index("sort_in_c") : words.index("compare")]
            assert words[words.index("compare") + 1] == "probe"
            assert words[-1].startswith("libffi")
        if label == "deep through C":
            assert words_of(call).count("through_c") == 101
            assert not [word for word in words_of(call) if word.startswith(("python", "libpython"))]
    assert outcome.warnings == []
    job.whole_report()


@pytest.mark.parametrize("version", [*VERSIONS, "system"])
def test_frames_agree_with_pythons_own_traceback(job, version):
    check_everything(job, *run(job, interpreter(version)))


@pytest.mark.parametrize("version", ["3.10", "3.12"])
def test_a_shared_libpython_is_read_and_its_host_keeps_its_frames(job, version):
    home = interpreter(version).parent.parent
    library = home / f"lib/libpython{version}.so.1.0"
    outcome, calls = run(job, PROGRAMS / "embed", library, PYTHONHOME=home)
    check_everything(job, outcome, calls)
    assert calls[1].functions("embed") == ["_start", "main"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_daemon_threads_frames_are_left_alone_once_python_begins_to_end(job, version):
    _, calls = run(job, interpreter(version), case="daemon")
    running, ending, main = (calls[number].python() for number in (1, 2, 3))
    assert [name for _, _, name in running[-2:]] == ["daemon", "probe"]
    assert ending == []
    assert [name for _, _, name in main] == ["<lambda>", "probe"]


def test_an_exit_by_a_signal_s_handler_is_not_swallowed(job):
    run(job, interpreter("3.11"), case="signal", status=3)


@pytest.mark.parametrize("version", ["3.9", "3.13t"])
def test_another_python_gets_native_frames_and_one_warning(job, version):
    outcome, calls = run(job, interpreter(version))
    (warning,) = outcome.warnings
    assert f"only native frames: those of this Python ({version.rstrip('t')}." in warning
    assert {frame.language for frame in calls[1].frames} == {NATIVE}
    assert "Py_BytesMain" in [frame.function for frame in calls[1].frames]
