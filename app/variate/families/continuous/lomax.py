from math import inf

from variate.core.constraints import positive
from variate.core.dataset import Sample
from variate.core.declaration import Bounds, Parameter
from variate.core.estimate import Estimate, Fixed, Solution
from variate.families.bases.exponential_tails import SHORT, decay_area, mean_over_short_excess
from variate.families.bases.standardised import Standardised
from variate.families.continuous.exponential import EXPONENTIAL
from variate.families.continuous.pareto import Pareto
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.elementary import expm1, log, log1p


class Lomax(Standardised):
    """A Pareto distribution moved to start at 0.

    The upper tail is (1 + x / scale)^-alpha on [0, ∞).

    >>> print(Lomax(2, 3).mean, Lomax(2, 3).sf(2).round(4))
    1.0 0.125
    """

    scale = Parameter(positive, "where the power law sets in", example=1)
    alpha = Parameter(positive, "the tail index: smaller is heavier", example=5)
    bounds = Bounds(lower=0)
    law = EXPONENTIAL
    tails_per_layer = 4

    def _mean(self) -> Array:
        return where(self.alpha > 1, self.scale / (self.alpha - 1), inf)

    def _variance(self) -> Array:
        return self._pareto()._variance()

    def _skewness(self) -> Array:
        return self._pareto()._skewness()

    def _excess_kurtosis(self) -> Array:
        return self._pareto()._excess_kurtosis()

    def _mode(self) -> Array:
        return 0.0

    def _entropy(self) -> Array:
        return self._pareto()._entropy()

    def _log_prob(self, x: Array) -> Array:
        return log(self._hazard(x)) - self._standardise(x)

    def _prob(self, x: Array) -> Array:
        return self._hazard(x) * self._sf(x)

    def _standardise(self, x: Array) -> Array:
        return self.alpha * log1p(x / self.scale)

    def _restore(self, z: Array) -> Array:
        return self.scale * expm1(z / self.alpha)

    def _hazard(self, x: Array) -> Array:
        return self.alpha / (self.scale + x)

    def _pareto(self) -> Pareto:
        return Pareto._on(scale=self.scale, alpha=self.alpha)

    def _layer(self, start: Array, stop: Array) -> Array:
        def long(self: Lomax, start: Array, width: Array) -> Array:
            length = self.scale + start
            return length * decay_area(self.alpha - 1, log1p(width / length))

        def short(self: Lomax, start: Array, width: Array) -> Array:
            z = self._hazard(start) * width
            return width * mean_over_short_excess(z, 1 / self.alpha)

        width = stop - start
        is_short = (self.alpha + 1) * width < SHORT * (self.scale + start)
        return self._sf(start) * branch(is_short, short, long, self, start, width)

    def _shortfall(self, level: Array) -> Array:
        x = self._icdf(level)
        return x + (self.scale + x) / (self.alpha - 1)

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        scale = fixed.get("scale", 2 * data.near(0.5) or data.mean())
        kind = Solution if "scale" in fixed else Estimate
        return kind(scale=scale, alpha=1 / data.mean(lambda x: log1p(x / scale)))
