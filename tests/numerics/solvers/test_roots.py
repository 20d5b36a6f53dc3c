"""The root finder's safeguards, and implicit derivatives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from variate.numerics.arithmetic.dual import ONE, Dual
from variate.numerics.solvers.roots import implicit, solve

ROOTS = np.array([-1.7e308, -3.0, -1e-300, 0.0, 1e-310, 0.1, 1e200, 1.7e308])


@pytest.mark.parametrize("length", [np.inf, 1e300])
def test_the_sign_of_the_step_is_enough(length):
    def toward(x, root):
        return np.where(x == root, 0, np.copysign(length, root - x)), x == root

    with np.errstate(all="ignore"):
        assert_allclose(solve(toward, 1.0, -np.inf, np.inf, ROOTS), ROOTS, rtol=1e-12)


def test_a_step_that_is_nan_gives_nan():
    found = solve(lambda x, root: (root - x, x == root), 1.0, 0.0, 9.0, np.array([2.0, np.nan]))
    assert_allclose(found, [2, np.nan])


def test_a_root_moves_so_as_to_keep_its_residual():
    square = Dual(9.0, {"square": ONE})
    assert implicit(3.0, 3.0 * 3.0 - square, 2 * 3.0).tangents == {"square": 1 / 6}
