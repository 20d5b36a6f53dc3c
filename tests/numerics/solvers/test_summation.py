import numpy as np
import pytest
from mpmath import mp

from variate.numerics.arithmetic.dual import ONE, Dual
from variate.numerics.arithmetic.elementary import exp
from variate.numerics.solvers.summation import approximate_sum

COUNTS = np.array([1, 2, 3, 255, 256, 257, 511, 513, 10_001, 2.0**52])


def test_a_sum_of_any_length_is_right():
    total = approximate_sum(lambda k: 1 / k, 1.0, COUNTS).within(1e-13)
    assert total == pytest.approx([float(mp.harmonic(n)) for n in COUNTS], rel=1e-14)


def test_a_sum_has_derivatives():
    rate = Dual(np.float64(1e-6), {"rate": ONE})
    total = approximate_sum(lambda k, rate: exp(-rate * k), 0.0, np.float64(1e8), rate).within(
        1e-13
    )
    expected = -1 / np.expm1(-1e-6), -0.25 / np.sinh(5e-7) ** 2
    assert (total.value, total.tangents["rate"]) == pytest.approx(expected, rel=1e-13)


def test_a_kink_far_from_the_ends_is_noticed():
    assert np.isnan(approximate_sum(lambda k: abs(k - 40_001), 0.0, np.float64(1e5)).within(1e-10))
