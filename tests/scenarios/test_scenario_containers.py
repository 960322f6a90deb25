"""In a container, devices and processes have other numbers than the machine gives them."""

import subprocess

import pytest

from tests.scenarios.harness import MIB, eventually

OTHERS_BYTES = 1024 * MIB
CONTEXT_BYTES = 512 * MIB


@pytest.mark.parametrize("visible, ordinal, gpu", [("2,0,1", 0, 2), ("2,0,1", 1, 0), ("3", 0, 3)])
def test_a_reordered_device_gets_its_own_memory_figure(job, visible, ordinal, gpu):
    machine = {"SIM_DEVICES": 4, "SIM_OTHERS_BYTES": OTHERS_BYTES, "CUDA_VISIBLE_DEVICES": visible}
    program = f"device {ordinal} alloc 0 plain {100 * MIB} launch a 1 wait ready"
    running = job.start(program, flush="10ms", sample="5ms", **machine)
    running.expect("ready")
    job.wait_for_kernels(1)
    used_bytes = gpu * OTHERS_BYTES + CONTEXT_BYTES + 100 * MIB
    eventually(
        lambda: job.report()["memory"]["peak_device_used_bytes"] == used_bytes,
        f"the sample of GPU {gpu} is in the file",
    )
    running.resume()
    running.finish()
    assert job.whole_report()["memory"]["peak_device_used_bytes"] == used_bytes


@pytest.fixture(params=[["--mount-proc"], []], ids=["own proc", "the machine's proc"])
def as_pid_1(request):
    command = ["unshare", "--map-root-user", "--pid", "--kill-child", *request.param]
    try:
        done = subprocess.run([*command, "true"], capture_output=True, text=True, timeout=60)
    except FileNotFoundError:
        pytest.skip("unshare is not installed")
    if done.returncode:
        pytest.skip(f"no pid namespace is to be had here: {done.stderr.strip()}")
    return command


def test_as_pid_1_the_job_is_traced_as_itself_and_has_no_stray_child(job, as_pid_1):
    steps = "repeat 20 [ stamp 100 step ] sync"
    program = f"init {steps} sleep 100 say-status VmRSS expect-no-child"
    outcome = job.run_command([*as_pid_1, *job.script(program)], steps="10+2", sample="1ms")
    report, (file,) = job.whole_report(), job.files()
    assert (report["pid"], job.stamps(), outcome.warnings) == (1, [10, 11], [])
    assert file.name.endswith("-1.gpushim")
    (resident_kib,) = outcome.said("VmRSS")
    assert 0.5 < report["memory"]["peak_resident_bytes"] / (resident_kib * 1024) < 2


def test_as_pid_1_the_process_ends_with_its_last_thread(job, as_pid_1):
    program = "init detached [ sleep 50 launch a 5 sync ] pthread_exit"
    job.run_command([*as_pid_1, *job.script(program)])
    assert job.whole_report()["kernels"]["count"] == 5


def test_two_containers_whose_jobs_are_both_pid_1_share_a_folder(job, as_pid_1):
    for count in (1, 2):
        job.run_command([*as_pid_1, *job.script(f"init launch a {count} sync")])
    assert sorted(job.kernels(path=file)["a"] for file in job.files()) == [1, 2]
    assert job.kernels() == {"a": 2}
