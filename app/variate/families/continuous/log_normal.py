from math import inf

from variate.algorithms.risk.areas import tail
from variate.core.boundaries import OUTSIDE
from variate.core.constraints import positive, real
from variate.core.dataset import Sample
from variate.core.declaration import Bounds, Parameter
from variate.core.estimate import Estimate, Fixed
from variate.families.bases.standardised import Standardised
from variate.families.bases.tail_areas import SizeBiased
from variate.families.continuous.normal import NORMAL, Normal
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import patch
from variate.numerics.arithmetic.dual import with_partials
from variate.numerics.arithmetic.elementary import exp, expm1, log, sqrt, square
from variate.numerics.arithmetic.stable import polynomial


class LogNormal(Standardised, SizeBiased):
    """A positive variable whose logarithm is normal: a product of many small effects.

    The density is exp(-z²/2) / (x·scale·√(2π)) on [0, ∞), where z = (log x - loc) / scale.

    >>> print(LogNormal(0, 1).median, LogNormal(0, 1).mean.round(4))
    1.0 1.6487
    """

    loc = Parameter(real, "the mean of the logarithm", example=0)
    scale = Parameter(positive, "the standard deviation of the logarithm", example=0.5)
    bounds = Bounds(lower=0)
    law = NORMAL

    def _mean(self) -> Array:
        return exp(self.loc + square(self.scale) / 2)

    def _variance(self) -> Array:
        return square(self._stddev())

    def _stddev(self) -> Array:
        return exp(self.loc + square(self.scale)) * sqrt(-expm1(-square(self.scale)))

    def _skewness(self) -> Array:
        spread = expm1(square(self.scale))
        return (spread + 3) * sqrt(spread)

    def _excess_kurtosis(self) -> Array:
        spread = expm1(square(self.scale))
        return spread * polynomial(spread, [16, 15, 6, 1])

    def _mode(self) -> Array:
        return exp(self.loc - square(self.scale))

    def _median(self) -> Array:
        return exp(self.loc)

    def _entropy(self) -> Array:
        return self.loc + self._of_log()._entropy()

    def _log_prob(self, x: Array) -> Array:
        log_x = log(x)
        return self._of_log()._log_prob(log_x) - log_x

    def _at_point(self, operation: str, x: Array) -> Array:
        # With a wide scale the density is still rising at any point where a limit can be probed.
        result = super()._at_point(operation, x)
        return patch(result, x == 0, lambda self, x: self._at_zero(operation, x), self, x)

    def _at_zero(self, operation: str, x: Array) -> Array:
        limit, _ = OUTSIDE[operation]
        slopes = (self.loc, lambda: -inf), (self.scale, lambda: inf), (x, lambda: inf)
        return with_partials(limit, *slopes) if limit == -inf else limit

    def _standardise(self, x: Array) -> Array:
        return self._of_log()._standardise(log(x))

    def _restore(self, z: Array) -> Array:
        return exp(self._of_log()._restore(z))

    def _of_log(self) -> Normal:
        return Normal._on(loc=self.loc, scale=self.scale)

    def _biased_tail(self, x: Array, upper: bool) -> Array:
        return tail(Normal._on(loc=self.scale, scale=1.0), self._standardise(x), upper)

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        return Normal._fit(data.mapped(log), fixed)
