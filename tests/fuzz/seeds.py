"""usage: seeds.py FOLDER. Fills FOLDER/TARGET with the small files and the strings of the tests."""

import hashlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).parents[1]
MAKERS = [
    "import_*",
    "breakdown",
    "findings",
    "hang",
    "memory",
    "phases",
    "ranks",
    "tree",
    "windows",
]
FILES_A_FOLDER = 4  # a run's ranks are much alike

# (how a file starts, the most bytes that are quick to read, its targets)
FILES = [
    (rb"\x89GPUSHIM", 16 << 10, ["chunks", "trace"]),
    (rb"SQLite format 3", 160 << 10, ["sqlite"]),
    (rb"\x1f\x8b|\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18", 64 << 10, ["packing"]),
    (rb"(\xef\xbb\xbf|\xff\xfe)?\s*[\[{]", 24 << 10, ["json"]),
]
STRINGS = {"settings": ["settings", "spans", "units"], "message": ["message", "spans"]}
WHOLE_MESSAGES = [
    b"start id=7 run=r steps=+5,10-14/100 time=1s-2s stages=decode:50+20 record=3 label=a-1",
    b"status steps=3 tracing=1\nack id=7 stopped=0\tno\nsaved id=7 flags=1\nend\n",
]


def keep(folder, data):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def keep_files(seeds, folder, top=True):
    for path in sorted(folder.iterdir())[: None if top else FILES_A_FOLDER]:
        if path.is_symlink():
            continue
        if path.is_dir():
            keep_files(seeds, path, top=False)
        elif path.is_file() and path.stat().st_size < 1 << 20:
            data = path.read_bytes()
            for start, limit, targets in FILES:
                for target in targets if re.match(start, data) and len(data) <= limit else []:
                    keep(seeds / target, data)


def keep_strings(seeds):
    for target, names in STRINGS.items():
        for name in names:
            source = (TESTS / f"unit/{name}_test.c").read_bytes()
            for string in re.findall(rb'"((?:[^"\\\n]|\\.)+)"', source):
                keep(seeds / target, string.replace(rb"\n", b"\n"))
    for message in WHOLE_MESSAGES:
        keep(seeds / "message", message)


def main(seeds):
    makers = [path for name in MAKERS for path in TESTS.glob(f"command/test_command_{name}.py")]
    with tempfile.TemporaryDirectory() as made:
        pytest = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
        subprocess.run([*pytest, "--basetemp", made, *makers], check=True)
        keep_files(seeds, Path(made))
    keep_files(seeds, TESTS / "command/traces")
    keep_strings(seeds)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
