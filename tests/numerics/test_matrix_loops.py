"""The compiled linear algebra, against LAPACK and against itself in other batches and layouts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from variate.numerics.jit import matrix_loops

# On each side of the widths of a panel, and of the rows that are summed together.
each_size = pytest.mark.parametrize("size", [1, 2, 4, 5, 8, 31, 32, 33, 70])


def covariances(size):
    factor = np.random.default_rng(size).normal(size=(3, size, 2 * size))
    return factor @ factor.mT / size + np.eye(size)


@each_size
def test_the_cholesky_factor_is_lapacks(size):
    matrices = covariances(size)
    factors = matrix_loops.cholesky(matrices)
    assert_allclose(factors, np.linalg.cholesky(matrices), rtol=0, atol=1e-14)
    assert_array_equal(np.triu(factors, 1), 0)
    assert_array_equal(matrix_loops.cholesky(np.asfortranarray(matrices)), factors)


@each_size
@pytest.mark.parametrize("bad", [-1.0, 0.0, np.nan])
def test_a_matrix_that_has_no_factor_spoils_only_its_own(size, bad):
    matrices = covariances(size)
    expected = matrix_loops.cholesky(matrices)
    matrices[1, size // 2, size // 2] = bad
    factors = matrix_loops.cholesky(matrices)
    assert not factors[1, -1, -1] > 0
    assert_array_equal(factors[::2], expected[::2])


@each_size
def test_a_column_has_the_same_bits_beside_any_others(size):
    triangle = np.linalg.cholesky(covariances(size))
    wide = np.random.default_rng(0).normal(size=(3, size + 3, size))
    b = np.random.default_rng(1).normal(size=(size, 37))
    for function, expected in [
        (lambda b: matrix_loops.product(wide, b), wide @ b),
        (lambda b: matrix_loops.product(triangle, b, is_lower=True), triangle @ b),
        (lambda b: matrix_loops.solve(triangle, b), np.linalg.solve(triangle, b)),
        (
            lambda b: matrix_loops.solve(triangle, b, transpose=True),
            np.linalg.solve(triangle.mT, b),
        ),
    ]:
        assert_allclose(found := function(b), expected, rtol=0, atol=1e-13)
        assert_array_equal(function(np.asfortranarray(b)), found)
        for cut in (slice(5, 6), slice(1, 4), slice(None, None, -2), slice(0, 0)):
            assert_array_equal(function(b[:, cut]), found[..., cut])


def test_every_pair_of_entries_is_tested_for_symmetry():
    matrices = np.ones((25, 5, 5)) + np.eye(25).reshape(25, 5, 5)
    assert_array_equal(matrix_loops.is_symmetric(matrices), np.eye(5, dtype=bool).ravel())
