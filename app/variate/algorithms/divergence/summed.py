"""The divergence between discrete distributions, by summation between their breakpoints."""

from collections.abc import Sequence
from math import inf

import numpy as np

from variate.algorithms.divergence.pair import Pair, terms
from variate.algorithms.integration.evaluator import Term, sum_at
from variate.algorithms.integration.sums import add_up
from variate.core.support import Lattice, Point, Span
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, any_mask
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import Dual, primal, tangents

# The mass of p that the sum leaves out on each side. Every tail is geometric, or lighter.
_LEFT_OUT = np.float64(1e-45)


def summed(pair: Pair) -> Array:
    known = [d.detached().breakpoints() for d in (pair.p, pair.q)]
    points = [x for each in known for x in (*each.ends, *(centre.point for centre in each.centres))]
    cuts = [np.floor(x.rounded()) for x in points]
    # Any run of integers that only one side has begins or ends at one of these.
    edges = [Point(cut + step) for cut in cuts for step in (-1, 0, 1)]
    lattices = [each.lattices for each in known]
    irregular = [span for each in known for span in each.irregular]
    is_infinite = pair.has_mass_only_in_p(edges)
    return branch(is_infinite, lambda *_: inf, _over_bulk, pair, cuts, edges, lattices, irregular)


def _over_bulk(
    pair: Pair,
    cuts: list[Array],
    edges: list[Point],
    lattices: list[Sequence[Lattice]],
    irregular: list[Span],
) -> Array:
    p = pair.p.detached()
    lower, upper, _ = p.support()
    # One more on each side, in case the bulk is a single integer at which q agrees.
    first, last = p.at_level("icdf", _LEFT_OUT) - 1, p.at_level("isf", _LEFT_OUT) + 1
    for span in irregular:
        first, last = np.minimum(first, span.lower.anchor), np.maximum(last, span.upper.anchor)
    first, last = np.maximum(first, lower), np.minimum(last, upper)
    # If q is certain, its other masses are 0 with derivatives, which no logarithm can carry.
    is_certain = pair.q.at_point("log_prob", p.at_level("icdf", np.float64(0.5))) == 0
    if irregular and any(map(tangents, pair.q.block.values())):
        # The same goes for a class of q whose weight is 0.
        is_certain = is_certain | (sum_at(_gains_first_mass, edges, pair.q)[0] > 0)
    pair = pair._replace(is_near=pair.is_near & ~is_certain)
    of_p, of_q = lattices
    both = [*of_p, *(lattice._replace(is_summed=pair.is_near) for lattice in of_q)]
    sums = add_up(terms, first, last, cuts, pair, lattices=both, irregular=irregular)
    total = pair.checked(*sums)
    total = total + patch(0.0, pair.is_near, _mass_outside, pair, first, last)
    return total + sum_at(_first_mass, edges, pair)[0] if tangents(total) else total


def _gains_first_mass(point: Point, q: Univariate) -> list[Term]:
    k = point.rounded()
    rates = tangents(where(q.at_point("log_prob", k) == -inf, q.at_point("prob", k), 0.0))
    return [Term(1.0 * any_mask([np.False_, *(x != 0 for x in rates.values())]))]


def _mass_outside(pair: Pair, first: Array, last: Array) -> Array:
    p, q = (d.at_point("cdf", first - 1) + d.at_point("sf", last) for d in (pair.p, pair.q))
    return q - p


def _first_mass(point: Point, pair: Pair) -> list[Term]:
    """0, with an infinite derivative in whatever would give p its first mass at the point."""
    k = point.rounded()
    log_p, log_q = (primal(d.at_point("log_prob", k)) for d in (pair.p, pair.q))
    rates = tangents(where(log_p == -inf, pair.p.at_point("prob", k), 0.0))
    factor = where(log_q > -inf, -inf, inf)
    return [Term(Dual(0.0, {name: where(x == 0, 0.0, x * factor) for name, x in rates.items()}))]
