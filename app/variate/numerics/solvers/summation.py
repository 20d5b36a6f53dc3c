"""Sums over a range of integers, element by element, at a cost that grows with its logarithm.

Where a term changes slowly, every h-th one times h gives the sum to the last digit, provided the
terms fade in and out smoothly. So normal CDFs blend one stride into the next: every term counts
near the two ends, and the stride doubles as the distance from them does.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.branching import iterate, patch, where
from variate.numerics.solvers.approximation import Approximation, map_components, sum_over_nodes

# A stride has half the weight this share of its reach from an end, and fades in over this share.
_HALFWAY, _BLUR = 38 / 128, 3 / 128
# Enough to cross all the integers that doubles hold.
_MOST_DOUBLINGS = 48


def approximate_sum(
    term: Callable[..., Array], first: Array, count: Array, *arguments: Any, reach: int = 128
) -> Approximation:
    """The sum of `term(k, *arguments)` over `count` integers from `first` on.

    Each stride takes `reach` terms from each end: a power of 2, and 128 at the least. If there are
    more, they must be smooth on the scale of their distance from the nearer end, so split the
    range at kinks and peaks. `count` is at least 1, and has an element for each of the result's.

    >>> float(approximate_sum(lambda k: 1 / k, 1.0, np.float64(1e12)).total.round(10))
    28.2082367808
    """

    def add_stride(
        stride: float, so_far: Approximation, first: Array, count: Array, rest: Any
    ) -> Any:
        stops, nodes = np.ceil(count / stride), 2
        while nodes < 2 * reach and any_of(stops > nodes):
            nodes *= 2
        terms, known = partial(_terms, term, stride, reach), (first, count, stops, rest)
        is_last = stops <= 2 * reach
        halves = [sum_over_nodes(terms, known, is_last, range(k, nodes, 2)) for k in (0, 1)]
        (even, even_size), (odd, odd_size) = halves
        # Either half is the rule at twice the stride.
        error = map_components(abs, even - odd) if stride > 1 else 0.0
        so_far = so_far.plus(Approximation(even + odd, error, even_size + odd_size))
        return so_far, is_last, (2 * stride, so_far, first, count, rest)

    start = 1.0, Approximation(), first, count, arguments
    return Approximation(*iterate(add_stride, *start, limit=_MOST_DOUBLINGS))


def _terms(
    term: Callable[..., Array], stride: float, reach: int, nodes: Array, size: int, known: Any
) -> Array:
    def window(span: float, gone: Array, count: Array) -> Array:
        ahead, behind = gone / span - _HALFWAY, (count - gone) / span - _HALFWAY
        return special.ndtr(ahead / _BLUR) * special.ndtr(behind / _BLUR)

    first, count, stops, arguments = known
    nodes, surplus = np.repeat(nodes, size), np.maximum(stops - 2 * reach, 0.0)
    # The middle is left to longer strides. An even number is skipped, to keep the halves apart.
    stop = nodes + (nodes >= reach) * 2 * np.ceil(surplus / 2)
    gone = np.minimum(stop, stops - 1) * stride
    weight = window(stride * reach, gone, count) if stride > 1 else 1.0
    weight = weight - patch(0.0, surplus > 0, window, 2 * stride * reach, gone, count)
    return where(stop < stops, term(first + gone, *arguments) * (weight * stride), 0.0)
