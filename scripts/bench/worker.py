"""One process of the jobs, which waits for its turns. No call waits without a limit."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from scripts.bench import machine
from scripts.bench.jobs import Job
from scripts.bench.results import BenchError
from scripts.bench.stack import Stack, Variables, last_lines

NSYS_OPTIONS = ["profile", "--trace=cuda,nvtx", "--sample=none", "--cpuctxsw=none"]
ALIKE = {
    "PYTHONHASHSEED": "0",
    "PYTHONWARNINGS": "ignore",
    "PYTHONFAULTHANDLER": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


@dataclass(frozen=True)
class Variant:
    name: str
    loads: Literal["nothing", "watch", "all", "floor", "nsys"] = "nothing"
    mode: str = "plain"  # one of player.MODES
    peer: bool = False
    record: str = ""  # GPUSHIM_RECORD
    setting: str = ""  # FLOOR_SETTING
    limit: float | None = None  # of its step time over bare


@dataclass(eq=False)
class Stint:
    """One job in one process. Its times are on the monotonic clock, as a trace's are."""

    variant: Variant
    job: Job
    folder: Path
    begin_ns: int
    end_ns: int = 0
    turns_ns: list[list[int]] = field(default_factory=list)
    turn_starts: list[float] = field(default_factory=list)
    waited_ns: int = 0
    windows_ns: list[list[int]] = field(default_factory=list)  # the steps in and after each
    kernels: int | None = None
    resident_bytes: int = 0
    steps_run: int = 0
    steps_found: int = 0
    step_source: str = "none"


def _launcher(variant: Variant, folder: Path) -> list[str]:
    if variant.loads != "nsys":
        return []
    nsys = machine.find_nsys()
    if not nsys:
        raise BenchError("nsys is neither on PATH nor inside Nsight Compute")
    return [nsys, *NSYS_OPTIONS, f"--output={folder / 'nsys'}"]


def _variables(variant: Variant, stack: Stack, folder: Path) -> Variables:
    if variant.loads in ("watch", "all"):
        return stack.shim(folder, variant.loads) | {"GPUSHIM_RECORD": variant.record}
    if variant.loads == "floor":
        return stack.floor(folder) | {"FLOOR_SETTING": variant.setting}
    return {}


def common_variables(stack: Stack) -> Variables:
    variables = ALIKE | stack.pytorch() | {"BENCH_LIBRARIES": str(stack.build / "bench")}
    paths = [str(Path(__file__).parents[2]), (os.environ | variables).get("PYTHONPATH")]
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return variables | {"BENCH_SIMULATED": "1" if stack.simulated else ""}


def _open_pipe(path: Path) -> int:
    """Opened both ways, so that opening never waits for the other side."""
    os.mkfifo(path)
    return os.open(path, os.O_RDWR)


class Worker:
    def __init__(self, variant: Variant, stack: Stack, settings: Variables | None = None) -> None:
        self.variant, self.folder = variant, stack.new_folder(variant.loads)
        self.job_pid: int | None = None
        self.stints: list[Stint] = []
        variables = (
            common_variables(stack) | _variables(variant, stack, self.folder) | (settings or {})
        )
        busy, others = machine.cpus()
        job = [sys.executable, "-m", "scripts.bench.player", str(self.folder)]
        command = [*_launcher(variant, self.folder), *job, variant.mode, *map(str, [busy, *others])]
        self.requests = _open_pipe(self.folder / "requests")
        self.replies = _open_pipe(self.folder / "replies")
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(
                command,
                env=stack.environment(variables),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=os.setpgrp,
            )

    def _error(self, what: str) -> BenchError:
        log = (self.folder / "log").read_text(errors="replace")
        return BenchError(f"the job {what}: {last_lines(log)}")

    def _reply(self, deadline: float) -> dict[str, Any]:
        line = b""
        while not line.endswith(b"\n"):
            ended = self.process.poll() is not None
            if select.select([self.replies], [], [], 0 if ended else 0.2)[0]:
                line += os.read(self.replies, 1 << 16)
            elif ended:
                raise self._error(f"ended with status {self.process.returncode}")
            elif time.monotonic() > deadline:
                raise self._error("did not answer in time")
        reply: dict[str, Any] = json.loads(line)
        return reply

    def _signal(self, number: signal.Signals) -> None:
        """Between its turns a job is stopped, so that its profiler's threads slow no other
        variant. Not under nsys, which follows its child's state."""
        if self.variant.loads != "nsys":
            self.process.send_signal(number)

    def _ask(self, request: str, deadline: float) -> dict[str, Any]:
        self._signal(signal.SIGCONT)
        os.write(self.requests, f"{request}\n".encode())
        return self._reply(deadline)

    def hold(self) -> None:
        self._signal(signal.SIGSTOP)

    def await_start(self, deadline: float) -> None:
        self.job_pid = self._reply(deadline)["pid"]

    def build(self, job: Job, deadline: float) -> None:
        self.stints.append(Stint(self.variant, job, self.folder, time.monotonic_ns()))
        self._ask(f"build {job.name}", deadline)

    def settle(self, deadline: float) -> None:
        self._ask("settle", deadline)

    def begin(self, job: Job, deadline: float) -> None:
        self.build(job, deadline)
        self.settle(deadline)

    def take_turn(self, steps: int, dropped: int = 0) -> None:
        """`dropped` more steps come first, and their times are not kept."""
        stint, began = self.stints[-1], time.monotonic()
        reply = self._ask(f"steps {dropped + steps}", began + 5 + (dropped + steps) * 0.5)
        self.hold()
        stint.turn_starts.append(began)
        stint.turns_ns.append(reply["times_ns"][dropped:])
        stint.waited_ns += reply["waited_ns"] * steps // (dropped + steps)

    def trace_window(self) -> None:
        self.stints[-1].windows_ns.append(self._ask("window", time.monotonic() + 20)["times_ns"])
        self.hold()

    def end(self, deadline: float) -> None:
        stint, reply = self.stints[-1], self._ask("end", deadline)
        stint.kernels, stint.steps_run = reply["kernels"], reply["steps"]
        stint.resident_bytes, stint.end_ns = reply["resident_bytes"], time.monotonic_ns()
        self.hold()

    def stop(self, deadline: float) -> None:
        self._signal(signal.SIGCONT)
        os.write(self.requests, b"stop\n")
        self.job_pid = None
        # A peer's time to write its files is not measured, and its exit status not judged.
        if self.variant.peer:
            return
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(max(1, deadline - time.monotonic()))
        if self.process.returncode != 0:
            raise self._error(f"did not exit cleanly (status {self.process.returncode})")

    def kill(self) -> None:
        """nsys starts its job outside the process group, and is given a moment to tidy up."""
        if self.process.poll() is None and self.variant.loads == "nsys":
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                if self.job_pid:
                    os.kill(self.job_pid, signal.SIGKILL)
                self.process.wait(2)
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def close(self) -> None:
        self.kill()
        os.close(self.requests)
        os.close(self.replies)
