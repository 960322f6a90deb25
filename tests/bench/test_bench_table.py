"""The table's plan and checks, on made-up processes and on a C program's real traces."""

import dataclasses
import re
import time

import pytest

from scripts.bench import checks, step_time, table, waves
from scripts.bench.jobs import JOBS, TRAINING, families
from scripts.bench.results import BenchError, Row
from scripts.bench.stack import Stack
from scripts.bench.turns import Pool
from scripts.bench.variants import AFTER, BARE, FLOOR, OF_PART, PEERS, UNBROKEN, WATCHING
from scripts.bench.worker import Stint, Worker
from tests.paths import BUILD

NAMED = {job.name: job for job in JOBS}
PLAN = waves.Plan(JOBS, OF_PART["table"], 4, 2, 1, 2, 0, sizes=True, table=True)


def test_only_like_jobs_share_processes_and_no_job_follows_a_graph():
    names = [[job.name for job in family] for family in families(JOBS[::-1])]
    assert names == [["training", "compute"], ["decode", "graph"], ["threads"]]


def test_only_the_first_wave_has_peers_and_a_process_for_each_size():
    first, later = (waves.entries(PLAN, JOBS[:2], wave) for wave in (True, False))
    assert [jobs for variant, jobs in first if variant == UNBROKEN] == [JOBS[:1], JOBS[1:2]]
    assert [first.count((variant, JOBS[:2])) for variant in (BARE, *PEERS)] == [4, 2, 2, 2]
    assert later == [(v, jobs) for v, jobs in first if not v.peer and v != UNBROKEN]


def test_dropped_steps_run_but_are_not_timed(tmp_path):
    class Counting(Worker):
        def __init__(self):
            self.stints = [Stint(BARE, TRAINING, tmp_path, 0)]

        def _ask(self, request, deadline):
            return {"times_ns": list(range(int(request.split()[1]))), "waited_ns": 0}

        def hold(self):
            pass

    worker = Counting()
    worker.take_turn(2, dropped=3)
    assert worker.stints[0].turns_ns == [[3, 4]]


def test_a_profiler_that_counted_too_few_kernels_fails(tmp_path):
    stint = Stint(FLOOR, TRAINING, tmp_path, 0, turns_ns=[[1, 1]], kernels=600)
    checks.check_recording(None, stint, [stint])
    stint.kernels -= 1
    with pytest.raises(BenchError, match="recorded 599 kernels"):
        checks.check_recording(None, stint, [stint])


@pytest.mark.parametrize("counts", [[None], [299], [], [300, 300]])
def test_a_window_that_is_late_short_missing_or_extra_fails(tmp_path, counts):
    stint = Stint(AFTER, TRAINING, tmp_path, begin_ns=0, end_ns=9)
    window = {"start_ns": 1, "end_ns": 2, "kernels": 300}
    checks.check_windows(stint, [window])
    with pytest.raises(BenchError, match=re.escape(f"had {counts}")):
        checks.check_windows(stint, [window | {"kernels": count} for count in counts])


def test_a_check_that_trips_over_an_unknown_value_fails_its_variant_and_keeps_the_times(tmp_path):
    pool, stint = Pool(None, {}, {}), Stint(FLOOR, TRAINING, tmp_path, 0)
    pool.left_by_peers.append(stint)
    pool.finish(lambda stint, stints: stint.kernels > 0)
    assert (list(pool.failures), pool.stints()) == ([(TRAINING, FLOOR)], [stint])


def test_another_jobs_steps_do_not_count(tmp_path):
    stack, start_ns = Stack(BUILD, tmp_path, simulated=True), time.monotonic_ns()
    stack.run(["pauses", "20"], stack.shim(tmp_path, "watch") | {"GPUSHIM_STEP_ON": "sync"}, 30)
    stint = Stint(WATCHING, TRAINING, tmp_path, start_ns, time.monotonic_ns(), steps_run=20)
    checks.check_steps(stack, stint)
    assert (stint.steps_found, stint.step_source) == (20, "sync")
    later = dataclasses.replace(stint, begin_ns=stint.end_ns, end_ns=time.monotonic_ns())
    with pytest.raises(BenchError, match="0 steps were found, but 20 ran"):
        checks.check_steps(stack, later)


@pytest.mark.parametrize(("waited_ns", "verdict"), [(10, "failed"), (150, "")])
def test_the_compute_bound_job_must_wait_for_the_gpu(tmp_path, waited_ns, verdict):
    stint = Stint(BARE, NAMED["compute"], tmp_path, 0, turns_ns=[[100, 100]], waited_ns=waited_ns)
    assert step_time.bare_row(waves.Waves(stint.job, [stint]), PLAN).verdict == verdict


def test_each_job_has_its_own_table_and_a_failed_check_shows():
    rows = [Row("bare step", "20 ms"), Row("watching", "1.01")]
    rows += [Row("graph: bare step", "1 ms"), Row("graph: watching", "1.02", verdict="failed")]
    rows += [Row("start-up added by watching", "+0.1 s")]
    lines = [" ".join(line.split()) for line in table.text(rows).splitlines()]
    found = [line for line in lines if line.startswith("watching")]
    assert found == ["watching 1.01 +0.1 s", "watching 1.02 ! +0.1 s"]
