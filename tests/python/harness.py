"""Runs Python jobs that use the package, with the shim preloaded or not."""

import re

from tests.paths import REPO
from tests.pytorch.harness import PyTorch
from tests.timing.harness import Timed

JOBS = REPO / "tests" / "python" / "jobs"
MODES = {"preloaded": None, "not-preloaded": []}


def checks_in(job):
    return re.findall(r"^def (check_\w+)", (JOBS / job).read_text(), re.M)


class Python(Timed):
    """Its programs are paths, and its temporary files stay in its folder."""

    script = PyTorch.script

    def environment(self, preload, variables):
        temporary = self.folder / "tmp"
        temporary.mkdir(exist_ok=True)
        return super().environment(preload, {"TMPDIR": temporary} | variables)
