from mpmath import mp

from tests.oracles.counts import CountOracle, with_room
from tests.oracles.incomplete_beta import beta_tail
from tests.oracles.trials import TrialsOracle
from variate.families.discrete.negative_binomial import NegativeBinomial


class NegativeBinomialOracle(TrialsOracle, CountOracle):
    family = NegativeBinomial
    digits = 75
    typical = (
        {"total_count": 5.0, "probs": 0.4},
        {"total_count": 0.6, "probs": 0.8},
        {"total_count": 250.5, "probs": 0.7},
        {"total_count": 2.5, "logits": 5.0},
    )
    extreme = (
        {"total_count": 1.0, "probs": 0.5},
        {"total_count": 1e-3, "probs": 1 - 2**-40},
        {"total_count": 2.0**38, "probs": 2.0**-36},
        {"total_count": 3.0, "logits": -720.0},
    )
    slow = (
        {"total_count": 1e-200, "probs": 0.3},
        {"total_count": 1e-20, "probs": 0.875},
        {"total_count": 99.5, "probs": 0.8},
        {"total_count": 99.5, "probs": 0.81},
        {"total_count": 100.5, "probs": 0.999},
        {"total_count": 1e6, "probs": 0.5},
        {"total_count": 40.0, "probs": 1e-300},
        {"total_count": 1e6, "logits": 0.01},
        {"total_count": 7.5, "logits": 45.0},
    )
    magnitudes = TrialsOracle.magnitudes | {"logits": (1e-3, 25)}
    pinned_draws = (7.0, 4.0, 2.0)

    @with_room
    def log_prob(self, k):
        r = self.total_count
        ways = mp.loggamma(k + r) - mp.loggamma(r) - mp.loggamma(k + 1) if k else 0
        return ways + k * self.log_p + r * self.log_q

    def lower_tail(self, k):
        return beta_tail(self.total_count, k + 1, self.q, self.p)

    def upper_tail(self, k):
        return beta_tail(k + 1, self.total_count, self.p, self.q)

    def mean(self):
        return self.total_count * self.p / self.q

    def variance(self):
        return self.total_count * self.p / self.q**2

    def skewness(self):
        return (1 + self.p) / mp.sqrt(self.total_count * self.p)

    def excess_kurtosis(self):
        return 6 / self.total_count + 1 / self.variance()

    def mode(self):
        return max(mp.ceil((self.total_count - 1) * self.p / self.q) - 1, mp.zero)
