import gzip
import json
import os
import resource
import subprocess
from collections import Counter, defaultdict
from decimal import Decimal
from itertools import pairwise

import pytest

from tests.command import traces as t
from tests.command.cli import GPUSHIM, gpushim, refusal
from tests.command.scoped import ENGINE, OPERATOR, opened, scoped_training
from tests.command.traces import MIB, MS, SECOND, START, US, WALL, Trace, training


def export(path, *arguments):
    text = gpushim("export", path, "-f", "chrome", "-o", "-", *arguments).stdout
    return json.loads(text, parse_float=Decimal)


def of(document, category):
    return [event for event in document["traceEvents"] if event.get("cat") == category]


def since_start(document, event):
    return document["baseTimeNanoseconds"] + int(event["ts"] * 1000) - WALL


def assert_rows_nest(document):
    by_row = defaultdict(list)
    for event in document["traceEvents"]:
        if event["ph"] == "X":
            by_row[event["pid"], event["tid"]].append((event["ts"], -event["dur"]))
    for slices in by_row.values():
        ends = []
        for start, minus_duration in sorted(slices):
            ends = [end for end in ends if end > start]
            assert all(start - minus_duration <= end for end in ends)
            ends.append(start - minus_duration)


def test_events_are_in_torch_profilers_dialect(tmp_path):
    document = export(training(tmp_path, rank=3, world_size=4).write().path)
    assert document["distributedInfo"] == {"rank": 3, "world_size": 4}
    assert document["deviceProperties"][0]["numSms"] == 132
    assert list(document).index("baseTimeNanoseconds") < list(document).index("traceEvents")
    slices = Counter(event["cat"] for event in document["traceEvents"] if event["ph"] == "X")
    assert slices == {"kernel": 6, "gpu_memcpy": 3, "cuda_runtime": 9, "user_annotation": 10}
    assert of(document, "user_annotation")[4]["name"] == "ProfilerStep#4"
    kernel = of(document, "kernel")[0]
    assert (kernel["name"], kernel["pid"], kernel["tid"]) == ("gemm(float*, int)", 0, 7)
    assert (since_start(document, kernel), kernel["dur"]) == (5 * MS + 100 * US, 300)
    assert of(document, "gpu_memcpy")[0]["args"]["bytes"] == MIB


def test_flows_lead_from_each_call_to_its_work(tmp_path):
    document = export(training(tmp_path).write().path)
    for phase, categories in [("s", ["cuda_runtime"]), ("f", ["kernel", "gpu_memcpy"])]:
        flows = [flow for flow in of(document, "ac2g") if flow["ph"] == phase]
        events = [event for category in categories for event in of(document, category)]
        assert {(f["id"], f["pid"], f["tid"], f["ts"]) for f in flows} == {
            (e["args"]["correlation"], e["pid"], e["tid"], e["ts"]) for e in events
        }


def test_nanoseconds_are_exact_after_a_year_and_a_stepped_clock(tmp_path):
    year = 365 * 86400 * SECOND
    trace = Trace(tmp_path)
    trace.window(0, None)
    trace.add("clock", time_ns=START + SECOND, wall_ns=WALL - 3600 * SECOND)
    trace.launch(year, year + 1001, 7)
    document = export(trace.end(2 * year).write().path)
    (kernel,) = of(document, "kernel")
    assert (since_start(document, kernel), kernel["dur"]) == (year + 1001, Decimal("0.007"))


def test_overlapping_kernels_on_one_stream_all_show(tmp_path):
    trace = Trace(tmp_path)
    trace.window(0, SECOND)
    for kernel in reversed(range(300)):
        trace.launch(kernel, 1000 + kernel * 10, 25 if kernel < 200 else 500)
        if kernel % 7 == 0:
            trace.flush()
    document = export(trace.end().write().path)
    lanes = defaultdict(list)
    for kernel in of(document, "kernel"):
        assert kernel["args"]["stream"] == 7
        lanes[kernel["tid"]].append(kernel)
    assert sum(map(len, lanes.values())) == 300
    assert len({kernel["tid"] for kernel in of(document, "kernel")[:200]}) == 3
    for lane in lanes.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(lane))


def test_ranges_marks_and_memory_are_there_and_nothing_crosses(tmp_path):
    trace = Trace(tmp_path)
    trace.window(0, SECOND)
    trace.step(0, 0, 150)
    trace.timed("range", 100, 100, thread=7, name=trace.name("pushed"))
    trace.timed("range", 150, 100, thread=7, text="other", domain=trace.name("NCCL"))
    trace.timed("range", 120, 100, thread=7, text="started", shape=1)
    trace.timed("range", 130, 100, thread=7, text="started", shape=1)
    trace.timed("range", 140, 0, thread=7, text="mark", shape=2)
    trace.call(110, "cuMemAlloc_v2", category=6, amount=64, correlation=0)
    trace.add("allocation", time_ns=START + 300, bytes=64, live_bytes=36, freed=1, device=1)
    trace.sample(400, 36, used=1000)
    trace.launch(500, 900, 0, "lost time", flags=t.UNTIMED)
    document = export(trace.end().write().path)
    assert_rows_nest(document)
    assert Counter((e["name"], e["ph"]) for e in of(document, "user_annotation")) == {
        ("ProfilerStep#0", "X"): 1,
        ("pushed", "X"): 1,
        ("other", "X"): 1,
        ("started", "X"): 2,
        ("mark", "i"): 1,
    }
    assert of(document, "cuda_driver")[0]["args"] == {"bytes": 64}
    freed = of(document, "cpu_instant_event")[0]["args"]
    assert (freed["Bytes"], freed["Total Allocated"], freed["Device Id"]) == (-64, 36, 1)
    assert [counter["args"]["bytes"] for counter in of(document, "memory")] == [36, 1000]
    assert of(document, "kernel") == []
    assert since_start(document, of(document, "gpu_untimed")[0]) == 500


def test_filters_apply_and_a_cut_is_stated(tmp_path):
    trace = training(tmp_path).write()
    trace.path.write_bytes(trace.path.read_bytes()[:-5])
    document = export(trace.path, "--steps", "5")
    assert [len(of(document, c)) for c in ("kernel", "cuda_runtime", "user_annotation")] == [
        2,
        3,
        1,
    ]
    assert document["gpushim"]["filtered"]
    assert "no end record" in document["gpushim"]["notes"][0]


def test_ranks_in_one_file_share_a_clock_and_no_id(tmp_path):
    training(tmp_path, pid=1).write()
    training(tmp_path, rank=1, pid=1, wall=WALL + 5 * SECOND).write()
    document = export(tmp_path)
    kernels = of(document, "kernel")
    assert kernels[6]["ts"] - kernels[0]["ts"] == 5 * SECOND // US
    assert len({kernel["args"]["correlation"] for kernel in kernels}) == 12
    assert len({event["pid"] for event in document["traceEvents"]}) == 4


def test_a_folder_gets_a_file_a_rank(tmp_path):
    for rank, late in [(0, 0), (1, 5), (1, 9)]:
        options = {"rank": rank, "wall": WALL + late * SECOND, "settings": {"PREFIX": "job"}}
        training(tmp_path, **options).write()
    gpushim("export", tmp_path, "-f", "chrome", "-o", f"{tmp_path}/new/out/")
    files = sorted((tmp_path / "new/out").iterdir())
    assert [file.name for file in files] == [f"job-r1-TP-{r}.trace.json.gz" for r in (0, 1)]
    texts = [gzip.decompress(file.read_bytes()).decode() for file in files]
    assert '"rank": 1' in texts[1]
    documents = [json.loads(text) for text in texts]
    assert [len(of(document, "kernel")) for document in documents] == [6, 12]
    assert documents[0]["baseTimeNanoseconds"] == documents[1]["baseTimeNanoseconds"]


def test_a_run_id_cannot_lead_out_of_the_folder(tmp_path):
    trace = Trace(tmp_path)
    trace.add("meta", key="run", value="../up")
    trace.lines.remove("flush")
    gpushim("export", trace.end().write().path, "-f", "chrome", "-o", f"{tmp_path}/out/")
    assert os.listdir(tmp_path / "out") == [".._up-TP-0.trace.json.gz"]


def test_a_trace_is_never_overwritten(tmp_path):
    trace = training(tmp_path / "in").write()
    data = trace.path.read_bytes()
    (tmp_path / "soft.json").symlink_to(trace.path)
    os.link(trace.path, tmp_path / "hard.json")
    (tmp_path / "other").write_bytes(data)
    for out in (trace.path, "soft.json", "hard.json", "other"):
        assert "trace" in refusal("export", "in", "-f", "chrome", "-o", out, cwd=tmp_path)
        assert (tmp_path / out).read_bytes() == data


def test_a_private_file_stays_private_and_a_log_is_added_to(tmp_path):
    arguments = ["export", training(tmp_path).write().path, "-f", "folded", "-o"]
    out = tmp_path / "out"
    out.touch(0o600)
    gpushim(*arguments, out, umask=0o022)
    assert out.stat().st_mode & 0o777 == 0o600
    first = out.read_text()
    with open(out, "a") as log:
        subprocess.run([GPUSHIM, *arguments, "/dev/stdout"], stdout=log, check=True)
    assert "gemm" in first and out.read_text() == 2 * first


def test_an_export_that_would_be_read_with_its_source_is_warned_of(tmp_path):
    training(tmp_path / "ours").write()
    cases = [
        ("ours", "theirs/"),
        ("ours", "ours/"),
        ("theirs", "a.json"),
        ("theirs", "theirs/b.json"),
    ]
    said = [gpushim("export", a, "-f", "chrome", "-o", b, cwd=tmp_path).stderr for a, b in cases]
    assert ["twice" in each for each in said] == [False, False, False, True]


@pytest.mark.parametrize("name", ["out.json", "out.json.gz"])
def test_a_failed_export_leaves_the_old_file_and_nothing_else(tmp_path, name):
    path = training(tmp_path / "in").write().path
    out = tmp_path / name
    out.write_text("old")
    arguments = ("export", path, "-f", "chrome", "-o", out)
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))}
    assert "File too large" in refusal(*arguments, **limit)
    assert (out.read_text(), sorted(os.listdir(tmp_path))) == ("old", ["in", name])
    gpushim(*arguments, umask=0o027)
    with (gzip.open if name.endswith(".gz") else open)(out) as file:
        assert len(of(json.load(file), "kernel")) == 6
    assert out.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["-o", "x"], "needs -f"),
        (["-f", "chrome"], "needs -o"),
        (["-f", "pdf", "-o", "x"], "writes: chrome"),
        (["-f", "chrome", "-o", "absent/x"], "cannot write absent/x"),
    ],
)
def test_a_wrong_export_is_refused(tmp_path, arguments, expected):
    assert expected in refusal("export", training(tmp_path).write().path, *arguments, cwd=tmp_path)


def test_operators_modules_and_phases_are_as_tools_expect_them(tmp_path):
    document = export(scoped_training(tmp_path).path, "--steps", "0")
    operators = {event["name"]: event for event in of(document, "cpu_op")}
    assert operators["aten::addmm"]["args"] == {
        "External id": 4,
        "Input Dims": [[4, 128], [128, 64], []],
        "Input type": ["float", "float", ""],
    }
    node = operators["autograd::engine::evaluate_function: AddmmBackward0"]
    assert (node["tid"], node["args"]["Sequence number"], len(operators)) == (ENGINE, 1, 3)
    labels = [(event["name"], event["args"]) for event in of(document, "user_annotation")]
    assert ("nn.Module: layers.1", {"class": "Linear", "backward": True}) in labels
    assert ("gradients", {"External id": 5, "gpushim": "label"}) in labels
    assert [event["name"] for event in of(document, "phase")] == [
        "forward",
        "backward",
        "optimizer",
    ]
    assert_rows_nest(document)


@pytest.mark.parametrize(
    ("detail", "sizes", "types"),
    [
        (
            "(bfloat16[2], bfloat16[3, 4], ...), int64[]",
            [[[2], [3, 4]], []],
            ["TensorList", "long int"],
        ),
        ("float16[?], qint8[1]", [[], [1]], ["c10::Half", "qint8"]),
        ('(,["', [[[], []]], ["TensorList"]),
    ],
)
def test_any_inputs_give_sound_arguments_and_later_kinds_are_passed_over(
    tmp_path, detail, sizes, types
):
    trace = opened(tmp_path)
    trace.scope(0, 10, "aten::cat", OPERATOR, detail=detail)
    trace.scope(0, 10, "from a later version", kind=99)
    trace.phase(0, 10, 99)
    document = export(trace.end().write().path)
    (event,) = [event for event in document["traceEvents"] if event["ph"] == "X"]
    assert event["args"] == {"External id": 1, "Input Dims": sizes, "Input type": types}
