"""Linear algebra on batches of constant matrices, whose batch axes broadcast.

On the host it runs on compiled loops, whose results do not depend on the batch. A GPU's arrays are
worked on a column at a time, all together.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask, all_of
from variate.numerics.jit import matrix_loops
from variate.numerics.multivariate.reverse import Shape, sum_to
from variate.numerics.multivariate.rowwise import is_on_host


def transposed(a: Array) -> Array:
    return np.swapaxes(a, -1, -2)


def diagonal(a: Array) -> Array:
    return np.diagonal(a, axis1=-2, axis2=-1)


def lower(a: Array) -> Array:
    """The lower triangle, with the diagonal."""
    return np.where(np.tri(a.shape[-1], dtype=bool), a, 0.0)


def product(a: Array, b: Array, *, is_lower: bool = False) -> Array:
    """a·b. Say so if `a` is lower triangular, which saves half the work."""
    if a.shape[-1] == 1:
        return a * b
    on_host = partial(matrix_loops.product, is_lower=is_lower)
    return _by_shared_matrix(on_host if is_on_host(a, b) else np.matmul, a, b)


def outer(a: Array, b: Array, shape: Shape) -> Array:
    """a·bᵀ, summed to `shape` within the product, so that no matrix is stored for each term."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2], shape[:-2])
    if not (axes := _shared_axes(shape[:-2], batch)):
        return sum_to(product(a, transposed(b)), shape)
    a, b = (_as_columns(np.broadcast_to(x, batch + x.shape[-2:]), axes) for x in (a, b))
    return np.reshape(np.matmul(a, transposed(b)), shape)


def solve(triangle: Array, b: Array, *, transpose: bool = False) -> Array:
    """L⁻¹·b for a lower triangle L, or L⁻ᵀ·b."""
    function = matrix_loops.solve if is_on_host(triangle, b) else _substitution
    return _by_shared_matrix(partial(function, transpose=transpose), triangle, b)


def is_symmetric(a: Array) -> Mask:
    """Whether all the matrices are exactly so."""
    return all_of(matrix_loops.is_symmetric(a)) if is_on_host(a) else np.all(a == transposed(a))


def cholesky(a: Array) -> Array:
    """The lower triangle L with L·Lᵀ = a, which is symmetric.

    Its last entry is not positive if there is none.
    """
    return matrix_loops.cholesky(a) if is_on_host(a) else _cholesky_by_columns(a)


def inverse_from_factor(triangle: Array) -> Array:
    """(L·Lᵀ)⁻¹. Only gradients and moments that are this very matrix call for it."""
    return solve(triangle, solve(triangle, np.eye(triangle.shape[-1])), transpose=True)


def _substitution(triangle: Array, b: Array, transpose: bool) -> Array:
    size = b.shape[-2]
    shape = np.broadcast_shapes(triangle.shape[:-2], b.shape[:-2]) + b.shape[-2:]
    x = np.empty_like(triangle if is_on_host(b) else b, shape=shape)
    a = transposed(triangle) if transpose else triangle
    for i in reversed(range(size)) if transpose else range(size):
        known, rest = slice(i + 1, size) if transpose else slice(0, i), b[..., i, :]
        if known.stop > known.start:
            rest = rest - np.einsum("...k,...km->...m", a[..., i, known], x[..., known, :])
        x[..., i, :] = rest / a[..., i, i, None]
    return x


def _cholesky_by_columns(rest: Array) -> Array:
    factor = np.zeros_like(rest)
    for k in range(rest.shape[-1]):
        pivot = np.sqrt(rest[..., :1, 0])
        column = rest[..., 1:, 0] / pivot
        factor[..., k : k + 1, k], factor[..., k + 1 :, k] = pivot, column
        rest = rest[..., 1:, 1:] - column[..., None] * column[..., None, :]
    return factor


def _by_shared_matrix(function: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """`function(a, b)`, with the `b` that share one `a` side by side as the columns of one."""
    if a.shape[:-2] == b.shape[:-2]:
        return function(a, b)
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if not (axes := _shared_axes(a.shape[:-2], batch)):
        return function(a, b)
    kept = tuple(n for axis, n in enumerate(batch) if axis not in axes)
    wide = _as_columns(np.broadcast_to(b, batch + b.shape[-2:]), axes)
    found = function(np.reshape(a, kept + a.shape[-2:]), wide)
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
