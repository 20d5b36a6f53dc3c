from mpmath import mp

from tests.oracles.base import Oracle
from variate.families.continuous.pareto import Pareto


class ParetoOracle(Oracle):
    family = Pareto
    digits = 1200
    typical = (
        {"scale": 1.0, "alpha": 2.0},
        {"scale": 0.7, "alpha": 0.4},
        {"scale": 250.0, "alpha": 7.5},
    )
    extreme = (
        *({"scale": 3.0, "alpha": alpha} for alpha in (1e-305, 1e-12, 1.0, 3.0, 4.0, 1e9, 1e300)),
        *({"scale": 3.0, "alpha": order + 2.0**-40} for order in (1, 2, 3, 4)),
        {"scale": 5e-324, "alpha": 2.5},
        {"scale": 1e-300, "alpha": 1e-3},
        {"scale": 1e-220, "alpha": 45.0},
        {"scale": 1e200, "alpha": 1e180},
        {"scale": 1e308, "alpha": 6.0},
    )
    magnitudes = {"scale": (1e-308, 1e308), "alpha": (1e-308, 1e308)}
    pinned_draws = (3.380046953077095, 1.8177459871693393, 1.2803667937959922)

    def support(self):
        return self.scale, mp.inf

    def log_prob(self, x):
        return mp.log(self.alpha) + self.alpha * mp.log(self.scale) - (self.alpha + 1) * mp.log(x)

    def lower_tail(self, x):
        return 1 - self.upper_tail(x)

    def upper_tail(self, x):
        return mp.exp(self.alpha * mp.log(self.scale / x))

    def icdf(self, p):
        return self.isf(1 - p)

    def isf(self, q):
        return self.scale * mp.exp(-mp.log(q) / self.alpha)

    def mean(self):
        return self.alpha * self.scale / (self.alpha - 1) if self.alpha > 1 else mp.inf

    def variance(self):
        a = self.alpha
        return self.scale**2 * a / ((a - 1) ** 2 * (a - 2)) if a > 2 else mp.inf

    def skewness(self):
        a = self.alpha
        return 2 * (1 + a) / (a - 3) * mp.sqrt((a - 2) / a) if a > 3 else mp.nan

    def excess_kurtosis(self):
        a = self.alpha
        return 6 * (a**3 + a**2 - 6 * a - 2) / (a * (a - 3) * (a - 4)) if a > 4 else mp.nan

    def mode(self):
        return self.scale

    def entropy(self):
        return mp.log(self.scale / self.alpha) + 1 + 1 / self.alpha
