import math
from math import pi
from typing import Self

import numpy as np
from scipy import special

from variate.core.constraints import positive, real
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.univariate import PairFormula, Univariate
from variate.families.bases.standard_scores import StandardScore
from variate.families.bases.standardised import LocationScale, StandardLaw
from variate.families.bases.tail_areas import TailAreas
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch
from variate.numerics.arithmetic.dual import primal, primitive, with_value
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1mexp, log1p, square
from variate.numerics.arithmetic.stable import NEAR_ZERO, polynomial
from variate.numerics.special.bregman import expm1mx, shape_divergence
from variate.numerics.special.gamma import log_gamma_1p
from variate.numerics.special.gamma_kernel import deviance

# Past this, the upper tail is exp(-z) to the last bit.
_EXPONENTIAL_FROM = 40
# The Taylor coefficients of Ein(x) / x, where Ein is the entire exponential integral (DLMF 6.6.4).
_AREA_SERIES = [(-1) ** (n - 1) / (n * math.factorial(n)) for n in range(1, 18)]


def _log_prob_derivative(_: Array, z: Array, tilt: Array) -> Array:
    derivative = exp(-z) - (1 + tilt)
    return patch(derivative, abs(z) < NEAR_ZERO, lambda z, tilt: expm1(-z) - tilt, z, tilt)


@primitive(_log_prob_derivative, lambda y, z, tilt: -z)
def tilted_log_prob(z: Array, tilt: Array) -> Array:
    """The standard log density, less tilt·z."""
    return z * (-1 - tilt) - exp(-z)


def _log_sf(z: Array) -> Array:
    return branch(z < _EXPONENTIAL_FROM, lambda z: log1mexp(-exp(-z)), lambda z: -z, z)


def _icdf(p: Array) -> Array:
    return -log(0 - log(p))


GUMBEL = StandardLaw(
    log_prob=lambda z: tilted_log_prob(z, 0.0),
    cdf=lambda z: exp(-exp(-z)),
    sf=lambda z: -expm1(-exp(-z)),
    log_cdf=lambda z: -exp(-z),
    log_sf=_log_sf,
    icdf=_icdf,
    isf=lambda q: -log(-log1p(-q)),
    draw=_icdf,
)
GUMBEL_SCORE = StandardScore(
    lambda z: (1 - (tail := exp(-z)), tail), (np.euler_gamma, math.pi / math.sqrt(6))
)


@primitive(lambda y, z: GUMBEL.cdf(z))
def _area_below(z: Array) -> Array:
    return special.exp1(exp(-z))


@primitive(lambda y, z: -GUMBEL.sf(z))
def _area_above(z: Array) -> Array:
    def by_series(z: Array) -> Array:
        return exp(-z) * polynomial(exp(-z), _AREA_SERIES)

    return branch(z > 0, by_series, lambda z: _area_below(z) + (np.euler_gamma - z), z)


class Gumbel(Family):
    """The greatest of many values with exponential tails.

    The CDF is exp(-exp(-z)), where z = (x - loc) / scale.

    >>> print(Gumbel(0, 1).mean.round(4), Gumbel(0, 1).log_sf(1e6))
    0.5772 -1000000.0
    """

    loc: Parameter = Parameter(real, "the mode", example=0, unit="scale")
    scale: Parameter = Parameter(
        positive, "the length over which the upper tail falls by e", example=1
    )
    scipy = Equivalent("gumbel_r", loc="loc", scale="scale")
    in_torch = True


@Gumbel.implemented_by
class GumbelFormulas(LocationScale, TailAreas):
    law, standard_score = GUMBEL, GUMBEL_SCORE

    def mean(self) -> Array:
        return self.restore(np.euler_gamma)

    def variance(self) -> Array:
        return pi**2 / 6 * square(self.scale)

    def skewness(self) -> Array:
        return special.zeta(3) * 12 * math.sqrt(6) / pi**3

    def excess_kurtosis(self) -> Array:
        return 2.4

    def mode(self) -> Array:
        return self.loc

    def entropy(self) -> Array:
        return log(self.scale) + (1 + np.euler_gamma)

    def tail_area_terms(self, x: Array, upper: bool) -> tuple[Array, Array]:
        return self.scale * (_area_above if upper else _area_below)(
            self.standardise(x)
        ), np.float64(0)

    def divergence(self, q: Self) -> Array:
        return gumbel_divergence(self.scale, q.scale, (q.loc - self.loc) / q.scale)

    def cross_entropy_from(self, p: Univariate) -> PairFormula | None:
        return _cross_entropy if p.provides("log_mean_decay") else None


def gumbel_divergence(top: Array, bottom: Array, shift: Array) -> Array:
    """The divergence from a Gumbel with scale top/bottom and mode -shift to the standard Gumbel."""
    ratio, step = top / bottom, primal(top - bottom) / primal(bottom)
    log_gamma = patch(
        log_gamma_1p(ratio),
        abs(step) < 0.2,
        lambda x: log_gamma_1p(x) + log1p(x),
        with_value(ratio, step),
    )
    # log Γ(ratio) + γ·(ratio - 1), as two parts that are never negative and so cannot cancel.
    stretch = shape_divergence(np.float64(1), ratio, step) + deviance(top, bottom) / bottom
    return stretch + expm1mx(log_gamma + shift)


def _cross_entropy(p: Univariate, q: GumbelFormulas) -> Array:
    return log(q.scale) + q.standardise(p.mean()) + exp(p.log_mean_decay(q.loc, q.scale))
