"""Steps with nothing to go by but the order of launches."""

import random

import pytest

from tests.detector.streams import (
    ARGMAX,
    AT_EXIT,
    FILL,
    GRAPH,
    LAUNCH,
    MS,
    RANGE,
    STAGE,
    SYNC,
    UPLOAD,
    Job,
    native,
)


def repeat(job, count, work):
    for _ in range(count):
        with job.step():
            work()
    return job


@pytest.mark.parametrize("layers", [1, 2, 12, 80])
@pytest.mark.parametrize("call_ns", [5000, MS], ids=["fast", "slow"])
def test_the_step_is_not_a_layer(layers, call_ns):
    job = Job(call_ns)
    job.load()
    repeat(job, 30, lambda: job.infer(layers=layers)).check("recurrence")


@pytest.mark.parametrize("layers", [2, 12])
@pytest.mark.parametrize("steps", [30, 400])
def test_a_loop_need_not_talk_to_the_host(layers, steps):
    job = Job()
    job.load()
    repeat(job, steps, lambda: job.forward(layers)).check("recurrence")


def test_the_step_is_not_an_epoch():
    job = Job()
    for _ in range(12):
        repeat(job, 6, job.infer)
        with job.step():
            job.infer()
    job.check("recurrence")


@pytest.mark.parametrize("every", [1, 5, 10, 100])
@pytest.mark.parametrize("kernels", [["spmv", "dot", "axpy", "dot", "xpay"], ["left", "right"]])
def test_a_solver_may_check_its_result_now_and_then(every, kernels):
    job = Job()
    job.launch("initialise", "dot")
    for step in range(1, 601):
        with job.step():
            job.launch(*kernels)
            if step % every == 0:
                job.launch("residual")
                job.read()
    job.check("recurrence")


def test_a_solver_may_read_twice_a_step():
    job = Job()
    job.launch("initialise", "dot")
    job.read()

    def iterate():
        job.launch("spmv", "dot")
        job.read()
        job.launch("axpy", "axpy", "dot")
        job.read()
        job.launch("xpay")

    repeat(job, 50, iterate).check("recurrence")


def test_inner_sweeps_are_part_of_a_time_step():
    job = Job()

    def advance():
        job.launch("advect", "divergence", *["red", "black"] * 10, "project")
        job.event(SYNC)

    repeat(job, 40, advance).check("recurrence")


@pytest.mark.parametrize("order", ["in-turn", "one-by-one", "random"])
@pytest.mark.parametrize("threads", [2, 8])
@pytest.mark.parametrize("wait", [Job.read, lambda job: job.event(SYNC)], ids=["read", "sync"])
@pytest.mark.parametrize("turns", [12, 250])
def test_turns_that_threads_share_out_are_part_of_one_step(turns, wait, threads, order):
    job, chance = Job(), random.Random(3)
    workers = [*range(2, 2 + threads)] * turns
    for _ in range(30):
        if order == "one-by-one":
            workers.sort()
        elif order == "random":
            chance.shuffle(workers)
        with job.step():
            for worker in workers:
                job.launch("stencil", thread=worker)
            wait(job)
    job.check("recurrence")


@pytest.mark.parametrize("order", ["in-turn", "one-by-one"])
@pytest.mark.parametrize("turns", [12, 500])
def test_each_round_may_have_new_threads(turns, order):
    job = Job()
    for first in range(2, 600, 4):
        workers = [*range(first, first + 4)] * turns
        with job.step():
            for worker in sorted(workers) if order == "one-by-one" else workers:
                job.launch("stencil", thread=worker)
            job.event(SYNC)
    job.check("recurrence")


@pytest.mark.parametrize(
    ("kernels", "waits"), [("aab", False), ("abaac", False), ("bbaca", True), ("aabb", False)]
)
def test_a_loop_may_start_with_a_kernel_that_it_launches_twice_in_a_row(kernels, waits):
    job = Job()
    for _ in range(200):
        with job.step():
            job.launch(*(f"gemm_{name}" if name == "a" else name for name in kernels))
            if waits:
                job.event(SYNC)
    job.check("recurrence")


def generate_eagerly(job, first):
    scoring = [native(f"score_{number}") for number in range(6)]
    stopping = [native(f"stop_{number}") for number in range(9)]
    if first:
        job.upload()
        job.launch(*stopping[5:], scoring[1])
        job.read()
    job.forward(layers=8)
    job.launch(*scoring, ARGMAX, *stopping)
    job.read()


def generate_by_graph(job, first):
    if first:
        job.forward(layers=8)
        job.launch(FILL, FILL)
        job.capture()
        job.forward(layers=8)
    else:
        job.launch(FILL)
        job.event(GRAPH, "1")
    job.launch(ARGMAX)
    job.read()


@pytest.mark.parametrize(
    ("generate", "calls_a_step"), [(generate_eagerly, 68), (generate_by_graph, 5)]
)
def test_generation_is_cut_after_its_read_wherever_the_job_stalls(generate, calls_a_step):
    wrong = []
    for calls in range(calls_a_step):
        job = Job()
        for token in range(30):
            if token == 9:
                job.stall_after(calls, ms=700)
            with job.step():
                generate(job, first=token == 0)
        # The step that stalls may be told before its read is over.
        if [step.end for step in job.detect()[10:]] != [truth.end for truth in job.truth[10:]]:
            wrong.append(calls)
    assert wrong == []


@pytest.mark.parametrize("reads_every", [1000, 10**6], ids=["seldom", "never"])
def test_a_loop_that_samples_need_not_read(reads_every):
    job = Job()
    for turn in range(1, 40_001):
        with job.step():
            job.launch(native("distance"), ARGMAX, native("index"), native("add"))
            if turn % reads_every == 0:
                job.read()
    assert job.check("recurrence")[0].told_at < 6000 * MS


@pytest.mark.parametrize("other", [4, 257, 65537])
def test_a_thread_is_not_taken_for_one_whose_id_ends_alike(other):
    job = Job()
    for step in range(200):
        with job.step():
            for worker in [2, other if step % 9 == 8 else 3] * 12:
                job.launch("stencil", thread=worker)
            job.event(SYNC)
    job.check("recurrence")


@pytest.mark.parametrize("rounds_before", [1, 3])
def test_threads_that_pause_after_their_first_rounds_are_given_time(rounds_before):
    job = Job(5000)
    for number in range(20):
        with job.step():
            for worker in [2, 3, 4] * 200:
                job.launch("stencil", thread=worker)
            job.event(SYNC)
        if number + 1 == rounds_before:
            job.pause(2000)
    job.check("recurrence")


def test_threads_that_nothing_joins_have_their_steps_after_five_seconds():
    job = Job(MS)
    for worker in [2, 3] * 4000:
        with job.step():
            job.launch("stencil", thread=worker)
    assert job.check("recurrence")[0].told_at < 6000 * MS


@pytest.mark.parametrize("kernels", [["stencil"], ["left", "right"]])
def test_a_loop_that_moves_to_a_worker_after_its_warm_up_is_told_no_later(kernels):
    job = Job(MS)
    for step in range(3000):
        with job.step():
            job.launch(*kernels, thread=1 + (step > 2))
    assert job.check("recurrence")[0].told_at < 1500 * MS


def test_a_pool_may_run_each_turn_on_any_of_its_threads():
    job, chance = Job(), random.Random(4)
    for step in range(3000):
        with job.step():
            job.launch("left", "right", thread=chance.randrange(2, 6))
            if step % 100 == 99:
                job.read()
    job.check("recurrence")


@pytest.mark.parametrize("shapes", ["random", "in-turn"])
def test_shapes_and_kernel_variants_may_change(shapes):
    job, chance = Job(), random.Random(1)
    job.load()
    for step in range(200):
        variant = chance.randrange(3) if shapes == "random" else step % 3
        with job.step():
            job.infer(tokens=32 << variant, variant=variant)
    job.check("recurrence")


def test_a_loader_thread_copies_at_any_time():
    job, chance = Job(), random.Random(2)
    repeat(job, 100, job.infer)
    for place in sorted(chance.sample(range(len(job.lines)), 200), reverse=True):
        job.lines.insert(place, f"{UPLOAD} {job.lines[place].split()[1]} 0 4096 9\n")
    job.check("recurrence")


def test_autotuning_is_in_no_step():
    job = Job(200_000)
    for candidate in range(5):
        job.launch(*[FILL, f"triton_tem_fused_mm_{candidate}"] * 1000, blocks=25_600)
        job.event(SYNC)
    job.pause(2000)
    for _ in range(500):
        job.launch("gemm_fusion", "RedzoneAllocatorKernel")
        job.read()
    job.pause(2000)
    repeat(job, 20, job.infer).check("recurrence")


def test_an_unnamed_optimizer_s_evaluation_is_in_no_step():
    job = Job()
    for _ in range(4):
        repeat(job, 10, lambda: job.train(update=[native("sub")] * 9))
        for _ in range(3):
            job.infer()
    job.check("recurrence")


def test_programs_named_as_steps_outrank_others():
    job = Job()

    def run(name, graph):
        job.upload()
        job.launch("loop_slice_fusion")
        job.event(RANGE, "XlaModule:#hlo_module=jit_dynamic_slice,program_id=1#", span=1)
        job.event(GRAPH, graph)
        job.event(RANGE, f"XlaModule:#hlo_module=jit_{name},program_id={graph}#", span=1)

    for _ in range(4):
        repeat(job, 10, lambda: run("train_step", 2))
        for _ in range(3):
            run("eval_step", 3)
    job.check("graph")


def test_each_replay_is_a_step_however_seldom_the_host_waits():
    job = Job()
    job.capture()
    for _ in range(6):
        repeat(job, 10, lambda: job.event(GRAPH, 5))
        job.event(SYNC)
    job.check("graph")


def test_several_graphs_make_one_step():
    job = Job()

    def replay():
        for graph in range(1, 7):
            job.event(GRAPH, graph)
            job.launch("paged_attention")
        job.read()

    repeat(job, 30, replay).check("graph")


def test_a_new_loop_goes_on_with_the_numbers():
    job = Job(MS)
    repeat(job, 400, lambda: (job.launch("a", "b", "c"), job.read()))
    repeat(job, 400, lambda: (job.launch("x", "y"), job.read()))
    job.check("recurrence")


def test_once_found_steps_are_told_promptly():
    job = Job(MS)
    repeat(job, 120, job.infer)
    job.pause(200)
    steps = job.check("recurrence")
    assert all(steps[i].told_at <= job.truth[i + 1].end for i in range(60, 119))
    assert steps[-1].told_at != AT_EXIT


@pytest.mark.parametrize("what", ["loading", "one-pass", "unique", "nothing"])
def test_no_loop_gives_no_step(what):
    job = Job(MS)
    if what == "loading":
        job.load(3000)
    elif what == "one-pass":
        job.launch(*["fmha_forward", "gemm_a", "gemm_b", *[native(n) for n in range(20)]] * 32)
    elif what == "unique":
        job.launch(*[f"kernel_{number}" for number in range(20_000)])
    job.pause(1000)
    assert job.detect() == []


@pytest.mark.parametrize("seed", range(12))
def test_any_stream_gives_steps_in_order_that_do_not_overlap(seed):
    job, chance = Job(200_000), random.Random(seed)
    names = ["a", "gemm", "sgd", "bwd", FILL, ARGMAX, "redzone", "step", "prefill", "decode"]
    names = chance.sample(names, 5)
    kinds = [LAUNCH] * 12 + [*range(10), STAGE]
    for _ in range(40):
        loop = [(chance.choice(kinds), chance.choice(names)) for _ in range(chance.randint(1, 12))]
        for kind, name in loop * chance.choice([1, 3, 40, 400]):
            if chance.random() > 0.02:
                job.event(
                    kind, name, chance.randrange(9), chance.choice([0, 5, MS]), chance.randrange(2)
                )
        job.pause(chance.choice([0, 0, 600, 6000]))
    steps = job.detect()
    assert [step.number for step in steps] == list(range(len(steps)))
    times = [time for step in steps for time in (step.start, step.end)]
    assert times == sorted(times)
    assert sum(step.launches for step in steps) <= job.launched


def test_an_unnamed_optimizer_may_accumulate():
    job = Job(MS)
    repeat(job, 60, lambda: job.train(update=[native("sub")] * 9, parts=4)).check("recurrence")


@pytest.mark.parametrize(("steps", "every"), [(5, 99), (30, 10), (24, 8), (40, 10)])
@pytest.mark.parametrize("kernels", [["stencil"], ["pressure", "velocity"]])
def test_a_brief_job_has_its_steps_at_its_end(steps, every, kernels):
    job = Job()
    job.launch("initialise")
    for step in range(1, steps + 1):
        with job.step():
            job.launch(*kernels)
            if step % every == 0:
                job.launch("energy")
                job.read()
    job.check("recurrence")
