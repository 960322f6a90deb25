"""Each family of functions, by each way of reaching it, is counted once under the name used."""

import re
from collections import Counter

import pytest

from tests.scenarios.harness import JOBS, window_kernels

BYTES = 4096
COPY, MEMSET = "cuMemcpy", "cuMemset"
HOOKED_IN_RUNTIME = re.compile("cuda(Malloc|Free|HostAlloc|Launch)")


def plain(name):
    """Without the marks of version and default stream that headers and compilers add."""
    return re.sub(r"^__|(_v\d)?(_pt(ds|sz))?$", "", name)


def recorded_calls(report):
    calls = Counter()
    for name, count in report["calls"].items():
        calls[plain(name)] += count
    return calls


def announced_calls(outcome):
    lines = outcome.stdout.splitlines()
    return [[plain(name) for name in line.split()[1:]] for line in lines if line[:5] == "call "]


def assert_runtime_calls(report, outcome, visible):
    """A call goes by the runtime's name where the shim can see that, and else by the driver's."""
    recorded, expected, names = recorded_calls(report), Counter(), set()
    for runtime, driver in announced_calls(outcome):
        lent = visible and (HOOKED_IN_RUNTIME.match(runtime) or runtime in recorded)
        expected[runtime if lent else driver] += 1
        names |= {runtime, driver}
    assert {name: recorded[name] for name in names if recorded[name]} == expected


@pytest.mark.gpu
@pytest.mark.parametrize("route", ["link", "dlsym", "proc"])
@pytest.mark.parametrize("program", ["routes", "routes-per-thread"])
def test_each_driver_call_is_counted_once(job, program, route):
    outcome = job.run_command([JOBS / program, route])
    report = job.whole_report()
    expected = Counter(name for (name,) in announced_calls(outcome))
    recorded = recorded_calls(report)
    assert {name: recorded[name] for name in expected} == expected
    assert job.kernels() == {
        "plain": 1,
        "from_library": 1,
        "configured": 1,
        "cooperative": 1,
        "node": 6,
    }
    assert report["launches"] == {"count": 6, "total": 6}
    assert report["kernels"]["without_launch"] == 0
    assert report["memory"]["live_at_exit_bytes"] == BYTES
    assert outcome.warnings == []


@pytest.mark.parametrize("program", ["routes", "routes-per-thread"])
def test_each_copy_and_memset_is_recorded_with_its_size(job, program):
    outcome = job.run_command([JOBS / program, "proc"])
    report, names = job.whole_report(), [name for (name,) in announced_calls(outcome)]
    for key, prefix in (("copies", COPY), ("memsets", MEMSET)):
        count = sum(name.startswith(prefix) for name in names)
        assert (report[key]["count"], report[key]["bytes"]) == (count, count * BYTES)
        assert report[key]["total_ns"] > 0


@pytest.mark.parametrize("program", ["runtime-shared", "runtime-per-thread", "runtime-static"])
def test_each_runtime_call_is_counted_once(job, program):
    outcome = job.run_command([JOBS / program])
    report = job.whole_report()
    assert_runtime_calls(report, outcome, visible=program != "runtime-static")
    assert job.kernels() == {"scale": 7}
    assert report["launches"] == {"count": 5, "total": 5}
    assert report["kernels"]["without_launch"] == 0
    assert report["memory"]["live_at_exit_bytes"] == BYTES


@pytest.mark.parametrize("versions", [[13], [12, 13], [13, 12]], ids=str)
def test_privately_loaded_runtimes_each_get_their_own_calls(job, versions):
    plugins = [JOBS / f"plugin-{version}.so" for version in versions]
    outcome = job.run_command([JOBS / "lookups", "plugins", *plugins])
    assert outcome.said("runtime") == versions * 2
    report = job.whole_report()
    assert_runtime_calls(report, outcome, visible=True)
    assert job.kernels() == {"scale": 7 * 2 * len(versions)}
    assert report["memory"]["live_at_exit_bytes"] == BYTES * 2 * len(versions)


def test_a_plugin_loaded_in_anothers_place_gets_its_own_runtime(job):
    versions = [12, 13, 12, 13]
    plugins = [JOBS / f"plugin-{version}.so" for version in versions]
    assert job.run_command([JOBS / "lookups", "unloading", *plugins]).said("runtime") == versions
    assert job.kernels() == {"scale": 7 * len(versions)}


@pytest.mark.parametrize("capture", ["all", "watch"])
def test_a_constructor_may_wait_for_a_thread_that_is_first_to_call_a_hook(job, capture):
    running = job.start(f"init launch a 1 sync dlopen {JOBS}/constructor.so", capture=capture)
    assert running.finish(patience_s=20).warnings == []
    assert job.whole_report()["memory"]["live_at_exit_bytes"] == 1 << 20


def test_cuda_may_start_inside_a_librarys_constructor(job):
    command = [JOBS / "lookups", "plugins", JOBS / "plugin-13.so"]
    outcome = job.run_command(command, PLUGIN_RUNS_EARLY=1)
    assert job.whole_report()["launches"] == {"count": 15, "total": 15}
    assert (job.kernels(), outcome.warnings) == ({"scale": 21}, [])


@pytest.mark.parametrize("program", ["runtime-shared", "runtime-static"])
@pytest.mark.parametrize("capture", ["profiler-api", "auto"])
def test_the_runtimes_profiler_calls_make_one_window(job, program, capture):
    job.run_command([JOBS / program, "region"], capture=capture)
    report = job.whole_report()
    assert report["kernels"]["count"] == 8
    assert report["launches"] == {"count": 8, "total": 16}


@pytest.mark.gpu
def test_graph_nodes_are_named_and_tied_to_their_replays(job):
    nodes = " ".join(f"launch node{index} 1" for index in range(20))
    loads = " ".join(f"load node{index}" for index in range(20))
    program = f"init {loads} capture [ {nodes} ] replay 3 start replay 100 stop replay 3 sync"
    job.run(program, capture="profiler-api")
    report = job.whole_report()
    assert job.kernels() == {f"node{index}": 100 for index in range(20)}
    assert window_kernels(report) == [2000]
    assert report["launches"]["count"] == 100
    assert (report["kernels"]["without_launch"], report["kernels"]["untimed"]) == (0, 0)


def test_a_failed_launch_is_a_call_but_no_launch(job):
    job.run("init launch a 2 repeat 3 [ launch-badly a ] sync")
    report = job.whole_report()
    assert report["calls"]["cuLaunchKernel"] == 5
    assert report["launches"] == {"count": 2, "total": 2}


def test_a_handle_that_is_used_again_after_unloading_gets_its_new_name(job):
    rounds = "repeat 20 [ launch first 3 sync unload launch second 1 sync unload ]"
    job.run(f"init {rounds}", capture="watch", step_on="kernel:second")
    assert [step["launches"] for step in job.steps()] == [4] * 20


def test_correlation_ids_that_wrap_or_restart_still_join(job):
    program = "init start launch a 300 stop launch b 5 sync wait between start launch c 300 stop"
    running = job.start(program, capture="profiler-api", SIM_CUPTI_FIRST_ID=2**32 - 100)
    running.expect("between")
    job.wait_for_event("detach")
    running.resume()
    running.finish()
    report = job.whole_report()
    assert job.kernels() == {"a": 300, "c": 300}
    assert window_kernels(report) == [300, 300]
    assert (report["kernels"]["without_launch"], report["kernels"]["before_launch"]) == (0, 0)
