import gzip
import os
import shutil
import subprocess

import pytest

from tests.command import traces as t
from tests.command.cli import PLAIN, ask, gpushim, kernels, refusal, report, screen
from tests.command.traces import MS, SECOND, WALL, Trace, training


def in_segments(folder):
    """Segment N holds 10**N kernels."""
    trace = Trace(folder)
    for number in range(3):
        if number:
            trace.segment()
        trace.window(0, None)
        for kernel in range(10**number):
            trace.launch(number * MS + kernel, number * MS + 500 + kernel, 1)
    trace.window(0, SECOND)
    return trace.end(produced=222, written=222).write()


def verify(path, status):
    (file,) = ask("verify", path, status=status)["files"]
    return file


def test_a_folder_means_its_newest_run_in_order_of_rank(tmp_path):
    for rank in (10, 2, 1):
        training(tmp_path, run="a-new", rank=rank, wall=WALL + SECOND).write()
    training(tmp_path, run="z-old").write()
    (tmp_path / "notes.txt").write_text("not a trace")
    answer = ask("report", tmp_path)
    assert (answer["run"], [rank["rank"] for rank in answer["ranks"]]) == ("a-new", [1, 2, 10])
    assert "1 other run" in answer["notes"][0]
    assert [r["rank"] for r in ask("report", tmp_path, "--ranks", "2-")["ranks"]] == [2, 10]
    assert report(f"{tmp_path}@z-old")["run"] == "z-old"
    assert "it holds a-new, z-old" in refusal("report", f"{tmp_path}@other")


def test_no_path_means_gpushim_out(tmp_path):
    assert "gpushim run" in refusal("report", cwd=tmp_path)
    training(tmp_path / "gpushim-out").write()
    assert ask("report", cwd=tmp_path)["run"] == ask("report", "@r1", cwd=tmp_path)["run"] == "r1"


def test_odd_paths_are_taken_as_they_are(tmp_path):
    folder = tmp_path / os.fsdecode(b"me@host \xff\n")
    trace = training(folder).write()
    assert report(folder)["complete"]
    assert report(trace.path.rename(folder / "renamed.7"))["kernels"]["count"] == 6


def test_a_rank_learned_late_is_the_one_that_counts(tmp_path):
    trace = Trace(tmp_path)
    trace.add("meta", key="rank", value="5")
    assert report(trace.end().write().path, "--ranks", "5")["rank"] == 5


def test_processes_that_share_a_rank_stay_apart_and_copies_count_once(tmp_path):
    first = training(tmp_path).write()
    training(tmp_path).write()
    shutil.copy(first.path, tmp_path / "backup.gpushim")
    assert [rank["rank"] for rank in ask("report", tmp_path)["ranks"]] == [0, 0]
    assert kernels(tmp_path)["relu"]["count"] == 6
    assert "is a copy of" in gpushim("report", tmp_path).stderr


def test_any_segment_opens_the_whole_trace(tmp_path):
    trace = in_segments(tmp_path)
    for path in [*trace.paths, tmp_path]:
        rank = report(path)
        assert (rank["complete"], rank["kernels"]["count"]) == (True, 111)
        assert rank["files"] == list(map(str, trace.paths))
    file = verify(trace.paths[1], 0)
    assert (file["produced"], file["written"], file["records"]) == (222, 222, 222)
    assert file["bytes"] == sum(path.stat().st_size for path in trace.paths)
    assert file["chunks"] == len(trace.chunks)


@pytest.mark.parametrize(
    ("gone", "count", "status", "note"),
    [(0, 110, 0, "GPUSHIM_MAX_SIZE"), (1, 101, 1, "from the middle"), (2, 11, 1, "no end record")],
)
def test_a_missing_segment_is_reported(tmp_path, gone, count, status, note):
    in_segments(tmp_path).paths[gone].unlink()
    rank = report(tmp_path)
    assert (rank["complete"], rank["kernels"]["count"]) == (False, count)
    assert not verify(tmp_path, status)["complete"]
    text = screen("report", tmp_path)
    assert "INCOMPLETE" in text and note in text


def test_a_segment_with_a_damaged_header_is_still_read(tmp_path):
    trace = in_segments(tmp_path)
    data = bytearray(trace.paths[1].read_bytes())
    data[20] ^= 1
    trace.paths[1].write_bytes(data)
    for path in (tmp_path, *trace.paths):
        assert report(path)["kernels"]["count"] == 111
    assert verify(tmp_path, 1)["damaged_chunks"] == 1


def test_a_cut_or_growing_file_reads_up_to_the_cut(tmp_path):
    trace = training(tmp_path).write()
    data = trace.path.read_bytes()
    edges = {chunk.offset + shift for chunk in trace.chunks for shift in (0, 1, 80)}
    for size in sorted({1, 3, 39, len(data) - 1} | edges):
        trace.path.write_bytes(data[:size])
        rank = report(trace.path)
        whole = [chunk for chunk in trace.chunks_of(t.GPU) if chunk.offset + chunk.size <= size]
        assert (rank["rank"], rank["complete"], rank["cut"]) == (0, False, True), size
        assert (rank["kernels"]["count"] or 0, rank["damaged_chunks"]) == (2 * len(whole), 0), size
    assert verify(trace.path, 1)["produced"] is None


def test_a_rank_that_was_cut_at_once_stays_in_its_run(tmp_path):
    training(tmp_path).write()
    (tmp_path / "job-r1-rank1-node2-77.gpushim").write_bytes(b"")
    ranks = ask("report", tmp_path)["ranks"]
    assert [(rank["rank"], rank["complete"]) for rank in ranks] == [(0, True), (1, False)]


def test_a_damaged_chunk_costs_only_itself(tmp_path):
    trace = training(tmp_path).write()
    data = trace.path.read_bytes()
    for chunk in trace.chunks:
        trace.path.write_bytes(data)
        chunk.damage()
        rank = report(trace.path)
        assert (rank["complete"], rank["damaged_chunks"]) == (False, 1)
        assert rank["steps"]["count"] == 10 - (chunk.kind == t.STEPS)
        found = rank["kernels"]["count"] + (rank["gpu"]["outside_windows"] > 0) * 2
        assert found == (4 if chunk.kind == t.GPU else 6)
        assert set(kernels(trace.path)) == {"gemm(float*, int)", "relu"}
        assert verify(trace.path, 1)["damaged_chunks"] == 1


def test_no_changed_byte_goes_unnoticed(tmp_path):
    trace = training(tmp_path).write()
    data = trace.path.read_bytes()
    for at in range(16, len(data), 23):
        trace.path.write_bytes(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :])
        assert not report(trace.path, program=PLAIN)["complete"], at


def test_chunks_that_vanish_or_repeat_are_noticed(tmp_path):
    trace = training(tmp_path).write()
    data, chunk = trace.path.read_bytes(), trace.chunks_of(t.GPU)[1]
    end = chunk.offset + chunk.size
    trace.path.write_bytes(data[: chunk.offset] + data[end:])
    assert verify(trace.path, 1)["missing_chunks"] == 1
    trace.path.write_bytes(data[:end] + data[chunk.offset :])
    assert report(trace.path)["kernels"]["count"] == 6


def test_records_after_an_end_record_reopen_the_trace(tmp_path):
    trace = Trace(tmp_path).end(launches=1)
    trace.step(0, 0, MS)
    rank = report(trace.write().path)
    assert (rank["complete"], rank["launches"]["total"]) == (False, None)


def test_kinds_from_a_later_version_are_skipped_and_counted(tmp_path):
    trace = training(tmp_path)
    for chunk_class in (t.CATALOG, t.GPU, 200):
        trace.future(chunk_class)
    rank = report(trace.end().write().path)
    assert (rank["complete"], rank["kernels"]["count"]) == (True, 6)
    assert rank["notes"] == ["9 records of unknown kinds skipped: a later gpushim reads them."]


def test_what_is_not_a_trace_is_refused_with_the_cause(tmp_path):
    assert "no readable .gpushim file" in refusal("report", tmp_path)
    assert "No such file" in refusal("verify", tmp_path / "absent")
    os.mkfifo(tmp_path / "pipe")
    assert "it is empty" in refusal("report", tmp_path / "pipe")
    packed = tmp_path / "packed.gpushim"
    packed.write_bytes(gzip.compress(training(tmp_path).write().path.read_bytes()))
    assert "not a gpushim trace" in refusal("kernels", packed)
    assert "1 unreadable file" in screen("report", tmp_path)
    assert verify(tmp_path, 2)["complete"]


def test_a_trace_copied_as_text_is_never_misread(tmp_path):
    trace = training(tmp_path).write()
    data = trace.path.read_bytes()
    as_text = data.decode("latin-1")
    for recoded in (b"\xef\xbb\xbf" + data, as_text.encode("utf-8"), as_text.encode("utf-16")):
        trace.path.write_bytes(recoded)
        done = subprocess.run([PLAIN, "report", trace.path], capture_output=True, text=True)
        assert "not a gpushim trace" in done.stderr or "INCOMPLETE" in done.stdout
    for changed in (data.replace(b"\n", b"\r\n"), data + b"\n", data + bytes(4096)):
        trace.path.write_bytes(changed)
        assert not verify(trace.path, 1)["complete"]
