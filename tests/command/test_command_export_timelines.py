"""What the chrome and perfetto exports hold, as their own readers see it."""

import json
import os
import random
import subprocess
from collections import Counter

import pytest

from tests.command import chrome
from tests.command.cli import ask, gpushim, report
from tests.command.lockstep import ALL_GATHER, ALL_REDUCE, RECEIVE, SEND
from tests.command.perfetto_trace import Timeline
from tests.command.scoped import (
    LABEL,
    MODULE,
    NVTX,
    OPERATOR,
    STARTED,
    opened,
    scoped_training,
)
from tests.command.test_command_export import assert_rows_nest, export, of
from tests.command.test_command_import_json import collectives, counts_and_sums
from tests.command.test_command_names import ODD, with_kernels
from tests.command.traces import DEVICE_ALL, DEVICE_HOST, MS, START, US, training
from tests.paths import BUILD, REPO

REAL_JOB = REPO / "tests/command/traces/v1-training.gpushim"
HTA = BUILD / "hta/bin/python"


def perfetto(path, folder, *arguments, **options):
    gpushim("export", path, "-f", "perfetto", "-o", folder / "out.pftrace", *arguments, **options)
    return Timeline(folder / "out.pftrace")


def saved(path, out, *arguments):
    gpushim("export", path, "-f", "chrome", "-o", out, *arguments)
    return out


def slices_of(document):
    base = document["baseTimeNanoseconds"]
    return Counter(
        (event["cat"], event["name"], base + int(event["ts"] * 1000), int(event["dur"] * 1000))
        for event in document["traceEvents"]
        if event["ph"] == "X"
    )


def assert_same_slices(timeline, document):
    lasting = [each for each in timeline.slices if each.duration is not None]
    assert Counter((s.category, s.name, s.start, s.duration) for s in lasting) == slices_of(
        document
    )


def as_hta_tells(rank, steps):
    return {
        "kernels": rank["kernels"]["count"],
        "kernel_ns": rank["kernels"]["total_ns"],
        "span_ns": rank["gpu"]["span_ns"],
        "busy_ns": rank["gpu"]["busy_ns"],
        "steps": steps,
        "launches": rank["kernels"]["count"] + rank["copies"]["count"],
    }


@pytest.mark.skipif(not HTA.exists(), reason="`make setup` installs HolisticTraceAnalysis")
def test_hta_finds_the_counts_and_sums_of_report(tmp_path):
    for rank in (0, 3):
        training(tmp_path / "ranks", rank=rank).write()
    odd = opened(tmp_path / "odd")
    for step in range(3):
        odd.step(step, step * MS, MS, traced=True)
        odd.scope(step * MS + 5, step * MS + 500, "ProfilerStep of mine")
        odd.work(step * MS + 10, step * MS + 100, 700, stream=0)
        odd.work(step * MS + 20, step * MS + 500, 900, stream=0)
    odd.end().write()
    # HTA leaves out the last step.
    cases = {"ranks": ("4-6", [4, 5, 6]), "odd": ("0-1", [0, 1])}
    folders = [saved(tmp_path / name, f"{tmp_path}/{name}.out/") for name in cases]
    printed = subprocess.check_output(
        [HTA, "-I", REPO / "tests/command/hta_reader.py", *folders],
        env=os.environ | {"HTA_DISABLE_NS_ROUNDING": "1"},
        cwd=tmp_path,
    )
    assert json.loads(printed.splitlines()[-1]) == [
        {
            str(rank["rank"]): as_hta_tells(rank, steps)
            for rank in ask("report", tmp_path / name, "--steps", chosen)["ranks"]
        }
        for name, (chosen, steps) in cases.items()
    ]
    assert counts_and_sums(folders[1]) == counts_and_sums(odd.path)


def test_perfetto_has_the_counts_and_sums_of_report_in_a_fifth_of_the_room(tmp_path):
    timeline, rank = perfetto(REAL_JOB, tmp_path), report(REAL_JOB)
    for category, key in [("kernel", "kernels"), ("gpu_memcpy", "copies")]:
        lengths = [each.duration for each in timeline.of(category)]
        assert (len(lengths), sum(lengths)) == (rank[key]["count"], rank[key]["total_ns"])
    calls = timeline.of("cuda_runtime") + timeline.of("cuda_driver")
    assert Counter(call.name for call in calls) == rank["calls"]
    launched = Counter(flow for call in calls for flow in call.flows)
    assert {launched[flow] for each in timeline.of("kernel") for flow in each.flows} == {1}
    assert_same_slices(timeline, export(REAL_JOB))
    size = saved(REAL_JOB, tmp_path / "out.json").stat().st_size
    assert (tmp_path / "out.pftrace").stat().st_size <= size / 5


def test_perfetto_names_each_ranks_tracks_and_shares_no_flow(tmp_path):
    for rank in (0, 1):
        scoped_training(tmp_path / "in", rank=rank, pid=77)
    timeline = perfetto(tmp_path / "in", tmp_path)
    processes = [track.process for track in timeline.tracks.values() if track.HasField("process")]
    assert [process.process_name for process in processes] == [
        f"rank {rank}, python on node1: {side}" for rank in (0, 1) for side in ("CPU", "GPU 0")
    ]
    assert len({process.pid for process in processes} - {0}) == 4
    assert len({each.flows[0] for each in timeline.of("kernel")}) == 50
    addmm = next(each for each in timeline.slices if each.name == "aten::addmm")
    assert (addmm.depth, addmm.args) == (1, {"inputs": "float32[4, 128], float32[128, 64], -"})
    assert timeline.tracks[addmm.track].thread.tid == 7


def test_whatever_crosses_or_ties_keeps_its_length_in_both_formats(tmp_path):
    trace, chance = opened(tmp_path), random.Random(1)
    for number in range(600):
        start, length = chance.randrange(1, 300), chance.randrange(40)
        kind = chance.choice([NVTX, LABEL, OPERATOR, MODULE])
        trace.scope(start, start + length, f"r{number}", kind, shape=STARTED * (number % 9 == 0))
        link = trace.call(chance.randrange(1, 300), duration=chance.randrange(9))
        trace.kernel(chance.randrange(300, 600), 1 + length, f"k{number}", correlation=link)
        if number % 50 == 0:
            trace.flush()
    for depth in range(600):
        trace.scope(1000, 3000 - depth, "deep")
    path = trace.end().write().path
    document, timeline = export(path), perfetto(path, tmp_path)
    assert_rows_nest(document)
    assert slices_of(document).total() == 2400
    assert_same_slices(timeline, document)
    assert max(each.depth for each in timeline.slices) < 512
    shown = {(timeline.tracks[each.track].name, each.depth) for each in timeline.of("kernel")}
    assert shown == {("stream 7", 0)}
    assert report(saved(path, tmp_path / "out.json"))["gpu"] == report(path)["gpu"]


def test_odd_names_stay_text_in_perfetto(tmp_path):
    trace = with_kernels(tmp_path, ODD, host=ODD[0], command=ODD[4])
    trace.add("thread", thread=7, name=ODD[5])
    for odd in ODD:
        trace.timed("range", 5, 5, text=odd, domain=trace.name(odd))
    timeline = perfetto(trace.end().write().path, tmp_path)
    for category in ("kernel", "user_annotation"):
        names = [each.name for each in timeline.of(category)]
        assert len(set(names)) == len(ODD) and "".join(names).isprintable()
        assert {"n" * 65536, "é" * 32768, "<script>alert(1)</script>"} <= set(names)


def test_more_names_than_are_interned_are_all_there(tmp_path):
    trace = opened(tmp_path)
    for number in range(34_000):
        trace.scope(10 * number, 10 * number + 5, f"request {number}")
    path = trace.end().write().path
    names = [f"request {number}" for number in range(34_000)]
    assert [each.name for each in perfetto(path, tmp_path).of("user_annotation")] == names
    assert [event["name"] for event in of(export(path), "user_annotation")] == names


def test_work_and_calls_carry_their_innermost_operators_id(tmp_path):
    document = export(scoped_training(tmp_path).path, "--steps", "0")
    scopes = of(document, "cpu_op") + of(document, "user_annotation")
    names = {e["args"]["External id"]: e["name"] for e in scopes if "External id" in e["args"]}
    kernels, node = of(document, "kernel"), "autograd::engine::evaluate_function: AddmmBackward0"
    found = [names.get(kernel["args"].get("External id")) for kernel in kernels]
    assert found == ["aten::addmm"] * 4 + [node, None]
    calls = {call["args"]["correlation"]: call["args"] for call in of(document, "cuda_runtime")}
    for args in (kernel["args"] for kernel in kernels):
        assert calls[args["correlation"]].get("External id") == args.get("External id")


def with_memory(folder):
    trace = opened(folder, pid=chrome.PID)
    trace.add("allocation", time_ns=START + 50, bytes=8192, live_bytes=8192, thread=7)
    for time, device, freed, total in [
        (100, 0, 0, 512),
        (200, DEVICE_HOST, 0, 512),
        (300, 0, 1, 0),
    ]:
        sizes = {"bytes": 512, "allocated_bytes": total, "reserved_bytes": 8192 * (device == 0)}
        trace.add("tensor", time_ns=START + time, device=device, freed=freed, thread=7, **sizes)
    totals = {"allocated_bytes": 512, "reserved_bytes": 8192, "host_bytes": 64}
    module = trace.name("layers.0")
    trace.add("reading", time_ns=START + 250, module=module, moment=1, thread=7, **totals)
    for device in (0, DEVICE_ALL):
        trace.add("tensor_peak", time_ns=START + 100, allocated_bytes=512, device=device)
    trace.add("sensor", time_ns=START + 400, clock_mhz=1980)
    trace.work(10, 20, 30 * US)
    return trace.end().write().path


def test_memory_events_are_the_frameworks_with_each_modules_totals(tmp_path):
    path = with_memory(tmp_path)
    keys = ["Device Type", "Device Id", "Bytes", "Total Allocated", "Total Reserved", "moment"]

    def memory_events(source):
        found = sorted(of(export(source), "cpu_instant_event"), key=lambda event: event["ts"])
        return [(event["name"], *map(event["args"].get, keys)) for event in found]

    assert memory_events(path) == [
        ("[cuda memory]", 1, 0, 8192, 8192, 8192, None),
        ("[memory]", 1, 0, 512, 512, 8192, None),
        ("[memory]", 0, -1, 512, 512, 0, None),
        ("[memory]", 1, 0, 0, 512, 8192, "after forward"),
        ("[memory]", 0, -1, 0, 64, 0, "after forward"),
        ("[memory]", 1, 0, -512, 0, 8192, None),
    ]
    assert memory_events(saved(path, tmp_path / "out.json")) == memory_events(path)
    timeline = perfetto(path, tmp_path)
    assert timeline.counters == {
        ("GPU 0", "CUDA allocations"): [8192],
        ("GPU 0", "Tensors allocated"): [512, 0],
        ("GPU 0", "Tensors reserved"): [8192, 8192],
        ("CPU", "Tensors allocated"): [512],
        ("GPU 0", "SM clock"): [1980],
    }
    assert [each.args["module"] for each in timeline.of("cpu_instant_event")] == ["layers.0"] * 2


def test_collectives_are_on_their_kernels_and_come_back(tmp_path):
    trace = opened(tmp_path)
    trace.add("communicator", number=1, identity=0xAB, rank=1, size=4, label="tp")
    launches = [[(ALL_REDUCE, 0)], [(ALL_GATHER, 0)], [(SEND, 3)], [(SEND, 1), (RECEIVE, 4)]]
    for link, asked in enumerate(launches, 1):
        fields = {"correlation": link, "communicator": 1, "type": trace.name("bfloat16")}
        for place, (operation, peer) in enumerate(asked):
            what = {"operation": operation, "peer": peer, "bytes": 800, "sequence": link}
            trace.timed("collective", 100 * link + place, 50, **fields, **what)
        trace.call(100 * link + 10, correlation=link)
        trace.kernel(100 * link + 20, 30, "ncclDevKernel", correlation=link)
    path = trace.end().write().path
    keys = ["Collective name", "In msg nelems", "Out msg nelems", "Dst Rank"]
    kernels = [kernel["args"] for kernel in of(export(path), "kernel")]
    assert [list(map(args.get, keys)) for args in kernels] == [
        ["allreduce", 400, 400, None],
        ["all_gather", 100, 400, None],
        ["send", 400, 400, 2],
        ["coalesced", 800, 800, None],
    ]
    group = ["dtype", "Group size", "Process Group Name", "Process Group Description"]
    assert list(map(kernels[0].get, group)) == ["BFloat16", 4, "ab", "tp"]
    again = saved(path, tmp_path / "out.json")
    (communicator,), found = collectives(again)
    assert (communicator["identity"], communicator["rank"], communicator["size"]) == (0xAB, 1, 4)
    assert [(c["correlation"], c["operation"], c["peer"]) for c in found] == [
        (link, *one) for link, asked in enumerate(launches, 1) for one in asked
    ]
    assert [kernel["args"] for kernel in of(export(again), "kernel")] == kernels


@pytest.mark.parametrize(
    ("only", "categories"),
    [
        ("gpu", {"kernel", "gpu_memcpy"}),
        ("calls, GPU", {"kernel", "gpu_memcpy", "cuda_runtime", "ac2g"}),
        ("operators", {"cpu_op"}),
        ("steps", {"user_annotation", "phase"}),
        ("memory", set()),
    ],
)
def test_only_keeps_the_parts_that_it_names(tmp_path, only, categories):
    path = scoped_training(tmp_path).path
    document = export(path, "--only", only)
    assert {event.get("cat") for event in document["traceEvents"]} - {None} == categories
    assert document["gpushim"]["filtered"]
    assert_same_slices(perfetto(path, tmp_path, "--only", only), document)
