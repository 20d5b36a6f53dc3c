from mpmath import mp

from tests.oracles.shared import ANY_SIZE, RawMoments, exp, one_minus_exp
from variate.families.continuous.weibull import Weibull


def shapes(*values):
    return tuple({"scale": 3.0, "concentration": k} for k in values)


class WeibullOracle(RawMoments):
    family = Weibull
    digits = 1100
    typical = (
        {"scale": 3.0, "concentration": 1.5},
        {"scale": 0.7, "concentration": 0.4},
        {"scale": 250.0, "concentration": 1.0},
    )
    extreme = (*shapes(5.8, 1e6), {"scale": 1e-300, "concentration": 1e-3})
    slow = (
        *shapes(1e-12, 2e-3, 0.1, 0.5, 1 + 2.0**-40, 1.99, 2.0, 2.01, 3.6, 40.0, 1e12, 1e100),
        {"scale": 5e-324, "concentration": 2.5},
        {"scale": 1e308, "concentration": 6.0},
    )
    magnitudes = {"scale": ANY_SIZE, "concentration": (1e-9, 1e12)}
    pinned_draws = (5.431000798210124, 3.3786794158925195, 1.8754738175622752)

    def support(self):
        return mp.zero, mp.inf

    def hazard(self, x):
        return mp.exp(self.concentration * mp.log(x / self.scale))

    def log_prob(self, x):
        k = self.concentration
        return mp.log(k / self.scale) + (k - 1) * mp.log(x / self.scale) - self.hazard(x)

    def prob(self, x):
        return exp(self.log_prob(x))

    def lower_tail(self, x):
        return one_minus_exp(-self.hazard(x))

    def upper_tail(self, x):
        return exp(-self.hazard(x))

    def log_sf(self, x):
        return -self.hazard(x)

    def icdf(self, p):
        return self.scale * (-mp.log1p(-p)) ** (1 / self.concentration)

    def isf(self, q):
        return self.scale * (-mp.log(q)) ** (1 / self.concentration)

    def raw(self, order):
        return mp.gamma(1 + order / self.concentration)

    def mode(self):
        k = self.concentration
        return self.scale * (1 - 1 / k) ** (1 / k) if k > 1 else mp.zero

    def entropy(self):
        k = self.concentration
        return mp.euler * (1 - 1 / k) + mp.log(self.scale / k) + 1
