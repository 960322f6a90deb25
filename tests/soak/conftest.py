from tests.scenarios.conftest import job

__all__ = ["job"]
