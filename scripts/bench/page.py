"""The report page of a long trace: its size, how soon it is drawn, and what it says it left out."""

import dataclasses
import re
import statistics
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from scripts.bench import browser, reading, usage
from scripts.bench.results import MET, MISSED, NOT_MEASURED, BenchError, Row
from scripts.bench.stack import Stack

EVENTS, SIZE_LIMIT_MB, DRAW_LIMIT_S = 10_000_000, 10, 1.0
SUMMARISED = r"The page holds \d+ of [\d,]+ traced steps|Each point is the mean of up to \S+ steps"


@dataclasses.dataclass
class Drawn:
    wall_s: float  # until the charts and the timeline are painted
    cpu_s: float  # of the page's main thread
    text: str


def draw(chromium: browser.Browser, page: Path, kernels: int) -> Drawn:
    try:
        chromium.call("Performance.enable", timeDomain="threadTicks")
        chromium.open(page)
        wall_s = chromium.run("performance.now()") / 1000
        metrics = chromium.call("Performance.getMetrics")["metrics"]
        chromium.call("Performance.disable")
        text: str = chromium.run("document.body.innerText")
        charts = chromium.run("document.querySelectorAll('.chart canvas, .lanes canvas').length")
    except browser.BrowserError as error:
        raise BenchError(str(error)) from error
    if chromium.problems or not charts or f"{kernels:,}" not in text:
        raise BenchError(f"the page lacks its charts or {kernels:,} kernels: {chromium.problems}")
    (cpu_s,) = (metric["value"] for metric in metrics if metric["name"] == "TaskDuration")
    return Drawn(wall_s, cpu_s, text)


def drawn_rows(stack: Stack, page: Path, kernels: int) -> Iterator[Row]:
    if not browser.PROGRAM:
        yield Row("  drawn in", "-", verdict=NOT_MEASURED, note="it needs chromium-headless-shell")
        return
    with closing(browser.Browser(stack.new_folder("browser"))) as chromium:
        rounds = [draw(chromium, page, kernels) for _ in range(reading.ROUNDS)]
    median = statistics.median(each.wall_s for each in rounds)
    cpu_s = statistics.median(each.cpu_s for each in rounds)
    verdict = MET if median <= DRAW_LIMIT_S else MISSED
    note = f"{rounds[0].wall_s:.2f} s the first time; {cpu_s:.2f} s of its main thread's CPU time"
    yield Row(
        "  drawn in", f"{median:.2f} s", f"{DRAW_LIMIT_S:g}", verdict, note, {"value": median}
    )
    stated = re.findall(SUMMARISED, rounds[0].text)
    measured = "stated" if stated else "not stated"
    yield Row(
        "  what it summarised", measured, "stated", MET if stated else MISSED, "\n".join(stated)
    )


def measure(stack: Stack, events: int) -> Iterator[Row]:
    for mix, words in reading.MIXES.items():
        path = stack.new_folder(mix) / "invented.gpushim"
        made, page = usage.invent(stack, mix, events, path), path.with_suffix(".html")
        used = usage.of_gpushim(stack, ["report", path, "--html", page])
        size_mb = page.stat().st_size / 1e6
        note = (
            f"{made['events'] / 1e6:.3g} million events; "
            f"written in {used.cpu_s:.1f} s and {used.peak_mb:.0f} MB"
        )
        verdict = MET if size_mb < SIZE_LIMIT_MB else MISSED
        data = {"value": size_mb, "events": made["events"]} | dataclasses.asdict(used)
        yield Row(f"page, {words}", f"{size_mb:.1f} MB", str(SIZE_LIMIT_MB), verdict, note, data)
        yield from drawn_rows(stack, page, made["kernels"])
