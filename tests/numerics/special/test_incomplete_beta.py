"""The incomplete beta function where its methods meet, and at shapes too large for the oracle."""

import numpy as np
import pytest
from mpmath import mp

from tests.oracles.incomplete_beta import beta_tail, log_beta
from variate.numerics.arithmetic.dual import ONE, Dual
from variate.numerics.special.beta import BetaPoint
from variate.numerics.special.incomplete_beta import beta_cdf, beta_sf


@pytest.fixture(autouse=True)
def _quiet_as_in_a_job():
    with np.errstate(all="ignore"):
        yield


def point_at(a, b, x):
    a, b, x = np.float64([a, b, x])
    return BetaPoint.at(Dual(a, {"a": ONE}), Dual(b, {"b": ONE}), x, 1 - x, np.log(x), np.log1p(-x))


def deviations_from_the_mean(a, b, z):
    return (a + z * np.sqrt(a * b / (a + b))) / (a + b)


@pytest.mark.parametrize(("a", "b"), [(0.3, 7.0), (40.0, 2.5), (150.0, 90.0)])
@pytest.mark.parametrize("x", [0.01, 0.3, 0.6, 0.99])
def test_the_oracle_agrees_with_mpmath(a, b, x):
    with mp.workdps(50):
        want = mp.betainc(a, b, 0, x, regularized=True)
        assert abs(beta_tail(a, b, x, 1 - mp.mpf(x)) / want - 1) < 1e-45


@pytest.mark.parametrize(("a", "b"), [(199.0, 200.0), (200.0, 200.0), (100.5, 1e6), (1e6, 100.5)])
@pytest.mark.parametrize("z", [-4.01, -3.99, 0.0, 3.99, 4.01])
def test_both_sides_of_the_normal_expansions_reach(a, b, z):
    x = deviations_from_the_mean(a, b, z)
    got = (beta_cdf if z < 0 else beta_sf)(point_at(a, b, x))
    with mp.workdps(40):
        y = 1 - mp.mpf(x)

        def tail(a, b):
            return beta_tail(a, b, x, y) if z < 0 else beta_tail(b, a, y, x)

        assert got.value == pytest.approx(float(tail(a, b)), rel=2e-13, abs=0)
        for name, orders in [("a", (1, 0)), ("b", (0, 1))]:
            want = mp.diff(tail, (a, b), orders)
            assert got.tangents[name] == pytest.approx(float(want), rel=1e-11, abs=0)


@pytest.mark.parametrize("z", [-30.0, -4.1, -0.7])
def test_huge_shapes_keep_twelve_digits(z):
    a, b = 3e14, 7.1e14
    x = deviations_from_the_mean(a, b, z)
    got = beta_cdf(point_at(a, b, x))
    with mp.workdps(40):
        # Scaled by its value at x, since `quad` stops on an absolute error.
        def log_density(t):
            return (a - 1) * mp.log(t) + (b - 1) * mp.log1p(-t)

        top, width = log_density(mp.mpf(x)), mp.sqrt(a * b / (a + b) ** 3) / (1 - z)
        pieces = [x - n * width for n in (60, 30, 15, 7, 3, 0)]
        area = mp.quad(lambda t: mp.exp(log_density(t) - top), pieces, method="gauss-legendre")
        want = area * mp.exp(top - log_beta(a, b))
    assert got.value == pytest.approx(float(want), rel=1e-12, abs=0)
