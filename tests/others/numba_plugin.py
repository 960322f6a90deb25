"""The pytest plugin that numba-cuda's tests run with: it stands in for the conftest.py that their
wheel lacks, keeps them from managed memory, and notes each outcome as it comes."""

import os
import time

import pytest


def note(test, outcome):
    with open("outcomes.log", "a") as file:
        print(outcome, test, file=file)


@pytest.fixture(scope="class")
def initialize_from_pytest_config(request):
    request.cls._dump_failed_filechecks = False


def pytest_collection_modifyitems(items):
    """Managed memory can hang a GPU. The tests that use it say so, and any other is stopped."""
    from numba.cuda.cudadrv.driver import Context

    Context.memallocmanaged = lambda *_, **__: pytest.skip("it uses managed memory")
    items[:] = [item for item in items if "managed" not in item.nodeid.lower()]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    if time.time() > float(os.environ["OTHERS_DEADLINE"]):
        note(item.nodeid, "unreached")
        return True
    note(item.nodeid, "unfinished")


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        note(report.nodeid, report.outcome)


def pytest_collectreport(report):
    if not report.passed:
        note(report.nodeid, "uncollected")
