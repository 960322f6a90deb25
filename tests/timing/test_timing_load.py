"""load(), with the real pandas, Polars and DuckDB."""

import json
import os
import subprocess
import sys

import pytest

from tests.command import chrome
from tests.command.scoped import opened
from tests.command.traces import UNTIMED, WALL
from tests.paths import BUILD, REPO
from tests.tables.engines import ENGINES, documented, needs_engines

READER = """
import json, sys
sys.path += sys.argv[1:]  # after Python has started, as a notebook may
import duckdb, gpushim, pandas, polars

own = gpushim.load("gpushim-out")
kernels = own.kernels
text = {"text": repr(own), "html": own._repr_html_(), "names": list(own)}
query = "SELECT run, rank, name, start_ns FROM kernels"
connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
columns = ["run", "rank", "name", "start_ns"]
frame = pandas.DataFrame.from_arrow(kernels)[columns].astype(object)
read = {
    "pandas": frame.where(frame.notna(), None).values.tolist(),
    "polars": polars.DataFrame(kernels).select(columns).rows(),
    "duckdb": connection.sql(query).fetchall(),
}
shapes = {name: [t.to_pandas().shape, polars.from_arrow(t).shape] for name, t in own.items()}
imported = gpushim.load("torch.json")["kernels"].select(["name", "start_ns", "duration_ns"])
chosen = gpushim.load("gpushim-out", ranks=10, steps=7)
print(json.dumps(text | {
    "read": read,
    "shapes": shapes,
    "imported": imported.to_pylist(),
    "chosen": [chosen.processes["rank"].to_pylist(), len(chosen.kernels), chosen.notes],
}))
"""


def python(folder, source, *arguments):
    variables = {"PYTHONPATH": f"{REPO}/scripts/python", "PATH": f"{BUILD}:{os.environ['PATH']}"}
    words = [sys.executable, "-c", source, *arguments]
    return subprocess.run(
        words, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("load")
    (folder / "gpushim-out").mkdir()
    for rank in 10, 2:
        trace = opened(folder / "gpushim-out", rank=rank, run="007")
        trace.work(1, 1001, 10, "<b>")
        trace.work(2, 0, 0, "untimed", flags=UNTIMED)
        trace.end().write()
    events = chrome.launch("gemm", 1, 10.001, 2.003, link=1)
    document = {"baseTimeNanoseconds": chrome.BASE, "traceEvents": events}
    (folder / "torch.json").write_text(json.dumps(document))
    done = python(
        folder, READER + documented("In Python", "python"), ENGINES / "site", ENGINES / "frames"
    )
    assert (done.returncode, done.stderr) == (0, "")
    answer, example = done.stdout.split("\n", 1)
    return json.loads(answer) | {"example": example}


@needs_engines
@pytest.mark.parametrize("engine", ["pandas", "polars", "duckdb"])
def test_an_engine_keeps_each_nanosecond_beside_a_null(loaded, engine):
    assert float(WALL + 1001) != WALL + 1001
    assert loaded["read"][engine] == [
        ["007", rank, *rest]
        for rank in (2, 10)
        for rest in (["<b>", WALL + 1001], ["untimed", None])
    ]


@needs_engines
def test_every_table_converts_with_its_columns_even_if_empty(loaded):
    assert len(loaded["names"]) == 11 and loaded["shapes"]["steps"][0][0] == 0
    assert all(ours == theirs and ours[1] > 4 for ours, theirs in loaded["shapes"].values())


@needs_engines
def test_an_imported_trace_loads(loaded):
    start_ns = chrome.BASE + 10_001
    assert loaded["imported"] == [{"name": "gemm", "start_ns": start_ns, "duration_ns": 2003}]


@needs_engines
def test_filters_apply_and_notes_are_kept(loaded):
    ranks, kernels, notes = loaded["chosen"]
    assert (ranks, kernels) == ([10], 0)
    assert any(note.startswith("--steps selects nothing") for note in notes)


@needs_engines
def test_the_tables_are_listed_with_their_rows(loaded):
    assert "4  kernels\n" in loaded["text"] and "<code>kernels</code>" in loaded["html"]


@needs_engines
def test_the_manuals_example_runs(loaded):
    assert loaded["example"].count("<b>") == 2 and str(WALL + 1001) in loaded["example"]


@needs_engines
def test_an_unreadable_file_is_named(tmp_path):
    source = "import sys, gpushim; sys.path.append(sys.argv[1]); gpushim.load('absent')"
    last = python(tmp_path, source, ENGINES / "site").stderr.splitlines()[-1]
    assert "Error" in last and "absent" in last and "No such file" in last


def test_without_pyarrow_it_says_what_to_install(tmp_path):
    source = "import sys, gpushim; sys.modules['pyarrow'] = None; gpushim.load('.')"
    assert (
        "load() needs pyarrow, which `pip install pyarrow` adds" in python(tmp_path, source).stderr
    )
