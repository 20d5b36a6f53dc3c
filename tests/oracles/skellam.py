from mpmath import mp

from tests.oracles import noncentral_gamma
from tests.oracles.counts import with_room
from tests.oracles.derived import MassOracle, sets
from variate.families import Skellam


def _roomy(method):
    return lambda self, k: with_room(lambda self, _: method(self, k))(self, abs(k))


class SkellamOracle(MassOracle):
    family = Skellam
    typical = sets(Skellam, (4, 6.5), (0.3, 0.05), (70, 41))
    extreme = sets(Skellam, (1e-9, 3e-12), (1e-20, 300))
    magnitudes = dict.fromkeys(Skellam.parameters, (1e-12, 3e3))
    series = ("entropy",)
    pinned_draws = (-3.0, 0.0, -1.0)

    @_roomy
    def log_prob(self, k):
        rates = (self.rate1, self.rate2) if k < 0 else (self.rate2, self.rate1)
        return noncentral_gamma.log_density(abs(k) + 1, *rates)

    log_cdf, log_sf = _roomy(MassOracle.log_cdf), _roomy(MassOracle.log_sf)

    def _tail(self, k, is_above, upper):
        if k < 0:
            return noncentral_gamma.tail(-k, self.rate1, self.rate2, upper)
        return noncentral_gamma.tail(k + 1, self.rate2, self.rate1, not upper)

    def mean(self):
        return self.rate1 - self.rate2

    def variance(self):
        return self.rate1 + self.rate2

    def skewness(self):
        return self.mean() / mp.sqrt(self.variance()) ** 3

    def excess_kurtosis(self):
        return 1 / self.variance()
