"""Exports, and the programs that read them."""

import json
import os
import pickle
import pickletools
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from tests.command.cli import gpushim
from tests.paths import BUILD

# Those that the JavaScript of PyTorch's viewer accepts.
VIEWER_OPCODES = bytes.fromhex(
    "80952e284e88894b4d4a8a478c585d6c61657d6473752974858687947172686a"
).decode("latin-1")


def export(source, kind, out, *options):
    """Returns the warnings, with their spacing undone."""
    return " ".join(gpushim("export", source, "-f", kind, "-o", out, *options).stderr.split())


def run_tool(name, *arguments):
    program = next((BUILD / "tools").rglob(name), None) or shutil.which(name)
    if not program:
        pytest.skip(f"`make setup` installs {name}")
    # This flamegraph.pl cuts labels inside characters unless Perl is told of UTF-8.
    options = {"env": os.environ | {"PERL_UNICODE": "SD"}, "encoding": "utf-8"}
    done = subprocess.run([program, *arguments], capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def sqlite(path, query):
    return json.loads(run_tool("sqlite3", "-readonly", "-json", path, query).stdout or "[]")


def pprof(path, unit, *options):
    """The flat and cumulative values of each name."""
    plain = ["-top", "-nodefraction=0", "-nodecount=0", f"-unit={unit}"]
    done = run_tool("pprof", *plain, *options, path)
    assert done.stderr == ""
    rows = re.findall(r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+%  (.*)$", done.stdout, re.M)
    return {name: (int(flat), int(total)) for flat, total, name in rows}


def flame_graph(path):
    """The name and the value of each box that flamegraph.pl draws."""
    done = run_tool("flamegraph.pl", "--minwidth=0", path)
    assert done.stderr == ""
    titles = ElementTree.fromstring(done.stdout).iter("{http://www.w3.org/2000/svg}title")
    found = [re.fullmatch(r"(.*) \(([\d,]+) samples, [\d.]+%\)", each.text) for each in titles]
    return [(each[1], int(each[2].replace(",", ""))) for each in found]


def folded(path):
    lines = [line.rsplit(" ", 1) for line in path.read_text().splitlines()]
    return {tuple(chain.split(";")): int(value) for chain, value in lines}


def snapshot(path):
    """Loads one of ours, after checking it against what the viewer demands."""
    assert {opcode.code for opcode, _, _ in pickletools.genops(path.read_bytes())} <= set(
        VIEWER_OPCODES
    )
    data = pickle.loads(path.read_bytes())
    for segment in data["segments"]:
        reached = segment["address"]
        for block in segment["blocks"]:
            assert block["address"] == reached
            reached += block["size"]
        assert reached == segment["address"] + segment["total_size"]
    for device, entries in enumerate(data["device_traces"]):
        replay_backwards([each for each in data["segments"] if each["device"] == device], entries)
    return data


def active_blocks(segments):
    blocks = [block for segment in segments for block in segment["blocks"]]
    return {block["address"]: block for block in blocks if block["state"] == "active_allocated"}


def replay_backwards(segments, entries):
    spans = {segment["address"]: segment["total_size"] for segment in segments}
    live = {address: block["size"] for address, block in active_blocks(segments).items()}
    for entry in reversed(entries):
        action, address, size = entry["action"], entry.get("addr"), entry["size"]
        if action in ("alloc", "free_completed"):
            assert any(at <= address and address + size <= at + n for at, n in spans.items())
        if action in ("alloc", "segment_alloc"):
            assert (live if action == "alloc" else spans).pop(address) == size
        elif action in ("free_completed", "segment_free"):
            table = live if action == "free_completed" else spans
            assert address not in table
            table[address] = size
        elif action == "segment_unmap":
            assert all(at + n <= address or address + size <= at for at, n in spans.items())
            start = next((at for at, n in spans.items() if at + n == address), address)
            spans[start] = address + size + spans.pop(address + size, 0) - start
