from mpmath import mp

from tests.oracles.gamma import GammaScaleOracle
from tests.oracles.incomplete_gamma import lower_gamma, upper_gamma
from variate.families.continuous.inverse_gamma import InverseGamma


class InverseGammaOracle(GammaScaleOracle):
    family = InverseGamma
    typical = (
        {"concentration": 2.5, "rate": 1.5},
        {"concentration": 0.6, "rate": 0.01},
        {"concentration": 20.25, "rate": 300.0},
    )
    extreme = (
        {"concentration": 1e-3, "rate": 1e-300},
        {"concentration": 1.0, "rate": 1e300},
        {"concentration": 4.0 + 2.0**-40, "rate": 3.0},
    )
    slow = (
        *({"concentration": a, "rate": 3.0} for a in (1e-20, 2.0, 3.0, 4.0, 1e6, 4e11)),
        *({"concentration": order + 2.0**-40, "rate": 3.0} for order in (1, 2, 3)),
    )
    pinned_draws = (0.3100063725983328, 0.49670668274360597, 0.8422368096450239)

    def standard(self, x):
        return self.rate / x

    def lower_tail(self, x):
        return upper_gamma(self.concentration, self.standard(x))

    def upper_tail(self, x):
        return lower_gamma(self.concentration, self.standard(x))

    def mean(self):
        return self.rate / (self.concentration - 1) if self.concentration > 1 else mp.inf

    def variance(self):
        a = self.concentration
        return self.rate**2 / ((a - 1) ** 2 * (a - 2)) if a > 2 else mp.inf

    def skewness(self):
        a = self.concentration
        return 4 * mp.sqrt(a - 2) / (a - 3) if a > 3 else mp.nan

    def excess_kurtosis(self):
        a = self.concentration
        return 6 * (5 * a - 11) / ((a - 3) * (a - 4)) if a > 4 else mp.nan

    def mode(self):
        return self.rate / (self.concentration + 1)

    def entropy(self):
        a = self.concentration
        with mp.extraprec(abs(mp.mag(a))):
            return a + mp.log(self.rate) + mp.loggamma(a) - (1 + a) * mp.digamma(a)
