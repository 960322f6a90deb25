from contextlib import closing

import pytest

from scripts.bench import browser
from tests.page.visitor import Visitor


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    if not browser.PROGRAM:
        pytest.skip("there is no chromium-headless-shell")
    with closing(browser.Browser(tmp_path_factory.mktemp("browser"))) as running:
        yield running


@pytest.fixture
def page(chromium, tmp_path):
    """Whatever a test does, the page must log nothing and ask for nothing."""
    visitor = Visitor(chromium, tmp_path)
    yield visitor
    visitor.check_quiet()
