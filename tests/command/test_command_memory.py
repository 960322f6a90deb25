"""`gpushim memory`: peaks, and what made them up."""

import random

import pytest

from tests.command import allocator as a
from tests.command.allocator import ACTIVATION, GIB, MODEL, Job, held, memory, sizes, train
from tests.command.cli import PLAIN, ask, gpushim, refusal, report, rows, screen
from tests.command.test_command_names import ODD, spelled
from tests.command.test_command_nonsense import schema, wild_value
from tests.command.test_command_scale import within
from tests.command.traces import DEVICE_HOST, LEDGER, MIB, MS, SECOND, START, Each, Trace
from tests.paths import REPO

TABLES = ["role", "phase", "module", "line", "size", "stack", "step", "window", "reading", "leak"]


def test_allocated_reserved_and_used_are_kept_apart(tmp_path):
    job = train(Job(tmp_path), traced=[5])
    job.trace.sample(MS, GIB, used=3 * GIB)
    job.trace.sample(MS, 5 * MIB, device=DEVICE_HOST, used=90 * MIB)
    path, peak = job.finish(), 3 * MODEL + 3 * ACTIVATION
    rank = memory(path)
    for answer in (rank, rank["devices"][0], rank["windows"][0], rank["steady"]):
        assert (answer["peak_allocated_bytes"], answer["peak_reserved_bytes"]) == (peak, GIB)
    for answer in (rank, report(path)["memory"]):
        assert (answer["peak_allocated_bytes"], answer["peak_cuda_bytes"]) == (peak, GIB)
        assert (answer["peak_device_used_bytes"], answer["framework"]) == (3 * GIB, True)
        assert (answer["peak_pinned_bytes"], answer["peak_resident_bytes"]) == (5 * MIB, 90 * MIB)
    first = MODEL + 3 * ACTIVATION
    assert report(path, "--steps", "0")["memory"]["peak_allocated_bytes"] == first
    by_step = rows("memory", path, "--by", "step")
    assert [int(row["peak_allocated_bytes"]) for row in by_step] == [first] + [peak] * 11
    assert "GPU 0 of 80.0 GiB 96.0 MiB 1.00 GiB 1.00 GiB 3.00 GiB" in screen("memory", path)


@pytest.mark.parametrize("filters", [[], ["--steps", "7"]])
@pytest.mark.parametrize(
    ("options", "gradients"),
    [({}, 0), ({"moved_late": True}, 0), ({"set_to_none": False}, 1), ({"passes": 2}, 1)],
)
def test_roles_in_training(tmp_path, options, gradients, filters):
    peak = held(train(Job(tmp_path), traced=[7], **options).finish(), *filters)
    expected = {"parameters": MODEL, "optimizer state": 2 * MODEL, "activations": 3 * ACTIVATION}
    assert sizes(peak["by_role"]) == expected | ({"gradients": MODEL} if gradients else {})
    assert (peak["phase"], peak["roles_from"], peak["unlisted_bytes"]) == ("forward", "phases", 0)
    assert sizes(peak["by_module"])["layers.1"] == ACTIVATION


def test_workspaces_inputs_and_scratch_space_are_not_the_model(tmp_path):
    job = Job(tmp_path)
    weights = [job.make(size) for size in a.WEIGHTS]
    job.make(a.BATCH // 2)
    job.make(32 * MIB)
    states = []
    for step in job.steps(4):
        job.phase = a.BACKWARD
        if step == 0:
            job.make(32 * MIB)
        # The allocator leaves a small remainder with a large block.
        gradients = [job.make(w.size + (MIB // 2 if w.size > MIB else 0)) for w in weights]
        job.phase = a.OPTIMIZER
        states = states or [job.make(w.size) for w in weights]
        job.free(job.make(8 * MIB + step))
        job.phase = a.REST
        job.free(*gradients)
    assert sizes(held(job.finish())["by_role"]) == {
        "parameters": MODEL,
        "gradients": MODEL + MIB,
        "optimizer state": MODEL,
        "temporaries": 8 * MIB + 3,
        "other": 64 * MIB + a.BATCH // 2,
    }


@pytest.mark.parametrize("lt_workspace", [0, MIB])
def test_a_weight_of_one_mib_is_told_from_the_second_workspace(tmp_path, lt_workspace):
    job = Job(tmp_path)
    job.make(MIB)
    job.make(32 * MIB)
    if lt_workspace:
        job.make(lt_workspace)
    for step in job.steps(3):
        job.free(job.make(4 * MIB + step))
    roles = sizes(held(job.finish())["by_role"])
    assert (roles["parameters"], roles["other"]) == (MIB, 32 * MIB + lt_workspace)


@pytest.mark.parametrize("moved_late", [False, True])
def test_roles_halfway_through_the_first_backward_pass(tmp_path, moved_late):
    job = Job(tmp_path)
    # The job may count the first weight's segment to the step, and the weight itself not.
    job.step, job.phase = 0, a.REST
    job.make(2 * MIB, kind=a.PLAIN)
    job.step, job.phase = (0, a.FORWARD) if moved_late else (None, a.NONE)
    job.make(8 * MIB)
    job.step, job.phase = 0, a.FORWARD
    job.make(ACTIVATION)
    job.phase = a.BACKWARD
    job.make(8 * MIB)
    if not moved_late:
        job.make(ACTIVATION)
    expected = {"parameters": 8 * MIB, "gradients": 8 * MIB, "activations": ACTIVATION}
    scratch = {} if moved_late else {"temporaries": ACTIVATION}
    assert sizes(held(job.finish())["by_role"]) == expected | scratch


@pytest.mark.parametrize("steps", [0, 5])
def test_inference_goes_by_age_and_no_steps_give_no_roles(tmp_path, steps):
    job = Job(tmp_path)
    job.make(MODEL)
    for step in job.steps(steps):
        job.free(job.make(MIB * (step + 1)))
    peak = held(job.finish())
    if steps:
        assert sizes(peak["by_role"]) == {"parameters": MODEL, "activations": 5 * MIB}
        assert peak["roles_from"] == "age"
    else:
        assert (peak["bytes"], peak["by_role"], peak["roles_from"]) == (MODEL, None, None)


@pytest.mark.parametrize("listing", ["ahead", "late", "after the peak", "none"])
@pytest.mark.parametrize("seed", range(2))
def test_a_filter_replays_the_peak_of_its_selection(tmp_path, seed, listing):
    dice, job = random.Random(seed), Job(tmp_path)
    job.free(job.make(GIB // 2))
    best, opened = (0, {}), {"ahead": 1, "late": 40, "after the peak": 590}.get(listing)
    for step in job.steps(3, traced=[2]):
        job.listings.clear()
        for turn in range(600):
            job.tracing = step == 2 or (listing == "ahead" and step == 1 and turn >= 500)
            if (step, turn) == ((1, 500) if listing == "ahead" else (2, opened)):
                ahead = job.state(a.TRACING)
            if job.live and dice.random() < (0.8 if step == 2 and turn > 450 else 0.45):
                job.free(dice.choice(list(job.live.values())))
            else:
                job.make(512 << dice.randrange(4), module=f"m{step}{dice.randrange(3)}")
            if step == 2 and job.total() > best[0]:
                best = (job.total(), list(job.live.values()))
    if opened:
        job.listings.append((99, *ahead))
    known = [b for b in best[1] if opened or b.traced or b.freed_ns]
    names = {number: name for name, number in job.trace.names.items()}
    expected = {None: best[0] - sum(b.size for b in known)}
    for block in known:
        name = names[block.origin["module"]]
        expected[name] = expected.get(name, 0) + block.size
    assert bool(expected[None]) == (listing == "none")
    device = memory(job.finish(), "--window", "2")["devices"][0]
    assert (device["peak_allocated_bytes"], device["at_most"]) == (best[0], False)
    assert (device["held"]["bytes"], device["held_at_peak"]) == (best[0], True)
    assert sizes(device["held"]["by_module"]) == {k: v for k, v in expected.items() if v}


def test_a_selection_that_was_not_traced_has_a_peak_and_no_parts(tmp_path):
    path = train(Job(tmp_path), traced=[7]).finish()
    rank = memory(path, "--steps", "9")
    assert rank["peak_allocated_bytes"] == 3 * MODEL + 3 * ACTIVATION
    assert all(device["held"] is None for device in rank["devices"])
    assert "select no allocation that was traced" in screen("memory", path, "--steps", "9")


def test_events_alone_give_the_peak(tmp_path):
    job = train(Job(tmp_path), traced=range(3, 12))
    path = job.finish(listed=False)
    assert report(path)["memory"]["peak_allocated_bytes"] == 3 * MODEL + 3 * ACTIVATION
    peak = held(path)
    assert (peak["unlisted_bytes"], sizes(peak["by_phase"])["forward"]) == (3 * MODEL, 60 * MIB)


@pytest.mark.parametrize(
    ("figures", "rest"),
    [
        ({"process_bytes": 2 * GIB, "used_bytes": 5 * GIB}, (GIB - 7 * MIB, 3 * GIB, None)),
        ({"used_bytes": 5 * GIB}, (None, None, 4 * GIB - 7 * MIB)),
        ({"used_bytes": GIB}, (None, None, None)),
        ({}, (None, None, None)),
    ],
)
def test_the_parts_add_up_to_the_device_or_are_unknown(tmp_path, figures, rest):
    job = Job(tmp_path)
    job.outside, job.top = figures, 1 << 50
    job.make(5 * MIB, job.caller("libnccl.so.2"), kind=a.PLAIN)
    job.make(2 * MIB, kind=a.PLAIN)
    job.top = 1 << 40
    job.make(100 * MIB)
    path = job.finish()
    peak = held(path)
    assert tuple(peak["parts"].values()) == (100 * MIB, GIB - 100 * MIB, 7 * MIB, *rest)
    assert sizes(peak["cuda_by_owner"]) == {"libnccl.so.2": 5 * MIB, None: 2 * MIB}
    if any(rest):
        assert sum(filter(None, peak["parts"].values())) == peak["device_used_bytes"] == 5 * GIB
    else:
        assert peak["device_used_bytes"] is None
        assert "unknown the rest" in screen("memory", path)


def test_lines_and_stacks_name_the_job_s_own_code(tmp_path):
    job = Job(tmp_path)
    linear = ("/env/site-packages/torch/nn/modules/linear.py", 125, "forward")
    for caller, size in [(30, 5 * MIB), (31, 3 * MIB)]:
        job.make(size, job.stack(("train.py", caller, "main"), ("model.py", 7, "block"), linear))
    job.make(MIB, job.stack(("train.py", 12, "main")))
    path = job.finish()
    peak = held(path)
    assert sizes(peak["by_line"]) == {"model.py:7 in block": 8 * MIB, "train.py:12 in main": MIB}
    assert peak["by_stack"][0]["name"].startswith("train.py:30 in main > model.py:7 in block > ")
    assert [row["blocks"] for row in rows("memory", path, "--by", "line")] == ["2", "1"]
    assert "model.py:7 in block train.py:31 in main" in screen("memory", path, "--by", "stack")


def test_the_module_table_is_of_one_step(tmp_path):
    job = Job(tmp_path)
    job.make(MIB)
    for step in job.steps(4, traced=[1, 2]):
        for module, moment in [(0, 0), (1, 0), (1, 1), (0, 1), (1, 2), (1, 3)]:
            totals = {"allocated_bytes": 100 * step + 10 * module + moment, "host_bytes": moment}
            name = job.trace.name(["Net", "head"][module])
            job.trace.add("reading", time_ns=job.tick(), module=name, moment=moment, **totals)
    path = job.finish()
    for filters, step in [([], 2), (["--steps", "1"], 1)]:
        net, head = memory(path, *filters)["readings"]
        assert (net["module"], net["step"], net["calls"]) == ("Net", step, 1)
        assert net["after_forward"]["allocated_bytes"] == 100 * step + 1
        assert net["after_backward"]["allocated_bytes"] is None
        assert head["before_backward"]["host_bytes"] == 2
        assert head["step_end"] == {"allocated_bytes": MIB, "host_bytes": None}
    assert "head 210 B 211 B 212 B 213 B end of the step 1.00 MiB" in screen("memory", path)


def test_gpus_that_peak_apart_give_only_a_bound(tmp_path):
    trace = Trace(tmp_path)
    for device in (1, 0):
        totals = {"allocated_bytes": MIB << device, "reserved_bytes": 4 * MIB}
        trace.add("tensor_peak", time_ns=START + device, device=device, **totals)
    rank = memory(trace.end().write().path)
    assert (rank["peak_allocated_bytes"], rank["at_most"]) == (3 * MIB, True)
    assert [device["peak_allocated_bytes"] for device in rank["devices"][:2]] == [MIB, 2 * MIB]
    assert "all GPUs <= 3.00 MiB" in screen("memory", trace.path)


def test_many_ranks_get_a_line_each_and_the_highest_the_screen(tmp_path):
    for rank in range(12):
        job = Job(tmp_path, rank=rank)
        job.make((30 if rank == 5 else rank + 1) * MIB)
        job.finish()
    text = screen("memory", tmp_path)
    assert "rank 5 30.0 MiB" in text and "(4 others) rank 0 1.00 MiB" in text
    assert "What follows is of rank 5" in text
    assert [row["rank"] for row in rows("memory", tmp_path)] == list(map(str, range(12)))


def test_a_damaged_listing_leaves_its_blocks_unknown(tmp_path):
    job = train(Job(tmp_path))
    path = job.finish()
    job.trace.chunks_of(LEDGER)[-1].damage()
    rank = memory(path)
    assert rank["peak_allocated_bytes"] == 3 * MODEL + 3 * ACTIVATION
    assert (rank["devices"][0]["held"]["bytes"], rank["devices"][0]["held_at_peak"]) == (
        3 * MODEL,
        False,
    )
    assert "The highest moment that is listed" in screen("memory", path)
    assert "damaged" in rank["notes"][0]


@pytest.mark.parametrize("kind", ["cut", "empty", "unrecorded"])
def test_a_bare_trace_gives_no_number_that_it_lacks(tmp_path, kind):
    trace = Trace(tmp_path, settings={"RECORD": "-memory"} if kind == "unrecorded" else None)
    trace.end().write()
    if kind == "cut":
        trace.path.write_bytes(trace.path.read_bytes()[:20])
    rank = memory(tmp_path)
    assert rank["peak_allocated_bytes"] == (0 if kind == "empty" else None)
    assert (rank["churn"]["calls"], rank["tensor_growth"]["course"]) == (None, None)
    assert screen("memory", tmp_path)
    for table in TABLES if kind == "empty" else []:
        assert gpushim("memory", tmp_path, "--by", table, "--csv").stdout.count("\n") == 1
        assert screen("memory", tmp_path, "--by", table)


def test_an_old_trace_has_cuda_s_view():
    path = REPO / "tests/command/traces/v1-training.gpushim"
    rank = memory(path)
    assert (rank["framework"], rank["peak_allocated_bytes"]) == (False, 140561928)
    assert (rank["churn"]["calls"], rank["leaks"]) == (None, [])
    assert "No framework was seen" in screen("memory", path)


def test_odd_names_stay_text(tmp_path):
    job = Job(tmp_path)
    job.trace.window(0, SECOND, label=ODD[7])
    for place, name in enumerate(ODD):
        stack = job.stack((name, 1, name))
        job.make(MIB - place, stack, name)
        job.trace.add("reading", time_ns=job.tick(), module=job.trace.name(name))
    job.fail(GIB, 0, api=ODD[0], stack=job.stack((ODD[7], 1, ODD[3])))
    path = job.finish()
    assert list(sizes(held(path)["by_module"])) == list(map(spelled, ODD))
    for arguments in (["report"], ["memory", "--top", "all"], ["memory", "--by", "stack"]):
        assert screen(*arguments, path)
    for row in rows("memory", path, "--by", "module"):
        assert row["name"].isprintable() and not row["name"].lstrip().startswith(tuple("=+-@"))


def test_an_unknown_table_is_refused(tmp_path):
    assert "expected one of role, phase" in refusal("memory", tmp_path, "--by", "colour")


def test_the_command_s_memory_does_not_grow_with_the_events(tmp_path):
    trace, count = Trace(tmp_path), 1_000_000
    trace.window(0, SECOND)
    block = {"address": Each(4096, 512), "bytes": 512, "reserved_bytes": MIB}
    with trace.repeat(count):
        trace.add("tensor", time_ns=START + Each(0, 10), allocated_bytes=512, **block)
        trace.add("tensor", time_ns=START + Each(5, 10), freed=1, **block)
    (rank,) = ask("memory", trace.end().write().path, program=PLAIN, **within(96))["ranks"]
    assert (rank["devices"][0]["held"]["bytes"], rank["devices"][0]["held"]["blocks"]) == (512, 1)


@pytest.mark.parametrize("seed", range(6))
def test_wild_blocks_in_sound_listings_give_tables_that_add_up(tmp_path, seed):
    dice, kinds = random.Random(seed), schema()
    job = train(Job(tmp_path), traced=[3])
    job.fail(GIB, 0)
    for kind in dice.choices(["held", "tensor", "allocation", "recent", "frame", "phase"], k=300):
        fields = {name: wild_value(dice, type, name) for type, name in kinds[kind]}
        number, head, _ = dice.choice(job.listings)
        if "listing" in fields:
            fields |= {"listing": number, "time_ns": head["time_ns"]}
        elif "time_ns" in fields:
            fields |= {"time_ns": job.listings[0][1]["time_ns"] + dice.randrange(9000), "device": 0}
        if "memory" in fields:
            fields["memory"] = dice.choice([a.TENSOR, a.PLAIN, a.POOL, 200])
        job.trace.add(kind, **fields)
    path = job.finish()
    for filters in ([], ["--window", "3"]):
        peak = held(path, *filters)
        total = min(peak["bytes"] + peak["excess_bytes"], 2**64 - 1)
        assert min(sum(sizes(peak["by_size"]).values()), 2**64 - 1) == total
        assert screen("memory", path, *filters)
