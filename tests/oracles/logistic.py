from mpmath import mp

from tests.oracles.shared import LocationScaleOracle
from variate.families.continuous.logistic import Logistic


class LogisticOracle(LocationScaleOracle):
    family = Logistic
    pinned_draws = (2.344179659883951, 0.8347337502767884, -0.4473202507430768)

    def log_prob(self, x):
        return -mp.log(4 * self.scale * mp.cosh((x - self.loc) / self.scale / 2) ** 2)

    def lower_tail(self, x):
        return 1 / (1 + mp.exp((self.loc - x) / self.scale))

    def upper_tail(self, x):
        return 1 / (1 + mp.exp((x - self.loc) / self.scale))

    def icdf(self, p):
        return self.loc + self.scale * mp.log(p / (1 - p))

    def isf(self, q):
        return self.loc + self.scale * mp.log((1 - q) / q)

    def mean(self):
        return self.loc

    mode = mean

    def variance(self):
        return (mp.pi * self.scale) ** 2 / 3

    def skewness(self):
        return mp.zero

    def excess_kurtosis(self):
        return mp.mpf(6) / 5

    def entropy(self):
        return mp.log(self.scale) + 2
