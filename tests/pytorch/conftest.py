import pytest

from tests.pytorch.harness import PyTorch


@pytest.fixture
def pytorch(tmp_path):
    with PyTorch(tmp_path) as scenario:
        yield scenario
