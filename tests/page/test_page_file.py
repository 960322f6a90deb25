"""The page as a file: its data, its bounds, and what the command refuses."""

import subprocess

from scripts.bench import page as bench
from scripts.bench.results import MET
from scripts.bench.stack import Stack
from tests.command.cli import PLAIN, ask, gpushim, refusal
from tests.command.scoped import opened, scoped_training
from tests.command.traces import MS, SECOND, US, Each, Trace, training
from tests.page.visitor import parts_of
from tests.paths import BUILD


def written(tmp_path, path, *arguments):
    done = gpushim("report", path, *arguments, "--html", tmp_path / "page.html")
    assert done.stdout == f"wrote {tmp_path}/page.html\n"
    return {name: first for name, (first, *_) in parts_of(tmp_path / "page.html").items()}


def is_part_of(part, whole):
    if isinstance(part, dict):
        return all(is_part_of(value, whole[key]) for key, value in part.items())
    if isinstance(part, list):
        return len(part) == len(whole) and all(map(is_part_of, part, whole))
    return part == whole


def test_the_data_are_the_commands_own_under_the_same_filters(tmp_path):
    path, filters = scoped_training(tmp_path).path, ["--steps", "2-3"]
    parts = written(tmp_path, path, *filters)
    assert parts["tree"].pop("pruned") == [0]
    for command in "kernels", "tree", "breakdown", "memory", "report":
        assert is_part_of(parts[command], ask(command, path, *filters)), command
    assert [row["count"] for row in parts["kernels"]["kernels"]] == [7, 4, 2]
    assert [point["first"] for point in parts["detail"]["points"]] == [2, 3]
    work = {
        timeline["step"]: [event[4] for event in timeline["events"] if event[0] == 6]
        for timeline in parts["detail"]["timelines"]
    }
    assert {step: sum(times) for step, times in work.items()} == {2: 155 * US, 3: 195 * US}


def test_a_timeline_has_the_work_that_earlier_steps_left_queued(page, tmp_path):
    trace = opened(tmp_path)
    for step, (start, duration) in enumerate([(1, 9), (110, 250), (360, 30), (390, 20)]):
        trace.step(step, step * 100 * MS, 100 * MS, traced=True)
        trace.launch(step * 100 * MS + US, start * MS, duration * MS)
    page.open("report", trace.end().write().path, "--steps", "3")
    (timeline,) = parts_of(page.path)["detail"][0]["timelines"]
    work = sorted((event[3], event[4], event[0]) for event in timeline["events"] if event[0] >= 6)
    assert work == [(-190 * MS, 250 * MS, 9), (60 * MS, 30 * MS, 9), (90 * MS, 20 * MS, 6)]
    assert "launched earlier" in page.text("#timeline")


def test_points_keep_every_step_and_the_slowest(tmp_path):
    trace = Trace(tmp_path)
    with trace.repeat(9999):
        trace.step(Each(0, 1), Each(0, 100 * US), 100 * US)
    trace.step(9999, 9999 * 100 * US, 7 * MS)
    points = written(tmp_path, trace.end().write().path)["detail"]["points"]
    assert len(points) <= 1600
    assert sum(point["count"] for point in points) == 10_000
    assert [point["max_ns"] for point in points[-2:]] == [100 * US, 7 * MS]


def test_the_heat_map_has_no_work_for_a_step_that_was_traced_in_part(tmp_path):
    for rank in range(2):
        trace = Trace(tmp_path, rank)
        trace.window(MS // 2, 2 * MS)
        for step in range(3):
            trace.step(step, step * MS, MS, traced=step == 1)
        for start in (600 * US, 1100 * US, 1600 * US):
            trace.launch(start, start + US, (1 + rank) * 100 * US)
        trace.end().write()
    ranks = written(tmp_path, tmp_path)["heat"]["ranks"]
    assert [row["compute_ns"] for row in ranks] == [[None, 200 * US, None], [None, 400 * US, None]]
    assert [row["step_ns"] for row in ranks] == [[MS] * 3] * 2


def test_what_does_not_fit_is_the_lightest_and_is_stated(page, tmp_path):
    trace, count = opened(tmp_path), 2500
    trace.step(0, 0, SECOND // 2, traced=True)
    for place in range(count):
        trace.scope(100 * US * place, 100 * US * place + 50 * US, f"{place}th")
        trace.launch(100 * US * place + 1, 100 * US * place + 9, 1 + place, f"{place}" + "k" * 900)
    page.open("report", trace.end().write().path)
    parts = {name: first for name, (first,) in parts_of(page.path).items()}
    assert page.path.stat().st_size < 3_000_000
    kept, left = parts["kernels"]["kernels"], parts["kernels"]["kernels_left_out"]
    assert [row["total_ns"] for row in kept] == list(range(count, left, -1))
    assert f"{left:,} more kernels did not fit" in page.text("#kernels")
    scopes = {row["name"] for row in parts["tree"]["scopes"]}
    assert "2499th" in scopes and "0th" not in scopes
    assert f"The {count - len(scopes)} lightest scopes are left out" in page.text("#scopes")
    assert "It is cut after" in page.text("#timeline")


def test_wrong_use_is_refused_and_loses_nothing(tmp_path):
    path, kept = training(tmp_path).write().path, tmp_path / "kept.html"
    imported = tmp_path / "other.json"
    gpushim("export", path, "-f", "chrome", "-o", imported)
    kept.write_text("mine")
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    assert "a trace being read" in refusal("report", path, "--html", path)
    assert "a trace being read" in refusal("diff", path, imported, "--html", imported)
    assert "without --json" in refusal("report", path, "--html", kept, "--json")
    assert "expected the name of a file" in refusal("report", path, "--html", "")
    assert "cannot write" in refusal("report", path, "--html", tmp_path / "absent/page.html")
    limited = ["sh", "-c", 'ulimit -f 64; exec "$@"', "sh", PLAIN, "report", path, "--html", kept]
    assert subprocess.run(limited, capture_output=True).returncode == 2
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before
    assert gpushim("report", path, "--html", "-").stdout.endswith("</html>\n")


def test_the_benchmark_checks_the_page_that_it_measures(chromium, tmp_path, monkeypatch):
    monkeypatch.setattr(bench.reading, "MIXES", {"launches": ""})
    monkeypatch.setattr(bench.reading, "ROUNDS", 1)
    monkeypatch.setattr(bench.browser, "Browser", lambda profile: chromium)
    monkeypatch.setattr(chromium, "close", lambda: None)
    size, _, summarised = bench.measure(Stack(BUILD, tmp_path, simulated=False), 150_000)
    assert size.verdict == summarised.verdict == MET
    assert summarised.note.startswith("The page holds")
