"""The SQLite files of Nsight Systems and rpd."""

import gzip
import random
import shlex
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.command.cli import GPUSHIM, ask, gpushim, kernels, refusal, report, rows, screen
from tests.command.databases import KIND, Nsight, Rpd, alter
from tests.command.test_command_names import ODD, spelled
from tests.paths import REPO

FORMS = pytest.mark.parametrize("form", [Nsight, Rpd])
PAGE = 4096


def public(name):
    path = REPO.parent / "shared/traces" / name
    if not path.exists():
        pytest.skip(f"the public trace {name} is not here")
    return path


def simple(form, count=3):
    job = form()
    job.copy(1000)
    for _ in range(count):
        job.launch("gemm")
    return job


def totals(path):
    rank = report(path)
    return rank["kernels"]["count"], rank["kernels"]["total_ns"], rank["copies"]["bytes"]


def test_a_real_export_of_nsight_systems():
    ranks = ask("report", public("nsys/h100_2gpu_1s.sqlite.gz"))["ranks"]
    assert [
        (r["rank"], r["pid"], r["kernels"]["count"], r["kernels"]["total_ns"]) for r in ranks
    ] == [
        (0, 111, 1721, 22385163),
        (1, 112, 1721, 22444359),
    ]
    assert [sum(r[key]["count"] for r in ranks) for key in ("copies", "memsets", "ranges")] == [
        904,
        22,
        16782,
    ]
    assert sum(sum(rank["calls"].values()) for rank in ranks) == 5796
    assert sum(rank["kernels"]["without_launch"] for rank in ranks) == 1810


def test_a_real_rpd_file():
    path = public("rpd/matmul_result.rpd.gz")
    rank = report(path)
    assert (rank["kernels"]["count"], rank["kernels"]["total_ns"]) == (29, 26399795)
    assert (rank["copies"]["count"], rank["memsets"]["count"]) == (55, 1)
    assert sum(rank["calls"].values()) == 125
    launch = next(iter(kernels(path).values()))["launch"]
    assert (launch["grid_x"], launch["grid_y"], launch["block_x"]) == (7, 782, 256)


def zstd_frame(data):
    """One of blocks that are stored as they are."""
    blocks = [data[at : at + PAGE] for at in range(0, len(data), PAGE)]
    return b"\x28\xb5\x2f\xfd\x00\x58" + b"".join(
        (len(block) << 3 | (place == len(blocks))).to_bytes(3, "little") + block
        for place, block in enumerate(blocks, 1)
    )


@FORMS
@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd_frame])
def test_content_counts_and_not_the_name(tmp_path, form, pack):
    path = tmp_path / "trace.json"
    path.write_bytes(pack(simple(form).save(tmp_path / "plain").read_bytes()))
    assert totals(path) == (3, 9000, 1000)
    assert report(path)["complete"]


@FORMS
def test_processes_are_ranks_and_keep_their_own_launches(tmp_path, form):
    job = form()
    for pid, count in [(700, 2), (600, 1), (800, 0)]:
        job.pid = job.thread = pid
        if form is Nsight:
            job.correlation = 0
        start = job.now
        job.sync()
        for _ in range(count):
            job.launch("gemm")
        job.range(f"of {pid}", start)
    path = job.save(tmp_path / "trace")
    ranks = ask("report", path)["ranks"]
    assert [(r["rank"], r["pid"], r["kernels"]["count"]) for r in ranks] == [
        (0, 600, 1),
        (1, 700, 2),
    ]
    assert "left out: 1" in screen("report", path)
    groups = ask("tree", path, "--ranks", "1")["scopes"]
    assert [scope["name"] for scope in groups] == ["of 700"]


def test_times_are_exact_also_as_text(tmp_path):
    job = Rpd()
    job.now = 2**60 + 1
    job.launch("gemm")
    for row in job.tables["rocpd_op"] + job.tables["rocpd_api"]:
        row.update({key: str(value) for key, value in row.items()})
    rank = report(job.save(tmp_path / "trace"))
    assert (rank["start_ns"], rank["kernels"]["total_ns"]) == (2**60 + 1, 3000)
    assert rank["kernels"]["without_launch"] == 0


def test_untimed_and_reversed_kernels_spoil_no_sum(tmp_path):
    job = simple(Nsight)
    job.launch("gemm", start=0, end=0)
    job.launch("gemm", start=None)
    job.launch("gemm", end=5)
    rank = report(job.save(tmp_path / "trace"))
    counts = [rank["kernels"][key] for key in ("count", "untimed", "reversed", "total_ns")]
    assert counts == [6, 3, 1, 9000]
    assert rank["start_ns"] == 1_000_000


def test_a_launch_through_the_driver_inside_the_runtime_counts_once(tmp_path):
    job = Nsight()
    job.launch("gemm")
    job.call("cuLibraryLoadData", correlationId=1)
    job.call("cuLaunchKernel", correlationId=1)
    job.call("cudaLaunchKernel_v7000", eventClass=67)
    assert report(job.save(tmp_path / "trace"))["launches"]["count"] == 1


def test_a_graph_that_was_timed_as_a_whole_is_one_kernel(tmp_path):
    job = Nsight()
    job.call("cudaGraphLaunch_v10000")
    job.work("GRAPH_TRACE", graphId=4)
    path = job.save(tmp_path / "trace")
    assert kernels(path)["CUDA graph 4"]["total_ns"] == 3000
    assert "--cuda-graph-trace=node" in screen("report", path)


def test_a_wait_for_another_stream_is_recorded(tmp_path):
    job = Nsight()
    job.launch("first", end=2_000_000)
    job.call("cudaEventRecord_v3020")
    job.work("CUDA_EVENT", eventSyncId=9)
    job.call("cudaStreamWaitEvent_v3020")
    job.work("SYNCHRONIZATION", start=job.now - 9000, syncType=2, eventSyncId=9, streamId=8)
    job.launch("second", start=2_001_000, end=2_500_000, streamId=8)
    assert (
        '{"recorded": 1, "inferred": 0}'
        in gpushim("breakdown", job.save(tmp_path / "a"), "--json").stdout
    )


def test_a_device_is_found_by_the_number_that_its_process_has_for_it(tmp_path):
    job = Nsight()
    job.launch("gemm", deviceId=0)
    job.add("TARGET_INFO_CUDA_DEVICE", pid=500, cudaId=0, gpuId=1)
    for number, name in enumerate(["another GPU", "H100"]):
        job.add("TARGET_INFO_GPU", id=number, name=name)
    (device,) = report(job.save(tmp_path / "trace"))["devices"]
    assert (device["ordinal"], device["name"]) == (0, "H100")


@pytest.mark.parametrize("make", [Nsight, Rpd, lambda: Rpd(schema=2)])
def test_labels_of_emit_nvtx_become_operators(tmp_path, make):
    job = make()
    for number in range(2):
        start = job.now
        job.launch("gemm")
        job.range(f"aten::mm, seq = {number}, op_id = 9{number}, sizes = [[4, 8], [8, 2]]", start)
    path = job.save(tmp_path / "trace")
    (group,) = rows("kernels", path, "--by", "operator,shape")
    assert {"aten::mm", "[4, 8], [8, 2]"} <= set(group.values())
    assert group["count"] == "2"


def test_a_copy_in_pieces_has_its_bytes_once_and_unlinked_work_counts(tmp_path):
    job = simple(Rpd, 0)
    job.work("CopyHostToDevice")
    job.work("KernelExecution", "gemm", linked=False)
    job.work("Barrier")
    assert totals(job.save(tmp_path / "trace")) == (1, 3000, 1000)


@FORMS
def test_any_table_may_be_absent(tmp_path, form):
    job = simple(form)
    needed = {"StringIds", KIND + "KERNEL", "rocpd_op", "rocpd_string"}
    for table in set(job.tables) - needed:
        path = alter(job.save(tmp_path / table), f"DROP TABLE {table}")
        assert report(path)["kernels"]["count"] >= 3


def test_work_whose_type_is_lost_does_not_pass_for_kernels(tmp_path):
    path = alter(
        simple(Rpd).save(tmp_path / "a"), "DELETE FROM rocpd_string WHERE string LIKE 'Copy%'"
    )
    rank = report(path)
    assert (rank["kernels"]["count"], rank["complete"]) == (3, False)
    assert "lacks their types: 1." in screen("report", path)


def test_a_column_that_cannot_be_done_without_is_named(tmp_path):
    path = alter(simple(Nsight).save(tmp_path / "a"), f"ALTER TABLE {KIND}KERNEL DROP COLUMN [end]")
    assert f"{KIND}KERNEL has no column end" in refusal("report", path)


@FORMS
@pytest.mark.parametrize("copies", [0, 1])
def test_every_command_takes_an_empty_or_copy_only_trace(tmp_path, form, copies):
    path = (simple(form, 0) if copies else form()).save(tmp_path / "trace")
    assert (report(path)["copies"]["count"] or 0) == copies
    for command in ["report", "kernels", "tree", "steps", "breakdown", "findings", "memory"]:
        assert screen(command, path)
        assert ask(command, path)
    assert gpushim("verify", path).stdout.startswith("whole") and ask("verify", path)
    assert gpushim("export", path, "-f", "chrome", "-o", "-").stdout.startswith("{")


@FORMS
def test_odd_names_stay_text(tmp_path, form):
    job, names = form(), [name for name in ODD if name]
    for name in names:
        start = job.now
        job.launch(name)
        job.range(name, start)
    path = job.save(tmp_path / "trace")
    assert set(kernels(path)) == set(map(spelled, names))
    for command in ["report", "kernels", "tree"]:
        assert screen(command, path)
    assert not any(row["name"].lstrip().startswith(tuple("=+-@")) for row in rows("kernels", path))


def test_a_cut_file_gives_what_it_holds_or_says_why_not(tmp_path):
    data = simple(Nsight, 2000).save(tmp_path / "whole").read_bytes()
    path, counts = tmp_path / "cut", []
    for size in (len(data) - 5 * PAGE - 9, len(data) - PAGE, len(data) - 1):
        path.write_bytes(data[:size])
        rank = report(path)
        assert not rank["complete"]
        assert rank["kernels"]["total_ns"] == 3000 * rank["kernels"]["count"]
        counts.append(rank["kernels"]["count"])
    assert 1000 < counts[0] < counts[1] == counts[2] < 2000
    path.write_bytes(gzip.compress(data)[:-500])
    assert not report(path)["complete"]
    for size in (20, PAGE - 1, PAGE):
        path.write_bytes(data[:size])
        assert any(word in refusal("report", path) for word in ("missing", "damaged"))


@FORMS
def test_damage_gives_an_answer_or_an_error(tmp_path, form):
    data = simple(form, 200).save(tmp_path / "whole").read_bytes()
    chance, path = random.Random(1), tmp_path / "damaged"
    for _ in range(12):
        damaged = bytearray(data)
        for _ in range(20):
            damaged[chance.randrange(PAGE, len(data))] = chance.randrange(256)
        path.write_bytes(damaged)
        done = subprocess.run([GPUSHIM, "report", path], capture_output=True, encoding="utf-8")
        assert done.returncode == 0 or done.stderr.startswith("gpushim: error: cannot read")


def test_a_damaged_page_marks_the_trace_incomplete(tmp_path):
    path = simple(Nsight, 2000).save(tmp_path / "trace")
    data = path.read_bytes()
    path.write_bytes(data[: -2 * PAGE] + b"\xff" * PAGE + data[-PAGE:])
    rank = report(path)
    assert not rank["complete"]
    assert 1000 < rank["kernels"]["count"] < 2000


def test_a_file_that_is_being_written_is_read_with_its_log_and_left_alone(tmp_path):
    path = simple(Nsight).save(tmp_path / "trace")

    def state():
        return {f.name: (f.stat().st_size, f.stat().st_mtime_ns) for f in tmp_path.iterdir()}

    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        writer.execute(f"INSERT INTO {KIND}KERNEL SELECT * FROM {KIND}KERNEL")
        before = state()
        assert totals(path)[0] == 6
        assert state() == before
    before = state()
    assert totals(path)[0] == 6
    assert state() == before == {"trace": before["trace"]}


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


def test_views_triggers_and_computed_columns_are_never_run(tmp_path):
    path = alter(
        simple(Nsight).save(tmp_path / "trace"),
        f"""CREATE TRIGGER t AFTER INSERT ON StringIds BEGIN {ENDLESS}; END;
        CREATE VIEW other AS {ENDLESS};
        ALTER TABLE {KIND}KERNEL ADD COLUMN _rowid_ AS (1);
        ALTER TABLE {KIND}KERNEL ADD COLUMN registersPerThread AS (40 + 2);""",
    )
    kernel = kernels(path)["gemm"]
    assert (kernel["count"], kernel["launch"]["registers"]) == (3, None)
    alter(path, f"CREATE VIEW NVTX_EVENTS AS SELECT ({ENDLESS}) AS start")
    assert "NVTX_EVENTS is a view" in refusal("report", path)


def test_too_long_a_value_is_refused(tmp_path):
    path = alter(
        simple(Nsight).save(tmp_path / "a"),
        "UPDATE StringIds SET value = zeroblob(17 << 20) WHERE value = 'gemm'",
    )
    assert "over 16 MiB" in refusal("report", path)


def test_other_databases_are_named_or_passed_over(tmp_path):
    assert "rpd or Nsight" in refusal("report", alter(tmp_path / "a", "CREATE TABLE t (x)"))
    simple(Rpd).save(tmp_path / "b")
    assert totals(tmp_path) == (3, 9000, 1000)
    assert "nvprof" in refusal("report", alter(tmp_path / "c", "CREATE TABLE StringTable (x)"))


@pytest.mark.parametrize("name", ["a.nsys-rep", "it's $old.qdrep", "renamed"])
def test_a_closed_report_gets_the_command_that_converts_it(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(b"NVIDIA Tegra Profiler Report 2025@1@1@103-251135427971v0.\n" + bytes(99))
    command = refusal("report", path).split("`")[1]
    assert shlex.split(command) == ["nsys", "export", "--type", "sqlite", str(path)]


def test_a_report_beside_its_export_is_not_missed(tmp_path):
    (tmp_path / "a.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report 2025")
    simple(Nsight).save(tmp_path / "a.sqlite")
    assert gpushim("report", tmp_path).stderr == ""
    (tmp_path / "a.nsys-rep").rename(tmp_path / "b.nsys-rep")
    assert "nsys export" in gpushim("report", tmp_path).stderr


def test_sqlite_is_linked_in():
    needed = subprocess.run(["readelf", "-d", GPUSHIM], capture_output=True, check=True).stdout
    assert b"libc.so" in needed
    assert b"sqlite" not in needed
