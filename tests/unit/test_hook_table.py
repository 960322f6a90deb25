"""The driver's hooks against NVIDIA's own list of each function's versions."""

import re
from collections import defaultdict

from tests.headers.releases import cc, ours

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
    source = cc(ours(), "-E", "-P", code=ROWS)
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
