"""`hang` on made-up dumps: who is named, and who is not."""

import itertools
import random

import pytest

from tests.command.cli import ask, gpushim, rows, screen
from tests.command.traces import LAUNCH, SECOND, START, Trace

QUIET, ASKED, ERROR = range(3)
IN_CALL, BUSY, IDLE = 1, 2, 4
MAIN, STILL = 1, 2
ALL_REDUCE, ALL_GATHER = 1, 2
C10D = "/env/site-packages/torch/distributed/distributed_c10d.py"
TRAIN = [("train.py", 40, "step")]
numbers = itertools.count(1)


def stack(trace, frames):
    parent = 0
    for file, line, function in frames:
        names = {"file": trace.name(file), "function": trace.name(function)}
        trace.add("frame", id=(new := next(numbers)), parent=parent, language=1, line=line, **names)
        parent = new
    return parent


def dump(trace, flags, counts=None, frames=TRAIN, last=ALL_REDUCE, since=5, kernel="k", **head):
    """`counts` has the collectives of each communicator, by its label, which is a letter."""
    at = {"time_ns": START + (since + 60) * SECOND}
    row = {**at, "dump": next(numbers)}
    api = trace.name("cudaStreamSynchronize") if flags & IN_CALL else 0
    trace.add(
        "dump_thread", **row, thread=7, api=api, stack=stack(trace, frames), flags=MAIN | STILL
    )
    trace.add("dump_call", **row, name=trace.name(kernel), category=LAUNCH)
    for label, count in (counts or {}).items():
        trace.add("communicator", number=ord(label), identity=ord(label), label=label)
        trace.add("dump_traffic", **row, communicator=ord(label), collectives=count)
        for sequence in range(max(count - 3, 1), count + 1):
            fields = {"sequence": sequence, "operation": last if sequence == count else ALL_REDUCE}
            trace.add("dump_collective", **row, communicator=ord(label), bytes=4096, **fields)
    trace.add(
        "dump", **at, number=row["dump"], flags=flags, since_ns=START + since * SECOND, **head
    )
    trace.flush()
    return trace


def write(folder, *ranks):
    """Each rank is the arguments of its dump, or None for none."""
    for rank, arguments in enumerate(ranks):
        trace = Trace(folder, rank, world_size=len(ranks))
        (dump(trace, *arguments) if arguments else trace).write()


def odd(folder):
    answer = ask("hang", folder, "--files")
    return answer["verdict"], [(group["odd"], group["ranks"]) for group in answer["odd"]]


def stuck(**counts):
    return IN_CALL | BUSY, counts


def within(function):
    return IDLE, None, [*TRAIN, (C10D, 9, function)]


CASES = {
    "hosts run ahead unevenly": (
        [stuck(w=8), stuck(w=10), (IDLE, {"w": 7}), stuck(w=9)],
        [("never_entered", [2])],
    ),
    "the culprit's partner falls behind elsewhere": (
        [stuck(a=5, c=9), (IDLE, {"a": 4, "d": 9}), stuck(b=5, c=10), stuck(b=5, d=10)],
        [("never_entered", [1])],
    ),
    "a silent rank's partner falls behind elsewhere": (
        [stuck(a=5, c=9), None, stuck(b=5, c=10), stuck(b=5, d=10)],
        [("silent", [1])],
    ),
    "another operation": (
        [stuck(w=8), (*stuck(w=8), TRAIN, ALL_GATHER), stuck(w=9), stuck(w=8)],
        [("entered_another", [1])],
    ),
    "two that disagree": (
        [stuck(w=8), (*stuck(w=8), TRAIN, ALL_GATHER)],
        [("entered_another", [0]), ("entered_another", [1])],
    ),
    "another communicator": (
        [stuck(a=5, b=3), stuck(a=5, b=3), stuck(a=4, b=4)],
        [("entered_another", [2])],
    ),
    "its own kernel": ([stuck(w=8), stuck(w=7), stuck(w=8)], [("never_entered", [1])]),
    "all alike": ([stuck(w=8)] * 3, []),
    "one host ran ahead": ([stuck(w=8), stuck(w=8), stuck(w=9)], []),
    "no counts": ([stuck(), stuck(), (IDLE,)], [("not_waiting", [2])]),
    "another host collective": (
        [within("all_reduce")] * 3 + [within("barrier")],
        [("waits_elsewhere", [3])],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_odd_rank_is_named(tmp_path, case):
    ranks, expected = CASES[case]
    write(tmp_path, *ranks)
    assert odd(tmp_path) == ("hang", expected)


def test_workers_that_await_a_broadcast_are_an_idle_server(tmp_path):
    write(tmp_path, (IDLE,), within("broadcast"), within("broadcast"))
    assert odd(tmp_path) == ("idle", [])
    assert screen("report", tmp_path).startswith("Job ")


def test_an_idle_launcher_that_shares_a_rank_is_not_blamed(tmp_path):
    write(tmp_path, stuck(), stuck())
    dump(Trace(tmp_path, 0), IDLE).write()
    assert odd(tmp_path) == ("hang", [])


def test_the_first_rank_to_fail_leads(tmp_path):
    write(tmp_path, stuck(w=3))
    dump(Trace(tmp_path, 1), 0, since=9, cause=ERROR, status=719).write()
    dump(Trace(tmp_path, 2), 0, since=6, cause=ERROR, status=700, kernel="_Z4gemmPfi").write()
    assert odd(tmp_path) == ("crash", [("failed", [2]), ("failed", [1])])
    lead = screen("report", tmp_path).partition(" Job ")[0]
    assert "rank 2 (node1:" in lead
    assert "Launched gemm" in lead


def test_stalls_that_ended_are_pauses(tmp_path):
    trace = Trace(tmp_path)
    for since, length, line in (5, 70, 1), (100, 90, 2):
        dump(trace, IDLE, frames=[("train.py", line, "save")], since=since)
        times = {"since_ns": since, "time_ns": since + length}
        trace.add("resumption", **{key: START + at * SECOND for key, at in times.items()})
    (rank,) = ask("hang", trace.end(200 * SECOND).write().path)["ranks"]
    assert (rank["state"], rank["quiet_ns"]) == ("exited", None)
    assert rank["pauses"] == {
        "count": 2,
        "total_ns": 160 * SECOND,
        "longest_ns": 90 * SECOND,
        "longest_site": "train.py:2 in save",
    }
    assert "Pauses 2 stalls that ended." in screen("report", tmp_path)


def test_many_ranks_in_many_states_fit_one_screen(tmp_path):
    nasty = "=\x1b[2J" + "é" * 300
    ranks = [
        (*stuck(w=4211), [(f"{rank % 9}{nasty}" if rank else nasty, 1, nasty)])
        for rank in range(60)
    ]
    ranks[37] = IDLE, {"w": 4210}, [*TRAIN * 9, ("data.py", 12, "load")]
    write(tmp_path, *ranks)
    text = screen("hang", tmp_path, "--files")
    assert "never entered collective 4,211 of communicator w (all_reduce of 4,096 bytes)" in text
    assert "at data.py:12 in load" in text
    assert len(gpushim("hang", tmp_path, "--files").stdout.splitlines()) <= 24
    table = rows("hang", tmp_path, "--files")
    assert [row["rank"] for row in table if row["odd"]] == ["37"]
    assert not table[0]["site"].startswith("=")


def test_nonsense_in_dumps_harms_nothing(tmp_path):
    chance = random.Random(23)
    small = {
        "dump": "number cause flags status api thread",
        "dump_thread": "dump thread name api stack state flags",
        "dump_call": "dump api name category",
        "dump_traffic": "dump communicator collectives",
        "dump_collective": "dump communicator sequence peer operation",
        "communicator": "number identity size",
    }
    for run in range(8):
        for rank in range(4):
            trace = Trace(tmp_path / str(run), rank)
            for kind, fields in chance.choices(list(small.items()), k=60):
                values = {name: chance.choice([0, 1, 1, 3, 255]) for name in fields.split()}
                times = {"time_ns": chance.choice([0, START, 2**64 - 1])}
                trace.add(kind, **values, **({} if kind == "communicator" else times))
            trace.flush()
            trace.write()
        assert len(ask("hang", tmp_path / str(run), "--files")["ranks"]) == 4
        screen("hang", tmp_path / str(run), "--files")
