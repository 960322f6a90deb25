import pytest

from tests.scenarios.harness import Scenario


@pytest.fixture
def job(tmp_path):
    scenario = Scenario(tmp_path)
    yield scenario
    for running in scenario.started:
        running.stop()
