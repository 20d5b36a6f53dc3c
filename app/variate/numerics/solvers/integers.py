"""Functions of an integer: tables that avoid repeated work, and the search for a threshold."""

from collections.abc import Callable
from typing import Any

import numpy as np

from variate.numerics.arithmetic.array import Array, is_traced
from variate.numerics.arithmetic.branching import iterate, patch, take, where
from variate.numerics.jit.exponentials import power_of_two

# A table is worthwhile if the block is at least this many times longer, and is not small.
_MIN_REUSE = 8
MIN_BLOCK_SIZE = 1024
# Past this, doubles skip integers.
MAX_EXACT_INTEGER = 2.0**53

_CELLS = 4096
_LARGEST = np.finfo(float).max
# About 50 growing strides cross all the doubles, and about 70 bisections separate any two.
_MAX_STEPS = 160


def is_large(block: Array) -> bool:
    """Whether `block` is an array of plain doubles long enough for a table to be worthwhile."""
    return not is_traced(block) and bool(getattr(block, "size", 0) >= MIN_BLOCK_SIZE)


def span(first: Array, last: Array, block: Array) -> Array | None:
    """The integers from `first` to `last`, or None if a table would not speed up `block`."""
    if not (last - first < block.size / _MIN_REUSE and abs(first) + abs(last) < MAX_EXACT_INTEGER):
        return None
    return first + np.arange(int(last - first) + 1, like=block)


def tabulated(function: Callable[[Array], Array], k: Array) -> Array:
    """`function(k)`, computed once per distinct integer if `k` repeats a few of them many times."""
    integers = span(k.min(), k.max(), k) if is_large(k) else None
    if integers is None:
        return function(k)
    return take(function(integers), (k - integers[0]).astype(np.intp))


def look_up(steps: Array, answers: Array, level: Array, direction: int) -> Array:
    """The answer at the first of `steps` to reach each level in (0, 1), or else the last answer.

    The steps rise if `direction` is 1, and fall if it is -1.
    """

    def search(level: Array) -> Array:
        return answers[np.searchsorted(direction * steps, direction * level)]

    # Most cells of a fine grid contain no step, so levels in them need no binary search.
    at_edges = search(np.arange(_CELLS + 1, like=level) / _CELLS)
    in_cells = np.where(at_edges[:-1] == at_edges[1:], at_edges[1:], np.nan)
    found = in_cells[(level * _CELLS).astype(np.intp)]
    return patch(found, np.isnan(found), search, level)


def least_integer(
    surplus: Callable[..., Array],
    guess: Array,
    stride: Array,
    lower: Array,
    upper: Array,
    *arguments: Any,
) -> Array:
    """The least k from `lower` on with `surplus(k, *arguments)` ≥ 0, or else `upper`.

    The surplus rises, and is never asked for at `upper`. The search strides out from `guess`, ever
    faster, and then bisects. A surplus that is NaN makes the answer NaN.

    >>> least_integer(lambda k, n: k * k - n, 5.0, 1.0, 0.0, np.inf, np.array([0, 50, 1e20]))
    array([0.e+00, 8.e+00, 1.e+10])
    """

    def probe(
        k: Array, stride: Array, too_low: Array, high_enough: Array, steps: Array, rest: Any
    ) -> Any:
        found = surplus(k, *rest)
        reached = found >= 0
        too_low, high_enough = where(reached, too_low, k), where(reached, k, high_enough)
        stride = np.maximum(stride, abs(k) * 2.0**-52)
        k = _finite(np.floor(where(reached, k - stride, k + stride)))
        k = patch(k, (k <= too_low) | (k >= high_enough), _midpoint, too_low, high_enough)
        failed = np.isnan(found)
        done = (k <= too_low) | (k >= high_enough) | failed
        stride = np.minimum(
            stride * power_of_two(np.maximum(steps - 4.0, 1.0)), high_enough - too_low
        )
        return (
            where(failed, np.nan, high_enough),
            done,
            (k, stride, too_low, high_enough, steps + 1, rest),
        )

    last = np.floor(np.nextafter(upper, -np.inf))
    start = _finite(np.fmin(np.fmax(guess, lower), last))
    stride = np.fmax(np.floor(stride), 1.0)
    return iterate(probe, start, stride, lower - 1, upper, 0, arguments, limit=_MAX_STEPS)


def _midpoint(too_low: Array, high_enough: Array) -> Array:
    near, far = abs(too_low) + 1, _finite(high_enough)
    return np.floor(where(far / 64 > near, np.sqrt(near) * np.sqrt(far), too_low / 2 + far / 2))


def _finite(k: Array) -> Array:
    return np.minimum(np.maximum(k, -_LARGEST), _LARGEST)
