"""Stacks in made-up traces: damaged records, and whose line is the site."""

import pytest

from tests.command.traces import SECOND, Trace
from tests.stacks.harness import BACKWARD, CUT, LAUNCH, NATIVE, PYTHON, calls_of

TORCH = "/env/lib/python3.12/site-packages/torch"


def read(folder, frames, stack):
    trace, objects = Trace(folder), {}
    trace.window(0, SECOND)
    for frame in frames:
        fields = {k: trace.name(v) if k in ("function", "file") else v for k, v in frame.items()}
        if path := frame.get("object"):
            fields["object"] = objects.setdefault(path, len(objects) + 1)
            trace.add("object", id=objects[path], path=path, build_id=b"\1")
        trace.add("frame", **fields)
    trace.call(10, stack=stack)
    trace.end().write()
    (call,) = calls_of(trace.path, LAUNCH)
    return call


def python(file, function="f"):
    return {"language": PYTHON, "file": file, "line": 3, "function": function}


def native(path, function=0):
    return {"language": NATIVE, "object": path, "address": 0x1A2B, "function": function}


def chain(*frames):
    return [{"id": n + 1, "parent": n, **frame} for n, frame in enumerate(frames)]


@pytest.mark.parametrize("parent", [1, 2, 99], ids=["itself", "its callee", "absent"])
def test_a_caller_that_loops_or_is_missing_cuts_the_stack(tmp_path, parent):
    frames = chain({**python("a.py"), "parent": parent}, python("b.py"))
    words = [frame.words for frame in read(tmp_path, frames, 2).frames]
    assert words == ["(frames left out)", "a.py:3 in f", "b.py:3 in f"]


def test_an_endless_stack_is_cut(tmp_path):
    frames = read(tmp_path, chain(*[python("a.py")] * 5000), 5000).frames
    assert (frames[0].language, len(frames)) == (CUT, 4097)


@pytest.mark.parametrize("stack", [0, 7])
def test_an_unknown_stack_has_no_site(tmp_path, stack):
    assert read(tmp_path, [], stack).site.words == "unknown"


@pytest.mark.parametrize("path", ["/dev/null", "/", "/absent/lib.so", __file__])
def test_an_object_that_is_no_library_gives_its_address(tmp_path, path):
    assert read(tmp_path, chain(native(path)), 1).site.words.endswith("0x1a2b")


@pytest.mark.parametrize("order", [1, -1])
def test_a_symbol_counts_whether_it_came_first_or_last(tmp_path, order):
    frames = [*chain(native("/app")), *chain(native("/app", "_Z4growv"))][::order]
    assert read(tmp_path, frames, 1).site.words == "grow() (app)"


def test_a_frames_words_are_safe_for_a_terminal(tmp_path):
    call = read(tmp_path, chain(python("/x/\x1b[2J.py", b"\xff\n")), 1)
    assert call.site.words == r"\x1b[2J.py:3 in \xff\x0a"


@pytest.mark.parametrize(
    "frames",
    [
        [
            python("t.py"),
            python("/m.py", "own"),
            python(f"{TORCH}/nn/a.py"),
            native("/x/a.so", "g"),
        ],
        [python("t.py", "own"), python("/env/site-packages/transformers/a.py")],
        [python("t.py", "own"), python("/usr/lib/python3.11/copy.py"), python("<frozen runpy>")],
        [python("t.py", "own"), python("torch/nn/a.py")],
        [python("t.py", "own"), python("/src/torch/nn/a.py"), native("/src/torch/lib/libc10.so")],
        [python("/env/site-packages/vllm/a.py", "own"), python(f"{TORCH}/nn/a.py")],
        [
            python("t.py", "own"),
            {"language": BACKWARD},
            native(f"{TORCH}/lib/libtorch_cpu.so", "g"),
        ],
        [python("t.py"), {"language": BACKWARD}, python("custom.py", "own")],
        [native("/app", "own"), native("/app", "cudaMalloc"), native("/app")],
        [native("/app", "own"), native("/app", "axpy"), native("/app", "__device_stub__Z4axpy")],
        [native("/app", "own"), native("/usr/lib/libfoo.so", "g"), native("/x/libcublas.so.13")],
    ],
)
def test_the_site_is_the_jobs_own_innermost_line(tmp_path, frames):
    assert read(tmp_path, chain(*frames), len(frames)).site.function == "own"
