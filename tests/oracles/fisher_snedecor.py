from mpmath import mp

from tests.oracles.incomplete_beta import beta_tail, log_beta
from tests.oracles.inversion import InvertedOracle
from tests.oracles.room import RoomyOracle
from variate.families.continuous.fisher_snedecor import FisherSnedecor


def _sets(*pairs):
    return tuple({"df1": float(df1), "df2": float(df2)} for df1, df2 in pairs)


class FisherSnedecorOracle(RoomyOracle, InvertedOracle):
    family = FisherSnedecor
    typical = _sets((5, 12), (0.8, 1.5), (460, 840))
    extreme = _sets((2, 8), (3, 6e15))
    slow = _sets(
        *((1e-3, 3), (1e6, 1e-3)),
        *((1, df2) for df2 in (4, 6)),
        *((7, order + 2.0**-40) for order in (2, 4, 6, 8)),
        *((1e-3, 1e-3), (1e6, 1e6), (1e-3, 1e6), (3e14, 9), (1e12, 300), (30, 25), (1e-12, 5)),
    )
    pinned_draws = (2.433396951241502, 2.348787882770252, 0.7497837690530612)

    def support(self):
        return mp.zero, mp.inf

    def sizes(self, x):
        return [min(x, 1)]

    def log_density(self, x):
        m, n = self.df1, self.df2
        powers = m * mp.log(m * x) + n * mp.log(n) - (m + n) * mp.log(m * x + n)
        return powers / 2 - mp.log(x) - log_beta(m / 2, n / 2)

    def lower_tail(self, x):
        return beta_tail(self.df1 / 2, self.df2 / 2, *self._shares(x))

    def upper_tail(self, x):
        return beta_tail(self.df2 / 2, self.df1 / 2, *reversed(self._shares(x)))

    def _shares(self, x):
        total = self.df1 * x + self.df2
        return self.df1 * x / total, self.df2 / total

    def mean(self):
        return self.df2 / (self.df2 - 2) if self.df2 > 2 else mp.inf

    def variance(self):
        m, n = self.df1, self.df2
        return 2 * n**2 * (m + n - 2) / (m * (n - 2) ** 2 * (n - 4)) if n > 4 else mp.inf

    def skewness(self):
        m, n = self.df1, self.df2
        if n <= 6:
            return mp.nan
        return (2 * m + n - 2) * mp.sqrt(8 * (n - 4)) / ((n - 6) * mp.sqrt(m * (m + n - 2)))

    def excess_kurtosis(self):
        m, n = self.df1, self.df2
        if n <= 8:
            return mp.nan
        top = m * (5 * n - 22) * (m + n - 2) + (n - 4) * (n - 2) ** 2
        return 12 * top / (m * (n - 6) * (n - 8) * (m + n - 2))

    def mode(self):
        return max(self.df1 - 2, 0) / self.df1 * self.df2 / (self.df2 + 2)

    def entropy(self):
        a, b = self.df1 / 2, self.df2 / 2
        pulls = (1 - a) * mp.digamma(a) - (1 + b) * mp.digamma(b) + (a + b) * mp.digamma(a + b)
        return mp.log(b / a) + log_beta(a, b) + pulls
