import math
from typing import Self

import numpy as np
from scipy import special

from variate.core.constraints import positive, real
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.univariate import PairFormula, Univariate
from variate.families.bases.continuous import Located
from variate.families.bases.exponential_tails import two_sided_layer, two_sided_shortfall
from variate.families.continuous.normal import NormalFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import (
    LOG_2,
    exp,
    expm1,
    kinked_abs,
    log,
    log1p,
    side,
    square,
)
from variate.numerics.special.bregman import expm1mx, itakura_saito
from variate.numerics.special.normal import SQRT_HALF, normal_density


class Laplace(Family):
    """Two exponential tails, back to back.

    The density is exp(-|x - loc| / scale) / (2·scale).

    >>> standard = Laplace(0, 1)
    >>> print(standard.mean, standard.variance, standard.entropy().round(4))
    0.0 2.0 1.6931
    >>> print(standard.log_prob(0).round(4), standard.cdf(1).round(3))
    -0.6931 0.816
    """

    loc: Parameter = Parameter(real, "the centre", example=0, unit="scale")
    scale: Parameter = Parameter(positive, "the mean distance from the centre", example=2)
    scipy = Equivalent("laplace", loc="loc", scale="scale")
    in_torch = True


@Laplace.implemented_by
class LaplaceFormulas(Located):
    scale: Array
    layer_cost_in_tails = 4

    def mean(self) -> Array:
        return self.loc

    mode = median = mean

    def variance(self) -> Array:
        return 2 * square(self.scale)

    def stddev(self) -> Array:
        return math.sqrt(2) * self.scale

    def skewness(self) -> Array:
        return 0.0

    def excess_kurtosis(self) -> Array:
        return 3.0

    def entropy(self) -> Array:
        return 1 + log(2 * self.scale)

    def log_prob(self, x: Array) -> Array:
        return self._log_decay(x) - log(2 * self.scale)

    def prob(self, x: Array) -> Array:
        return exp(self._log_decay(x)) * (0.5 / self.scale)

    def cdf(self, x: Array) -> Array:
        return _standard_cdf((x - self.loc) / self.scale)

    def sf(self, x: Array) -> Array:
        return _standard_cdf((self.loc - x) / self.scale)

    def log_cdf(self, x: Array) -> Array:
        return _standard_log_cdf((x - self.loc) / self.scale)

    def log_sf(self, x: Array) -> Array:
        return _standard_log_cdf((self.loc - x) / self.scale)

    def icdf(self, p: Array) -> Array:
        return self.loc + self.scale * _standard_icdf(p)

    def isf(self, q: Array) -> Array:
        return self.loc - self.scale * _standard_icdf(q)

    def _log_decay(self, x: Array) -> Array:
        return kinked_abs(x - self.loc) / -self.scale

    def layer(self, start: Array, stop: Array) -> Array:
        return two_sided_layer(self, start, stop, self.scale, self.scale)

    def shortfall(self, level: Array) -> Array:
        return self.loc + self.scale * two_sided_shortfall(_standard_icdf(level), level, 1.0, 1.0)

    def log_prob_change(self, x: Array, step: Array) -> Array:
        sign = side(x - self.loc)
        distance, outward = sign * (x - self.loc), sign * step
        return where(distance + outward < 0, 2 * distance + outward, -outward) / self.scale

    def kinks(self) -> list[Array]:
        return [self.loc]

    def divergence(self, q: Self) -> Array:
        gap = self.loc - q.loc
        return (
            itakura_saito(self.scale, q.scale)
            + _extra_distance(side(gap) * gap, self.scale) / q.scale
        )

    def cross_entropy_from(self, p: Univariate) -> PairFormula | None:
        return _cross_entropy_from_normal if isinstance(p, NormalFormulas) else None

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        loc = fixed["loc"] if "loc" in fixed else data.quantile(0.5)
        scale = data.mean(lambda x, loc: abs(x - loc), loc)
        return Estimate({"loc": loc, "scale": scale}, is_exact=True)

    def fisher_information(self) -> list[list[Array]]:
        return [[1, 0], [0, 1]]


def _standard_cdf(z: Array) -> Array:
    sign = side(z)
    half = 0.5 * sign
    return (0.5 + half) - half * exp(z * -sign)


def _standard_log_cdf(z: Array) -> Array:
    return branch(z < 0, lambda z: z - LOG_2, lambda z: log1p(-0.5 * exp(-z)), z)


@primitive(lambda z, p: 1 / np.minimum(p, 1 - p))
def _standard_icdf(p: Array) -> Array:
    return np.copysign(log(2 * np.minimum(p, 1 - p)), p - 0.5)


def _extra_distance_derivative(_: Array, gap: Array, scale: Array) -> Array:
    z = gap / scale
    return where(z < 1, -exp(-z) * expm1mx(np.minimum(z, 1.0)), (1 + z) * exp(-z) - 1)


@primitive(lambda y, gap, scale: -expm1(-gap / scale), _extra_distance_derivative)
def _extra_distance(gap: Array, scale: Array) -> Array:
    """E|X - loc - gap| - E|X - loc| for a Laplace variable X, where gap ≥ 0."""
    return scale * expm1mx(-gap / scale)


def _cross_entropy_from_normal(p: NormalFormulas, q: LaplaceFormulas) -> Array:
    return log(2 * q.scale) + _normal_mean_abs(p.loc - q.loc, p.scale) / q.scale


@primitive(
    lambda y, loc, scale: special.erf(SQRT_HALF * loc / scale),
    lambda y, loc, scale: 2 * normal_density(loc / scale),
)
def _normal_mean_abs(loc: Array, scale: Array) -> Array:
    """E|X| for a normal variable X."""
    return loc * special.erf(SQRT_HALF * loc / scale) + 2 * scale * normal_density(loc / scale)
