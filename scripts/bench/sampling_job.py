"""sampling_job FOLDER JOB...: runs each job under each way of native/sampler.c."""

import ctypes
import os
import sys

from scripts.bench import workloads
from scripts.bench.sampling import STEPS, WAYS, ways


def run(step: workloads.Step, count: int) -> None:
    for _ in range(count):
        step()
        workloads.torch.cuda.synchronize()


def main() -> None:
    folder, *jobs = sys.argv[1:]
    sampler = ctypes.CDLL(os.path.join(os.environ["BENCH_LIBRARIES"], "libsampler.so"))
    steps = {job: workloads.build(job) for job in jobs}
    # A kernel that is first loaded behind a held stream would wait for ever.
    for step in steps.values():
        run(step, 3)
    for way in ways(workloads.SIMULATED):
        for job, step in steps.items():
            path = os.path.join(folder, f"{job}-{way}")
            sampler.sampler_begin(WAYS.index(way), path.encode())
            run(step, STEPS)
            sampler.sampler_end()
    print("{}")


if __name__ == "__main__":
    main()
