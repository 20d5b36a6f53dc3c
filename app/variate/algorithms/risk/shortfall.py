"""The expected shortfall of any family, from its quantile and the layer above that.

For a level p, x + E[(X - x)⁺] / (1 - p) is least at the quantile, and is the shortfall there. So
the quantile is held constant: to first order it moves neither the value nor any derivative.
"""

from math import inf

import numpy as np

from variate.algorithms.integration.driver import integrate
from variate.algorithms.integration.evaluator import Term
from variate.algorithms.risk.areas import tail_area
from variate.algorithms.risk.measures import layer_mean
from variate.core.support import Breakpoints, Point
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, patch_rare, where
from variate.numerics.arithmetic.dual import primal, with_value

# A quantile whose tail misses its level by this share was rounded by more than a derivative allows.
_MISSED_LEVEL = 2.0**-34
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
    is_rounded = (abs(primal(surplus)) > _MISSED_LEVEL * (1 - p)) & (abs(x) > _UNDERFLOWED)
    if family.is_composed:
        return patch_rare(shortfall, is_rounded, _with_surplus, family, level, surplus, shortfall)
    is_lost = is_rounded | np.isnan(primal(shortfall))
    return patch_rare(shortfall, is_lost, _mean_quantile, family, level)


def by_layer(family: Univariate, x: Array, level: Array) -> Array:
    """The shortfall, given the quantile `x`. It is NaN where that is too remote to be of use."""

    def from_mean(family: Univariate, x: Array, level: Array, spread: Array) -> Array:
        # The mean less the part below the quantile, unless that part is large enough to cancel.
        below = level * x - tail_area(family, x, np.float64(-inf), upper=False)
        return where(abs(primal(below)) < spread, (family.mean() - below) / (1 - level), np.nan)

    def remote(family: Univariate, x: Array, level: Array, spread: Array) -> Array:
        return patch(
            np.nan, np.isfinite(family.detached().mean()), from_mean, family, x, level, spread
        )

    def unless_remote(family: Univariate, x: Array, level: Array, shortfall: Array) -> Array:
        quartile = family.detached().at_level
        spread = quartile("isf", np.float64(0.25)) - quartile("icdf", np.float64(0.25))
        return patch(shortfall, -x > _REMOTE * spread, remote, family, x, level, spread)

    shortfall = x + layer_mean(family, x, np.float64(inf)) / (1 - level)
    cancels = -x > _REMOTE * abs(primal(shortfall))
    return patch_rare(shortfall, cancels, unless_remote, family, x, level, shortfall)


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
    """A level that is a step of the CDF makes a kink, with the mean of both derivatives."""
    surplus = _surplus_above(family, x + 1, level)
    return with_value(
        (shortfall + family.shortfall_from(x + 1, level, surplus)) / 2, primal(shortfall)
    )


def _with_surplus(family: Univariate, level: Array, surplus: Array, shortfall: Array) -> Array:
    """The mass between the true quantile and the rounded one moves as the quantile does."""
    moving = _quantile(family, level, 1 - level)
    return shortfall + with_value(moving * primal(surplus / (1 - level)), 0.0)


def _mean_quantile(family: Univariate, level: Array) -> Array:
    """The definition itself, taken from both ends so that each keeps its digits.

    It needs a quantile function without jumps, which a composition may not have.
    """

    def both_ends(u: Point, family: Univariate, level: Array) -> list[Term]:
        share = (1 - level) * u.rounded()
        lower = _quantile(family, level + share, (1 - level) - share)
        return [Term(lower + family.at_level("isf", share))]

    limits = Point(np.float64(0)), Point(np.float64(0.5))
    (mean,) = integrate(both_ends, *limits, Breakpoints(ends=limits[:1]), family, level)
    # The shortfall is finite here, so an infinite quantile is one whose level underflowed.
    return where(np.isinf(primal(mean)), np.nan, mean)
