"""The generic suite runs once on each backend."""

import numpy as np
import pytest

from tests.profiles import is_thorough
from tests.runtime.backends.gpu.backends import has_gpu, on_backend


def pytest_generate_tests(metafunc):
    available = ["numpy", *["cupy"] * has_gpu()]
    available += ["stand-in"] * is_thorough()
    chosen = metafunc.config.getoption("backend") or available
    metafunc.parametrize("backend", chosen, indirect=True, scope="module")


@pytest.fixture(autouse=True, scope="module")
def backend(request):
    with on_backend(request.param), pytest.MonkeyPatch.context() as patch:
        if request.param != "numpy":
            patch.setattr(request.module, "assert_array_equal", _assert_alike, raising=False)
            patch.setattr(np.testing, "assert_equal", _assert_alike)
        yield


def _assert_alike(got, want, message=""):
    """A GPU leaves scalars to the host, whose special functions round otherwise than its own."""
    if isinstance(want, dict):
        assert got.keys() == want.keys()
        got, want = [got[key] for key in want], list(want.values())
    if isinstance(got, tuple | list) and isinstance(want, tuple | list):
        for pair in zip(got, want, strict=True):
            _assert_alike(*pair, message)
    else:
        np.testing.assert_allclose(got, want, rtol=1e-12, err_msg=message)
