from mpmath import mp

from tests.oracles.shared import ANY_SIZE, RawMoments
from tests.oracles.weibull import shapes
from variate.families.continuous.log_logistic import LogLogistic


class LogLogisticOracle(RawMoments):
    family = LogLogistic
    digits = 1100
    typical = (
        {"scale": 3.0, "concentration": 5.0},
        {"scale": 0.7, "concentration": 0.4},
        {"scale": 250.0, "concentration": 1.0},
    )
    extreme = (*shapes(8.1, 1e6), {"scale": 1e-300, "concentration": 1e-3})
    slow = (
        *shapes(1e-12, 0.5, 2.0, 3.0, 4.0, 8.0, 40.0, 1e12, 1e100),
        *shapes(*(order + 2.0**-40 for order in (1, 2, 3, 4))),
        {"scale": 5e-324, "concentration": 2.5},
        {"scale": 1e308, "concentration": 6.0},
    )
    magnitudes = {"scale": ANY_SIZE, "concentration": (1e-9, 1e12)}
    pinned_draws = (4.794398324276283, 3.545074015903767, 2.743263413512274)

    def support(self):
        return mp.zero, mp.inf

    def odds(self, x):
        return mp.exp(self.concentration * mp.log(x / self.scale))

    def log_prob(self, x):
        odds = self.odds(x)
        return mp.log(self.concentration / x * odds / (1 + odds) ** 2)

    def lower_tail(self, x):
        return 1 / (1 + 1 / self.odds(x))

    def upper_tail(self, x):
        return 1 / (1 + self.odds(x))

    def icdf(self, p):
        return self.scale * (p / (1 - p)) ** (1 / self.concentration)

    def isf(self, q):
        return self.scale * ((1 - q) / q) ** (1 / self.concentration)

    def raw(self, order):
        k = self.concentration
        return 1 / mp.sincpi(order / k) if k > order else mp.inf

    def mode(self):
        k = self.concentration
        return self.scale * ((k - 1) / (k + 1)) ** (1 / k) if k > 1 else mp.zero

    def entropy(self):
        return mp.log(self.scale / self.concentration) + 2
