"""What this machine has: its card, its processor and the peers' programs."""

import os
import shutil
import subprocess
from pathlib import Path


def ask_gpu(fields: str) -> list[str] | None:
    """nvidia-smi's answer for the first GPU, or None where there is none."""
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.splitlines()[0].split(", ") if done.stdout.strip() else None


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.split(":", 1)[1].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else os.uname().machine}, {len(os.sched_getaffinity(0))} CPUs"


def cpus() -> tuple[int, list[int]]:
    """One CPU for a job's busy threads, and others, of other cores, for the rest of its threads."""
    allowed = sorted(os.sched_getaffinity(0))
    busy = allowed[len(allowed) // 2]
    others = [cpu for cpu in allowed if cpu != busy and _core(cpu) != _core(busy)]
    return busy, others or allowed


def _core(cpu: int) -> str:
    path = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return path.read_text() if path.exists() else str(cpu)


def find_nsys() -> str | None:
    """Nsight Systems on PATH, or else the copy that ships inside Nsight Compute."""
    if found := shutil.which("nsys"):
        return found
    roots = [Path("/opt/nvidia")]
    if ncu := shutil.which("ncu"):
        # ncu is in Nsight Compute's own folder, or a script in the bin/ of a toolkit.
        roots = [*Path(ncu).resolve().parents[:2], *roots]
    for root in roots:
        for folder in ("", "nsight-compute*/", "nsight-compute/*/"):
            if copies := sorted(root.glob(f"{folder}host/target-linux-*/nsys")):
                return str(copies[-1])
    return None
