"""What the importer makes of each dialect of Chrome's format."""

import json
import subprocess

import pytest

from tests.command import traces
from tests.command.chrome import (
    BASE,
    PID,
    call,
    event,
    kernel,
    launch,
    named,
    save,
    training,
)
from tests.command.cli import PLAIN, ask, gpushim, kernels, report, screen
from tests.command.scoped import scoped_training
from tests.paths import BUILD, REPO

PUBLIC = REPO.parent / "shared/traces"
public = pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public traces are absent")


def totals(section):
    return section["count"], section["total_ns"]


def scopes(path, *arguments):
    return {row["path"]: row for row in ask("tree", path, *arguments)["scopes"]}


def exported(path):
    return json.loads(gpushim("export", path, "-f", "chrome", "-o", "-").stdout)["traceEvents"]


def labels(path):
    found = [e for e in exported(path) if e.get("cat") == "user_annotation"]
    return sorted((e["name"], e.get("dur"), "unclosed" in e["args"]) for e in found)


def test_torch_profilers_events_become_ours(tmp_path):
    path = save(tmp_path, training())
    rank = report(path)
    assert (rank["rank"], rank["pid"], rank["complete"], rank["notes"]) == (3, PID, True, [])
    assert totals(rank["kernels"]) == (6, 900_375) and rank["kernels"]["without_launch"] == 0
    assert (*totals(rank["copies"]), rank["copies"]["bytes"]) == (3, 22_500, 12_288)
    assert totals(rank["steps"]["traced"]) == (3, 2_700_000) and rank["sync_ns"] == 120_000
    memory = rank["memory"]
    assert (memory["peak_allocated_bytes"], memory["peak_reserved_bytes"]) == (1536, 1 << 21)
    assert memory["peak_cuda_bytes"] is memory["live_at_exit_bytes"] is memory["failures"] is None
    shape = kernels(path)["gemm<字>"]["launch"]
    assert [shape[key] for key in ("grid_y", "block_x", "registers", "shared_bytes")] == [
        *(2, 128, 40, 2048)
    ]
    assert "float32[4, 8], float16[8, 2]" in screen("kernels", path, "--by", "shape")
    tree = scopes(path)
    assert tree["Linear_0 > aten::mm"]["gpu_ns"] == 300_375
    assert tree["Linear_0 > MmBackward0"]["gpu_ns"] == 600_000
    assert "train.py:12 in größe_𝛼" in screen("tree", path, "--by", "stack")


@pytest.mark.parametrize(
    ("spelled", "start_ns"),
    [
        ("1712195495520871.001", 1712195495520871001),
        ('"1712195495520871.999"', 1712195495520871999),
        ("1.712195495520871001e15", 1712195495520871001),
        ("1712195495520871001E-3", 1712195495520871001),
        ("17121954955E+5", 1712195495500000000),
        ("12.3454999999999999999999", 12345),
        ("12.9995", 13000),
    ],
)
def test_nanoseconds_are_exact(tmp_path, spelled, start_ns):
    text = json.dumps([kernel("k", "TIME", 0.001)]).replace('"TIME"', spelled)
    rank = report(save(tmp_path, text.encode()))
    assert (rank["start_ns"], rank["kernels"]["total_ns"]) == (start_ns, 1)


def test_bad_times_are_counted_and_spoil_no_sum(tmp_path):
    at = BASE // 1000
    events = [kernel("zero", 0, at), kernel("back", at, -5), kernel("open", at, None)]
    events += [kernel("k", at, 3), kernel("far", "1e300", 1), kernel("none", "soon", 1)]
    rank = report(save(tmp_path, events))
    assert totals(rank["kernels"]) == (4, 3000) and rank["duration_ns"] == 3000
    assert (rank["kernels"]["untimed"], rank["kernels"]["reversed"]) == (3, 1)
    assert "Events with no usable time left out: 2." in rank["notes"]


def test_pairs_are_matched_in_order_of_time(tmp_path):
    def edge(phase, ts, name="", **fields):
        return {"ph": phase, "ts": ts, "name": name, "pid": "app", "tid": "main", **fields}

    events = [edge("E", 9), edge("B", 2, "inner"), edge("E", 1, tid=5), edge("B", 0, "outer")]
    events += [edge("b", 3, "read", id="0x1"), edge("b", 4, "read", id="0x2"), edge("I", 20, "x")]
    events += [edge("e", 5, "read", id="0x1"), edge("e", 15, "read", id="0x2"), edge("C", 1)]
    path = save(tmp_path, events)
    assert labels(path) == [
        ("inner", 7, False),
        ("outer", 20, True),
        ("read", 2, False),
        ("read", 11, False),
        ("x", None, False),
    ]
    assert {
        "Ends or beginnings with no match left out: 1.",
        "Counters, samples and other such entries left out: 1.",
    } <= set(report(path)["notes"])


def test_xlas_streams_are_gpu_work_and_its_summaries_are_not(tmp_path):
    details = "regs:32 static_shared:8 dynamic_shared:16 grid:4,2,1 block:64,1,1"
    sizes = "kind_src:pageable kind_dst:device size:640 dest:0 async:1"
    events = [
        event("", "train", 5, 100, 701, 9, step_num_="7"),
        event("", "fusion_1", 10, 3, 701, 9, correlation_id_="1"),
        event("", "fusion_1", 20, 30, 2, 13, correlation_id_="1", kernel_details_=details),
        event("", "MemcpyH2D", 14, 1, 701, 9, correlation_id_="2"),
        event("", "MemcpyH2D", 50, 4, 2, 13, correlation_id_="2", memcpy_details_=sizes),
        event("", "jit_train", 20, 34, 2, 3735928560),
        named("process", "/device:GPU:1", 2),
        named("process", "/host:CPU", 701),
        named("thread", "Stream #13(Compute)", 2, 13),
        named("thread", "XLA Modules", 2, 3735928560),
    ]
    path = save(tmp_path, {"traceEvents": [*events, {}]})
    rank = report(path)
    assert totals(rank["kernels"]) == (1, 30_000) and rank["kernels"]["without_launch"] == 0
    assert (*totals(rank["copies"]), rank["copies"]["bytes"]) == (1, 4000, 640)
    assert totals(rank["steps"]["traced"]) == (1, 100_000) and rank["launches"]["count"] == 1
    (work,) = [e["args"] for e in exported(path) if e.get("cat") == "kernel"]
    assert (work["device"], work["stream"], work["grid"]) == (1, 13, [4, 2, 1])
    assert (work["registers per thread"], work["shared memory"]) == (32, 24)


def test_tensorflow_1_counts_each_kernel_once(tmp_path):
    rows = ["/device:GPU:0/stream:all", "/device:GPU:0/stream:14", "/job:a/device:GPU:0"]
    events = [named("process", f"{name} Compute", pid) for pid, name in enumerate(rows)]
    events += [event("Op", "MatMul", 10, 5, pid) for pid in range(3)]
    events += [named("process", "/device:GPU:0/memcpy", 3), event("Op", "MEMCPYHtoD", 1, 2, 3)]
    rank = report(save(tmp_path, events))
    assert (totals(rank["kernels"]), totals(rank["copies"])) == ((1, 5000), (1, 2000))


def collectives(path):
    lines = subprocess.check_output([BUILD / "command/collectives", path]).splitlines()
    records = list(map(json.loads, lines))
    return [[r for r in records if r["kind"] == kind] for kind in ("communicator", "collective")]


def test_a_collective_has_its_calls_time_and_its_whole_size(tmp_path):
    group = {"Process_Group_Name": "2", "Process_Group_Ranks": "[1, 3]", "Group_size": 2}
    sizes = {"In_msg_nelems": 10, "Out_msg_nelems": 20, "dtype": "BFloat16"}
    events = launch("nccl", 10, 50, 9, 1, Collective_name="_allgather_base", **group, **sizes)
    (group,), (one,) = collectives(save(tmp_path, {**training(), "traceEvents": events}))
    assert (group["rank"], group["size"], group["members"]) == (1, 2, "1,3")
    assert (one["start_ns"], one["bytes"], one["operation"]) == (10_000, 40, 2)
    assert (one["thread"], one["communicator"]) == (PID, group["number"])


def test_a_stream_waits_for_another(tmp_path):
    wait = {"stream": 9, "wait_on_stream_": 7}
    events = [*launch("first", 1, 10, 100, 1), *launch("second", 8, 111, 5, 2, stream=9)]
    events += [event("cuda_sync", "Stream Wait Event", 5, 1, 0, 9, **wait)]
    idle = ask("breakdown", save(tmp_path, events))["all"]
    assert (idle["idle_other_stream_ns"], idle["inferred_wait_ns"]) == (1000, 0)


def test_launches_into_a_graph_are_not_counted(tmp_path):
    names = ["cudaStreamBeginCapture", "cudaLaunchKernel", "cudaStreamEndCapture"]
    events = [call(name, 10 * link, link) for link, name in enumerate(names, 1)]
    events += [call("cudaGraphLaunch", 50, 5), kernel("k", 60, 1, 5)]
    assert report(save(tmp_path, events))["launches"] == {"count": 1, "total": 1}


def test_merged_ranks_come_apart(tmp_path):
    events = [
        {**each, "pid": f"[TP0{rank}] {each['pid']}"}
        for rank in (1, 0)
        for each in launch("k", 10, 20, rank + 1, link=1)
    ]
    ranks = ask("report", save(tmp_path, {"traceEvents": events}))["ranks"]
    assert [(r["rank"], *totals(r["kernels"])) for r in ranks] == [(0, 1, 1000), (1, 1, 2000)]


def test_processes_that_cannot_be_told_apart_get_a_note(tmp_path):
    events = [call("cudaLaunchKernel", 10, 1, pid=pid) for pid in (100, 200)]
    assert "The calls of 2 processes are read as one's" in screen("report", save(tmp_path, events))


def test_a_folder_is_a_run(tmp_path):
    save(tmp_path, training(rank=2), "a.bin")
    save(tmp_path, [kernel("k", 1, 1)], "worker1.1623.pt.trace.json")
    save(tmp_path, {"learning_rate": 0.1}, "config.json")
    save(tmp_path, training(), "merged-1.trace.json")
    save(tmp_path, b"[INFO] started\n", "log.txt")
    done = gpushim("report", tmp_path, "--json")
    assert [rank["rank"] for rank in json.loads(done.stdout)["ranks"]] == [1, 2]
    assert done.stderr == ""
    save(tmp_path, b'{"traceEvents": [}', "broken.json")
    assert "broken.json is left out: its JSON is damaged" in gpushim("report", tmp_path).stderr


def counts_and_sums(path):
    same = "rank host pid complete lost launches kernels copies memsets gpu sync_ns calls ranges"
    ranks = [
        [rank[key] for key in [*same.split(), "steps", "duration_ns", "devices"]]
        + [value for key, value in rank["memory"].items() if key.startswith("peak")]
        for rank in ask("report", path)["ranks"]
    ]
    by_name = {name: totals(row) for name, row in kernels(path).items()}
    fields = ("name", "kind", "class", "calls", "launched", "host_ns", "gpu_ns")
    tree = sorted(str([row[key] for key in fields]) for row in ask("tree", path)["scopes"])
    return ranks, by_name, tree


def two_ranks(folder):
    for rank in (0, 5):
        traces.training(folder, rank=rank).write()
    return folder


@pytest.mark.parametrize(
    "source",
    [
        two_ranks,
        lambda folder: scoped_training(folder).path,
        lambda folder: save(folder, training()),
        lambda _: REPO / "tests/command/traces/v1-training.gpushim",
    ],
    ids=["two ranks", "scopes", "torch.profiler", "a real job"],
)
def test_our_export_comes_back_with_every_count_and_sum(tmp_path, source):
    (tmp_path / "in").mkdir()
    path = source(tmp_path / "in")
    gpushim("export", path, "-f", "chrome", "-o", tmp_path / "out.json", program=PLAIN)
    assert counts_and_sums(tmp_path / "out.json") == counts_and_sums(path)


def test_an_export_of_an_incomplete_trace_stays_incomplete(tmp_path):
    trace = traces.Trace(tmp_path)
    trace.window(0, None)
    trace.launch(10, 20, 30)
    trace.flush()
    gpushim("export", trace.write().path, "-f", "chrome", "-o", tmp_path / "out.json")
    rank = report(tmp_path / "out.json")
    assert (rank["complete"], totals(rank["kernels"])) == (False, (1, 30))


@public
@pytest.mark.parametrize(
    ("name", "rank", "count", "total_ns", "steps"),
    [
        ("kineto/two_ranks/rank-0", 0, 1154, 606_519_000, 2),
        ("kineto/two_ranks/rank-1", 1, 1104, 651_026_000, 2),
        ("kineto/nccl_args/rank-0", 0, 2700, 162_532_340, 3),
        ("kineto/ns_resolution/rank-0", 0, 4350, 468_153_602, 5),
        ("kineto/alexnet/rank-0", 0, 79, 10_692_000, None),
        ("kineto/event_sync/rank-0", 0, 4, 49_000, 1),
        ("kineto/triton/trace", None, 1, 1760, 1),
        ("kineto/cpu_only/rank-34", 34, None, None, 1),
        ("kineto/old_cats/rank-1", 1, 4, 30_000, None),
        ("kineto/h100_bert/trace", None, 60, 307_197, 1),
        ("kineto/old_2021/resnet50", None, 8868, 594_868_000, 6),
        ("rocm/mi250/trace", None, 14, 110_881, 2),
        ("rocm/sglang_decode/trace", 0, 555, 9_765_437, None),
        ("rpd/matmul_result", None, 29, 26_386_000, None),
    ],
)
def test_public_traces_have_their_known_sums(name, rank, count, total_ns, steps):
    found = report(PUBLIC / f"{name}.json.gz")
    assert (found["rank"], found["complete"]) == (rank, True)
    assert totals(found["kernels"]) == (count, total_ns)
    assert not found["kernels"]["without_launch"]
    assert steps in (None, found["steps"]["count"])


@public
@pytest.mark.parametrize(
    ("name", "ranges"),
    [
        ("chrome/horovod.json.gz", 19 + 4 + 1),
        ("chrome/simple.json", 4),
        ("chrome/simple-partial.json", 4),
        ("chrome/simple-partial-trailing-comma.json", 4),
        ("chrome/multiprocess.json", 8),
        ("chrome/out-of-order.json", 3),
        ("tensorflow/empty_gpus.trace.json.gz", 256),
    ],
)
def test_public_host_traces_keep_every_range(name, ranges):
    rank = report(PUBLIC / name)
    assert (rank["complete"], rank["ranges"]["count"]) == (True, ranges)
    assert rank["kernels"]["count"] is None and "The file holds no GPU work." in rank["notes"]


@public
@pytest.mark.parametrize(
    ("name", "span_ns", "busy_ns"),
    [("kineto/h100_bert", 3_907_825, 309_438), ("rocm/sglang_decode", 473_749_943, 9_772_929)],
)
def test_busy_time_agrees_with_tracelens_within_its_doubles(name, span_ns, busy_ns):
    gpu = report(PUBLIC / name)["gpu"]
    assert abs(gpu["span_ns"] - span_ns) <= 1 and abs(gpu["busy_ns"] - busy_ns) <= 10


@public
def test_what_hta_asserts_of_its_traces_holds():
    path = PUBLIC / "kineto/ns_resolution"
    rank = report(path, "--steps", "101-104")
    assert sum(rank[kind]["count"] for kind in ("kernels", "copies", "memsets")) == 4876
    path = PUBLIC / "kineto/nccl_args"
    assert sum(row["count"] for name, row in kernels(path).items() if "ncclKernel" in name) == 21
    (group,), found = collectives(path)
    assert (group["label"], group["members"], len(found)) == ("default_pg", "0,1", 21)
    assert (1, 2_049_000 * 4) in {(one["operation"], one["bytes"]) for one in found}


@public
def test_an_old_trace_has_stacks_and_says_what_its_memory_lacks():
    path = PUBLIC / "kineto/old_2021"
    assert "resnet50_profiler_api.py" in screen("tree", path, "--by", "stack", program=PLAIN)
    rank = report(path, program=PLAIN)
    assert rank["memory"]["peak_reserved_bytes"] is None
    assert " 0 B" not in screen("memory", path, program=PLAIN)
    assert any("no memory totals" in note for note in rank["notes"])


@public
def test_a_copys_size_comes_from_its_call_on_rocm():
    assert report(PUBLIC / "rocm/mi250")["copies"]["bytes"] == 5120
