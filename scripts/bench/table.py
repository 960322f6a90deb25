"""The rows of all jobs, laid out as one table for each."""

from collections.abc import Iterator, Sequence

from scripts.bench.jobs import JOBS, Job
from scripts.bench.results import FAILED, Row
from scripts.bench.variants import BARE, OF_PART

HEADINGS = ["step time over bare", "memory over bare", "added start-up", "pause", "size"]


def cell(row: Row | None) -> str:
    if row is None:
        return ""
    return f"{row.measured} !" if row.verdict in (FAILED, "unconfirmed") else row.measured


def lines_of(job: Job, rows: dict[str, Row]) -> Iterator[str]:
    grid = [[f"{job.title}, {cell(rows[job.label('bare step')])}", *HEADINGS]]
    for name in (variant.name for variant in OF_PART["table"] if variant != BARE):
        keys = [
            job.label("bare against bare" if name == "bare again" else name),
            job.label(f"memory added by {name}"),
            f"start-up added by {name}",
            job.label("pause at a window's edge") if name == "after a window" else "",
            job.label("file size, launch record included") if name == "tracing" else "",
        ]
        grid.append([name, *(cell(rows.get(key)) for key in keys)])
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    for line in grid:
        yield "  ".join(map(str.ljust, line, widths)).rstrip()


def text(rows: Sequence[Row]) -> str:
    named = {row.name: row for row in rows}
    tables = ["\n".join(lines_of(job, named)) for job in JOBS if job.label("bare step") in named]
    return "\n\n".join([*tables, "! failed its check; - was not measured"] if tables else [])
