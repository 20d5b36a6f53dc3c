from mpmath import mp

from tests.oracles.derived import sets
from tests.oracles.finite_counts import FiniteCountOracle, log_choose
from variate.families import BetaBinomial


def _log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


class BetaBinomialOracle(FiniteCountOracle):
    family = BetaBinomial
    typical = sets(BetaBinomial, (20, 2.5, 4), (12, 0.4, 0.7), (200, 2.5, 60))
    # A difference of log beta functions, as in SciPy, has no digits left in the first.
    extreme = sets(
        BetaBinomial, (30, 1e15, 3e15), (1, 2, 3), (9, 1, 1), (40, 1e-12, 1e-7), (15, 1e9, 1e-3)
    )
    slow = sets(BetaBinomial, (2500, 3, 0.5))
    magnitudes = {"total_count": (1, 2000)}
    pinned_draws = (14.0, 10.0, 6.0)

    def support(self):
        return mp.zero, self.total_count

    def has_one_peak(self):
        return self.concentration1 + self.concentration0 > 2

    def log_prob(self, k):
        n, a, b = self.total_count, self.concentration1, self.concentration0
        return log_choose(n, k) + _log_beta(k + a, n - k + b) - _log_beta(a, b) if n else mp.zero

    def ratio(self, k):
        n, a, b = self.total_count, self.concentration1, self.concentration0
        return (n - k) * (k + a) / ((k + 1) * (n - k - 1 + b))
