"""Writes made-up SQLite traces, laid out as Nsight Systems and rpd lay out theirs."""

import sqlite3
from collections import defaultdict
from contextlib import closing

KEYS = {
    "StringIds": "id",
    "rocpd_string": "id",
    "rocpd_ustring": "id",
    "rocpd_api": "id",
    "rocpd_op": "id",
    "rocpd_kernelapi": "api_ptr_id",
    "rocpd_copyapi": "api_ptr_id",
}
KIND = "CUPTI_ACTIVITY_KIND_"


def alter(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


class Database:
    """Each call takes 5 us and follows the last; its work starts 20 us later and takes 3 us."""

    def __init__(self, strings, string_column):
        self.tables = defaultdict(list, {strings: []})
        self.strings, self.string_column, self.ids = strings, string_column, {}
        self.now, self.correlation = 1_000_000, 0

    def add(self, table, **row):
        self.tables[table].append(row)
        return row

    def string(self, text):
        if text not in self.ids:
            self.ids[text] = len(self.ids) + 1
            self.add(self.strings, id=self.ids[text], **{self.string_column: text})
        return self.ids[text]

    def advance(self):
        self.correlation += 1
        self.now += 10_000
        return {"start": self.now - 10_000, "end": self.now - 5_000}

    def work_times(self):
        return {"start": self.now + 10_000, "end": self.now + 13_000}

    def save(self, path):
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA synchronous = OFF")
            for table, rows in self.tables.items():
                names = list({name: 0 for row in rows for name in row})
                names = names or ["id", self.string_column]
                columns = [
                    f"[{n}]" + " INTEGER PRIMARY KEY" * (KEYS.get(table) == n) for n in names
                ]
                database.execute(f"CREATE TABLE {table} ({','.join(columns)})")
                database.executemany(
                    f"INSERT INTO {table} VALUES ({','.join('?' * len(names))})",
                    ([row.get(name) for name in names] for row in rows),
                )
            database.commit()
        return path


class Nsight(Database):
    def __init__(self):
        super().__init__("StringIds", "value")
        self.pid = self.thread = 500

    def process(self):
        return 1 << 48 | self.pid << 24

    def call(self, api, **more):
        times = self.advance()
        row = {"correlationId": self.correlation, "globalTid": self.process() | self.thread}
        self.add(KIND + "RUNTIME", nameId=self.string(api), **times, **row | more)

    def work(self, kind, **more):
        row = {"correlationId": self.correlation, "globalPid": self.process(), "streamId": 7}
        self.add(KIND + kind, **self.work_times() | row | more)

    def launch(self, name, **more):
        self.call("cudaLaunchKernel_v7000")
        grid = {"gridX": 1, "gridY": 1, "gridZ": 1}
        self.work("KERNEL", demangledName=self.string(name), **grid | more)

    def copy(self, size, to_host=False, **more):
        self.call("cudaMemcpyAsync_v3020")
        self.work("MEMCPY", bytes=size, copyKind=1 + to_host, **more)

    def sync(self):
        self.call("cudaStreamSynchronize_v3020")

    def range(self, label, start, **more):
        row = {"end": self.now - 1, "eventType": 59, "globalTid": self.process() | self.thread}
        self.add("NVTX_EVENTS", start=start, text=label, **row | more)


class Rpd(Database):
    def __init__(self, schema=3):
        super().__init__("rocpd_string", "string")
        self.pid = self.thread = 500
        self.schema = schema
        self.tables["rocpd_op"] = []

    def call(self, api, **more):
        times = self.advance()
        row = {"id": self.correlation, "pid": self.pid, "tid": self.thread}
        self.add("rocpd_api", apiName_id=self.string(api), **times | row | more)

    def work(self, kind, name="", linked=True):
        number = len(self.tables["rocpd_op"]) + 1
        names = {"opType_id": self.string(kind), "description_id": self.string(name)}
        self.add("rocpd_op", id=number, gpuId=2, queueId=0, **names, **self.work_times())
        if linked:
            self.add("rocpd_api_ops", api_id=self.correlation, op_id=number)

    def launch(self, name, api="hipLaunchKernel", **shape):
        self.call(api)
        self.work("KernelExecution", name)
        self.add("rocpd_kernelapi", api_ptr_id=self.correlation, **shape)

    def copy(self, size, to_host=False):
        self.call("hipMemcpyAsync")
        self.work("CopyDeviceToHost" if to_host else "CopyHostToDevice")
        self.add("rocpd_copyapi", api_ptr_id=self.correlation, size=size)

    def sync(self):
        self.call("hipStreamSynchronize")

    def range(self, label, start):
        if self.schema == 2:
            number = self.string(label)
        else:
            number = len(self.tables["rocpd_ustring"]) + 1
            self.add("rocpd_ustring", id=number, string=label)
        self.call("UserMarker", start=start, end=self.now - 1, args_id=number)

    def save(self, path):
        if self.tables["rocpd_op"]:
            return super().save(path)
        del self.tables["rocpd_op"]
        return alter(super().save(path), "CREATE TABLE rocpd_op (id, opType_id, start, end)")
