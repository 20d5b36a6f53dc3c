"""Operations along the last axis. All take constants or nodes."""

import math
from math import nan

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.jit import exponentials
from variate.numerics.jit.index_loops import (
    add_at_ufunc,
    look_up_ufunc,
    running_sum_ufunc,
    table_ufunc,
)
from variate.numerics.multivariate import elementwise
from variate.numerics.multivariate.reverse import (
    Shape,
    constant,
    reshape,
    shape_of,
    sum_to,
    times,
    weighted_vectors,
    with_pullbacks,
)
from variate.numerics.multivariate.rowwise import SHORT_AXIS, is_on_host, row_sums, rowwise

# At most one entry has more than this share of a sum, whatever the rounding.
LEADING_SHARE = 0.6
# The cells of a guide table, for each entry of its vector.
_GUIDED = 8
# With this many places for each entry, it pays to copy a vector into a table.
_TABULATED = 16


def total(x: Array, axes: int = 1) -> Array:
    """The sum over the last `axes` axes."""
    value = constant(x)
    for _ in range(axes):
        value = row_sums(value)
    return with_pullbacks(value, (x, lambda g: expand(g, axes)))


def expand(x: Array, axes: int = 1) -> Array:
    """`x` with so many last axes of length 1, to broadcast against events."""
    shape = shape_of(x) + (1,) * axes
    return x.reshape(shape) if isinstance(x, np.ndarray | np.generic) else reshape(x, shape)


def difference(x: Array, y: Array) -> Array:
    """x - y. NumPy is slow to broadcast short vectors."""
    return with_pullbacks(
        _difference(constant(x), constant(y)),
        (x, lambda g: g),
        (y, lambda g: -sum_to(g, y.shape)),
    )


def entrywise_product(x: Array, y: Array) -> Array:
    """x·y, as `difference` is x - y."""
    a, b = constant(x), constant(y)
    return with_pullbacks(_product(a, b), (x, lambda g: times(g, b)), (y, lambda g: times(g, a)))


def inner(x: Array, y: Array) -> Array:
    """The inner product of vectors of one length."""
    a, b = constant(x), constant(y)
    return with_pullbacks(
        _sum_of_products(a, b),
        (x, lambda g: weighted_vectors(g, b, x.shape)),
        (y, lambda g: weighted_vectors(g, a, y.shape)),
    )


def squared_norm(x: Array) -> Array:
    a = constant(x)
    return with_pullbacks(inner(a, a), (x, lambda g: times(expand(2 * g), a)))


def length(x: Array) -> Array:
    """The Euclidean norm of vectors that are not 0, also where its square is out of range."""
    size = largest(abs(constant(x)))
    return size * elementwise.sqrt(squared_norm(x / expand(size)))


def largest(x: Array) -> Array:
    """The greatest entry, as a constant."""
    return _greatest(constant(x))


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
        if from_end:
            return summed(x[..., ::-1], False)[..., ::-1]
        return running_sum_ufunc()(x) if is_on_host(x) else np.cumsum(x, axis=-1)

    return with_pullbacks(summed(constant(x), from_end), (x, lambda g: summed(g, not from_end)))


def entry(x: Array, index: Array) -> Array:
    """The entry of each vector at an integer index. The two broadcast, without copying `x`."""
    value = np.take(np.ravel(constant(x)), _places(index, x.shape))
    return with_pullbacks(value, (x, lambda g: scattered(g, index, x.shape)))


def look_up(x: Array, place: Array, otherwise: float) -> Array:
    """`entry` at any constant. It is `otherwise` at a number that is no index, and NaN at NaN."""
    if is_on_host(table := constant(x), place):
        if table.ndim == 1 and np.size(place) > _TABULATED * table.size:
            value = table_ufunc()(np.append(table, [otherwise, nan]), np.ravel(place))
            value = value.reshape(place.shape)
        else:
            value = look_up_ufunc()(table, place, otherwise)
    else:
        index = _nearest_index(place, x.shape[-1])
        value = np.where(np.isnan(place), nan, otherwise)
        value = np.where(index == place, entry(table, index), value)
    return with_pullbacks(value, (x, lambda g: scattered(g, place, x.shape)))


def scattered(g: Array, place: Array, shape: Shape) -> Array:
    """The pullback of `look_up`: vectors of this shape, with each of `g` added at its place."""
    if shape_of(g) == shape[:-1]:
        return _placed(expand(g), expand(place), np.arange(float(shape[-1])))
    if math.prod(shape[:-1]) == 1 and is_on_host(g, place):
        places, terms = (np.reshape(x, -1) for x in np.broadcast_arrays(place, g))
        return np.reshape(add_at_ufunc()(places, terms, np.zeros(shape[-1] + 2))[:-2], shape)
    index = _nearest_index(place, shape[-1])
    places, terms = np.broadcast_arrays(_places(index, shape), np.where(index == place, g, 0.0))
    return np.reshape(np.bincount(np.ravel(places), np.ravel(terms), math.prod(shape)), shape)


def one_hot(index: Array, size: int) -> Mask:
    return expand(index) == np.arange(size)


def count_below(rising: Array, level: Array) -> Array:
    """How many entries of each sorted constant vector are below `level`, as integers."""
    size = rising.shape[-1]
    if size < SHORT_AXIS or rising.size >= size * math.prod(shape_of(level)):
        return _count_below(rising, expand(level)).astype(np.intp)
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


@rowwise(None, np.sum)
def shifted_exponentials(x: Array, shift: Array) -> tuple[Array, Array]:
    """exp(x - shift) of constants, and its sum."""
    weights = exponentials.exp(x - shift)
    return weights, weights


def softmax(x: Array) -> Array:
    """exp(x), normalised to sum to 1."""
    weights, summed = shifted_exponentials(constant(x), expand(largest(x)))
    shares = _quotient(weights, expand(summed))
    return with_pullbacks(shares, (x, lambda g: times(shares, centred(g, shares))))


def log_sum_exp(x: Array) -> Array:
    """log Σ exp(x). It is the greatest entry if that is infinite."""
    top = largest(x)
    shift = np.where(np.isfinite(top), top, 0.0)
    weights, summed = shifted_exponentials(constant(x), expand(shift))
    value = np.where(np.isfinite(top), top + elementwise.log(summed), top)
    return with_pullbacks(value, (x, lambda g: times(expand(g), weights / expand(summed))))


def coarse_part(x: Array) -> Array:
    """Constants in [0, 1], rounded to multiples of 2^-40, which add up exactly."""
    return (x + 2.0**12) - 2.0**12


def sum_less_one(x: Array) -> Array:
    """The sum of constants in [0, 1], less 1, with the digits that the sum would round away."""
    coarse = coarse_part(x)
    return (total(coarse) - 1) + total(x - coarse)


@rowwise(np.sum)
def _sum_of_products(x: Array, y: Array) -> Array:
    return x * y


@rowwise(np.max)
def _greatest(x: Array) -> Array:
    return x


@rowwise(np.sum)
def _count_below(x: Array, level: Array) -> Array:
    return x < level


@rowwise(None)
def _placed(g: Array, place: Array, indices: Array) -> Array:
    return np.where(indices == place, g, 0.0)


@rowwise(None)
def _difference(x: Array, y: Array) -> Array:
    return x - y


@rowwise(None)
def _product(x: Array, y: Array) -> Array:
    return x * y


@rowwise(None)
def _quotient(x: Array, y: Array) -> Array:
    return x / y


def _nearest_index(place: Array, size: int) -> Array:
    return np.fmin(np.fmax(place, 0.0), size - 1).astype(np.intp)


def _places(index: Array, shape: Shape) -> Array:
    """Where entries are, among the flattened numbers of vectors of this shape."""
    if len(shape) == 1:
        return index
    return index + np.reshape(np.arange(0, math.prod(shape), shape[-1]), shape[:-1])
