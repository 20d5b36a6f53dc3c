from mpmath import mp

from tests.oracles.base import Oracle
from tests.oracles.shared import ANY_SIZE
from variate.families.continuous.uniform import Uniform


class UniformOracle(Oracle):
    family = Uniform
    digits = 2000
    typical = ({"low": 0.0, "high": 1.0}, {"low": -2.0, "high": 1.5}, {"low": -70.0, "high": -0.1})
    extreme = (
        {"low": -1.7e308, "high": 1.6e308},
        {"low": 1e308, "high": 1.7e308},
        {"low": -1e-320, "high": 3e-310},
        {"low": -1e200, "high": 0.0},
        {"low": 1e15, "high": 1e15 + 1},
    )
    magnitudes = {"low": ANY_SIZE, "high": ANY_SIZE}
    pinned_draws = (0.9124704826780355, 0.697354925069455, 0.38999808902249844)

    def support(self):
        return self.low, self.high

    def log_prob(self, x):
        return -mp.log(self.high - self.low)

    def lower_tail(self, x):
        return (x - self.low) / (self.high - self.low)

    def upper_tail(self, x):
        return (self.high - x) / (self.high - self.low)

    def icdf(self, p):
        return (1 - p) * self.low + p * self.high

    def isf(self, q):
        return self.icdf(1 - q)

    def mean(self):
        return (self.low + self.high) / 2

    def variance(self):
        return (self.high - self.low) ** 2 / 12

    def skewness(self):
        return mp.zero

    def excess_kurtosis(self):
        return mp.mpf(-6) / 5

    def mode(self):
        return mp.nan

    def entropy(self):
        return mp.log(self.high - self.low)
