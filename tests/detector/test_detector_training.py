"""Steps by optimizer kernels, ranges, the API and explicit rules."""

import pytest

from tests.detector.streams import (
    ADAM,
    AT_EXIT,
    EDGE,
    FILL,
    GRAPH,
    MEMORY,
    MS,
    RANGE,
    SOURCES,
    SYNC,
    Job,
    foreach,
    native,
)


def trained(steps, job=None, **how):
    job = job or Job()
    for _ in range(steps):
        with job.step():
            job.train(**how)
    return job


@pytest.mark.parametrize(
    "update",
    [
        ADAM,
        [foreach("BinaryOpListAlphaFunctor<float>, std::plus<float>")],
        [foreach("FusedAdamMathFunctor<float>")] * 3,
        ["void multi_tensor_apply_kernel<TensorListMetadata<4>, AdamFunctor<float>>"],
        ["_Z34kOptimizerStatic8bit2StateBlockwiseIfLi0ELi256ELi1EEvPT_"] * 20,
        [native("lerp"), native("sqrt"), native("addcdiv_cuda_kernel")] * 50,
        [*["gemm_newton"] * 30, *ADAM] * 3,
    ],
    ids=["foreach", "sgd", "fused", "apex", "bitsandbytes", "one-by-one", "with-products"],
)
def test_a_burst_of_optimizer_kernels_ends_one_step(update):
    job = Job()
    job.load()
    trained(12, job, update=update).check("optimizer")


def test_clipping_zeroing_and_copying_end_no_step():
    job = Job()
    for _ in range(10):
        with job.step():
            for _ in range(3):
                job.upload()
                job.launch(foreach("CopyFunctor<float>"), foreach("ZeroFunctor<float>"))
                job.forward()
                job.backward()
                job.launch(foreach("LpNormFunctor<float>"), "fast_hadamard_transform")
                job.launch(foreach("BinaryOpScalarTensorFunctor<float>, std::multiplies<float>"))
            job.launch(*ADAM)
    job.check("optimizer")


@pytest.mark.parametrize(("parts", "call_ns"), [(4, 50_000), (64, MS)])
def test_accumulation_gives_one_step_an_update_however_long_it_takes(parts, call_ns):
    job = Job(call_ns)
    job.load()
    trained(5, job, parts=parts).check("optimizer")


def test_a_step_may_be_longer_than_the_history():
    job = Job(1000)
    for _ in range(2):
        with job.step():
            job.train(parts=1)
    for _ in range(2):
        with job.step():
            job.train(parts=6000)
    job.check("optimizer")


def test_evaluation_before_between_and_after_is_in_no_step():
    job = Job()
    for batches in (2, 5, 1500):
        for _ in range(batches):
            job.infer()
        trained(6, job)
    for _ in range(1500):
        job.infer()
    job.check("optimizer")


def test_the_first_update_may_initialise_state():
    job = Job()
    job.load()
    trained(1, job, update=[FILL] * 80 + ADAM)
    trained(6, job).check("optimizer")


def test_a_skipped_update_is_still_a_step():
    job = Job()
    for step in range(12):
        trained(
            1, job, update=([] if step in (0, 1, 7) else ADAM) + ["amp_update_scale_cuda_kernel"]
        )
    job.check("optimizer")


def test_steps_go_on_when_the_whole_step_moves_into_a_graph():
    job = trained(3)
    job.capture()
    for _ in range(30):
        with job.step():
            job.upload()
            job.event(GRAPH, 7)
            job.read()
    assert job.check("graph")[2].source == "optimizer"


def test_steps_are_told_within_the_next_and_the_last_when_idle():
    job = trained(20)
    job.pause(200)
    steps = job.check("optimizer")
    assert all(steps[i].told_at <= job.truth[i + 2].end for i in range(3, 18))
    assert steps[-1].told_at != AT_EXIT


def test_a_long_wait_for_the_loss_stays_in_its_step():
    job = Job()
    for _ in range(8):
        with job.step():
            job.forward()
            job.backward()
            job.launch(*ADAM)
            job.pause(800)
            job.event(SYNC, span=800 * MS)
    assert [step.sync for step in job.check("optimizer")] == [800 * MS] * 8


@pytest.mark.parametrize("label", ["step", "Iteration {}", "train_step", "ProfilerStep#{}"])
def test_step_ranges_outrank_the_optimizer(label):
    job = Job()
    job.load()
    for step in range(8):
        with job.step(), job.range(label.format(step)):
            job.train()
            job.train()
        job.infer()
    job.check("nvtx")


@pytest.mark.parametrize(
    "label",
    ["layer 3", "ncclAllReduce", "cub::DeviceScan", "Thunk:#hlo_op=step#", "eval_step", "stepper"],
)
def test_other_ranges_are_no_steps(label):
    job = Job()
    for _ in range(8):
        with job.step():
            with job.range(label):
                job.forward()
            job.train()
    job.check("optimizer")


def test_a_step_range_around_just_the_update_is_passed_over():
    job = Job()
    for _ in range(8):
        with job.step():
            job.forward()
            job.backward()
            with job.range("step"):
                job.launch(*ADAM)
    job.check("optimizer")


def test_the_optimizer_takes_over_when_ranges_stop():
    job = trained(6)
    for step in range(3):
        with job.step(), job.range(f"ProfilerStep#{step}"):
            job.train()
    assert trained(10, job).check("optimizer")[7].source == "nvtx"


def test_marks_end_steps():
    job = Job()
    for _ in range(5):
        with job.step():
            job.launch("a", "b")
            job.event(RANGE, "step")
    job.check("nvtx")


@pytest.mark.parametrize(("rule", "source"), [("auto", "api"), ("sync", "sync")])
def test_edges_give_steps_that_touch_with_their_totals(rule, source):
    job = Job()
    for step in range(6):
        with job.step():
            job.event(MEMORY, amount=100 + step)
            job.train()
            job.train()
            job.event(MEMORY, amount=50)
            job.event(EDGE, SOURCES.index(source), step)
    steps = job.check(source, step_on=rule)
    assert [step.start for step in steps] == [1] + [step.end for step in steps[:-1]]
    assert [(s.sync, s.peak, s.told_at) for s in steps] == [
        (2020, 100 + i, s.end) for i, s in enumerate(steps)
    ]


def test_the_optimizer_rule_takes_nothing_else():
    job = Job()
    for _ in range(30):
        with job.range("step"):
            job.infer()
    assert job.detect(step_on="optimizer") == []


@pytest.mark.parametrize(("ranges", "first"), [(2, 0), (7, 7)])
def test_numbers_never_fall_when_the_api_takes_over(ranges, first):
    job = Job()
    for step in range(10):
        for _ in range(ranges):
            with job.range("step"):
                job.launch("work")
        job.event(EDGE, SOURCES.index("api"), step)
    assert [(s.number, s.source, s.launches) for s in job.detect()] == [
        (n, "api", ranges) if n >= first else (n, "nvtx", 1) for n in range(10)
    ]


@pytest.mark.parametrize("sizes", [(3, 9), (5, 5, 2), (4, 7, 1)])
def test_optimizers_that_take_turns_make_one_step(sizes):
    job = Job()
    job.load()
    for _ in range(12):
        with job.step():
            job.upload()
            for blocks in sizes:
                job.forward()
                job.backward()
                job.launch(*ADAM, blocks=blocks)
            job.read()
    job.check("optimizer")


def test_an_optimizer_may_gain_parameters():
    job = Job()
    for step in range(30):
        with job.step():
            job.forward()
            job.backward()
            job.launch(*ADAM, blocks=2 if step < 1 else 5 if step < 20 else 9)
    job.check("optimizer")


@pytest.mark.parametrize("kernels", [2, 40])
def test_a_library_s_search_for_its_best_kernels_is_in_no_step(kernels):
    job = Job(MS)
    for candidate in range(kernels):
        for _ in range(150):
            job.launch("nchwToNhwc", f"xmma_fprop_{candidate}")
            job.event(SYNC)
        job.pause(1000)
    trained(8, job).check("optimizer")
