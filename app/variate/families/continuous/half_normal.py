from math import pi, sqrt
from typing import Self

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.families.bases.standardised import Standardised, StandardLaw
from variate.families.bases.tail_areas import SizeBiased
from variate.families.continuous.normal import scale_divergence
from variate.family import Family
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


class HalfNormal(Family):
    """The size of a normal variable that is centred on 0.

    The density is 2·exp(-z²/2) / (scale·√(2π)) on [0, ∞), where z = x / scale.

    >>> HalfNormal(1).cdf([-1, 1, 2]).round(4)
    array([0.    , 0.6827, 0.9545])
    """

    scale: Parameter = Parameter(positive, "the standard deviation of the whole normal", example=1)
    scipy = Equivalent("halfnorm", loc="0", scale="scale")
    in_torch = True


@HalfNormal.implemented_by
class HalfNormalFormulas(Standardised, SizeBiased):
    scale: Array
    bounds = Bounds(lower=0)
    law = StandardLaw(
        log_prob=lambda z: normal_log_density(z) + LOG_2,
        cdf=central_share,
        sf=_sf,
        log_cdf=lambda z: log_of_share(z < 1, central_share, _sf, z),
        log_sf=_log_sf,
        icdf=central_quantile,
        isf=_isf,
        draw=lambda u: _isf(1 - u),
    )

    def mean(self) -> Array:
        return sqrt(2 / pi) * self.scale

    def variance(self) -> Array:
        return (1 - 2 / pi) * square(self.scale)

    def stddev(self) -> Array:
        return sqrt(1 - 2 / pi) * self.scale

    def skewness(self) -> Array:
        return sqrt(2) * (4 - pi) / (pi - 2) ** 1.5

    def excess_kurtosis(self) -> Array:
        return 8 * (pi - 3) / (pi - 2) ** 2

    def mode(self) -> Array:
        return 0.0

    def entropy(self) -> Array:
        return log(self.scale) + (LOG_SQRT_2PI + 0.5 - LOG_2)

    def log_prob(self, x: Array) -> Array:
        return self.law.log_prob(self.standardise(x)) - log(self.scale)

    def prob(self, x: Array) -> Array:
        return normal_density(self.standardise(x)) * (2 / self.scale)

    def log_prob_change(self, x: Array, step: Array) -> Array:
        z = step / self.scale
        return -z * (self.standardise(x) + z / 2)

    def standardise(self, x: Array) -> Array:
        return x / self.scale

    def restore(self, z: Array) -> Array:
        return self.scale * z

    def size_biased_tail(self, x: Array, upper: bool) -> Array:
        log_share = -0.5 * square(self.standardise(x))
        return exp(log_share) if upper else -expm1(log_share)

    def divergence(self, q: Self) -> Array:
        return scale_divergence(self.scale, q.scale)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        return Estimate({"scale": data.deviation(0.0)}, is_exact=True, has_one_peak=True)

    def fisher_information(self) -> list[list[Array]]:
        return [[2]]
