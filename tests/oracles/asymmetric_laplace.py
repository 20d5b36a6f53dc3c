from mpmath import mp

from tests.oracles.base import Oracle
from tests.oracles.shared import ANY_PLACE
from variate.families.continuous.asymmetric_laplace import AsymmetricLaplace


class AsymmetricLaplaceOracle(Oracle):
    family = AsymmetricLaplace
    digits = 1100
    typical = (
        {"loc": 0.0, "scale": 1.0, "asymmetry": 2.0},
        {"loc": -3.25, "scale": 0.02, "asymmetry": 1.0},
        {"loc": 40.0, "scale": 17.0, "asymmetry": 0.3},
    )
    extreme = (
        {"loc": 0.0, "scale": 1e-300, "asymmetry": 1e-3},
        {"loc": 0.0, "scale": 3.0, "asymmetry": 1e6},
    )
    slow = (
        *({"loc": 0.0, "scale": 3.0, "asymmetry": k} for k in (1e-200, 1e-9, 1 + 1e-9, 1e200)),
        {"loc": -1.25e308, "scale": 1e308, "asymmetry": 0.9},
        {"loc": 1e15, "scale": 0.5, "asymmetry": 9.0},
    )
    magnitudes = ANY_PLACE | {"asymmetry": (1e-100, 1e100)}
    pinned_draws = (0.41317064462431957, -0.2746344566757178, -1.4369397769971033)

    def __init__(self, **parameters):
        super().__init__(**parameters)
        self.left, self.right = self.scale * self.asymmetry, self.scale / self.asymmetry
        self.both = self.left + self.right

    def log_prob(self, x):
        length = self.left if x < self.loc else self.right
        return -abs(x - self.loc) / length - mp.log(self.both)

    def lower_tail(self, x):
        return self.left * self.prob(x) if x < self.loc else 1 - self.upper_tail(x)

    def upper_tail(self, x):
        return 1 - self.lower_tail(x) if x < self.loc else self.right * self.prob(x)

    def icdf(self, p):
        if p < self.left / self.both:
            return self.loc + self.left * mp.log(p * self.both / self.left)
        return self.loc - self.right * mp.log((1 - p) * self.both / self.right)

    def isf(self, q):
        return self.icdf(1 - q)

    def cumulant(self, order):
        return mp.factorial(order - 1) * (self.right**order + (-self.left) ** order)

    def mean(self):
        return self.loc + self.cumulant(1)

    def variance(self):
        return self.cumulant(2)

    def skewness(self):
        return self.cumulant(3) / self.cumulant(2) ** 1.5

    def excess_kurtosis(self):
        return self.cumulant(4) / self.cumulant(2) ** 2

    def mode(self):
        return self.loc

    def entropy(self):
        return 1 + mp.log(self.both)
