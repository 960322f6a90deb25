"""What the README and the manual show and point to is there."""

import re

import pytest

from tests.command.cli import gpushim
from tests.paths import REPO

PAGES = [REPO / "README.md", *sorted(REPO.glob("docs/*.md"))]
FENCED = re.compile(r"^```.*?^```", re.M | re.S)
SOURCE_PATH = re.compile(r"(?<![\w/.$-])(?:collector|docs|preload|scripts|tests|trace)/[\w./-]*")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    """The file and the anchor of each link that stays in the repository."""
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        name, _, anchor = target.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_to_files_and_headings(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


@each_page
def test_source_paths_exist(page):
    paths = [path.rstrip(".") for path in SOURCE_PATH.findall(page.read_text())]
    assert [path for path in paths if not (REPO / path).exists()] == []


@each_page
def test_make_targets_exist(page):
    files = [REPO / "Makefile", *REPO.glob("*/*/rules.mk")]
    rules = re.findall(r"^([\w -]+):(?!=)", "".join(file.read_text() for file in files), re.M)
    named = re.findall(r"(?:`|^)make((?: [a-z][a-z-]*)+)", "\n".join(code(page)), re.M)
    assert set(" ".join(named).split()) - set(" ".join(rules).split()) == set()


def code(page):
    return FENCED.findall(page.read_text()) + re.findall(r"`[^`]+`", prose(page))


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links(PAGES[0])} == set()


def test_the_readme_opens_with_lines_that_its_command_prints():
    first = FENCED.search(PAGES[0].read_text())[0]
    _, command, *shown, _ = first.splitlines()
    words = command.removeprefix("$ build/gpushim ").split()
    printed = gpushim(*words, cwd=REPO).stdout
    rest = iter(printed.splitlines())
    assert shown and [line for line in shown if line not in rest] == []
    assert "H200" in printed
