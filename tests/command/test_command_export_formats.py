"""pprof, folded, sqlite, rpd and snapshot, each read by its consumer and compared with `report`."""

import os
import re
import resource

import pytest

from tests.command import cli
from tests.command.allocator import GIB, PLAIN, Job
from tests.command.cli import ask, gpushim, kernels, refusal, report
from tests.command.consumers import (
    active_blocks,
    export,
    flame_graph,
    folded,
    pprof,
    snapshot,
    sqlite,
)
from tests.command.databases import alter
from tests.command.test_command_names import ODD, with_kernels
from tests.command.test_command_scale import within
from tests.command.traces import (
    GRAPH_LAUNCH,
    MEMSET,
    MIB,
    MS,
    SECOND,
    START,
    TO_HOST,
    UNTIMED,
    US,
    Each,
    Trace,
    training,
)
from tests.paths import REPO

FORMATS = ["pprof", "folded", "sqlite", "rpd", "snapshot"]
WORK = ["kernels", "copies", "memsets"]
REAL = REPO / "tests/command/traces"
ODDER = [*ODD[:-1], b"a;b", b"layer 12", b"f_[k]", b"'); DROP TABLE gpushim_texts; --", b"#1 "]


def varied(folder):
    """Two ranks with one pid. The second has only GPU records."""
    trace = Trace(folder, pid=77)
    trace.window(0, SECOND)
    trace.step(3, 0, MS, traced=True, stage=2)
    trace.timed("phase", 0, 100, phase=1)
    trace.timed("range", 5, 90, thread=7, name=trace.name("net.fc"), scope=4)
    trace.timed("range", 10, 50, thread=7, name=trace.name("aten::mm"), scope=2)
    trace.launch(20, 2 * MS, 300, "_Z4gemmIfEvPT_", grid_x=4, block_x=128)
    trace.launch(30, 3 * MS, 200, "_Z4gemmIdEvPT_")
    trace.launch(70, 4 * MS, 0, "untimed", flags=UNTIMED)
    trace.transfer(200, 5 * MS, 50, MIB, flags=4)
    trace.transfer(300, 6 * MS, 5, 64, MEMSET)
    node = {"correlation": trace.call(400, "cudaGraphLaunch", category=GRAPH_LAUNCH), "graph": 1}
    trace.kernel(7 * MS, 7, "first", **node)
    trace.timed("transfer", 8 * MS, 8, bytes=100, direction=TO_HOST, **node)
    trace.timed("transfer", 9 * MS, 9, bytes=200, direction=MEMSET, **node)
    trace.end().write()
    trace = Trace(folder, rank=1, pid=77, host="node2")
    trace.window(0, SECOND)
    trace.kernel(MS, 1000, "first")
    trace.timed("transfer", 2 * MS, 20, bytes=4096, direction=TO_HOST)
    trace.end().write()
    return folder


@pytest.fixture(scope="module", params=["varied", "filtered", "v1-training", "v1-torch-graph"])
def run(request, tmp_path_factory):
    """A path, its filters, and `report`'s ranks."""
    folder = tmp_path_factory.mktemp("run")
    path, filters = REAL / f"{request.param}.gpushim", []
    if request.param == "varied":
        path = varied(folder)
    elif request.param == "filtered":
        path, filters = training(folder).write().path, ["--steps", "5-8"]
    return path, filters, ask("report", path, *filters)["ranks"]


def total(ranks, key, kinds=WORK):
    return sum(rank[kind][key] or 0 for rank in ranks for kind in kinds)


def unescaped(text):
    return re.sub(rb"\\x(..)", lambda found: bytes([int(found[1], 16)]), text.encode())


def test_pprof_has_reports_counts_and_sums(run, tmp_path):
    (path, filters, ranks), out = run, tmp_path / "gpu.pb.gz"
    export(path, "pprof", out, *filters)
    times, counts = pprof(out, "ns"), pprof(out, "count", "-sample_index=launched")
    assert sum(flat for flat, _ in times.values()) == total(ranks, "total_ns") > 0
    assert sum(flat for flat, _ in counts.values()) == total(ranks, "count")
    for name, row in kernels(path, *filters).items():
        assert counts[name][0] == row["count"]
        assert times.get(name, [0])[0] == (row["total_ns"] or 0)


@pytest.mark.parametrize("measure", ["time", "copied"])
def test_a_flame_graph_has_reports_sums(run, tmp_path, measure):
    (path, filters, ranks), out = run, tmp_path / "gpu.folded"
    export(path, "folded", out, "--measure", measure, *filters)
    wanted = total(ranks, "total_ns") if measure == "time" else total(ranks, "bytes", WORK[1:])
    assert ("all", wanted) in flame_graph(out)


def test_work_lies_under_its_phase_and_scopes(tmp_path):
    said = export(varied(tmp_path / "in"), "folded", tmp_path / "out", "--ranks", "0")
    chains = folded(tmp_path / "out")
    assert chains["forward", "net.fc", "aten::mm", "void gemm<float>(float*)"] == 300
    assert "1 record of GPU work had no usable time" in said
    assert "No stacks were recorded" in export(tmp_path / "in", "folded", "-", "--by", "stack")


def test_sqlite_has_reports_counts_and_sums(run, tmp_path):
    (path, filters, ranks), out = run, tmp_path / "run.sqlite"
    export(path, "sqlite", out, *filters)
    assert sqlite(out, "PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    for rank in ranks:
        for table, kinds in [("kernels", WORK[:1]), ("transfers", WORK[1:])]:
            query = f"SELECT count(*) n, total(duration_ns) ns FROM {table} WHERE rank = "
            wanted = {"n": total([rank], "count", kinds), "ns": total([rank], "total_ns", kinds)}
            assert sqlite(out, f"{query}{rank['rank']}") == [wanted]
    calls = sqlite(out, "SELECT name, count(*) n FROM calls WHERE rank = 0 GROUP BY name")
    assert {row["name"]: row["n"] for row in calls} == ranks[0]["calls"]


def test_sqlite_has_the_manuals_tables_and_runs_its_query(tmp_path):
    manual, out = (REPO / "docs/tables.md").read_text(), tmp_path / "run.sqlite"
    export(training(tmp_path).write().path, "sqlite", out)
    rows = re.findall(r"^\| [`*](\w+)[`*] \|.*\| (.*) \|$", manual, re.M)
    listed = {name: re.findall(r"[`*]\w+", columns) for name, columns in rows}
    parts = {f"*{name}": listed.pop(name) for name in ["work", "place"]}
    query = "SELECT v.name v, c.name c FROM sqlite_master v, pragma_table_info(v.name) c"
    found = {}
    for row in sqlite(out, f"{query} WHERE v.type = 'view'"):
        found.setdefault(row["v"], []).append(row["c"])
    assert found == {
        table: ["run", "rank", "process", *(e[1:] for w in words for e in parts.get(w, [w]))]
        for table, words in listed.items()
    }
    top = sqlite(out, re.search(r"### Top kernels.*?```sql(.*?)```", manual, re.S)[1])
    assert [(row["name"], row["total_ns"]) for row in top] == [
        ("gemm(float*, int)", 900 * US),
        ("relu", 300 * US),
    ]


def test_rpds_views_have_reports_counts_and_sums(run, tmp_path):
    (path, filters, ranks), out = run, tmp_path / "run.rpd"
    export(path, "rpd", out, *filters)
    top = {row["Name"]: row for row in sqlite(out, "SELECT * FROM top")}
    assert sum(row["TotalCalls"] for row in top.values()) == total(ranks, "count")
    for name, row in kernels(path, *filters).items():
        assert top[name]["TotalDuration_us"] == (row["total_ns"] or 0) // US
    busy = [row["GpuTime"] for row in sqlite(out, "SELECT * FROM busy")]
    assert busy == [total([rank], "total_ns") for rank in ranks]


def test_rpd_links_work_to_its_call(tmp_path):
    out = tmp_path / "run.rpd"
    export(varied(tmp_path / "in"), "rpd", out)
    assert sqlite(out, "SELECT kernelName, duration, gridX, workgroupX FROM kernel")[0] == {
        "kernelName": "void gemm<float>(float*)",
        "duration": 300,
        "gridX": 4,
        "workgroupX": 128,
    }
    copy = {"apiName": "cudaMemcpyAsync", "size": MIB, "kind": 1, "pinned": 0}
    for view in ["copy", "copyop"]:
        assert sqlite(out, f"SELECT {', '.join(copy)} FROM {view}") == [copy]
    links = "SELECT apiName FROM rocpd_api_ops JOIN api ON api.id = api_id"
    assert sqlite(out, links)[-4:] == [
        {"apiName": name} for name in ["cudaMemsetAsync", *["cudaGraphLaunch"] * 3]
    ]
    assert {"args": "aten::mm"} in sqlite(out, "SELECT args FROM api WHERE apiName = 'UserMarker'")


@pytest.mark.parametrize("kind", ["sqlite", "rpd"])
def test_a_database_reads_back_with_every_count_and_sum(run, tmp_path, kind):
    (path, filters, ranks), out = run, tmp_path / f"run.{kind}.gz"
    export(path, kind, out, *filters)
    for ours, again in zip(ranks, ask("report", out)["ranks"], strict=True):
        for work in WORK:
            for key in {"count", "total_ns", "untimed", "bytes"} & set(ours[work]):
                assert (again[work][key] or 0) == ours[work][key], (work, key)
        assert again["gpu"]["busy_ns"] == ours["gpu"]["busy_ns"]
        if ours["calls"]:
            assert (again["calls"], again["sync_ns"]) == (ours["calls"], ours["sync_ns"])
            assert (again["ranges"]["count"] or 0) == ours["ranges"]["count"]
        if kind == "sqlite":
            assert [again[key] for key in ["rank", "host", "pid"]] == [
                ours[key] for key in ["rank", "host", "pid"]
            ]
    before, after = (
        {name: (row["count"], row["total_ns"]) for name, row in kernels(*words).items()}
        for words in [(path, *filters), (out,)]
    )
    assert after == before


def test_sqlite_reads_back_with_its_traced_steps_and_scopes(tmp_path):
    export(varied(tmp_path / "in"), "sqlite", tmp_path / "run.sqlite")
    again = ask("report", tmp_path / "run.sqlite")["ranks"][0]
    assert again["steps"]["traced"]["total_ns"] == MS
    export(tmp_path / "run.sqlite", "folded", tmp_path / "out", "--steps", "3")
    assert ("net.fc", "aten::mm", "void gemm<float>(float*)") in {
        chain[-3:] for chain in folded(tmp_path / "out")
    }


@pytest.mark.parametrize("duration", ["-5", "'long'", "NULL"])
def test_a_duration_that_was_spoilt_in_sqlite_is_unknown(tmp_path, duration):
    out = tmp_path / "run.sqlite"
    export(training(tmp_path / "in").write().path, "sqlite", out)
    alter(out, f"UPDATE gpushim_kernels SET duration_ns = {duration} WHERE duration_ns = 100000")
    relu = kernels(out)["relu"]
    assert (relu["count"], relu["mean_ns"]) == (3, None)


@pytest.mark.parametrize("kind", FORMATS[:-1])
def test_odd_names_stay_text(tmp_path, kind):
    out = tmp_path / "out"
    export(with_kernels(tmp_path, ODDER, host=ODD[0]).end().write().path, kind, out)
    if kind == "pprof":
        found = {name: flat for name, (flat, _) in pprof(out, "ns").items()}
    elif kind == "folded":
        found = {name: value for (name,), value in folded(out).items()}
        assert sorted(value for _, value in flame_graph(out))[:-1] == sorted(found.values())
    else:
        query = "name, duration_ns ns FROM kernels"
        if kind == "rpd":
            query = "kernelName name, duration ns FROM kernel"
        found = {row["name"]: row["ns"] for row in sqlite(out, f"SELECT {query}")}
    assert all(name.isprintable() for name in found)
    assert {unescaped(name): ns for name, ns in found.items()} == {
        name: 9000 - place for place, name in enumerate(ODDER)
    }


def test_odd_names_stay_text_in_stacks_and_modules(tmp_path):
    job = Job(tmp_path)
    for name in ODDER:
        job.make(MIB, stack=job.stack((name, 1, name)))
        job.make(MIB, module=name)
    path, out = job.finish(), tmp_path / "out"
    export(path, "snapshot", out)
    frames = [block["frames"][0] for block in active_blocks(snapshot(out)["segments"]).values()]
    assert [unescaped(frame["name"]) for frame in frames[::2]] == ODDER
    assert [unescaped(frame["filename"]) for frame in frames[::2]] == ODDER
    assert [unescaped(frame["name"]) for frame in frames[1::2]] == ODDER
    for by in ["scope", "stack"]:
        export(path, "folded", out, "--measure", "held", "--by", by)
        assert ("all", 2 * len(ODDER) * MIB) in flame_graph(out)


@pytest.mark.parametrize("shape", ["empty", "unopened", "copies"])
def test_traces_with_little_in_them_export(tmp_path, shape):
    trace = Trace(tmp_path / "in", **({"capture": "auto"} if shape == "unopened" else {}))
    copies = int(shape == "copies")
    if copies:
        trace.window(0, SECOND)
        trace.transfer(10, 20, 30, MIB)
    path = trace.end().write().path
    said = {kind: export(path, kind, tmp_path / kind) for kind in FORMATS}
    if shape == "unopened":
        assert all(note in said[kind] for note in report(path)["notes"][:1] for kind in FORMATS)
    assert sum(flat for flat, _ in pprof(tmp_path / "pprof", "ns").values()) == 30 * copies
    assert sum(folded(tmp_path / "folded").values()) == 30 * copies
    assert sqlite(tmp_path / "sqlite", "SELECT count(*) n FROM transfers") == [{"n": copies}]
    assert sqlite(tmp_path / "rpd", "SELECT count(*) n FROM api") == [{"n": 1}]
    assert snapshot(tmp_path / "snapshot") == {"segments": [], "device_traces": []}
    assert "No GPU memory is known" in said["snapshot"]
    for kind in ["sqlite", "rpd"]:
        assert (report(tmp_path / kind)["copies"]["count"] or 0) == copies


def leaking(folder, kind=None, **options):
    """Each of 8 steps keeps 1 MiB, and has 4 more for a while. Steps 2, 4 and 5 are traced."""
    job = Job(folder, **options)
    more = {} if kind is None else {"kind": kind}
    kept, passing = job.stack(("a.py", 1, "main"), ("a.py", 5, "keep")), job.stack(("a.py", 2, "f"))
    for step in job.steps(8, traced={2, 4, 5}):
        if step == 5:
            job.trace.window(job.now - US, job.now, number=9)  # joins it to step 4
        job.make(MIB, kept, "net.fc", **more)
        job.free(job.make(4 * MIB, passing, **more))
    return job.finish()


@pytest.mark.parametrize("options", [{}, {"kind": PLAIN, "reserved": 0}], ids=["tensors", "cuda"])
def test_a_snapshot_is_of_the_last_window_or_of_the_filters(tmp_path, options):
    path, out = leaking(tmp_path / "in", **options), tmp_path / "out"
    for filters, kept, steps in [([], 6, 2), (["--steps", "4"], 5, 1), (["--window", "2"], 3, 1)]:
        said = export(path, "snapshot", out, *filters)
        assert ("the last of 2 times" in said) == (not filters)
        assert "stand-ins" not in said and "come to" not in said
        data = snapshot(out)
        blocks = active_blocks(data["segments"]).values()
        assert [block["size"] for block in blocks] == [MIB] * kept
        assert {tuple(f["line"] for f in block["frames"]) for block in blocks} == {(5, 1)}
        assert sum(each["total_size"] for each in data["segments"]) == (
            kept * MIB if options else GIB
        )
        actions = [e["action"] for e in data["device_traces"][0] if "segment" not in e["action"]]
        assert actions == ["alloc", "alloc", "free_requested", "free_completed"] * steps


def test_a_snapshot_adds_up_with_no_listing_and_with_events_at_one_time(tmp_path):
    trace = Trace(tmp_path)
    trace.window(0, SECOND)
    for freed in [0, 1, 0]:
        totals = {"allocated_bytes": (6 - freed) * MIB, "reserved_bytes": 20 * MIB}
        trace.add("tensor", time_ns=START + 50, address=GIB, bytes=MIB, freed=freed, **totals)
    said = export(trace.end().write().path, "snapshot", tmp_path / "out")
    assert "stand-ins" in said and "5.00 MiB of GPU 0's tensors are not known" in said
    segments = snapshot(tmp_path / "out")["segments"]
    assert [block["size"] for block in active_blocks(segments).values()] == [MIB, 5 * MIB]
    assert sum(segment["total_size"] for segment in segments) == 20 * MIB


@pytest.mark.parametrize("reserved", [2, 3, 12, 30])
def test_stand_in_segments_come_to_what_is_reserved(tmp_path, reserved):
    trace, held = Trace(tmp_path), 0
    trace.window(0, SECOND)
    events = [(0, 16, 0), (0, 16, 1), (40, 4, 0), (40, 4, 1), (3, 1, 0), (9, 1, 0)]
    for n, (at, size, freed) in enumerate(events, 1):
        held += -size if freed else size
        block = {"address": GIB + at * MIB, "bytes": size * MIB, "freed": freed}
        totals = {"allocated_bytes": held * MIB, "reserved_bytes": max(held, reserved) * MIB}
        trace.add("tensor", time_ns=START + n * MS, **block, **totals)
    said = export(trace.end().write().path, "snapshot", tmp_path / "out")
    assert "stand-ins" in said and "come to" not in said
    segments = snapshot(tmp_path / "out")["segments"]
    assert sorted(active_blocks(segments)) == [GIB + 3 * MIB, GIB + 9 * MIB]
    assert sum(segment["total_size"] for segment in segments) == reserved * MIB


def test_a_snapshot_keeps_blocks_whose_addresses_overlap(tmp_path):
    trace = Trace(tmp_path)
    trace.window(0, SECOND)
    for n in range(1, 4):
        trace.add("tensor", time_ns=START + n, address=n, bytes=MIB, allocated_bytes=n * MIB)
    export(trace.end().write().path, "snapshot", tmp_path / "out")
    assert sorted(active_blocks(snapshot(tmp_path / "out")["segments"])) == [1, 2, 3]


def test_a_snapshot_of_running_out_needs_no_window(tmp_path):
    job, out = Job(tmp_path), tmp_path / "out"
    job.make(3 * MIB)
    assert "No GPU ran out" in export(leaking(tmp_path / "well"), "snapshot", out, "--at", "oom")
    job.fail(2 * GIB, 5 * MIB, stack=job.stack(("a.py", 9, "f")))
    export(job.finish(), "snapshot", out)
    birth, failure = snapshot(out)["device_traces"][0]
    assert (birth["action"], birth["size"], failure["action"]) == ("alloc", 3 * MIB, "oom")
    assert (failure["size"], failure["device_free"]) == (2 * GIB, 5 * MIB)
    assert failure["frames"] == [{"filename": "a.py", "line": 9, "name": "f"}]


@pytest.mark.parametrize("kind", FORMATS)
def test_memory_does_not_grow_with_the_events(tmp_path, kind):
    """The limit has no room for a list of the rows."""
    count = 600_000 if kind == "snapshot" else 300_000
    trace = Trace(tmp_path)
    trace.window(0, 100 * SECOND)
    api, name = trace.name("cuLaunchKernel"), trace.name("k")
    with trace.repeat(count):
        if kind == "snapshot":
            block = {"address": GIB, "bytes": 512, "freed": Each(0, 1, 2), "allocated_bytes": 512}
            trace.add("tensor", time_ns=Each(START, 10), **block)
        else:
            trace.call(Each(0, 10), api, correlation=Each(1, 1))
            trace.kernel(Each(500, 100), 30, name, correlation=Each(1, 1))
    words = ["export", trace.end(100 * SECOND).write().path, "-f", kind, "-o", "/dev/null"]
    gpushim(*words, program=cli.PLAIN, **within(44))


def test_bytes_go_by_stack_or_module(tmp_path):
    path, out = leaking(tmp_path / "in"), tmp_path / "out"
    export(path, "folded", out, "--measure", "allocated")
    assert folded(out) == {("net", "net.fc"): 3 * MIB, ("(no module)",): 12 * MIB}
    export(path, "pprof", out, "--measure", "held", "--by", "stack")
    found = pprof(out, "B", "-lines")
    assert (found["keep a.py:5"], found["main a.py:1"]) == ((8 * MIB, 8 * MIB), (0, 8 * MIB))
    peak = report(path)["memory"]["peak_allocated_bytes"]
    assert sum(flat for flat, _ in found.values()) == peak == 12 * MIB


def test_ranks_share_a_snapshot_or_get_one_each(tmp_path):
    for rank in range(2):
        leaking(tmp_path / "in", rank=rank)
    said = export(tmp_path / "in", "snapshot", tmp_path / "all", "--at", "peak")
    assert "GPU 0 is device 1" in said and "only the births" in said
    assert [len(entries) for entries in snapshot(tmp_path / "all")["device_traces"]] == [9, 9]
    export(tmp_path / "in", "snapshot", f"{tmp_path}/each/")
    assert sorted(os.listdir(tmp_path / "each")) == ["r1-TP-0.pickle", "r1-TP-1.pickle"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-f rpd --by stack", "are for -f pprof"),
        ("-f pprof --measure joules", "expected time, copied"),
        ("-f pprof --at peak", "--at is for"),
        ("-f snapshot --at noon", "expected end, peak or oom"),
        ("-f folded --measure held --by class", "scope or stack"),
    ],
)
def test_options_that_do_not_fit_are_refused(tmp_path, options, words):
    path = REAL / "v1-training.gpushim"
    assert words in refusal("export", path, "-o", tmp_path / "out", *options.split())
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("kind", ["sqlite", "rpd"])
def test_a_database_that_finds_no_room_leaves_nothing(tmp_path, kind):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    words = ["export", REAL / "v1-training.gpushim", "-f", kind, "-o", tmp_path / "out"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    assert "set TMPDIR" in refusal(*words, preexec_fn=limit, env=environment)
    assert not os.listdir(tmp_path)
    gpushim(*words, env=environment)
    assert "being read" in refusal("export", tmp_path / "out", *words[2:])
    assert os.listdir(tmp_path) == ["out"]
