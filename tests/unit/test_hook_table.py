"""The driver's hooks against NVIDIA's own list of each function's versions."""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

from tests.paths import BUILD, REPO

ROWS = """
#include "collector/cuda/driver_table.h"
#include <cudaTypedefs.h>
#include <cudaProfilerTypedefs.h>
#define ONE(name, suffix, since, ...) @ name since
#define TWO(twin, twin_since, name, suffix, since, ...) @ name since @ name twin_since##twin
DRIVER_TABLE(ONE, TWO)
"""


def test_every_later_version_of_a_hooked_function_is_hooked():
    # A version that the table lacked would be given an older version's hook, and its parameters.
    find = [REPO / "scripts/setup/find-cuda.sh", BUILD]
    include = Path(subprocess.check_output(find, text=True, cwd=REPO).strip())
    command = ["cc", "-E", "-P", f"-I{REPO}", f"-I{include}", "-x", "c", "-"]
    command.append(f"-I{include}/../extras/CUPTI/include")
    source = subprocess.check_output(command, input=ROWS, text=True, cwd=REPO)
    hooked = defaultdict(set)
    for name, version in re.findall(r"@ (\w+) (\w+)", source):
        hooked[name].add(version)
    assert hooked["cuLaunchKernel"] == {"4000", "7000_ptsz"}
    missing = [
        f"{name} {number}{twin}"
        for name, number, twin in re.findall(r"PFN_(\w+)_v(\d+)(_pt\w+)?\)", source)
        if name in hooked
        and min(int(version.split("_")[0]) for version in hooked[name]) <= int(number) <= 13050
        and number + twin not in hooked[name]
    ]
    assert missing == []
