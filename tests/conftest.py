import gc
from contextlib import suppress
from queue import Empty

import pytest
from hypothesis import HealthCheck, settings

from tests.servers import live_server
from variate.numerics.jit import background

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


def pytest_collection_finish():
    """The collected tests live to the end, so the garbage collector need not look at them."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def without_backlog():
    """A loop that a finished test asked for is not compiled, unless a later one asks again."""
    yield
    queue = background._queue()
    with suppress(Empty):
        while True:
            background._pending.discard(queue.get_nowait()[0])
            queue.task_done()


@pytest.fixture(scope="session")
def client():
    """A client of a live server with the default settings."""
    with live_server() as connected:
        yield connected
