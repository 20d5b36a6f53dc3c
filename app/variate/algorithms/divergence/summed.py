"""The divergence between discrete distributions, by summation between their breakpoints."""

from functools import partial
from math import inf

import numpy as np

from variate.algorithms.divergence.breakpoints import clipped, in_order
from variate.algorithms.divergence.pair import Pair, map_inputs
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import Dual, primal, tangents
from variate.numerics.solvers.approximation import Approximation
from variate.numerics.solvers.integers import MAX_EXACT_INTEGER
from variate.numerics.solvers.summation import approximate_sum

# The mass of p that the sum leaves out on each side. Every tail is geometric, or lighter.
_LEFT_OUT = np.float64(1e-45)
# Terms from each end of a piece that are added one by one: at first, and if they were not smooth.
_REACHES = 128, 16_384


def summed(pair: Pair) -> Array:
    marks = [
        np.floor(primal(x)) for d in (pair.p, pair.q) for kind in d.breakpoints() for x in kind
    ]
    # Any run of integers that only one side has begins or ends at one of these.
    edges = [mark + step for mark in marks for step in (-1, 0, 1)]
    return branch(pair.has_mass_only_in_p(edges), lambda *_: inf, _over_bulk, pair, marks, edges)


def _over_bulk(pair: Pair, marks: list[Array], edges: list[Array]) -> Array:
    p = map_inputs(primal, pair.p)
    lower, upper, _ = p.support()
    # One more on each side, in case the bulk is a single integer at which q agrees.
    first = np.maximum(p.at_level("icdf", _LEFT_OUT) - 1, lower)
    stop = np.minimum(p.at_level("isf", _LEFT_OUT) + 1, upper) + 1
    stop = where(np.maximum(-first, stop) < MAX_EXACT_INTEGER, stop, first)
    cuts = in_order([first, stop, *(clipped(x, first, stop) for x in marks)])
    # The slopes of a certain q's other masses would be lost if they were added to the terms.
    is_certain = pair.q.at_point("log_prob", pair.median) == 0
    pair = pair._replace(distance=pair.distance + where(is_certain, inf, 0.0))
    quick, thorough = (partial(_piece, reach) for reach in _REACHES)
    total = pair.integrate_pieces((quick, thorough), cuts, _mass_outside)
    return sum(pair.for_each(_spill, [(k,) for k in edges]), total) if tangents(total) else total


def _piece(reach: int, pair: Pair, left: Array, right: Array) -> Approximation:
    def term(k: Array, pair: Pair) -> Array:
        return pair.term(lambda k: (k, np.float64(0), np.float64(1)), k)

    count = right - left + np.isnan(pair.distance)
    of_terms = partial(approximate_sum, term, reach=reach)
    return Approximation(*patch(Approximation(), count > 0, of_terms, left, count, pair))


def _mass_outside(pair: Pair, cuts: list[Array]) -> Array:
    before, last = cuts[0] - 1, cuts[-1] - 1
    p, q = (d.at_point("cdf", before) + d.at_point("sf", last) for d in (pair.p, pair.q))
    return q - p


def _spill(pair: Pair, k: Array) -> Array:
    """0, with an infinite slope in whatever would give p its first mass at `k`."""
    log_p, log_q = (primal(d.at_point("log_prob", k)) for d in (pair.p, pair.q))
    rates = tangents(where(log_p == -inf, pair.p.at_point("prob", k), 0.0))
    steepness = where(log_q > -inf, -inf, inf)
    return Dual(0.0, {name: where(x == 0, 0.0, x * steepness) for name, x in rates.items()})
