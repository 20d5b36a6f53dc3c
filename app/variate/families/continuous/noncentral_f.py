from collections.abc import Mapping, Sequence
from math import factorial, inf, nan
from typing import ClassVar

import numpy as np

from variate.core.constraints import non_negative, positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, positive_or
from variate.core.support import Bounds
from variate.families.bases.derived.common import LogTail, costing
from variate.families.bases.derived.continuous import DerivedContinuous
from variate.families.continuous.fisher_snedecor import FisherSnedecorFormulas
from variate.families.continuous.noncentral_chi2 import NoncentralChi2Formulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primal, with_partials
from variate.numerics.arithmetic.elementary import exp, log, log1p, sqrt, square
from variate.numerics.arithmetic.fused import subroutine
from variate.numerics.special.beta import share
from variate.numerics.special.gamma_draws import GAMMA_UNIFORMS, gamma_draw
from variate.numerics.special.gamma_quantile import rough_log_quantile
from variate.numerics.special.noncentral_beta import LONGEST_SERIES, NoncentralPoint
from variate.numerics.special.normal import normal_quantile


class NoncentralF(Family):
    """The F statistic when the means differ. Its upper tail is the power of an F test.

    It is (U / df1) / (V / df2), for a noncentral χ² variable U and a χ² variable V.

    >>> print(NoncentralF(4, 20, 9).sf(2.866).round(3), NoncentralF(2, 6, 4).variance.round(9))
    0.55 42.75
    """

    df1: Parameter = Parameter(positive, "the numerator's degrees of freedom", example=4)
    df2: Parameter = Parameter(
        positive,
        "the denominator's degrees of freedom",
        example=20,
        if_unbounded="This tail is no heavier than a noncentral χ² distribution's: fix df2",
    )
    noncentrality: Parameter = Parameter(non_negative, "that of the numerator", example=9)
    scipy = Equivalent("ncf", dfn="df1", dfd="df2", nc="noncentrality")


@NoncentralF.implemented_by
class NoncentralFFormulas(DerivedContinuous):
    df1: Array
    df2: Array
    noncentrality: Array
    bounds = Bounds(lower=0)
    uniforms_per_draw = NoncentralChi2Formulas.uniforms_per_draw + GAMMA_UNIFORMS
    costs: ClassVar[Mapping[str, int]] = {
        "log_prob": 100,
        "score": 200,
        "direct_tail": 400,
        "draw": 130,
    }

    def _point(self, x: Array) -> NoncentralPoint:
        return NoncentralPoint(0.5 * self.df1, 0.5 * self.df2, 0.5 * self.noncentrality, x)

    def mean(self) -> Array:
        mean = (1 + self.noncentrality / self.df1) * (1 + 2 / (self.df2 - 2))
        return where(self.df2 > 2, mean, inf)

    # Over its mean, this is the product of the numerator and of an inverse gamma variable W, each
    # with mean 1. Given W its cumulants are those of the numerator times powers of W, and the law
    # of total cumulance then has only positive terms.

    def variance(self) -> Array:
        return where(self.df2 > 4, square(self.mean()) * self._second(), inf)

    def skewness(self) -> Array:
        r2, r3 = self._inverse(2), self._inverse(3)
        mixed = 6 * r3 * self._cumulant(2) + (1 + 2 * r3) * self._cumulant(3)
        second = self._second()
        return where(self.df2 > 6, (4 * r2 * r3 + (1 + r2) * mixed) / second / sqrt(second), nan)

    def excess_kurtosis(self) -> Array:
        r2, r3, r4 = map(self._inverse, (2, 3, 4))
        c2, c3, c4 = map(self._cumulant, (2, 3, 4))
        of_second = 6 * c2 * r4 * (2 * r3 * (5 - r2) + c2 * (1 + r2) * (2 + r3))
        of_others = (1 + 2 * r3) * (12 * r4 * c3 + (1 + 3 * r4) * c4)
        fourth = 6 * r2 * r3 * r4 * (5 - r2) + (1 + r2) * (of_second + of_others)
        return where(self.df2 > 8, fourth / square(self._second()), nan)

    def _second(self) -> Array:
        r2 = self._inverse(2)
        return r2 + (1 + r2) * self._cumulant(2)

    def _inverse(self, order: int) -> Array:
        return 2 / (self.df2 - 2 * order)

    def _cumulant(self, n: int) -> Array:
        """Of the numerator over its mean. It is level at a noncentrality of 0."""
        df, shift = primal(self.df1), primal(self.noncentrality)
        unit = factorial(n - 1) / (df + shift)
        for _ in range(n - 1):
            unit = unit * (2 / (df + shift))
        rate = (1 - n) * unit / (df + shift)
        return with_partials(
            unit * (df + n * shift),
            (self.df1, lambda: rate * (df + (n + 1) * shift)),
            (self.noncentrality, lambda: rate * n * shift),
        )

    @costing(score=30)
    def mode(self) -> Array:
        # Below two degrees of freedom the density is infinite at 0, whatever other peak it has.
        is_zero = (self.df1 < 2) | (self.df1 == 2) & (self.noncentrality <= 2)
        return branch(is_zero, lambda _: 0.0, DerivedContinuous.mode, self)

    def log_prob(self, x: Array) -> Array:
        return _log_density(self._point(x))

    def score(self, x: Array) -> Array:
        # The mean count given x is m times the ratio of the densities at a + 1 and at a.
        a, b, m, _ = point = self._point(x)
        following = _log_density(NoncentralPoint(a + 1, b, m, x * share(a, 1.0)))
        count = m * share(a, 1.0) * exp(following - _log_density(point))
        return ((a - 1 + count) / x - (a + a / b)) / (1 + a / b * x)

    def direct_tail(self, x: Array) -> LogTail:
        return LogTail(*_tail(self._point(x)))

    def rough_bulk(self) -> tuple[Array, Array]:
        middle = 1 + self.noncentrality / self.df1
        return middle, middle * sqrt(share(self._cumulant(2) + 2 / self.df2, 1.0))

    def quantile_guess(self, level: Array, upper: Mask) -> Array:
        """Patnaik's (1949) matching F, with the normal score split between its two variables."""
        a, b = 1 / self._cumulant(2), 0.5 * self.df2
        z = where(upper, -1.0, 1.0) * normal_quantile(level)
        above = rough_log_quantile(a, z * sqrt(share(b, a)))
        below = rough_log_quantile(b, -z * sqrt(share(a, b)))
        return (1 + self.noncentrality / self.df1) * exp(above - below)

    def draw(self, uniforms: Sequence[Array]) -> Array:
        numerator = NoncentralChi2Formulas(df=self.df1, noncentrality=self.noncentrality)
        half, others = 0.5 * self.df2, uniforms[GAMMA_UNIFORMS:]
        inverse = gamma_draw(half, uniforms[:GAMMA_UNIFORMS]).reciprocal()
        return numerator.draw(others) * inverse * (half / self.df1)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """The median gives noncentrality / df1, and both variables share the spread of log x."""
        ratio = np.maximum(data.near(0.5) - 1, 0.2)
        spread = square(positive_or(np.log(data.near(0.75) / data.near(0.25)), 1.0) / 1.35)
        df1 = fixed.get("df1", 1 + 3 * (1 + 2 * ratio) / square(1 + ratio) / spread)
        return Estimate({"df1": df1, "df2": 1 + 6 / spread, "noncentrality": ratio * df1})


@subroutine
def _log_density(point: NoncentralPoint) -> Array:
    def by_series(point: NoncentralPoint, peak: Array) -> Array:
        central = FisherSnedecorFormulas(df1=2 * point.a, df2=2 * point.b).log_prob(point.ratio)
        return central + (log1p(point.density_series(peak)) - point.m)

    def in_strides(point: NoncentralPoint, peak: Array) -> Array:
        return point.log_kernel_in_strides(peak) - log(point.ratio)

    peak = point.peak()
    return branch(peak > LONGEST_SERIES, in_strides, by_series, point, peak)


@subroutine
def _tail(point: NoncentralPoint) -> tuple[Array, Mask]:
    def by_series(point: NoncentralPoint, upper: Mask, peak: Array) -> Array:
        a, _, m, ratio = plain = point.constant()
        tail, in_log_odds, in_mean = point.tail_series(upper, peak)
        rate = where(upper, 1.0, -1.0) / primal(tail)
        return with_partials(
            plain.at_count(0.0).log_kernel() + log(primal(tail) / a) - m,
            (tail, lambda: abs(rate)),
            (point.m, lambda: rate * in_mean),
            (point.ratio, lambda: -rate * in_log_odds / ratio),
        )

    upper = point.is_above_middle()
    peak, in_strides = point.tail_peak(upper), NoncentralPoint.log_tail_in_strides
    return branch(peak > LONGEST_SERIES, in_strides, by_series, point, upper, peak), upper
