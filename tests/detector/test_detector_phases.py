"""Made-up PyTorch jobs that know the phase of each launch, and their own peaks of memory."""

import bisect
import random
from collections import namedtuple
from contextlib import contextmanager, nullcontext

import pytest

from tests.detector.streams import (
    ADAM,
    EDGE,
    FILL,
    GRAPH,
    LAUNCH,
    MEMORY,
    MS,
    Job,
    foreach,
    native,
)

TENSORS, HOST_TENSORS, PHASE = 12, 13, 14
THREAD, LOSS = -2, -3
MAIN, AUTOGRAD, LOADER = 1, 2, 3
PHASES = [None, "forward", "backward", "optimizer", "rest"]
CLIPPING = [foreach("LpNormFunctor"), native("clamp"), foreach("BinaryOpScalarTensorFunctor")]
ZEROING = foreach("ZeroFunctor")

Split = namedtuple(
    "Split", "start end source sizes peak reserved allocated host allocations times peaks cuts"
)


def split_of(row):
    return Split(
        *row[1:3],
        [None, "inferred", "told"][row[9]],
        [None, "framework", "cuda"][row[10]],
        *row[11:14],
        *(None if number < 0 else number for number in row[14:16]),
        dict(zip(PHASES[1:], row[16:24:2], strict=True)),
        dict(zip(PHASES[1:], row[17:24:2], strict=True)),
        list(zip(row[24::2], (PHASES[phase] for phase in row[25::2]), strict=True)),
    )


class Trainer(Job):
    """It marks its steps, so that a test decides what is in them."""

    def __init__(self, named=True, tells=()):
        super().__init__()
        self.tells, self.current, self.labels, self.steps = tells, "rest", [], []
        self.level, self.reserved, self.peaks, self.saved = 0, 0, {}, []
        self.event(THREAD, "pt_autograd_0" if named else "python", thread=AUTOGRAD)

    def event(self, kind, name="", amount=0, span=0, thread=MAIN):
        super().event(kind, name, amount, span, thread)
        if kind in (LAUNCH, GRAPH) and thread != LOADER:
            self.labels.append((self.now, self.current))

    def change(self, size, thread=MAIN):
        self.level += size
        self.reserved = max(self.reserved, -(-self.level // 4096) * 4096)
        self.event(TENSORS, amount=self.level, span=self.reserved, thread=thread)
        self.enter(self.current)

    def enter(self, phase):
        self.current = phase
        self.peaks[phase] = max(self.peaks.get(phase, 0), self.level)

    def operator(self, name, keeps=0, scratch=0, thread=MAIN):
        self.change(keeps + scratch, thread)
        self.launch(name, thread=thread)
        if scratch:
            self.change(-scratch, thread)

    @contextmanager
    def telling(self, phase, thread=MAIN):
        self.event(PHASE, PHASES.index(phase), amount=1, thread=thread)
        yield
        self.event(PHASE, PHASES.index(phase), amount=0, thread=thread)

    def scope(self, phase):
        return self.telling(phase) if phase in self.tells else nullcontext()

    def fetch(self, ms=20):
        self.enter("rest")
        self.now += ms * MS
        self.upload()

    def forward(self, layers=4):
        self.enter("forward")
        with self.scope("forward"):
            self.operator(native("indexSelect"), 64, 8)
            for _ in range(layers):
                self.operator("gemm_nn", 1000, 300)
                self.operator(native("gelu"), 1000, 10)
        self.operator(native("nll_loss_forward"), 4, 700)
        self.saved.append(64 + 2000 * layers + 4)

    def backward(self, layers=4, recomputes=False):
        self.enter("backward")
        with self.scope("backward"):
            self.operator(FILL, 512)
            for layer in range(layers):
                if recomputes:
                    self.operator("gemm_nn", 0, 2000, AUTOGRAD)
                self.operator(native("GeluBackward"), 0, 50, AUTOGRAD)
                self.operator("gemm_nt", 0, 900 + 5000 * (layer == layers // 2), AUTOGRAD)
            self.change(-512 - sum(self.saved), AUTOGRAD)
        self.saved = []

    def update(self, kernels=ADAM):
        self.enter("optimizer")
        with self.scope("optimizer"):
            for kernel in kernels:
                self.operator(kernel, 0, 3000)
        self.enter("rest")

    def passes(self, **options):
        self.fetch()
        self.forward()
        self.backward(**options)

    def train(self):
        self.passes()
        self.update()
        self.read()

    def end(self):
        self.event(EDGE, "1", amount=len(self.steps))
        self.steps.append(self.peaks)
        self.peaks = {}
        self.enter("rest")

    def run(self, step, count=3):
        for _ in range(count):
            step()
            self.end()
        return self.splits(step_on="api")

    def splits(self, **settings):
        return [split_of(row) for row in self.feed(**settings)]

    def check(self, splits, source="inferred"):
        """The phases tile each step, and each launch lies in its own."""
        assert [split.source for split in splits] == [source] * len(splits) != []
        for split in splits:
            starts = [start for start, _ in split.cuts]
            assert starts == sorted(starts) and starts[0] == split.start
            assert sum(split.times.values()) == split.end - split.start
            labels = [label for label in self.labels if split.start < label[0] < split.end]
            found = [(time, split.cuts[bisect.bisect(starts, time) - 1][1]) for time, _ in labels]
            assert found == labels


ALL = ("forward", "backward", "optimizer")


@pytest.mark.parametrize("tells", [(), ALL, ("backward",), ("forward", "optimizer")], ids=str)
def test_each_launch_and_peak_is_in_its_phase_and_the_wait_for_data_is_the_rest(tells):
    job = Trainer(tells=tells)
    job.change(100_000)
    splits = job.run(job.train)
    job.check(splits, "told" if tells else "inferred")
    assert [split.peaks for split in splits] == job.steps
    assert len(set(splits[-1].peaks.values())) == 4
    for split in splits:
        assert 20 * MS < split.times["rest"] < 21 * MS
        assert (split.sizes, split.allocated) == ("framework", 100_000)
        assert (split.peak, split.reserved) == (max(split.peaks.values()), job.reserved)


@pytest.mark.parametrize("named", [True, False])
def test_steps_that_are_found_late_are_split_too_with_or_without_names_of_threads(named):
    job = Trainer(named)
    job.load()
    for _ in range(12):
        job.train()
    splits = job.splits()
    assert len(splits) == 12
    job.check(splits)


@pytest.mark.parametrize("threads", [(LOADER, LOADER, LOADER), (MAIN, LOADER, MAIN)])
def test_nameless_threads_that_share_the_work_in_another_way_give_no_phases(threads):
    job = Trainer(named=False)

    def step():
        for name, thread in zip(["gemm_nn", "fmha_bwd", "fmha_bwd"], threads, strict=True):
            job.launch(name, thread=thread)
        job.update()

    assert [split.source for split in job.run(step)] == [None] * 3


def accumulation(job):
    for _ in range(5):
        job.passes()
        job.enter("rest")
        job.launch(native("add"))
        job.read()
    job.update()


def clipping_and_zeroing(job):
    job.launch(ZEROING)
    job.passes()
    job.update(CLIPPING + ADAM)
    job.launch(native("add"))


def checkpointing(job):
    job.passes(recomputes=True)
    job.update()


def two_optimizers(job):
    for _ in range(2):
        job.passes()
        job.update()


def loader_thread(job):
    for part in (job.fetch, job.forward, job.backward, job.update):
        job.upload(LOADER)
        job.launch(native("clamp"), "nvjpeg_decode", thread=LOADER)
        part()


def data_on_the_gpu(job):
    job.launch(ZEROING)
    job.now += 20 * MS
    job.forward()
    job.backward()
    job.update()


def graphs(job):
    job.fetch()
    job.enter("forward")
    job.event(GRAPH, "7")
    job.enter("backward")
    job.event(GRAPH, "8", thread=AUTOGRAD)
    job.update()


def two_batches_for_one_backward_pass(job):
    job.fetch()
    job.forward()
    job.passes()
    job.update()


def no_update(job):
    job.passes()


@pytest.mark.parametrize(
    "step, waits",
    [
        (accumulation, 5),
        (clipping_and_zeroing, 1),
        (checkpointing, 1),
        (two_optimizers, 2),
        (loader_thread, 1),
        (data_on_the_gpu, 1),
        (graphs, 1),
        (two_batches_for_one_backward_pass, 2),
        (no_update, 1),
    ],
)
def test_loops_of_other_shapes(step, waits):
    job = Trainer()
    splits = job.run(lambda: step(job))
    job.check(splits)
    assert {split.times["rest"] // (20 * MS) for split in splits} == {waits}


@pytest.mark.parametrize("after", ["forward", "backward"])
def test_waiting_for_the_loss_between_two_phases_is_the_rest(after):
    job = Trainer()

    def step():
        for name, part in ("forward", job.forward), ("backward", job.backward), ("", job.update):
            part()
            if name == after:
                job.now += 30 * MS
                job.read()

    splits = job.run(step)
    job.check(splits)
    assert all(split.times["rest"] > 30 * MS for split in splits)


def inference(job):
    job.fetch()
    job.forward()
    job.read()


def whole_step_in_a_graph(job):
    job.fetch()
    job.event(GRAPH, "7")


def backward_on_the_calling_thread(job):
    job.forward()
    job.launch(native("GeluBackward"), "gemm_nt")
    job.update()


def nameless_optimizer(job):
    job.passes()
    job.update([native("add")] * 6)


def evaluation_after_the_update(job):
    job.train()
    inference(job)


def matrix_products_before_the_update(job):
    job.passes()
    job.update(["gemm_nn", *ADAM])


def update_inside_backward(job):
    job.passes()
    job.launch(*ADAM, thread=AUTOGRAD)


def model_on_another_thread(job):
    job.launch("gemm_nn", thread=LOADER)
    job.train()


def capture(job):
    job.capture()
    job.train()


@pytest.mark.parametrize(
    "step",
    [
        inference,
        whole_step_in_a_graph,
        backward_on_the_calling_thread,
        nameless_optimizer,
        evaluation_after_the_update,
        matrix_products_before_the_update,
        update_inside_backward,
        model_on_another_thread,
        capture,
    ],
)
def test_what_cannot_be_inferred_is_unknown_but_keeps_the_peak_of_its_step(step):
    job = Trainer()
    job.change(1000)
    splits = job.run(lambda: step(job))
    assert [(split.source, split.cuts) for split in splits] == [(None, [])] * 3
    assert not any(any(split.times.values()) or any(split.peaks.values()) for split in splits)
    assert [split.peak for split in splits] == [max(peaks.values()) for peaks in job.steps]


@pytest.mark.parametrize("step", [nameless_optimizer, matrix_products_before_the_update])
def test_the_framework_can_tell_what_cannot_be_inferred(step):
    job = Trainer(tells=ALL)
    job.check(job.run(lambda: step(job)), "told")


def test_a_told_forward_pass_needs_no_backward_pass():
    job = Trainer(tells=ALL)

    def step():
        job.fetch()
        with job.telling("forward"):
            job.enter("forward")
            job.launch(native("indexSelect"), "gemm_nn")
        job.enter("rest")
        job.launch(native("argmax"))

    job.check(job.run(step), "told")


def test_passes_in_a_closure_are_not_the_optimizer_s_nor_are_a_data_set_s_modules_forward():
    job = Trainer(tells=("forward", "backward"))

    def step():
        with job.telling("forward"):
            job.now += 10 * MS
        job.fetch()
        with job.telling("optimizer"):
            job.forward()
            job.backward()
            job.update()

    splits = job.run(step)
    job.check(splits, "told")
    assert all(split.times["rest"] > 30 * MS for split in splits)


def test_a_found_step_ends_at_its_last_call_though_the_optimizer_is_told_to_go_on():
    job = Trainer(tells=ALL)
    for _ in range(8):
        job.passes()
        job.update()
    job.check(job.splits(), "told")


@pytest.mark.parametrize("cleans_up", [False, True])
@pytest.mark.parametrize("tells", [(), ALL], ids=str)
def test_what_a_found_step_frees_after_its_last_call_is_gone_at_its_end(tells, cleans_up):
    job = Trainer(tells=tells)
    for _ in range(8):
        job.change(100)
        job.passes()
        job.update()
    job.change(-800)
    if cleans_up:
        job.event(MEMORY, amount=0)
    splits = job.splits()
    assert [split.allocated for split in splits] == list(range(100, 900, 100))
    assert [split.peaks["rest"] for split in splits[1:]] == list(range(200, 900, 100))


def test_the_level_at_a_step_s_start_counts_and_the_host_s_is_that_at_its_end():
    job = Trainer()
    job.change(5000)
    job.end()
    job.change(-4000)
    for level in (900, 300):
        job.event(HOST_TENSORS, amount=level)
    job.end()
    job.event(HOST_TENSORS, amount=70)
    job.end()
    found = [(split.peak, split.allocated, split.host) for split in job.splits(step_on="api")]
    assert found == [(5000, 5000, None), (5000, 1000, 300), (1000, 1000, 70)]


def test_without_a_framework_the_sizes_are_cuda_s_and_only_rises_are_allocations():
    job = Trainer()
    for levels in ([100, 300, 200], [], [0, 50]):
        for level in levels:
            job.event(MEMORY, amount=level)
        job.end()
    assert [
        (split.sizes, split.peak, split.reserved, split.allocated, split.allocations)
        for split in job.splits(step_on="api")
    ] == [("cuda", 300, 300, 200, 2), ("cuda", 200, 200, 200, 0), ("cuda", 200, 200, 50, 1)]


def test_lost_levels_leave_peaks_unknown_until_a_step_starts_from_a_known_one():
    job = Trainer(tells=ALL)
    job.run(job.train, 1)
    job.event(LOSS, amount=1 << TENSORS, span=25 * MS)
    splits = job.run(job.train)
    job.check(splits, "told")
    assert [split.sizes for split in splits] == ["framework", None, None, "framework"]
    assert [split.peak for split in splits[1:3]] == [0, 0]
    assert splits[3].peaks == job.steps[3]


def test_lost_calls_leave_phases_unknown_and_a_lost_exit_does_not_last():
    job = Trainer(tells=ALL)
    job.event(PHASE, PHASES.index("backward"), amount=1)
    job.event(LOSS, amount=1 << PHASE, span=MS)
    splits = job.run(job.train)
    assert (splits[0].source, splits[0].allocations) == (None, None)
    job.check(splits[1:], "told")


def test_a_step_with_more_events_than_the_log_holds_is_still_exact():
    job = Trainer()

    def step():
        for _ in range(10):
            job.fetch()
            job.forward(3000)
            job.backward(3000)
        job.update()

    (split,) = job.run(step, 1)
    assert len(job.lines) > 1.3 * 2**18
    job.check([split])
    assert split.peaks == job.steps[0]


def test_a_step_that_the_log_cannot_reach_is_unknown_and_the_next_is_not():
    job = Trainer()
    for _ in range(2**17):
        job.read()
    splits = job.run(job.train, 2)
    assert [(s.source, s.sizes) for s in splits] == [(None, None), ("inferred", "framework")]


def test_any_stream_gives_phases_that_tile_their_steps_and_the_true_peaks():
    dice, job = random.Random(1), Trainer()
    kernels = ["gemm_nn", FILL, ADAM[1], native("add"), "fmha_bwd"]
    deeds = [
        lambda: job.launch(dice.choice(kernels)),
        lambda: job.event(LAUNCH, "gemm_nt", span=dice.randrange(MS), thread=AUTOGRAD),
        lambda: job.change(dice.randrange(-job.level, 999), dice.choice([MAIN, AUTOGRAD, LOADER])),
        lambda: job.fetch(dice.randrange(3)),
        job.read,
    ]
    for _ in range(3000):
        with job.telling(dice.choice(ALL)) if dice.randrange(3) == 0 else nullcontext():
            for deed in dice.choices(deeds, [4, 2, 4, 1, 1], k=dice.randrange(12)):
                deed()
        job.end()
    splits = job.splits(step_on="api")
    assert [split.peak for split in splits] == [max(p.values(), default=0) for p in job.steps]
    known = [split for split in splits if split.source]
    assert 500 < len(known) < 2500
    for split in known:
        starts = [start for start, _ in split.cuts]
        assert starts == sorted(starts) and split.start == starts[0] <= starts[-1] <= split.end
        assert sum(split.times.values()) == split.end - split.start
        assert max(split.peaks.values()) == split.peak
