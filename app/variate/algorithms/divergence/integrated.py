"""The divergence between continuous distributions, by quadrature between their breakpoints."""

from collections.abc import Callable
from itertools import pairwise
from math import inf, nan

import numpy as np

from variate.algorithms.divergence.breakpoints import clipped, in_order
from variate.algorithms.divergence.infinite import diverges_toward
from variate.algorithms.divergence.pair import Node, Pair
from variate.numerics.arithmetic.array import Array, any_mask
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import Dual, primal, tangents
from variate.numerics.arithmetic.elementary import exp, log, square
from variate.numerics.solvers.approximation import Approximation
from variate.numerics.solvers.quadrature import integrate_in_logs

# Carries the outermost nodes from 1e±291 to 1e±2600.
_STRETCH = 1.8e-5


def integrated(pair: Pair) -> Array:
    lower, upper, _ = pair.p.support()
    of_p, of_q = pair.p.breakpoints(), pair.q.breakpoints()
    ends = [lower, upper, *of_p.ends, *(clipped(x, lower, upper) for x in of_q.ends)]
    # A centre on an end would hide that the end moves.
    centres = [
        where(any_mask(x == end for end in ends), lower, clipped(x, lower, upper))
        for x in of_p.centres + of_q.centres
    ]
    is_infinite = diverges_toward(pair, lower, -1.0) | diverges_toward(pair, upper, 1.0)
    # Only several pieces can leave a gap in q's support.
    if len(of_q.ends) > 2:
        spans = pairwise(in_order([primal(end) for end in ends]))
        middles = [where(a < b, a / 2 + b / 2, nan) for a, b in spans]
        is_infinite = is_infinite | pair.has_mass_only_in_p(middles)
    attempts, cuts = (_in_one, _in_halves), in_order(ends + centres)
    return branch(
        is_infinite, lambda *_: inf, Pair.integrate_pieces, pair, attempts, cuts, _mass_outside
    )


def _empty(left: Array, right: Array) -> Approximation:
    """Nothing. But where two jumps coincide, there is no slope in what would part them."""
    moving = tangents(where(np.isinf(primal(left)), 0.0, right - left))
    return Approximation(Dual(0.0, {name: where(x == 0, 0.0, nan) for name, x in moving.items()}))


def _in_one(pair: Pair, left: Array, right: Array) -> Approximation:
    """Sets out from the end that is nearer to p's bulk."""
    forward = abs(primal(left) - pair.median) < abs(primal(right) - pair.median)
    return _along(_node, pair, where(forward, left, right), where(forward, right, left))


def _in_halves(pair: Pair, left: Array, right: Array) -> Approximation:
    """Sets out from both ends, either of which may have a narrow peak, and reaches further."""
    middle = left / 2 + right / 2
    return _along(_far_node, pair, left, middle).plus(_along(_far_node, pair, right, middle))


def _along(locate: Callable[..., Node], pair: Pair, start: Array, stop: Array) -> Approximation:
    def integrand(s: Array, pair: Pair, *way: Array) -> Array:
        return pair.term(locate, s, *way)

    way = start, stop, np.maximum(pair.spread, 2.0**-52 * abs(pair.median))
    found = patch(_empty(start, stop), start != stop, integrate_in_logs, integrand, pair, *way)
    return Approximation(*found)


def _node(s: Array, start: Array, stop: Array, width: Array) -> Node:
    """About s widths from `start`, and anchored at the nearer end. It moves with both ends."""
    span = stop - start
    sign, is_endless = np.copysign(1.0, primal(span)), np.isinf(primal(span))
    odds = s / (1 + abs(primal(span)) / width)
    left = 1 / (1 + odds)
    gone = where(is_endless, sign * width * s, span * (odds * left))
    is_late = odds > 1
    return where(is_late, stop, start), where(is_late, -span * left, gone), gone * (sign * left)


def _far_node(s: Array, *way: Array) -> Node:
    """For tails and ends that fade very slowly. Most of these nodes need wide numbers."""
    stretch = _STRETCH * square(log(s))
    anchor, offset, weight = _node(s * exp(stretch * log(s)), *way)
    return anchor, offset, weight * (1 + 3 * stretch)


def _mass_outside(pair: Pair, cuts: list[Array]) -> Array:
    return pair.q.at_point("cdf", cuts[0]) + pair.q.at_point("sf", cuts[-1])
