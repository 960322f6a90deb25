import os
import re

import pytest

from tests.gpu.harness import Jobs

collect_ignore_glob = [] if os.environ.get("REAL_GPU") == "1" else ["test_*.py"]


@pytest.fixture
def jobs(request, tmp_path_factory):
    # tmp_path cuts the test's name short, and with it the case that a kept trace came from.
    folder = tmp_path_factory.mktemp(re.sub(r"\W+", "-", request.node.name))
    jobs = Jobs(folder, are_alone=request.node.get_closest_marker("alone") is not None)
    yield jobs
    for job in jobs.started:
        job.stop()


@pytest.fixture
def figure(request):
    """Adds a line to the summary. Tests call it before they assert, so failures show theirs too."""
    return lambda text: request.node.user_properties.append(("figure", text))


@pytest.fixture
def table_row(request):
    """Adds a loop's row to the table of hits and misses, for the test to fill in."""

    def add(group, name):
        row = {"group": group, "name": name, "source": "-", "verdict": "FAILED", "detail": ""}
        request.node.user_properties.append(("row", row))
        return row

    return add
