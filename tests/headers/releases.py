"""NVIDIA's headers of other releases, and asking the compiler about them."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.paths import BUILD, REPO

OLDEST, NEWEST = BUILD / "headers/12.0", BUILD / "headers/13.5"
RELEASES = [OLDEST, BUILD / "headers/12.9", NEWEST]
SHIM_SOURCES = sorted([*REPO.glob("preload/*.[ch]"), *REPO.glob("collector/**/*.[ch]")])


def ours():
    """The headers that the product is built with."""
    find = [REPO / "scripts/setup/find-cuda.sh", BUILD]
    return REPO / Path(subprocess.check_output(find, text=True, cwd=REPO).strip())


def each_of(releases):
    return pytest.mark.parametrize("release", releases, ids=lambda path: path.name)


def source(path):
    return (REPO / path).read_text()


def bare(header):
    """Its text without comments."""
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", header.read_text(errors="replace"), flags=re.S)


def cc(release, *arguments, code=None):
    folders = [release, release / "../extras/CUPTI/include"]
    command = ["cc", "-std=c11", "-D_GNU_SOURCE", "-I.", *(f"-isystem{each}" for each in folders)]
    command += [*arguments, *(["-x", "c", "-"] if code else [])]
    done = subprocess.run(command, input=code, text=True, capture_output=True, cwd=REPO)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_facts(release, preamble, facts):
    assert facts
    lines = [preamble, *(f'_Static_assert({fact}, "");' for fact in facts)]
    cc(release, "-fsyntax-only", code="\n".join(lines))


def evaluate(release, preamble, expressions, folder):
    lines = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in expressions)
    code = f"{preamble}\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{lines}}}"
    cc(release, "-o", folder / "evaluate", code=code)
    numbers = subprocess.check_output([folder / "evaluate"], text=True).split()
    return dict(zip(expressions, map(int, numbers), strict=True))


def prototypes(header, prefix):
    """Each function's parameters, as they are written."""
    found = re.findall(rf"\b({prefix}[A-Z]\w*)\s*\(([^()]*)\)\s*;", bare(header))
    return {
        name: [" ".join(each.split()) for each in listed.split(",") if each not in ("", "void")]
        for name, listed in found
    }
