"""The installed wheel profiles a PyTorch job, on either stack."""

import json
import os
import sys

import pytest

from tests.packaging.harness import OFFLINE, PIP, WHEEL, built, run
from tests.paths import REPO
from tests.pytorch.harness import PyTorch, result_of

pytestmark = pytest.mark.gpu

OURS = (str(REPO), "scripts/python")

# Each step is three kernels, and holds 4 MiB more for a moment.
JOB = """
    import json, sys, torch

    x = torch.empty(1 << 20, device="cuda")
    torch.cuda.synchronize()

    def work():
        x.fill_(1)
        x.mul_(2)
        x + x

    said = {}
    if sys.argv[1] == "run":
        for _ in range(10):
            work()
        torch.cuda.synchronize()
    else:
        import gpushim

        with gpushim.profile(warmup=2, steps=10) as profile:
            for _ in range(12):
                with gpushim.scope("work"):
                    work()
                gpushim.step()
        said["kernels"] = sum(kernel.count for kernel in profile.result.kernels)
        said["gpu_ns"] = profile.result.scope("work").total.gpu_ns
        said["peak_bytes"] = profile.result.memory.peak_allocated_bytes
    said["torch_peak_bytes"] = torch.cuda.max_memory_allocated()
    said["shims"] = [*{row.split()[-1] for row in open("/proc/self/maps") if "libgpushim" in row}]
    print("RESULT", json.dumps(said))
"""


class FromWheel(PyTorch):
    """Nothing of the checkout is on the job's paths."""

    def __init__(self, folder):
        super().__init__(folder)
        self.site = folder / "site"
        run(*PIP, "install", *OFFLINE, "--no-compile", "--target", self.site, built(WHEEL))

    def environment(self, preload, variables):
        usual = super().environment([], variables)
        others = [path for path in usual["PYTHONPATH"].split(":") if not path.endswith(OURS)]
        return usual | {
            "PYTHONPATH": ":".join([str(self.site), *others]),
            "PATH": f"{self.site}/bin:{os.environ['PATH']}",
        }


@pytest.fixture
def job(tmp_path):
    with FromWheel(tmp_path) as scenario:
        yield scenario


@pytest.mark.parametrize("way", ["run", "import"])
def test_the_installed_wheel_profiles_pytorch(job, way, record_property):
    command = [sys.executable, job.write(JOB), way]
    if way == "run":
        said = result_of(job.run_command(["gpushim", "run", "--", *command]))
        (rank,) = json.loads(job.run_command(["gpushim", "report", "--json", job.out]).stdout)[
            "ranks"
        ]
        said["kernels"], said["gpu_ns"] = rank["kernels"]["count"], rank["kernels"]["total_ns"]
        said["peak_bytes"] = rank["memory"]["peak_allocated_bytes"]
    else:
        said = result_of(job.run_command(command))
    shims = said.pop("shims")
    record_property("figure", f"the wheel by {way}, for 30 kernels: {said}")
    assert shims == [f"{job.site}/gpushim/lib/libgpushim.so"]
    assert (said["kernels"], said["peak_bytes"]) == (30, said["torch_peak_bytes"])
    assert said["gpu_ns"] > 0
