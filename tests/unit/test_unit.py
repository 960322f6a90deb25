"""Runs each case of each cmocka program as a test of its own."""

import subprocess
from pathlib import Path

import pytest

from tests.paths import BUILD, REPO

PROGRAMS = (BUILD / "unit/programs.txt").read_text().split()
# It has one thread, and ThreadSanitizer makes its millions of atomic operations slow.
LEFT_OUT = ("tsan/unit/ledger_test", "it_holds_150000_entries_and_refuses_when_full")


def run(program, argument):
    return subprocess.run(
        [BUILD / program, argument], capture_output=True, text=True, errors="replace", timeout=110
    )


def cases_of(program):
    listing = run(program, "--list")
    assert listing.returncode == 0 and listing.stdout, f"{program} lists no cases: {listing.stderr}"
    return [(program, case) for case in listing.stdout.split() if (program, case) != LEFT_OUT]


@pytest.mark.parametrize(("program", "case"), [x for name in PROGRAMS for x in cases_of(name)])
def test_case(program, case):
    done = run(program, case)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"OK ] {case}" in done.stdout


def test_every_test_source_is_built():
    sources = {path.stem for path in (REPO / "tests/unit").glob("*_test.c")}
    assert sources == {Path(program).name for program in PROGRAMS}
