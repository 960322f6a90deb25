"""Starts jobs on the GPU, with the shim or without, and reads what they leave."""

import collections
import contextlib
import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from tests.paths import BUILD, REPO
from tests.scenarios.harness import thread_states

PROGRAM_LIMIT_S, PYTHON_LIMIT_S = 60, 130


def program(name, *arguments):
    return [BUILD / "gpu" / name, *arguments]


def module(name, *arguments):
    return [sys.executable, "-m", name, *arguments]


def stepper(*arguments):
    return module("tests.gpu.jobs.stepper", *arguments)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _environment(folder):
    """Each job has its own caches, so that it compiles for itself, under the shim too."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GPUSHIM_")}
    return inherited | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(REPO), os.environ.get("PYTHONPATH")])),
        "PYTHONFAULTHANDLER": "1",
        "PYTHONWARNINGS": "ignore",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "cache/inductor"),
        "TRITON_CACHE_DIR": str(folder / "cache/triton"),
        "CUPY_CACHE_DIR": str(folder / "cache/cupy"),
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        # Autotuning would let two runs pick different kernels for one product.
        "XLA_FLAGS": "--xla_gpu_autotune_level=0",
    }


def demangle(name):
    """As torch.profiler does it, so that one kernel has one spelling in both lists."""
    function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    function.restype = ctypes.c_char_p
    text = function(name.encode(), None, None, None) if name.startswith("_Z") else None
    return text.decode() if text else name


class Job:
    """A process that starts at once, so that a test's jobs run side by side."""

    def __init__(self, folder, command, variables, is_alone=False):
        self.is_alone = is_alone
        self.folder, self.traces = folder, folder / "gpushim-out"
        self.limit_s = PYTHON_LIMIT_S if sys.executable in command else PROGRAM_LIMIT_S
        self.judges_status = self.judges_clock = True
        self.deadline = time.monotonic() + self.limit_s
        folder.mkdir()
        with open(folder / "stdout.log", "w") as out, open(folder / "stderr.log", "w") as errors:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                cwd=folder,
                env=_environment(folder) | variables,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=errors,
                preexec_fn=os.setpgrp,
            )

    def stop(self):
        """SIGTERM comes first, for launchers whose workers are in groups of their own."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self.process.poll() is None:
                os.killpg(self.process.pid, number)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.process.wait(3)

    def errors(self):
        return (self.folder / "stderr.log").read_text(errors="replace")

    def _fail(self, what):
        pytest.fail(f"job '{self.folder.name}' {what}\n{self.errors()[-900:]}", pytrace=False)

    def wait(self):
        try:
            status = self.process.wait(max(0, self.deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            status = None
        if status is None:
            states = thread_states(self.process.pid)
            self.stop()
            self._fail(f"still ran after {self.limit_s} s; threads: {states}")
        if status != 0 and self.judges_status:
            self._fail(f"ended with status {status}")

    def await_file(self, name):
        while not (self.folder / name).exists():
            if self.process.poll() is not None or time.monotonic() > self.deadline:
                self._fail(f"never made the file '{name}'")
            time.sleep(0.05)

    def read(self, name):
        """A JSON file that the job wrote."""
        self.wait()
        if not (self.folder / name).exists():
            self._fail(f"left no {name}")
        return json.loads((self.folder / name).read_text())

    def results(self):
        self.wait()
        lines = (self.folder / "stdout.log").read_text(errors="replace").splitlines()
        found = [json.loads(line[7:]) for line in lines if line.startswith("RESULT ")]
        if not found:
            self._fail("printed no result")
        return found

    def result(self):
        (only,) = self.results()
        return only

    def ask(self, command, *arguments):
        self.wait()
        return self.ask_now(command, *arguments)

    def ask_now(self, command, *arguments):
        words = [BUILD / "gpushim", command, self.traces, *map(str, arguments)]
        done = subprocess.run(words, capture_output=True, text=True, timeout=60)
        if done.returncode != 0:
            self._fail(f"left a trace on which 'gpushim {command}' says: {done.stderr}")
        return done.stdout

    def answer(self, command):
        """A command's JSON, which is also kept beside the trace."""
        text = self.ask(command, "--json")
        (self.folder / f"{command}.json").write_text(text)
        return json.loads(text)

    def assert_no_warning(self):
        warnings = [line for line in self.errors().splitlines() if "gpushim: warning" in line]
        if warnings:
            self._fail(f"drew a warning: {warnings[0]}")

    def ranks(self):
        """The report's processes, once checked for what must hold of every trace."""
        ranks = self.answer("report")["ranks"]
        for rank in ranks:
            kernels = rank["kernels"]
            faults = {key: kernels[key] for key in ("untimed", "without_launch")}
            # On a shared GPU CUPTI's clock can be off by more than a launch takes to start.
            early = kernels["before_launch"] if self.judges_clock else 0
            if early and (self.is_alone or early > kernels["count"] / 10):
                faults["before_launch"] = early
            faults |= {"lost": rank["lost"], "incomplete": not rank["complete"]}
            faults = {key: value for key, value in faults.items() if value != 0}
            if faults:
                self._fail(f"has {kernels['count']} kernels, and {faults}")
        self.assert_no_warning()
        return ranks

    def report(self):
        ranks = self.ranks()
        assert len(ranks) == 1, f"one process left traces {[rank['files'] for rank in ranks]}"
        return ranks[0]

    def kernels(self):
        """Rows of `gpushim kernels` by name."""
        self.report()
        rows = json.loads(self.ask("kernels", "--json"))["kernels"]
        return {demangle(row["mangled"]): row for row in rows}

    def counts(self):
        return {name: row["count"] for name, row in self.kernels().items()}

    def selected_counts(self, *filters):
        """Unlike `counts`, this takes the trace as it is, with its warnings."""
        rows = json.loads(self.ask("kernels", "--json", *filters))["kernels"]
        return {demangle(row["mangled"]): row["count"] for row in rows}

    def exported_names(self):
        """How often each name stands on a range or a mark of the job's, in the Chrome export."""
        path = self.folder / "chrome.json"
        self.ask("export", "-f", "chrome", "-o", path)
        events = json.loads(path.read_text())["traceEvents"]
        drawn = (event for event in events if event["ph"] in "XBbiI")
        return collections.Counter(event["name"] for event in drawn if event["cat"] != "phase")

    def reference_durations_ns(self):
        """What torch.profiler saw in this job: every kernel's duration, by name."""
        self.wait()
        durations = collections.defaultdict(list)
        for event in json.loads((self.folder / "reference.json").read_text())["traceEvents"]:
            if event.get("cat") == "kernel":
                durations[demangle(event["name"])].append(event["dur"] * 1000)
        if not durations:
            self._fail("showed torch.profiler no kernel")
        return durations

    def reference_counts(self):
        return {name: len(times) for name, times in self.reference_durations_ns().items()}


class Jobs:
    """One test's jobs, each in a folder under its name."""

    def __init__(self, folder, are_alone=False):
        self.folder, self.are_alone, self.started = folder, are_alone, []

    def bare(self, command, name="bare", variables=None):
        self.started.append(Job(self.folder / name, command, variables or {}, self.are_alone))
        return self.started[-1]

    def shimmed(self, command, name="shimmed", variables=None, **settings):
        added = {f"GPUSHIM_{key.upper()}": value for key, value in settings.items()}
        added["LD_PRELOAD"] = str(BUILD / "libgpushim.so")
        return self.bare(command, name, added | (variables or {}))


def assert_same_counts(ours, theirs):
    names = sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name))
    lines = [f"{ours.get(name, 0)} for {theirs.get(name, 0)}: {name[:90]}" for name in names[:6]]
    if names:
        pytest.fail(f"{len(names)} kernels' counts differ\n" + "\n".join(lines), pytrace=False)
