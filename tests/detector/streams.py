"""Made-up jobs: streams of events that know their own steps, and the detector's answer to them."""

import os
import subprocess
from collections import namedtuple
from contextlib import contextmanager

from tests.paths import BUILD

LAUNCH, GRAPH, COPY, UPLOAD, DOWNLOAD, MEMSET, SYNC, CAPTURE, RANGE, MEMORY, EDGE, STAGE = range(12)
IDLE = -1
STAGES = [None, "prefill", "decode", "unknown"]
SOURCES = ["none", "api", "nvtx", "kernel", "optimizer", "graph", "sync", "recurrence"]
AT_EXIT = 2**64 - 1
MS = 1_000_000

Step = namedtuple("Step", "number start end launches sync peak stage source told_at")
Truth = namedtuple("Truth", "start end launches stage")


def native(name):
    return f"void at::native::vectorized_elementwise_kernel<4, at::native::{name}>"


def foreach(functor):
    return f"void at::native::multi_tensor_apply_kernel<TensorListMetadata<2>, {functor}>"


FILL = native("FillFunctor<float>")
ARGMAX = "void at::native::reduce_kernel<512, 1, ArgMaxOps<float>>"
ADAM = [
    foreach("TernaryOpScalarFunctor<float>, LerpFunctor"),
    foreach("PointwiseOpScalarFunctor<float>, std::multiplies<float>"),
    foreach("UnaryOpFunctor<float>, Sqrt"),
    foreach("PointwiseOpScalarListFunctor<float>, std::divides<float>"),
]


class Job:
    def __init__(self, call_ns=50_000):
        self.call_ns = call_ns
        self.now = 1000
        self.lines = []
        self.launched = 0
        self.truth = []
        self.stalls = {}

    def stall_after(self, calls, ms):
        self.stalls[len(self.lines) + calls] = ms

    def event(self, kind, name="", amount=0, span=0, thread=1):
        self.pause(self.stalls.pop(len(self.lines), 0))
        self.now += self.call_ns
        self.launched += kind in (LAUNCH, GRAPH)
        self.lines.append(f"{kind} {self.now} {span} {amount} {thread} {name}\n")

    def launch(self, *names, blocks=8, thread=1):
        for name in names:
            self.event(LAUNCH, name, blocks, thread=thread)

    def upload(self, thread=1):
        self.event(UPLOAD, amount=4096, thread=thread)
        self.event(SYNC, span=10, thread=thread)

    def read(self):
        self.event(DOWNLOAD, amount=4)
        self.event(SYNC, span=1000)

    def capture(self):
        self.event(CAPTURE)
        self.event(CAPTURE)

    def pause(self, ms):
        for _ in range(ms // 50):
            self.now += 50 * MS
            self.lines.append(f"{IDLE} {self.now} 0 0 0\n")

    @contextmanager
    def step(self, stage=None):
        start, launched = self.now, self.launched
        yield
        self.truth.append(Truth(start, self.now, self.launched - launched, stage))

    @contextmanager
    def range(self, label):
        self.now += 10
        start = self.now
        yield
        self.event(RANGE, label, span=self.now + self.call_ns - start)

    def load(self, tensors=40):
        for tensor in range(tensors):
            self.event(MEMORY, amount=tensor << 20)
            self.upload()
            self.launch(native("direct_copy_kernel_cuda"))

    def forward(self, layers=4, tokens=8, variant=0):
        self.launch(native("indexSelect"), blocks=tokens)
        for _ in range(layers):
            self.launch(native("layer_norm"), f"gemm_{variant}", "fmha_forward", blocks=tokens)
            self.launch(f"gemm_{variant}", native("gelu"), native("add"), blocks=tokens)
        self.launch(f"gemm_head_{variant}")

    def backward(self, layers=4):
        self.launch(native("nll_loss_forward"), FILL)
        for _ in range(layers):
            self.launch("gemm_nt", native("GeluBackward"), "gemm_tn", "fmha_bwd", thread=2)

    def train(self, update=ADAM, parts=1):
        for _ in range(parts):
            self.upload()
            self.forward()
            self.backward()
        self.launch(*update)
        self.read()

    def infer(self, **shape):
        self.upload()
        self.forward(**shape)
        self.launch(ARGMAX)
        self.read()

    def feed(self, **settings):
        variables = {f"GPUSHIM_{name.upper()}": value for name, value in settings.items()}
        done = subprocess.run(
            [BUILD / "asan/detector/feed"],
            input="".join(self.lines),
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return [[int(word) for word in line.split()] for line in done.stdout.splitlines()]

    def detect(self, **settings):
        rows = self.feed(**settings)
        return [Step(*row[:6], STAGES[row[6]], SOURCES[row[7]], row[8]) for row in rows]

    def check(self, source, **settings):
        """Each step has the right number, stage and launches, and lies where the job put it."""
        steps = self.detect(**settings)
        assert [(s.number, s.launches, s.stage) for s in steps] == [
            (number, t.launches, t.stage) for number, t in enumerate(self.truth)
        ]
        for step, truth in zip(steps, self.truth, strict=True):
            assert truth.start - self.call_ns < step.end <= truth.end + self.call_ns, step
        assert steps[-1].source == source
        return steps
