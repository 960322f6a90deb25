"""Scopes and profiles through the driver alone. CUDA has started before the first check."""

import asyncio
import ctypes
import inspect
import io
import json
import os
import pickle
import re
import signal
import threading
from pathlib import Path

import gpushim
from gpushim import _command, debug_scope, profile, scope, step

from tests.python.jobs import raises, run_checks, same, warned
from tests.timing.jobs.spinner import US, call, handle, spin, start

MIB = 1 << 20


def work(name="work", count=1):
    for _ in range(count):
        spin(name, 20 * US)


def launched(result):
    return {node.path: node.launched for node in result.scopes}


def counts(result):
    return {kernel.name: kernel.count for kernel in result.kernels}


def on_a_thread(function):
    thread = threading.Thread(target=lambda: (start(), function()))
    thread.start()
    return thread


def check_warm_up_is_skipped_and_the_next_steps_go_to_then():
    handed = []
    with profile(warmup=2, steps=3, then=handed.append) as profiler:
        for number in range(7):
            same(len(handed), int(number >= 5))
            with scope("load"):
                work(f"k{number}")
            with scope("compute"):
                work("shared", 2)
            step()
    same(handed, [profiler.result])
    same((handed[0].steps, counts(handed[0])), (3, {"k2": 1, "k3": 1, "k4": 1, "shared": 6}))
    compute = handed[0].scope("compute")
    assert compute.calls == 3 and abs(compute.per_step.gpu_ns - compute.total.gpu_ns / 3) < 1
    assert compute.per_step.gpu_ns > 30 * US
    same(handed[0].notes, [])
    assert "no end record" not in repr(handed[0]) + handed[0].text("report")


def check_without_step_calls_the_outermost_scope_ends_a_step():
    for warmup, steps in [(0, 1), (0, 3), (1, 1), (1, 2), (3, 2)]:
        with profile(warmup=warmup, steps=steps) as profiler:
            for number in range(6):
                with scope(f"turn_{number % 2}_{number}"), scope("inner"):
                    work(f"k{number}")
        wanted = {f"k{number}": 1 for number in range(warmup, warmup + steps)}
        same((profiler.result.steps, counts(profiler.result)), (steps, wanted))


def check_scopes_before_the_first_step_call_are_not_steps():
    for warmup in (0, 1):
        with profile(warmup=warmup, steps=1) as profiler:
            for number in range(3):
                with scope("a"):
                    work(f"k{number}")
                with scope("b"):
                    work(f"k{number}")
                with scope("c"):
                    work(f"k{number}")
                step()
        same((profiler.result.steps, counts(profiler.result)), (1, {f"k{warmup}": 3}))


def check_scopes_that_repeat_within_a_step_are_told_of():
    def accumulate(**options):
        with profile(**options) as profiler:
            for number in range(3):
                for _ in range(3):
                    with scope("part"):
                        work(f"k{number}")
                step()
        return counts(profiler.result)

    with warned() as messages:
        same(accumulate(), {"k1": 3, "k2": 3})
        same(accumulate(warmup=1, steps=2), {"k1": 3, "k2": 3})
    same(["step_on='api'" in message for message in messages], [True, True])
    handed = []
    with warned() as messages:
        same(accumulate(steps=2, then=handed.append), {"k0": 2})
    (result,) = handed
    assert "step_on='api'" in result.notes[-1]
    same(messages, [f"gpushim: {result.notes[-1]}"])
    same(accumulate(steps=1, step_on="api"), {"k0": 3})
    same(accumulate(warmup=2, steps=1, step_on="api"), {"k2": 3})


def check_the_command_s_refusal_is_raised_as_its_cause():
    with profile() as profiler:
        work()
    with raises(gpushim.Error, "no format 'nope'"):
        try:
            profiler.result.export("unwritten", "nope")
        except gpushim.Error as error:
            assert str(error).startswith("there is"), error
            raise


def check_scopes_nest_and_belong_to_their_thread():
    def loader():
        with scope("loader"):
            work(count=4)

    with profile() as profiler, scope("outer"):
        work()
        gpushim.push("pushed")
        on_a_thread(loader).join()
        with scope("inner"):
            work(count=2)
        gpushim.pop()
    paths = {"outer": 3, "outer > pushed": 2, "outer > pushed > inner": 2, "loader": 4}
    same((launched(profiler.result), profiler.result.steps), (paths, 1))
    (outer,) = [node for node in profiler.result.tree if node.name == "outer"]
    same([child.name for child in outer.children], ["pushed"])


def check_a_scope_that_began_during_warm_up_is_in_the_tree():
    with profile(warmup=1, steps=2) as profiler, scope("epoch"):
        for _ in range(4):
            work()
            step()
    same(launched(profiler.result), {"epoch": 2})


def check_one_scope_may_be_entered_again_while_it_is_open():
    again = scope("again")
    with again, profile() as profiler:
        with again, again:
            work()
        work("after")
    same(max(launched(profiler.result).items(), key=lambda item: len(item[0]))[1], 1)
    same(counts(profiler.result), {"work": 1, "after": 1})


def check_functions_and_methods_are_decorated():
    class Model:
        @scope("method")
        def run(self, count: int) -> int:
            """Runs."""
            work(count=count)
            return self.run(count - 1) + 1 if count > 1 else 1

        @scope("static")
        @staticmethod
        def tidy():
            work()

        @scope("class")
        @classmethod
        def make(cls):
            work()
            return cls()

    with profile(step_on="api") as profiler:
        same(Model.make().run(2), 2)
        Model().tidy()
    same(launched(profiler.result), {"class": 1, "method": 3, "method > method": 1, "static": 1})
    same((Model.run.__name__, Model.run.__doc__), ("run", "Runs."))
    same(str(inspect.signature(Model().run)), "(count: int) -> int")


def check_a_generator_is_in_its_scope_only_while_it_runs():
    @scope("source")
    def source():
        with scope("held"):
            work(count=(yield "first"))
            try:
                yield "second"
            except KeyError:
                work()
        try:
            yield "third"
        finally:
            work()

    assert inspect.isgeneratorfunction(source)
    with profile(step_on="api") as profiler:
        items = source()
        same(next(items), "first")
        with scope("user"):
            work(count=7)
        same((items.send(2), items.throw(KeyError())), ("second", "third"))
        items.close()
    same(launched(profiler.result), {"source": 4, "source > held": 3, "user": 7})


def check_coroutines_that_share_a_thread_keep_their_own_work():
    async def turns(count):
        with scope("inner"):
            for _ in range(count):
                work()
                await asyncio.sleep(0)
        return count

    @scope("stream")
    async def stream():
        for number in range(2):
            await asyncio.sleep(0)
            work()
            yield number

    async def gathered():
        return [(item, work("unscoped"))[0] async for item in stream()]

    async def main():
        cancelled = asyncio.ensure_future(scope("c")(asyncio.sleep)(60))
        answers = await asyncio.gather(scope("a")(turns)(3), scope("b")(turns)(5), gathered())
        cancelled.cancel()
        return answers

    assert inspect.iscoroutinefunction(scope("a")(turns)) and inspect.isasyncgenfunction(stream)
    with profile(step_on="api") as profiler:
        same(asyncio.run(main()), [3, 5, [0, 1]])
    paths = {"a": 3, "a > inner": 3, "b": 5, "b > inner": 5, "c": 0, "stream": 2}
    same(launched(profiler.result), paths)


def check_an_exception_or_an_interrupt_leaves_all_stopped_and_the_data_whole():
    def fail():
        raise ZeroDivisionError

    def interrupt():
        signal.raise_signal(signal.SIGINT)

    for kind, trouble in [(ZeroDivisionError, fail), (KeyboardInterrupt, interrupt)]:
        handed = []
        with warned() as messages, raises(kind), profile(1, 5, handed.append) as profiler:
            for number in range(9):
                with scope("turn"):
                    work()
                    if number == 3:
                        trouble()
                step()
                if number == 2:
                    gpushim.push("never popped")
        work("later")
        same(messages, ["gpushim: the block ended after 2 of 5 recorded steps"])
        same((handed, profiler.result.steps), ([profiler.result], 2))
        same(counts(profiler.result), {"work": 3})
        same(launched(profiler.result), {"turn": 2, "never popped": 1, "never popped > turn": 1})
        (window,) = profiler.result.ask("report")["ranks"][0]["windows"]
        assert window["end_ns"] and not window["undrained"], window
        same(gpushim._scopes.depth(), 0)


def check_an_exception_in_then_reaches_the_caller_and_loses_nothing():
    with raises(ZeroDivisionError), profile(steps=1, then=lambda _: 1 / 0) as profiler:
        work()
        step()
    same(counts(profiler.result), {"work": 1})


def check_too_few_steps_and_no_work_are_told_of():
    handed = []
    with warned() as messages, profile(warmup=3, steps=1, then=handed.append) as profiler:
        work()
        step()
        with raises(gpushim.Error, "not over yet"):
            _ = profiler.result
    assert "after 1 of 3 warm-up steps" in messages[0] and not handed
    with raises(gpushim.Error, "nothing was recorded"):
        _ = profiler.result
    with warned() as messages, profile() as profiler:
        pass
    same(messages, ["gpushim: the profile holds no GPU work"])
    same((profiler.result.kernels, profiler.result.mean_step_ns), ([], None))
    assert "holds no GPU work" in str(profiler.result)


def check_profiles_do_not_nest_and_the_outer_one_goes_on():
    with profile() as outer:
        work()
        with raises(gpushim.Error, "do not nest"), profile():
            pass
        work()
    same(counts(outer.result), {"work": 2})
    with raises(gpushim.Error, "serves once"), outer:
        pass


def check_a_result_outlasts_later_profiles():
    with profile() as first, scope("first"):
        work("early", 2)
    with profile(), scope("second"):
        work("late")
    events = json.loads(first.result.export("first.json").read_text())["traceEvents"]
    same([event["name"] for event in events if event.get("cat") == "kernel"], ["early"] * 2)
    same(counts(pickle.loads(pickle.dumps(first.result))), {"early": 2})
    assert "early" in first.result.text("kernels") and "second" not in first.result.tree_text
    with raises(gpushim.Error, "nonsense"):
        first.result.export("first.out", "nonsense")
    with raises(KeyError, "there are: 'first'"):
        first.result.scope("second")


def check_names_stay_text_in_a_notebook_and_a_terminal():
    with profile() as profiler, scope("<script>$a$ & \x1b[2J\n\0\udc80é"):
        work()
    text, page = repr(profiler.result), profiler.result._repr_html_()
    assert "<script>$a$ &" in text and "é" in text and not {"\x1b", "\0"} & {*text}, text
    assert "&lt;script&gt;$a$ &amp;" in page and "<script" not in page, page
    assert "work" in text and "work" in page


def check_peaks_are_the_recording_s_own():
    def churn(size_bytes):
        call("cuMemFree_v2", handle("cuMemAlloc_v2", ctypes.c_size_t(size_bytes)))
        work()
        step()

    with profile(warmup=1, steps=1) as profiler:
        churn(512 * MIB)
        churn(64 * MIB)
    peak_bytes = 64 * MIB if os.environ["LD_PRELOAD"] else None
    same(profiler.result.memory, gpushim.Memory(peak_bytes, peak_bytes, False, False))


def debugged(output):
    pattern = r"^(.*): host ([\d.]+ [num]?s), device ([\d.]+ [num]?s) in (\d+) launch(?:es)?$"
    found = re.findall(pattern, output.getvalue(), re.M)
    same(len(found), len(output.getvalue().splitlines()))
    return [(name, int(count)) for name, _, _, count in found]


def check_debug_scopes_nest_and_print_as_they_end():
    output = io.StringIO()
    inner = debug_scope("step 1", file=output)(lambda: work(count=2))
    with raises(ZeroDivisionError), debug_scope("step 1", file=output):
        work()
        inner()
        same(debugged(output), [("step 1", 2)])
        on_a_thread(inner).join()
        raise ZeroDivisionError
    same(debugged(output), [("step 1", 2), ("step 1", 2), ("step 1", 3)])


def check_debug_scopes_and_profiles_overlap():
    output = io.StringIO()
    with profile(warmup=1, steps=2) as profiler:
        for number in range(4):
            with debug_scope("turn", file=output):
                work(f"k{number}")
                step()
    same(debugged(output), [("turn", 1)] * 4)
    same((profiler.result.steps, counts(profiler.result)), (2, {"k1": 1, "k2": 1}))


def check_start_and_stop_leave_a_trace_to_read():
    work("before")
    gpushim.start()
    gpushim.stage("decode")
    with scope("between"):
        work("started", 2)
    step()
    gpushim.flush()
    trace = gpushim.stop()
    gpushim.stage("")
    work("stopped")
    gpushim.flush()
    same(trace.parent, Path(os.environ["GPUSHIM_DIR"]))
    window = str(_command.ask("report", trace)["ranks"][0]["windows"][-1]["number"])
    kernels = _command.ask("kernels", trace, "--window", window)["kernels"]
    same([(row["name"], row["count"]) for row in kernels], [("started", 2)])
    assert "between" in _command.text("tree", trace, "--window", window, "--per", "run")
    same(_command.ask("steps", trace)["ranks"][0]["steps"][-1]["stage"], "decode")


if __name__ == "__main__":
    start()
    work()
    run_checks(globals())
