from math import inf, nan

import numpy as np

from variate.core.constraints import positive
from variate.core.dataset import Sample
from variate.core.declaration import Bounds, Parameter
from variate.core.estimate import Edge, Estimate, Fixed, Solution
from variate.families.bases.continuous import Continuous
from variate.families.bases.exponential_tails import decay_area
from variate.numerics.arithmetic.array import Array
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


class Pareto(Continuous):
    """A power-law tail above a minimum value.

    The density is alpha·scale^alpha / x^(alpha+1) on [scale, ∞).

    >>> bool(Pareto(1, 2).rsample((200,)).min() >= 1)
    True
    >>> Pareto(1, 2).log_prob([0.5, 2]).round(4)
    array([   -inf, -1.3863])
    """

    scale = Parameter(positive, "the smallest possible value", example=1)
    alpha = Parameter(positive, "the tail index: smaller is heavier", example=5)
    bounds = Bounds(lower="scale")
    tails_per_layer = 4

    # The moments are written as a limit plus a remainder, or their slopes cancel at a large alpha.

    def _mean(self) -> Array:
        return where(self.alpha > 1, self.scale + self.scale / (self.alpha - 1), inf)

    def _variance(self) -> Array:
        variance = square(self.scale / (self.alpha - 1)) * (1 + 2 / (self.alpha - 2))
        return where(self.alpha > 2, variance, inf)

    def _skewness(self) -> Array:
        alpha = self.alpha
        return where(alpha > 3, (2 + 8 / (alpha - 3)) * sqrt(1 - 2 / alpha), nan)

    def _excess_kurtosis(self) -> Array:
        alpha = self.alpha
        return where(alpha > 4, 6 - 1 / alpha - 32 / (alpha - 3) + 81 / (alpha - 4), nan)

    def _mode(self) -> Array:
        return self.scale

    def _entropy(self) -> Array:
        return log(self.scale / self.alpha) + 1 / self.alpha + 1

    def _log_prob(self, x: Array) -> Array:
        return log(self.alpha / x) + self._log_sf(x)

    def _prob(self, x: Array) -> Array:
        return self.alpha / x * self._sf(x)

    def _cdf(self, x: Array) -> Array:
        return -expm1(self._log_sf(x))

    def _sf(self, x: Array) -> Array:
        return exp(self._log_sf(x))

    def _log_cdf(self, x: Array) -> Array:
        # At the scale itself the slope in alpha would be 0/0.
        return patch(
            log1mexp(self._log_sf(x)), x == self.scale, Pareto._log_cdf_near_scale, self, x
        )

    def _log_sf(self, x: Array) -> Array:
        return -self.alpha * log_ratio(x, self.scale)

    def _icdf(self, p: Array) -> Array:
        return self._at_log_sf(log1p(-p))

    def _isf(self, q: Array) -> Array:
        return self._at_log_sf(log(q))

    def _log_cdf_near_scale(self, x: Array) -> Array:
        return log(self.alpha) + log(log_ratio(x, self.scale))

    def _at_log_sf(self, log_sf: Array) -> Array:
        return self.scale * exp(log_sf / -self.alpha)

    def _layer(self, start: Array, stop: Array) -> Array:
        return start * self._sf(start) * decay_area(self.alpha - 1, log_ratio(stop, start))

    def _shortfall(self, level: Array) -> Array:
        x = self._icdf(level)
        return x + x / (self.alpha - 1)

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        scale = fixed.get("scale", Edge(data.least))
        excess = data.mean(lambda x: log_ratio(x, float(scale)))
        # A quotient that overflowed leaves no logarithm with digits to lose.
        excess = excess if excess < np.inf else data.mean(log) - log(scale)
        return Solution(scale=scale, alpha=1 / excess)
