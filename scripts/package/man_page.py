"""The man page."""

import re
from collections.abc import Iterator

from scripts.package.help_text import Command, Help, setting_of

ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "`": r"\(ga", "'": r"\(aq", "~": r"\(ti"})


def _text(plain: str) -> str:
    return re.sub(r"^\.", r"\\&.", plain.translate(ESCAPES))


def _entry(name: str, value: str, text: str) -> str:
    return (
        f".TP\n\\fB{_text(name)}\\fR" + (value and f" \\fI{_text(value)}\\fR") + f"\n{_text(text)}"
    )


def _command(command: Command) -> Iterator[str]:
    yield f".SS {_text(command.usage)}\n{_text(command.details)}"
    for option in command.options:
        setting = setting_of(option)
        name = ", ".join(filter(None, [option.letter, option.flag]))
        if option.flag != "--help":
            yield _entry(name, option.value, f"sets {setting.variable}" if setting else option.text)


def _lines(manual: Help, version: str) -> Iterator[str]:
    yield f'.TH GPUSHIM 1 "" "gpushim {version}"\n.nh\n.ad l'
    yield f".SH NAME\ngpushim \\- {_text(manual.summary)}"
    yield ".SH SYNOPSIS\n.B gpushim\n.I COMMAND\n[arguments]\n.br\n.B gpushim"
    yield _text("--help | --version")
    yield ".SH DESCRIPTION"
    yield from (_entry(command.name, "", command.summary) for command in manual.commands)
    yield ".SH COMMANDS"
    for command in manual.commands:
        yield from _command(command)
    yield ".SH ENVIRONMENT"
    options = (option for command in manual.commands for option in command.options)
    for setting in dict.fromkeys(filter(None, map(setting_of, options))):
        default = setting.default and f" (default {setting.default})"
        yield _entry(setting.variable, "", setting.text + default)
    yield ".SH SEE ALSO\nThe manual, in share/doc/gpushim under the same prefix as this page."


def render(manual: Help, version: str) -> str:
    return "\n".join(_lines(manual, version)) + "\n"
