from mpmath import mp

from tests.oracles.trials import TrialsOracle
from variate.families.discrete.geometric import Geometric


class GeometricOracle(TrialsOracle):
    family = Geometric
    digits = 1200
    typical = ({"probs": 0.3}, {"probs": 0.004}, {"probs": 0.95}, {"logits": -1.5})
    extreme = (
        *({"probs": p} for p in (5e-324, 1e-300, 3e-19, 1e-14, 1e-7, 0.25, 0.5, 1 - 2**-53)),
        *({"logits": x} for x in (-900.0, -45.0, 0.0, 37.0, 720.0)),
    )
    pinned_draws = (0.0, 1.0, 2.0)

    def support(self):
        return mp.zero, mp.inf

    def log_prob(self, k):
        return self.log_p + k * self.log_q

    def lower_tail(self, k):
        return -mp.expm1((k + 1) * self.log_q)

    def upper_tail(self, k):
        return mp.exp((k + 1) * self.log_q)

    def mean(self):
        return self.q / self.p

    def variance(self):
        return self.q / self.p**2

    def skewness(self):
        return (2 - self.p) / mp.sqrt(self.q)

    def excess_kurtosis(self):
        return 6 + self.p**2 / self.q

    def mode(self):
        return mp.zero

    def entropy(self):
        return -(self.p * self.log_p + self.q * self.log_q) / self.p
