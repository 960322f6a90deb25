"""Completion for bash: commands, their flags, and the values that are a choice of words."""

import re
import shlex

from scripts.package.help_text import Help, Option, setting_of

WORD = r"[a-z0-9:A-Z-]+"
CHOICES = re.compile(rf"(?:^|; takes )({WORD}(?:, {WORD})* or {WORD})$")

# Where it offers nothing, bash completes file names.
SCRIPT = """\
# bash completion for gpushim, made from its help.
_gpushim() {{
    local command=${{COMP_WORDS[1]}} word=${{COMP_WORDS[COMP_CWORD]}} offer= at
    COMPREPLY=()
    for ((at = 2; at < COMP_CWORD; at++)); do
        if [[ ${{COMP_WORDS[at]}} == -- ]]; then
            ((at + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
            return 0
        fi
    done
    if ((COMP_CWORD == 1)); then
        offer={first_words}
    elif [[ $word == -* ]]; then
        case $command in
{flags}
        esac
    else
        case "$command ${{COMP_WORDS[COMP_CWORD - 1]}}" in
{values}
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$offer" -- "$word")
}}
complete -o default -o bashdefault -F _gpushim gpushim
"""


def _choices(option: Option) -> list[str]:
    setting = setting_of(option)
    found = CHOICES.search(setting.text if setting else option.text)
    return [word for word in re.split(", | or ", found[1]) if ":" not in word] if found else []


def _cases(offers: dict[str, list[str]]) -> str:
    return "\n".join(
        f"        {shlex.quote(case)}) offer={shlex.quote(' '.join(words))} ;;"
        for case, words in offers.items()
        if words
    )


def render(manual: Help) -> str:
    flags, values = {}, {}
    for command in manual.commands:
        options = [option for option in command.options if option.flag.startswith("-")]
        flags[command.name] = [option.flag for option in options]
        for option in options:
            for name in filter(None, [option.letter, option.flag]):
                values[f"{command.name} {name}"] = _choices(option) if option.value else []
    first_words = shlex.quote(" ".join([*flags, "--help", "--version"]))
    return SCRIPT.format(first_words=first_words, flags=_cases(flags), values=_cases(values))
