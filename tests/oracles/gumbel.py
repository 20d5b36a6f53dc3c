from mpmath import mp

from tests.oracles.base import Oracle
from tests.oracles.shared import LocationScaleOracle, exp, one_minus_exp
from variate.families.continuous.gumbel import Gumbel


class GumbelTails(Oracle):
    """The tails of a variable whose `reduced(x)` is a standard Gumbel one."""

    def intensity(self, x):
        return mp.exp(-self.reduced(x))

    def prob(self, x):
        return exp(self.log_prob(x))

    def lower_tail(self, x):
        return exp(-self.intensity(x))

    def upper_tail(self, x):
        return one_minus_exp(-self.intensity(x))

    def log_cdf(self, x):
        return -self.intensity(x)


class GumbelOracle(GumbelTails, LocationScaleOracle):
    family = Gumbel
    pinned_draws = (2.390329009511198, 1.0203721224833786, 0.06016044975989492)

    @classmethod
    def digits_for(cls, inputs):
        """At the mode a derivative is 0, and the difference's error must be below all doubles."""
        decades = mp.log10(max(abs(mp.mpf(inputs["loc"])), 1e-308)) - 2 * mp.log10(inputs["scale"])
        return max(super().digits_for(inputs), 3 * int(decades) + 500)

    def reduced(self, x):
        return (x - self.loc) / self.scale

    def log_prob(self, x):
        return -self.reduced(x) - self.intensity(x) - mp.log(self.scale)

    def icdf(self, p):
        return self.loc - self.scale * mp.log(-mp.log(p))

    def isf(self, q):
        return self.loc - self.scale * mp.log(-mp.log1p(-q))

    def mean(self):
        return self.loc + self.scale * mp.euler

    def variance(self):
        return (mp.pi * self.scale) ** 2 / 6

    def skewness(self):
        return 2 * mp.apery / (mp.pi**2 / 6) ** 1.5

    def excess_kurtosis(self):
        return mp.mpf(12) / 5

    def mode(self):
        return self.loc

    def entropy(self):
        return mp.log(self.scale) + mp.euler + 1
