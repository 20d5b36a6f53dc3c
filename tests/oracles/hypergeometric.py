from mpmath import mp

from tests.oracles.derived import sets
from tests.oracles.finite_counts import FiniteCountOracle, log_choose
from variate.families import Hypergeometric


class HypergeometricOracle(FiniteCountOracle):
    family = Hypergeometric
    typical = sets(Hypergeometric, (500, 40, 70), (30, 22, 19), (5000, 2100, 900))
    # SciPy's upper tail was NaN in the first, and its log tails were positive or infinite in the
    # next two.
    extreme = sets(
        Hypergeometric,
        (1e19, 1e5, 10), (1600, 300, 50), (1e7, 1e6, 5e4), (2, 1, 1), (3, 2, 1),
        (1e12, 1e12 - 7, 4e11),
    )  # fmt: skip
    slow = sets(Hypergeometric, (1e6, 4e5, 5e5))
    magnitudes = dict.fromkeys(Hypergeometric.parameters, (1, 1e5)) | {"population": (1e2, 1e9)}
    pinned_draws = (9.0, 7.0, 5.0)

    def support(self):
        failures = self.population - self.successes
        return max(mp.zero, self.total_count - failures), min(self.total_count, self.successes)

    def has_one_peak(self):
        return True

    def log_prob(self, k):
        size, kind, n = self.population, self.successes, self.total_count
        if len(set(self.support())) == 1:
            return mp.zero
        return log_choose(kind, k) + log_choose(size - kind, n - k) - log_choose(size, n)

    def ratio(self, k):
        size, kind, n = self.population, self.successes, self.total_count
        return (kind - k) * (n - k) / ((k + 1) * (size - kind - n + k + 1))
