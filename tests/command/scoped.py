"""Made-up traces with scopes and phases, and the tree's rows by their paths."""

from tests.command.cli import ask
from tests.command.traces import MS, US, Trace

NVTX, LABEL, OPERATOR, AUTOGRAD, MODULE, MODULE_BACKWARD = range(6)
PUSHED, STARTED, MARK = range(3)
FORWARD, BACKWARD, OPTIMIZER = 1, 2, 3
MAIN, ENGINE = 7, 8
MATRICES = "float32[4, 128], float32[128, 64], -"


class Scoped(Trace):
    def scope(self, start, end, label, kind=NVTX, thread=MAIN, detail=0, **fields):
        named = {"text": label} if kind in (NVTX, LABEL) else {"name": self.name(label)}
        fields |= {"scope": kind, "thread": thread, "detail": self.name(detail)}
        self.timed("range", start, end - start, **named, **fields)

    def work(self, called, start, duration, name="k", thread=MAIN, stack=0, **fields):
        link = self.call(called, thread=thread, stack=stack)
        self.kernel(start, duration, name, correlation=link, **fields)

    def phase(self, start, end, phase):
        self.timed("phase", start, end - start, phase=phase)


def opened(folder, **options):
    trace = Scoped(folder, **options)
    trace.window(0, 1000 * MS)
    return trace


def train_step(trace, number, evaluates):
    """Times are in microseconds from the step's start. The GPU runs two steps behind."""

    def at(*times):
        return [number * MS + time * US for time in times]

    trace.step(number, number * MS, MS, traced=True, phase_source=2)
    trace.phase(*at(100, 400), FORWARD)
    trace.phase(*at(400, 800), BACKWARD)
    trace.phase(*at(800, 900), OPTIMIZER)
    trace.transfer(*at(10, 2010), 20 * US, 400_000)
    for layer, start in enumerate([110, 250]):
        trace.work(*at(start + 20, 2000 + start), 30 * US, "gemm")
        trace.work(*at(start + 30, 2040 + start), 10 * US, "bias")
        trace.scope(*at(start + 10, start + 60), "aten::addmm", OPERATOR, detail=MATRICES, depth=1)
        trace.scope(*at(start + 10, start + 60), "aten::linear", OPERATOR)
        trace.scope(*at(start, start + 100), f"layers.{layer}", MODULE, detail="Linear", depth=1)
    trace.scope(*at(100, 400), "Net", MODULE, detail="Net")
    trace.work(*at(520, 2500), 70 * US, "gemm", thread=ENGINE)
    trace.scope(*at(500, 600), "AddmmBackward0", AUTOGRAD, ENGINE, sequence=number + 1)
    trace.scope(*at(500, 600), "layers.1", MODULE_BACKWARD, ENGINE, "Linear", depth=1)
    trace.scope(*at(500, 700), "Net", MODULE_BACKWARD, ENGINE, "Net")
    trace.scope(*at(400, 800), "gradients", LABEL)
    trace.work(*at(810, 2800), 5 * US, "adam")
    if evaluates:
        trace.work(*at(920, 2900), 40 * US, "gemm")
        trace.scope(*at(910, 990), "evaluate")
    trace.flush()


def scoped_training(folder, **options):
    """Four traced steps, of which the last also evaluates."""
    trace = opened(folder, **options)
    for number in range(4):
        train_step(trace, number, evaluates=number == 3)
    return trace.end().write()


def tree(path, *arguments, **options):
    rows = ask("tree", path, *arguments, **options)["scopes"]
    names = {None: ()}
    for row in rows:
        names[row["id"]] = (*names[row["parent"]], row["name"])
    assert len(set(names.values())) == len(names)
    return {"/".join(names[row["id"]]): row for row in rows}


def column(rows, key):
    return {path: row[key] for path, row in rows.items()}
