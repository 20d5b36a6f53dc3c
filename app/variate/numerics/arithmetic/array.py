"""The types that formulas compute with, and tests and selections on a whole block."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import or_
from typing import Any, TypeAlias

import numpy as np

from variate.numerics.jit.trace import Symbol

# One block of numbers: a float64 scalar or a 1-d array, a `Wide` of one, or a `Dual` of either.
# They share their operators but no base class, so no narrower type describes them all.
Array: TypeAlias = Any
# A boolean scalar or 1-d array.
Mask: TypeAlias = Any

# On smaller masks `np.where` is faster than blending bits.
_BLEND_FROM = 2048


def is_traced(*blocks: Array) -> bool:
    return Symbol in map(type, blocks)


def any_of(mask: Mask) -> bool:
    """Whether any element is true. Use it only to skip work: for a traced mask it is True."""
    if type(mask) is Symbol:
        return True
    return bool(np.count_nonzero(mask) if getattr(mask, "ndim", 0) else mask)


def all_of(mask: Mask) -> bool:
    """Whether all elements are true. Use it only to skip work: for a traced mask it is False."""
    if type(mask) is Symbol:
        return False
    return bool(np.count_nonzero(mask) == mask.size if getattr(mask, "ndim", 0) else mask)


def any_mask(masks: Iterable[Mask]) -> Mask:
    return reduce(or_, masks)


def selector(mask: Mask) -> Callable[[Array, Array], Array]:
    """`np.where` for one mask and many pairs of operands.

    `np.where` branches on each element, and a mask that depends on the data defeats the branch
    predictor. Blending the bits is up to three times faster. Like `np.where`, it is unaffected by a
    NaN or an infinity among the discarded elements.
    """
    if not isinstance(mask, np.ndarray) or mask.size < _BLEND_FROM:
        return lambda chosen, other: np.where(mask, chosen, other)
    ones = np.negative(mask.view(np.int8)).astype(np.int64)

    def blend(chosen: Array, other: Array) -> Array:
        if not (_holds_doubles(chosen) and _holds_doubles(other)):
            return np.where(mask, chosen, other)
        if isinstance(other, float) and other == 0:
            return (ones & _bits(chosen)).view(np.float64)
        bits = _bits(chosen) ^ _bits(other)
        bits &= ones
        bits ^= _bits(other)
        return bits.view(np.float64)

    return blend


def _holds_doubles(x: Array) -> bool:
    return isinstance(x, float) or (isinstance(x, np.ndarray) and x.dtype == np.float64)


def _bits(x: Array) -> Array:
    return np.asarray(x).view(np.int64)
