from mpmath import mp

from tests.oracles.derived import sets
from tests.oracles.shared import RawMoments, exp, one_minus_exp
from variate import Burr


class BurrOracle(RawMoments):
    family = Burr
    digits = 500
    brief = True
    typical = sets(Burr, (1, 4, 2.5), (0.7, 0.4, 3), (250, 1, 0.5))
    # scipy's moments have been negative where they do not exist.
    extreme = sets(Burr, (1, 1.6, 1), (3, 1e6, 2), (1e-200, 30, 1e9), (2, 900, 1e-2), (1, 0.3, 40))
    magnitudes = {"scale": (1e-100, 1e100), "concentration": (1e-3, 1e9), "alpha": (1e-6, 1e12)}
    pinned_draws = (1.1332552630871802, 0.88483028702042, 0.6837878598246745)

    def support(self):
        return mp.zero, mp.inf

    def _odds(self, x):
        return mp.exp(self.concentration * mp.log(x / self.scale))

    def log_prob(self, x):
        odds = self._odds(x)
        return mp.log(self.alpha * self.concentration * odds / x) - (self.alpha + 1) * mp.log1p(
            odds
        )

    def log_sf(self, x):
        return -self.alpha * mp.log1p(self._odds(x))

    def lower_tail(self, x):
        return one_minus_exp(self.log_sf(x))

    def upper_tail(self, x):
        return exp(self.log_sf(x))

    def icdf(self, p):
        return self.scale * mp.expm1(-mp.log1p(-p) / self.alpha) ** (1 / self.concentration)

    def isf(self, q):
        return self.scale * mp.expm1(-mp.log(q) / self.alpha) ** (1 / self.concentration)

    def raw(self, order):
        b = order / self.concentration
        return self.alpha * mp.beta(self.alpha - b, 1 + b) if self.alpha > b else mp.inf

    def mode(self):
        c = self.concentration
        return self.scale * ((c - 1) / (self.alpha * c + 1)) ** (1 / c) if c > 1 else mp.zero

    def entropy(self):
        c, alpha = self.concentration, self.alpha
        mean_log_odds = -mp.euler - mp.digamma(alpha)
        return mp.log(self.scale / (alpha * c)) - (1 - 1 / c) * mean_log_odds + 1 + 1 / alpha
