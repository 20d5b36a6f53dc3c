"""Operations along the last axis. All take constants or nodes."""

import math
from functools import reduce
from operator import add

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.multivariate import elementwise
from variate.numerics.multivariate.reverse import (
    Shape,
    constant,
    reshape,
    shape_of,
    sum_to,
    times,
    with_pullbacks,
)

# Along an axis shorter than this, NumPy is faster with one call for each position. The results
# then also round the same way on every machine and in every batch.
SHORT_AXIS = 8
# At most one entry has more than this share of a sum, whatever the rounding.
LEADING_SHARE = 0.6
# The cells of a guide table, for each entry of its vector.
_GUIDED = 8
# A longer sum needs NumPy's pairwise order to keep its digits.
_LONGEST_PLAIN_SUM = 1024


def total(x: Array, axes: int = 1) -> Array:
    """The sum over the last `axes` axes."""
    value = constant(x)
    for _ in range(axes):
        if value.shape[-1] in range(1, SHORT_AXIS):
            value = reduce(add, (value[..., k] for k in range(value.shape[-1])))
        else:
            value = np.sum(value, axis=-1)
    return with_pullbacks(value, (x, lambda g: expand(g, axes)))


def quick_total(x: Array) -> Array:
    """`total` of constants through BLAS. Its last bits may vary, so no draw may depend on it."""
    return x @ np.ones(x.shape[-1]) if SHORT_AXIS <= x.shape[-1] <= _LONGEST_PLAIN_SUM else total(x)


def expand(x: Array, axes: int = 1) -> Array:
    """`x` with so many last axes of length 1, to broadcast against events."""
    return reshape(x, shape_of(x) + (1,) * axes)


def inner(x: Array, y: Array) -> Array:
    """The inner product of vectors of one length."""
    a, b = constant(x), constant(y)
    if a.shape[-1] < SHORT_AXIS:
        value = reduce(
            add,
            (a[..., k] * b[..., k] for k in range(1, a.shape[-1])),
            total(a[..., :1] * b[..., :1]),
        )
    elif min(a.ndim, b.ndim) == 1:
        value = b @ a if a.ndim == 1 else a @ b
    else:
        value = np.einsum("...k,...k->...", a, b)
    return with_pullbacks(
        value,
        (x, lambda g: weighted_vectors(g, b, x.shape)),
        (y, lambda g: weighted_vectors(g, a, y.shape)),
    )


def squared_norm(x: Array) -> Array:
    a = constant(x)
    return with_pullbacks(inner(a, a), (x, lambda g: times(expand(2 * g), a)))


def largest(x: Array) -> Array:
    """The greatest entry, as a constant."""
    x = constant(x)
    if x.shape[-1] < SHORT_AXIS:
        return reduce(np.maximum, (x[..., k] for k in range(x.shape[-1])))
    # NumPy takes several times as long to start on each row of `max`.
    return entry(x, np.argmax(x, axis=-1)) if x.ndim > 1 else np.max(x)


def every(mask: Mask, axes: int = 1) -> Mask:
    """Whether a condition holds for all of each event."""
    if (count := np.count_nonzero(mask)) in (0, mask.size):
        return np.bool_(count == mask.size)
    return np.all(mask, axis=tuple(range(-axes, 0)))


def others(x: Array) -> Array:
    """For each entry of non-negative vectors, the sum of all the others, without cancellation."""

    def summed(x: Array, dominant: Mask) -> Array:
        rest = expand(total(np.where(dominant, 0.0, x)))
        return np.where(dominant, rest, expand(total(x)) - x)

    value = constant(x)
    dominant = value > LEADING_SHARE * expand(total(value))
    return with_pullbacks(summed(value, dominant), (x, lambda g: summed(g, dominant)))


def running_total(x: Array, *, from_end: bool = False) -> Array:
    """The sum of the entries up to each one, or from each one on."""

    def summed(x: Array, from_end: bool) -> Array:
        return np.cumsum(x[..., ::-1], axis=-1)[..., ::-1] if from_end else np.cumsum(x, axis=-1)

    return with_pullbacks(summed(constant(x), from_end), (x, lambda g: summed(g, not from_end)))


def entry(x: Array, index: Array) -> Array:
    """The entry of each vector at an integer index. The two broadcast, without copying `x`."""
    value = np.take(np.ravel(constant(x)), _places(index, x.shape))
    return with_pullbacks(value, (x, lambda g: scattered(g, index, x.shape)))


def scattered(g: Array, index: Array, shape: Shape) -> Array:
    """The pullback of `entry`: vectors of this shape, with each of `g` added at its index."""
    places, g = (np.ravel(x) for x in np.broadcast_arrays(_places(index, shape), g))
    return np.reshape(np.bincount(places, g, math.prod(shape)), shape)


def one_hot(index: Array, size: int) -> Mask:
    return expand(index) == np.arange(size)


def count_below(rising: Array, level: Array) -> Array:
    """How many entries of each sorted constant vector are below `level`, as integers."""
    size = rising.shape[-1]
    if size < SHORT_AXIS:
        return reduce(add, ((rising[..., k] < level).astype(np.intp) for k in range(size)))
    if rising.size == size and shape_of(level) and level.size > _GUIDED * size:
        return _by_guide(np.ravel(rising), level + np.zeros(rising.shape[:-1]))
    if rising.size == size and shape_of(level):
        places = np.searchsorted(np.ravel(rising), level)
        return np.reshape(places, np.broadcast_shapes(rising.shape[:-1], level.shape))
    found: Array = np.intp(0)
    step = 1 << (size.bit_length() - 1)
    while step:
        trial = np.minimum(found + step, size)
        found, step = np.where(entry(rising, trial - 1) < level, trial, found), step >> 1
    return found


def _by_guide(rising: Array, level: Array) -> Array:
    """`count_below` for one vector and many levels, by Chen and Asau's (1974) guide table.

    A binary search mispredicts a branch at each step. Here few levels need any search.
    """
    cells, first = _GUIDED * rising.size, rising[0]
    per_cell = cells / max(rising[-1] - first, 1e-300)

    def cell_of(x: Array) -> Array:
        return np.fmin(np.fmax((x - first) * per_cell, 0.0), cells).astype(np.intp)

    # Rounding keeps the order, so every entry in an earlier cell is below the level.
    starts = np.searchsorted(cell_of(rising), np.arange(cells + 1))
    found = np.ravel(np.take(starts, cell_of(level)))
    flat = np.ravel(level)
    further = np.flatnonzero(np.take(rising, np.minimum(found, rising.size - 1)) < flat)
    found[further] = np.searchsorted(rising, flat[further])
    return np.reshape(found, level.shape)


def centred(g: Array, shares: Array) -> Array:
    """`g` less its mean under constant `shares`, without cancellation if one share is nearly 1."""
    g = g - expand(total(np.where(shares > LEADING_SHARE, g, 0.0)))
    return g - expand(total(times(shares, g)))


def softmax(x: Array) -> Array:
    """exp(x), normalised to sum to 1."""
    weights = elementwise.exp(constant(x) - expand(largest(x)))
    shares = weights / expand(total(weights))
    return with_pullbacks(shares, (x, lambda g: times(shares, centred(g, shares))))


def log_sum_exp(x: Array) -> Array:
    """log Σ exp(x). It is the greatest entry if that is infinite."""
    top = largest(x)
    weights = elementwise.exp(constant(x) - expand(np.where(np.isfinite(top), top, 0.0)))
    value = np.where(np.isfinite(top), top + elementwise.log(summed := total(weights)), top)
    return with_pullbacks(value, (x, lambda g: times(expand(g), weights / expand(summed))))


def coarse_part(x: Array) -> Array:
    """Constants in [0, 1], rounded to multiples of 2^-40, which add up exactly."""
    return (x + 2.0**12) - 2.0**12


def sum_less_one(x: Array) -> Array:
    """The sum of constants in [0, 1], less 1, with the digits that the sum would round away."""
    coarse = coarse_part(x)
    return (total(coarse) - 1) + total(x - coarse)


def weighted_vectors(g: Array, vectors: Array, shape: Shape) -> Array:
    """g·vectors, summed to `shape`."""
    if len(shape) == 1 and shape_of(g) == vectors.shape[:-1] != ():
        found = np.ravel(g) @ np.reshape(vectors, (-1, *shape))
        if not np.isnan(np.sum(found)):
            return found
    return sum_to(times(expand(g), vectors), shape)


def _places(index: Array, shape: Shape) -> Array:
    """Where entries are, among the flattened numbers of vectors of this shape."""
    if len(shape) == 1:
        return index
    return index + np.reshape(np.arange(0, math.prod(shape), shape[-1]), shape[:-1])
