"""`run`, `doctor` and the help. `run` uses the plain build: a sanitised shim suits no other job."""

import os
import re
import shutil
import signal

import pytest

from tests.command.cli import PLAIN, ask, gpushim, refusal, screen
from tests.paths import BUILD, REPO

SHIM = BUILD / "libgpushim.so"
COMMANDS = ["run", "report", "findings", "kernels", "tree", "breakdown", "steps", "memory"]
COMMANDS += ["hang", "ranks", "diff", "sweep", "export", "start", "stop", "status", "top"]
COMMANDS += ["verify", "doctor"]


def environment(**variables):
    return {"PATH": os.environ["PATH"], **variables}


def job_environment(*flags, program=PLAIN, cwd=None, **variables):
    options = {"program": program, "cwd": cwd, "env": environment(**variables)}
    lines = gpushim("run", *flags, "--", "env", **options).stdout.splitlines()
    return dict(line.split("=", 1) for line in lines)


def install(folder, shim_folder):
    for file, place in [(PLAIN, folder), (SHIM, shim_folder)]:
        if place:
            place.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, place)
    return folder / "gpushim"


def test_flags_become_settings_and_nothing_else_is_invented(tmp_path):
    flags = ["--steps", "10+5", "--step-on=kernel:a=*", "--record", "-memory", "--dir", "a b"]
    seen = job_environment(*flags, cwd=tmp_path, GPUSHIM_STEPS="bad", GPUSHIM_LOG="warn")
    assert {name: value for name, value in seen.items() if name.startswith("GPUSHIM_")} == {
        "GPUSHIM_STEPS": "10+5",
        "GPUSHIM_STEP_ON": "kernel:a=*",
        "GPUSHIM_RECORD": "-memory",
        "GPUSHIM_DIR": f"{tmp_path}/a b",
        "GPUSHIM_LOG": "warn",
    }
    assert job_environment(cwd=tmp_path)["GPUSHIM_DIR"] == f"{tmp_path}/gpushim-out"
    assert os.listdir(tmp_path) == []


def test_an_existing_preload_is_kept_and_ours_is_added_once():
    assert job_environment()["LD_PRELOAD"] == str(SHIM)
    assert job_environment(LD_PRELOAD="libm.so.6")["LD_PRELOAD"] == f"libm.so.6:{SHIM}"
    assert job_environment(LD_PRELOAD=f"{SHIM} libm.so.6")["LD_PRELOAD"] == f"{SHIM} libm.so.6"


@pytest.mark.parametrize(
    ("flags", "variables", "expected"),
    [
        (["--buffer", "lots"], {}, "GPUSHIM_BUFFER=lots"),
        ([], {"GPUSHIM_CAPTURE": "maybe"}, "GPUSHIM_CAPTURE=maybe"),
        (["--bufer", "1M"], {}, "no option '--bufer'"),
        (["--steps"], {}, "--steps needs a value"),
    ],
)
def test_a_bad_value_stops_the_job_from_starting(tmp_path, flags, variables, expected):
    job = ["--", "touch", tmp_path / "ran"]
    assert expected in refusal("run", *flags, *job, env=environment(**variables))
    assert os.listdir(tmp_path) == []


def test_status_signals_and_arguments_are_the_jobs_own(tmp_path):
    gpushim("run", "--", "sh", "-c", "exit 42", status=42, program=PLAIN)
    gpushim("run", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM, program=PLAIN)
    assert gpushim("run", "printf", "%s|", "--help", "", program=PLAIN).stdout == "--help||"
    assert "cannot run" in gpushim("run", tmp_path / "absent", status=127, program=PLAIN).stderr
    gpushim("run", tmp_path, status=126, program=PLAIN)
    assert "needs a job" in refusal("run", "--")


@pytest.mark.parametrize(("command", "shim"), [("bin", "lib"), ("my tools", "my tools")])
def test_the_shim_is_found_and_loaded_wherever_it_is_installed(tmp_path, command, shim):
    (tmp_path / "link").symlink_to(install(tmp_path / command, tmp_path / shim))
    done = gpushim("run", "cat", "/proc/self/maps", program=tmp_path / "link")
    assert f"{tmp_path / shim}/libgpushim.so" in done.stdout
    assert done.stderr == ""


def test_a_shim_that_cannot_be_preloaded_is_refused(tmp_path):
    colon = install(tmp_path / "a:b", tmp_path / "a:b")
    assert "LD_PRELOAD cannot hold" in refusal("run", "true", program=colon)
    assert "cannot find libgpushim.so" in refusal("run", "true", program=install(tmp_path, None))


def doctor(tmp_path, status, program=PLAIN, **variables):
    env = environment(LD_LIBRARY_PATH=str(BUILD / "sim"), **variables)
    answer = ask("doctor", status=status, program=program, cwd=tmp_path, env=env)
    assert answer["can_trace"] == (status == 0)
    assert all(check["advice"] for check in answer["checks"] if check["state"] != "ok")
    return answer["checks"]


def test_doctor_passes_a_good_machine_and_leaves_no_context_or_file(tmp_path):
    log = tmp_path / "log"
    checks = doctor(tmp_path, 0, SIM_DEVICES="2", SIM_LOG=str(log), LD_PRELOAD=str(SHIM))
    states = {check["subject"]: check["state"] for check in checks if check["subject"] != "folder"}
    assert states == dict.fromkeys(
        ["settings", "injection", "shim", "stacks", "driver", "GPU", "CUPTI", "NVML"], "ok"
    )
    assert sum("Simulated GPU" in check["found"] for check in checks) == 2
    assert "attach" in log.read_text() and "context" not in log.read_text()
    assert os.listdir(tmp_path) == ["log"]


@pytest.mark.parametrize(
    ("variables", "subject", "state", "expected"),
    [
        ({"SIM_DEVICES": "0"}, "GPU", "problem", "sees none"),
        ({"SIM_CUPTI_VERSION": "140000"}, "CUPTI", "problem", "newer than the driver"),
        ({"SIM_CUPTI_VERSION": "26"}, "CUPTI", "caution", "older than the driver"),
        ({"SIM_CUPTI_VERSION": "14"}, "CUPTI", "problem", "older than CUDA 12"),
        ({"SIM_CUPTI_FAIL": "cuptiSubscribe"}, "CUPTI", "problem", "refuses to trace"),
        ({"GPUSHIM_CUPTI": "/absent/cupti.so"}, "CUPTI", "problem", "/absent/cupti.so"),
        ({"GPUSHIM_CUPTI": "libm.so.6"}, "CUPTI", "problem", "not a working CUPTI"),
        ({"SIM_NVML_FAIL": "1"}, "NVML", "caution", "does not start"),
        ({"GPUSHIM_DIR": f"{PLAIN}/out"}, "folder", "problem", "Not a directory"),
        ({"GPUSHIM_BUFFER": "lots"}, "settings", "problem", "GPUSHIM_BUFFER=lots"),
        ({"GPUSHIM_STEP": "5"}, "settings", "caution", "did you mean"),
        ({"GPUSHIM_CAPTURE": "off"}, "settings", "problem", "does nothing"),
        ({"CUDA_INJECTION64_PATH": "/other.so"}, "injection", "caution", "another tool"),
        ({"NVTX_INJECTION64_PATH": "/other.so"}, "injection", "caution", "NVTX ranges"),
    ],
)
def test_doctor_names_each_problem(tmp_path, variables, subject, state, expected):
    checks = doctor(tmp_path, int(state == "problem"), **variables)
    (found,) = [c["found"] for c in checks if (c["subject"], c["state"]) == (subject, state)]
    assert expected in found


def test_doctor_does_not_blame_a_cupti_that_is_silent_for_want_of_a_gpu(tmp_path):
    cupti = {
        "GPUSHIM_CUPTI": str(BUILD / "sim/libcupti.so.13"),
        "SIM_CUPTI_FAIL": "cuptiGetVersion",
    }
    checks = doctor(tmp_path, 1, SIM_DEVICES="0", **cupti)
    assert [check["state"] for check in checks if check["subject"] == "CUPTI"] == ["caution"]


def test_doctor_finds_the_cupti_of_the_active_python_environment(tmp_path):
    wheel = tmp_path / "env/lib/python3.12/site-packages/nvidia/cu13/lib"
    wheel.mkdir(parents=True)
    (wheel / "libcupti.so.13").symlink_to(BUILD / "sim/libcupti.so.13")
    checks = doctor(tmp_path, 0, VIRTUAL_ENV=str(tmp_path / "env"))
    assert [str(wheel) in c["found"] for c in checks if c["subject"] == "CUPTI"] == [True]


def test_doctor_tells_a_missing_shim_and_a_false_driver(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("not a library")
    env = environment(LD_LIBRARY_PATH=str(tmp_path))
    text = screen("doctor", status=1, program=install(tmp_path, None), env=env)
    assert "PROBLEM shim" in text and "PROBLEM driver" in text


def test_the_version_and_the_list_of_commands():
    assert gpushim("--version").stdout == "gpushim 0.1.0\n"
    assert re.findall(r"^  (\w+) ", gpushim("--help").stdout, re.MULTILINE) == COMMANDS
    assert "usage:" in gpushim(status=2).stderr
    assert "no command 'reprot'" in refusal("reprot")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_its_options_are_in_the_manual(command):
    text = screen(command, "--help")
    assert text.startswith(f"usage: gpushim {command} ")
    pages = ["settings.md"] if command == "run" else sorted((REPO / "docs").glob("*.md"))
    manual = "".join((REPO / "docs" / page).read_text() for page in pages)
    assert [flag for flag in re.findall(r"--[a-z-]+", text) if flag not in manual + "--help"] == []
