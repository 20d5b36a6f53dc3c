from mpmath import mp

from tests.oracles.base import Oracle
from tests.oracles.derived import sets
from variate.families import DiscreteUniform


class DiscreteUniformOracle(Oracle):
    family = DiscreteUniform
    brief = True
    typical = sets(DiscreteUniform, (-2, 9), (1, 2), (-700, -304))
    # SciPy's mass was 0 where the width overflowed a 32-bit integer.
    extreme = sets(DiscreteUniform, (-1, 2**31 - 1), (1e15, 1e15 + 6), (-4e15, 4e15), (0, 1e40))
    pinned_draws = (8.0, 6.0, 2.0)

    def support(self):
        return self.low, self.high

    def _count(self):
        return self.high - self.low + 1

    def log_prob(self, k):
        return -mp.log(self._count())

    def lower_tail(self, k):
        return (k - self.low + 1) / self._count()

    def upper_tail(self, k):
        return (self.high - k) / self._count()

    def mean(self):
        return (self.low + self.high) / 2

    def variance(self):
        return (self._count() ** 2 - 1) / 12

    def skewness(self):
        return mp.zero if self.variance() else mp.nan

    def excess_kurtosis(self):
        return -(self._count() ** 2 + 1) / (10 * self.variance()) if self.variance() else mp.nan

    def mode(self):
        return self.low

    def entropy(self):
        return mp.log(self._count())
