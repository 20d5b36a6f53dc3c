"""The divergence between continuous distributions, by quadrature between their breakpoints."""

from functools import reduce
from itertools import pairwise
from math import inf, nan

import numpy as np

from variate.algorithms.divergence.coverage import is_uncovered_past_rounding, undefined_derivatives
from variate.algorithms.divergence.infinite import diverges_as_power, slow_divergence
from variate.algorithms.divergence.pair import Pair, terms
from variate.algorithms.integration.density import rounding_at
from variate.algorithms.integration.driver import integrate
from variate.algorithms.integration.evaluator import sorted_rows
from variate.core.support import Breakpoints, Centre, Point
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal


def integrated(pair: Pair) -> Array:
    of_p, of_q = pair.p.breakpoints(), pair.q.breakpoints()
    spans = pair.p.spans()
    is_infinite = diverges_as_power(pair) | is_uncovered_past_rounding(spans, pair.q.spans())
    # Only several pieces can leave a gap in q's support.
    if len(of_q.ends) > 2:
        ends = sorted_rows([end.rounded() for end in (*of_p.ends, *of_q.ends)])
        middles = [(a, a / 2 + b / 2, b) for a, b in pairwise(ends)]
        inside = [Point(where((a < x) & (x < b), x, nan)) for a, x, b in middles]
        is_infinite = is_infinite | pair.has_mass_only_in_p(inside)
    total = branch(is_infinite, lambda *_: inf, _over_support, pair, of_p, of_q)
    return total + undefined_derivatives(spans)


def _over_support(pair: Pair, of_p: Breakpoints, of_q: Breakpoints) -> Array:
    centres = [Centre(Point(*map(primal, x)), width) for x, width in (*of_p.centres, *of_q.centres)]
    roundings = [of_p.rounding, of_q.rounding, *map(rounding_at, centres)]
    rounding, ends = reduce(np.fmax, roundings), [*of_p.ends, *of_q.ends]
    support = pair.p.support()
    limits = _limit(support.lower, of_p, -1.0), _limit(support.upper, of_p, 1.0)
    known = Breakpoints(centres, ends, rounding, end_errors=of_p.end_errors)
    mass, total = integrate(terms, *limits, known, pair)
    total = pair.checked(mass, total, rounding)
    total = patch(total, np.isnan(primal(total)), slow_divergence, pair, ends)
    return total + patch(0.0, pair.is_near, _mass_outside, pair)


def _limit(rounded: Array, breakpoints: Breakpoints, outward: float) -> Point:
    """An end of the support, with the digits that one of the breakpoints' ends may add to it."""
    limit = Point(np.float64(-outward * inf))
    for end in breakpoints.ends:
        is_close = abs(primal(end.minus(Point(rounded)))) <= 2.0**-50 * abs(primal(rounded))
        is_further = is_close & (outward * end.minus(limit) > 0)
        limit = Point(*(where(is_further, *pair) for pair in zip(end, limit, strict=True)))
    is_finer = limit.offset != 0
    return Point(where(is_finer, limit.anchor, rounded), where(is_finer, limit.offset, 0.0))


def _mass_outside(pair: Pair) -> Array:
    lower, upper, _ = pair.p.support()
    return pair.q.at_point("cdf", lower) + pair.q.at_point("sf", upper)
