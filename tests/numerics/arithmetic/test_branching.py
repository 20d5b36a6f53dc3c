import numpy as np
import pytest
from numpy.testing import assert_array_equal

from variate.numerics.arithmetic.branching import branch, iterate, patch, where
from variate.numerics.arithmetic.dual import ONE, Dual


@pytest.mark.parametrize("size", [4, 10_000])
def test_a_branch_not_taken_cannot_poison_a_derivative(size):
    mask = np.arange(size) % 2 == 0
    good, bad = Dual(np.ones(size), {"a": 2.0}), Dual(np.full(size, np.nan), {"b": np.inf})
    for chosen in (
        where(mask, good, bad),
        branch(mask, lambda g, b: g, lambda g, b: b, good, bad),
        patch(bad, mask, lambda g: g, good),
    ):
        assert_array_equal(chosen.value, np.where(mask, 1, np.nan))
        assert_array_equal(chosen.tangents["a"], np.where(mask, 2, 0))
        assert_array_equal(chosen.tangents["b"], np.where(mask, 0, np.inf))


def test_each_element_stops_iterating_by_itself_or_is_nan():
    def halve(x):
        return x, x < 1, (x / 2,)

    answer = iterate(halve, Dual(np.array([3.0, 0.5, 1e9, 20.0]), {"x": ONE}), limit=8)
    assert_array_equal(answer.value, [0.75, 0.5, np.nan, 0.625])
    assert_array_equal(answer.tangents["x"][[0, 1, 3]], [1 / 4, 1, 1 / 32])
