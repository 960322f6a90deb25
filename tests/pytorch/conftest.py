import pytest

from tests.pytorch.harness import PyTorch


@pytest.fixture
def pytorch(tmp_path):
    scenario = PyTorch(tmp_path)
    yield scenario
    for running in scenario.started:
        running.stop()
