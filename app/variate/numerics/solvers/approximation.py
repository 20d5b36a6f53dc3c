"""Sums over many nodes with their errors, where a value and each derivative count on their own."""

from collections.abc import Callable
from math import nan
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import take, where
from variate.numerics.arithmetic.dual import Dual, primal, tangents

# The most points that a function gets at once, unless the block itself has more.
_MAX_POINTS = 16_384


class Approximation(NamedTuple):
    """A sum, a bound on its error, and the sum of its terms' magnitudes, each with derivatives."""

    total: Array = 0.0
    error: Array = 0.0
    magnitude: Array = 0.0

    def within(self, tolerance: Array) -> Array:
        """The total, with NaN for each component whose error is over that share of its size."""

        def judged(total: Array, error: Array, magnitude: Array) -> Array:
            return where((error <= tolerance * magnitude) & np.isfinite(magnitude), total, nan)

        return map_components(judged, *self)


def sum_over_nodes(
    terms: Callable[..., Array], arguments: Any, block: Mask, nodes: range
) -> tuple[Array, Array]:
    """The sum of each element's terms, and that of their magnitudes, over 2^n nodes.

    `terms(nodes, size, arguments)` gives the `size` elements' terms at one node after another.
    They are added in pairs, in an order that is the same for a block of any size.
    """
    size, count = block.size, len(nodes)
    if count > 1 and count * size > _MAX_POINTS:
        even, odd = (sum_over_nodes(terms, arguments, block, nodes[k::2]) for k in (0, 1))
        return even[0] + odd[0], even[1] + odd[1]

    numbers = np.arange(nodes.start, nodes.stop, nodes.step, like=np.atleast_1d(block))
    if block.ndim:
        arguments = take(arguments, np.tile(np.arange(size, like=block), count))
    found = terms(numbers, size, arguments)
    sums = found, map_components(abs, found)
    while count > 1:
        count //= 2
        front, back = take(sums, slice(count * size)), take(sums, slice(count * size, None))
        sums = front[0] + back[0], front[1] + back[1]
    return sums if block.ndim else take(sums, 0)


def fill_nan(first: Array, second: Array) -> Array:
    """`first`, with `second` where it is NaN. The value and each derivative are filled alone."""
    return map_components(lambda x, y: where(np.isnan(x), y, x), first, second)


def components(*numbers: Array) -> list[tuple[Array, ...]]:
    """The values of `numbers` side by side, and then their derivatives in each input."""
    derivatives = [tuple(tangents(x).get(name, 0.0) for x in numbers) for name in _names(numbers)]
    return [tuple(map(primal, numbers)), *derivatives]


def map_components(function: Callable[..., Array], *numbers: Array) -> Array:
    """`function` of the values, and likewise of the derivatives in each input."""
    value, *derivatives = (function(*part) for part in components(*numbers))
    return (
        Dual(value, dict(zip(_names(numbers), derivatives, strict=True))) if derivatives else value
    )


def _names(numbers: tuple[Array, ...]) -> dict[str, None]:
    return dict.fromkeys(name for x in numbers for name in tangents(x))
