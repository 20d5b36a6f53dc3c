from mpmath import mp

from tests.oracles.base import Oracle
from tests.oracles.normal import standard_cdf, standard_quantile
from variate.families.continuous.half_normal import HalfNormal


class HalfNormalOracle(Oracle):
    family = HalfNormal
    digits = 2000
    typical = ({"scale": 1.0}, {"scale": 0.02}, {"scale": 170.0})
    extreme = ({"scale": 5e-324}, {"scale": 1e308})
    slow = ({"scale": 1e-200}, {"scale": 1e160})
    magnitudes = {"scale": (1e-308, 1e308)}
    pinned_draws = (1.7085760005988337, 1.0307777065520145, 0.5100707291751654)

    def support(self):
        return mp.zero, mp.inf

    def log_prob(self, x):
        return -((x / self.scale) ** 2) / 2 - mp.log(self.scale * mp.sqrt(mp.pi / 2))

    def lower_tail(self, x):
        return 1 - self.upper_tail(x)

    def upper_tail(self, x):
        return 2 * standard_cdf(-x / self.scale)

    def icdf(self, p):
        return self.isf(1 - p)

    def isf(self, q):
        return -self.scale * standard_quantile(q / 2)

    def mean(self):
        return self.scale * mp.sqrt(2 / mp.pi)

    def variance(self):
        return self.scale**2 - self.mean() ** 2

    def skewness(self):
        mean = mp.sqrt(2 / mp.pi)
        return (2 * mean**3 - mean) / (1 - mean**2) ** 1.5

    def excess_kurtosis(self):
        squared = 2 / mp.pi
        return (3 - 2 * squared - 3 * squared**2) / (1 - squared) ** 2 - 3

    def mode(self):
        return mp.zero

    def entropy(self):
        return mp.log(mp.pi * mp.e * self.scale**2 / 2) / 2
