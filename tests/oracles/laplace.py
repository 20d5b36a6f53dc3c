from mpmath import mp

from tests.oracles.base import Oracle
from tests.oracles.shared import LocationScaleOracle
from variate.families.continuous.laplace import Laplace


class LaplaceOracle(Oracle):
    family = Laplace
    digits = 2000
    typical = LocationScaleOracle.typical
    extreme = (
        {"loc": 0.0, "scale": 5e-324},
        {"loc": 0.0, "scale": 1e-308},
        {"loc": 1e-200, "scale": 1e-205},
        {"loc": 1e15, "scale": 0.5},
        {"loc": 1.0, "scale": 1e160},
        {"loc": -1.25e308, "scale": 1e308},
        {"loc": 1.7e308, "scale": 4e305},
    )
    magnitudes = {"loc": (1e-308, 1e308), "scale": (1e-308, 1e308)}
    pinned_draws = (1.7426320211227941, 0.5020473493689118, -0.24846625925281607)

    def log_prob(self, x):
        return -abs(x - self.loc) / self.scale - mp.log(2 * self.scale)

    def lower_tail(self, x):
        half = mp.exp(-abs(x - self.loc) / self.scale) / 2
        return half if x < self.loc else 1 - half

    def upper_tail(self, x):
        return self.lower_tail(2 * self.loc - x)

    def icdf(self, p):
        return self.loc + self.scale * (mp.log(2 * p) if p < 0.5 else -mp.log(2 - 2 * p))

    def isf(self, q):
        return self.icdf(1 - q)

    def mean(self):
        return self.loc

    mode = mean

    def variance(self):
        return 2 * self.scale**2

    def skewness(self):
        return mp.zero

    def excess_kurtosis(self):
        return mp.mpf(3)

    def entropy(self):
        return mp.log(2 * self.scale * mp.e)
