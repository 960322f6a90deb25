"""The jobs that the variants are compared on, and what each must leave in a trace."""

from collections.abc import Sequence
from dataclasses import dataclass

ALL_DETAILS = ("stack", "operator", "module", "shape")


@dataclass(frozen=True)
class Job:
    name: str  # one of workloads.BUILDERS
    title: str
    fewest_kernels: int  # in a step
    turn_steps: int = 2  # enough for 20 ms, so that waking up is a small part of a turn
    gpu_mib: int = 1100
    details: tuple[str, ...] = ALL_DETAILS  # those that most of its kernels can have
    graph: bool = False
    least_wait: float = 0  # the share of a bare step that waits for the GPU
    family: str = "training"  # jobs of one family run in the same processes

    def label(self, name: str) -> str:
        return name if self == TRAINING else f"{self.name}: {name}"


TRAINING = Job("training", "launch-bound training", 300)
# In the order in which they run. A new family starts where the shim would not look for the next
# job's steps as it does in a new process: after an optimizer, or for launches from other threads.
JOBS = [
    TRAINING,
    Job("compute", "compute-bound training", 60, gpu_mib=2200, least_wait=0.25),
    Job("decode", "eager decode", 100, 5, family="decode"),
    Job("graph", "graph decode", 100, 35, details=("stack",), graph=True, family="decode"),
    Job("threads", "8 threads", 2000, 7, details=("stack",), family="threads"),
]


def families(jobs: Sequence[Job]) -> list[list[Job]]:
    found: dict[str, list[Job]] = {}
    for job in JOBS:
        if job in jobs:
            found.setdefault(job.family, []).append(job)
    return list(found.values())
