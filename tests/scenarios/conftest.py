import pytest

from tests.scenarios.harness import Scenario


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: no other test may use the GPU meanwhile")


@pytest.fixture
def job(tmp_path):
    scenario = Scenario(tmp_path)
    yield scenario
    for running in scenario.started:
        running.stop()
