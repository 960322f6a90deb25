"""The rows of `gpushim sweep`: their figures, their order, and why some have none."""

import csv
import io
import json
import sys
from pathlib import Path

from tests.scenarios.harness import MIB
from tests.scenarios.sweeps import LOOP, SCRIPT, by_value, cases, start, sweep

FIGURES = ["step_ns", "forward_ns", "backward_ns", "peak_allocated_bytes", "peak_reserved_bytes"]


def durations_ns(job, row):
    """Of each rank's steps, as `gpushim steps` has them."""
    ranks = job.json("steps", path=row["folder"])["ranks"]
    return [[step["duration_ns"] for step in rank["steps"]] for rank in ranks]


def is_mean(figure, values):
    return abs(figure - sum(values) / len(values)) <= 1


def test_figures_are_of_the_steps_after_the_warm_up_and_the_best_comes_first(job):
    warm_up = f"alloc 0 plain {512 * MIB} launch scale 1 free 0 sleep 200 sync step"
    step = "alloc 0 plain {SIZE} launch scale 1 sleep {MS} free 0 sync step"
    command = job.script(f"init {warm_up} repeat 8 [ {step} ]")
    answer = sweep(job, f"--set MS=40,1 --set SIZE={4 * MIB}", command)
    assert [row["config"]["MS"] for row in answer["results"]] == ["1", "40"]
    assert (answer["clock"], answer["notes"]) == ("host", [])
    for place, row in enumerate(answer["results"], 1):
        (steps,) = durations_ns(job, row)
        assert (row["place"], row["status"], row["tracing"]) == (place, "ok", "untraced")
        assert row["warm_up"] >= 1
        assert is_mean(row["step_ns"], steps[row["warm_up"] :])
        assert [row[key] for key in FIGURES[1:]] == [None, None, 4 * MIB, 4 * MIB]
    again = sweep(job, f"--set MS=40,1 --set SIZE={4 * MIB} --warm-up 0", command)
    assert [row["peak_allocated_bytes"] for row in again["results"]] == [512 * MIB] * 2


def test_traced_steps_are_not_mixed_with_untraced_ones_nor_set_against_them(job):
    step = "[ launch scale 2 sync step ]"
    command = job.script(f"init repeat {{UNTRACED}} {step} start repeat 40 {step} stop")
    answer = sweep(job, "--set UNTRACED=20,1 --warm-up 2", command)
    many, few = (by_value(answer)[key] for key in ("20", "1"))
    assert (many["tracing"], many["steps"], few["tracing"]) == ("untraced", 18, "traced")
    assert is_mean(many["step_ns"], durations_ns(job, many)[0][2:20])
    assert answer["results"][1]["against_best"] == {"percent": None, "verdict": "not_comparable"}


def test_several_ranks_give_the_slowest_ones_time_and_the_highest_peak(job):
    def rank(number, size, pause_ms):
        loop = f"repeat 8 [ launch scale 1 sleep {pause_ms} sync step ]"
        return f"RANK={number} WORLD_SIZE=2 {SCRIPT} init alloc 0 plain {size * MIB} {loop}"

    command = f"{rank(0, 64, 1)} & {rank(1, 8, 40)}; wait"
    (row,) = sweep(job, "--set A=1 --warm-up 1", command)["results"]
    assert (row["processes"], row["slowest_rank"], row["peak_allocated_bytes"]) == (2, 1, 64 * MIB)
    assert is_mean(row["step_ns"], durations_ns(job, row)[1][1:])


def test_gpu_times_are_of_the_traced_steps_after_the_warm_up_of_the_slowest_traced_rank(job):
    def rank(number, first_us, then_us, pause_ms):
        steps = [
            f"repeat 3 [ spin {us} spin {us} sync sleep {pause_ms} step ]"
            for us in (first_us, then_us)
        ]
        return f"RANK={number} WORLD_SIZE=3 {SCRIPT} init {' '.join(steps)}"

    command = f"{rank(0, 900, 300, 1)} & {rank(1, 900, 200, 40)} & {rank(2, 9, 9, 90)}; wait"
    flags = "--set A=1 --warm-up 3 --capture all --ranks 0-1"
    (row,) = sweep(job, flags, command)["results"]
    phases = dict.fromkeys(["forward_ns", "backward_ns", "optimizer_ns"])
    assert row["gpu"] == {"step_ns": 400_000, **phases, "steps": 3, "rank": 1}
    line = start(job, flags, command).finish().stdout.splitlines()[2]
    assert " ".join(line.split()) == "GPU 400 us - - in 3 traced steps of rank 1"


def test_gpu_times_are_unknown_without_traced_steps_whose_work_was_all_timed(job):
    flags = "--set GPUSHIM_CAPTURE=watch,all --warm-up 1"
    answer = sweep(job, flags, LOOP, SIM_CUPTI_ZERO=2)
    for row in answer["results"]:
        assert (row["status"], row["gpu"]["steps"], row["gpu"]["step_ns"]) == ("ok", 0, None)
    (note,) = [note for note in answer["notes"] if "no GPU times" in note]
    assert note.startswith(f"Row {by_value(answer)['all']['place']}: ")


def test_rows_that_differ_by_less_than_their_noise_are_said_to(job):
    flags, command = cases(
        a=f"{SCRIPT} init repeat 3 [ sync sleep 1 step sync sleep 30 step ]",
        b=f"{SCRIPT} init repeat 3 [ sync sleep 30 step sync sleep 1 step ]",
        brief=f"{SCRIPT} init repeat 2 [ launch scale 1 sleep 200 step ]",
    )
    answer = sweep(job, f"{flags} --warm-up 0", command)
    verdicts = [row["against_previous"]["verdict"] for row in answer["results"]]
    assert verdicts == [None, "within_noise", "too_few_steps"]
    assert answer["notes"][0].startswith("Row 3: the steps never waited for the GPU")
    lines = start(job, f"{flags} --warm-up 0", command).finish().stdout.splitlines()
    assert (lines[2][-3:], lines[3][-2:]) == (" ~1", " ?")
    assert max(len(line) for line in lines if str(job.out) not in line) <= 80


def test_per_ranks_by_step_time_for_each_sample(job):
    command = job.script("init repeat 6 [ sync sleep 5 step ]")
    rows = by_value(sweep(job, "--set BATCH=1,1000 --per BATCH", command))
    assert list(rows) == ["1000", "1"]
    assert abs(rows["1000"]["step_per_ns"] - rows["1000"]["step_ns"] / 1000) <= 1


def test_each_way_to_fail_is_a_row_with_its_cause_and_the_sweep_goes_on(job):
    flags, command = cases(
        status="echo noise; echo ValueError: odd size >&2; echo bye; exit 3",
        killed=f"exec {LOOP} die",
        full=f"{LOOP} alloc-fails 0 plain {1 << 40} exit 1",
        caught=f"{LOOP} alloc-fails 0 plain {1 << 40}",
        host=f"{sys.executable} -c 'bytearray(1 << 60)'",
        crash=f"exec {SCRIPT} init stray meet-fault sync die",
        plain="true",
        stepless=f"{SCRIPT} init launch scale 1 sync",
        recovered=f"{SCRIPT} init alloc-fails 0 plain {1 << 40} repeat 9 [ sync step ]",
    )
    answer = sweep(job, flags, command)
    expected = {
        "recovered": ("ok", None),
        "status": ("failed", "exit status 3; it wrote: ValueError: odd size"),
        "killed": ("killed", "signal 9"),
        "full": ("out_of_memory", "could not allocate 1.00 TiB"),
        "caught": ("out_of_memory", "could not allocate 1.00 TiB"),
        "host": ("out_of_host_memory", "MemoryError"),
        "crash": ("failed", "illegal"),
        "plain": ("no_cuda", "no process that used CUDA"),
        "stepless": ("no_steps", "No step was found"),
    }
    rows = by_value(answer)
    assert [(name, row["status"]) for name, row in rows.items()] == [
        (name, status) for name, (status, _) in expected.items()
    ]
    for name, row in list(rows.items())[1:]:
        assert expected[name][1] in row["cause"]
        assert [row[key] for key in ["place", *FIGURES]] == [None] * 6
    assert (rows["status"]["exit_status"], rows["killed"]["signal"]) == (3, 9)
    assert Path(rows["status"]["log"]).read_text() == "noise\nValueError: odd size\nbye\n"
    assert "Row 1: It went on after 1 failed allocation." in answer["notes"]
    text = start(job, flags, command).finish().stdout
    assert all(row["log"] in text for row in list(rows.values())[1:])


def test_a_row_without_steps_to_measure_says_what_left_none(job):
    for flags, cause in [
        ("--stage decode", "None of its 12 steps is of the stage asked for."),
        ("--warm-up 12", "None of its 12 steps comes after the warm-up"),
    ]:
        (row,) = sweep(job, f"--set A=1 {flags}", LOOP)["results"]
        assert (row["status"], row["cause"][: len(cause)]) == ("no_steps", cause)


def test_the_page_may_go_into_the_folder_that_the_sweep_makes(job):
    start(job, "--set A=1 --dir new/ --html ./new/page.html", "true").finish()
    assert (job.folder / "new/page.html").exists()


def test_a_program_that_cannot_start_is_a_row(job):
    rows = by_value(sweep(job, "--set PROGRAM=./missing,/,true", ["{PROGRAM}"]))
    assert [(row["status"], row["cause"]) for row in rows.values()][:2] == [
        ("cannot_start", "No such file or directory"),
        ("cannot_start", "Permission denied"),
    ]
    assert rows["true"]["status"] == "no_cuda"


def test_a_stuck_job_and_a_long_idle_one_are_ended_as_hung(job):
    flags, command = cases(
        stuck=f"{SCRIPT} init flag pinned await-flag 60000 sleep 60000",
        idle=f"{LOOP} sleep 60000",
    )
    answer = sweep(job, f"{flags} --hang 100ms --flush 50ms", command)
    rows = by_value(answer)
    assert answer["notes"][0].endswith("give a longer `--hang`.")
    assert [row["status"] for row in rows.values()] == ["hang", "hang"]
    assert "behind GPU work" in rows["stuck"]["cause"]
    assert "no GPU work outstanding" in rows["idle"]["cause"]


def test_a_hang_among_ranks_names_the_one_that_the_others_wait_for(job):
    def rank(number, rest):
        joined = f"init nccl-join {job.folder}/room 2 {number} all-reduce 8 sync"
        return f"RANK={number} WORLD_SIZE=2 {SCRIPT} {joined} {rest}"

    command = f"{rank(0, 'all-reduce 8 sync')} & {rank(1, 'sleep 60000')}; wait"
    answer = sweep(job, "--set A=1 --hang 500ms --flush 50ms", command, TMPDIR=job.folder)
    (row,) = answer["results"]
    assert row["status"] == "hang"
    assert ": rank 1 " in row["cause"]


def test_values_stay_text_in_arguments_folders_and_output(job):
    values = ["a b", "../../up", "'\"", "{V}{W}", "=1+1", "$(touch x)", "é\n", "a/b", "y" * 300]
    echo = "import os, sys, json; print(json.dumps([os.environ['V'], *sys.argv[1:]]))"
    command = [sys.executable, "-Sc", echo, "<{V}|{V}>", '{"k": {W}}', "{OTHER}", "${V}"]
    flags = ["--set", "V=" + ",".join(values), "--set", "W=7"]
    rows = by_value(sweep(job, flags, command))
    assert list(rows) == values
    for value, row in rows.items():
        heard = json.loads(Path(row["log"]).read_text())
        assert heard == [value, f"<{value}|{value}>", '{"k": 7}', "{OTHER}", "${V}"]
    assert {Path(row["folder"]) for row in rows.values()} == set(job.out.glob("V=*"))
    assert len(list(job.out.glob("V=*"))) == len(values)
    text = start(job, [*flags, "--csv"], command).finish().stdout
    cells = [row["config_V"] for row in csv.DictReader(io.StringIO(text))]
    assert cells == [{"=1+1": "'=1+1", "é\n": "é\\x0a"}.get(value, value) for value in values]


def test_a_layout_does_not_inherit_a_depth(job):
    command = 'echo "$TP_MODE ${TP_DEPTH-unset} <{TP_DEPTH}> {TP_BATCH_DIV}"'
    answer = sweep(job, "--tensor-parallel 8", command, TP_DEPTH=5)
    said = [Path(row["log"]).read_text().strip() for row in answer["results"]]
    assert said == ["none unset <> 1", "1d unset <> 1", "2.5d 2 <2> 4", "3d unset <> 4"]


def test_what_the_shim_writes_after_the_job_is_awaited(job):
    (row,) = sweep(job, "--set A=1 --steps 2-4 --export html", LOOP)["results"]
    assert list(Path(row["folder"]).glob("*.html"))
