"""Files that pass every checksum, and hold values that no shim would write."""

import json
import pickle
import random
import re

import pytest

from tests.command.cli import ask, gpushim
from tests.command.consumers import sqlite
from tests.command.traces import SECOND, START, Trace
from tests.paths import REPO


def schema():
    """Each kind's fields and their types, so that new ones are covered as they are added."""
    text = (REPO / "trace/format/schema.h").read_text().replace("\\\n", "")
    rows = re.findall(r"#define (\w+)_FIELDS\(F, k\)(.*)", text)
    return {kind.lower(): re.findall(r"F\(k, (\w+), (\w+),", fields) for kind, fields in rows}


def wild_value(dice, kind, name):
    if kind == "TEXT":
        return dice.choice([b"", b"rank", b"start_ns", b"pid", b"world_size", b"9" * 19, b"\xff"])
    if name in ("start_ns", "time_ns", "end_ns") and dice.random() < 0.8:
        return START + dice.randrange(2000)
    return dice.choice([0, 1, 2, dice.randrange(9), 2**31, 2**63, 2**64 - 2, 2**64 - 1])


@pytest.mark.parametrize("seed", range(12))
def test_every_command_gives_a_sound_answer(tmp_path, seed):
    dice, kinds = random.Random(seed), schema()
    assert {"meta", "kernel", "end"} <= set(kinds)
    for rank in range(2):
        trace = Trace(tmp_path, rank=rank)
        trace.window(0, dice.choice([None, SECOND]))
        for kind in dice.choices(list(kinds), k=400):
            trace.add(kind, **{name: wild_value(dice, type, name) for type, name in kinds[kind]})
            if dice.random() < 0.02:
                trace.flush()
        (trace.end() if seed % 2 else trace).write()
    filters = dice.choice([[], ["--steps", "0+1/2"], ["--time", "0s+1ns/2ns"], ["--window", "1-"]])
    ranks = ask("report", tmp_path, *filters)["ranks"]
    counted = sum(row["count"] for row in ask("kernels", tmp_path, *filters)["kernels"])
    assert counted == sum(rank["kernels"]["count"] or 0 for rank in ranks)
    assert all((rank["gpu"]["busy_ns"] or 0) <= (rank["gpu"]["span_ns"] or 0) for rank in ranks)
    listed = [len(rank["steps"]) for rank in ask("steps", tmp_path, *filters)["ranks"]]
    assert listed == [rank["steps"]["count"] for rank in ranks]
    everything = "name,class,stream,launch,phase,line,stack,operator,shape,module,label"
    groups = ask("kernels", tmp_path, *filters, "--by", everything, "--period", "2")
    assert counted == sum(row["count"] for row in groups["kernels"])
    assert gpushim("kernels", tmp_path, *filters, "--estimate").stdout.startswith("Estimate")
    for by in ("scope", "stack"):
        scopes = ask("tree", tmp_path, *filters, "--by", by)["scopes"]
        launched = sum(row["launched"] or 0 for row in scopes if row["depth"] == 0)
        assert launched == counted + sum(row["count"] for row in groups["copies"])
    for command in ("report", "findings", "kernels", "steps", "tree", "breakdown", "ranks"):
        assert gpushim(command, tmp_path, *filters).stdout.replace("\n", "").isprintable()
    assert len(ask("memory", tmp_path, *filters)["ranks"]) == 2
    assert gpushim("memory", tmp_path, *filters).stdout.replace("\n", "").isprintable()
    assert len(ask("diff", tmp_path, tmp_path, *filters)["ranks"]) >= 2
    assert gpushim("diff", tmp_path, trace.path, *filters).stdout.replace("\n", "").isprintable()
    exported = gpushim("export", tmp_path, "-f", "chrome", "-o", "-", *filters).stdout
    timed = sum(
        r["kernels"]["count"] - r["kernels"]["untimed"] for r in ranks if r["kernels"]["count"]
    )
    assert sum(e.get("cat") == "kernel" for e in json.loads(exported)["traceEvents"]) == timed
    for kind in ("snapshot", "pprof", "folded", "sqlite", "rpd"):
        gpushim("export", tmp_path, "-f", kind, "-o", tmp_path / f"out.{kind}", *filters)
    assert set(pickle.loads((tmp_path / "out.snapshot").read_bytes())) == {
        "segments",
        "device_traces",
    }
    query = "SELECT count(*) n FROM kernels"
    assert sqlite(tmp_path / "out.sqlite", query) == [{"n": counted}]
