"""Entropies by rules that are simple enough to compile. They are NaN where a rule falls short.

The shared quadrature and summation take over there. Those run on NumPy, and take a millisecond.
"""

from collections.abc import Callable
from math import nan
from typing import Any

import numpy as np

from variate.core.univariate import Univariate
from variate.families.bases.derived.common import Derived
from variate.numerics.arithmetic.array import Array, any_mask
from variate.numerics.arithmetic.branching import iterate, patch, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import exp, log
from variate.numerics.arithmetic.hyperbolic import cosh, sinh
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.approximation import map_components

_FIRST_STEP, _HALVINGS, _MAX_NODES = 0.25, 4, 512
# Two rules that agree to this leave about its square as the error of the finer one.
_AGREEMENT = 3e-8
_NEGLIGIBLE = 2.0**-60
# A rule whose masses are further than this from adding up to 1 has missed some.
_MASS_ERROR = 1e-13
# A smaller entropy may come from masses that are too small for that test to see.
_LEAST_ENTROPY = 0.01
_MODERATE = 2.0**64


def density_entropy(family: Derived) -> Array:
    """For a smooth density on the line or above 0. Any `loc` is 0.

    So many nodes would be slow in extended range, so this takes only parameters that need none.
    """
    sizes = [abs(primal(x)) for x in family.block.values()]
    is_extreme = any_mask((x > _MODERATE) | (x < 1 / _MODERATE) & (x > 0) for x in sizes)
    doubles = family.bind({name: map_components(narrow, x) for name, x in family.block.items()})
    return patch(nan, ~is_extreme, _by_trapezoids, doubles)


def _by_trapezoids(family: Derived) -> Array:
    """The rule in u, where the point or its logarithm is the middle plus a multiple of sinh u."""

    def node(u: Array, family: Univariate, middle: Array, width: Array) -> tuple[Array, Array]:
        if family.bounds.lower == 0:
            x = middle * exp(width / middle * sinh(u))
            stretch = x / middle
        else:
            x, stretch = middle + width * sinh(u), 1.0
        log_prob = family.log_prob(x) + log(width)
        return exp(log_prob) * stretch * cosh(u), log_prob

    def halve(step: Array, mass: Array, total: Array, fixed: Any) -> Any:
        # The first round has nothing to add to, and takes the whole multiples of its step.
        is_first = primal(mass) == 0
        start, stride = where(is_first, 0.0, step), where(is_first, step, 2 * step)
        more_mass, more = _both_ways(node, start, stride, *fixed)
        finer_mass, finer = 0.5 * mass + step * more_mass, 0.5 * total + step * more
        change = abs(primal(finer) - primal(total)) + abs(primal(finer_mass) - primal(mass))
        return (finer_mass, finer), ~(change > _AGREEMENT), (0.5 * step, finer_mass, finer, fixed)

    middle, width = family.detached().rough_bulk()
    # The nodes are densest within a width of the middle, so that must not pass over a sharp turn.
    for point, reach in family.detached().sharp_points():
        width = np.minimum(width, 0.7 * (reach + abs(point.rounded() - middle)))
    fixed = family, middle, 1.5 * width
    mass, total = iterate(halve, _FIRST_STEP, 0.0, 0.0, fixed, limit=_HALVINGS + 1)
    return where(abs(primal(mass) - 1) < _MASS_ERROR, total / mass + log(1.5 * width), nan)


def mass_entropy(family: Univariate, middle: Array) -> Array:
    """Term by term, outward from an integer."""

    def node(k: Array, family: Univariate) -> tuple[Array, Array]:
        lower, upper, _ = family.detached().support()
        log_prob = family.log_prob(narrow(np.minimum(np.maximum(k, lower), upper)))
        return where((k >= lower) & (k <= upper), exp(log_prob), 0.0), log_prob

    mass, total = _both_ways(node, middle, 1.0, family)
    is_whole = (abs(primal(mass) - 1) < _MASS_ERROR) & (total > _LEAST_ENTROPY)
    return where(is_whole, total, nan)


def _both_ways(node: Callable[..., Any], start: Array, stride: Array, *arguments: Any) -> Any:
    """The sums of mass and of -mass·log_prob over start + n·stride, for all integers n."""

    def advance(at: Array, direction: Array, mass: Array, total: Array, fixed: Any) -> Any:
        start, stride, arguments = fixed
        share, log_prob = node(at, *arguments)
        mass, total = mass + share, total - share * log_prob
        has_ended = ~(primal(share) > _NEGLIGIBLE)
        done, turned = has_ended & (direction < 0), where(has_ended, -1.0, direction)
        at = where(has_ended, start, at) + turned * stride
        return (mass, total), done, (at, turned, mass, total, fixed)

    return iterate(advance, start, 1.0, 0.0, 0.0, (start, stride, arguments), limit=_MAX_NODES)
