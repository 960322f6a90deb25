"""How a run on a GPU is arranged: the order of tests, who has the GPU alone, what is printed.
`make test-gpu` loads it as a plugin, so that it holds whichever folders are run."""

import collections
import fcntl
import itertools
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

KEPT_SUFFIXES, KEPT_FILE_BYTES = (".gpushim", ".log", ".json"), 512 << 10


def table_lines(rows):
    tallies = collections.defaultdict(collections.Counter)
    for row in sorted(rows, key=lambda row: (row["group"], row["name"])):
        tallies[row["group"]][row["verdict"]] += 1
        yield "{group:<9}{name:<16}{source:<11}{verdict:<11}{detail}".format(**row)
    for group, tally in tallies.items():
        yield f"{group}: {tally['hit']} hits of {sum(tally.values())}"


def describe_gpu():
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        done = subprocess.run(query, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise pytest.UsageError(f"these tests need an NVIDIA GPU, but: {error}") from None
    return done.stdout.splitlines()[0].replace(", ", ", driver ")


class Progress:
    """Prints each result as it comes, so that a run that is cut short still says what it saw."""

    def __init__(self, config):
        self.config, self.gpu, self.figures, self.failures = config, describe_gpu(), [], []
        self.rows = []

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report):
        if report.when != "call" and not report.failed:
            return
        name = report.nodeid.split("::")[-1]
        terminal = self.config.pluginmanager.get_plugin("terminalreporter")
        outcome = "failed as expected" if hasattr(report, "wasxfail") else report.outcome
        terminal.write_line(f" {outcome} in {report.duration:.0f} s: {name}")
        mark = "FAILED " if report.failed else ""
        self.figures += [mark + text for key, text in report.user_properties if key == "figure"]
        if report.when == "call":
            self.rows += [row for key, row in report.user_properties if key == "row"]
        if report.failed:
            terminal.write_line(report.longreprtext[-2000:])
            crash = getattr(report.longrepr, "reprcrash", None)
            self.failures.append(f"{name}: {crash.message if crash else report.longreprtext}")

    def pytest_terminal_summary(self, terminalreporter):
        if self.failures:
            terminalreporter.section("failures in brief")
        for text in self.failures:
            terminalreporter.write_line(text[: max(200, 5000 // len(self.failures))])
        terminalreporter.section(f"figures from {self.gpu}")
        for text in sorted(self.figures):
            terminalreporter.write_line(text)
        if self.rows:
            terminalreporter.section("steps found while watching, against each job's own log")
        for line in table_lines(self.rows):
            terminalreporter.write_line(line)


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Progress(config))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """xdist deals two tests to each worker at first: make that a long one and a short one."""
    last = [item for item in items if item.get_closest_marker("alone")]
    long = [item for item in items if item.get_closest_marker("framework") and item not in last]
    short = [item for item in items if item not in last and item not in long]
    pairs = itertools.zip_longest(long, short)
    items[:] = [item for pair in pairs for item in pair if item] + last


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    """Every test shares a lock on this file, but for those marked `alone`. Waiting for it comes
    before the test's time limit starts."""
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        return (yield)


def pytest_sessionfinish(session):
    """GPU_TRACES names a .tar.gz for the small traces and logs of all tests."""
    archive = os.environ.get("GPU_TRACES")
    if not archive or hasattr(session.config, "workerinput"):
        return
    root = session.config._tmp_path_factory.getbasetemp()
    with tarfile.open(archive, "w:gz", compresslevel=3) as tar:
        for folder, _, names in os.walk(root):
            for path in (Path(folder, name) for name in names if name.endswith(KEPT_SUFFIXES)):
                wanted = "cache" not in path.relative_to(root).parts and path.is_file()
                if wanted and path.stat().st_size <= KEPT_FILE_BYTES:
                    tar.add(path, path.relative_to(root))
