"""The page in Chromium: what it shows, and what the mouse and the keyboard do."""

from tests.command import lockstep
from tests.command import test_command_hang as hung
from tests.command.cli import kernels
from tests.command.loop import Loop, findings
from tests.command.scoped import scoped_training
from tests.command.test_command_memory_growth import failing, keeping
from tests.command.test_command_names import ODD, spelled
from tests.command.test_command_phases import FIELDS, TENSORS, TOLD
from tests.command.traces import MIB, MS, SECOND, US, Trace, training
from tests.paths import REPO

RECORDED = REPO / "tests/detector/recorded"
TIMELINE = "#timeline .lanes canvas"


def first_cells(page, selector):
    return [row[0] for row in page.rows(selector)]


def test_a_real_trace_shows_the_commands_figures(page):
    path = RECORDED / "generate-eager/job.gpushim"
    page.open("report", path, "--detect")
    assert "Median decode 12.2 ms 35 traced steps" in page.text("#overview")
    assert "Kernels traced 7,354" in page.text("#overview")
    assert page.each(".finding h3", "e.firstChild.data") == [
        finding["title"] for finding in findings(path, "--detect")
    ]
    listed = kernels(path)
    for _ in range(2):
        page.click("#kernels button", "Show more")
    assert [row[3] for row in page.rows("#kernels")] == [f"{k['count']:,}" for k in listed.values()]
    assert len(page.each("#steps .chart canvas")) > 0


def test_the_kernel_table_sorts_and_searches(page, tmp_path):
    page.open("report", scoped_training(tmp_path).path)
    assert page.rows("#kernels")[0][:4] == ["gemm", "84.8%", "560 µs", "13"]
    assert first_cells(page, "#kernels") == ["gemm", "bias", "adam"]
    page.click("#kernels th button", "Total")
    page.press("Enter")
    assert first_cells(page, "#kernels") == ["adam", "bias", "gemm"]
    assert page.each("#kernels th[aria-sort=ascending]") == ["Total"]
    page.click("#kernels th button", "Mean")
    assert first_cells(page, "#kernels") == ["gemm", "bias", "adam"]
    page.press("M", on="#kernels input")
    assert first_cells(page, "#kernels") == ["gemm", "adam"]
    page.press("?")
    assert first_cells(page, "#kernels") == []


def test_the_flame_graph_zooms_and_the_tree_folds(page, tmp_path):
    page.open("report", scoped_training(tmp_path).path)

    def widths():
        return dict(page.each(".flame button", "[e.title, parseFloat(e.style.width)]"))

    assert round(widths()["forward · 80.0 µs"]) == round(100 * 80 / 185)
    page.click(".flame button", "forward")
    assert widths()["layers.0 · 40.0 µs"] == 50
    assert "backward · 70.0 µs" not in widths()
    page.click(".flame button", "all")
    assert "backward · 70.0 µs" in widths()
    assert "layers.0 · Linear" in first_cells(page, "#scopes")
    page.press("Enter", on="#scopes .twig")
    assert "layers.0 · Linear" not in first_cells(page, "#scopes")


def test_the_timeline_zooms_pans_and_follows_links(page, tmp_path):
    page.open("report", training(tmp_path).write().path)
    assert page.each("#timeline option") == [
        "Step 4 · 1.00 ms",
        "Step 5 · 1.00 ms · typical",
        "Step 6 · 1.00 ms · the slowest",
    ]
    assert page.text(".span") == "Showing 1.50 ms from 0 ns"
    whole = page.picture(TIMELINE)
    page.click("#timeline button", "+")
    assert page.text(".span") == "Showing 750 µs from 375 µs"
    assert page.picture(TIMELINE) != whole
    page.drag(TIMELINE, 0.9, 0.2)
    assert page.text(".span") == "Showing 750 µs from 750 µs"
    page.press("0", on=TIMELINE)
    assert page.picture(TIMELINE) == whole
    box = page.box(TIMELINE)
    page.click_at(box["x"] + 0.85 * box["width"], box["bottom"] - 20)
    assert page.text(".picked").startswith("gemm(float*, int) kernel · GPU 0 · stream 7 · at 1.10")
    page.press("ArrowRight", "f")
    assert page.text(".picked").startswith("relu")
    assert page.text(".span") == "Showing 200 µs from 1.30 ms"
    page.press("Enter")
    assert "CUDA call · Calls 7 · at 30 ns · for 5 ns Launched relu" in page.text(".picked")
    assert page.text(".span") == "Showing 200 µs from 0 ns"
    page.click(".picked button")
    assert "Launched by cudaLaunchKernel, 1.40 ms earlier" in page.text(".picked")


def test_kernels_that_overlap_on_a_stream_all_show(page, tmp_path):
    trace = Trace(tmp_path)
    trace.window(0, SECOND)
    for place, name in enumerate("abc"):
        trace.launch(10 * place, MS + place * US, MS, name)
    page.open("report", trace.end().write().path)
    seen = []
    for _ in range(3):
        page.press("ArrowUp", on=TIMELINE)
        seen.append(page.text(".picked .name"))
    assert seen == ["c", "b", "a"]


def test_the_step_chart_zooms_and_leads_to_a_timeline(page, tmp_path):
    page.open("report", training(tmp_path).write().path)
    assert [row[:3] for row in page.rows("#steps")] == [
        ["untraced", "7", "1.00 ms"],
        ["traced", "3", "1.00 ms"],
    ]
    assert "traced window" in page.text("#steps .legend")
    assert "8" in page.each("#steps .dygraph-axis-label-x")
    page.drag("#steps .chart", 0.3, 0.6)
    assert page.each("#steps .dygraph-axis-label-x") == ["3", "4", "5"]
    page.press("0", *["ArrowRight"] * 12, *["ArrowLeft"] * 3, "Enter", on="#steps .chart")
    assert page.text("#steps .readout") == "step 6 · traced 1.00 ms"
    assert page.each("#timeline select", "e.value")[0].startswith("Step 6")


def test_a_finding_leads_to_its_place(page, tmp_path):
    def body(job, number):
        job.think(20 * MS, "write metrics")
        job.run(10 * MS)
        job.run(MS)

    job = Loop(tmp_path).play(body)
    found = findings(job.path)[0]
    step = found["seen"]["step"]
    assert found["id"] == "host-work"
    page.open("report", job.path)
    page.press("Enter", on=".finding a")
    assert page.each("#timeline select", "e.value")[0].startswith(f"Step {step} ")
    assert page.text("#timeline .alert") == f"Marked, 20.0 ms from 0 ns: {found['title']}"
    assert 0 <= page.each("#timeline", "e.getBoundingClientRect().top")[0] < 100


def test_ranks_show_their_straggler_and_each_has_its_timeline(page, tmp_path):
    job = lockstep.train(lockstep.Job(tmp_path / "run", 10), 24, late=[9], fault="kernels", noise=0)
    page.open("report", job.write())
    assert "The others wait for rank 9" in page.text("#ranks .alert")
    assert page.each("header select", "e.value") == ["rank 9"]
    assert "are of 8 of 10 processes" in page.text("#notes")
    assert page.each("#ranks select", "e.value") == ["GPU compute"]
    page.press("ArrowRight", "ArrowRight", on="#ranks canvas")
    assert page.text("#ranks .readout") == "rank 0 · step 1 · 10.0 ms"
    page.press(*["ArrowDown"] * 9)
    assert page.text("#ranks .readout") == "rank 9 · step 1 · 13.0 ms"
    page.press("r", on="header select")
    assert "Of rank 0;" in page.text("#timeline")
    assert "Of all" in page.text("#kernels")
    size = {"width": 900, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    page.chromium.call("Emulation.setDeviceMetricsOverride", **size)
    page.chromium.settle()
    assert max(page.each("canvas", "e.width")) < 900


def test_memory_shows_a_leak_and_what_made_up_the_peak(page, tmp_path):
    page.open("report", keeping(tmp_path, lambda step, drop: True, 40).finish())
    assert page.text("#memory .alert").startswith("Leak: 1.00 MiB a step of tensors")
    assert "train.py:41 in step" in page.text("#memory .alert")
    assert "optimizer state" in page.text("#memory .stack + .legend")
    assert "train.py:41 in step" in first_cells(page, "#memory")
    page.press("ArrowDown", on="#memory select")
    assert first_cells(page, "#memory")[:2] == ["(in no module)", "layers.0"]
    page.press(*["ArrowRight"] * 3, on="#memory .chart")
    assert page.text("#memory .readout").startswith("step 2 · reserved")
    page.click(".finding a", "Show memory")
    assert page.chromium.run("location.hash") == "#memory"


def test_a_peak_outside_the_three_phases_is_drawn(page, tmp_path):
    trace = Trace(tmp_path)
    fields = FIELDS | {"backward_peak_bytes": 8 * MIB, "rest_peak_bytes": 9 * MIB}
    for step in range(3):
        trace.step(step, step * 100 * MS, 100 * MS, phase_source=TOLD, flags=TENSORS, **fields)
    trace.sample(MS, 12 * MIB)
    page.open("report", trace.end().write().path)
    page.press("ArrowRight", on="#memory .chart")
    assert "whole step 9.00 MiB · forward 7.00 MiB" in page.text("#memory .readout")


def test_sections_without_data_name_the_setting(page, tmp_path):
    page.open("report", Trace(tmp_path, capture="watch").end().write().path)
    wanted = {
        "steps": "GPUSHIM_STEP_ON",
        "breakdown": "GPUSHIM_RECORD=gpu",
        "timeline": "GPUSHIM_STEPS",
        "kernels": "GPUSHIM_RECORD=gpu",
        "scopes": "GPUSHIM_RECORD=+ops",
        "memory": "GPUSHIM_RECORD=+memory",
        "ranks": "GPUSHIM_RANKS",
    }
    for section, setting in wanted.items():
        assert setting in page.text(f"#{section} .empty")
    assert "GPU busy –" in page.text("#overview")


def test_a_cut_trace_says_so_first(page, tmp_path):
    trace = training(tmp_path).write()
    trace.path.write_bytes(trace.path.read_bytes()[:-40])
    page.open("report", trace.path)
    assert page.text("#overview .alert").startswith("Incomplete: 1 of 1 trace.")


def test_the_rank_that_died_or_is_stuck_leads_the_page(page, tmp_path):
    failing(tmp_path / "full", 4 << 30, 0, last=2, steps=3, rank=0)
    failing(tmp_path / "full", 5 << 30, 0, last=6, rank=1)
    page.open("report", tmp_path / "full")
    wanted = "failed in rank 1: 5.00 GiB was asked for, in step 6 (backward), with 0 B free"
    assert wanted in page.text("#overview")
    assert "What was held when it failed" in page.text("#memory")
    stuck = hung.stuck(w=8)
    hung.write(tmp_path / "hung", stuck, stuck, (hung.IDLE, {"w": 7}), stuck)
    page.open("report", tmp_path / "hung")
    assert page.text("#overview .alert").startswith("The job's state: hang. Rank 2: ")


def test_odd_names_stay_text(page, tmp_path):
    markup = ["<img src=x onerror=console.error(1)>", "<!--<script>", "</script><b>", "__proto__"]
    names = [*ODD, *(name.encode() for name in markup)]
    trace = Trace(tmp_path, command="run\0" + "".join(markup), host=markup[0])
    trace.window(0, SECOND)
    trace.step(0, 0, MS, traced=True)
    for place, name in enumerate(names):
        trace.timed("range", 1000 * place, 900, text=name, thread=7)
        trace.launch(1000 * place + 10, 10_000 * (place + 5), 9000 - place, name)
    path = trace.end().write().path
    page.open("report", path)
    page.click("#kernels button", "Show more")
    shown = first_cells(page, "#kernels")
    assert len(shown) == len(names)
    for name, cell in zip(map(spelled, names), shown, strict=True):
        assert cell.replace("\xa0", " ").isprintable()
        if len(name) > 2000:
            assert cell.endswith("…") and name.startswith(cell[:-1])
        elif name and name.isprintable():
            assert cell == name
    assert page.text("h1") == "run " + "".join(markup)
    assert markup[0] in first_cells(page, "#scopes")
    page.press(*["ArrowRight"] * (len(ODD) + 1), on=TIMELINE)
    assert page.text(".picked .name") == markup[0]
    assert page.each("img, main script") == []
    page.open("diff", path, path)
    page.press(*"<img", on="#kernels input")
    assert first_cells(page, "#kernels") == [markup[0]]


def test_the_theme_follows_the_system_and_the_button(page, tmp_path):
    page.open("report", training(tmp_path).write().path, dark=True, width=400)
    assert page.each("html", "e.scrollWidth") == [400]
    assert page.each("body", "getComputedStyle(e).backgroundColor") == ["rgb(15, 19, 26)"]
    dark = page.picture(TIMELINE)
    page.press("Enter", on="header button")
    assert page.each("body", "getComputedStyle(e).backgroundColor") == ["rgb(244, 246, 249)"]
    assert page.picture(TIMELINE) != dark
    assert "Permission is hereby granted" in page.each("footer pre")[0]


def test_diff_shows_both_runs_and_keeps_its_gate(page):
    fused, foreach = (RECORDED / f"adamw-{kind}/job.gpushim" for kind in ("fused", "foreach"))
    page.open("diff", fused, foreach, "--detect", "--fail-over", "1%", status=1)
    assert "Gate at 1.0%: failed" in page.text("#overview")
    (compute,) = (row for row in page.rows("#changes") if row[0] == "GPU compute")
    assert [*compute[1:3], compute[-1]] == ["1.15 ms", "1.23 ms", "▲ more"]
    assert len(page.each("#steps .chart")) == len(page.each("#breakdown .stack")) == 2
    page.press(*"fusedopt", on="#kernels input")
    assert [row[-1] for row in page.rows("#kernels")] == ["▼ removed"]
