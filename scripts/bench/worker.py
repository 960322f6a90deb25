"""One process of the training job, which waits for its turns. No call waits without a limit."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from scripts.bench import machine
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
    mode: str = "plain"  # one of training.MODES
    peer: bool = False
    record: str = ""  # GPUSHIM_RECORD
    limit: float | None = None  # of its step time over bare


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
    return stack.floor(folder) if variant.loads == "floor" else {}


def _open_pipe(path: Path) -> int:
    """Opened both ways, so that opening never waits for the other side."""
    os.mkfifo(path)
    return os.open(path, os.O_RDWR)


class Worker:
    def __init__(self, variant: Variant, stack: Stack, settings: Variables | None = None) -> None:
        self.variant, self.folder = variant, stack.new_folder(variant.loads)
        self.job_pid: int | None = None
        self.turns_ns: list[list[int]] = []
        self.turn_starts: list[float] = []
        self.kernels: int | None = None
        self.steps_run, self.steps_found, self.step_source = 0, 0, "none"
        variables = ALIKE | _variables(variant, stack, self.folder) | (settings or {})
        busy, others = machine.cpus()
        job = [sys.executable, str(Path(__file__).with_name("training.py")), str(self.folder)]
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

    def await_start(self, deadline: float) -> None:
        self.job_pid = self._reply(deadline)["pid"]

    def take_turn(self, steps: int) -> None:
        self._signal(signal.SIGCONT)
        self.turn_starts.append(time.monotonic())
        os.write(self.requests, f"{steps}\n".encode())
        self.turns_ns.append(self._reply(time.monotonic() + 5 + steps * 0.1)["times_ns"])
        self._signal(signal.SIGSTOP)

    def ask_to_stop(self) -> None:
        self._signal(signal.SIGCONT)
        os.write(self.requests, b"stop\n")

    def await_end(self, deadline: float) -> None:
        reply = self._reply(deadline)
        self.kernels, self.steps_run = reply["kernels"], reply["steps"]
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
