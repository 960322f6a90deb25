"""Each check in jobs/, with the preload and without. A job runs once for all of its checks."""

import pytest

from tests.python.harness import JOBS, MODES, Python, checks_in
from tests.pytorch.harness import result_of, run_once
from tests.scenarios.harness import REAL_GPU

pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("mode", MODES)]


def each_check_of(job):
    """On a GPU one test takes them all, so that no worker only waits for another's job."""
    names = checks_in(job)
    groups = {"all": names} if REAL_GPU else {name.removeprefix("check_"): [name] for name in names}
    return pytest.mark.parametrize("checks", groups.values(), ids=groups)


@pytest.fixture
def judge(tmp_path_factory, record_property, mode, checks):
    def judge(job):
        options = {"kind": Python, "preload": MODES[mode], "capture": "watch"}
        scenario = run_once(tmp_path_factory, f"python-{job}-{mode}", JOBS / job, **options)
        results = {name: result_of(scenario.outcome)[name] for name in checks}
        for name, result in results.items():
            if result["figure"]:
                record_property("figure", f"python, {mode}, {name}: {result['figure']}")
        failures = [f"{name}: {it['failure']}" for name, it in results.items() if it["failure"]]
        assert not failures, "\n".join(failures)

    return judge


@each_check_of("plain.py")
def test_with_the_driver_alone(judge):
    judge("plain.py")


@each_check_of("models.py")
def test_with_pytorch(judge):
    judge("models.py")


@pytest.mark.alone
@each_check_of("events.py")
def test_against_cuda_events(judge):
    judge("events.py")
