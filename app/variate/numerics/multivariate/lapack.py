"""Linear algebra on batches of constant matrices, whose batch axes broadcast.

Large matrices on the host go to LAPACK. It takes one matrix a call, so small ones are instead
worked on a column at a time, all together. That way also serves a GPU's arrays.
"""

import math
from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Literal

import numpy as np
from scipy.linalg import blas, lapack

from variate.numerics.arithmetic.array import Array
from variate.numerics.multivariate.reverse import Shape, sum_to
from variate.numerics.multivariate.vectors import SHORT_AXIS

# From this many multiplications for each matrix, a call of its own takes less time than they do.
_LEAST_WORK_A_CALL = 4096


def transposed(a: Array) -> Array:
    return np.swapaxes(a, -1, -2)


def diagonal(a: Array) -> Array:
    return np.diagonal(a, axis1=-2, axis2=-1)


def lower(a: Array) -> Array:
    """The lower triangle, with the diagonal."""
    return np.where(np.tri(a.shape[-1], dtype=bool), a, 0.0)


def product(a: Array, b: Array) -> Array:
    """a·b. All the `b` that share one `a` make a single product."""
    if max(a.shape[-2:]) < SHORT_AXIS or a.shape[-1] == 1:
        return _short_product(a, b)
    return _by_shared_matrix(np.matmul, a, b)


def outer(a: Array, b: Array, shape: Shape) -> Array:
    """a·bᵀ, summed to `shape` within the product, so that no matrix is stored for each term."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2], shape[:-2])
    if not (axes := _shared_axes(shape[:-2], batch)):
        return sum_to(product(a, transposed(b)), shape)
    a, b = (_as_columns(np.broadcast_to(x, batch + x.shape[-2:]), axes) for x in (a, b))
    return np.reshape(np.matmul(a, transposed(b)), shape)


def solve(triangle: Array, b: Array, *, transpose: bool = False) -> Array:
    """L⁻¹·b for a lower triangle L, or L⁻ᵀ·b."""

    def solved(triangle: Array, b: Array) -> Array:
        work = b.shape[-2] ** 2 * b.shape[-1]
        is_one = math.prod(triangle.shape[:-2]) == 1
        if _is_for_lapack(triangle, b) and (is_one or work >= _LEAST_WORK_A_CALL):
            return _each(lambda factor, b: _solve_one(factor, b, transpose), triangle, b)
        return _substitution(triangle, b, transpose)

    if triangle.shape[-1] < SHORT_AXIS:
        return _substitution(triangle, b, transpose)
    return _by_shared_matrix(solved, triangle, b)


def cholesky(a: Array) -> Array:
    """The lower triangle L with L·Lᵀ = a. Its last entry is not positive if there is none."""
    if not _is_for_lapack(a):
        return _cholesky_by_columns(a)
    try:
        return np.linalg.cholesky(a)
    except np.linalg.LinAlgError:
        # NumPy does not say which of the matrices failed.
        return _each(_cholesky_one, a)


def inverse_from_factor(triangle: Array) -> Array:
    """(L·Lᵀ)⁻¹. Only gradients and moments that are this very matrix call for it."""
    if _is_for_lapack(triangle) and triangle.shape[-1] ** 3 >= _LEAST_WORK_A_CALL:
        half = _each(lambda factor: lapack.dtrtri(factor.T)[0].T, triangle)
    else:
        half = _substitution(triangle, np.eye(triangle.shape[-1]), transpose=False)
    return product(transposed(half), half)


def _is_for_lapack(a: Array, *others: Array) -> bool:
    return a.shape[-1] >= SHORT_AXIS and all(type(x) is np.ndarray for x in (a, *others))


def _short_product(a: Array, b: Array) -> Array:
    a, b = _by_columns(a), _by_columns(b)
    order: Literal["F", "K"] = "F" if b.shape[-1] < SHORT_AXIS > a.shape[-2] else "K"
    terms = (
        np.multiply(a[..., k : k + 1], b[..., k : k + 1, :], order=order)
        for k in range(a.shape[-1])
    )
    return reduce(add, terms)


def _by_columns(a: Array) -> Array:
    """Small matrices, laid out so that NumPy's inner loops run along the batch."""
    is_small = max(a.shape[-2:]) < SHORT_AXIS
    return np.asfortranarray(a) if is_small and a.ndim > 2 and type(a) is np.ndarray else a


def _solve_one(triangle: Array, b: Array, transpose: bool) -> Array:
    # BLAS reads by columns, so it sees each of our matrices transposed.
    if b.shape[1] == 1:
        return blas.dtrsv(triangle.T, b[:, 0], trans=not transpose)[:, None]
    if b.flags.f_contiguous:
        return blas.dtrsm(1.0, triangle.T, b, trans_a=not transpose)
    return blas.dtrsm(1.0, triangle.T, b.T, side=1, trans_a=transpose).T


def _substitution(triangle: Array, b: Array, transpose: bool) -> Array:
    size = b.shape[-2]
    shape = np.broadcast_shapes(triangle.shape[:-2], b.shape[:-2]) + b.shape[-2:]
    like = triangle if type(b) is np.ndarray else b
    x = np.empty_like(like, shape=shape, order="F" if max(shape[-2:]) < SHORT_AXIS else "C")
    a = transposed(triangle) if transpose else triangle
    for i in reversed(range(size)) if transpose else range(size):
        known, rest = slice(i + 1, size) if transpose else slice(0, i), b[..., i, :]
        if size < SHORT_AXIS:
            for k in range(size)[known]:
                rest = rest - a[..., i, k, None] * x[..., k, :]
        elif known.stop > known.start:
            rest = rest - np.einsum("...k,...km->...m", a[..., i, known], x[..., known, :])
        x[..., i, :] = rest / a[..., i, i, None]
    return x


def _cholesky_one(a: Array) -> Array:
    factor, failure = lapack.dpotrf(a, lower=True)
    return np.full_like(a, np.nan) if failure else factor


def _cholesky_by_columns(a: Array) -> Array:
    rest, size = _by_columns(a), a.shape[-1]
    factor = np.zeros_like(rest)
    for k in range(size):
        pivot = np.sqrt(rest[..., :1, 0])
        column = rest[..., 1:, 0] / pivot
        factor[..., k : k + 1, k], factor[..., k + 1 :, k] = pivot, column
        rest = rest[..., 1:, 1:] - column[..., None] * column[..., None, :]
    return factor


def _each(function: Callable[..., Array], *operands: Array) -> Array:
    """`function` of each matrix of a batch. Its result has the shape of the last operand."""
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in operands))
    shape = batch + operands[-1].shape[-2:]
    if math.prod(batch) == 1:
        return function(*(x.reshape(x.shape[-2:]) for x in operands)).reshape(shape)
    spread, results = [np.broadcast_to(x, batch + x.shape[-2:]) for x in operands], np.empty(shape)
    for index in np.ndindex(batch):
        results[index] = function(*(x[index] for x in spread))
    return results


def _by_shared_matrix(function: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """`function(a, b)`, with the `b` that share one `a` side by side as the columns of one."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if not (axes := _shared_axes(a.shape[:-2], batch)):
        return function(a, b)
    kept = tuple(n for axis, n in enumerate(batch) if axis not in axes)
    wide = _as_columns(np.broadcast_to(b, batch + b.shape[-2:]), axes)
    a = np.reshape(a, kept + a.shape[-2:])
    if function is np.matmul:
        # Transposed, the result has each vector's entries next to each other.
        found = transposed(np.matmul(transposed(wide), transposed(a)))
    else:
        found = function(a, wide)
    found = np.reshape(found, (*found.shape[:-1], *(batch[axis] for axis in axes), b.shape[-1]))
    return np.moveaxis(found, list(range(len(kept) + 1, len(batch) + 1)), axes)


def _shared_axes(own: Shape, batch: Shape) -> list[int]:
    """The axes of a batch along which a shape broadcasts."""
    padded = (1,) * (len(batch) - len(own)) + own
    return [axis for axis, n in enumerate(batch) if padded[axis] == 1 != n]


def _as_columns(b: Array, axes: list[int]) -> Array:
    """Matrices with these batch axes merged into their columns."""
    kept = b.ndim - len(axes) - 1
    moved = np.moveaxis(b, axes, list(range(kept, b.ndim - 1)))
    return np.reshape(moved, (*moved.shape[:kept], -1))
