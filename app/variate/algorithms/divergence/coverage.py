"""Compares supports where doubles cannot: at ends that were rounded together, and absent parts."""

from collections.abc import Sequence
from math import nan

import numpy as np

from variate.core.support import Point, Span
from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.dual import primal, tangents, with_value
from variate.numerics.arithmetic.elementary import log
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.approximation import map_components

# The relative rounding error of an exponential is about this, times its argument.
_ROUNDING = 2.0**-49


def is_uncovered_past_rounding(of_p: Sequence[Span], of_q: Sequence[Span]) -> Mask:
    """Whether p has mass where q has none, between two ends that may round to one double."""
    ends = (end for span in (*of_p, *of_q) for end in (span.lower, span.upper))
    is_rounded = any_mask(end.offset != 0 for end in ends)
    found: Mask = patch(0.0, is_rounded, _reaches_outside, _present(of_p), _present(of_q)) > 0
    return found


def undefined_derivatives(spans: Sequence[Span]) -> Array:
    """0, with a NaN derivative in each weight of 0 whose part reaches outside all the others.

    The first mass w out there adds w·log w to a divergence, whose derivative is infinite.
    """
    total: Array = 0.0
    present = _present(spans)
    for span in spans:
        if tangents(span.weight):
            alone = [span._replace(weight=np.float64(1))]
            outside = patch(0.0, span.weight == 0, _reaches_outside, alone, present)
            rates = where(outside > 0, with_value(span.weight, 0.0), 0.0)
            total = total + map_components(lambda x: where(x == 0, 0.0, nan), rates)
    return total


def _present(spans: Sequence[Span]) -> list[Span]:
    return [span._replace(weight=primal(span.weight)) for span in spans]


def _reaches_outside(inner: Sequence[Span], outer: Sequence[Span]) -> Array:
    """1 or 0. An uncovered interval starts where an inner span starts or an outer one stops."""
    starts = [*(span.lower for span in inner), *(span.upper for span in outer)]
    return 1.0 * any_mask(_continues(inner, x) & ~_continues(outer, x) for x in starts)


def _continues(spans: Sequence[Span], x: Point) -> Mask:
    """Whether there is mass just above `x`."""
    return any_mask(
        (weight > 0) & ~_is_below(x, lower) & _is_below(x, upper) for lower, upper, weight in spans
    )


def _is_below(x: Point, y: Point) -> Mask:
    size = abs(x.offset) + abs(y.offset)
    is_apart = y.offset - x.offset > _ROUNDING * (1 + abs(log(size))) * size
    first, second = narrow(x.anchor), narrow(y.anchor)
    return np.logical_or(first < second, (first == second) & is_apart)
