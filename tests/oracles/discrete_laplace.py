from mpmath import mp

from tests.oracles.base import Oracle
from variate.families.discrete.discrete_laplace import DiscreteLaplace


class DiscreteLaplaceOracle(Oracle):
    family = DiscreteLaplace
    digits = 1200
    typical = ({"scale": 2.0}, {"scale": 0.3}, {"scale": 150.0})
    extreme = tuple({"scale": s} for s in (1e-300, 1e-3, 0.02, 1e6, 1e14, 1e17, 1e200, 1.5e308))
    magnitudes = {"scale": (1e-4, 1e308)}
    pinned_draws = (3.0, 1.0, 0.0)

    def log_prob(self, k):
        ratio = mp.exp(-1 / self.scale)
        return mp.log1p(-ratio) - mp.log1p(ratio) - abs(k) / self.scale

    def lower_tail(self, k):
        if k >= 0:
            return 1 - self.upper_tail(k)
        return mp.exp(k / self.scale) / (1 + mp.exp(-1 / self.scale))

    def upper_tail(self, k):
        return self.lower_tail(-k - 1)

    def mean(self):
        return mp.zero

    mode = skewness = mean

    def variance(self):
        return 1 / (2 * mp.sinh(0.5 / self.scale) ** 2)

    def excess_kurtosis(self):
        return 2 + mp.cosh(1 / self.scale)

    def entropy(self):
        return 1 / (self.scale * mp.sinh(1 / self.scale)) - self.log_prob(0)
