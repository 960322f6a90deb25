import pytest

from tests.pytorch.harness import PyTorch


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: no other test may use the GPU meanwhile")


@pytest.fixture
def pytorch(tmp_path):
    scenario = PyTorch(tmp_path)
    yield scenario
    for running in scenario.started:
        running.stop()
