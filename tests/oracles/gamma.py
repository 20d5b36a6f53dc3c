from mpmath import mp

from tests.oracles.incomplete_gamma import lower_gamma, upper_gamma
from tests.oracles.inversion import InvertedOracle
from tests.oracles.room import RoomyOracle
from variate.families.continuous.gamma import Gamma


class GammaScaleOracle(RoomyOracle, InvertedOracle):
    """A variable whose function `standard` has the standard gamma distribution."""

    digits = 75
    magnitudes = {"rate": (1e-300, 1e300)}

    def support(self):
        return mp.zero, mp.inf

    def sizes(self, x):
        return [self.standard(x), self.concentration]

    def log_density(self, x):
        a, y = self.concentration, self.standard(x)
        return a * mp.log(y) - y - mp.loggamma(a) - mp.log(x)


class GammaOracle(GammaScaleOracle):
    family = Gamma
    typical = (
        {"concentration": 2.5, "rate": 1.5},
        {"concentration": 0.3, "rate": 40.0},
        {"concentration": 1.0, "rate": 4.0},
        {"concentration": 35.5, "rate": 0.02},
    )
    extreme = (
        {"concentration": 1e-3, "rate": 1e-300},
        {"concentration": 1e-20, "rate": 1.0},
        {"concentration": 2.5, "rate": 2.0**1000},
        {"concentration": 11.75, "rate": 1.0},
        {"concentration": 350.0, "rate": 1.0},
    )
    slow = (
        *({"concentration": a, "rate": 2.0} for a in (1e-300, 0.999, 2.0, 12.0, 1e6, 9e9, 3e14)),
        {"concentration": 4.0, "rate": 5e-324},
        {"concentration": 2e4, "rate": 1e308},
    )
    pinned_draws = (3.2257401408185693, 2.0132606118291103, 1.18731452787188)

    def standard(self, x):
        return self.rate * x

    def lower_tail(self, x):
        return lower_gamma(self.concentration, self.standard(x))

    def upper_tail(self, x):
        return upper_gamma(self.concentration, self.standard(x))

    def mean(self):
        return self.concentration / self.rate

    def variance(self):
        return self.concentration / self.rate**2

    def skewness(self):
        return 2 / mp.sqrt(self.concentration)

    def excess_kurtosis(self):
        return 6 / self.concentration

    def mode(self):
        return max(self.concentration - 1, 0) / self.rate

    def entropy(self):
        a = self.concentration
        with mp.extraprec(abs(mp.mag(a))):
            return a - mp.log(self.rate) + mp.loggamma(a) + (1 - a) * mp.digamma(a)
