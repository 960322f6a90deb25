"""Reads table.txt, and finds the tests that it names."""

import functools
import re
from collections import defaultdict
from dataclasses import dataclass, field

from tests.paths import REPO

TABLE = REPO / "tests/faults/table.txt"


@dataclass
class Change:
    file: str
    old: str = ""
    new: str = ""

    def __str__(self):
        return f"{self.file}: `{self.old}` -> `{self.new}`"

    def applied_to(self, text):
        assert text.count(self.old) == 1, f"{self.file} must have `{self.old}` exactly once"
        return text.replace(self.old, self.new)


@dataclass
class Guard:
    test: str
    changes: list = field(default_factory=list)

    def node_ids(self):
        files = files_by_test()[self.test.partition("[")[0]]
        assert files, f"there is no {self.test}"
        return [f"{file}::{self.test}" for file in files]

    def covers(self, node_id):
        name = node_id.partition("::")[2]
        return self.test in (name, name.partition("[")[0])


@dataclass
class Fault:
    number: int
    kind: str
    places: list
    guards: list = field(default_factory=list)

    def covers(self, node_id):
        return any(guard.covers(node_id) for guard in self.guards)


@functools.cache
def files_by_test():
    files = defaultdict(list)
    for path in sorted(REPO.glob("tests/*/test_*.py")):
        for name in re.findall(r"^def (test_\w+)\(", path.read_text(), re.M):
            files[name].append(path.relative_to(REPO))
    return files


def read_faults():
    faults = []
    for line in TABLE.read_text().splitlines():
        if found := re.fullmatch(r"(\d+) (.+) \[(sim|sim gpu|soak)\]", line):
            faults.append(Fault(int(found[1]), found[2], found[3].split()))
        elif line.startswith("test_"):
            faults[-1].guards.append(Guard(line))
        elif found := re.fullmatch(r"    in (\S+)", line):
            faults[-1].guards[-1].changes.append(Change(found[1]))
        elif found := re.fullmatch(r"    ([-+]) ?(.*)", line):
            part = "old" if found[1] == "-" else "new"
            setattr(faults[-1].guards[-1].changes[-1], part, found[2])
        elif line and not line.startswith("#"):
            raise ValueError(f"{TABLE} has a line of no known form: {line}")
    return faults


FAULTS = read_faults()
