from collections.abc import Sequence
from functools import partial
from math import nan
from typing import Self

import numpy as np
from scipy import special

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, Matrix
from variate.core.univariate import PairFormula, Univariate
from variate.families.bases.chance import log_ratios
from variate.families.bases.continuous import OnUnitInterval
from variate.families.bases.tail_areas import Centred
from variate.families.continuous.uniform import UniformFormulas, uniform_mean_log_gap
from variate.family import Family
from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, tangents, with_value
from variate.numerics.arithmetic.elementary import (
    kinked_abs,
    log,
    log1p,
    log_ratio,
    side,
    sqrt,
    square,
)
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
    odds_draw,
    with_beta_quantile_derivatives,
)
from variate.numerics.special.bregman import (
    TWO_NODES,
    bregman_from_curvature,
    deviance_of_logs,
    shape_divergence,
)
from variate.numerics.special.gamma import trigamma_excess_derivative, trigamma_less_reciprocal
from variate.numerics.special.gamma_differences import digamma_excess
from variate.numerics.special.gamma_kernel import deviance
from variate.numerics.special.incomplete_beta import beta_cdf, beta_log_cdf, beta_log_sf, beta_sf

# The entropy has its maximum, 0, where both shapes are 1. Its terms cancel there, so within this
# distance it is summed as a Taylor series.
_NEARLY_FLAT = 0.2
_OF_ONE_SHAPE, _OF_THEIR_SUM = (
    [0.0, 0.0, *((-1) ** k * (k - 1) / k * special.zeta(k, start) for k in range(2, 26))]
    for start in (1, 2)
)

# Past this sum of the shapes, differences of ψ lose the digits that a fit needs.
_MOST_PLAIN_SHAPES = 1e4


# When one shape is below this fraction of the other, their sum rounds away too much of it.
_UNBALANCED = 2.0**-12

# From here on, the limiting form of the estimate is as accurate as a search.
_LEAST_EXACT_SHAPE = 1e10


class Beta(Family):
    """A proportion, or the unknown chance of a success.

    The density is x^(concentration1-1)·(1 - x)^(concentration0-1) / B(concentration1,
    concentration0) on [0, 1].

    >>> print(Beta(2, 3).cdf(0.5).round(9), Beta(2, 60).log_sf(0.75).round(4))
    0.6875 -79.349
    """

    concentration1: Parameter = Parameter(
        positive, "the shape that pulls toward 1, often α", example=2
    )
    concentration0: Parameter = Parameter(
        positive, "the shape that pulls toward 0, often β", example=5
    )
    scipy = Equivalent("beta", a="concentration1", b="concentration0")
    in_torch = True


@Beta.implemented_by
class BetaFormulas(OnUnitInterval, Centred):
    concentration1: Array
    concentration0: Array
    uniforms_per_draw = ODDS_UNIFORMS
    costs = (
        dict.fromkeys(["log_prob", "prob"], 100)
        | {"sample": 130}
        | dict.fromkeys(["cdf", "sf", "log_cdf", "log_sf", "entropy"], 300)
        | dict.fromkeys(["icdf", "isf", "median"], 900)
    )

    @property
    def shapes(self) -> tuple[Array, Array]:
        return self.concentration1, self.concentration0

    def mean(self) -> Array:
        return share(*self.shapes)

    def variance(self) -> Array:
        a, b = self.shapes
        return share(a, b) * share(b, a) / (a + b + 1)

    def skewness(self) -> Array:
        # Each factor has a limit as one shape grows. Otherwise the derivative in it would cancel.
        a, b = self.shapes
        imbalance = with_value(2 * share(b, a), primal(b - a) / primal(a + b))
        return 2 * imbalance * sqrt((1 / a + 1 / b) * share(a + b, 2) * share(a + b + 1, 1))

    def excess_kurtosis(self) -> Array:
        a, b = self.shapes
        return 1.5 * square(self.skewness()) * share(a + b + 2, 1) - 6 / (a + b + 3)

    def mode(self) -> Array:
        a, b = self.shapes
        inner = share(kinked_abs(a - 1) + (a - 1), kinked_abs(b - 1) + (b - 1))
        end = where((a == 1) & (b == 1), nan, where(a < 1, 0.0, 1.0))
        return where((a > 1) | (b > 1), inner, end)

    def entropy(self) -> Array:
        a, b = self.shapes
        entropy = log_odds_entropy(a, b) + mean_log(a, b) + mean_log(b, a)
        nearly_flat = np.maximum(abs(primal(a) - 1), abs(primal(b) - 1)) < _NEARLY_FLAT
        return patch(entropy, nearly_flat, _entropy_near_flat, a - 1, b - 1)

    def log_prob(self, x: Array) -> Array:
        def by_powers(a: Array, b: Array, x: Array) -> Array:
            return xlogy(a - 1, x) + xlog1py(b - 1, -x) - log_beta(a, b)

        def by_deviance(a: Array, b: Array, x: Array) -> Array:
            return _point(a, b, x).log_kernel() - log(x * (1 - x))

        a, b = self.shapes
        large = (a >= LARGE_SHAPE) & (b >= LARGE_SHAPE)
        return branch(large, by_deviance, by_powers, a, b, x)

    def cdf(self, x: Array) -> Array:
        return beta_cdf(_point(*self.shapes, x))

    def sf(self, x: Array) -> Array:
        return beta_sf(_point(*self.shapes, x))

    def log_cdf(self, x: Array) -> Array:
        return beta_log_cdf(_point(*self.shapes, x))

    def log_sf(self, x: Array) -> Array:
        return beta_log_sf(_point(*self.shapes, x))

    def icdf(self, p: Array) -> Array:
        return self._at_log_ratio(beta_quantile(*self.shapes, p, 1 - p, relative=False))

    def isf(self, q: Array) -> Array:
        return self._at_log_ratio(beta_quantile(*self.shapes, 1 - q, q, relative=False))

    def sample(self, uniforms: Sequence[Array]) -> Array:
        a, b = self.shapes
        odds = odds_draw(a, b, uniforms)
        draw = 1 / (1 + odds.reciprocal())
        if not (tangents(a) or tangents(b)):
            return draw
        log_ratio = odds.log() - log(primal(a) / primal(b))
        return with_value(
            self._at_log_ratio(with_beta_quantile_derivatives(a, b, log_ratio, relative=False)),
            draw,
        )

    def _at_log_ratio(self, log_ratio: Array) -> Array:
        a, b = map(primal, self.shapes)
        return sigmoid(log_ratio + log(a / b))

    def centred_partial_mean(self, x: Array) -> Array:
        return x * (1 - x) * self.prob(x) / (self.concentration1 + self.concentration0)

    def log_prob_below_one(self, gap: Array) -> Array:
        mirrored = BetaFormulas(
            concentration1=self.concentration0, concentration0=self.concentration1
        )
        return mirrored.at_point("log_prob", gap)

    def divergence(self, q: Self) -> Array:
        (a, b), (c, d) = self.shapes, q.shapes
        # Split the divergence into a part due to the means and a part due to the shapes.
        gap = log_ratio(primal(a), primal(c)) - log_ratio(primal(b), primal(d))
        logs = -log1p(d / c), -log1p(c / d), -log1p(b / a), -log1p(a / b)
        ones, zeros = log_ratios(gap, *map(primal, logs))
        means = deviance_of_logs(logs[0], logs[2], ones) + deviance_of_logs(logs[1], logs[3], zeros)
        swap = a > b
        lesser, greater = (
            (where(swap, b, a), where(swap, d, c)),
            (where(swap, a, b), where(swap, c, d)),
        )
        return (c + d) * means + _shape_divergence(*lesser, *greater)

    def cross_entropy_from(self, p: Univariate) -> PairFormula | None:
        return _cross_entropy_from_uniform if isinstance(p, UniformFormulas) else None

    def mean_log_gap(self) -> Array:
        return -digamma_excess(*self.shapes)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        def equations(a: Array, b: Array) -> tuple[list[Array], Matrix]:
            psi_a, psi_b, psi = map(special.psi, (a, b, a + b))
            of_a, of_b, of_sum = (special.zeta(2, x) for x in (a, b, a + b))
            psi = where(a + b < _MOST_PLAIN_SHAPES, psi, np.nan)
            cross = -a * b * of_sum
            return (
                [a * (log_x - psi_a + psi), b * (log_rest - psi_b + psi)],
                [[a * a * (of_a - of_sum), cross], [cross, b * b * (of_b - of_sum)]],
            )

        mean, log_x, log_rest = data.mean(lambda x: (x, log(x), log1p(-x)))
        size = mean * (1 - mean) / square(data.deviation(mean)) - 1
        # No search resolves so sharp a peak, but there the size is 1 / (2·mean divergence).
        is_exact = (np.minimum(mean, 1 - mean) * size > _LEAST_EXACT_SHAPE) & (not fixed)
        if any_of(is_exact):
            gap = data.mean(lambda x, m: deviance(m, x) + deviance(1 - m, 1 - x), mean)
            size = where(is_exact, 0.5 / gap, size)
        shapes = {"concentration1": mean * size, "concentration0": (1 - mean) * size}
        return Estimate(shapes, is_exact, equations)


def _point(a: Array, b: Array, x: Array) -> BetaPoint:
    return BetaPoint.at(a, b, x, 1 - primal(x), log(x), log1p(-x))


def _entropy_near_flat(u: Array, v: Array) -> Array:
    apart = polynomial(u, _OF_ONE_SHAPE) + polynomial(v, _OF_ONE_SHAPE)
    return polynomial(u + v, _OF_THEIR_SUM) - apart


def _shape_divergence(a: Array, c: Array, b: Array, d: Array) -> Array:
    """The divergence from shapes (a, b) to (c, d), less the part due to their means. a ≤ b."""

    def subtracted(a: Array, c: Array, b: Array, d: Array) -> Array:
        step = primal(d - b)
        return shape_divergence(a + b, c + d, step + primal(c - a)) - shape_divergence(b, d, step)

    def integrated(a: Array, c: Array, b: Array, d: Array) -> Array:
        def derivative(share: float) -> Array:
            """The derivative of `shape_divergence` along the line from (b, d) to (a + b, c + d)."""
            start, stop, step = b + share * a, d + share * c, (d - b) + share * (c - a)
            rise = side(step) * digamma_excess(where(step < 0, stop, start), side(step) * step)
            bregman = rise - step * trigamma_less_reciprocal(start)
            is_close = abs(primal(step)) < 0.15 * primal(start)
            bregman = patch(
                bregman,
                is_close,
                partial(bregman_from_curvature, trigamma_excess_derivative),
                start,
                step,
            )
            return (c - a) * rise + a * bregman

        return sum(map(derivative, TWO_NODES)) / 2

    unbalanced = (a < _UNBALANCED * primal(b)) & (c < _UNBALANCED * primal(d))
    return shape_divergence(a, c, primal(c - a)) - branch(
        unbalanced, integrated, subtracted, a, c, b, d
    )


def _cross_entropy_from_uniform(p: UniformFormulas, q: BetaFormulas) -> Array:
    near_0 = (q.concentration1 - 1) * p.mean_log_gap()
    near_1 = (q.concentration0 - 1) * uniform_mean_log_gap(1 - p.high, 1 - p.low)
    return -q.log_prob(p.mean()) - near_0 - near_1
