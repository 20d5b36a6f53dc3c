"""The divergence between discrete distributions, by summation between their landmarks."""

from itertools import pairwise
from math import inf, nan

import numpy as np

from app.distributions.discrete import Discrete
from app.distributions.divergence.landmarks import clipped, in_order, landmarks
from app.distributions.divergence.pair import Node, Pair, recast
from app.numerics.array import Array, Mask, either
from app.numerics.branching import branch, patch, where
from app.numerics.dual import primal, with_partials
from app.numerics.estimates import Estimate
from app.numerics.integers import CONTIGUOUS
from app.numerics.summation import estimate_sum

# The mass of p that the sum leaves out on each side. Every tail is geometric, or lighter.
_LEFT_OUT = np.float64(1e-45)


def summed(pair: Pair) -> Array:
    marks = [np.floor(primal(x)) for d in (pair.p, pair.q) for kind in landmarks(d) for x in kind]
    is_infinite = either(_is_gap_beside(pair, mark) for mark in marks)
    return branch(is_infinite, lambda *_: inf, _over_bulk, pair, marks)


def _is_gap_beside(pair: Pair, mark: Array) -> Mask:
    """Any integers that only p has begin or end next to a landmark."""

    def is_gap(pair: Pair, mark: Array) -> Array:
        return 1.0 * either(pair.has_mass_only_in_p(mark, step) for step in (-1.0, 0.0, 1.0))

    return patch(np.float64(0), np.isfinite(mark), is_gap, pair, mark) > 0


def _over_bulk(pair: Pair, marks: list[Array]) -> Array:
    p = recast(primal, pair.p)
    lower, upper, _ = p._support()
    # One more on each side, in case the bulk is a single integer at which q agrees.
    first = np.maximum(p._at_level("icdf", _LEFT_OUT) - 1, lower)
    stop = np.minimum(p._at_level("isf", _LEFT_OUT) + 1, upper) + 1
    is_in_reach = np.maximum(-first, stop) < CONTIGUOUS
    estimate = Estimate()
    for left, right in pairwise(in_order([first, stop, *(clipped(x, first, stop) for x in marks)])):
        has_terms = is_in_reach & (left < right)
        estimate = estimate.plus(patch(Estimate(), has_terms, _piece, pair, left, right))
    return pair.concluded(estimate, _mass_outside, first - 1, stop - 1) + _off_certainty(pair)


def _piece(pair: Pair, left: Array, right: Array) -> Estimate:
    count = right - left + np.isnan(pair.distance)
    return estimate_sum(lambda k, pair: pair.term(_node, k), left, count, pair)


def _node(k: Array) -> Node:
    return k, np.float64(0), np.float64(1)


def _mass_outside(pair: Pair, before: Array, last: Array) -> Array:
    p, q = (d._at_point("cdf", before) + d._at_point("sf", last) for d in (pair.p, pair.q))
    return q - p


def _off_certainty(pair: Pair) -> Array:
    """0, with the infinite slopes of a certain p: no term shows the mass that it could spread."""
    if not isinstance(p := pair.p, Discrete):
        return 0.0
    sign = where(pair.q._variance() > 0, -1.0, nan)
    return where(p._is_certain(), with_partials(0.0, (p._steep_zero(), lambda: sign)), 0.0)
