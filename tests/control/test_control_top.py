"""`top`, piped and on a terminal."""

import fcntl
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import termios
from struct import pack

from tests.command.cli import GPUSHIM, refusal
from tests.command.traces import MS, SECOND, Trace
from tests.control.live import IDLE, LOOP, await_status, end, launch, status, tell
from tests.scenarios.harness import MIB, eventually

FRAME = re.compile(r"\033\[H(.*?)\033\[J", re.S)
GIVEN_BACK = "\033[?7h\033[?25h"


class Terminal:
    """`top` in a process group of its own, on a terminal that the test reads."""

    def __init__(self, path, lines=24):
        self.ours, self.its = pty.openpty()
        self.resize(lines)
        self.before, self.heard = self.settings(), ""
        words = [GPUSHIM, "top", path, "--interval", "100ms"]
        ends = dict.fromkeys(["stdin", "stdout", "stderr"], self.its)
        environment = os.environ | {"TERM": "xterm"}
        self.process = subprocess.Popen(words, env=environment, preexec_fn=os.setpgrp, **ends)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.ours)
        os.close(self.its)

    def resize(self, lines):
        fcntl.ioctl(self.its, termios.TIOCSWINSZ, pack("4H", lines, 80, 0, 0))

    def settings(self):
        return termios.tcgetattr(self.its)

    def hear(self):
        while select.select([self.ours], [], [], 0)[0]:
            self.heard += os.read(self.ours, 65536).decode()
        return self.heard

    def frame(self):
        return ["", *FRAME.findall(self.hear())][-1].replace("\033[2K", "").replace("\r", "")

    def shows(self, pattern):
        return eventually(lambda: re.search(pattern, self.frame(), re.M), f"it shows {pattern}")

    def is_given_back(self):
        return self.hear().endswith(GIVEN_BACK) and self.settings() == self.before

    def ends_with(self, status):
        eventually(lambda: self.hear() and self.process.poll() is not None, "it ends")
        assert self.process.returncode == status, self.heard
        eventually(self.is_given_back, "the terminal is as it was")


def test_piped_it_prints_one_plain_screen(job):
    program = LOOP.replace("init", f"init alloc 0 plain {6 * MIB} stage decode")
    ranks = [launch(job, program, RANK=0, WORLD_SIZE=3), launch(job, IDLE, RANK=1)]
    await_status(job, "state", ["running", "idle"])
    text, _ = tell(job, "top")
    steps = status(job, "steps")[0]
    ranks[1].resume()
    end(job, *ranks)
    assert text.replace("\n", "").isprintable() and text.count("Run ") == 1
    row = re.search(r"^ +0 running +([\d,]+) +([\d.]+) decode +6.00 MiB 6.00 MiB  \S", text, re.M)
    assert 10 < int(row[1].replace(",", "")) <= steps
    assert 0 < float(row[2]) <= 100, "each step sleeps for 10 ms"
    assert re.search(r"^ +1 idle +10 +- - +0 B +0 B", text, re.M)
    assert "the first missing is rank 2" in text


def test_it_follows_ranks_that_come_and_go_and_ends_with_the_job(job):
    first = launch(job, RANK=0)
    with Terminal(job.out) as terminal:
        steps = terminal.shows(r"^ +0 running +(\S+)")[1]
        assert not terminal.settings()[3] & termios.ECHO
        terminal.shows(rf"^ +0 running +(?!{steps} )\d")
        second = launch(job, RANK=1)
        job.run("init", run_id="newer")
        terminal.shows("^running +2: ranks 0-1$")
        second.process.send_signal(signal.SIGSTOP)
        terminal.shows("^ +1 silent +- +- -")
        second.process.send_signal(signal.SIGCONT)
        terminal.shows("^running +2")
        terminal.resize(4)
        eventually(lambda: terminal.frame().count("\n") == 3, "it fits the smaller screen")
        end(job, first, second)
        terminal.ends_with(0)
        assert "exited   2: ranks 0-1" in terminal.frame()
    assert not list(job.out.glob("*.request"))


def test_every_way_out_gives_the_terminal_back(job):
    launch(job)
    for number in [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]:
        with Terminal(job.out) as terminal:
            terminal.shows("running")
            terminal.process.send_signal(number)
            terminal.ends_with(-number)
    with Terminal(job.out) as terminal:
        terminal.shows("running")
        terminal.process.send_signal(signal.SIGTSTP)
        eventually(terminal.is_given_back, "it is suspended")
        os.waitid(os.P_PID, terminal.process.pid, os.WSTOPPED)
        terminal.process.send_signal(signal.SIGCONT)
        eventually(lambda: terminal.settings() != terminal.before, "it has the terminal again")
        os.write(terminal.ours, b"q")
        terminal.ends_with(0)
    with Terminal(job.out) as terminal:
        terminal.shows("running")
        shutil.move(job.out, job.folder / "moved")
        terminal.ends_with(2)
        assert "gpushim: error: " in terminal.heard.rsplit("\033[J")[-1]


def test_a_bad_interval_is_refused():
    assert "--interval '1ms': expected a time from 100ms" in refusal("top", "--interval", "1ms")


def answer_for_all(folder, status_of):
    """Stands in for the processes, which a request names in order of rank."""
    request = folder / "r1.request"
    eventually(request.exists, "it asks")
    asked, keys = re.search(r"id=(\d+).* to=(.*),", request.read_text()).groups()
    (folder / "r1.replies").mkdir()
    for rank, key in enumerate(keys.split(",")):
        words = " ".join(f"{name}={value}" for name, value in status_of(rank).items())
        (folder / "r1.replies" / key).write_text(f"status {words}\nack id={asked}\nend\n")


def test_thousands_of_ranks_fit_with_the_odd_ones_first(job):
    traces = [Trace(job.out, rank, host=f"node-{rank // 8}" + "x" * 50) for rank in range(2048)]
    traces[0].lines = [line for trace in traces for line in trace.lines]
    traces[0].write()

    def status_of(rank):
        return {
            "steps": 7 if rank == 1500 else 500,
            "typical_ns": 400 * MS if rank == 77 else 100 * MS,
            "since_step_ns": 60 * SECOND if rank in (3, 4, 5, 1500) else MS,
            "sized": 1,
            "allocated_bytes": 9 << 30 if rank == 2000 else 1 << 30,
            "stalled_ns": 60 * SECOND if rank == 5 else 0,
            "failed": int(rank == 900),
        }

    with Terminal(job.out, lines=17) as terminal:
        answer_for_all(job.out, status_of)
        lines = terminal.shows("^Run").string.splitlines()
    assert max(map(len, lines)) <= 80
    assert lines[:6] == [
        "Run      r1, 2,048 processes; asked every 100 ms; q quits",
        "stalled  1: rank 5",
        "idle     3: ranks 3-4,1500",
        "running  2,044: ranks 0-2,6-1499,1501-2047",
        "Steps/s  median 10, slowest 2.5 (rank 77)",
        "Memory   median 1.00 GiB, most 9.00 GiB (rank 2,000)",
    ]
    assert [line.split()[0] for line in lines[8:-1]] == ["5", "1,500", "3", "4", "900", "77", "0"]
    assert lines[-1].startswith("and 2,041 more")
