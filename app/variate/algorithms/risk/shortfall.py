"""The expected shortfall of any family, from its quantile and the layer above that.

For a level p, x + E[(X - x)⁺] / (1 - p) is least at the quantile, and is the shortfall there. So
the quantile is held constant: to first order it moves neither the value nor any slope.
"""

from math import inf

import numpy as np

from variate.algorithms.risk.areas import TOLERANCE
from variate.algorithms.risk.measures import layer_mean
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, patch_rare
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.solvers.quadrature import integrate

# A quantile whose tail misses its level by this share lies between two doubles that differ.
_BLURRED = 2.0**-34
_UNDERFLOWED = 1e-300
# A quantile this many times the answer and the spread would take their digits.
_REMOTE = 2.0**16


def general_shortfall(family: Univariate, level: Array) -> Array:
    plain, p = family.detached(), primal(level)
    x = _quantile(plain, p, 1 - p)
    surplus = branch(p < 0.5, _surplus_below, _surplus_above, family, x, level)
    shortfall = family.shortfall_from(x, level, surplus)
    if family.discrete:
        return patch_rare(shortfall, surplus == 0, _on_step, family, x, level, shortfall)
    blurred = (abs(primal(surplus)) > _BLURRED * (1 - p)) & (abs(x) > _UNDERFLOWED)
    lost = blurred | np.isnan(primal(shortfall))
    return patch_rare(shortfall, lost, _mean_quantile, family, level)


def by_layer(family: Univariate, x: Array, level: Array) -> Array:
    """The shortfall, given the quantile `x`. It is NaN where that is too remote to be of use."""

    def if_within_reach(family: Univariate, x: Array, shortfall: Array) -> Array:
        quartile = family.detached().at_level
        spread = quartile("isf", np.float64(0.25)) - quartile("icdf", np.float64(0.25))
        return patch(shortfall, -x > _REMOTE * spread, lambda: np.nan)

    shortfall = x + layer_mean(family, x, np.float64(inf)) / (1 - level)
    cancels = -x > _REMOTE * abs(primal(shortfall))
    return patch_rare(shortfall, cancels, if_within_reach, family, x, shortfall)


def _quantile(family: Univariate, below: Array, above: Array) -> Array:
    """The quantile with these two tails, from the smaller one."""
    return branch(
        below < 0.5,
        lambda family, p, _: family.at_level("icdf", p),
        lambda family, _, q: family.at_level("isf", q),
        family,
        below,
        above,
    )


def _surplus_below(family: Univariate, x: Array, level: Array) -> Array:
    return family.at_point("cdf", x) - level


def _surplus_above(family: Univariate, x: Array, level: Array) -> Array:
    return (1 - level) - family.at_point("sf", x)


def _on_step(family: Univariate, x: Array, level: Array, shortfall: Array) -> Array:
    """A level that is a step of the CDF makes a kink, where slopes are the mean of both sides."""
    surplus = _surplus_above(family, x + 1, level)
    return with_value(
        (shortfall + family.shortfall_from(x + 1, level, surplus)) / 2, primal(shortfall)
    )


def _mean_quantile(family: Univariate, level: Array) -> Array:
    """The definition itself, taken from both ends so that each keeps its digits."""

    def both(u: Array, family: Univariate, level: Array) -> Array:
        gone = (1 - level) * u
        return _quantile(family, level + gone, (1 - level) - gone) + family.at_level("isf", gone)

    return integrate(both, 0.0, 0.5, family, level, tolerance=TOLERANCE)
