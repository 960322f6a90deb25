"""The shim in processes that use no CUDA, beside other preloads, and under programs that probe."""

import sys

import pytest

from tests.scenarios.harness import JOBS, SHIM

BYSTANDERS = {
    "sh": ["sh", "-c", "echo one | tr a-z A-Z; ls /proc/$$/task | wc -l; echo two >&2; exit 3"],
    "python": [
        sys.executable,
        "-c",
        "import ctypes, json, os, sys; print(len(os.listdir('/proc/self/task')),"
        " os.listdir('/proc/self/fd'), ctypes.CDLL(None).abs(-4)); sys.exit(3)",
    ],
    "compiler": ["sh", "-c", "echo 'int main() { return 3; }' | cc -xc - -o three && ./three"],
    "unstarted driver": [JOBS / "script", "mark", "plain", "x", "say-status", "Threads"]
    + ["exit", "3"],
}
ORDERS = pytest.mark.parametrize("shim_first", [True, False], ids=["shim first", "shim last"])
INTERPOSERS = pytest.mark.parametrize("interposer", ["interposer.so", "interposer-dlsym.so"])


def beside(interposer, shim_first):
    return [SHIM, JOBS / interposer] if shim_first else [JOBS / interposer, SHIM]


@pytest.mark.parametrize("name", BYSTANDERS)
def test_a_process_without_cuda_gets_no_output_file_or_thread(job, name):
    bare = job.run_command(BYSTANDERS[name], status=3, preload=[])
    assert job.run_command(BYSTANDERS[name], status=3) == bare
    assert not job.out.exists()


def test_only_the_nvtx_variable_is_added_to_the_environment(job):
    bare, loaded = (job.run_command(["env", "-0"], preload=preload) for preload in ([], None))
    added = set(loaded.stdout.split("\0")) - set(bare.stdout.split("\0"))
    assert added == {f"LD_PRELOAD={SHIM}", f"NVTX_INJECTION64_PATH={SHIM}"}


def test_an_injection_variable_that_is_set_is_left_alone(job):
    outcome = job.run_command(["printenv", "NVTX_INJECTION64_PATH"], NVTX_INJECTION64_PATH="theirs")
    assert outcome.stdout == "theirs\n"


def test_a_launcher_that_only_asks_about_devices_gets_no_file_thread_or_cupti(job):
    outcome = job.run("init-driver expect-no-context sleep 100 say-status Threads")
    assert (outcome.said("Threads"), outcome.stderr) == ([1], "")
    assert not job.out.exists() and not job.events()


def test_a_machine_with_no_gpu_gets_no_file(job):
    outcome = job.run("init-fails say-status Threads", SIM_DEVICES=0)
    assert (outcome.said("Threads"), outcome.stderr) == ([1], "")
    assert not job.out.exists()


@pytest.mark.gpu
@ORDERS
@pytest.mark.parametrize(
    "interposer, route",
    [
        ("interposer.so", "link"),
        ("interposer-dlsym.so", "link"),
        ("interposer-dlsym.so", "dlsym"),
        ("interposer-dlvsym.so", "dlsym"),
    ],
)
def test_beside_another_interposer_each_hook_fires_once(job, interposer, route, shim_first):
    outcome = job.run_command([JOBS / "routes", route], preload=beside(interposer, shim_first))
    assert outcome.stdout.count("call cuLaunchKernel\n") == 5
    assert "interposer saw 5 launches" in outcome.stdout
    report = job.whole_report()
    assert report["calls"]["cuLaunchKernel"] == 5
    assert report["kernels"]["count"] == 10


@pytest.mark.gpu
@ORDERS
@INTERPOSERS
def test_beside_another_interposer_lookups_and_dlerror_are_unchanged(job, interposer, shim_first):
    command = [JOBS / "lookups", "driver"]
    theirs = job.run_command(command, preload=[JOBS / interposer])
    ours = job.run_command(command, preload=beside(interposer, shim_first))
    assert f"default getppid: in {JOBS / interposer}" in theirs.stdout
    assert ours.stdout.splitlines() == theirs.stdout.splitlines()


@pytest.mark.gpu
@ORDERS
def test_exceptions_still_unwind(job, shim_first):
    outcome = job.run_command([JOBS / "exceptions"], preload=beside("interposer.so", shim_first))
    assert "caught 100, unwound 100" in outcome.stdout
    assert job.kernels() == {"thrower": 100}


def test_a_name_is_found_exactly_where_it_is_without_the_shim(job):
    bare = job.run_command([JOBS / "lookups", "driver"], preload=[]).stdout
    assert "default cuInit: absent" in bare and "default cuInit: found" in bare
    assert job.run_command([JOBS / "lookups", "driver"]).stdout.splitlines() == bare.splitlines()


def test_a_private_library_keeps_its_own_lookup_scope(job):
    command = [JOBS / "lookups", "scope", JOBS / "plugin-13.so"]
    bare = job.run_command(command, preload=[]).stdout
    assert "plugin sees cudaMalloc: 1" in bare and "default cudaMalloc: absent" in bare
    assert job.run_command(command).stdout.splitlines() == bare.splitlines()


def test_what_a_private_library_finds_in_its_own_scope_is_hooked(job):
    job.run_command([JOBS / "lookups", "plugins", JOBS / "owner.so"])
    assert job.whole_report()["memory"]["live_at_exit_bytes"] == 2 * 4096


def test_an_injected_tool_whose_calls_we_cannot_see_keeps_cupti(job):
    job.run("init launch a 5 sync", CUDA_INJECTION64_PATH=JOBS / "machine.so")
    report = job.whole_report()
    assert (job.events()["attach"], len(report["gaps"]), report["launches"]["count"]) == (0, 1, 5)


def test_a_hook_with_nothing_under_it_returns_an_error(job):
    lines = job.run_command([JOBS / "lookups", "weak"]).stdout.splitlines()
    assert [line.split()[1] for line in lines] == ["failed"] * 8
    assert not job.out.exists()


@pytest.mark.parametrize("capture", ["all", "watch", "profiler-api"])
def test_hooks_leave_errno_alone(job, capture):
    calls = "start launch a 1 launch-badly a copy 64 alloc 0 plain 64 free 0 mark plain m sync stop"
    job.run(f"init load a keep-errno [ {calls} ]", capture=capture, step_on="sync")
    assert job.whole_report()["launches"]["total"] == 1
