from mpmath import mp

from tests.oracles.derived import sets
from tests.oracles.gamma import GammaOracle
from tests.oracles.incomplete_gamma import upper_gamma
from tests.oracles.room import EdgedOracle
from tests.oracles.shared import RawMoments, exp
from variate import GeneralizedNormal


class GeneralizedNormalOracle(EdgedOracle, RawMoments):
    family = GeneralizedNormal
    brief = True
    typical = sets(family, (0, 1, 2.5), (-3.25, 0.02, 0.6), (40, 17, 1))
    extreme = sets(family, (0, 1, 1e5), (3e-30, 1e-30, 0.05), (1e9, 0.5, 2))
    magnitudes = {"loc": (1e-100, 1e100), "scale": (1e-100, 1e100), "power": (1e-3, 1e6)}
    pinned_draws = (-1.3700872605537178, 0.08983355010401345, -0.24317126351405244)

    @classmethod
    def digits_for(cls, inputs):
        # A difference across the cusp is off by its step to this power.
        is_on_cusp = inputs.get("value") == inputs["loc"]
        return max(super().digits_for(inputs), int(40 / inputs["power"]) * is_on_cusp)

    def sizes(self, x):
        return [x, (x - self.loc) / self.scale]

    def _gamma(self, x):
        # Far past the range of doubles it is levelled off, where mpmath would take for ever.
        t = self.power * mp.log(abs(x - self.loc) / self.scale)
        return mp.exp(min(t, 2000 + mp.log(abs(t) + 1)))

    def log_prob(self, x):
        constant = mp.log(2 * self.scale * mp.gamma(1 + 1 / self.power))
        with mp.extraprec(1200):
            return -self._gamma(x) - constant

    def prob(self, x):
        log_prob = self.log_prob(x)
        with mp.extraprec(1200):
            return exp(log_prob)

    def _beyond(self, x):
        return upper_gamma(1 / self.power, self._gamma(x)) / 2 if x != self.loc else mp.mpf(0.5)

    def lower_tail(self, x):
        return self._beyond(x) if x < self.loc else 1 - self._beyond(x)

    def upper_tail(self, x):
        return self._beyond(x) if x > self.loc else 1 - self._beyond(x)

    def _standard_icdf(self, p):
        a = 1 / self.power
        return mp.sign(p - 0.5) * GammaOracle(concentration=a, rate=1).isf(2 * min(p, 1 - p)) ** a

    def icdf(self, p):
        return self.placed(self._standard_icdf(p))

    def isf(self, q):
        return self.placed(-self._standard_icdf(q))

    def raw(self, order):
        return mp.zero if order % 2 else mp.rf(1 / self.power, order / self.power)

    def mode(self):
        return self.loc

    def entropy(self):
        return 1 / self.power - self.log_prob(self.loc)
