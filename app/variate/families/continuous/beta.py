from collections.abc import Sequence
from math import nan

import numpy as np
from scipy import special

from variate.core.constraints import positive
from variate.core.dataset import Sample
from variate.core.declaration import Bounds, Parameter
from variate.core.estimate import (
    NEWTON_SETTLED,
    NEWTON_STEPS,
    Estimate,
    Fixed,
    Solution,
)
from variate.families.bases.continuous import Continuous
from variate.families.bases.tail_areas import Centred
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, tangents, with_value
from variate.numerics.arithmetic.elementary import kinked_abs, log, log1p, sqrt, square
from variate.numerics.arithmetic.stable import polynomial, sigmoid, xlog1py, xlogy
from variate.numerics.special.beta import (
    LARGE_SHAPE,
    BetaPoint,
    log_beta,
    log_odds_entropy,
    mean_log,
    share,
)
from variate.numerics.special.beta_quantile import (
    ODDS_UNIFORMS,
    beta_quantile,
    keeping_tails,
    odds_draw,
)
from variate.numerics.special.incomplete_beta import beta_cdf, beta_log_cdf, beta_log_sf, beta_sf

# The entropy peaks at 0 where both shapes are 1, so near there it is summed as a Taylor series.
_NEARLY_FLAT = 0.2
_OF_ONE_SHAPE, _OF_THEIR_SUM = (
    [0.0, 0.0, *((-1) ** k * (k - 1) / k * special.zeta(k, start) for k in range(2, 26))]
    for start in (1, 2)
)

# Past this sum of the shapes, differences of ψ lose the digits that a fit needs.
_MOST_PLAIN_SHAPES = 1e4


class Beta(Continuous, Centred):
    """A proportion, or the unknown chance of a success.

    The density is x^(concentration1-1)·(1 - x)^(concentration0-1) / B(concentration1,
    concentration0) on [0, 1].

    >>> print(Beta(2, 3).cdf(0.5).round(9), Beta(2, 60).log_sf(0.75).round(4))
    0.6875 -79.349
    """

    concentration1 = Parameter(positive, "the shape that pulls toward 1, often α", example=2)
    concentration0 = Parameter(positive, "the shape that pulls toward 0, often β", example=5)
    bounds = Bounds(0, 1)
    uniforms_per_draw = ODDS_UNIFORMS
    costs = (
        dict.fromkeys(["log_prob", "prob"], 100)
        | {"sample": 130}
        | dict.fromkeys(["cdf", "sf", "log_cdf", "log_sf", "entropy"], 300)
        | dict.fromkeys(["icdf", "isf", "median"], 900)
    )

    @property
    def _shapes(self) -> tuple[Array, Array]:
        return self.concentration1, self.concentration0

    def _mean(self) -> Array:
        return share(*self._shapes)

    def _variance(self) -> Array:
        a, b = self._shapes
        return share(a, b) * share(b, a) / (a + b + 1)

    def _skewness(self) -> Array:
        # Each factor has a limit as one shape grows, or the slope in that shape would cancel.
        a, b = self._shapes
        imbalance = with_value(2 * share(b, a), primal(b - a) / primal(a + b))
        return 2 * imbalance * sqrt((1 / a + 1 / b) * share(a + b, 2) * share(a + b + 1, 1))

    def _excess_kurtosis(self) -> Array:
        a, b = self._shapes
        return 1.5 * square(self._skewness()) * share(a + b + 2, 1) - 6 / (a + b + 3)

    def _mode(self) -> Array:
        a, b = self._shapes
        inner = share(kinked_abs(a - 1) + (a - 1), kinked_abs(b - 1) + (b - 1))
        end = where((a == 1) & (b == 1), nan, where(a < 1, 0.0, 1.0))
        return where((a > 1) | (b > 1), inner, end)

    def _entropy(self) -> Array:
        a, b = self._shapes
        entropy = log_odds_entropy(a, b) + mean_log(a, b) + mean_log(b, a)
        nearly_flat = np.maximum(abs(primal(a) - 1), abs(primal(b) - 1)) < _NEARLY_FLAT
        return patch(entropy, nearly_flat, _entropy_near_flat, a - 1, b - 1)

    def _log_prob(self, x: Array) -> Array:
        def by_powers(a: Array, b: Array, x: Array) -> Array:
            return xlogy(a - 1, x) + xlog1py(b - 1, -x) - log_beta(a, b)

        def by_deviance(a: Array, b: Array, x: Array) -> Array:
            return _point(a, b, x).log_kernel() - log(x * (1 - x))

        a, b = self._shapes
        large = (a >= LARGE_SHAPE) & (b >= LARGE_SHAPE)
        return branch(large, by_deviance, by_powers, a, b, x)

    def _cdf(self, x: Array) -> Array:
        return beta_cdf(_point(*self._shapes, x))

    def _sf(self, x: Array) -> Array:
        return beta_sf(_point(*self._shapes, x))

    def _log_cdf(self, x: Array) -> Array:
        return beta_log_cdf(_point(*self._shapes, x))

    def _log_sf(self, x: Array) -> Array:
        return beta_log_sf(_point(*self._shapes, x))

    def _icdf(self, p: Array) -> Array:
        return self._at_log_ratio(beta_quantile(*self._shapes, p, 1 - p, relative=False))

    def _isf(self, q: Array) -> Array:
        return self._at_log_ratio(beta_quantile(*self._shapes, 1 - q, q, relative=False))

    def _sample(self, uniforms: Sequence[Array]) -> Array:
        a, b = self._shapes
        odds = odds_draw(a, b, uniforms)
        draw = 1 / (1 + odds.reciprocal())
        if not (tangents(a) or tangents(b)):
            return draw
        log_ratio = odds.log() - log(primal(a) / primal(b))
        return with_value(self._at_log_ratio(keeping_tails(a, b, log_ratio, relative=False)), draw)

    def _at_log_ratio(self, log_ratio: Array) -> Array:
        a, b = map(primal, self._shapes)
        return sigmoid(log_ratio + log(a / b))

    def _imbalance(self, x: Array) -> Array:
        return x * (1 - x) * self._prob(x) / (self.concentration1 + self.concentration0)

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        mean = data.mean()
        size = mean * (1 - mean) / square(data.deviation(mean)) - 1
        a, b = mean * size, (1 - mean) * size
        if not fixed and (
            shapes := _shapes_at(data.mean(log), data.mean(lambda x: log1p(-x)), a, b)
        ):
            return Solution(concentration1=shapes[0], concentration0=shapes[1])
        return Estimate(concentration1=a, concentration0=b)


def _point(a: Array, b: Array, x: Array) -> BetaPoint:
    return BetaPoint.at(a, b, x, 1 - primal(x), log(x), log1p(-x))


def _entropy_near_flat(u: Array, v: Array) -> Array:
    apart = polynomial(u, _OF_ONE_SHAPE) + polynomial(v, _OF_ONE_SHAPE)
    return polynomial(u + v, _OF_THEIR_SUM) - apart


def _shapes_at(log_x: Array, log_rest: Array, a: Array, b: Array) -> tuple[Array, Array] | None:
    """The shapes with these means of log(x) and log(1 - x), if Newton's method finds them."""
    for _ in range(NEWTON_STEPS):
        if not 0 < min(a, b) <= a + b < _MOST_PLAIN_SHAPES:
            break
        shapes = np.array([a, b, a + b])
        (psi_a, psi_b, psi), (bend_a, bend_b, bend) = special.psi(shapes), special.zeta(2, shapes)
        step_a, step_b = (log_x - psi_a + psi) / bend_a, (log_rest - psi_b + psi) / bend_b
        shared = (step_a + step_b) / (1 / bend - 1 / bend_a - 1 / bend_b)
        step_a, step_b = step_a + shared / bend_a, step_b + shared / bend_b
        a, b = max(a + step_a, a / 4), max(b + step_b, b / 4)
        if abs(step_a / a) + abs(step_b / b) < NEWTON_SETTLED:
            return a, b
    return None
