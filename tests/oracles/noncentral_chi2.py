from mpmath import mp

from tests.oracles import noncentral_gamma
from tests.oracles.derived import DensityOracle, sets
from tests.oracles.room import RoomyOracle
from variate.families import NoncentralChi2


class NoncentralChi2Oracle(RoomyOracle, DensityOracle):
    family = NoncentralChi2
    typical = sets(NoncentralChi2, (3, 4), (0.7, 1.5), (25, 90))
    extreme = sets(NoncentralChi2, (2.5, 1e-12), (0.01, 1e-4), (900, 1e-3))
    magnitudes = {"df": (1e-3, 1e6), "noncentrality": (1e-9, 5e3)}
    series = ("entropy",)
    is_unitless = True
    pinned_draws = (16.831941226669862, 7.117308686705615, 3.243591452510841)

    def support(self):
        return mp.zero, mp.inf

    def guide(self):
        # The family cannot guide a difference that steps below a noncentrality of 0.
        return mp.fadd(self.mean(), 0, prec=10), mp.fadd(self.stddev(), 0, prec=2)

    def sizes(self, x):
        return [x]

    def log_density(self, x):
        return noncentral_gamma.log_density(self.df / 2, self.noncentrality / 2, x / 2) - mp.ln2

    def _tail(self, x, is_above, upper):
        return noncentral_gamma.tail(self.df / 2, self.noncentrality / 2, x / 2, upper)

    def _cumulant(self, n):
        return 2 ** (n - 1) * mp.factorial(n - 1) * (self.df + n * self.noncentrality)

    def mean(self):
        return self._cumulant(1)

    def variance(self):
        return self._cumulant(2)

    def skewness(self):
        return self._cumulant(3) / self.variance() ** 1.5

    def excess_kurtosis(self):
        return self._cumulant(4) / self.variance() ** 2

    def mode(self):
        a, m = self.df / 2, self.noncentrality / 2

        def score(y):
            return (a - 1) / y - 1 + m / a * mp.hyp0f1(a + 1, m * y) / mp.hyp0f1(a, m * y)

        if a < 1:
            return mp.zero
        start = mp.mpf(self.family(float(self.df), abs(float(self.noncentrality))).mode) / 2
        return 2 * mp.findroot(score, (start, start * (1 + 1e-9)))
