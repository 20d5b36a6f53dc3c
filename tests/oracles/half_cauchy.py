from mpmath import mp

from tests.oracles.base import Oracle
from tests.oracles.shared import ANY_SIZE
from variate.families.continuous.half_cauchy import HalfCauchy


class HalfCauchyOracle(Oracle):
    family = HalfCauchy
    digits = 1100
    typical = ({"scale": 1.0}, {"scale": 0.02}, {"scale": 17.0})
    extreme = ({"scale": 1e-308}, {"scale": 1e308})
    slow = ({"scale": 5e-324}, {"scale": 1e160})
    magnitudes = {"scale": ANY_SIZE}
    pinned_draws = (7.227312783648341, 1.9426146607653227, 0.7028072867926369)

    def support(self):
        return mp.zero, mp.inf

    def log_prob(self, x):
        return mp.log(2 * self.scale / mp.pi / (self.scale**2 + x**2))

    def lower_tail(self, x):
        return 2 * mp.atan2(x, self.scale) / mp.pi

    def upper_tail(self, x):
        return 2 * mp.atan2(self.scale, x) / mp.pi

    def icdf(self, p):
        return self.scale * mp.tan(mp.pi * p / 2)

    def isf(self, q):
        return self.scale * mp.cot(mp.pi * q / 2)

    def mean(self):
        return mp.inf

    variance = mean

    def skewness(self):
        return mp.nan

    excess_kurtosis = skewness

    def mode(self):
        return mp.zero

    def entropy(self):
        return mp.log(2 * mp.pi * self.scale)
