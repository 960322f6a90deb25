"""The manual's queries, in real DuckDB and real Spark, against the command's own answers."""

import random

import pytest

from tests.command.cli import ask
from tests.command.traces import MS, SECOND, SLOWED, UNTIMED, US, WALL, Trace
from tests.scenarios.collectives import run_ranks
from tests.scenarios.harness import Scenario
from tests.tables.engines import documented, duck, export, needs_engines, spark

pytestmark = needs_engines

RANKS, STEPS, TRACED = 4, 150, range(40, 100)
# Each run's slow rank. An engine that guessed types would take the two names for one.
RUNS = {"007": 2, "7": 1}
HEADINGS = ["Top kernels", "Step times", "Stragglers"]


def write_run(folder, run, slow):
    """Each step computes, and then joins an all-reduce that ends for all at once."""
    chance = random.Random(run)
    traces = [
        Trace(folder, rank, run, WALL + rank * MS, host=f"n{rank}", world_size=RANKS)
        for rank in range(RANKS)
    ]
    for rank, trace in enumerate(traces):
        trace.window(TRACED.start * 10 * MS, TRACED.stop * 10 * MS)
        trace.add("communicator", number=1, identity=99, rank=rank, size=RANKS)
    for step in range(STEPS):
        at = step * 10 * MS
        work = [chance.randrange(2 * MS, 3 * MS) + (rank == slow) * MS for rank in range(RANKS)]
        end = at + 2 * MS + max(work) + chance.randrange(100 * US, 200 * US)
        for trace, ns in zip(traces, work, strict=True):
            flags = int(step in TRACED) or SLOWED * (step == TRACED.start - 1)
            trace.step(step, at, 10 * MS - chance.randrange(MS), flags=flags)
            if step not in TRACED:
                continue
            trace.launch(at + 10, at + MS, ns, "_Z4gemmPfi")
            trace.launch(at + 20, at + MS, 0, "relu", flags=UNTIMED)
            trace.launch(at + 30, at + 100 * US, chance.randrange(1, 9000), "relu")
            link = trace.call(at + 50)
            asked = {"correlation": link, "communicator": 1, "operation": 1, "bytes": 4096}
            for part in range(1 + step % 2):  # the calls of a group share their kernel
                trace.timed("collective", at + 40 + part, 20, sequence=2 * step + part, **asked)
            name = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
            trace.kernel(at + MS + ns, end - at - MS - ns, name, correlation=link)
    for trace in traces:
        trace.end(2 * SECOND).write()


def check_kernels(rows, path):
    keys = ["name", "count", "total_ns", "min_ns", "max_ns"]
    expected = [[row[key] for key in keys] for row in ask("kernels", path)["kernels"]]
    assert [[row[key] for key in keys] for row in rows] == expected
    assert len(rows) == 3


def check_steps(rows, path):
    keys = ["count", "median_ns", "p99_ns", "max_ns"]
    ranks = ask("steps", path)["ranks"]
    for row in rows:
        expected = ranks[row["rank"]]["statistics"][row["kind"]]
        assert [row[key] for key in keys] == [expected[key] for key in keys]
    assert len(rows) == 3 * RANKS


def check_stragglers(rows, path):
    keys = ["rank", "collectives", "transfer_ns", "waiting_ns"]
    ranks = ask("ranks", path)["ranks"]
    expected = [[rank[key] for key in keys] for rank in ranks]
    assert sorted([row[key] for key in keys] for row in rows) == expected
    named = [rank["rank"] for rank in ranks if rank["straggler"]]
    assert named == [rows[0]["rank"]] == [RUNS[rows[0]["run"]]]


def in_duckdb(folder, queries):
    return list(map(duck(folder), queries))


@pytest.mark.timeout(300)
@pytest.mark.parametrize("engine", [in_duckdb, spark])
def test_the_manuals_queries_give_the_commands_answers(tmp_path, engine):
    for run, slow in RUNS.items():
        write_run(tmp_path / "in", run, slow)
        export(f"{tmp_path}/in@{run}", tmp_path / "tables")
    (tmp_path / "tables/kernels/run=7/rank=0/.gpushim-export-0").write_text("a draft")
    answers = engine(tmp_path / "tables", list(map(documented, HEADINGS)))
    for check, rows in zip([check_kernels, check_steps, check_stragglers], answers, strict=True):
        assert {row["run"] for row in rows} == set(RUNS)
        for run in RUNS:
            check([row for row in rows if row["run"] == run], f"{tmp_path}/in@{run}")


def test_ranks_that_are_exported_together_share_one_clock(tmp_path):
    write_run(tmp_path / "in", "r", 0)
    export(tmp_path / "in", tmp_path / "together")
    for path in (tmp_path / "in").glob("*-rank[03]-*"):
        export(path, tmp_path / "apart")
    query = """SELECT DISTINCT max(start_ns + duration_ns) - min(start_ns + duration_ns) AS ns
               FROM kernels WHERE class = 'communication' GROUP BY step"""
    assert duck(tmp_path / "together")(query) == [{"ns": 0}]
    assert duck(tmp_path / "apart")(query) == [{"ns": 3 * MS}]


def test_a_recorded_jobs_waiting_is_the_commands(tmp_path):
    def program(rank):
        step = f"spin {100 + 3000 * (rank == 1)} group [ all-reduce 8 all-reduce 8 ] all-gather 4"
        return f"init nccl-join world 3 {rank} repeat 10 [ {step} sync ]"

    job = Scenario(tmp_path)
    run_ranks(job, 3, program)
    export(job.out, tmp_path / "tables")
    rows = duck(tmp_path / "tables")(documented("Stragglers"))
    found = sorted((row["rank"], row["collectives"], row["waiting_ns"]) for row in rows)
    assert found == [(rank["rank"], 20, rank["waiting_ns"]) for rank in job.json("ranks")["ranks"]]
