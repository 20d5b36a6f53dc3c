from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import comb, inf, nan
from typing import ClassVar, Self

import numpy as np

from variate.core.constraints import above_one
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.families.bases.derived.common import LogTail
from variate.families.bases.derived.discrete import DerivedDiscrete
from variate.families.bases.tail_areas import SizeBiased
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch_rare, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import LOG_2, exp, log, log1p, sqrt, square
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.special.bregman import bregman_from_curvature
from variate.numerics.special.zeta import scaled_zeta, zeta_less_pole, zeta_log_sums

# The lower tail at k is roughly (power - 1)·log(k + 1), and below this is computed directly.
_SMALL_LOWER_TAIL = 0.05


class Zipf(Family):
    """The zeta distribution: a power law on the positive integers.

    The mass is k^-power / ζ(power) at k = 1, 2, 3, …

    >>> print(Zipf(2).prob(1).round(6), Zipf(2.5).log_sf(1e200).round(3))
    0.607927 -691.475
    """

    power: Parameter = Parameter(
        above_one,
        "the exponent of the mass",
        example=2.5,
        if_unbounded="These values are all 1",
    )
    scipy = Equivalent("zipf", a="power")


@Zipf.implemented_by
class ZipfFormulas(DerivedDiscrete, SizeBiased):
    power: Array
    bounds = Bounds(lower=1)
    costs: ClassVar[Mapping[str, int]] = {
        "log_prob": 60, "direct_tail": 150, "icdf": 200, "isf": 200, "median": 200, "sample": 200,
        "entropy": 150, "mode": 1,
    }  # fmt: skip

    @cached_property
    def odds(self) -> Array:
        """The odds against the value 1."""
        return _zeta_less_one(self.power)

    def mean(self) -> Array:
        return self._where_finite(1, lambda at: 1 + at._excess_moments(1)[0], inf)

    def variance(self) -> Array:
        return self._where_finite(2, lambda at: _second_cumulant(*at._excess_moments(2)), inf)

    def skewness(self) -> Array:
        def finite(self: Self) -> Array:
            a, b, c = self._excess_moments(3)
            variance = _second_cumulant(a, b)
            return (c - a * (3 * b - 2 * square(a))) / variance / sqrt(variance)

        return self._where_finite(3, finite, nan)

    def excess_kurtosis(self) -> Array:
        def finite(self: Self) -> Array:
            a, b, c, d = self._excess_moments(4)
            variance = _second_cumulant(a, b)
            return (d - a * (4 * c - a * (6 * b - 3 * square(a)))) / variance / variance - 3

        return self._where_finite(4, finite, nan)

    def _where_finite(self, order: int, formula: Callable[[Self], Array], other: float) -> Array:
        return branch(self.power > order + 1, formula, lambda _: other, self)

    def _excess_moments(self, order: int) -> list[Array]:
        """The moments of X - 1, which do not cancel when X is nearly always 1."""
        sums = [self.odds, *(_zeta_less_one(self.power, j) for j in range(1, order + 1))]
        return [
            sum((-1) ** (n - j) * comb(n, j) * sums[j] for j in range(n + 1)) / (1 + self.odds)
            for n in range(1, order + 1)
        ]

    def mode(self) -> Array:
        return 1.0

    def _mean_log(self) -> Array:
        return zeta_log_sums(self.power)[0] / (1 + self.odds)

    def regular_entropy(self) -> Array:
        return self.power * self._mean_log() + log1p(self.odds)

    def log_prob(self, k: Array) -> Array:
        return -self.power * log(k) - log1p(self.odds)

    def direct_tail(self, k: Array) -> LogTail:
        def lower(self: Self, k: Array) -> Array:
            head = zeta_less_pole(self.power, 1.0) - zeta_less_pole(self.power, k + 1)
            return log(head / (1 + self.odds))

        fall = (self.power - 1) * log(k + 1)
        log_upper = log(scaled_zeta(self.power, k + 1) / (1 + self.odds)) - fall
        is_lower = primal(fall) < _SMALL_LOWER_TAIL
        return LogTail(patch_rare(log_upper, is_lower, lower, self, k), ~is_lower)

    def rough_bulk(self) -> tuple[Array, Array]:
        middle = exp(np.minimum(LOG_2 / (self.power - 1), 30.0))
        return middle, middle

    def approximate_quantile(self, level: Array, upper: bool) -> tuple[Array, Array]:
        """The upper tail at k is nearly the integral of the masses from k + ½."""
        s, odds = self.power, self.odds
        share = level if upper else 1 - level
        log_y = (log(share) + log((s - 1) * (1 + odds))) / (1 - s)
        y = narrow(exp(log_y))
        x = y - 0.5 - np.minimum(s / (24 * y), 0.25)
        truncation = np.minimum(0.004 * square(ratio := (s + 2) / y) * ratio, 0.5)
        rounding = 2.0**-50 * (abs(log_y) + (4 if upper else 4 + 1 / share) / (s - 1))
        is_first = share > odds / (1 + odds) * (1 + 2.0**-36) + (0.0 if upper else 2.0**-50)
        return where(is_first, 0.5, x), where(is_first, 0.25, truncation + y * rounding)

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return self.at_level("isf", 1 - uniforms[0])

    def size_biased_tail(self, x: Array, upper: bool) -> Array:
        def finite(self: Self, x: Array) -> Array:
            return type(self)(power=self.power - 1).at_point("sf" if upper else "cdf", x)

        return branch(self.power > 2, finite, lambda *_: nan, self, x)

    def divergence(self, q: Self) -> Array:
        """The Bregman divergence of log ζ, whose second derivative is the variance of log X."""

        def curvature(s: Array) -> Array:
            total, (first, second) = 1 + _zeta_less_one(s), zeta_log_sums(s)
            return _second_cumulant(first / total, second / total)

        def near(p: Self, q: Self) -> Array:
            return bregman_from_curvature(curvature, p.power, q.power - p.power)

        def apart(p: Self, q: Self) -> Array:
            return (q.power - p.power) * p._mean_log() + (log1p(q.odds) - log1p(p.odds))

        is_near = abs(primal(q.power - self.power)) < 0.1 * np.minimum(primal(self.power) - 1, 2.0)
        return branch(is_near, near, apart, self, q)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """The estimate for a Pareto variable rounded to integers (Clauset et al., 2009)."""
        return Estimate({"power": 1 + 1 / (data.mean(log) + LOG_2)}, has_one_peak=True)


def _zeta_less_one(s: Array, shift: int = 0) -> Array:
    """ζ(s - shift) - 1. All shifts share one exponential, so its rounding cancels from moments."""
    return scaled_zeta(s - shift, 2.0) * 2.0**shift * exp((1 - s) * LOG_2)


def _second_cumulant(first: Array, second: Array) -> Array:
    return second - square(first)
