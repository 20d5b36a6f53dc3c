from math import ulp

from mpmath import mp

from tests.oracles.base import Oracle
from tests.oracles.normal import standard_cdf, standard_quantile
from variate.families.continuous.log_normal import LogNormal


class LogNormalOracle(Oracle):
    family = LogNormal
    digits = 700
    typical = (
        {"loc": 0.0, "scale": 1.0},
        {"loc": -3.25, "scale": 0.02},
        {"loc": 12.0, "scale": 2.5},
    )
    extreme = (
        {"loc": 0.0, "scale": 1e-12},
        {"loc": -800.0, "scale": 30.0},
        {"loc": 709.0, "scale": 1e-3},
        {"loc": 2.0, "scale": 1e6},
    )
    slow = (
        {"loc": 0.0, "scale": 1e-170},
        {"loc": -1e5, "scale": 447.0},
        {"loc": 1e100, "scale": 1e99},
    )
    magnitudes = {"loc": (1e-30, 1e4), "scale": (1e-300, 1e300)}
    pinned_draws = (3.8811292215178717, 1.6766672855232032, 0.7562948125609107)

    @classmethod
    def neighbours(cls, inputs):
        """With a scale below an ulp of loc, half an ulp is many deviations, and no derivative
        measures its effect. These move loc so that log x - loc is that of a rounded logarithm."""
        if not 0 < inputs.get("value", 0) < mp.inf:
            return []
        log_x = mp.log(inputs["value"])
        shifts = (log_x - mp.fadd(log_x, 0, prec=53, rounding=way) for way in "fc")
        return [inputs | {"loc": inputs["loc"] + x} for x in shifts if abs(x) <= ulp(inputs["loc"])]

    def support(self):
        return mp.zero, mp.inf

    def standard(self, x):
        return (mp.log(x) - self.loc) / self.scale

    def log_prob(self, x):
        return -(self.standard(x) ** 2) / 2 - mp.log(x * self.scale * mp.sqrt(2 * mp.pi))

    def lower_tail(self, x):
        return standard_cdf(self.standard(x))

    def upper_tail(self, x):
        return standard_cdf(-self.standard(x))

    def icdf(self, p):
        return mp.exp(self.loc + self.scale * standard_quantile(p))

    def isf(self, q):
        return mp.exp(self.loc - self.scale * standard_quantile(q))

    def mean(self):
        return mp.exp(self.loc + self.scale**2 / 2)

    def variance(self):
        return mp.expm1(self.scale**2) * self.mean() ** 2

    def skewness(self):
        return (mp.exp(self.scale**2) + 2) * mp.sqrt(mp.expm1(self.scale**2))

    def excess_kurtosis(self):
        w = mp.exp(self.scale**2)
        return w**4 + 2 * w**3 + 3 * w**2 - 6

    def mode(self):
        return mp.exp(self.loc - self.scale**2)

    def entropy(self):
        return self.loc + mp.log(2 * mp.pi * mp.e * self.scale**2) / 2
