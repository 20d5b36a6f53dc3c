from mpmath import mp

from tests.oracles.trials import TrialsOracle
from variate.families.discrete.bernoulli import Bernoulli


class BernoulliOracle(TrialsOracle):
    family = Bernoulli
    digits = 1200
    typical = ({"probs": 0.6}, {"probs": 0.01}, {"logits": -0.4})
    extreme = (
        *({"probs": p} for p in (5e-324, 1e-200, 0.5, 0.5 + 2**-40, 1 - 2**-53)),
        *({"logits": x} for x in (-1000.0, -45.0, 0.0, 1e-12, 37.0, 720.0)),
    )
    pinned_draws = (1.0, 1.0, 0.0)

    def support(self):
        return mp.zero, mp.one

    def log_prob(self, k):
        return self.log_p if k else self.log_q

    def lower_tail(self, k):
        return mp.one if k else self.q

    def upper_tail(self, k):
        return mp.zero if k else self.p

    def mean(self):
        return self.p

    def variance(self):
        return self.p * self.q

    def skewness(self):
        return (self.q - self.p) / self.stddev()

    def excess_kurtosis(self):
        return (1 - 6 * self.p * self.q) / (self.p * self.q)

    def mode(self):
        return mp.mpf(self.p > self.q)

    def entropy(self):
        return -self.p * self.log_p - self.q * self.log_q
