"""Reads the command's own help, which it prints from its tables of options and settings."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

LABEL = re.compile(r"(?:(-\w), )?(--[a-z][a-z0-9-]*|[A-Z]+)(?: ([A-Z]\S*))?\s*(.*)", re.S)
SETTING = re.compile(r"(.*) \((GPUSHIM_\w+)(?:, default (.*))?\)")


@dataclass(frozen=True)
class Option:
    letter: str
    flag: str  # or the name of an argument
    value: str
    text: str


@dataclass(frozen=True)
class Setting:
    variable: str
    flag: str
    text: str
    default: str


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    usage: str
    details: str
    options: list[Option]


@dataclass(frozen=True)
class Help:
    summary: str
    commands: list[Command]


def setting_of(option: Option) -> Setting | None:
    found = SETTING.fullmatch(option.text)
    return Setting(found[2], option.flag, found[1], found[3] or "") if found else None


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _option(entry: str) -> Option:
    found = LABEL.fullmatch(entry)
    if not found:
        raise ValueError(f"this is not an option's help: {entry!r}")
    return Option(found[1] or "", found[2], found[3] or "", _one_line(found[4]))


def _ask(program: Path, *words: str) -> str:
    return subprocess.check_output([program.resolve(), *words, "--help"], text=True)


def _command(program: Path, name: str, summary: str) -> Command:
    head, *entries = re.split(r"^  (?=\S)", _ask(program, name), flags=re.M)
    usage, details = head.removeprefix("usage: ").split("\n", 1)
    return Command(name, summary, usage, _one_line(details), list(map(_option, entries)))


def read(program: Path) -> Help:
    text = _ask(program)
    listed = re.findall(r"^  ([a-z-]+) +(.*)", text, re.M)
    summary = text.splitlines()[0].removeprefix("gpushim: ")
    return Help(summary, [_command(program, *row) for row in listed])
