"""The build and the CUDA stack, real or simulated, that a part runs on."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scripts.bench.results import BenchError

Variables = dict[str, str]


def last_lines(text: str) -> str:
    return " | ".join(text.strip().splitlines()[-3:])[-400:]


def run_for_json(
    command: list[str], environment: Variables | None, limit_s: float, log: Path | None = None
) -> dict[str, Any]:
    name = " ".join([Path(command[0]).name, *command[1:2]])
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, errors="replace", timeout=limit_s
        )
    except subprocess.TimeoutExpired:
        raise BenchError(f"{name} still ran after {limit_s:.0f} s") from None
    if log:
        log.write_text(done.stderr)
    if done.returncode != 0:
        raise BenchError(f"{name} ended with status {done.returncode}: {last_lines(done.stderr)}")
    answer: dict[str, Any] = json.loads(done.stdout)
    return answer


@dataclass(frozen=True)
class Stack:
    build: Path
    scratch: Path
    simulated: bool

    def new_folder(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.scratch))

    def environment(self, added: Variables) -> Variables:
        kept = {key: value for key, value in os.environ.items() if not key.startswith("GPUSHIM_")}
        if self.simulated:
            folders = [str(self.build / "sim"), kept.get("LD_LIBRARY_PATH", "")]
            kept["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
        return kept | added

    def has_simulated_pytorch(self) -> bool:
        return (self.build / "sim/pytorch/site/torch").exists()

    def pytorch(self) -> Variables:
        """What a PyTorch job needs on this stack."""
        pytorch = self.build / "sim/pytorch"
        simulated = {
            "LD_LIBRARY_PATH": f"{self.build / 'sim'}:{pytorch}",
            "PYTHONPATH": str(pytorch / "site"),
            "PYTHONPYCACHEPREFIX": str(pytorch / "site/bytecode"),
        }
        return {"OMP_NUM_THREADS": "1"} | (simulated if self.simulated else {})

    def shim(self, folder: Path, capture: str) -> Variables:
        return {
            "LD_PRELOAD": str(self.build / "libgpushim.so"),
            "GPUSHIM_DIR": str(folder / "trace"),
            "GPUSHIM_CAPTURE": capture,
        }

    def floor(self, folder: Path) -> Variables:
        return {
            "CUDA_INJECTION64_PATH": str(self.build / "bench/libfloor.so"),
            "FLOOR_COUNT_FILE": str(folder / "floor-count"),
        }

    def run(
        self, words: list[str], added: Variables, limit_s: float, log: Path | None = None
    ) -> dict[str, Any]:
        """Runs one of the benchmark's C programs."""
        command = [str(self.build / "bench" / words[0]), *words[1:]]
        return run_for_json(command, self.environment(added), limit_s, log)

    def ask(self, folder: Path, words: list[str], limit_s: float = 60) -> dict[str, Any]:
        """A command's answer about what the shim recorded in `folder`."""
        command = [str(self.build / "gpushim"), *words, str(folder / "trace"), "--json"]
        return run_for_json(command, None, limit_s)

    def report(self, folder: Path, limit_s: float = 60) -> dict[str, Any]:
        """The report on the one process that the shim recorded in `folder`."""
        ranks: list[dict[str, Any]] = self.ask(folder, ["report"], limit_s)["ranks"]
        if len(ranks) != 1 or not ranks[0]["complete"]:
            states = ["complete" if rank["complete"] else "incomplete" for rank in ranks]
            raise BenchError(f"expected one complete trace, but found {states}")
        return ranks[0]

    def steps(self, folder: Path) -> dict[str, Any]:
        rank: dict[str, Any] = self.ask(folder, ["steps"])["ranks"][0]
        return rank


def floor_count(folder: Path) -> int:
    path = folder / "floor-count"
    if not path.exists():
        raise BenchError("the floor's library left no count of kernels")
    return int(path.read_text())


def trace_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in (folder / "trace").glob("*.gpushim"))
