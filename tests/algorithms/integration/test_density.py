"""A family that has only a density gets its tails, moments and entropy from `Restricted`."""

from math import inf

import numpy as np
import pytest

from variate.algorithms.integration.density import Restricted
from variate.core.support import Centre, Point, Support
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import ONE, Dual, primal
from variate.numerics.arithmetic.elementary import log


class Triangle(Univariate):
    """On [0, 1], with its kink at `peak`."""

    def support(self):
        return Support(np.float64(0), np.float64(1))

    def kinks(self):
        return [self.peak]

    def bulk(self):
        return Centre(Point(primal(self.peak)), np.float64(0.3))

    def at_point(self, operation, x):
        return log(2 * where(x < self.peak, x / self.peak, (1 - x) / (1 - self.peak)))


Triangle.__abstractmethods__ = frozenset()
PEAK = np.array([0.01, 0.3, 0.9])
FAMILY = Triangle(peak=Dual(PEAK, {"peak": ONE}))


@pytest.fixture(autouse=True)
def _as_in_a_kernel():
    with np.errstate(all="ignore"):
        yield


def test_the_mean_and_the_entropy():
    whole = Restricted.of(FAMILY)
    mean = whole.mean(Point.rounded)
    assert mean.value == pytest.approx((1 + PEAK) / 3, rel=1e-13)
    assert mean.tangents["peak"] == pytest.approx(1 / 3, rel=1e-10)
    assert primal(whole.entropy()) == pytest.approx(0.5 - np.log(2), rel=1e-12)


@pytest.mark.parametrize("x", [1e-200, 0.005, 0.95])
def test_a_tail_and_its_derivatives(x):
    found = Restricted.of(FAMILY, -inf, Dual(np.float64(x), {"x": ONE})).log_mass()
    if x < 0.01:
        want = 2 * np.log(x) - np.log(PEAK), -1 / PEAK, 2 / x
    else:
        rest = (1 - x) ** 2 / (1 - PEAK)
        want = np.log1p(-rest), -rest / (1 - PEAK) / (1 - rest), 2 * rest / (1 - x) / (1 - rest)
    for got, each in zip((found.value, *map(found.tangents.get, ("peak", "x"))), want, strict=True):
        assert got == pytest.approx(each, rel=1e-10)
