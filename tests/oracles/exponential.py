from mpmath import mp

from tests.oracles.base import Oracle
from tests.oracles.shared import ANY_SIZE
from variate.families.continuous.exponential import Exponential


class ExponentialOracle(Oracle):
    family = Exponential
    digits = 1100
    typical = ({"rate": 1.0}, {"rate": 0.03}, {"rate": 250.0})
    extreme = ({"rate": 5e-324}, {"rate": 1e-170}, {"rate": 1.5e308})
    magnitudes = {"rate": ANY_SIZE}
    pinned_draws = (2.4357792016827395, 1.195194529928857, 0.4942931890696846)

    def support(self):
        return mp.zero, mp.inf

    def log_prob(self, x):
        return mp.log(self.rate) - self.rate * x

    def lower_tail(self, x):
        return -mp.expm1(-self.rate * x)

    def upper_tail(self, x):
        return mp.exp(-self.rate * x)

    def icdf(self, p):
        return -mp.log1p(-p) / self.rate

    def isf(self, q):
        return -mp.log(q) / self.rate

    def mean(self):
        return 1 / self.rate

    def variance(self):
        return self.rate**-2

    def skewness(self):
        return mp.mpf(2)

    def excess_kurtosis(self):
        return mp.mpf(6)

    def mode(self):
        return mp.zero

    def entropy(self):
        return 1 - mp.log(self.rate)
