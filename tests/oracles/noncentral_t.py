from mpmath import mp

from tests.oracles.derived import DensityOracle, integral, remembered, sets
from tests.oracles.mills import normal_sf
from tests.oracles.noncentral_beta import mixed_tail
from tests.oracles.room import RoomyOracle
from variate.core.operations import POINTS, QUANTILES
from variate.families import NoncentralT

# Where the series would cancel by more bits than this, the oracle integrates.
_MOST_LOST_BITS = 1500


class NoncentralTOracle(RoomyOracle, DensityOracle):
    family = NoncentralT
    typical = sets(NoncentralT, (8, 2), (0.7, -0.5), (18, -2.25))
    extreme = sets(NoncentralT, (5, 0), (4.5, 1e-9), (0.02, 3), (1e5, 4), (1000, 23), (18, -25))
    magnitudes = {"df": (1e-3, 1e6), "noncentrality": (1e-6, 100)}
    series = (*POINTS, *QUANTILES, "median", "entropy", "mode")
    is_unitless = True
    pinned_draws = (2.4776379621946085, 2.927855827875069, 2.385715916915702)

    def guide(self):
        spread = mp.sqrt((self.df + self.noncentrality**2 / 2) / (self.df + 1))
        width = mp.ldexp(1, int(mp.nint(mp.log(spread, 2) + 0.1)))
        return mp.nint(self.noncentrality / width * 4) * width / 4, width

    def marks(self):
        return [mp.zero] * (self.df < 3) + [self.guide()[0]]

    def sizes(self, x):
        return [x**2]

    def _lost_bits(self, t):
        """How far the halves of a series cancel, where t and the noncentrality differ in sign."""
        pull = max(-self.noncentrality * t, 0) / mp.sqrt(self.df + t**2)
        return (int(pull * (pull + 3 * mp.sqrt(self.df + 1))) + 31) // 32 * 32

    def _mean_over_denominator(self, t, function):
        """E[function(S)], for a function that falls about as φ(t·S - noncentrality) does."""
        df, pull = self.df, self.noncentrality * t
        peak = 2 * (df + 1) / (mp.sqrt(pull**2 + 4 * (df + 1) * (df + t**2)) - pull)
        constant = mp.ln2 + df / 2 * mp.log(df / 2) - mp.loggamma(df / 2)

        def weighted(w):
            s = peak * mp.exp(min(w, 50))
            return [mp.exp(constant + df * (mp.log(s) - s**2 / 2)) * function(s)]

        ends = -mp.inf, mp.inf
        return mp.fsum(integral(weighted, mp.zero, end, 1 / mp.sqrt(df + 1))[0] for end in ends)

    def log_density(self, t):
        df, shift = self.df, self.noncentrality
        if (bits := self._lost_bits(t)) > _MOST_LOST_BITS:
            return mp.log(self._mean_over_denominator(t, lambda s: s * mp.npdf(t * s - shift)))
        with mp.extraprec(bits):
            pull, b = shift * t / mp.sqrt(df + t**2), df / 2
            even = mp.rf(b, 0.5) * mp.hyp1f1(b + 0.5, 0.5, pull**2 / 2, maxterms=10**6)
            odd = mp.sqrt(2) * pull * b * mp.hyp1f1(b + 1, 1.5, pull**2 / 2, maxterms=10**6)
            decay = (b + 0.5) * mp.log1p(t**2 / df) + shift**2 / 2
            return mp.log((even + odd) / mp.sqrt(df * mp.pi)) - decay

    @remembered
    def outer_tail(self, t, upper):
        """Lenth's series in the point's absolute value."""
        shift, is_outward = self.noncentrality * (-1 if t < 0 else 1), upper != (t < 0)
        if t == 0:
            return normal_sf(-shift if upper else shift)
        if (bits := self._lost_bits(t) + (shift < 0) * int(shift**2)) > _MOST_LOST_BITS:
            tail = self._mean_over_denominator(t, lambda s: normal_sf(abs(t) * s - shift))
            return tail if is_outward else 1 - tail
        with mp.extraprec(bits):
            b, m, odds = self.df / 2, shift**2 / 2, t**2 / self.df
            fixed = b, m, odds / (1 + odds), 1 / (1 + odds), is_outward
            whole, halves = mixed_tail(mp.mpf(0.5), *fixed), mixed_tail(mp.one, *fixed, 0.5)
            return (whole + shift / mp.sqrt(2) * halves) / 2 + (not is_outward) * normal_sf(shift)

    def _quantile(self, direction, level):
        if level == 0.5 and self.noncentrality == 0:
            return mp.zero
        return super()._quantile(direction, level)

    def _powers(self, order):
        b, shift, centre = self.df / 2, self.noncentrality, self.guide()[0]
        normal = [1, shift, shift**2 + 1, shift**3 + 3 * shift, shift**4 + 6 * shift**2 + 3]
        raw = [normal[n] * b ** mp.mpf(n / 2) * mp.rf(b, -n / 2) for n in range(order + 1)]
        return [
            mp.fsum(mp.binomial(n, j) * raw[j] * (-centre) ** (n - j) for j in range(n + 1))
            for n in range(1, order + 1)
        ]

    def mean(self):
        return super().mean() if self.df > 1 else mp.nan

    def variance(self):
        return super().variance() if self.df > 2 else mp.inf if self.df > 1 else mp.nan

    def skewness(self):
        return super().skewness() if self.df > 3 else mp.nan

    def excess_kurtosis(self):
        return super().excess_kurtosis() if self.df > 4 else mp.nan

    def mode(self):
        return self.peak_near(self.family(float(self.df), float(self.noncentrality)).mode)
