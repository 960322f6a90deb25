import pytest

from tests.scenarios.harness import Scenario


@pytest.fixture
def job(tmp_path):
    with Scenario(tmp_path) as scenario:
        yield scenario
        # What a test's commands wait for, outside the job's process group.
        (tmp_path / "done").touch()
