from math import nan, pi
from typing import Self

import numpy as np

from variate.core.constraints import positive, real
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.families.bases.standard_scores import StandardScore
from variate.families.bases.standardised import LocationScale, StandardLaw
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import log, log1p, square
from variate.numerics.arithmetic.stable import arctan, log_of_share
from variate.numerics.arithmetic.tangent import tangent


@primitive(lambda y, z: 1 / pi / (1 + square(z)))
def _cdf(z: Array) -> Array:
    return (z >= 0) - arctan(1 / (z + 0.0)) / pi


def _log_cdf(z: Array) -> Array:
    return log_of_share(z < 0, _cdf, lambda z: _cdf(-z), z)


@primitive(lambda z, p: pi * (1 + square(z)))
def _icdf(p: Array) -> Array:
    centred = 2 * p - 1
    return np.copysign(tangent(abs(centred), 2 * np.minimum(p, 1 - p)), centred)


@primitive(
    lambda y, gap, scale: y * y * gap * (-2 * pi / scale),
    lambda y, gap, scale: square(y / scale) * (gap - scale) * (gap + scale) * pi,
)
def density(gap: Array, scale: Array) -> Array:
    """The density at a distance from the centre."""
    return scale / pi / (square(scale) + square(gap))


def _derivatives(z: Array) -> tuple[Array, Array]:
    share = 2 / (1 + z * z)
    return z * share, share * (share - 1)


CAUCHY = StandardLaw.symmetric(lambda z: log(density(z, 1.0)), _cdf, _log_cdf, _icdf, draw=_icdf)


class Cauchy(Family):
    """A bell whose tails are so heavy that it has no mean.

    The density is 1 / (π·scale·(1 + z²)), where z = (x - loc) / scale.

    >>> print(Cauchy(0, 1).cdf(1), f"{Cauchy(0, 1).icdf(1e-200):.4e}")
    0.75 -3.1831e+199
    """

    loc: Parameter = Parameter(real, "the centre", example=0, unit="scale")
    scale: Parameter = Parameter(positive, "the distance from the centre to a quartile", example=1)
    scipy = Equivalent("cauchy", loc="loc", scale="scale")
    in_torch = True


@Cauchy.implemented_by
class CauchyFormulas(LocationScale):
    # With both parameters free, the likelihood has one peak (Copas, 1975).
    law, standard_score = CAUCHY, StandardScore(_derivatives)

    def mean(self) -> Array:
        return nan

    variance = stddev = skewness = excess_kurtosis = mean

    def mode(self) -> Array:
        return self.loc

    median = mode

    def entropy(self) -> Array:
        return log(4 * pi * self.scale)

    def log_prob(self, x: Array) -> Array:
        return log(self.prob(x))

    def prob(self, x: Array) -> Array:
        return density(x - self.loc, self.scale)

    def divergence(self, q: Self) -> Array:
        return cauchy_divergence(self.loc - q.loc, self.scale, q.scale)


def cauchy_divergence(gap: Array, p: Array, q: Array) -> Array:
    """The divergence between scales p and q with centres `gap` apart (Chyzak and Nielsen, 2019)."""
    return log1p((square(gap) + square(p - q)) / (4 * p * q))
