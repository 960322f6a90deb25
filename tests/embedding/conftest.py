from tests.scenarios.conftest import job, pytest_configure

__all__ = ["job", "pytest_configure"]
