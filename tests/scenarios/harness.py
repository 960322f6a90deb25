"""Runs jobs under the shim, on the simulated stack or (REAL_GPU=1) the real one, and reads their
traces through the command."""

import contextlib
import json
import os
import re
import select
import shlex
import signal
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.paths import BUILD

REAL_GPU = os.environ.get("REAL_GPU") == "1"
JOBS = BUILD / "scenarios"
SHIM = BUILD / "libgpushim.so"
DISK = BUILD / "sim" / "libdisk.so"
MIB = 1 << 20
# Stamps can be told apart if they last a multiple of this many nanoseconds.
STAMP_LIMIT = 100_000

# Only a hang reaches this: nothing here judges speed.
PATIENCE_S = 90

INHERITED_SETTING = re.compile(
    r"(GPUSHIM|SIM|SLURM|OMPI|PMI|PMIX|MPI|TORCHELASTIC|NVTX)_.*|(LOCAL_)?RANK|WORLD_SIZE"
    + ("" if REAL_GPU else "|CUDA_VISIBLE_DEVICES|CUDA_INJECTION64_PATH")
)


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE_S / 3
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return value


def thread_states(pid):
    states = Counter()
    for task in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(OSError):
            states[f"{(task / 'comm').read_text().strip()} in {(task / 'wchan').read_text()}"] += 1
    return dict(states)


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def warnings(self):
        return [line for line in self.stderr.splitlines() if line.startswith("gpushim: warning: ")]

    def said(self, word):
        """The numbers that the job printed after this word."""
        return [int(number) for number in re.findall(rf"^{word} (\d+)$", self.stdout, re.M)]


class Running:
    def __init__(self, process):
        self.process, self.heard, self.position = process, b"", 0
        self.messages = None

    def hear(self):
        ready, _, _ = select.select([self.process.stdout], [], [], PATIENCE_S)
        assert ready, "the job said nothing more"
        return os.read(self.process.stdout.fileno(), 65536)

    def expect(self, word):
        """Waits for the next line that is this word."""
        line = word.encode() + b"\n"
        while (found := self.heard.find(line, self.position)) < 0:
            more = self.hear()
            assert more, f"the job ended before it said {word}: {self.finish(None)}"
            self.heard += more
        self.position = found + len(line)

    def resume(self):
        os.write(self.process.stdin.fileno(), b"\n")

    def hold(self, word, condition, what):
        """Keeps the job at its next `wait WORD` until the condition holds."""
        self.expect(word)
        eventually(condition, what)
        self.resume()

    def wait_for_message(self, text):
        eventually(lambda: text in self.messages.read_text(), f"the shim says: {text}")

    def hold_for_cupti(self, state):
        """Keeps a followed job at `wait recording`, `wait detached` or `wait disabled` until
        CUPTI is that."""

        def reached():
            pattern = r"CUPTI is (recording|detached|disabled|handed)"
            states = re.findall(pattern, self.messages.read_text())
            return ["detached", *states][-1] == state

        self.hold(state, reached, f"CUPTI is {state}")

    def last_words(self):
        """Of a job that is stuck. Python's fault handler answers the signal with its stacks."""
        states = thread_states(self.process.pid)
        self.process.send_signal(signal.SIGABRT)
        try:
            stderr = self.process.communicate(timeout=2)[1]
        except subprocess.TimeoutExpired as still_running:
            stderr = still_running.stderr
        stderr = self.messages.read_bytes() if self.messages else stderr or b""
        return f"threads: {states}\n{stderr.decode(errors='replace')[-1200:]}"

    def finish(self, status=0, patience_s=PATIENCE_S):
        try:
            stdout, stderr = self.process.communicate(timeout=patience_s)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still ran after {patience_s} s; {self.last_words()}") from None
        if self.messages:
            stderr = self.messages.read_bytes()
        texts = (data.decode(errors="replace") for data in (self.heard + stdout, stderr or b""))
        outcome = Outcome(self.process.returncode, *texts)
        assert status is None or outcome.status == status, outcome.stderr
        return outcome

    def stop(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.communicate()


class Scenario:
    """One test's folder, its jobs and their traces. Keyword arguments in capitals are variables
    for the job; those in lower case are settings: `step_on` is GPUSHIM_STEP_ON."""

    def __init__(self, folder, build=BUILD):
        self.folder, self.build, self.started = folder, build, []
        self.out = folder / "out"
        self.log = folder / "sim.log"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for running in self.started:
            running.stop()

    def environment(self, preload, variables):
        result = {k: v for k, v in os.environ.items() if not INHERITED_SETTING.fullmatch(k)}
        preload = [self.build / SHIM.name] if preload is None else preload
        result |= {"LD_PRELOAD": " ".join(map(str, preload)), "GPUSHIM_DIR": self.out}
        if not REAL_GPU:
            result |= {"LD_LIBRARY_PATH": self.build / "sim", "SIM_LOG": self.log}
        for name, value in variables.items():
            result[name if name.isupper() else "GPUSHIM_" + name.upper()] = value
        return {name: str(value) for name, value in result.items() if value is not None}

    def script(self, program):
        words = shlex.split(program) if isinstance(program, str) else program
        return [self.build / "scenarios" / "script", *words]

    def start_command(self, command, preload=None, stderr=subprocess.PIPE, **variables):
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment(preload, variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
        )
        self.started.append(Running(process))
        return self.started[-1]

    def run_command(self, command, status=0, **options):
        return self.start_command(command, **options).finish(status)

    def start(self, program, **options):
        """Starts the `script` job; see script/script.h."""
        return self.start_command(self.script(program), **options)

    def run(self, program, status=0, **options):
        return self.start(program, **options).finish(status)

    def follow(self, program, **options):
        """Starts it so that the shim's messages, debugging ones too, can be read as they come."""
        messages = self.folder / f"messages-{len(self.started)}.log"
        with messages.open("wb") as file:
            running = self.start(program, stderr=file, log="debug", **options)
        running.messages = messages
        return running

    def events(self):
        """What the simulated stack has logged so far."""
        return Counter(self.log.read_text().split() if self.log.exists() else [])

    def wait_for_event(self, event, count=1, unless=None):
        eventually(
            lambda: self.events()[event] >= count or self.events()[unless],
            f"the simulation logs {event}",
        )

    def files(self):
        return sorted(self.out.glob("*.gpushim"))

    def ask(self, command, *options, path=None):
        words = [BUILD / "gpushim", command, path or self.out, *options]
        return subprocess.run(words, capture_output=True, timeout=PATIENCE_S)

    def json(self, command, *options, path=None, status=0):
        done = self.ask(command, "--json", *options, path=path)
        assert done.returncode == status, done.stderr.decode(errors="replace")
        return json.loads(done.stdout)

    def ranks(self, *options, path=None):
        return self.json("report", *options, path=path)["ranks"]

    def report(self, *options, path=None):
        (only,) = self.ranks(*options, path=path)
        return only

    def whole_report(self):
        """The report of the one trace, which must have ended properly and lost nothing."""
        report = self.report()
        assert report["complete"], report["notes"]
        assert report["lost"] == 0, report["lost_by_cause"]
        return report

    def kernels(self, *options, path=None):
        rows = self.json("kernels", *options, path=path)["kernels"]
        return {row["mangled"]: row["count"] for row in rows}

    def steps(self):
        (only,) = self.json("steps")["ranks"]
        return only["steps"]

    def verdict(self, path=None, status=0):
        (only,) = self.json("verify", path=path, status=status)["files"]
        return only

    def step_source(self):
        (only,) = self.json("steps")["ranks"]
        return only["source"]

    def stamps(self, *options):
        """Which of the job's `stamp` kernels the trace holds, counted from 0. Simulation only."""
        events = [event for event in self.timeline(*options) if event.get("cat") == "kernel"]
        return sorted(round(e["dur"] * 1000) % STAMP_LIMIT for e in events if e["name"] == "spin")

    def timeline(self, *options):
        target = self.folder / "timeline.json"
        done = self.ask("export", "-f", "chrome", "-o", target, *options)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return json.loads(target.read_bytes().decode())["traceEvents"]

    def wait_for_trace(self):
        """Until the running job's file says whose it is: a new one is empty for a moment."""

        def is_named():
            done = self.ask("report", "--json")
            return done.returncode == 0 and json.loads(done.stdout)["ranks"][0]["pid"]

        eventually(is_named, "there is a trace")

    def wait_for_kernels(self, count):
        """Until the running job's file holds that many."""

        def arrived():
            done = self.ask("report", "--json")
            ranks = json.loads(done.stdout)["ranks"] if done.returncode == 0 else []
            return ranks and ranks[0]["kernels"]["count"] == count

        eventually(arrived, f"{count} kernels are in the file")


def traced(steps):
    return [step["step"] for step in steps if step["traced"]]


def run_ids(job):
    return [re.match(r"(.*)-rank\d+-", file.name)[1] for file in job.files()]


def window_kernels(report):
    return [window["kernels"] for window in report["windows"]]
