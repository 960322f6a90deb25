"""Made-up traces in microseconds, with calls that take time, and their breakdowns."""

from tests.command.cli import ask
from tests.command.scoped import Scoped
from tests.command.traces import COPY, SECOND, START, SYNC, TO_HOST, US

NCCL = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
PARTS = ("compute", "exposed_communication", "exposed_copies", "idle")
CAUSES = ("host_late", "blocking_call", "other_stream", "launch_gap", "unknown")
RECORDS_EVENT, AWAITS_EVENT, PAGEABLE = 16, 32, 4


class Timed(Scoped):
    """A call takes 5 us unless told, and knows its stream by a handle that is not its number."""

    def __init__(self, folder, windows=((0, 10**9),), **options):
        super().__init__(folder, **options)
        for number, (start, end) in enumerate(windows):
            self.window(start * US, end * US, number)

    def api(self, called, name, took=5, stream=7, **fields):
        return self.call(called * US, name, took * US, stream=stream + 100, **fields)

    def run(self, called, start, end, name="k", stream=7, device=0, **fields):
        link = 0 if called is None else self.api(called, "cuLaunchKernel", stream=stream, **fields)
        place = {"stream": stream, "device": device}
        self.kernel(start * US, (end - start) * US, name, correlation=link, **place)

    def copy(self, called, start, end, took=5, stream=7, **fields):
        link = self.api(called, "cuMemcpyAsync", took, stream, category=COPY)
        fields |= {"direction": TO_HOST, "stream": stream, "correlation": link}
        self.timed("transfer", start * US, (end - start) * US, **fields)

    def sync(self, called, returned, name="cuCtxSynchronize", **fields):
        self.api(called, name, returned - called, **{"category": SYNC, "correlation": 0, **fields})

    def wait(self, time, stream, on_stream):
        self.add("wait", time_ns=START + time * US, stream=stream, on_stream=on_stream)

    def event(self, time, flags, stream, event=0xE0, **fields):
        name = "cuEventRecord" if flags & RECORDS_EVENT else "cuStreamWaitEvent"
        fields |= {"category": 0, "correlation": 0, "flags": flags, "amount": event}
        self.api(time, name, 0, stream, **fields)

    def steps(self, *edges, first=0, **fields):
        for index, start in enumerate(edges[:-1]):
            self.step(first + index, start * US, (edges[index + 1] - start) * US, True, **fields)

    def done(self):
        return self.end(1000 * SECOND).write().path

    def breakdown(self, *arguments):
        return breakdown(self.done(), *arguments)


def parts(spent):
    return [spent[f"{part}_ns"] / US for part in PARTS]


def causes(spent):
    return {cause: time / US for cause in CAUSES if (time := spent[f"idle_{cause}_ns"])}


def path_of(answer):
    return {row["name"]: row["path_ns"] / US for row in answer["path"] if row["path_ns"]}


def breakdown(path, *arguments, **options):
    """The answer, once all of it is seen to add up."""
    answer = ask("breakdown", path, *arguments, **options)
    everything, in_steps = answer["all"], answer["in_steps"]
    whole = [step for step in answer["steps"] if step["whole"]]
    for spent in (everything, in_steps, *answer["steps"], *answer["devices"]):
        if spent["total_ns"] is not None:
            assert sum(spent[f"{part}_ns"] for part in PARTS) == spent["total_ns"]
            assert sum(spent[f"idle_{cause}_ns"] for cause in CAUSES) == spent["idle_ns"]
    for key in (f"{part}_ns" for part in PARTS):
        assert sum(device[key] for device in answer["devices"]) == (everything[key] or 0)
        assert sum(step[key] for step in whole) == (in_steps[key] or 0)
    assert in_steps["count"] == len(whole)
    blamed = sum(blocker["idle_ns"] or 0 for blocker in answer["blockers"])
    assert blamed == (everything["idle_blocking_call_ns"] or 0)
    if in_steps["count"] == in_steps["path_count"] > 0:
        assert sum(in_steps["path_ns"].values()) == in_steps["total_ns"]
    return answer
