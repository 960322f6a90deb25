"""Runs the command, under the sanitisers where that build exists."""

import csv
import io
import json
import subprocess

from tests.paths import BUILD

PLAIN = BUILD / "gpushim"
SANITISED = BUILD / "asan/gpushim"
GPUSHIM = SANITISED if SANITISED.exists() else PLAIN


def gpushim(*arguments, status=0, program=GPUSHIM, **options):
    """Output that is not UTF-8 fails here, whatever the test."""
    done = subprocess.run([program, *arguments], capture_output=True, encoding="utf-8", **options)
    assert done.returncode == status, done.stderr
    return done


def ask(*arguments, **options):
    return json.loads(gpushim(*arguments, "--json", **options).stdout)


def rows(*arguments):
    return list(csv.DictReader(io.StringIO(gpushim(*arguments, "--csv").stdout), strict=True))


def report(path, *arguments, **options):
    (rank,) = ask("report", path, *arguments, **options)["ranks"]
    return rank


def kernels(path, *arguments):
    return {row["name"]: row for row in ask("kernels", path, *arguments)["kernels"]}


def screen(*arguments, **options):
    """The text with its spacing undone, after checking that it fits 80 columns."""
    text = gpushim(*arguments, **options).stdout
    assert max(map(len, text.splitlines())) <= 80, text
    assert text.replace("\n", "").isprintable()
    return " ".join(text.split())


def refusal(*arguments, **options):
    done = gpushim(*arguments, status=2, **options)
    assert done.stdout == ""
    assert done.stderr.splitlines()[-1].startswith("gpushim: error: ")
    return done.stderr
