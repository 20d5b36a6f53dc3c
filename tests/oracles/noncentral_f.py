from mpmath import mp

from tests.oracles.derived import DensityOracle, remembered, sets
from tests.oracles.incomplete_beta import log_beta
from tests.oracles.noncentral_beta import mixed_tail
from tests.oracles.room import RoomyOracle
from variate.core.operations import POINTS, QUANTILES
from variate.families import NoncentralF


class NoncentralFOracle(RoomyOracle, DensityOracle):
    family = NoncentralF
    typical = sets(NoncentralF, (4, 20, 9), (0.7, 1.5, 1.25), (30, 11, 400))
    extreme = sets(NoncentralF, (2.5, 9, 1e-12), (0.02, 0.03, 1e-4), (3, 1e5, 50), (2e4, 12, 3))
    magnitudes = {"df1": (1e-3, 1e6), "df2": (1e-3, 1e6), "noncentrality": (1e-6, 5e3)}
    series = (*POINTS, *QUANTILES, "median", "entropy", "mode")
    is_unitless = True
    pinned_draws = (2.0539294299922237, 0.7193377175328335, 4.028103206009391)

    def support(self):
        return mp.zero, mp.inf

    def guide(self):
        # The family cannot guide a difference that steps below a noncentrality of 0.
        middle = mp.fadd(1, self.noncentrality / self.df1, prec=10)
        spread = 1 / (self.df1 + abs(self.noncentrality)) + 1 / self.df2
        return middle, mp.fmul(middle, mp.sqrt(min(1, 2 * spread)), prec=2)

    def sizes(self, x):
        return [x]

    def _beta(self, value):
        """The shapes, the mean count, and the beta variable with its complement."""
        odds = self.df1 * value / self.df2
        shapes = self.df1 / 2, self.df2 / 2, self.noncentrality / 2
        return *shapes, odds / (1 + odds), 1 / (1 + odds)

    def log_density(self, value):
        a, b, m, x, y = self._beta(value)
        central = a * mp.log(x) + b * mp.log(y) - log_beta(a, b) - mp.log(value)
        return central - m + mp.log(mp.hyp1f1(a + b, a, m * x, maxterms=10**6))

    @remembered
    def outer_tail(self, value, upper):
        return mixed_tail(*self._beta(value), upper)

    def _raw(self, n):
        a, b, m = self.df1 / 2, self.df2 / 2, self.noncentrality / 2
        rising = mp.fsum(mp.binomial(n, j) * m**j * mp.rf(a + j, n - j) for j in range(n + 1))
        return rising * (b / a) ** n / mp.ff(b - 1, n)

    def _powers(self, order):
        centre = self.guide()[0]
        return [
            mp.fsum(mp.binomial(n, j) * self._raw(j) * (-centre) ** (n - j) for j in range(n + 1))
            for n in range(1, order + 1)
        ]

    def mean(self):
        return self._raw(1) if self.df2 > 2 else mp.inf

    def variance(self):
        return super().variance() if self.df2 > 4 else mp.inf

    def skewness(self):
        return super().skewness() if self.df2 > 6 else mp.nan

    def excess_kurtosis(self):
        return super().excess_kurtosis() if self.df2 > 8 else mp.nan

    def mode(self):
        def score(value):
            a, b, m, x, y = self._beta(value)
            ratio = mp.hyp1f1(a + b + 1, a + 1, m * x) / mp.hyp1f1(a + b, a, m * x)
            return a * y - b * x - 1 + m * x * y * (a + b) / a * ratio

        if self.df1 < 2:
            return mp.zero
        parameters = (abs(float(number)) for number in vars(self).values())
        start = mp.mpf(self.family(**dict(zip(vars(self), parameters, strict=True))).mode)
        return mp.findroot(score, (start, start * (1 + 1e-9)))
