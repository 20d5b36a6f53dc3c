from mpmath import mp

from tests.oracles.counts import CountOracle, with_room
from tests.oracles.incomplete_beta import beta_tail
from tests.oracles.trials import TrialsOracle
from variate.families.discrete.binomial import Binomial


class BinomialOracle(TrialsOracle, CountOracle):
    family = Binomial
    digits = 75
    typical = (
        {"total_count": 20.0, "probs": 0.3},
        {"total_count": 7.0, "probs": 0.93},
        {"total_count": 2500.0, "probs": 0.55},
        {"total_count": 90.0, "logits": -1.2},
    )
    extreme = (
        {"total_count": 1.0, "probs": 0.1},
        {"total_count": 41.0, "probs": 0.5},
        {"total_count": 400.0, "probs": 3e-24},
        {"total_count": 3000.0, "probs": 2e-4},
        {"total_count": 1e15, "probs": 1 - 2**-48},
        {"total_count": 301.0, "logits": 1e-9},
        {"total_count": 12.0, "logits": -720.0},
    )
    slow = (
        {"total_count": 1e6, "probs": 0.37},
        {"total_count": 1e10, "probs": 0.999},
        {"total_count": 1e100, "probs": 5e-100},
        {"total_count": 1000.0, "probs": 1e-300},
        {"total_count": 30.0, "logits": 0.0},
        {"total_count": 1e6, "logits": 0.01},
        {"total_count": 1e5, "logits": 45.0},
    )
    pinned_draws = (9.0, 7.0, 5.0)

    def support(self):
        return mp.zero, self.total_count

    @with_room
    def log_prob(self, k):
        n = self.total_count
        ways = mp.loggamma(n + 1) - mp.loggamma(k + 1) - mp.loggamma(n - k + 1) if 0 < k < n else 0
        return ways + k * self.log_p + (n - k) * self.log_q

    def lower_tail(self, k):
        n = self.total_count
        return beta_tail(n - k, k + 1, self.q, self.p) if k < n else mp.one

    def upper_tail(self, k):
        n = self.total_count
        return beta_tail(k + 1, n - k, self.p, self.q) if k < n else mp.zero

    def mean(self):
        return self.total_count * self.p

    def variance(self):
        return self.total_count * self.p * self.q

    def skewness(self):
        return (self.q - self.p) / self.stddev() if self.total_count else mp.nan

    def excess_kurtosis(self):
        return (1 - 6 * self.p * self.q) / self.variance() if self.total_count else mp.nan

    def mode(self):
        return min(mp.ceil((self.total_count + 1) * self.p) - 1, self.total_count)
