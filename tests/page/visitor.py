"""Writes a page, and uses it in Chromium with the mouse and the keyboard."""

import json
import re

from tests.command.cli import gpushim

KEY_CODES = {"Enter": 13, "Tab": 9, "ArrowDown": 40}


def parts_of(path):
    """The page's data: each part's name, and the list of those that have it."""
    parts = {}
    for name, text in re.findall(r'data-part="(\w+)">(.*?)</script>', path.read_text(), re.S):
        parts.setdefault(name, []).append(json.loads(text))
    return parts


class Visitor:
    def __init__(self, chromium, folder):
        self.chromium, self.path, self.opened = chromium, folder / "page.html", False

    def open(self, *arguments, status=0, **options):
        self.check_quiet()
        gpushim(*arguments, "--html", self.path, status=status)
        self.chromium.open(self.path, **options)
        self.opened = True

    def check_quiet(self):
        if self.opened:
            self.chromium.settle()
            assert self.chromium.problems == []
            assert self.chromium.requests == [self.path.as_uri()]

    def each(self, selector, expression="e.textContent"):
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.chromium.run(f"{elements}.map((e) => {expression})")

    def text(self, selector="body"):
        return " ".join(self.each(selector, "e.innerText")[0].split())

    def rows(self, selector):
        """The cells of the first table under the selector."""
        cells = "[...e.tBodies[0].rows].map((row) => [...row.cells].map((c) => c.textContent))"
        return self.each(f"{selector} table", cells)[0]

    def picture(self, selector):
        self.chromium.settle()
        return self.each(selector, "e.toDataURL()")[0]

    def box(self, selector, label=""):
        """Scrolls to the first match whose text starts with the label."""
        return self.chromium.run(f"""{{
            const e = [...document.querySelectorAll({json.dumps(selector)})]
                .find((e) => e.textContent.startsWith({json.dumps(label)}));
            e.scrollIntoView({{block: "center"}});
            e.getBoundingClientRect().toJSON();
        }}""")

    def mouse(self, kind, x, y, **facts):
        facts = {"button": "left", "clickCount": 1} | facts
        self.chromium.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **facts)

    def click_at(self, x, y):
        self.mouse("Pressed", x, y)
        self.mouse("Released", x, y)

    def click(self, selector, label=""):
        box = self.box(selector, label)
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def drag(self, selector, first, last):
        """From one share of its width to another."""
        box = self.box(selector)
        for kind, share in ("Pressed", first), ("Moved", last), ("Released", last):
            self.mouse(kind, box["x"] + share * box["width"], box["y"] + 30, buttons=1)

    def press(self, *keys, on=None):
        if on:
            self.chromium.run(f"document.querySelector({json.dumps(on)}).focus()")
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            facts = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.chromium.call("Input.dispatchKeyEvent", type="keyDown", text=text, **facts)
            self.chromium.call("Input.dispatchKeyEvent", type="keyUp", **facts)
