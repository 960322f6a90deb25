"""The tables in the manual say what the tables in the code do."""

import re
import subprocess

from tests.paths import BUILD, REPO


def described(sort):
    text = subprocess.check_output([BUILD / "unit/describe"], text=True, timeout=60)
    rows = [line.split("\t") for line in text.splitlines()]
    found = [row[1:] for row in rows if row[0] == sort]
    assert found
    return found


def documented(page, heading):
    text = (REPO / "docs" / page).read_text()
    table = re.search(rf"^{re.escape(heading)}.*\n.*\n((?:\|.*\n)+)", text, re.MULTILINE)[1]
    return [line.replace("`", "")[2:-2].split(" | ") for line in table.splitlines()]


def test_the_settings_page_matches_the_table():
    expected = [
        [variable, flag, default or "none", meaning, form]
        for variable, flag, default, meaning, form in described("setting")
    ]
    assert documented("settings.md", "| variable | flag |") == expected


def test_the_format_page_matches_the_schema():
    fields = {}
    for kind, _, name, field_type in described("field"):
        fields.setdefault(kind, []).append(name if field_type == "u64" else f"{name} {field_type}")
    expected = [[*row, ", ".join(fields[row[1]])] for row in described("kind")]
    assert documented("format.md", "| kind | name | class |") == expected


def test_the_format_page_explains_every_kind():
    explained = [row[0] for row in documented("format.md", "| record | meaning |")]
    assert explained == [name for _, name, _ in described("kind")]
