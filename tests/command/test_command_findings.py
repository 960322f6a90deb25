"""`gpushim findings`: each rule on a job that sets it off, on its twin, and on look-alikes."""

import pytest

from tests.command import loop as made
from tests.command.allocator import Job, train
from tests.command.cli import ask, gpushim, rows, screen
from tests.command.loop import Loop, findings, ids, never
from tests.command.scoped import OPERATOR
from tests.command.traces import DECODE, MIB, MS, PREFILL, TO_HOST, US, Trace
from tests.paths import REPO

ALLOCATIONS_COUNTED = 32
RECORDED = REPO / "tests/detector/recorded"


def healthy(job, number, time=10 * MS):
    for _ in range(4):
        job.run(time // 4)
    job.wait(ahead=time // 2)


def launch_bound(job, number, mended):
    for _ in range(100):
        job.run(100 * US if mended else 6 * US, cost=50 * US)
    job.wait(ahead=5 * MS)


def host_work(job, number, mended):
    job.think(MS if mended else 20 * MS, "write metrics")
    job.run(10 * MS)
    job.run(MS)


def data_wait(job, number, mended):
    job.think(MS if mended else 20 * MS)
    job.copy(MIB)
    job.run(10 * MS)


def sync(job, number, mended):
    for _ in range(10):
        job.run(MS)
        if not mended:
            job.copy(4, TO_HOST, pageable=True)
        job.think(800 * US)
    job.wait(ahead=5 * MS)


def blocking_copies(job, number, mended):
    job.copy(50_000_000, pageable=not mended, stream=8 if mended else 7)
    healthy(job, number)


def allocation(job, number, mended):
    for _ in range(10):
        job.run(MS)
        if not mended:
            job.wait("cudaFree", made.FREE)
            job.enter("cudaMalloc", 500 * US, category=made.ALLOCATE)
    job.wait(ahead=5 * MS)


def exposed_communication(job, number, mended):
    job.run(5 * MS, "ncclDevKernel_AllReduce", stream=8 if mended else 7, grid_x=16)
    job.run(10 * MS)
    job.wait()


def exposed_copies(job, number, mended):
    job.copy(50_000_000, stream=8 if mended else 7)
    healthy(job, number)


def tiny_kernels(job, number, mended):
    job.run(2 * US, "add", nodes=2 if mended else 500)
    healthy(job, number, MS)


def no_tensor_cores(job, number, mended):
    job.run(30 * MS, made.TENSOR_PRODUCT if mended else made.PLAIN_PRODUCT)
    healthy(job, number)


def small_grids(job, number, mended):
    job.run(10 * MS, "scan", grid_x=132 if mended else 33)
    healthy(job, number)


def slow_steps(job, number, mended):
    job.think(50 * MS if number % 5 == 0 and not mended else 0)
    job.run(10 * MS)
    job.wait()


def drift(job, number, mended):
    healthy(job, number, 10 * MS + (0 if mended else number * 200 * US))


def recompilation(job, number, mended):
    shape = 0 if mended else number // 10
    job.think(200 * MS if shape and number % 10 == 0 else 0)
    job.run(10 * MS, "triton_poi_fused_add_0", grid_x=1024 + shape)
    job.wait()


def play(folder, body, mended=False, steps=16, traced=lambda number: True, **options):
    return Loop(folder, **options).play(lambda *turn: body(*turn, mended), steps, traced)


@pytest.mark.parametrize(
    ("body", "steps", "saving_ms", "seen_ms"),
    [
        (launch_bound, 16, 4.4 - 5 * 35 / 135, None),
        (host_work, 16, 9, 20),
        (data_wait, 16, 9.9, 20),
        (sync, 16, 8 - 8 * 35 / 135, 1),
        (blocking_copies, 16, 5, 10),
        (allocation, 16, 5, 1),
        (exposed_communication, 16, 5, 5),
        (exposed_copies, 16, 5, 5),
        (tiny_kernels, 16, 0.5, 0.002),
        (no_tensor_cores, 16, 20, 30),
        (small_grids, 16, 7.5, 10),
        (slow_steps, 63, 11 * 50 / 60, 60),
        (drift, 64, 48 * 0.2, 22.5),
        (recompilation, 43, 4 * 200 / 40, 210),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_fault_sets_off_its_rule_alone_and_its_twin_none(
    tmp_path, body, steps, saving_ms, seen_ms
):
    job = play(tmp_path / "faulty", body, steps=steps)
    (finding,) = findings(job.path)
    assert finding["id"] == body.__name__.replace("_", "-")
    assert finding["saving_ns"] == pytest.approx(saving_ms * MS, rel=0.03)
    share = 100 * finding["saving_ns"] / finding["step_ns"]
    assert finding["share_percent"] == pytest.approx(share, abs=0.001)
    seen = finding["seen"]
    assert 0 <= seen["start_ns"] - job.starts[seen["step"]] <= 2 * finding["step_ns"]
    assert not seen_ms or seen["duration_ns"] == pytest.approx(seen_ms * MS, rel=0.03)
    assert finding["title"] in screen("report", job.path)
    assert ids(play(tmp_path / "mended", body, True, steps).path) == []


def test_a_healthy_job_passes_every_rule(tmp_path):
    def body(job, number):
        healthy(job, number)
        return {"flags": ALLOCATIONS_COUNTED, "peak_bytes": MIB}

    path = Loop(tmp_path).play(body, 64).path
    answer = ask("findings", path)
    assert (answer["findings"], answer["not_judged"]) == ([], [])
    assert screen("report", path).endswith("Findings none: all 15 rules were tried")


@pytest.mark.parametrize("body", [slow_steps, drift])
def test_a_job_that_was_only_watched_is_judged_by_its_steps(tmp_path, body):
    path = play(tmp_path, body, steps=64, traced=never).path
    answer = ask("findings", path)
    (finding,) = answer["findings"]
    assert (finding["id"], finding["traced"]) == (body.__name__.replace("_", "-"), False)
    assert {"id": "sync", "reason": answer["not_judged"][0]["reason"]} in answer["not_judged"]
    assert "GPUSHIM_STEPS=10+10 traces some" in screen("findings", path)


@pytest.mark.parametrize(("calls", "expected"), [(10, ["allocation"]), (1, [])])
def test_allocations_that_were_only_counted_are_said_to_be_untimed(tmp_path, calls, expected):
    def body(job, number):
        healthy(job, number)
        return {"flags": ALLOCATIONS_COUNTED, "peak_bytes": MIB, "allocations": calls}

    found = findings(Loop(tmp_path).play(body, 30, never).path)
    assert [finding["id"] for finding in found] == expected
    assert all("not timed" in finding["explanation"] for finding in found)


@pytest.mark.parametrize("leaks", [True, False])
def test_a_leak_is_placed_at_its_line(tmp_path, leaks):
    job = Job(tmp_path)
    stack = job.stack(("train.py", 41, "step"))

    def each(step):
        block = job.make(MIB, stack)
        if not leaks:
            job.free(block)

    found = findings(train(job, 40, each=each).finish())
    expected = [("leak", 10_000 * MIB, None, "train.py:41 in step")] * leaks
    assert [
        (f["id"], f["saving_bytes"], f["saving_ns"], f["place"]["line"]) for f in found
    ] == expected


@pytest.mark.parametrize(("length", "expected"), [(100, []), (5, ["leak"])])
def test_the_cache_of_one_generation_is_no_leak(tmp_path, length, expected):
    def body(job, number):
        healthy(job, number)
        return {"stage": DECODE if number % length else PREFILL, "peak_bytes": (number + 1) * MIB}

    assert ids(Loop(tmp_path).play(body, 60, never).path) == expected


@pytest.mark.parametrize(
    "traced",
    [lambda n: n >= 100, lambda n: n < 100, lambda n: n % 5 == 0, lambda n: n % 20 < 5],
    ids=["late", "early", "single steps", "short windows"],
)
def test_traced_steps_are_never_held_against_untraced_ones(tmp_path, traced):
    """Tracing triples these steps, and each switch stops the job for longer still."""

    def body(job, number):
        job.think(100 * MS if traced(number) != traced(number - 1) else 0)
        job.run(30 * MS if job.traced else 10 * MS)
        job.wait()

    found = ids(Loop(tmp_path).play(body, 200, traced).path)
    assert not {"slow-steps", "drift", "recompilation"} & set(found)


@pytest.mark.parametrize(("bare_us", "traced_us"), [(30, 40.5), (3, 7.5)], ids=["python", "c"])
def test_idle_time_that_tracing_may_have_made_is_no_finding(tmp_path, bare_us, traced_us):
    def body(job, number):
        for _ in range(40):
            job.run(bare_us * US, cost=int(traced_us * US))

    assert ids(Loop(tmp_path).play(body).path) == []


def test_operators_are_allowed_more_of_the_hosts_time(tmp_path):
    def body(job, number, operators):
        for _ in range(40):
            start = job.now
            job.run(30 * US, cost=50 * US)
            if operators:
                job.scope(start, job.now, "aten::add", OPERATOR)

    assert ids(play(tmp_path / "light", body, False).path) == ["launch-bound"]
    assert ids(play(tmp_path / "full", body, True).path) == []


@pytest.mark.parametrize(("operators", "expected"), [(1, ["host-work"]), (1000, [])])
def test_a_pause_is_the_jobs_own_unless_it_is_full_of_operators(tmp_path, operators, expected):
    def body(job, number):
        for start in range(operators):
            job.scope(job.now + start * US, job.now + start * US + 500, "aten::add", OPERATOR)
        job.think(15 * MS)
        job.run(10 * MS)

    assert ids(Loop(tmp_path).play(body, 8).path) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("two_ranks", ["exposed-communication"]),
        ("ns_resolution", ["no-tensor-cores"]),
        ("h100_bert", ["launch-bound"]),
        ("cpu_only", []),
    ],
)
def test_other_profilers_traces_are_judged_too(name, expected):
    path = REPO.parent / "shared/traces/kineto" / name
    if not path.exists():
        pytest.skip("the public traces are not beside this tree")
    assert ids(path) == expected


def runs_ahead(job, number):
    job.run(10 * MS)
    job.run(MS // 10, made.PLAIN_PRODUCT)


def logs_every_fifth_step(job, number):
    job.run(10 * MS)
    if number % 5 == 0:
        job.wait()


def stalls_while_the_gpu_has_work(job, number):
    job.think(40 * MS if number % 5 == 0 else 0)
    job.run(10 * MS)
    job.wait(ahead=50 * MS)
    job.think(MS // 2)


def fills_the_queue(job, number):
    for _ in range(10):
        job.run(MS, cost=MS if number >= 100 else 5 * US)


def waits_once_a_step(job, number):
    job.run(10 * MS)
    job.copy(4, TO_HOST, pageable=True)


def saves_checkpoints(job, number):
    job.think(100 * MS if number % 20 == 19 else 0)
    waits_once_a_step(job, number)


def evaluates(job, number):
    for _ in range(10 if number % 5 == 0 else 1):
        waits_once_a_step(job, number)


def warms_up(job, number):
    job.think(1000 * MS if number < 3 else 0)
    job.run(MS, f"kernel{min(number, 3)}")
    healthy(job, number)


def fills_the_gpu_from_four_streams(job, number):
    for stream in range(7, 11):
        job.run(10 * MS, "scan", stream=stream, grid_x=33)
    job.wait()


def multiplies_vectors(job, number):
    job.run(10 * MS, "gemv2T_kernel")
    job.wait()


@pytest.mark.parametrize(
    "body",
    [
        runs_ahead,
        logs_every_fifth_step,
        stalls_while_the_gpu_has_work,
        fills_the_queue,
        waits_once_a_step,
        saves_checkpoints,
        evaluates,
        warms_up,
        fills_the_gpu_from_four_streams,
        multiplies_vectors,
    ],
)
def test_what_only_looks_like_a_fault_is_no_finding(tmp_path, body):
    assert ids(Loop(tmp_path).play(body, 200).path) == []


@pytest.mark.parametrize("sign", ["new_kernels", "captures", "compile_labels"])
def test_each_sign_of_compiling_is_counted(tmp_path, sign):
    def body(job, number):
        if number % 10 == 9:
            job.think(200 * MS, "graph compile" if sign == "compile_labels" else None)
            if sign == "captures":
                job.enter("cudaStreamBeginCapture", US, category=made.CAPTURE)
        job.run(10 * MS, f"k{(number + 1) // 10 * (sign == 'new_kernels')}")
        job.wait()

    (finding,) = findings(Loop(tmp_path).play(body, 40).path)
    counts = {key: value for key, value in finding["evidence"].items() if "with" in key and value}
    assert (finding["id"], counts) == ("recompilation", {f"steps_with_{sign}": 4})


def test_code_that_takes_any_shape_is_not_blamed_for_stalls(tmp_path):
    def body(job, number):
        job.think(50 * MS if number % 5 == 0 else 0)
        job.run(10 * MS, "triton_poi_fused_add_0", grid_x=1024 + number)
        job.wait()

    assert ids(Loop(tmp_path).play(body, 60).path) == ["slow-steps"]


def test_missing_kernels_do_not_look_like_idle_time(tmp_path):
    def body(job, number):
        job.run(MS)
        for _ in range(9):
            job.enter("cudaLaunchKernel", MS)

    answer = ask("findings", Loop(tmp_path).play(body).path)
    assert answer["findings"] == []
    assert "lack some or all of their GPU work" in answer["not_judged"][0]["reason"]


def many_faults(job, number, mended):
    job.think(40 * MS, "enumerate(DataLoader)#\x1b[31m" + "x" * 300)
    job.run(45 * MS, made.PLAIN_PRODUCT + "<" + "y" * 300 + ">")
    job.run(25 * MS, "ncclDevKernel_AllReduce")
    job.run(20 * MS, "scan", grid_x=1)
    job.run(10 * MS)
    job.wait()


def test_findings_are_ranked_and_the_report_shows_the_top(tmp_path):
    for rank in range(4):
        play(tmp_path, many_faults, rank=rank)
    found = findings(tmp_path)
    order = ["data-wait", "exposed-communication", "small-grids"]
    assert [finding["id"] for finding in found if finding["id"] in order] == order
    assert [f["saving_ns"] for f in found] == sorted((f["saving_ns"] for f in found), reverse=True)
    assert (len(found), found[0]["ranks"]) == (4, [0, 1, 2, 3])
    assert ask("report", tmp_path)["findings"] == found
    assert [row["id"] for row in rows("findings", tmp_path)] == [f["id"] for f in found]
    text = screen("report", tmp_path)
    assert [finding["title"] in text for finding in found] == [True, True, True, False]
    assert "the top 3 of 4" in text
    assert len(gpushim("report", tmp_path).stdout.splitlines()) <= 45
    assert all(finding["title"] in screen("findings", tmp_path) for finding in found)
    assert "3 other findings: --top all" in screen("findings", tmp_path, "--top", "1")


def test_a_fault_of_one_rank_names_it(tmp_path):
    for rank in range(3):
        job = play(tmp_path, host_work, mended=rank != 1, rank=rank)
    (finding,) = findings(tmp_path)
    assert (finding["ranks"], finding["place"]["label"]) == ([1], "write metrics")
    assert "(rank 1)" in screen("report", tmp_path)
    assert ids(job.path) == ids(tmp_path, "--ranks", "0,2") == []


def test_a_pause_is_placed_in_the_scope_that_held_it_and_not_in_the_next(tmp_path):
    def body(job, number):
        start = job.now
        host_work(job, number, True)
        job.think(30 * MS)
        job.run(MS)
        job.scope(job.now - 6 * US, job.now, "forward")
        job.scope(start, job.now, "batch")

    (finding,) = findings(Loop(tmp_path).play(body).path)
    assert (finding["id"], finding["place"]["label"]) == ("host-work", "batch")


def test_each_stage_is_judged_by_itself_and_filters_choose(tmp_path):
    def body(job, number):
        (launch_bound if number % 10 else no_tensor_cores)(job, number, False)
        job.wait()
        return {"stage": DECODE if number % 10 else PREFILL}

    path = Loop(tmp_path).play(body, 60).path
    assert sorted((finding["id"], finding["stage"]) for finding in findings(path)) == [
        ("launch-bound", "decode"),
        ("no-tensor-cores", "prefill"),
    ]
    assert ids(path, "--stage", "decode") == ids(path, "--steps", "11-19") == ["launch-bound"]


def test_three_traced_steps_clear_a_job_of_what_a_step_can_show(tmp_path):
    answer = ask("findings", Loop(tmp_path).play(healthy, 7).path)
    unjudged = [rule["id"] for rule in answer["not_judged"]]
    assert (answer["findings"], unjudged) == ([], ["slow-steps", "drift", "recompilation", "leak"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("trainer", ["launch-bound"]),
        ("inference", ["launch-bound"]),
        ("jax", ["data-wait"]),
        ("solver", []),
    ],
)
def test_jobs_that_were_recorded_on_a_real_gpu(name, expected):
    assert ids(RECORDED / name / "job.gpushim", "--detect") == expected


def test_a_gpu_that_others_were_using_clears_no_job():
    answer = ask("findings", RECORDED / "sgd-momentum/job.gpushim", "--detect")
    reasons = {rule["id"]: rule["reason"] for rule in answer["not_judged"]}
    assert "another process" in reasons["launch-bound"]


def test_a_trace_without_steps_is_not_called_healthy(tmp_path):
    path = Trace(tmp_path).end().write().path
    answer = ask("findings", path)
    assert (answer["findings"], len(answer["not_judged"]), rows("findings", path)) == ([], 15, [])
    assert "too little evidence for any rule" in screen("report", path)


def test_the_manual_has_every_rule(tmp_path):
    manual = (REPO / "docs/findings.md").read_text()
    rules = ask("findings", Trace(tmp_path).end().write().path)["not_judged"]
    assert [rule["id"] for rule in rules if f"| `{rule['id']}` |" not in manual] == []
