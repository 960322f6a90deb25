"""load(): a trace as Arrow tables, by way of the command's Parquet export."""

import json
import os
import sys
import tempfile
import urllib.parse
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _command, _display
from ._errors import Error

if TYPE_CHECKING:
    import pyarrow

_UNKNOWN = "__HIVE_DEFAULT_PARTITION__"
# pandas would make floats of integers among which one is null, and so round a moment to 256 ns.
_PANDAS_TYPES = {"int64": "Int64", "bool": "boolean"}


def _arrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise Error(f"load() needs pyarrow, which `pip install pyarrow` adds: {error}") from None
    return pyarrow


@dataclass(frozen=True)
class _Part:
    """One process's share of a table, still compressed."""

    run: str | None
    rank: int | None
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "_Part":
        run, rank = (folder.partition("=")[2] for folder in path.parts[-3:-1])
        return cls(
            None if run == _UNKNOWN else urllib.parse.unquote(run),
            None if rank == _UNKNOWN else int(rank),
            path.read_bytes(),
        )

    def file(self) -> Any:
        arrow = _arrow()
        return arrow.parquet.ParquetFile(arrow.BufferReader(self.content))

    def table(self) -> "pyarrow.Table":
        arrow, table = _arrow(), self.file().read()
        keys = {"rank": (self.rank, arrow.int64()), "run": (self.run, arrow.string())}
        for name, (value, kind) in keys.items():
            table = table.add_column(0, name, arrow.repeat(arrow.scalar(value, kind), len(table)))
        return table


def _exact_in_pandas(table: "pyarrow.Table") -> "pyarrow.Table":
    columns = [
        {
            "name": field.name,
            "pandas_type": kind,
            "numpy_type": _PANDAS_TYPES[kind],
            "metadata": None,
        }
        for field in table.schema
        if (kind := str(field.type)) in _PANDAS_TYPES
    ]
    description = json.dumps({"columns": columns, "index_columns": []})
    return table.replace_schema_metadata({"pandas": description})


class Tables(_display.Shown, Mapping[str, "pyarrow.Table"]):
    """A `pyarrow.Table` for each name, as `tables.kernels` or `tables["kernels"]`. Each is unpacked
    when it is first used. `notes` says what the trace lacks."""

    def __init__(self, parts: dict[str, list[_Part]], notes: list[str]) -> None:
        self._parts, self.notes = parts, notes
        self._unpacked: dict[str, pyarrow.Table] = {}

    def __getitem__(self, name: str) -> "pyarrow.Table":
        if name not in self._unpacked:
            whole = _arrow().concat_tables([part.table() for part in self._parts[name]])
            self._unpacked[name] = _exact_in_pandas(whole)
        return self._unpacked[name]

    def __getattr__(self, name: str) -> "pyarrow.Table":
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self:
            raise AttributeError(f"there is no table {name!r}, only {', '.join(self)}")
        return self[name]

    def __contains__(self, name: object) -> bool:
        return name in self._parts

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def _grid(self) -> _display.Grid:
        grid = [["rows", "table"]]
        for name, parts in self._parts.items():
            grid.append([f"{sum(part.file().metadata.num_rows for part in parts):,}", name])
        return grid + [["note", note] for note in self.notes]


def load(
    path: _command.Argument,
    *,
    ranks: int | str | None = None,
    steps: int | str | None = None,
    stage: str | None = None,
    window: int | str | None = None,
    time: str | None = None,
) -> Tables:
    """The tables of any trace that the command reads. The keywords are the command's filters."""
    _arrow()
    # The export's own Python must find the same pyarrow, however this process came by it.
    variables = {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))}
    filters = {"ranks": ranks, "steps": steps, "stage": stage, "window": window, "time": time}
    options = [f"--{name}={value}" for name, value in filters.items() if value is not None]
    parts: dict[str, list[_Part]] = {}
    with tempfile.TemporaryDirectory(prefix="gpushim-load-") as folder:
        options += ["-f", "parquet", "-o", folder, "--python", sys.executable]
        done = _command.run("export", path, *options, variables=variables)
        for file in Path(folder).glob("*/run=*/rank=*/*.parquet"):
            parts.setdefault(file.parts[-4], []).append(_Part.read(file))
    for shares in parts.values():
        shares.sort(key=lambda part: part.rank or 0)
    lines = done.stderr.decode(errors="replace").splitlines()
    notes = [line.removeprefix("gpushim: ").removeprefix("warning: ") for line in lines]
    return Tables(dict(sorted(parts.items())), notes)
