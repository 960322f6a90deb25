"""Shows a result as a small table, in text and in a notebook."""

import html

# The first row is the heading. The last column is flush left, for names; the others are figures.
Grid = list[list[str]]


def duration(time_ns: float | None) -> str:
    if time_ns is None:
        return "-"
    for unit, size_ns in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if time_ns >= size_ns:
            return f"{time_ns / size_ns:.3f} {unit}"
    return f"{time_ns:.0f} ns"


def size(size_bytes: int | None) -> str:
    if size_bytes is None:
        return "-"
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size_bytes >> shift:
            return f"{size_bytes / (1 << shift):.2f} {unit}"
    return f"{size_bytes} B"


def printable(text: str) -> str:
    """A name cannot move the cursor or begin a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class Shown:
    def _grid(self) -> Grid:
        raise NotImplementedError

    def _cells(self) -> Grid:
        return [[printable(cell) for cell in row] for row in self._grid()]

    def __repr__(self) -> str:
        grid = self._cells()
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        return "\n".join("  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in grid)

    def _repr_html_(self) -> str:
        rows = []
        for number, row in enumerate(self._cells()):
            tag = "td" if number else "th"
            sides = ["right"] * (len(row) - 1) + ["left"]
            # A notebook takes dollars for the edges of a formula, except in <code>.
            cells = (
                f'<{tag} style="text-align: {side}"><code>{html.escape(cell)}</code></{tag}>'
                for side, cell in zip(sides, row, strict=True)
            )
            rows.append(f"<tr>{''.join(cells)}</tr>")
        return f"<table>{''.join(rows)}</table>"


class Table(Shown):
    def __init__(self, *rows: list[str]) -> None:
        self._rows = list(rows)

    def _grid(self) -> Grid:
        return self._rows
