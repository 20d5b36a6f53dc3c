from math import inf, nan, pi
from typing import Self

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, Matrix, positive_or
from variate.core.support import Bounds
from variate.families.bases.standardised import Standardised, StandardLaw
from variate.families.continuous.cauchy import CAUCHY, cauchy_divergence, density
from variate.family import Family
from variate.numerics.arithmetic.array import Array, all_of
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import LOG_2, log, square
from variate.numerics.arithmetic.stable import arctan, log_of_share
from variate.numerics.arithmetic.tangent import tangent


def _cdf(z: Array) -> Array:
    return arctan(z) * (2 / pi)


def _sf(z: Array) -> Array:
    return 2 * CAUCHY.sf(z)


@primitive(lambda z, p: pi / 2 * (1 + square(z)))
def _icdf(p: Array) -> Array:
    return tangent(p, 1 - p)


@primitive(lambda z, q: -pi / 2 * (1 + square(z)))
def _isf(q: Array) -> Array:
    return tangent(1 - q, q)


class HalfCauchy(Family):
    """The size of a Cauchy variable that is centred on 0.

    The density is 2 / (π·scale·(1 + (x / scale)²)) on [0, ∞).

    >>> HalfCauchy(3).cdf([-1, 3])
    array([0. , 0.5])
    """

    scale: Parameter = Parameter(positive, "the median", example=1)
    scipy = Equivalent("halfcauchy", loc="0", scale="scale")
    in_torch = True


@HalfCauchy.implemented_by
class HalfCauchyFormulas(Standardised):
    scale: Array
    bounds = Bounds(lower=0)
    law = StandardLaw(
        log_prob=lambda z: CAUCHY.log_prob(z) + LOG_2,
        cdf=_cdf,
        sf=_sf,
        log_cdf=lambda z: log_of_share(z < 1, _cdf, _sf, z),
        log_sf=lambda z: log_of_share(z > 1, _sf, _cdf, z),
        icdf=_icdf,
        isf=_isf,
        draw=_icdf,
    )

    def mean(self) -> Array:
        return inf

    variance = stddev = mean

    def skewness(self) -> Array:
        return nan

    excess_kurtosis = skewness

    def mode(self) -> Array:
        return 0.0

    def median(self) -> Array:
        return self.scale

    def entropy(self) -> Array:
        return log(2 * pi * self.scale)

    def log_prob(self, x: Array) -> Array:
        return log(self.prob(x))

    def prob(self, x: Array) -> Array:
        return 2 * density(x, self.scale)

    def standardise(self, x: Array) -> Array:
        return x / self.scale

    def restore(self, z: Array) -> Array:
        return self.scale * z

    def divergence(self, q: Self) -> Array:
        return cauchy_divergence(0.0, self.scale, q.scale)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        def shares(x: Array, scale: Array) -> Array:
            return (share := 1 / (1 + square(x / scale))), share * share

        def equations(scale: Array) -> tuple[list[Array], Matrix]:
            share, squared = data.mean(shares, scale)
            return [1 - 2 * share], [[4 * (share - squared)]]

        median = data.near(0.5)
        scale = median if all_of(median > 0) else positive_or(median, data.mean())
        return Estimate({"scale": scale}, equations=equations, has_one_peak=True)
