import pytest

from tests.scenarios.harness import Scenario


@pytest.fixture
def job(tmp_path):
    scenario = Scenario(tmp_path)
    yield scenario
    (tmp_path / "done").touch()  # what a test's commands wait for, outside the job's process group
    for running in scenario.started:
        running.stop()
