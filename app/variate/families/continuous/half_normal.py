from math import pi, sqrt

from variate.core.constraints import positive
from variate.core.dataset import Sample
from variate.core.declaration import Bounds, Parameter
from variate.core.estimate import Estimate, Fixed, Solution
from variate.families.bases.standardised import Law, Standardised
from variate.families.bases.tail_areas import SizeBiased
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.elementary import LOG_2, exp, expm1, log, log1p, square
from variate.numerics.arithmetic.stable import log_of_share
from variate.numerics.special.normal import (
    LOG_SQRT_2PI,
    central_quantile,
    central_share,
    normal_cdf,
    normal_density,
    normal_log_cdf,
    normal_log_density,
    normal_quantile,
)


def _sf(z: Array) -> Array:
    return 2 * normal_cdf(-z)


def _log_sf(z: Array) -> Array:
    return branch(
        z < 1, lambda z: log1p(-central_share(z)), lambda z: normal_log_cdf(-z) + LOG_2, z
    )


def _isf(q: Array) -> Array:
    return -normal_quantile(0.5 * q)


class HalfNormal(Standardised, SizeBiased):
    """The size of a normal variable that is centred on 0.

    The density is 2·exp(-z²/2) / (scale·√(2π)) on [0, ∞), where z = x / scale.

    >>> HalfNormal(1).cdf([-1, 1, 2]).round(4)
    array([0.    , 0.6827, 0.9545])
    """

    scale = Parameter(positive, "the standard deviation of the whole normal", example=1)
    bounds = Bounds(lower=0)
    law = Law(
        log_prob=lambda z: normal_log_density(z) + LOG_2,
        cdf=central_share,
        sf=_sf,
        log_cdf=lambda z: log_of_share(z < 1, central_share, _sf, z),
        log_sf=_log_sf,
        icdf=central_quantile,
        isf=_isf,
        draw=lambda u: _isf(1 - u),
    )

    def _mean(self) -> Array:
        return sqrt(2 / pi) * self.scale

    def _variance(self) -> Array:
        return (1 - 2 / pi) * square(self.scale)

    def _stddev(self) -> Array:
        return sqrt(1 - 2 / pi) * self.scale

    def _skewness(self) -> Array:
        return sqrt(2) * (4 - pi) / (pi - 2) ** 1.5

    def _excess_kurtosis(self) -> Array:
        return 8 * (pi - 3) / (pi - 2) ** 2

    def _mode(self) -> Array:
        return 0.0

    def _entropy(self) -> Array:
        return log(self.scale) + (LOG_SQRT_2PI + 0.5 - LOG_2)

    def _log_prob(self, x: Array) -> Array:
        return self.law.log_prob(self._standardise(x)) - log(self.scale)

    def _prob(self, x: Array) -> Array:
        return normal_density(self._standardise(x)) * (2 / self.scale)

    def _standardise(self, x: Array) -> Array:
        return x / self.scale

    def _restore(self, z: Array) -> Array:
        return self.scale * z

    def _biased_tail(self, x: Array, upper: bool) -> Array:
        log_share = -0.5 * square(self._standardise(x))
        return exp(log_share) if upper else -expm1(log_share)

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        return Solution(scale=data.deviation(0.0))
