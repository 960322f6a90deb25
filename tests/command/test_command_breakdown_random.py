"""Random traces against answers found in other ways: by looking at each microsecond in turn, and
from a model of a job that knows what each thing waited for."""

import random
from collections import Counter, namedtuple

import pytest

from tests.command.timed import AWAITS_EVENT, NCCL, RECORDS_EVENT, Timed, causes, parts, path_of
from tests.command.traces import START, US

Work = namedtuple("Work", "start called end kind device step")
EDGES = range(0, 1400, 200)


def scattered(dice, trace):
    """No GPU would do this: work overlaps on a stream, overtakes, and starts before its call."""
    trace.steps(*EDGES)
    works, lag = [], dice.choice([10, 60, 600])
    for called in sorted(dice.sample(range(20, EDGES[-1], 6), dice.choice([4, 20, 60]))):
        start = called + dice.randrange(-10, lag)
        end = start + dice.randrange(1, dice.choice([5, 40, 150]))
        kind = dice.choice(["k", "k", NCCL, "copy"])
        place = {"stream": dice.randrange(3), "device": dice.randrange(2)}
        if kind == "copy":
            trace.copy(called, start, end, **place)
        else:
            trace.run(called, start, end, kind, **place)
        if dice.random() < 0.1:
            trace.flush()
        works.append(Work(start, called, end, kind, place["device"], called // 200))
    return works


def step_start(works, step):
    """The host's edge, held between the end of earlier work and the start of its own."""
    earlier = [work for work in works if work.step < step]
    later = [w for w in works if w.step >= step and all(w > other for other in earlier)]
    if not later:
        return max(work.end for work in works)
    first = min(later)
    busy_until = max((work.end for work in works if work < first), default=first.start)
    return min(max(EDGES[step], busy_until), first.start)


def look_at(works, time):
    """Which part a microsecond is in, and whether the launch that it waits for is still to come."""
    running = {work.kind for work in works if work.start <= time < work.end}
    for part, kind in enumerate(["k", NCCL, "copy"]):
        if kind in running:
            return part, False
    following = min(work for work in works if work.start > time)
    free = max(work.end for work in works if work.end <= time)
    queued = following.called < free and following.start <= free + 2
    return 3, time < following.called + 15 and not queued


@pytest.mark.parametrize("seed", range(24))
def test_each_microsecond_is_counted_once_in_its_step(tmp_path, seed):
    trace = Timed(tmp_path)
    everything = scattered(random.Random(seed), trace)
    answer = trace.breakdown()
    for device in {work.device for work in everything}:
        works = [work for work in everything if work.device == device]
        edges = [step_start(works, step) for step in range(len(EDGES))]
        steps = {row["step"]: row for row in answer["steps"] if row["device"] == device}
        assert all(edges[step] == edges[step + 1] for step in set(range(6)) - set(steps))
        for step, row in steps.items():
            seen = [look_at(works, time) for time in range(edges[step], edges[step + 1])]
            assert row["start_ns"] == START + edges[step] * US
            assert parts(row) == [sum(part == each for part, _ in seen) for each in range(4)]
            late = sum(causes(row).get(cause, 0) for cause in ("host_late", "blocking_call"))
            assert late == sum(late for _, late in seen)
    delays = [max(0, work.start - work.called - 5) for work in everything]
    depths = [
        sum(o.device == work.device and o.called < work.called < o.start for o in everything)
        for work in everything
    ]
    assert answer["launch_delay"]["total_ns"] == sum(delays) * US
    assert answer["queue_depth"]["max"] == max(depths)
    assert answer["queue_depth"]["mean"] == pytest.approx(sum(depths) / len(depths), abs=0.001)
    span = max(work.end for work in everything) - min(everything).start
    assert sum(answer["all"]["path_ns"].values()) == span * US


Moment = namedtuple("Moment", "time spent_on before")


def after(moment, time, spent_on):
    return Moment(moment.time + time, spent_on, moment)


def modelled(dice, trace, told):
    """Runs a job on three streams. Returns its first start, and the moment of its last end."""
    host = origin = Moment(0, None, None)
    ends, awaited, starts = [origin] * 3, [origin] * 3, []
    for turn in range(80):
        stream, other = dice.sample(range(3), 2)
        host = after(host, dice.randrange(1000, 10**6), None)
        if dice.random() < 0.1 and ends[stream].time > host.time:
            trace.sync(host.time, ends[stream].time + 1, "cuStreamSynchronize")
            host = after(ends[stream], 1, "cuStreamSynchronize")
            continue
        if dice.random() < 0.4:
            awaited[stream] = ends[other]
            if told == "records":
                trace.wait(host.time - 1, stream, other)
            elif told == "events":
                trace.event(host.time - 2, RECORDS_EVENT, other)
                trace.event(host.time - 1, AWAITS_EVENT, stream)
        called, host = host.time, after(host, 5, "cuLaunchKernel")
        start = after(max(host, ends[stream], awaited[stream]), 1, "latency")
        ends[stream] = after(start, dice.randrange(1000, 3 * 10**6), f"k{turn}")
        trace.run(called, start.time, ends[stream].time, f"k{turn}", stream)
        starts.append(start.time)
    return min(starts), max(ends)


@pytest.mark.parametrize("told", ["records", "events", "nothing"])
@pytest.mark.parametrize("seed", range(8))
def test_the_critical_path_is_the_chain_of_what_was_waited_for(tmp_path, seed, told):
    trace, expected = Timed(tmp_path), Counter()
    first, moment = modelled(random.Random(seed), trace, told)
    while moment.time > first:
        expected[moment.spent_on] += moment.time - max(first, moment.before.time)
        moment = moment.before
    answer = trace.breakdown()
    assert {**path_of(answer), "latency": answer["all"]["path_ns"]["latency"] / US} == expected
    assert answer["path_waits"]["recorded" if told == "nothing" else "inferred"] == 0
