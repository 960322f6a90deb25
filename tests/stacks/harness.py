"""The calls of a trace with their stacks, as the command's model gives them."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.paths import BUILD
from tests.scenarios.harness import PATIENCE_S

PROGRAMS = BUILD / "stacks"
NATIVE, PYTHON, CUT, BACKWARD = range(4)
LAUNCH, GRAPH_LAUNCH, COPY, MEMSET, SYNC, ALLOCATE, FREE = range(1, 8)
DEPTH_LIMIT = 256


@dataclass(frozen=True)
class Frame:
    function: str | None
    file: str | None
    object: str | None
    words: str
    language: int
    line: int
    address: int


@dataclass
class Call:
    category: int
    amount: int
    stack: int
    site: Frame
    frames: list[Frame]

    def functions(self, within):
        """Those of the native frames in the object that has this file name."""
        return [f.function for f in self.frames if f.object and Path(f.object).name == within]

    def python(self):
        return [[f.file, f.line, f.function] for f in self.frames if f.language == PYTHON]


def frame_of(fields):
    texts = (text and os.fsdecode(bytes.fromhex(text)) for text in fields[:4])
    return Frame(*texts, *fields[4:])


def listing(path, build=BUILD, **variables):
    """The calls, and what was said on standard error."""
    done = subprocess.run(
        [build / "stacks/list", path],
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    assert done.returncode == 0, done.stderr
    stacks, calls = {}, []
    for category, amount, stack, *frames in map(json.loads, done.stdout.splitlines()):
        if frames:
            stacks[stack] = frame_of(frames[0]), [frame_of(frame) for frame in frames[1:]]
        calls.append(Call(category, amount, stack, *stacks[stack]))
    return calls, done.stderr


def calls_of(path, category=MEMSET, **options):
    return [call for call in listing(path, **options)[0] if call.category == category]


def without(folder, library):
    """A search path on which this library cannot be loaded."""
    (folder / "lacking").mkdir()
    (folder / "lacking" / library).touch()
    return f"{folder}/lacking:{BUILD}/sim"
