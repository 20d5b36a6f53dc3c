from collections.abc import Sequence
from math import inf, nan
from typing import Self

import numpy as np

from variate.core.constraints import positive, real
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.estimate import Estimate, Fixed, positive_or
from variate.core.support import Centre, Point
from variate.families.bases.continuous import Located
from variate.families.bases.derived.common import LogTail
from variate.families.bases.derived.continuous import DerivedContinuous
from variate.families.continuous.student_t import StudentTFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.arithmetic.elementary import (
    exp,
    log,
    log1p,
    side,
    sqrt,
    square,
)
from variate.numerics.special.beta import BetaPoint, share
from variate.numerics.special.beta_quantile import beta_quantile
from variate.numerics.special.incomplete_beta import beta_log_sf


class TwoPieceStudentT(Family):
    """Fernández and Steel's skewed t: two halves of Student's t, each with its own scale.

    The half above loc has the scale scale·skew, and the half below it scale / skew. They meet at
    one height, so the mass above loc is skew² times that below.

    >>> skewed = TwoPieceStudentT(5, 0, 1, 2)
    >>> print(skewed.cdf(0).round(9), skewed.mean.round(4))
    0.2 1.4235
    """

    df: Parameter = Parameter(
        positive,
        "the degrees of freedom: fewer make heavier tails",
        example=5,
        if_unbounded="The tails of these data are no heavier than normal ones: fix df",
    )
    loc: Parameter = Parameter(real, "the mode", example=0, unit="scale")
    scale: Parameter = Parameter(
        positive,
        "the geometric mean of the two halves' scales",
        example=1,
        if_vanishing="These data lie all on one side of their peak: fix the skew",
    )
    skew: Parameter = Parameter(positive, "above 1 for a longer right tail", example=1.5)


@TwoPieceStudentT.implemented_by
class TwoPieceStudentTFormulas(DerivedContinuous, Located):
    """Moments are polynomials in skew - 1/skew, whose coefficients are the moments of |t|."""

    df: Array
    scale: Array
    skew: Array
    uniforms_per_draw = 3
    costs = (
        dict.fromkeys(["log_prob", "draw", "mean", "variance", "skewness", "excess_kurtosis"], 60)
        | dict.fromkeys(["direct_tail", "entropy"], 200)
        | dict.fromkeys(["icdf", "isf"], 800)
    )

    def mean(self) -> Array:
        return where(
            self.df > 1, self.loc + self.scale * self._imbalance() * self._absolute_mean(), nan
        )

    def variance(self) -> Array:
        _, _, variance = self._second_moments()
        return where(self.df > 2, square(self.scale) * variance, where(self.df > 1, inf, nan))

    def skewness(self) -> Array:
        m1, (m2, weight, variance) = self._absolute_mean(), self._second_moments()
        m3, g = m1 * (2 + 6 / (self.df - 3)), self._imbalance()
        lean = where(square(g) < 1, g / sqrt(variance), side(g) * sqrt(weight))
        third = (m3 - m1 * (3 * m2 - 2 * square(m1))) * weight + (2 * m3 - 3 * m1 * m2) / variance
        return where(self.df > 3, lean * third, nan)

    def excess_kurtosis(self) -> Array:
        m1, (m2, weight, variance) = self._absolute_mean(), self._second_moments()
        s, of_t = square(m1), square(m2) * (6 / (self.df - 4))
        cross = s * (2 + 6 / (self.df - 3))
        quartic = of_t - 4 * cross + s * (12 * m2 - 6 * s)
        quadratic = 3 * (of_t + square(m2)) - 8 * cross + 12 * s * m2
        fourth = weight * (quartic * weight + quadratic / variance) + of_t / square(variance)
        return where(self.df > 4, fourth, nan)

    def _imbalance(self) -> Array:
        return (self.skew - 1) * (1 + 1 / self.skew)

    def _absolute_mean(self) -> Array:
        return (2 + 2 / (self.df - 1)) * self._standard().prob(np.float64(0))

    def _second_moments(self) -> tuple[Array, Array, Array]:
        """At scale 1: E[t²], the squared imbalance over the variance, and the variance."""
        m2, squared = 1 + 2 / (self.df - 2), square(self._imbalance())
        spread = m2 - square(self._absolute_mean())
        return m2, share(spread * squared, m2) / spread, m2 + spread * squared

    def mode(self) -> Array:
        return self.loc

    def entropy(self) -> Array:
        return self._standard().entropy() + self._log_stretch()

    def _log_stretch(self) -> Array:
        return log(0.5 * self.scale * (self.skew + 1 / self.skew))

    def _standard(self) -> StudentTFormulas:
        return StudentTFormulas(df=self.df, loc=np.float64(0), scale=np.float64(1))

    def _half(self, is_upper: Mask) -> Array:
        """The scale of one half over `scale`. Its square is the odds of that half."""
        return where(is_upper, self.skew, 1 / self.skew)

    def log_prob(self, x: Array) -> Array:
        t = (x - self.loc) / (self.scale * self._half(x > self.loc))
        return self._standard().log_prob(t) - self._log_stretch()

    def direct_tail(self, x: Array) -> LogTail:
        def tangent(at: Self, t: Array) -> Array:
            return -2 * t * at._standard().prob(np.float64(0))

        sign = where(x > self.loc, 1.0, -1.0)
        half = self._half(sign > 0)
        t = sign * (x - self.loc) / (self.scale * half)
        beyond = beta_log_sf(BetaPoint.at_ratio(np.float64(0.5), 0.5 * self.df, square(t)))
        # Going through t² loses the derivative at t = 0, so use the tangent line there.
        beyond = patch(beyond, t == 0, tangent, self, t)
        return LogTail(beyond - log1p(1 / square(half)), sign > 0)

    def icdf(self, p: Array) -> Array:
        return self.loc + self.scale * self._standard_icdf(p, self.skew)

    def isf(self, q: Array) -> Array:
        return self.loc - self.scale * self._standard_icdf(q, 1 / self.skew)

    def _standard_icdf(self, p: Array, skew: Array) -> Array:
        def tangent(at: Self, inside: Array) -> Array:
            return 0.5 * inside / at._standard().prob(np.float64(0))

        below, above = 1 / (1 + square(skew)), 1 / (1 + 1 / square(skew))
        gap = where(p < 0.5, p - below, above - (1 - p))
        sign = side(gap)
        mass, half = where(sign > 0, above, below), where(sign > 0, skew, 1 / skew)
        # The shares of this half that lie between loc and the quantile, and beyond it.
        outside = where(sign > 0, 1 - p, p) / mass
        inside = with_value(1 - outside, primal(sign * gap / mass))
        size = exp(
            0.5 * beta_quantile(np.float64(0.5), 0.5 * self.df, inside, outside, relative=True)
        )
        return sign * half * patch(size, gap == 0, tangent, self, inside)

    def draw(self, uniforms: Sequence[Array]) -> Array:
        is_upper = uniforms[2] * (1 + square(self.skew)) > 1
        size = abs(self._standard().sample(uniforms))
        return self.scale * size * where(is_upper, self.skew, -1 / self.skew)

    def sharp_points(self) -> list[Centre]:
        return [Centre(Point(self.loc), self.scale * np.minimum(self.skew, 1 / self.skew))]

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        def leaning(skew: Array) -> dict[str, Array]:
            loc, scale = data.quantile(1 / (1 + square(skew))), spread / (0.75 * (skew + 1 / skew))
            return {"df": 4.0, "loc": loc, "scale": scale, "skew": skew}

        def lopsided() -> list[dict[str, Array]]:
            """A fixed scale that is too small is made up for by a skew to either side."""
            stretch = np.maximum(spread / (0.75 * fixed["scale"]), 2.0)
            return [leaning(x) for far in (stretch, 2 * stretch) for x in (far, 1 / far)]

        low, median, high = data.near(0.1), data.near(0.5), data.near(0.9)
        spread = positive_or(data.spread(), 1.0)
        skew = fixed.get("skew", (high - median + 0.1 * spread) / (median - low + 0.1 * spread))
        may_lean = "scale" in fixed and "skew" not in fixed
        return Estimate(leaning(skew), others=lopsided if may_lean else None)
