import pytest
from hypothesis import HealthCheck, settings

from tests.servers import live_server

_SEEDED = {
    "derandomize": True,
    "database": None,
    "deadline": None,
    "suppress_health_check": list(HealthCheck),
}
settings.register_profile("quick", max_examples=15, **_SEEDED)
settings.register_profile("thorough", max_examples=500, **_SEEDED)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--backend",
        action="append",
        choices=["numpy", "cupy", "stand-in"],
        help="where the generic suite runs; by default on every backend that is available",
    )


@pytest.fixture(scope="session")
def client():
    """A client of a live server with the default settings."""
    with live_server() as connected:
        yield connected
