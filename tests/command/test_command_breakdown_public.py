"""Public traces against the figures of TraceLens and HolisticTraceAnalysis (HTA).

HTA's are reproduced exactly: our own events are given its rounding and its quirks, and are then
broken down again.
"""

import gzip
import json
import math
from decimal import Decimal

import pytest

from tests.command.cli import PLAIN, gpushim
from tests.command.timed import Timed, breakdown
from tests.command.traces import US
from tests.paths import REPO

PUBLIC = REPO.parent / "shared/traces"
pytestmark = pytest.mark.skipif(not PUBLIC.exists(), reason="the public traces are not here")

TRACELENS_KEYS = [
    "compute",
    "exposed_communication",
    "exposed_copies",
    "idle",
    "total",
    "communication",
    "copies",
]
TRACELENS_NS = {
    "kineto/h100_bert": [307_198, 0, 2_240, 3_598_387, 3_907_825, 0, 2_240],
    "rocm/sglang_decode": [9_759_752, 0, 13_177, 463_977_015, 473_749_943, 0, 13_177],
}

# The steps that it keeps; then for each rank idle, compute, non-compute and span in microseconds,
# and the overlap.
HTA = {
    "kineto/two_ranks": (
        "551",
        [(321378, 106252, 172428, 600058, 11.81), (328671, 135548, 136455, 600674, 20.05)],
    ),
    "kineto/nccl_args": ("4-5", [(338781, 75169, 21636, 435586, 14.31)]),
    "kineto/ns_resolution": ("101-104", [(10113, 372150, 2371, 384634, None)]),
    "kineto/alexnet": (None, [(12929684, 10630, 55697, 12996011, None)]),
    "kineto/event_sync": (None, [(207, 49, 7, 263, None)]),
    "kineto/triton": (None, [(0, 94, 0, 94, None)]),
    "rocm/mi250": (None, [(8780, 96, 35, 8911, None)]),
}
HTA_TYPES = {
    "kineto/two_ranks": {
        "communication": 305584,
        "compute": 185023,
        "compute+communication": 56747,
        "copy": 2288,
        "communication+copy": 1011,
        "compute+copy": 18,
        "compute+communication+copy": 12,
    },
    "kineto/nccl_args": {
        "compute": 71696,
        "communication": 20621,
        "compute+communication": 3473,
        "copy": 831,
        "communication+copy": 184,
    },
    "kineto/ns_resolution": {"compute": 372150, "copy": 2371},
    "kineto/alexnet": {"copy": 55511, "compute": 10630},
    "kineto/event_sync": {"compute": 49, "copy": 2},
    "kineto/triton": {"compute": 94},
    "rocm/mi250": {"compute": 96, "copy": 35},
}
GPU_WORK = ("kernel", "gpu_memcpy", "gpu_memset")


def events_in(text, number=Decimal):
    events = json.loads(text, parse_float=number)["traceEvents"]
    return [event for event in events if event.get("ph") == "X"]


def as_written(folder, rank=0, number=Decimal):
    return events_in(
        gzip.decompress(sorted((PUBLIC / folder).iterdir())[rank].read_bytes()), number
    )


def busy_ns(events):
    busy = end = 0
    for event in sorted(events, key=lambda event: event["ts"]):
        busy += max(0, event["ts"] + event["dur"] - max(end, event["ts"]))
        end = max(end, event["ts"] + event["dur"])
    return round(busy * US)


@pytest.mark.parametrize("folder", TRACELENS_NS)
def test_tracelens_differs_only_by_keeping_times_in_doubles(folder):
    ours = breakdown(PUBLIC / folder)["all"]
    theirs = dict(zip(TRACELENS_KEYS, TRACELENS_NS[folder], strict=True))
    assert {key: ours[f"{key}_ns"] for key in theirs} == pytest.approx(theirs, abs=3, rel=0)
    for number, compute_ns in [(Decimal, ours["compute_ns"]), (float, theirs["compute"])]:
        kernels = [e for e in as_written(folder, number=number) if e["cat"] == "kernel"]
        assert busy_ns(kernels) == compute_ns


def our_work(folder, rank, selection, written):
    """As the command read it, with times counted from where the file counts them."""
    ranks = ["--ranks", str(rank)] if len(HTA[folder][1]) > 1 else []
    arguments = ["export", PUBLIC / folder, "-f", "chrome", "-o", "-", *ranks, *selection]
    work = [e for e in events_in(gpushim(*arguments, program=PLAIN).stdout) if e["cat"] in GPU_WORK]
    shift = min(e["ts"] for e in written if e["cat"] in GPU_WORK) - min(e["ts"] for e in work)
    return [{**event, "ts": event["ts"] + shift} for event in work]


def as_hta_sees(folder, rank, events):
    """It reads times as doubles, and rounds starts up and ends down to microseconds."""
    trace = Timed(folder, rank=rank)
    origin = math.floor(min(event["ts"] for event in events))
    for event in events:
        start = math.ceil(float(event["ts"])) - origin
        end = math.floor(float(event["ts"]) + float(event["dur"])) - origin
        if event["cat"] in ("kernel", "cpu_op"):
            trace.run(None, start, max(start, end), event["name"])
        else:
            trace.timed("transfer", start * US, max(0, end - start) * US)
    trace.done()


def figures(device):
    times = [device[f"{key}_ns"] / US for key in ("idle", "compute", "total")]
    whole, exposed = device["communication_ns"], device["exposed_communication_ns"]
    overlap = round(100 * (whole - exposed) / whole, 2) if whole else None
    return (*times[:2], times[2] - sum(times[:2]), times[2], overlap)


@pytest.mark.parametrize("folder", HTA)
def test_hta_differs_only_by_its_rounding_and_quirks(tmp_path, folder):
    steps, table = HTA[folder]
    selection = ["--steps", steps] if steps else []  # it drops the last of several steps
    ours = breakdown(PUBLIC / folder, *selection)["devices"]
    for rank, device in enumerate(ours):
        written = as_written(folder, rank)
        work = our_work(folder, rank, selection, written)
        span = max(e["ts"] + e["dur"] for e in work) - min(e["ts"] for e in work)
        assert (device["total_ns"], device["idle_ns"]) == (span * US, span * US - busy_ns(work))
        # It takes whatever has a stream for GPU work: an operator as compute, a wait as no type.
        strays = [e for e in written if e.get("args", {}).get("stream", -1) != -1]
        operators = [event for event in strays if event["cat"] == "cpu_op"]
        waits = [event for event in strays if event["cat"] == "cuda_sync"]
        as_hta_sees(tmp_path / "times", rank, work + operators + waits)
        as_hta_sees(tmp_path / "types", rank, work + operators)
    assert [figures(device) for device in breakdown(tmp_path / "times")["devices"]] == table
    running = breakdown(tmp_path / "types")["all"]["running_ns"]
    assert {mix: time / US for mix, time in running.items() if time} == HTA_TYPES[folder]


def test_a_trace_in_whole_microseconds_gives_htas_figures_as_it_is():
    steps, table = HTA["kineto/two_ranks"]
    devices = breakdown(PUBLIC / "kineto/two_ranks", "--steps", steps)["devices"]
    assert [figures(device) for device in devices] == table


def test_torch_profilers_stream_waits_are_followed():
    assert breakdown(PUBLIC / "kineto/alexnet")["path_waits"] == {"recorded": 1, "inferred": 0}
