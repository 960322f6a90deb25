"""Made-up jobs that play out on a host and a GPU, so that their waits and idle times are right."""

from tests.command.cli import ask
from tests.command.scoped import Scoped
from tests.command.traces import COPY, GRAPH_LAUNCH, MS, START, SYNC, TO_DEVICE, TRACED, US

ALLOCATE, FREE, CAPTURE = 6, 7, 8
PAGEABLE = 4
WIDE = {"grid_x": 1024, "grid_y": 1, "grid_z": 1}
TENSOR_PRODUCT, PLAIN_PRODUCT = "nvjet_tst_128x256", "ampere_sgemm_128x64_nn"


class Loop(Scoped):
    """A step that is not traced takes its time, and leaves only its own record."""

    def __init__(self, folder, **options):
        super().__init__(folder, **options)
        self.now, self.free, self.starts = MS, {7: 0}, []
        self.traced, self.launches, self.waited = False, 0, 0

    def think(self, time, label=None):
        if label and self.traced:
            self.scope(self.now, self.now + time, label)
        self.now += time

    def enter(self, api, time, **fields):
        link = self.call(self.now, api, time, **fields) if self.traced else 0
        self.now += time
        return link

    def queue(self, time, stream=7):
        start = max(self.now, self.free.get(stream, 0))
        self.free[stream] = start + time
        return start

    def run(self, time, name=TENSOR_PRODUCT, cost=5 * US, stream=7, nodes=1, **fields):
        graph = {"category": GRAPH_LAUNCH} if nodes > 1 else {}
        link = self.enter("cudaLaunchKernel", cost, **graph)
        self.launches += 1
        for _ in range(nodes):
            start = self.queue(time, stream)
            if self.traced:
                self.kernel(start, time, name, correlation=link, stream=stream, **WIDE | fields)

    def wait(self, api="cudaDeviceSynchronize", category=SYNC, ahead=0):
        time = max(*self.free.values(), self.now + ahead) - ahead - self.now + US
        self.enter(api, time, category=category)
        self.waited += time * (category == SYNC)

    def copy(self, size, direction=TO_DEVICE, pageable=False, stream=7):
        time = size // 10 + US
        start = self.queue(time, stream)
        link = self.enter(
            "cudaMemcpyAsync", start + time - self.now if pageable else US, category=COPY
        )
        if self.traced:
            fields = {"bytes": size, "direction": direction, "flags": PAGEABLE * pageable}
            self.timed("transfer", start, time, correlation=link, stream=stream, **fields)

    def play(self, body, steps=16, traced=lambda number: True):
        """`body` may return more fields for its step."""
        opened, windows = None, 0
        for number in range(steps):
            start, self.launches, self.waited = self.now, 0, 0
            self.traced = traced(number)
            opened = opened or (start if self.traced else None)
            self.starts.append(START + start)
            fields = {"launches": 0, "flags": 0} | (body(self, number) or {})
            fields["launches"] += self.launches
            fields["flags"] |= TRACED * self.traced
            self.step(number, start, self.now - start, sync_ns=self.waited, **fields)
            if opened and (number + 1 == steps or not traced(number + 1)):
                self.window(opened, self.now, number=windows)
                opened, windows = None, windows + 1
        return self.end(max(self.now, *self.free.values()) + MS).write()


def never(number):
    return False


def findings(path, *arguments):
    return ask("findings", path, *arguments)["findings"]


def ids(path, *arguments):
    return [finding["id"] for finding in findings(path, *arguments)]
