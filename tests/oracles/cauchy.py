from mpmath import mp

from tests.oracles.shared import LocationScaleOracle
from variate.families.continuous.cauchy import Cauchy


class CauchyOracle(LocationScaleOracle):
    family = Cauchy
    pinned_draws = (3.5444743853208354, 0.7139222657589767, -0.3600289347743243)

    def log_prob(self, x):
        return mp.log(self.scale / mp.pi / (self.scale**2 + (x - self.loc) ** 2))

    def lower_tail(self, x):
        return mp.atan2(self.scale, self.loc - x) / mp.pi

    def upper_tail(self, x):
        return mp.atan2(self.scale, x - self.loc) / mp.pi

    def icdf(self, p):
        return self.loc - self.scale * mp.cospi(p) / mp.sinpi(p)

    def isf(self, q):
        return self.loc + self.scale * mp.cospi(q) / mp.sinpi(q)

    def mean(self):
        return mp.nan

    variance = skewness = excess_kurtosis = mean

    def mode(self):
        return self.loc

    def entropy(self):
        return mp.log(4 * mp.pi * self.scale)
