"""Checks that code stands in a known folder, and includes only what that folder may use."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SHARED = ["trace/common/", "trace/format/"]
COMMAND = ["trace/model/", "trace/import/", "trace/analysis/", "trace/export/", "trace/cli/"]

# Each folder may also use itself.
MAY_USE = {
    "preload/": ["collector/"],
    "collector/": SHARED,
    "trace/common/": [],
    "trace/format/": [],
    **{folder: SHARED + COMMAND[:place] for place, folder in enumerate(COMMAND)},
    "scripts/": [],
    "tests/": [""],
}

CUDA = r"cuda.*|cupti.*|nvtx.*|nvToolsExt.*|nvml\.h|driver_types\.h"
INTERPRETING = r"zlib\.h|sqlite3\.h|elfutils/.*|libiberty/.*|trace/format/reader.*"
IO_AND_THREADS = r"(stdio|unistd|fcntl|dirent|pthread|threads|dlfcn)\.h|sys/.*"

# (folder, headers, why not)
MUST_NOT_USE = [
    ("trace/", CUDA, "the command must build and run without CUDA"),
    ("preload/", INTERPRETING, "the job only records"),
    ("collector/", INTERPRETING, "the job only records"),
    ("trace/common/", f"{INTERPRETING}|{IO_AND_THREADS}", "it has no I/O, threads or libraries"),
]

SUFFIXES = {".c", ".h", ".S", ".cc", ".cpp", ".cu", ".cuh"}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')


def include_problem(root: Path, folder: str, header: str, *, quoted: bool) -> str | None:
    for place, pattern, reason in MUST_NOT_USE:
        if folder.startswith(place) and re.fullmatch(pattern, header):
            return f"{folder} may not use {header}: {reason}"
    is_ours = (root / header).is_file()
    if ".." in Path(header).parts or (quoted and not is_ours):
        return f"{header} is not a path from the repository's root"
    if is_ours and not header.startswith((folder, *MAY_USE[folder])):
        return f"{folder} may not use {header}"
    return None


def file_problems(root: Path, name: str) -> Iterator[str]:
    folder = next((folder for folder in MAY_USE if name.startswith(folder)), None)
    if folder is None:
        yield f"{name}: code belongs in one of {', '.join(MAY_USE)}"
        return
    for number, line in enumerate((root / name).read_text().splitlines(), 1):
        found = INCLUDE.match(line)
        if found and (problem := include_problem(root, folder, found[2], quoted=found[1] == '"')):
            yield f"{name}:{number}: {problem}"


def sources(root: Path) -> Iterator[Path]:
    """All but hidden folders and build folders, which hold fetched headers."""
    for top in sorted(root.iterdir()):
        if not top.name.startswith((".", "build")) and not (top / "obj").is_dir():
            paths = sorted(top.rglob("*")) if top.is_dir() else [top]
            yield from (path for path in paths if path.suffix in SUFFIXES)


def main(root: Path) -> int:
    names = [path.relative_to(root).as_posix() for path in sources(root)]
    problems = [problem for name in names for problem in file_problems(root, name)]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
