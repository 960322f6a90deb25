"""bench() and bench_kernels() with no framework, on kernels whose lengths are known."""

import shutil
import statistics

import pytest

from scripts.bench.machine import find_nsys
from tests.pytorch.harness import result_of, run_once
from tests.scenarios.harness import MIB, REAL_GPU
from tests.timing.harness import MODES, MS, US, Timed, lasted


@pytest.fixture(scope="module", params=MODES)
def job(request, tmp_path_factory):
    mode = request.param
    job = run_once(tmp_path_factory, f"timing-{mode}", "cases", kind=Timed, **MODES[mode])
    job.mode, job.cases = mode, result_of(job.outcome)
    return job


@pytest.fixture
def cases(job):
    return job.cases


@pytest.mark.gpu
def test_bench_times_only_the_runs(cases):
    timing, times_ns = cases["events"]["timing"], cases["events"]["timing"]["times_ns"]
    assert cases["events"]["calls"] == ["fn", "after"] * 6
    # The host may be held up between an event and its launch, but hardly in all three runs.
    extras_ns = [time_ns - ms * MS for time_ns, ms in zip(times_ns, [2, 1, 6], strict=True)]
    assert min(extras_ns) >= -2 * US and (REAL_GPU or min(extras_ns) < 20 * US)
    assert [timing[f"{key}_ns"] for key in ("min", "median", "max")] == sorted(times_ns)
    assert timing["mean_ns"] == pytest.approx(statistics.mean(times_ns))
    assert timing["stdev_ns"] == pytest.approx(statistics.stdev(times_ns))
    assert timing["text"].split()[:7] == ["runs", "mean", "median", "min", "max", "stdev", "3"]


@pytest.mark.gpu
def test_bench_finds_the_gpu_from_a_thread_with_no_context(cases):
    timing = cases["events_on_a_new_thread"]
    assert len(timing["times_ns"]) == 1 and timing["stdev_ns"] is None


@pytest.mark.gpu
def test_names_match_in_part_mangled_or_not_and_an_exact_one_wins(cases):
    one, several = cases["one_name"], cases["several_names"]
    assert (one["name"], one["launches"]) == ("void gemm<float>(float*)", 4)
    assert [each["name"] for each in several["each"]] == ["scale_rows", "scale", one["name"]]
    for each, length_us in zip([one, *several["each"]], [200, 100, 300, 200], strict=True):
        assert all(lasted(each[f"{key}_ns"], length_us * US) for key in ("mean", "min", "max"))
    assert len(several["text"].splitlines()) == 4


@pytest.mark.gpu
def test_a_name_that_matches_none_or_several_lists_the_candidates(cases):
    none, *all_three = cases["no_match"]["raised"].splitlines()
    several, *both = cases["two_matches"]["raised"].splitlines()
    assert "no kernel's name contains 'Memset'" in none
    assert "2 kernels' names contain 'scal'" in several
    assert sorted(map(str.strip, both)) == ["2 x scale", "2 x scale_rows"]
    assert sorted(all_three) == sorted([*both, "       2 x void gemm<float>(float*)"])


@pytest.mark.gpu
def test_the_warm_up_absorbs_autotuning(cases):
    assert cases["autotuned"]["launches"] == 4 and lasted(cases["autotuned"]["mean_ns"], 100 * US)


@pytest.mark.gpu
def test_a_period_splits_the_launches_of_a_run_or_is_refused(cases):
    means_ns = cases["period"]["period_means_ns"]
    assert all(map(lasted, means_ns, [300 * US, 100 * US, 200 * US])) and len(means_ns) == 3
    assert cases["period"]["launches"] == 12 and lasted(cases["period"]["mean_ns"], 200 * US)
    assert "3 a run, which period=2 does not divide" in cases["wrong_period"]["raised"]


@pytest.mark.gpu
def test_neither_flush_nor_delay_nor_barrier_matches_although_the_trace_has_them(cases):
    timing, work = cases["barrier"]["timing"], cases["barrier"]["work"]
    assert (timing["name"], timing["launches"]) == ("reduce", 2)
    assert lasted(timing["mean_ns"], 100 * US)
    assert work == [2 * cases["l2_bytes"], "gpushim_delay", "reduce", "reduce"] * 2


@pytest.mark.gpu
def test_an_interrupt_leaves_nothing_behind(cases):
    interrupted = cases["interrupted"]
    assert (interrupted["raised"], interrupted["next"]["launches"]) == (2, 4)
    assert REAL_GPU or interrupted["leaked_bytes"] == 0


@pytest.mark.gpu
def test_nothing_is_printed_and_the_flush_is_not_the_jobs_memory(job):
    assert len(job.outcome.stdout.splitlines()) == 1
    if job.mode == "preloaded":
        assert not job.outcome.warnings
        assert job.whole_report()["memory"]["peak_cuda_bytes"] == MIB
    else:
        assert job.outcome.stderr == "" and not job.out.exists()


def test_a_rank_that_lags_is_waited_for_in_the_barrier(tmp_path):
    job = Timed(tmp_path)
    variables = {"SIM_DEVICES": 2, "TMPDIR": tmp_path, "NCCL_SOCKET_IFNAME": "lo"}
    variables |= {"TORCH_NCCL_USE_COMM_NONBLOCKING": 0}
    ranks = [job.start(f"ranks {n}", **mode | variables) for n, mode in enumerate(MODES.values())]
    try:
        timings = [result_of(running.finish())["lined_up"] for running in ranks]
    finally:
        for running in ranks:
            running.stop()
    assert [timing.get("launches") for timing in timings] == [10, 10], timings
    assert all(timing["min_ns"] < 10 * MS for timing in timings)  # the lag is 20 ms


def test_names_stay_text(tmp_path):
    timing = Timed(tmp_path).results("cases odd_name")["odd_name"]
    assert timing["name"] == "<b>\x1b\n&"
    assert timing["text"].endswith(r"  <b>\x1b\n&") and r"&lt;b&gt;\x1b\n&amp;" in timing["html"]


@pytest.mark.parametrize(
    ("variable", "tool", "events_hold"),
    [
        ("NV_COMPUTE_PROFILER_PERFWORKS_DIR", "Nsight Compute", False),
        ("NV_SANITIZER_INJECTION_PORT_BASE", "compute-sanitizer", False),
        ("NSYS_PROFILING_SESSION_ID", "Nsight Systems", True),
    ],
)
def test_under_a_tool_it_runs_and_gives_no_number(tmp_path, variable, tool, events_hold):
    found = Timed(tmp_path).results("cases under_a_tool", **{variable: 1})["under_a_tool"]
    assert found["kernels"]["mean_ns"] is None
    assert f"gemm: no timing: the process runs under {tool}" in found["kernels"]["text"]
    assert (found["alone"], found["ranked"]) == (["fn"], ["fn"] * 3 + ["b", "fn"] * 2)
    assert (found["events"]["mean_ns"] is not None) == events_hold
    assert (tool in found["events"]["text"]) != events_hold


@pytest.mark.gpu
@pytest.mark.skipif(not REAL_GPU, reason="NVIDIA's tools need a GPU")
@pytest.mark.parametrize(
    ("tool", "program", "options"),
    [
        ("compute-sanitizer", shutil.which("compute-sanitizer"), []),
        ("Nsight Compute", shutil.which("ncu"), ["--kernel-name", "none"]),
        ("Nsight Systems", find_nsys(), ["profile", "--trace=cuda", "--sample=none"]),
    ],
    ids=["sanitizer", "ncu", "nsys"],
)
def test_the_real_tools_are_known(tmp_path, tool, program, options):
    if not program:
        pytest.skip(f"{tool} is not installed")
    job = Timed(tmp_path)
    command = [program, *options, *job.script("cases under_a_tool")]
    found = result_of(job.run_command(command, status=None, preload=[]))["under_a_tool"]
    assert found["kernels"]["why_untimed"] == f"the process runs under {tool}"


@pytest.mark.parametrize(
    ("fault", "value", "said"),
    [
        ("SIM_CUPTI_DROP", 4, "records were lost"),
        ("SIM_CUPTI_ZERO", 3, "no usable time for 1 of 4 launches"),
        ("SIM_CUPTI_REVERSE", 3, "no usable time for 1 of 4 launches"),
        ("SIM_CUPTI_SILENT", 1, "none was recorded"),
        ("SIM_CUPTI_FAIL", "cuptiActivityEnable", "cuptiActivityEnable"),
    ],
)
def test_faulty_records_give_no_number(tmp_path, fault, value, said):
    assert said in Timed(tmp_path).results("cases one_name", **{fault: value})["one_name"]["raised"]


def test_a_full_gpu_is_timed_without_the_flush(tmp_path):
    found = Timed(tmp_path).results("cases one_name with_no_flush", SIM_DEVICE_BYTES=600 * MIB)
    assert "needs 100 MiB; free them, or pass flush_l2=False" in found["one_name"]["raised"]
    assert lasted(found["with_no_flush"]["mean_ns"], 200 * US)


def test_wrong_use_is_named(cases):
    assert cases["wrong_use"] == [
        "ValueError: runs must be at least 1, not 0",
        "TypeError: warmup must be a whole number, not 0.5",
        "ValueError: period must be at least 1, not 0",
        "ValueError: names is empty",
        "TypeError: names must be a string or several, not b'gemm'",
        "TypeError: names must be a string or several, not None",
    ]
    assert "the function did not use CUDA" in cases["before_cuda"]["raised"]
