"""What commands say of an imported trace, and what its publishers assert of a public one."""

import gzip
import json
from collections import Counter
from decimal import Decimal

from tests.command.chrome import copy, event, kernel, launch, save, training
from tests.command.cli import PLAIN, ask, gpushim, report, screen
from tests.command.test_command_import_json import PUBLIC, public


def exported(path, *arguments):
    done = gpushim("export", path, *arguments, "-f", "chrome", "-o", "-", program=PLAIN)
    return json.loads(done.stdout, parse_float=Decimal)


def test_report_names_the_format_and_vouches_for_no_records(tmp_path):
    path = save(tmp_path, training())
    text = screen("report", path)
    assert "Trace complete; imported from torch.profiler " in text
    assert "3 by the trace's own marks" in text
    assert report(path)["imported_from"] == "torch.profiler"


def test_counts_in_notes_are_summed_or_said_to_be_each_ranks(tmp_path):
    for rank in range(2):
        events = [*launch("k", 1, 5, 1, 1), *(kernel("k", 10 + i, 1) for i in range(3 + rank))]
        save(tmp_path, [*events, {"ph": "C", "ts": 1}], f"rank{rank}.json")
    answer = ask("report", tmp_path)
    notes = " ".join(answer["notes"])
    assert "7 kernels with no recorded launch" in notes
    assert "Each of 2 processes: Counters, samples and other such entries left out: 1." in notes
    assert any(note.startswith("4 kernels with no") for note in answer["ranks"][1]["notes"])


def test_what_a_file_does_not_say_of_copies_is_unknown(tmp_path):
    names = [f"Memcpy HtoD ({memory} -> Device)" for memory in ("Host", "Pinned", "Pageable")]
    events = [
        e for i, name in enumerate(names) for e in copy(10 * i + 1, 10 * i + 2, 1, i + 1, name)
    ]
    path = save(tmp_path, [*events, event("gpu_memset", "Memset (Device)", 50, 1, 0, 7)])
    found = {row["name"]: row for row in ask("kernels", path)["copies"]}
    fill = found.pop("Memset (Device)")
    assert set(found) == set(names)
    assert fill["bytes"] is fill["bytes_per_second"] is report(path)["memsets"]["bytes"] is None


def test_advice_is_for_the_tool_that_recorded(tmp_path):
    path = save(tmp_path, launch("k", 1, 5, 1, 1))
    assert "with_stack=True" in screen("tree", path, "--by", "stack")
    assert "record_shapes=True" in screen("kernels", path, "--by", "shape")
    text = screen("memory", path)
    assert "profile_memory=True" in text and "GPUSHIM_RECORD" not in text


def test_a_trace_with_no_calls_gets_steps_from_its_kernels_and_no_count_of_launches(tmp_path):
    names = [
        "embed",
        "sgemm",
        "relu",
        "sgemm_wgrad",
        "multi_tensor_apply_kernel<FusedAdamMathFunctor>",
    ]
    path = save(tmp_path, [kernel(name, 10 + 10 * i, 8) for i, name in enumerate(names * 8)])
    steps = ask("steps", path)["ranks"][0]["steps"]
    assert [step["kernels"] for step in steps] == [5] * 8
    assert {step["sync_ns"] for step in steps} == {None}
    assert {step["duration_ns"] for step in steps[1:]} == {50_000}
    assert report(path)["launches"] == {"count": None, "total": None}


def test_files_of_one_rank_and_files_with_nothing_are_pointed_out(tmp_path):
    save(tmp_path, training(), "first.json")
    assert "Several files" not in screen("report", tmp_path)
    save(tmp_path, training(), "second.json")
    assert "Several files have the same rank" in screen("report", tmp_path)
    assert "The file holds no events." in screen("report", save(tmp_path, {"traceEvents": []}))


def test_devices_of_early_2021_give_occupancy(tmp_path):
    device = {"id": 0, "major": 7, "minor": 0, "maxThreadsPerMultiProcessor": 2048}
    device |= {"regsPerMultiprocessor": 65536, "sharedMemPerMultiprocessor": 98304}
    shape = {"grid": [1, 1, 1], "block": [32, 1, 1], "registers_per_thread": 16}
    content = {"computeProperties": [device], "traceEvents": [kernel("k", 5, 1, **shape)]}
    (row,) = ask("kernels", save(tmp_path, content))["kernels"]
    assert row["launch"]["occupancy_percent"] == 50


def test_deepeps_first_kernels_communicate(tmp_path):
    path = save(tmp_path, [kernel("void dpsk::ep::internode::dispatch<false, 8>(int4*)", 5, 1)])
    assert ask("breakdown", path)["all"]["exposed_communication_ns"] == 1000


def events_of(name):
    with gzip.open(PUBLIC / name) as file:
        found = json.load(file, parse_float=Decimal)
    return found["traceEvents"] if isinstance(found, dict) else found


@public
def test_annotations_are_as_hta_asserts():
    """It counts each step's mark as a name. It also drops the GPU's copy of an annotation that
    starts in the last step, and so has 27 kernels of the optimizer: those of three steps."""
    path, steps = PUBLIC / "kineto/ns_resolution", ("--steps", "101-104")
    scopes = ask("tree", path, *steps, program=PLAIN)["scopes"]
    assert len({scope["name"] for scope in scopes if scope["kind"] == "label"}) + 4 == 12
    found = ask("kernels", path, *steps, "--by", "label", program=PLAIN)["kernels"]
    counts = {row["label"]: row["count"] for row in found}
    assert counts["Optimizer.step#SGD.step"] == 27 // 3 * 4
    events = events_of("kineto/ns_resolution/rank-0.json.gz")
    on_gpu = [e for e in events if e.get("cat") == "gpu_user_annotation"]
    (last,) = [e["ts"] for e in events if e.get("name") == "ProfilerStep#105"]
    assert sum("SGD" in e["name"] and e["ts"] < last for e in on_gpu) == 3
    assert set(counts) == {e["name"] for e in on_gpu} and len(counts) == 3


@public
def test_a_copy_is_tied_to_its_call_and_label_as_hta_asserts():
    path = PUBLIC / "kineto/ns_resolution"
    events = exported(path, "--steps", "101")["traceEvents"]
    tied = {e["cat"]: e for e in events if e.get("args", {}).get("correlation") == 135139}
    assert tied["gpu_memcpy"]["name"] == "Memcpy DtoD (Device -> Device)"
    (forward,) = [e for e in events if e["name"] == "DistributedDataParallel.forward"]
    assert 0 < tied["cuda_runtime"]["ts"] - forward["ts"] < forward["dur"]


@public
def test_a_span_of_time_holds_the_events_that_hta_asserts():
    found = exported(PUBLIC / "kineto/two_ranks/rank-0.json.gz")
    base = Decimal(found["baseTimeNanoseconds"]) / 1000
    first, last = 1682725898237042 - base, 1682725898240570 - base
    whole = [e for e in found["traceEvents"] if e["ph"] == "X" and e["cat"] != "phase"]
    assert sum(first <= e["ts"] and e["ts"] + e["dur"] <= last for e in whole) == 93


@public
def test_tritons_first_event_is_exact_after_its_base():
    found = exported(PUBLIC / "kineto/triton")
    first = min(e["ts"] for e in found["traceEvents"] if e["ph"] == "X")
    assert found["baseTimeNanoseconds"] + first * 1000 == 1727743122000000000 + 2413669096090100


@public
def test_the_19_events_of_horovods_own_reader_keep_their_lengths():
    name = "chrome/horovod.json.gz"
    theirs = Counter((e["name"], e["dur"]) for e in events_of(name) if e["ph"] == "X")
    ours = Counter((e["name"], e.get("dur")) for e in exported(PUBLIC / name)["traceEvents"])
    assert sum(theirs.values()) == 19 and not theirs - ours
