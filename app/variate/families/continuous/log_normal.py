from math import inf
from typing import Self

from variate.algorithms.risk.areas import tail
from variate.core.boundaries import OUTSIDE
from variate.core.constraints import positive, real
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.families.bases.standardised import Standardised
from variate.families.bases.tail_areas import SizeBiased
from variate.families.continuous.normal import NORMAL, NormalFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import patch
from variate.numerics.arithmetic.dual import with_partials
from variate.numerics.arithmetic.elementary import exp, expm1, log, sqrt, square
from variate.numerics.arithmetic.stable import polynomial


class LogNormal(Family):
    """A positive variable whose logarithm is normal: a product of many small effects.

    The density is exp(-z²/2) / (x·scale·√(2π)) on [0, ∞), where z = (log x - loc) / scale.

    >>> print(LogNormal(0, 1).median, LogNormal(0, 1).mean.round(4))
    1.0 1.6487
    """

    loc: Parameter = Parameter(real, "the mean of the logarithm", example=0, unit="scale")
    scale: Parameter = Parameter(positive, "the standard deviation of the logarithm", example=0.5)
    scipy = Equivalent("lognorm", s="scale", loc="0", scale="exp(loc)")
    in_torch = True


@LogNormal.implemented_by
class LogNormalFormulas(Standardised, SizeBiased):
    loc: Array
    scale: Array
    bounds = Bounds(lower=0)
    law = NORMAL

    def mean(self) -> Array:
        return exp(self.loc + square(self.scale) / 2)

    def variance(self) -> Array:
        return square(self.stddev())

    def stddev(self) -> Array:
        return exp(self.loc + square(self.scale)) * sqrt(-expm1(-square(self.scale)))

    def skewness(self) -> Array:
        spread = expm1(square(self.scale))
        return (spread + 3) * sqrt(spread)

    def excess_kurtosis(self) -> Array:
        spread = expm1(square(self.scale))
        return spread * polynomial(spread, [16, 15, 6, 1])

    def mode(self) -> Array:
        return exp(self.loc - square(self.scale))

    def median(self) -> Array:
        return exp(self.loc)

    def entropy(self) -> Array:
        return self.loc + self._of_log().entropy()

    def log_prob(self, x: Array) -> Array:
        log_x = log(x)
        return self._of_log().log_prob(log_x) - log_x

    def at_point(self, operation: str, x: Array) -> Array:
        # With a large scale the density peaks below the smallest double, so a numerical limit at 0
        # would be wrong. The true limit is set here.
        result = super().at_point(operation, x)
        return patch(result, x == 0, lambda self, x: self._at_zero(operation, x), self, x)

    def _at_zero(self, operation: str, x: Array) -> Array:
        limit, _ = OUTSIDE[operation]
        derivatives = (self.loc, lambda: -inf), (self.scale, lambda: inf), (x, lambda: inf)
        return with_partials(limit, *derivatives) if limit == -inf else limit

    def standardise(self, x: Array) -> Array:
        return self._of_log().standardise(log(x))

    def restore(self, z: Array) -> Array:
        return exp(self._of_log().restore(z))

    def _of_log(self) -> NormalFormulas:
        return NormalFormulas(loc=self.loc, scale=self.scale)

    def size_biased_tail(self, x: Array, upper: bool) -> Array:
        return tail(NormalFormulas(loc=self.scale, scale=1.0), self.standardise(x), upper)

    def divergence(self, q: Self) -> Array:
        return self._of_log().divergence(q._of_log())

    def mean_log_gap(self) -> Array:
        return -0.5 * square(self.scale)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        return NormalFormulas.estimate(data.mapped(log), fixed)

    def fisher_information(self) -> list[list[Array]]:
        return [[1, 0], [0, 2]]
