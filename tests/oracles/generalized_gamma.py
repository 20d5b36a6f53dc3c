from mpmath import mp

from tests.oracles.derived import sets
from tests.oracles.gamma import GammaOracle
from tests.oracles.incomplete_gamma import lower_gamma, upper_gamma
from tests.oracles.room import RoomyOracle
from tests.oracles.shared import RawMoments
from variate import GeneralizedGamma

_FAR = 1480


class GeneralizedGammaOracle(RoomyOracle, RawMoments):
    family = GeneralizedGamma
    brief = True
    typical = sets(family, (1, 1.5, 2), (0.7, 0.5, 0.75), (250, 24, 1))
    extreme = sets(family, (1, 1e-4, 1e4), (1e-100, 300, 0.05), (2, 3, 1e6))
    magnitudes = {"scale": (1e-300, 1e300), "concentration": (1e-3, 1e6), "power": (1e-2, 1e6)}
    pinned_draws = (1.824827515222179, 1.3485720309334686, 0.943515904613114)

    def support(self):
        return mp.zero, mp.inf

    def sizes(self, x):
        return [self._gamma(x)]

    def _gamma(self, x):
        # Far past the range of doubles it is levelled off, where mpmath would take for ever.
        t = self.power * mp.log(x / self.scale)
        return mp.exp(t) if t < _FAR else mp.exp(_FAR) * t / _FAR

    def log_density(self, x):
        a = self.concentration
        constant = mp.log(self.power / x) - mp.loggamma(a, prec=400)
        return constant + a * self.power * mp.log(x / self.scale) - self._gamma(x)

    def log_sf(self, x):
        if self._gamma(x) < 1e60:
            return super().log_sf(x)
        with mp.extraprec(2200):
            return (
                self.log_density(x) + mp.log(x / self.power) - self.power * mp.log(x / self.scale)
            )

    def lower_tail(self, x):
        return lower_gamma(self.concentration, self._gamma(x))

    def upper_tail(self, x):
        return upper_gamma(self.concentration, self._gamma(x))

    def icdf(self, p):
        return self.scale * GammaOracle(concentration=self.concentration, rate=1).icdf(p) ** (
            1 / self.power
        )

    def isf(self, q):
        return self.scale * GammaOracle(concentration=self.concentration, rate=1).isf(q) ** (
            1 / self.power
        )

    def raw(self, order):
        return mp.rf(self.concentration, order / self.power)

    def mode(self):
        return self.scale * max(self.concentration - 1 / self.power, 0) ** (1 / self.power)

    def entropy(self):
        a = self.concentration
        return (
            mp.log(self.scale / self.power)
            + mp.loggamma(a)
            + a
            + (1 / self.power - a) * mp.digamma(a)
        )
