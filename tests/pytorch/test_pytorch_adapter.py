"""Operators, modules and backward nodes, against what PyTorch itself says in the same job.

OTHER_PYTHON names an interpreter with another version of PyTorch, which then runs on the CPU.
"""

import os
import re
from collections import Counter
from itertools import dropwhile

import pytest

from tests.paths import BUILD
from tests.pytorch.harness import JOBS, PyTorch, result_of, run_once
from tests.pytorch.records import CALL, FRAME, RANGE, READING, TENSOR, read_records

pytestmark = pytest.mark.gpu

OTHER_PYTHON = os.environ.get("OTHER_PYTHON")
LABEL, OPERATOR, AUTOGRAD, MODULE, MODULE_BACKWARD = range(1, 6)
PUSHED, STARTED = 0, 1
PYTHON_FRAME, BACKWARD_FRAME = 1, 3
MOMENTS = ["before forward", "after forward", "before backward", "after backward"]
EVALUATION = "autograd::engine::evaluate_function: "

needs_cuda = pytest.mark.skipif(bool(OTHER_PYTHON), reason="the job runs on the CPU")


def label(each):
    return each.name or each.text.decode()


def holds(outer, inner):
    ends = outer.start_ns + outer.duration_ns, inner.start_ns + inner.duration_ns
    return outer.thread == inner.thread and outer.start_ns <= inner.start_ns and ends[1] <= ends[0]


def run_scopes(tmp_path_factory, **settings):
    if not OTHER_PYTHON:
        return run_once(tmp_path_factory, "scopes", "scopes.py", **settings)
    pytorch = PyTorch(tmp_path_factory.mktemp("scopes"))
    (pytorch.folder / "libcuda.so.1").symlink_to(BUILD / "sim" / "libcuda.so.1")
    alone = {"DEVICE": "cpu", "PYTHONPATH": None, "LD_LIBRARY_PATH": pytorch.folder}
    settings["record"] += ",-gpu"
    pytorch.outcome = pytorch.run_command([OTHER_PYTHON, JOBS / "scopes.py"], **alone, **settings)
    return pytorch


class Cases:
    def __init__(self, pytorch):
        self.outcome = pytorch.outcome
        self.result, self.report = result_of(self.outcome), pytorch.whole_report()
        self.records = read_records(*pytorch.files())
        self.frame_by_id = {each.id: each for each in self.records[FRAME]}
        self.all = sorted(self.records[RANGE], key=lambda each: (each.start_ns, each.depth))

    def during(self, case, records, field):
        (span,) = (each for each in self.all if label(each) == f"case {case}")
        return [r for r in records if 0 < getattr(r, field) - span.start_ns < span.duration_ns]

    def ranges(self, case, *scopes):
        return [each for each in self.during(case, self.all, "start_ns") if each.scope in scopes]

    def outline(self, case, scope):
        """Each range's label, indented by the number of ranges of its scope that hold it."""
        found = self.ranges(case, scope)
        return [
            " " * sum(holds(outer, each) for outer in found[:place]) + label(each)
            for place, each in enumerate(found)
        ]

    def frames(self, stack):
        """From the innermost."""
        while stack:
            yield (frame := self.frame_by_id[stack])
            stack = frame.parent

    def readings(self, case):
        found = self.during(case, self.records[READING], "time_ns")
        return [[each.module, MOMENTS[each.moment], each.allocated_bytes] for each in found]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return Cases(run_scopes(tmp_path_factory, record="+shapes,+stacks", capture="all"))


def shapes_in(detail):
    """As torch.profiler has them: empty for all but a single tensor."""
    inputs = re.findall(r"\(.*?\)|\w+\[(.*?)\]|-", detail or "")
    return [[int(size) for size in sizes.split(", ") if size] for sizes in inputs]


def test_names_and_shapes_are_torch_profilers(cases):
    theirs = Counter(
        (name, str(shapes))
        for name, shapes in cases.result["operators"]
        if not name.startswith((EVALUATION, "case ", "cuda"))
    )
    found = cases.ranges("profiled", OPERATOR, AUTOGRAD, LABEL)
    ours = Counter((label(each), str(shapes_in(each.detail))) for each in found)
    assert ours == theirs
    assert ours.total() > 500


def test_inputs_of_each_kind(cases):
    found = {(label(each), each.detail) for each in cases.ranges("inputs", OPERATOR)}
    types = "bfloat16", "bool", "int64", "complex64", "float8_e5m2"
    assert found >= {
        *(("aten::t", f"{name}[2, 0]") for name in types),
        ("aten::neg", "float32[]"),
        ("aten::abs", "float32[1, 2, 3, 4, 5, 6, 7]"),
        ("aten::cat", "(float32[1], float32[2]), -"),
        ("aten::stack", "(" + "float32[1], " * 32 + "...), -"),
        ("aten::relu", "float32[?]"),
    }


def test_paths_are_those_of_named_modules(cases):
    assert cases.outline("training", MODULE) == [
        "Net",
        *(" layers.0", "  layers.0.linear", "  layers.0.activation"),
        *(" layers.1", "  layers.1.linear", "  layers.0.activation"),
        " head",
    ]
    classes = {label(each): each.detail for each in cases.ranges("training", MODULE)}
    assert (classes["layers.1"], classes["head"]) == ("Block", "Linear")


def test_backward_is_nested_as_forward_was(cases):
    assert cases.outline("training", MODULE_BACKWARD) == [
        "Net",
        " head",
        *(" layers.1", "  layers.0.activation", "  layers.1.linear"),
        *(" layers.0", "  layers.0.activation", "  layers.0.linear"),
    ]


def test_each_node_is_with_the_operator_and_module_that_made_it(cases):
    def modules_around(each, scope):
        return [label(outer) for outer in cases.ranges("training", scope) if holds(outer, each)]

    makers = [each for each in cases.ranges("training", OPERATOR) if each.sequence]
    nodes = {each.sequence: each for each in cases.ranges("training", AUTOGRAD) if each.sequence}
    assert len(makers) == len(nodes) == 11
    for maker in makers:
        node = nodes[maker.sequence]
        assert label(node).lower() == label(maker).removeprefix("aten::") + "backward0"
        assert modules_around(node, MODULE_BACKWARD) == modules_around(maker, MODULE)


@needs_cuda
def test_forward_readings_are_those_of_hooks(cases):
    forward = [each for each in cases.readings("readings") if "forward" in each[1]]
    assert forward == cases.result["readings"]


@needs_cuda
def test_backward_readings_are_those_of_hooks_less_what_hooks_hold(cases):
    ours = {(name, moment): size for name, moment, size in cases.readings("without backward hooks")}
    assert len(cases.result["backward_hooks"]) == 6
    for name, moment, size, held in cases.result["backward_hooks"]:
        assert ours[name, moment] == size - (held if moment == "after backward" else 0)


@needs_cuda
def test_tensors_are_born_in_their_modules(cases):
    born = [t for t in cases.during("training", cases.records[TENSOR], "time_ns") if not t.freed]
    on_gpu = [(each.bytes, each.module) for each in born if each.device == 0]
    output, weight = 4 * 1024 * 4, 8 * 1024 * 4
    assert (output, "head") in on_gpu
    assert [module for size, module in on_gpu if size == weight] == [None, "head"]


def test_readings_have_the_cpus_total(cases):
    before, after = cases.during("on_host", cases.records[READING], "time_ns")
    assert after.host_bytes - before.host_bytes == 4000


@needs_cuda
def test_backward_launches_continue_from_their_forward_lines(cases):
    source = (JOBS / "scopes.py").read_text().splitlines()

    def forward_line(call):
        frames = dropwhile(lambda frame: frame.language != BACKWARD_FRAME, cases.frames(call.stack))
        own = (f for f in frames if f.language == PYTHON_FRAME and f.file.endswith("scopes.py"))
        return source[next(own).line - 1].strip()

    lines = {
        (label(node), forward_line(call))
        for node in cases.ranges("training", AUTOGRAD)
        for call in cases.records[CALL]
        if call.name and holds(node, call)
    }
    block = "return x + self.activation(self.linear(x))"
    assert lines == {
        ("AddmmBackward0", "return self.head(x)"),
        ("AddmmBackward0", block),
        ("TanhBackward0", block),
    }


def test_a_start_in_mid_forward_finds_the_root(cases):
    assert cases.outline("late", MODULE) == ["rest", " rest.0", " rest.1"]


def test_roots_are_told_apart(cases):
    assert cases.outline("roots", MODULE) == [
        *("Sequential", " 0", "Sequential#2", " Sequential#2.0"),
        *("parts.first", "Sigmoid"),
        *("Block", " linear", " activation"),
        *("Wrapper", " module", "  module.linear", "  module.activation"),
    ]


def test_checkpointed_modules_have_a_backward(cases):
    block = ["  layers.0.activation", "  layers.0.linear"]
    assert cases.outline("recomputed", MODULE_BACKWARD) == [
        *("Checkpointed", " head", " layers.0", *block)
    ]
    assert cases.outline("reentrant", MODULE_BACKWARD) == [
        *("Checkpointed", " head", " layers.0", *block)
    ]


def test_an_exception_closes_what_it_passes(cases):
    assert cases.outline("failure", MODULE) == ["Sequential", " 0", "ReLU"]
    assert [each.depth for each in cases.ranges("failure", MODULE)] == [0, 1, 0]


def test_threads_have_their_own_nodes_and_may_end_a_label(cases):
    assert cases.outline("threads", MODULE_BACKWARD) == 2 * cases.outline(
        "training", MODULE_BACKWARD
    )
    sequences = [each.sequence for each in cases.ranges("threads", AUTOGRAD) if each.sequence]
    assert len(set(sequences)) == len(sequences) == 22
    shapes = {label(each): each.shape for each in cases.ranges("threads", LABEL)}
    assert shapes == {"outlived": PUSHED, "crossing": STARTED}


def test_the_job_is_unchanged(cases):
    assert cases.result["unchanged"] == {"graphs": 1, "equal": True, "freed": True, "child": 7}
    operators = {label(each) for each in cases.ranges("unchanged", OPERATOR)}
    assert "aten::_transformer_encoder_layer_fwd" in operators
    assert cases.outcome.warnings == []
