"""gpushim.h, and what becomes of windows when the steps that they wait for pause or change."""

import subprocess

import pytest

from tests.paths import BUILD, REPO
from tests.scenarios.harness import eventually, traced

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
PROGRAM = """
#include "preload/gpushim.h"
#ifdef __cplusplus
extern "C" {
#endif
int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int);
#ifdef __cplusplus
}
#endif
int main(void) {
    void *context, (*step)(void) = gpushim_step;
    gpushim_stage("Decode");
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0))
        return 1;
    gpushim_start();
    gpushim_push("scope");
    step();
    gpushim_pop();
    gpushim_step();
    gpushim_stop();
    gpushim_flush();
    return 0;
}
"""


@pytest.mark.parametrize("compiler", ["cc -x c -std=c89", "c++ -x c++ -std=c++20"])
@pytest.mark.parametrize(
    "flags", ["-O2 -fPIE -pie", "-O0 -fno-pie -no-pie", "-O2 -fno-pie -no-pie -masm=intel"]
)
def test_the_header_works_however_a_program_is_built(job, compiler, flags):
    program, driver = job.folder / "marks", BUILD / "sim" / "libcuda.so.1"
    words = [*compiler.split(), *flags.split(), *STRICT, f"-I{REPO}", "-o", program]
    subprocess.run([*words, "-", "-x", "none", driver], input=PROGRAM, text=True, check=True)
    job.run_command([program], preload=[])
    assert job.files() == []
    job.run_command([program], step_on="api")
    assert [step["stage"] for step in job.steps()] == ["decode", "decode"]
    assert [row["name"] for row in job.json("tree")["scopes"]] == ["scope"]


def test_marks_after_an_unmarked_loop_all_count(job):
    lap = "copy 64 launch a 5 launch b 1 sync"
    running = job.start(f"init repeat 40 [ {lap} ] wait found repeat 7 [ {lap} step ]")
    running.expect("found")
    eventually(lambda: b'"recurrence"' in job.ask("steps", "--json").stdout, "steps are found")
    running.resume()
    (warning,) = running.finish().warnings
    steps = job.steps()
    assert "GPUSHIM_STEP_ON=api" in warning
    assert [step["source"] for step in steps].count("api") == 7
    assert [step["step"] for step in steps] == list(range(len(steps)))


def test_steps_with_no_end_go_on_after_a_long_pause(job):
    step = "stamp 100 sync step"
    program = f"init repeat 8 [ {step} ] sleep 900 repeat 4 [ {step} ]"
    job.run(program, steps="5-", deadline="300ms")
    assert (traced(job.steps()), job.stamps()) == (list(range(5, 12)), list(range(5, 12)))


def test_a_stage_that_is_rarer_than_the_deadline_is_caught_the_second_time(job):
    decodes = "stage decode repeat 30 [ launch a 1 sync sleep 20 step ]"
    program = f"init repeat 3 [ {decodes} stage prefill stamp 100 sync step ]"
    job.run(program, stages="prefill:1", deadline="200ms")
    assert job.stamps() == [1]


def test_a_window_waits_for_steps_that_are_longer_than_the_deadline(job):
    program = "init repeat 7 [ stamp 100 sync sleep 200 step ]"
    assert job.run(program, steps="4-6", deadline="50ms").warnings == []
    assert job.stamps() == [4, 5, 6]


def test_a_job_with_steps_but_no_stages_is_told_so(job):
    (warning,) = job.run("init repeat 9 [ launch a 1 sync step ]", stages="decode:3").warnings
    assert "GPUSHIM_STAGE_ON" in warning


@pytest.mark.parametrize("window", [{"steps": "1000+5"}, {"stages": "prefill:3"}])
def test_stop_ends_the_tracing_ahead_of_a_window(job, window):
    program = "init stage decode launch a 1 sync step wait recording wait detached"
    running = job.follow(program, **window)
    running.hold_for_cupti("recording")
    job.wait_for_trace()
    assert job.ask("stop").returncode == 0
    running.hold_for_cupti("detached")
    running.finish()
    assert job.kernels() == {}
