"""What the package does to its process: what it loads and leaves, and when it cannot record."""

import re
import shlex
import shutil

import pytest

from tests.paths import REPO
from tests.python.harness import MODES, Python
from tests.pytorch.harness import result_of
from tests.scenarios.harness import REAL_GPU

either_way = pytest.mark.parametrize("preload", MODES.values(), ids=MODES)
SPINNING = """
        import os, sys, gpushim
        from tests.timing.jobs.spinner import spin, start
"""
ALL_THAT_RECORD = """
        import gpushim
        with gpushim.profile(then=print) as profiler:
            print("the block ran")
        with gpushim.debug_scope("block"):
            pass
        try:
            profiler.result
        except gpushim.Error as error:
            print("no result:", error)
"""


@pytest.fixture
def python(tmp_path):
    with Python(tmp_path) as scenario:
        yield scenario


def run(python, source, preload=(), **options):
    return python.run(python.write(source), preload=preload, **options)


def temporary(python):
    return list((python.folder / "tmp").glob("gpushim*"))


def test_without_pytorch_importing_and_marking_load_nothing(python):
    job = """
        import sys
        import gpushim
        assert not {"subprocess", "dataclasses", "gpushim._profile"} & {*sys.modules}
        with gpushim.scope("a"):
            gpushim.push("b"), gpushim.stage("decode"), gpushim.step(), gpushim.pop()
        gpushim.flush(), gpushim.stop()
        assert all(getattr(gpushim, name) for name in gpushim.__all__)
        assert {*gpushim.__all__} == {*gpushim._HOMES} <= {*dir(gpushim)}
        assert "torch" not in sys.modules
        print(open("/proc/self/maps").read())
    """
    outcome = run(python, job)
    assert "libc.so" in outcome.stdout and not re.search("lib(gpushim|cu)", outcome.stdout)
    assert not outcome.stderr and not temporary(python) and not python.out.exists()


def test_wrong_use_is_named(python):
    job = """
        import gpushim
        from tests.python.jobs import raises, warned
        def source():
            yield
        for kind, text, use in [
            (TypeError, "needs a name", lambda: gpushim.scope(source)),
            (TypeError, "can be decorated", lambda: gpushim.scope("a")(dict)),
            (TypeError, "generator", lambda: gpushim.debug_scope("a")(source)),
            (TypeError, "prefill", lambda: gpushim.stage(1)),
            (ValueError, "warmup must be at least 0", lambda: gpushim.profile(-1)),
            (ValueError, "steps must be at least 1", lambda: gpushim.profile(steps=0)),
            (TypeError, "whole number", lambda: gpushim.profile(steps=1.5)),
            (TypeError, "then must be", lambda: gpushim.profile(then="file")),
            (TypeError, "record must be", lambda: gpushim.profile(record=["ops"])),
            (ValueError, "step_on", lambda: gpushim.profile(step_on="scope")),
            (TypeError, "makes a batch", lambda: gpushim.profile_model(print, [1])),
        ]:
            with raises(kind, text):
                use()
        gpushim.pop()
    """
    assert re.search(r"job.py:\d+: .*pop\(\) has no push", run(python, job).stderr)


@either_way
def test_with_no_gpu_there_is_a_reason_and_no_number(python, preload):
    outcome = run(python, ALL_THAT_RECORD, preload, LD_LIBRARY_PATH=None)
    assert re.fullmatch(
        r"the block ran\nblock: host .*, device unknown \((.*(CUDA|driver).*)\)\nno result: \1\n",
        outcome.stdout,
    )
    assert "RuntimeWarning: gpushim: " in outcome.stderr and not temporary(python)


def test_with_no_shim_the_block_still_runs(python):
    shutil.copytree(REPO / "scripts" / "python" / "gpushim", python.folder / "gpushim")
    job = "        import os; os.environ['PATH'] = ''" + ALL_THAT_RECORD
    assert re.match("the block ran\n.*\nno result: libgpushim.so is not", run(python, job).stdout)


@either_way
def test_a_profile_may_begin_before_cuda_does(python, preload):
    job = """
        with gpushim.profile(then=lambda result: print(result.scope("first").launched)):
            with gpushim.scope("first"):
                start(), spin("work", 1000)
    """
    assert run(python, SPINNING + job, preload).stdout == "1\n"


@pytest.mark.gpu
def test_the_temporary_trace_goes_at_exit_but_not_with_a_forked_child(python):
    job = """
        start()
        with gpushim.profile(then=lambda _: print("then", flush=True)) as profiler:
            spin("work", 1000)
            if not (child := os.fork()):
                with gpushim.scope("child"):
                    gpushim.step()
                sys.exit()
            assert os.waitpid(child, 0)[1] == 0
        profiler.result.export("kept.json")
        print(*os.listdir(os.environ["TMPDIR"]))
    """
    outcome = run(python, SPINNING + job, PYTHONWARNINGS="ignore::DeprecationWarning")
    assert re.fullmatch(r"then\ngpushim-\w+\n", outcome.stdout) and not outcome.stderr
    assert not temporary(python) and not python.out.exists()
    assert '"work"' in (python.folder / "kept.json").read_text()


@pytest.mark.gpu
def test_cupti_comes_and_goes_while_modules_are_loaded(python):
    """Loading does not stop at the gate, so it meets attaching and detaching."""
    job = f"""
        import threading, time
        from tests.timing.jobs.spinner import call, handle
        from gpushim._device import _DELAY_PTX
        def load():
            start()
            while not done.wait({0 if REAL_GPU else 0.001}):
                call("cuModuleUnload", handle("cuModuleLoadData", _DELAY_PTX))
        start()
        done = threading.Event()
        threading.Thread(target=load).start()
        for _ in range({15 if REAL_GPU else 2}):
            with gpushim.profile() as profiler:
                spin("work", 1000)
            print(profiler.result.kernels[0].count)
            time.sleep(0.3)
        done.set()
    """
    outcome = run(python, SPINNING + job, None, capture="watch", log="debug")
    assert set(outcome.stdout.split()) == {"1"}
    assert "CUPTI is detached" in outcome.stderr


def test_a_buffer_that_cupti_keeps_holds_up_no_window_and_cuts_no_kernel_short(python):
    job = """
        start()
        for length_ns in (1_300_000_000, 1000, 1000):
            with gpushim.profile() as profiler, gpushim.scope("all"):
                spin("work", length_ns)
            print(profiler.result.kernels[0].total_ns - length_ns, profiler.result.notes)
    """
    outcome = run(python, SPINNING + job, None, capture="watch", log="debug", SIM_CUPTI_STUCK=1)
    assert outcome.stdout == "0 []\n" * 3
    assert outcome.stderr.count("was made to give it up") == 1


def test_a_worker_of_multiprocessing_removes_its_own(python):
    job = """
        import multiprocessing
        def worker():
            start()
            with gpushim.profile(then=lambda result: print(len(result.kernels), flush=True)):
                spin("work", 1000)
        multiprocessing.get_context("fork").Process(target=worker).start()
    """
    assert run(python, SPINNING + job).stdout == "1\n" and not temporary(python)


@pytest.mark.parametrize("earlier", ["pass", "with gpushim.profile(): spin('early', 1000)"])
@pytest.mark.parametrize("ending", ["gpushim.stop(), spin('late', 1000)", "pass"])
def test_start_without_the_preload_prints_a_command_that_works(python, earlier, ending):
    job = f"""
        start()
        {earlier}
        gpushim.start(), gpushim.start(), spin("work", 1000)
        {ending}
    """
    (command,) = run(python, SPINNING + job, GPUSHIM_DIR=None).stderr.splitlines()
    _, verb, path, *options = shlex.split(command.removeprefix("gpushim: next: "))
    assert verb == "report" and path.startswith(f"{python.folder}/gpushim-out/")
    assert python.kernels(*options, path=path) == {"work": 1}
    assert b"complete, no records lost" in python.ask(verb, *options, path=path).stdout
    assert python.ask("verify", path=path).stdout.startswith(b"whole")
    assert not temporary(python)


def test_a_kept_trace_that_had_to_be_copied_is_completed_at_exit(python):
    job = """
        def link(*_):
            raise OSError("another file system")
        os.link = link
        start()
        with gpushim.profile(): spin("early", 1000)
        gpushim.start(), spin("work", 1000), gpushim.stop()
        os.chdir("/")
        with gpushim.profile(): spin("late", 1000)
    """
    run(python, SPINNING + job)
    assert python.ask("verify").stdout.startswith(b"whole")
    assert python.kernels() == {"early": 1, "work": 1, "late": 1}


def test_a_kept_trace_is_not_written_through_a_link(python):
    job = """
        import glob
        start()
        with gpushim.profile(): spin("early", 1000)
        gpushim.start(), spin("work", 1000)
        (trace,) = map(os.path.basename, glob.glob("tmp/*/*.gpushim"))
        os.mkdir("out"), os.symlink("../precious", f"out/.{trace}.part")
        os.symlink(os.path.abspath(*glob.glob("tmp/*/*.gpushim")), f"out/{trace}")
        gpushim.stop()
    """
    (python.folder / "precious").write_text("mine")
    run(python, SPINNING + job)
    assert (python.folder / "precious").read_bytes() == b"mine"
    assert python.kernels() == {"early": 1, "work": 1}


TURNS = """
        import json, os
        x = torch.ones(1024, device="cuda")
        def theirs():
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as it:
                x.neg_(), x.neg_(), torch.cuda.synchronize()
            return sum("neg" in event.name for event in it.events())
        def ours():
            with gpushim.profile() as profiler, gpushim.scope("mine"):
                x.neg_(), x.neg_(), x.neg_()
            scope = profiler.result.scope("mine")
            return scope.launched if scope.total.gpu_ns else None
        seen = [theirs()]
        assert not [name for name in os.listdir(os.environ["TMPDIR"]) if "gpushim" in name]
        os.environ["GPUSHIM_PREFIX"] = "set-late"
        seen += [ours(), theirs(), gpushim.bench_kernels(x.neg_, "neg", runs=5).launches, theirs()]
        gpushim.start()
        print("RESULT", json.dumps({"seen": seen, "name": gpushim.stop().name}))
"""


@pytest.mark.parametrize(
    "imports", [pytest.param("gpushim, torch", marks=pytest.mark.gpu), "torch, gpushim"]
)
def test_torch_profiler_may_run_first_once_gpushim_is_imported(python, imports, record_property):
    result = result_of(run(python, f"        import {imports}{TURNS}"))
    record_property("figure", f"import {imports}, torch.profiler first: {result['seen']}")
    assert result["seen"] == [2, 3, 2, 5, 2]
    assert result["name"].startswith("set-late-")
    assert python.ask("verify").stdout.startswith(b"whole")


def test_scopes_reach_a_shim_that_only_watches_if_a_setting_goes_by_them(python):
    job = """
        start()
        for name in ("other", "wanted", "other"):
            with gpushim.scope(name):
                spin(name, 1000)
    """
    run(python, SPINNING + job, None, capture="range:wanted")
    assert python.kernels() == {"wanted": 1}
