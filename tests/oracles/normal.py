from functools import cache

from mpmath import mp

from tests.oracles.base import Oracle
from tests.oracles.shared import LocationScaleOracle
from variate.families.continuous.normal import Normal


def by_tangent(value_and_derivative):
    """A function that is too slow in thousands of digits, as its tangent at a nearby point.

    That is right to 50 digits, and so are its differences however small their step.
    """
    at_anchor = cache(mp.workprec(400)(value_and_derivative))

    def function(x):
        anchor = mp.fadd(x, 0, prec=180)
        value, derivative = at_anchor(anchor)
        return value + derivative * (x - anchor)

    return function


@by_tangent
def _mills_ratio(z):
    if z > 1e25:
        return 1 / z, -1 / z**2
    ratio = mp.ncdf(-z) / mp.npdf(z)
    return ratio, z * ratio - 1


def standard_cdf(z):
    if abs(z) < 1e-30:
        return 0.5 + z * mp.npdf(0)
    tail = mp.npdf(z) * _mills_ratio(abs(z))
    return tail if z < 0 else 1 - tail


@by_tangent
def _lower_quantile(p):
    z = -mp.sqrt(-2 * mp.log(2 * p))
    for _ in range(12):
        z -= mp.log(mp.ncdf(z) / p) * mp.ncdf(z) / mp.npdf(z)
    return z, 1 / mp.npdf(z)


def standard_quantile(p):
    return _lower_quantile(p) if p < 0.5 else -_lower_quantile(1 - p)


class NormalOracle(Oracle):
    family = Normal
    digits = 2000
    typical = LocationScaleOracle.typical
    extreme = (
        {"loc": 0.0, "scale": 5e-324},
        {"loc": 1e15, "scale": 0.5},
        {"loc": 1.1e308, "scale": 9e307},
    )
    slow = (
        {"loc": 0.0, "scale": 1e-308},
        {"loc": 1e-200, "scale": 1e-205},
        {"loc": 1.0, "scale": 1e160},
    )
    magnitudes = {"loc": (1e-308, 1e308), "scale": (1e-308, 1e308)}
    pinned_draws = (1.3561261477659612, 0.516808064542796, -0.2793240151137796)

    def log_prob(self, x):
        return -(((x - self.loc) / self.scale) ** 2) / 2 - mp.log(self.scale * mp.sqrt(2 * mp.pi))

    def lower_tail(self, x):
        return standard_cdf((x - self.loc) / self.scale)

    def upper_tail(self, x):
        return standard_cdf((self.loc - x) / self.scale)

    def icdf(self, p):
        return self.loc + self.scale * standard_quantile(p)

    def isf(self, q):
        return self.loc - self.scale * standard_quantile(q)

    def mean(self):
        return self.loc

    mode = mean

    def variance(self):
        return self.scale**2

    def skewness(self):
        return mp.zero

    excess_kurtosis = skewness

    def entropy(self):
        return mp.log(2 * mp.pi * mp.e * self.scale**2) / 2
