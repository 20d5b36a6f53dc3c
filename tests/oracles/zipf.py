from mpmath import mp

from tests.oracles.base import Oracle
from tests.oracles.derived import remembered, sets
from variate.families import Zipf


def _zeta(s, q):
    """Σ (q + j)^-s. mpmath's own has only an absolute accuracy, and sieves up to an integer q."""
    total, q = mp.zero, mp.mpf(q)
    while q < s + mp.prec / 2:
        total += (term := q**-s)
        q += 1
        if term * q < mp.eps * total * (s - 1):
            return total
    rest, factor, n = q / (s - 1) + 0.5, s / q / 2, 2
    while abs(term := mp.bernoulli(n) * factor) > mp.eps:
        rest += term
        factor *= (s + n - 1) * (s + n) / (q**2 * (n + 1) * (n + 2))
        n += 2
    return total + rest * q**-s


class ZipfOracle(Oracle):
    family = Zipf
    brief = True
    digits = 60
    typical = sets(Zipf, (2.5,), (6.25,), (1.6,))
    # SciPy's mass was wrong at power 9, where k^9 overflowed an integer.
    extreme = sets(Zipf, (9,), (1 + 1e-9,), (1.03,), (3.5,), (60,), (900,))
    magnitudes = {"power": (1.001, 1e3)}
    pinned_draws = (3.0, 1.0, 1.0)

    def support(self):
        return mp.one, mp.inf

    @remembered
    def _rest(self, order=0):
        return _zeta(self.power - order, 2)

    def log_prob(self, k):
        return -self.power * mp.log(k) - mp.log1p(self._rest())

    def prob(self, k):
        return self.cdf(k) if k == 1 else super().prob(k)

    @remembered
    def upper_tail(self, k):
        return _zeta(self.power, k + 1) / (1 + self._rest())

    def lower_tail(self, k):
        return 1 - self.upper_tail(k)

    def distance_within(self, near, far):
        """E[|X - near|] over the values between the two, where the sum is too long to add up."""
        first, stop = (max(mp.floor(x), 0) + 1 for x in sorted([near, far]))

        def between(s):
            if s < 1:
                return mp.zeta(s, first + mp.eps * first) - mp.zeta(s, stop + mp.eps * stop)
            return _zeta(s, first) - (_zeta(s, stop) if stop < mp.inf else 0)

        with mp.extraprec(100):
            return abs(between(self.power - 1) - near * between(self.power)) / (1 + self._rest())

    def _statistic(self, order, formula, otherwise):
        if self.power <= order + 1:
            return otherwise
        with mp.extraprec(int(self.power) // 32 * 32 + 32):
            moments = [(1 + self._rest(n)) / (1 + self._rest()) for n in range(1, order + 1)]
            return formula(*moments)

    def mean(self):
        return self._statistic(1, lambda a: a, mp.inf)

    def variance(self):
        return self._statistic(2, lambda a, b: b - a**2, mp.inf)

    def skewness(self):
        def formula(a, b, c):
            return (c - 3 * a * b + 2 * a**3) / (b - a**2) ** 1.5

        return self._statistic(3, formula, mp.nan)

    def excess_kurtosis(self):
        def formula(a, b, c, d):
            return (d - 4 * a * c + 6 * a**2 * b - 3 * a**4) / (b - a**2) ** 2 - 3

        return self._statistic(4, formula, mp.nan)

    def mode(self):
        return mp.one

    def entropy(self):
        def log_zeta(s):
            return mp.log1p(_zeta(s, 2))

        return log_zeta(self.power) - self.power * mp.diff(log_zeta, self.power)
