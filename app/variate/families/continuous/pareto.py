from math import inf, nan
from typing import Self

import numpy as np

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.core.univariate import PairFormula, Univariate
from variate.families.bases.continuous import Continuous
from variate.families.bases.exponential_tails import decay_area
from variate.families.continuous.uniform import UniformFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.elementary import (
    exp,
    expm1,
    log,
    log1mexp,
    log1p,
    log_ratio,
    sqrt,
    square,
)
from variate.numerics.arithmetic.stable import log1pmx
from variate.numerics.special.bregman import itakura_saito


class Pareto(Family):
    """A power-law tail above a minimum value.

    The density is alpha·scale^alpha / x^(alpha+1) on [scale, ∞).

    >>> bool(Pareto(1, 2).rsample((200,)).min() >= 1)
    True
    >>> Pareto(1, 2).log_prob([0.5, 2]).round(4)
    array([   -inf, -1.3863])
    """

    scale: Parameter = Parameter(positive, "the smallest possible value", example=1)
    alpha: Parameter = Parameter(positive, "the tail index: smaller is heavier", example=5)
    scipy = Equivalent("pareto", b="alpha", loc="0", scale="scale")
    in_torch = True


@Pareto.implemented_by
class ParetoFormulas(Continuous):
    scale: Array
    alpha: Array
    bounds = Bounds(lower="scale")
    layer_cost_in_tails = 4

    # Each moment is a limit plus a remainder. Otherwise its derivatives cancel at a large alpha.

    def mean(self) -> Array:
        return where(self.alpha > 1, self.scale + self.scale / (self.alpha - 1), inf)

    def variance(self) -> Array:
        variance = square(self.scale / (self.alpha - 1)) * (1 + 2 / (self.alpha - 2))
        return where(self.alpha > 2, variance, inf)

    def skewness(self) -> Array:
        alpha = self.alpha
        return where(alpha > 3, (2 + 8 / (alpha - 3)) * sqrt(1 - 2 / alpha), nan)

    def excess_kurtosis(self) -> Array:
        alpha = self.alpha
        return where(alpha > 4, 6 - 1 / alpha - 32 / (alpha - 3) + 81 / (alpha - 4), nan)

    def mode(self) -> Array:
        return self.scale

    def entropy(self) -> Array:
        return log(self.scale / self.alpha) + 1 / self.alpha + 1

    def log_prob(self, x: Array) -> Array:
        return log(self.alpha / x) + self.log_sf(x)

    def prob(self, x: Array) -> Array:
        return self.alpha / x * self.sf(x)

    def cdf(self, x: Array) -> Array:
        return -expm1(self.log_sf(x))

    def sf(self, x: Array) -> Array:
        return exp(self.log_sf(x))

    def log_cdf(self, x: Array) -> Array:
        # At x = scale the general formula's derivative in alpha would be 0/0.
        return patch(
            log1mexp(self.log_sf(x)), x == self.scale, ParetoFormulas._log_cdf_near_scale, self, x
        )

    def log_sf(self, x: Array) -> Array:
        return -self.alpha * log_ratio(x, self.scale)

    def icdf(self, p: Array) -> Array:
        return self._at_log_sf(log1p(-p))

    def isf(self, q: Array) -> Array:
        return self._at_log_sf(log(q))

    def _log_cdf_near_scale(self, x: Array) -> Array:
        return log(self.alpha) + log(log_ratio(x, self.scale))

    def _at_log_sf(self, log_sf: Array) -> Array:
        return self.scale * exp(log_sf / -self.alpha)

    def layer(self, start: Array, stop: Array) -> Array:
        return start * self.sf(start) * decay_area(self.alpha - 1, log_ratio(stop, start))

    def shortfall(self, level: Array) -> Array:
        x = self.icdf(level)
        return x + x / (self.alpha - 1)

    def divergence(self, q: Self) -> Array:
        return itakura_saito(q.alpha, self.alpha) + q.alpha * log_ratio(self.scale, q.scale)

    def cross_entropy_from(self, p: Univariate) -> PairFormula | None:
        return _cross_entropy_from_uniform if isinstance(p, UniformFormulas) else None

    def mean_log_gap(self) -> Array:
        return log1pmx(-1 / self.alpha)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        scale = fixed.get("scale", data.least)
        excess = data.mean(log_ratio, scale)
        # A quotient that overflowed leaves no logarithm with digits to lose.
        if any_of(excess == np.inf):
            excess = where(excess < np.inf, excess, data.mean(log) - log(scale))
        return Estimate({"scale": scale, "alpha": 1 / excess}, is_exact=True, has_one_peak=True)

    def fisher_information(self) -> list[list[Array]]:
        # The scale is on the edge of the data, where no information is defined.
        return [[np.nan, np.nan], [np.nan, 1]]


def _cross_entropy_from_uniform(p: UniformFormulas, q: ParetoFormulas) -> Array:
    return (q.alpha + 1) * p.mean_log_gap() - q.log_prob(p.mean())
