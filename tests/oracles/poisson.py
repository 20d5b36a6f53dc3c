from mpmath import mp

from tests.oracles.counts import CountOracle, with_room
from tests.oracles.incomplete_gamma import lower_gamma, upper_gamma
from variate.families.discrete.poisson import Poisson


class PoissonOracle(CountOracle):
    family = Poisson
    digits = 60
    typical = ({"rate": 4.0}, {"rate": 0.2}, {"rate": 13.5}, {"rate": 640.0})
    extreme = tuple({"rate": rate} for rate in (1e-300, 1e-3, 1.0, 99.5, 100.5, 1e6))
    slow = tuple({"rate": rate} for rate in (5e-324, 7.99, 8.0, 1e10, 3e14, 1e20))
    pinned_draws = (7.0, 5.0, 3.0)

    @with_room
    def log_prob(self, k):
        return k * mp.log(self.rate) - self.rate - mp.loggamma(k + 1)

    def lower_tail(self, k):
        return upper_gamma(k + 1, self.rate)

    def upper_tail(self, k):
        return lower_gamma(k + 1, self.rate)

    def mean(self):
        return self.rate

    variance = mean

    def skewness(self):
        return 1 / mp.sqrt(self.rate)

    def excess_kurtosis(self):
        return 1 / self.rate

    def mode(self):
        return mp.ceil(self.rate) - 1
