import math
from math import pi

import numpy as np
from scipy import special

from variate.core.constraints import positive, real
from variate.core.dataset import Sample
from variate.core.declaration import Parameter
from variate.core.estimate import (
    NEWTON_SETTLED,
    NEWTON_STEPS,
    Estimate,
    Fixed,
    Solution,
)
from variate.families.bases.standardised import Law, LocationScale
from variate.families.bases.tail_areas import TailAreas
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1mexp, log1p, square
from variate.numerics.arithmetic.stable import NEAR_ZERO, polynomial

# Past this, the upper tail is exp(-z) to the last bit.
_EXPONENTIAL_FROM = 40
# The entire exponential integral, over its argument.
_AREA_SERIES = [(-1) ** (n - 1) / (n * math.factorial(n)) for n in range(1, 18)]


def _log_prob_slope(_: Array, z: Array, tilt: Array) -> Array:
    slope = exp(-z) - (1 + tilt)
    return patch(slope, abs(z) < NEAR_ZERO, lambda z, tilt: expm1(-z) - tilt, z, tilt)


@primitive(_log_prob_slope, lambda y, z, tilt: -z)
def tilted_log_prob(z: Array, tilt: Array) -> Array:
    """The standard log density, less tilt·z."""
    return z * (-1 - tilt) - exp(-z)


def _log_sf(z: Array) -> Array:
    return branch(z < _EXPONENTIAL_FROM, lambda z: log1mexp(-exp(-z)), lambda z: -z, z)


def _icdf(p: Array) -> Array:
    return -log(0 - log(p))


GUMBEL = Law(
    log_prob=lambda z: tilted_log_prob(z, 0.0),
    cdf=lambda z: exp(-exp(-z)),
    sf=lambda z: -expm1(-exp(-z)),
    log_cdf=lambda z: -exp(-z),
    log_sf=_log_sf,
    icdf=_icdf,
    isf=lambda q: -log(-log1p(-q)),
    draw=_icdf,
)


@primitive(lambda y, z: GUMBEL.cdf(z))
def _area_below(z: Array) -> Array:
    return special.exp1(exp(-z))


@primitive(lambda y, z: -GUMBEL.sf(z))
def _area_above(z: Array) -> Array:
    def by_series(z: Array) -> Array:
        return exp(-z) * polynomial(exp(-z), _AREA_SERIES)

    return branch(z > 0, by_series, lambda z: _area_below(z) + (np.euler_gamma - z), z)


class Gumbel(LocationScale, TailAreas):
    """The greatest of many values with exponential tails.

    The CDF is exp(-exp(-z)), where z = (x - loc) / scale.

    >>> print(Gumbel(0, 1).mean.round(4), Gumbel(0, 1).log_sf(1e6))
    0.5772 -1000000.0
    """

    loc = Parameter(real, "the mode", example=0)
    scale = Parameter(positive, "the length over which the upper tail falls by e", example=1)
    law = GUMBEL

    def _mean(self) -> Array:
        return self._restore(np.euler_gamma)

    def _variance(self) -> Array:
        return pi**2 / 6 * square(self.scale)

    def _skewness(self) -> Array:
        return special.zeta(3) * 12 * math.sqrt(6) / pi**3

    def _excess_kurtosis(self) -> Array:
        return 2.4

    def _mode(self) -> Array:
        return self.loc

    def _entropy(self) -> Array:
        return log(self.scale) + (1 + np.euler_gamma)

    def _beyond(self, x: Array, upper: bool) -> tuple[Array, Array]:
        return self.scale * (_area_above if upper else _area_below)(
            self._standardise(x)
        ), np.float64(0)

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        if fixed or (solved := gumbel_fit(data)) is None:
            return super()._fit(data, fixed)
        return Solution(loc=solved[0], scale=solved[1])


def gumbel_fit(data: Sample) -> tuple[Array, Array] | None:
    """loc and scale, by Newton's method on the equation that is left once loc is eliminated."""
    least = data.least
    excess = data.mean(lambda x: x - least)
    scale = 0.78 * data.deviation(least + excess)

    def tilted_powers(x: Array) -> Array:
        z = (x - least) / scale
        tilt = exp(-z)
        return np.array([tilt, (tilt := tilt * z), tilt * z])

    for _ in range(NEWTON_STEPS):
        mass, first, second = data.mean(tilted_powers)
        centre = first / mass
        # The share by which 1 / scale should grow.
        step = (1 + centre - excess / scale) / (1 + second / mass - square(centre))
        scale /= 1 + max(step, -0.75)
        if abs(step) < NEWTON_SETTLED:
            return least - scale * (log(mass) - step * centre), scale
    return None
