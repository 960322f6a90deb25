"""`export -f parquet`: what the tables hold, and what is left when an export fails."""

import os
import re
import resource
import signal
import subprocess
import sys

import pytest

from tests.command.cli import PLAIN, ask, kernels, refusal
from tests.command.test_command_names import ODD, with_kernels
from tests.command.test_command_scale import launches
from tests.command.traces import (
    DEVICE_HOST,
    MIB,
    MS,
    SECOND,
    START,
    UNTIMED,
    US,
    WALL,
    Each,
    Trace,
    training,
)
from tests.paths import REPO
from tests.scenarios.harness import eventually
from tests.tables.engines import MANUAL, WITH_ARROW, duck, export, export_words, needs_engines

pytestmark = needs_engines


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def begin(path, out, *options, **more):
    words = [PLAIN, *export_words(path, out, *options)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(words, env=os.environ | WITH_ARROW, **pipes, **more)


def holds(row, **values):
    assert {key: row[key] for key in values} == values


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("varied")
    trace = Trace(folder / "in", rank=3, pid=77, world_size=4, settings={"FLUSH": "1s"})
    trace.window(0, SECOND)
    trace.step(5, 0, MS, traced=True, stage=2, launches=2)
    trace.timed("range", 10, 50, thread=7, name=trace.name("aten::mm"), scope=2)
    trace.timed("range", 900, 0, thread=7, text="a mark", shape=2)
    shape = {"grid_x": 4, "grid_y": 1, "grid_z": 1, "block_x": 128, "registers": 32}
    trace.launch(20, 2 * MS, 300, "_Z4gemmPfi", **shape)
    trace.launch(70, 3 * MS, 0, "untimed", flags=UNTIMED)
    trace.transfer(2 * MS, 4 * MS, 50, MIB)
    trace.add("communicator", number=1, identity=2**64 - 2, rank=3, size=4)
    trace.timed("collective", 15, 9, correlation=1, sequence=6, communicator=1, operation=1)
    trace.sample(100, 2**63, device=DEVICE_HOST, used=5)
    trace.add("sensor", time_ns=START + 200, clock_mhz=1980, throttles=0, flags=1)
    export(trace.end().write().path, folder / "tables")
    return duck(folder / "tables")


def test_the_manual_lists_every_table_and_column(varied):
    rows = re.findall(r"^\| [`*](\w+)[`*] \|.*\| (.*) \|$", MANUAL, re.M)
    listed = {name: re.findall(r"[`*]\w+", columns) for name, columns in rows}
    parts = {f"*{name}": listed.pop(name) for name in ["work", "place"]}
    assert {row["name"] for row in varied("SHOW TABLES")} == set(listed)
    for table, words in listed.items():
        names = [each[1:] for word in words for each in parts.get(word, [word])]
        types = {row["column_name"]: row["column_type"] for row in varied(f"DESCRIBE {table}")}
        assert list(types) == ["process", *names, "rank", "run"]
        assert {types[name] for name in names if name.endswith(("_ns", "bytes"))} <= {"BIGINT"}


def test_gpu_work_has_its_calls_place_and_null_for_the_unknown(varied):
    timed, untimed = varied("FROM kernels ORDER BY call_ns")
    holds(timed, run="r1", rank=3, name="gemm(float*, int)", mangled="_Z4gemmPfi", stream=7)
    holds(timed, start_ns=WALL + 2 * MS, duration_ns=300, call_ns=WALL + 20, grid_x=4)
    holds(timed, step=5, stage="decode", operator="aten::mm", module=None, shared_bytes=0)
    holds(untimed, start_ns=None, duration_ns=None, step=5, operator=None, registers=None)
    (copy,) = varied("FROM transfers")
    holds(copy, name="Memcpy HtoD (Pinned -> Device)", bytes=MIB, duration_ns=50, step=None)
    (call,) = varied("SELECT calls.* FROM calls JOIN transfers USING (process, correlation)")
    holds(call, name="cudaMemcpyAsync", category="copy", start_ns=WALL + 2 * MS, captured=False)


def test_the_other_tables_hold_their_records(varied):
    operator, mark = varied("FROM ranges ORDER BY start_ns")
    holds(operator, name="aten::mm", kind="operator", start_ns=WALL + 10, duration_ns=50)
    holds(mark, name="a mark", kind="nvtx", duration_ns=None)
    holds(*varied("FROM steps"), step=5, traced=True, slow=False, duration_ns=MS, kernels=2)
    (collective,) = varied("FROM collectives")
    holds(collective, operation="all_reduce", communicator="fffffffffffffffe", sequence=6)
    holds(collective, size=4, member=3, peer=None, bytes=None, correlation=1)
    holds(*varied("FROM memory"), place="host", device=None, cuda_bytes=None, used_bytes=5)
    holds(*varied("FROM sensors"), time_ns=WALL + 200, clock_mhz=1980, throttles=0, power_mw=None)
    holds(*varied("FROM devices"), name="Test GPU", total_bytes=80 << 30, uuid=None)
    holds(*varied("FROM facts WHERE name = 'setting.GPUSHIM_FLUSH'"), value="1s")
    (process,) = varied("FROM processes")
    holds(process, host="node1", pid=77, command="python train.py", world_size=4, local_rank=None)
    holds(process, start_ns=WALL, end_ns=WALL + 10 * SECOND, complete=True, filtered=False)


def test_any_bytes_are_text_and_a_run_cannot_leave_the_folder(tmp_path):
    trace = with_kernels(tmp_path / "in", ODD, host=ODD[0]).end().write()
    export(trace.path, tmp_path / "tables", "--run-id", b"../../a b=%41\xff")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "tables"]
    rows = duck(tmp_path / "tables")("SELECT run, name FROM kernels ORDER BY start_ns")
    assert {row["run"] for row in rows} == {r"../../a b=%41\xff"}
    assert all(row["name"].isprintable() for row in rows)
    escapes = re.compile(rb"\\x(..)")
    restored = [escapes.sub(lambda m: bytes([int(m[1], 16)]), r["name"].encode()) for r in rows]
    assert restored == ODD


def test_filters_apply_and_a_second_export_replaces_the_first(tmp_path):
    path = training(tmp_path / "in").write().path
    export(path, tmp_path / "tables")
    export(path, tmp_path / "tables", "--steps", "5-8")
    query = duck(tmp_path / "tables")
    assert [row["step"] for row in query("FROM steps ORDER BY step")] == [5, 6, 7, 8]
    totals = query("SELECT name, sum(duration_ns) AS ns FROM kernels GROUP BY name")
    assert {row["name"]: row["ns"] for row in totals} == {
        "gemm(float*, int)": 600 * US,
        "relu": 200 * US,
    }
    holds(*query("FROM processes"), filtered=True)


def test_files_convert_at_once_into_one_folder(tmp_path):
    paths = [training(tmp_path / "in", rank=rank).write().path for rank in [0, 0, 1]]
    exports = [begin(path, tmp_path / "tables") for path in [*paths, paths[0]]]
    assert [(each.communicate()[1], each.returncode) for each in exports] == [("", 0)] * 4
    export(tmp_path / "in", tmp_path / "together")
    apart, together = (files_in(tmp_path / name) for name in ["tables", "together"])
    assert sorted(apart.values()) == sorted(together.values())
    counts = "SELECT rank, count(*) AS n FROM kernels GROUP BY rank, process ORDER BY rank"
    assert [tuple(row.values()) for row in duck(tmp_path / "tables")(counts)] == [
        (0, 6),
        (0, 6),
        (1, 6),
    ]


def test_a_cut_trace_says_so_in_its_tables(tmp_path):
    path = training(tmp_path / "in").write().path
    path.write_bytes(path.read_bytes()[:-10])
    said = export(path, tmp_path / "tables").stderr
    query = duck(tmp_path / "tables")
    holds(*query("FROM processes"), complete=False, end_ns=None)
    (note,) = query("FROM facts WHERE name = 'note'")
    assert note["value"] in said


def test_a_real_trace_has_the_commands_totals(tmp_path):
    path = REPO / "tests/command/traces/v1-torch-graph.gpushim"
    export(path, tmp_path)
    rows = duck(tmp_path)("SELECT name, count(*) n, sum(duration_ns) ns FROM kernels GROUP BY ALL")
    expected = {name: (row["count"], row["total_ns"]) for name, row in kernels(path).items()}
    assert {row["name"]: (row["n"], row["ns"]) for row in rows} == expected != {}


def test_an_imported_trace_with_no_rank_has_null_for_it(tmp_path):
    path = tmp_path / "trace.json"
    event = '"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 5, "dur": 2'
    path.write_text(f'{{"traceEvents": [{{{event}, "args": {{"device": 0, "stream": 7}}}}]}}')
    assert ask("report", path)["ranks"][0]["rank"] is None
    export(path, tmp_path / "tables")
    (row,) = duck(tmp_path / "tables")("FROM kernels")
    holds(row, run="trace.json", rank=None, duration_ns=2000, call_ns=None, grid_x=None)


def test_without_pyarrow_it_says_what_to_install(tmp_path):
    path = training(tmp_path / "in").write().path
    (tmp_path / "pyarrow.py").write_text("raise SystemExit('taken from the current folder')")
    said = refusal(*export_words(path, "tables"), cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""})
    assert "No module named 'pyarrow'" in said and "pip install pyarrow" in said
    said = refusal("export", path, "-f", "parquet", "-o", "tables", env={"PATH": str(tmp_path)})
    assert "python3 cannot be started" in said
    assert "needs -o FOLDER" in refusal(*export_words(path, path))
    assert not (tmp_path / "tables").exists()


@pytest.fixture(scope="module")
def long_trace(tmp_path_factory):
    return launches(tmp_path_factory.mktemp("long"), 1_200_000, Each(500, 100)).path


def test_a_full_disk_is_named_and_leaves_the_earlier_files(tmp_path):
    path = training(tmp_path / "in").write().path
    export(path, tmp_path / "tables", "--steps", "0")
    before = files_in(tmp_path / "tables")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))  # noqa: E731
    said = export(path, tmp_path / "tables", status=2, preexec_fn=limit, program=PLAIN).stderr
    assert re.fullmatch(r"gpushim: error: cannot write \S+\.parquet: File too large\n", said)
    assert files_in(tmp_path / "tables") == before


@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_an_interrupted_export_leaves_no_file(tmp_path, long_trace, send, number):
    running = begin(long_trace, tmp_path, start_new_session=True)
    eventually(lambda: list(tmp_path.glob("*/*/*/.gpushim-export-*")), "a file is begun")
    send(running.pid, number)
    assert running.communicate() == ("", "")
    assert (running.returncode, files_in(tmp_path)) == (-number, {})


def test_rows_stream_in_bounded_memory(tmp_path, long_trace):
    """Whole, the kernels' columns alone would take 220 MB, and as much again in the writer."""
    measure = "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    words = [sys.executable, "-c", measure, PLAIN, *export_words(long_trace, tmp_path)]
    peak_kib = int(subprocess.check_output(words, env=os.environ | WITH_ARROW).split()[-1])
    assert peak_kib < 200 * 1024
    totals = "SELECT count(DISTINCT correlation) AS n, sum(duration_ns) AS ns FROM kernels"
    assert duck(tmp_path)(totals) == [{"n": 1_200_000, "ns": 36_000_000}]
