"""The progress line, on a pseudo-terminal and with a clock that runs as fast as a test needs."""

import contextlib
import os
import pty
import re
import subprocess
import termios

import pytest

from tests.command.cli import PLAIN, gpushim
from tests.command.traces import training
from tests.paths import BUILD

LINE = re.compile(r"\rgpushim: +(\d+)% analysing ")


@pytest.fixture
def trace(tmp_path):
    return training(tmp_path).write()


def clock(step_ms):
    return os.environ | {
        "LD_PRELOAD": str(BUILD / "command/libclock.so"),
        "CLOCK_STEP_MS": str(step_ms),
    }


def on_terminal(*arguments, step_ms=600, columns=80, stdout=None, status=0):
    """All that the terminal was sent."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    streams = {"stdout": stdout or theirs, "stderr": theirs}
    sent = b""
    with subprocess.Popen([PLAIN, *arguments], env=clock(step_ms), **streams) as command:
        os.close(theirs)
        with contextlib.suppress(OSError):
            while data := os.read(ours, 65536):
                sent += data
    os.close(ours)
    assert command.returncode == status, sent
    return sent.decode()


def left_on_screen(sent):
    lines = []
    for line in sent.split("\n"):
        shown = ""
        for piece in line.split("\r"):
            shown = piece + shown[len(piece) :]
        lines.append(shown.rstrip())
    return lines


@pytest.mark.parametrize("command", ["report", "kernels", "tree", "memory", "verify"])
@pytest.mark.parametrize("form", [[], ["--json"], ["--csv"]])
def test_a_long_read_shows_progress_and_leaves_only_the_answer(trace, command, form):
    slow = on_terminal(command, trace.path, *form)
    quick = on_terminal(command, trace.path, *form, step_ms=0)
    assert LINE.search(slow)
    assert not LINE.search(quick)
    assert left_on_screen(slow) == left_on_screen(quick)


def test_progress_rises_while_the_answer_goes_to_a_file(trace, tmp_path):
    with (tmp_path / "answer").open("w") as answer:
        sent = on_terminal("verify", trace.path, stdout=answer)
    shares = [int(share) for share in LINE.findall(sent)]
    assert shares == sorted(shares)
    assert 0 < shares[0] < shares[-1] <= 100
    assert left_on_screen(sent) == [""]
    assert (tmp_path / "answer").read_text() == gpushim("verify", trace.path).stdout


def test_there_is_none_without_a_terminal(trace):
    assert gpushim("report", trace.path, program=PLAIN, env=clock(600)).stderr == ""


def test_the_line_fits_a_narrow_terminal_and_holds_no_escape(trace, tmp_path):
    path = trace.path.rename(tmp_path / f"\x1b[2J{'é' * 40}.gpushim")
    with (tmp_path / "answer").open("w") as answer:
        sent = on_terminal("verify", path, columns=40, stdout=answer)
    assert LINE.search(sent)
    assert all(len(line) < 40 and line.isascii() for line in sent.split("\r"))
    assert "\x1b" not in sent


def test_an_error_stands_alone_on_its_line(trace):
    sent = on_terminal("kernels", trace.path, "--match", "e", "--one", status=2)
    assert LINE.search(sent)
    said = gpushim("kernels", trace.path, "--match", "e", "--one", status=2).stderr
    assert left_on_screen(sent) == said.split("\n")


def test_an_export_shows_progress_only_on_its_way_to_a_file(trace, tmp_path):
    assert LINE.search(on_terminal("export", trace.path, "-f", "chrome", "-o", tmp_path / "x.json"))
    assert not LINE.search(on_terminal("export", trace.path, "-f", "chrome", "-o", "-"))
