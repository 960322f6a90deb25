"""The part `exports`, on traces too small to time."""

from scripts.bench import exports, reading
from scripts.bench.stack import Stack
from tests.paths import BUILD


def test_a_cut_export_is_checked_against_report(tmp_path, monkeypatch):
    stack = Stack(BUILD, tmp_path, simulated=False)
    monkeypatch.setattr(exports, "VIEWER_BYTES", 4 << 20)
    row = exports.cut_row(stack, reading.invent(stack, "detailed", 60_000))
    assert row.verdict == "met" and row.note.startswith("steps ")


def test_speed_goes_by_events_and_not_by_time_alone():
    assert exports.speed_row((900, 0.1), (1000, 1)).verdict == "missed"
    assert exports.speed_row((2100, 0.2), (1000, 1)).verdict == "met"
