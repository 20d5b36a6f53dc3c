"""The generic suite runs once on each backend."""

import pytest
from hypothesis import settings

from tests.gpu.backends import has_gpu, on_backend


def pytest_generate_tests(metafunc):
    available = ["numpy", *["cupy"] * has_gpu()]
    available += ["stand-in"] * (settings.get_current_profile_name() == "thorough")
    chosen = metafunc.config.getoption("backend") or available
    metafunc.parametrize("backend", chosen, indirect=True, scope="module")


@pytest.fixture(autouse=True, scope="module")
def backend(request):
    with on_backend(request.param):
        yield
