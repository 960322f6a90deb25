"""The phases and sizes of steps, as `steps` and `report` show them."""

import pytest

from tests.command.cli import ask, report, rows, screen
from tests.command.traces import MIB, MS, Trace

INFERRED, TOLD = 1, 2
TENSORS, HOST_TENSORS, ALLOCATIONS, NO_FRAMEWORK = 8, 16, 32, 64
TIMES = {"forward_ns": 20 * MS, "backward_ns": 40 * MS, "optimizer_ns": 10 * MS}
SIZES = {
    "peak_allocated_bytes": 9 * MIB,
    "peak_reserved_bytes": 12 * MIB,
    "allocated_bytes": 2 * MIB,
    "forward_peak_bytes": 7 * MIB,
    "backward_peak_bytes": 9 * MIB,
    "optimizer_peak_bytes": 5 * MIB,
    "rest_peak_bytes": 3 * MIB,
}
FIELDS = TIMES | SIZES | {"host_bytes": 77, "allocations": 0}


def steps_of(folder, *steps):
    trace = Trace(folder)
    for number, fields in enumerate(steps):
        trace.step(number, number * 100 * MS, 100 * MS, **(FIELDS | fields))
    return ask("steps", trace.end().write().path)["ranks"][0]["steps"]


def known_of(step):
    return {key: step[key] for key in FIELDS if step[key] is not None}


def test_a_step_shows_just_what_its_record_vouches_for(tmp_path):
    everything, nothing, times, cuda = steps_of(
        tmp_path,
        {"phase_source": TOLD, "flags": TENSORS | HOST_TENSORS | ALLOCATIONS},
        {},
        {"phase_source": INFERRED},
        {"phase_source": INFERRED, "flags": NO_FRAMEWORK, "optimizer_ns": 0},
    )
    assert (known_of(everything), everything["rest_ns"]) == (FIELDS, 30 * MS)
    assert (known_of(nothing), nothing["rest_ns"]) == ({}, None)
    assert known_of(times) == TIMES
    assert (cuda["optimizer_ns"], cuda["optimizer_peak_bytes"]) == (0, None)
    assert cuda["peak_allocated_bytes"] == 9 * MIB
    assert [(row["phase_source"], row["rest_ns"]) for row in rows("steps", tmp_path)[:3]] == [
        ("told", str(30 * MS)),
        ("", ""),
        ("inferred", str(30 * MS)),
    ]
    assert "Steps split: 2 by inference, 1 as the framework told, 1 not" in screen(
        "steps", tmp_path
    )


@pytest.mark.parametrize(
    "fault", [{"forward_ns": 51 * MS}, {"backward_ns": 2**64 - 1}, {"phase_source": 9}]
)
def test_phases_that_make_no_sense_are_unknown(tmp_path, fault):
    (step,) = steps_of(tmp_path, {"phase_source": INFERRED} | fault)
    assert (step["phase_source"], known_of(step)) == (None, {})
    assert "forward" not in screen("steps", tmp_path) + screen("report", tmp_path)


def test_traced_steps_are_kept_apart_and_the_report_prefers_the_others(tmp_path):
    plain = {"phase_source": INFERRED, "flags": TENSORS}
    traced = {"phase_source": TOLD, "flags": TENSORS | 1, "forward_ns": 45 * MS}
    steps_of(tmp_path, plain, plain, plain | {"forward_ns": MS}, traced)
    text = screen("steps", tmp_path)
    assert (
        "untraced 3 20.0 ms 40.0 ms 10.0 ms 30.0 ms traced 1 45.0 ms 40.0 ms 10.0 ms 5.00" in text
    )
    assert "peak allocated 7.00 MiB 9.00 MiB 5.00 MiB 3.00 MiB" in text
    assert "peaks of a step: 9.00 MiB allocated, 12.0 MiB reserved" in text
    line = "Host time, inferred: forward 20%, backward 40%, optimizer 10%, rest 30%"
    assert line in screen("report", tmp_path)
    assert "Traced host time: forward 45%," in screen("report", tmp_path, "--steps", "3")
    phases = report(tmp_path)["steps"]["phases"]
    assert {name: (row["count"], row["told"]) for name, row in phases.items()} == {
        "untraced": (3, 0),
        "traced": (1, 1),
    }
    assert phases["untraced"]["forward"]["total_ns"] == 41 * MS
