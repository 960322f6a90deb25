"""The check of includes refuses what the folders' order forbids."""

import subprocess
import sys

import pytest

from tests.paths import REPO

HEADERS = ["collector/a.h", "preload/a.h", "tests/a.h", "trace/cli/a.h", "trace/model/a.h"]
HEADERS += ["trace/common/a.h", "trace/format/a.h", "trace/format/reader.h"]


def check(root, source, include):
    for name in [*HEADERS, source]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"\n#include {include}\n" if name == source else "")
    command = [sys.executable, REPO / "scripts/lint/layout.py", root]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    ("source", "include"),
    [
        ("preload/x.c", '"collector/a.h"'),
        ("collector/x.c", '"trace/format/a.h"'),
        ("collector/x.c", "<cupti.h>"),
        ("trace/cli/x.c", '"trace/model/a.h"'),
        ("tests/sim/x.cu", '"trace/cli/a.h"'),
    ],
)
def test_allowed_includes_pass(tmp_path, source, include):
    done = check(tmp_path, source, include)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "include"),
    [
        ("collector/x.c", '"preload/a.h"'),
        ("collector/x.c", "<preload/a.h>"),
        ("collector/x.c", '"collector/../preload/a.h"'),
        ("collector/x.c", '"trace/format/reader.h"'),
        ("collector/x.h", '"tests/a.h"'),
        ("preload/x.S", '"trace/common/a.h"'),
        ("trace/model/x.c", '"trace/cli/a.h"'),
        ("trace/model/x.c", '"a.h"'),
        ("trace/cli/x.c", "<cuda.h>"),
        ("trace/common/x.c", "<pthread.h>"),
        ("scripts/x.c", '"collector/a.h"'),
    ],
)
def test_forbidden_includes_are_named(tmp_path, source, include):
    done = check(tmp_path, source, include)
    assert done.returncode == 1
    assert done.stderr.startswith(f"{source}:2: ")
    assert include[1:-1] in done.stderr


@pytest.mark.parametrize("source", ["src/x.c", "trace/x.c", "x.c"])
def test_code_outside_the_known_folders_is_named(tmp_path, source):
    done = check(tmp_path, source, "<stdio.h>")
    assert done.returncode == 1
    assert done.stderr.startswith(f"{source}: code belongs in")
