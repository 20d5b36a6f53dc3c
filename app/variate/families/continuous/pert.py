import math
from collections.abc import Sequence

import numpy as np

from variate.core.constraints import real
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.families.bases.derived.common import LogTail
from variate.families.bases.derived.continuous import DerivedContinuous
from variate.families.bases.three_point import ThreePoint
from variate.families.continuous.beta import BetaFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.arithmetic.elementary import (
    log,
    log1p,
    side,
    sqrt,
    square,
)
from variate.numerics.arithmetic.stable import sigmoid, xlogy
from variate.numerics.special.beta import BetaPoint
from variate.numerics.special.beta_quantile import ODDS_UNIFORMS, beta_quantile, odds_draw
from variate.numerics.special.gamma import log_gamma
from variate.numerics.special.incomplete_beta import beta_cdf, beta_log_cdf, beta_log_sf, beta_sf

# log Γ(6). The two shapes always sum to 6.
_LOG_GAMMA_OF_SUM = math.log(120)


class Pert(Family):
    """A smooth three-point estimate, whose mean is (low + 4·peak + high) / 6.

    It is the beta distribution on [low, high] that has its mode at peak, and shapes that sum to 6.

    >>> print(Pert(1, 2, 6).mean, Pert(0, 0, 1).sf(0.5).round(9))
    2.5 0.03125
    """

    low: Parameter = Parameter(real, "the least value", example=0)
    peak: Parameter = Parameter(real, "the likeliest value", example=1, between=("low", "high"))
    high: Parameter = Parameter(real, "the greatest value", example=3, above="low")
    scipy = Equivalent(
        "beta",
        a="1+4*(peak-low)/(high-low)",
        b="1+4*(high-peak)/(high-low)",
        loc="low",
        scale="high-low",
    )


@Pert.implemented_by
class PertFormulas(ThreePoint, DerivedContinuous):
    peak_weight = 4
    uniforms_per_draw = ODDS_UNIFORMS
    costs = {name: cost for name, cost in BetaFormulas.costs.items() if name != "sample"} | {
        "draw": 130
    }

    def variance(self) -> Array:
        return square(self.width()) * self._product() / 252

    def skewness(self) -> Array:
        return 7**0.5 * self.lean() / sqrt(self._product())

    def excess_kurtosis(self) -> Array:
        return 21 / self._product() - 3

    def _product(self) -> Array:
        """The product of the two shapes."""
        return 9 - 4 * square(self.lean())

    def entropy(self) -> Array:
        a, b = self._shapes()
        return BetaFormulas(concentration1=a, concentration0=b).entropy() + log(self.width())

    def _shapes(self) -> tuple[Array, Array]:
        below, above = self.sides()
        return 1 + 4 * below, 1 + 4 * above

    def log_prob(self, x: Array) -> Array:
        (below, above), (a, b), width = self.sides(), self._shapes(), self.width()
        constant = _LOG_GAMMA_OF_SUM - log_gamma(a) - log_gamma(b) - log(width)
        return constant + 4 * (
            xlogy(below, (x - self.low) / width) + xlogy(above, (self.high - x) / width)
        )

    def _point(self, x: Array) -> BetaPoint:
        # The width has no part in the odds, from which the point takes its derivatives.
        width = primal(self.width())
        gone, left = (x - self.low) / width, (self.high - x) / width
        near, far = np.minimum(primal(gone), primal(left)), gone > 0.5
        log_near, log_far = log(near), log1p(-near)
        logs = (
            with_value(log(gone), where(far, log_far, log_near)),
            with_value(log(left), where(far, log_near, log_far)),
        )
        return BetaPoint.at(*self._shapes(), gone, left, *logs)

    def direct_tail(self, x: Array) -> LogTail:
        point = self._point(x)
        is_upper = point.deficit < 0
        return LogTail(branch(is_upper, beta_log_sf, beta_log_cdf, point), is_upper)

    def cdf(self, x: Array) -> Array:
        return beta_cdf(self._point(x))

    def sf(self, x: Array) -> Array:
        return beta_sf(self._point(x))

    def log_cdf(self, x: Array) -> Array:
        return beta_log_cdf(self._point(x))

    def log_sf(self, x: Array) -> Array:
        return beta_log_sf(self._point(x))

    def icdf(self, p: Array) -> Array:
        return self._quantile(p, 1 - p)

    def isf(self, q: Array) -> Array:
        return self._quantile(1 - q, q)

    def _quantile(self, p: Array, q: Array) -> Array:
        a, b = self._shapes()
        log_odds = beta_quantile(a, b, p, q, relative=False) + log(primal(a) / primal(b))
        sign = side(log_odds)
        return where(sign > 0, self.high, self.low) - sign * self.width() * sigmoid(
            -sign * log_odds
        )

    def draw(self, uniforms: Sequence[Array]) -> Array:
        odds = odds_draw(*self._shapes(), uniforms).factor
        gap = self.width() * np.minimum(odds, 1.0) / (1 + odds)
        return where(odds > 1, self.high - gap, self.low + gap)
