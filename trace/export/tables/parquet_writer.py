"""Writes the Parquet files of `gpushim export`, which holds this script and feeds it columns.

Standard input is a socket. A number is 8 bytes, and a part is a number and so many bytes. Each
message begins with a part that names it:

    file   a folder, a process, a number of columns, and each one's name and type: begins a draft
    rows   for each column: a bit a row that is set unless it is null, and a number a row; for
           text, then the lines that those numbers pick
    name   gives the drafts their names

The start and each `name` are answered with an empty line, and a failure with its reason. Drafts
that are left at the end are removed.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from typing import Any

ENDINGS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
RISING = {"start_ns", "call_ns", "time_ns", "correlation", "sequence"}


def read(size: int) -> bytes:
    data = sys.stdin.buffer.read(size)
    if len(data) < size:
        raise EOFError
    return data


def read_number() -> int:
    return int.from_bytes(read(8), sys.byteorder)


def read_part() -> bytes:
    return read(read_number())


def answer(problem: str = "") -> None:
    with contextlib.suppress(OSError):
        os.write(0, os.fsencode(problem.replace("\n", " ")) + b"\n")


class Draft:
    """Its name hides it from every engine, and differs from that of any other export's."""

    def __init__(self, arrow: Any) -> None:
        self.arrow = arrow
        folder, self.process = os.fsdecode(read_part()), read_part().decode()
        self.columns = [(read_part().decode(), read_part()) for _ in range(read_number())]
        self.final = os.path.join(folder, f"{self.process}.parquet")
        self.path = os.path.join(folder, f".gpushim-export-{os.urandom(8).hex()}")
        self.close = contextlib.ExitStack()

    def open(self) -> None:
        arrow = self.arrow
        text = arrow.dictionary(arrow.int32(), arrow.string())
        types = {b"integer": arrow.int64(), b"flag": arrow.bool_(), b"text": text}
        columns = [("process", text), *((name, types[kind]) for name, kind in self.columns)]
        self.schema = arrow.schema(columns)
        rising = RISING.intersection(self.schema.names)
        writer = arrow.parquet.ParquetWriter(
            self.close.enter_context(open(self.path, "xb")),  # noqa: SIM115
            self.schema,
            compression="zstd",
            use_dictionary=[name for name in self.schema.names if name not in rising],
            column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
            store_schema=False,  # so that text is read back as plain strings
        )
        self.writer = self.close.enter_context(writer)

    def as_text(self, indexes: Any, lines: bytes) -> Any:
        arrow = self.arrow
        texts = arrow.array(lines.split(b"\n")[:-1], arrow.binary()).cast(arrow.string())
        return arrow.DictionaryArray.from_arrays(indexes.cast(arrow.int32()), texts)

    def read_column(self, kind: bytes) -> Any:
        arrow = self.arrow
        known, values = arrow.py_buffer(read_part()), arrow.py_buffer(read_part())
        numbers = arrow.Array.from_buffers(arrow.int64(), values.size // 8, [known, values])
        if kind == b"text":
            return self.as_text(numbers, read_part())
        return numbers.cast(arrow.bool_()) if kind == b"flag" else numbers

    def add_rows(self) -> None:
        columns = [self.read_column(kind) for _, kind in self.columns]
        zeros = self.arrow.repeat(0, len(columns[0]))
        process = self.as_text(zeros, f"{self.process}\n".encode())
        self.writer.write_table(self.arrow.table([process, *columns], schema=self.schema))

    def remove(self) -> None:
        with contextlib.suppress(Exception):
            self.close.close()
        with contextlib.suppress(OSError):
            os.unlink(self.path)


def serve(arrow: Any, drafts: list[Draft]) -> None:
    while True:
        message = read_part()
        if message == b"rows":
            drafts[-1].add_rows()
            continue
        if drafts:
            drafts[-1].close.close()
        if message == b"file":
            drafts.append(Draft(arrow))
            drafts[-1].open()
        else:
            for draft in drafts:
                os.replace(draft.path, draft.final)
            drafts.clear()
            answer()


def main() -> None:
    # A signal to the whole job ends the command, and so this, once the drafts are gone.
    for number in ENDINGS:
        signal.signal(number, signal.SIG_IGN)
    try:
        import pyarrow
        import pyarrow.parquet
    except Exception as error:
        answer(str(error) or repr(error))
        return
    answer()
    drafts: list[Draft] = []
    try:
        serve(pyarrow, drafts)
    except (EOFError, ConnectionResetError):
        pass
    except Exception as error:
        place = drafts[-1].final if drafts else "Parquet"
        answer(f"cannot write {place}: {getattr(error, 'strerror', None) or repr(error)}")
    finally:
        for draft in drafts:
            draft.remove()


if __name__ == "__main__":
    main()
