from variate.core.constraints import positive, real
from variate.core.dataset import Sample
from variate.core.declaration import Parameter
from variate.core.estimate import Estimate, Fixed, Solution
from variate.families.bases.standardised import Law, LocationScale
from variate.families.bases.tail_areas import Centred
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.elementary import log, square
from variate.numerics.special.normal import (
    LOG_SQRT_2PI,
    normal_cdf,
    normal_density,
    normal_log_cdf,
    normal_log_density,
    normal_quantile,
)

NORMAL = Law.symmetric(
    normal_log_density, normal_cdf, normal_log_cdf, normal_quantile, draw=normal_quantile
)


class Normal(LocationScale, Centred):
    """The bell curve, which sums of many small effects approach.

    The density is exp(-z²/2) / (scale·√(2π)), where z = (x - loc) / scale.

    >>> standard = Normal(0, 1)
    >>> print(standard.icdf(0.975).round(4), standard.log_sf(100).round(2))
    1.96 -5005.52
    """

    loc = Parameter(real, "the mean", example=0)
    scale = Parameter(positive, "the standard deviation", example=1)
    law = NORMAL

    def _mean(self) -> Array:
        return self.loc

    _mode = _median = _mean

    def _variance(self) -> Array:
        return square(self.scale)

    def _stddev(self) -> Array:
        return self.scale

    def _skewness(self) -> Array:
        return 0.0

    _excess_kurtosis = _skewness

    def _entropy(self) -> Array:
        return log(self.scale) + (LOG_SQRT_2PI + 0.5)

    def _prob(self, x: Array) -> Array:
        return normal_density(self._standardise(x)) / self.scale

    def _imbalance(self, x: Array) -> Array:
        return self.scale * normal_density(self._standardise(x))

    def _shortfall(self, level: Array) -> Array:
        return self._restore(normal_density(normal_quantile(level)) / (1 - level))

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        loc = fixed["loc"] if "loc" in fixed else data.mean()
        return Solution(loc=loc, scale=data.deviation(loc))
