import pytest

from tests.servers import live_server


@pytest.fixture(scope="package")
def client():
    """A server with low limits, so that a request which happens to be valid is also cheap."""
    limits = {"max_json_result": 2000, "max_arrow_result": 2000, "max_arrow_bytes": 10**6}
    with live_server(**limits) as connected:
        yield connected


@pytest.fixture(scope="package")
def impatient():
    with live_server(deadline_seconds=3) as connected:
        yield connected


@pytest.fixture(scope="package")
def unlimited():
    with live_server() as connected:
        yield connected
