"""One training job with everything recorded, against what it read for itself."""

import json
import re
from collections import Counter

import pytest

from tests.gpu.harness import demangle
from tests.pytorch.harness import line_of, result_of, run_once
from tests.scenarios.harness import traced

pytestmark = pytest.mark.gpu

STEP = 22  # the one in which the job has its module hooks


@pytest.fixture
def run(tmp_path_factory):
    settings = {"record": "+stacks,+ops,+shapes", "steps": f"{STEP - 2}+5"}
    return run_once(tmp_path_factory, "observed", f"observed.py {STEP}", **settings)


@pytest.fixture
def theirs(run):
    return result_of(run.outcome)


def memory(run, *options):
    (only,) = run.json("memory", *options)["ranks"]
    return only


def kernels(run, by):
    return run.json("kernels", "--by", by, "--steps", str(STEP))["kernels"]


def dimensions(shape):
    """Our inputs as torch.profiler gives them: nested lists of sizes, without the types."""
    text = re.sub(r"\w+\[", "[", shape or "").replace("-", "[]")
    return json.loads(f"[{text.replace('(', '[').replace(')', ']')}]")


def test_the_trace_is_whole_and_drew_no_warning(run):
    assert run.outcome.warnings == []
    assert traced(run.steps()) == list(range(STEP - 2, STEP + 3))
    run.whole_report()


def test_module_totals_are_those_that_hooks_read(run, theirs, record_property):
    ours = {
        row["module"]: {
            edge: row[f"{edge}_forward"]["allocated_bytes"] for edge in ("before", "after")
        }
        for row in memory(run, "--steps", str(STEP))["readings"]
    }
    same = sum(ours.get(name) == totals for name, totals in theirs["readings"].items())
    record_property("figure", f"modules: {same} of {len(theirs['readings'])} equal the hooks'")
    assert len(ours) > 20
    assert ours == theirs["readings"]


def test_operators_and_shapes_are_torch_profilers(run, theirs, record_property):
    wanted = Counter((op, str(shapes), demangle(name)) for op, shapes, name in theirs["kernels"])
    ours = Counter()
    for row in kernels(run, "operator,shape,name"):
        key = row["operator"], str(dimensions(row["shape"])), demangle(row["mangled"])
        ours[key] += row["count"]
    same, total = (ours & wanted).total(), wanted.total()
    record_property("figure", f"operators: {same} of torch.profiler's {total} kernels agree")
    assert total > 100
    assert ours == wanted, (
        f"ours alone: {list(ours - wanted)[:2]}; theirs: {list(wanted - ours)[:2]}"
    )


def test_the_leak_is_named_by_file_and_line(run, theirs):
    found = memory(run)
    assert len(found["leaks"]) == 1, found["leaks"]
    (leak,) = found["leaks"]
    assert line_of("observed.py", "the leak") in leak["line"]
    assert (
        leak["bytes_per_step"] == found["tensor_growth"]["bytes_per_step"] == theirs["leak_bytes"]
    )


def test_the_peak_is_split_into_parameters_and_state(run, theirs):
    held = memory(run)["devices"][0]["held"]
    roles = {row["name"]: row["bytes"] for row in held["by_role"]}
    assert sum(roles.values()) == theirs["peak_bytes"]
    # The batch is made with the model and outlives the steps, as a parameter does.
    assert 0 <= roles["parameters"] - theirs["parameter_bytes"] <= theirs["batch_bytes"], roles
    assert roles["optimizer state"] == theirs["state_bytes"], roles
    assert roles.get("gradients", 0) <= theirs["parameter_bytes"], roles


def test_backward_kernels_are_tied_to_the_forward_line(run):
    lines = {
        row["operator"]: row["line"]
        for row in kernels(run, "phase,operator,line")
        if row["phase"] == "backward"
    }
    assert line_of("observed.py", "the model's line") in lines["aten::native_layer_norm_backward"]


def test_the_tree_has_modules_under_the_jobs_label(run):
    scopes = run.json("tree", "--steps", str(STEP))["scopes"]
    forward = {row["path"]: row for row in scopes if row["phase"] == "forward"}
    linear = forward["my forward > Net > head > head.0"]
    assert (linear["class"], linear["calls"]) == ("Linear", 1)
    assert 0 < linear["gpu_ns"] < forward["my forward"]["gpu_ns"]


def test_a_script_for_torch_profilers_export_finds_the_same_in_ours(run, theirs):
    done = run.ask("export", "-f", "chrome", "-o", "-", "--steps", str(STEP))
    events = [event for event in json.loads(done.stdout)["traceEvents"] if "args" in event]
    operators = {
        event["args"]["External id"]: [event["name"], event["args"].get("Input Dims", [])]
        for event in events
        if event.get("cat") == "cpu_op"
    }
    launched = [
        operators.get(event["args"].get("External id"), [None, []])
        for event in events
        if event.get("cat") == "kernel"
    ]
    assert Counter(map(str, launched)) == Counter(str(each[:2]) for each in theirs["kernels"])
    after = {
        event["args"]["module"]: event["args"]["Total Allocated"]
        for event in events
        if event["args"].get("moment") == "after forward" and event["args"]["Device Type"] == 1
    }
    assert after == {name: read["after"] for name, read in theirs["readings"].items()}
