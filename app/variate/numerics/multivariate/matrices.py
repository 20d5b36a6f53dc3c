"""Operations on the last two axes, with their pullbacks (Giles, 2008)."""

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.multivariate import linalg
from variate.numerics.multivariate.reverse import constant, shape_of, with_pullbacks
from variate.numerics.multivariate.rowwise import rowwise
from variate.numerics.multivariate.vectors import every, expand

# How far "symmetric" and "sums to 1" may be from true: some 16 roundings of a float32.
FLOAT32_TOLERANCE = 2.0**-19


def transposed(a: Array) -> Array:
    return with_pullbacks(linalg.transposed(constant(a)), (a, linalg.transposed))


def diagonal(a: Array) -> Array:
    return with_pullbacks(linalg.diagonal(constant(a)), (a, diagonal_matrix))


def diagonal_matrix(x: Array) -> Array:
    value = np.where(np.eye(x.shape[-1], dtype=bool), expand(constant(x)), 0.0)
    return with_pullbacks(value, (x, linalg.diagonal))


def as_lower(a: Array) -> Array:
    """`a` itself, with a gradient that is lower triangular."""
    return with_pullbacks(constant(a), (a, linalg.lower))


def symmetric_part(a: Array) -> Array:
    """(a + aᵀ)/2, exactly symmetric, and without overflow."""
    value = constant(a)
    return with_pullbacks(_midpoint(value, linalg.transposed(value)), (a, symmetric_part))


def product(a: Array, b: Array, *, is_lower: bool = False) -> Array:
    left, right = constant(a), constant(b)
    return with_pullbacks(
        linalg.product(left, right, is_lower=is_lower),
        (a, lambda g: linalg.outer(g, right, left.shape)),
        (b, lambda g: linalg.product(linalg.transposed(left), g)),
    )


def gram(a: Array) -> Array:
    """a·aᵀ, exactly symmetric."""
    value = constant(a)
    return with_pullbacks(
        symmetric_part(linalg.product(value, linalg.transposed(value))),
        (a, lambda g: linalg.product(g + linalg.transposed(g), value)),
    )


def gram_less(a: Array, b: Array) -> Array:
    """a·aᵀ - b·bᵀ, without cancellation as b nears a."""
    return symmetric_part(product(a - b, transposed(a + b)))


def solve(triangle: Array, b: Array, *, transpose: bool = False) -> Array:
    """L⁻¹·b for a lower triangle L, or L⁻ᵀ·b. The gradient in L is not cut to the triangle."""
    factor = constant(triangle)
    x = linalg.solve(factor, constant(b), transpose=transpose)

    def to_triangle(g: Array) -> Array:
        return -linalg.outer(*((x, g) if transpose else (g, x)), shape_of(factor))

    # Both pullbacks start with the same solve, which an inner node does once.
    both = with_pullbacks(x, (triangle, to_triangle), (b, lambda g: g))
    return with_pullbacks(x, (both, lambda g: linalg.solve(factor, g, transpose=not transpose)))


def cholesky(a: Array, factor: Array = None) -> Array:
    """The Cholesky factor of `a`, which may be known. The pullback is Murray's (2016)."""
    factor = linalg.cholesky(constant(a)) if factor is None else factor

    def pullback(g: Array) -> Array:
        inner = linalg.product(linalg.transposed(factor), linalg.lower(g))
        half = linalg.lower(inner) - 0.5 * diagonal_matrix(linalg.diagonal(inner))
        half = linalg.solve(factor, half, transpose=True)
        return symmetric_part(linalg.solve(factor, linalg.transposed(half), transpose=True))

    return with_pullbacks(np.broadcast_to(factor, shape_of(a)), (a, pullback))


def symmetrised(a: Array) -> tuple[Array, Mask]:
    """The symmetric part of constant matrices, and which of them differ from it by rounding only.

    Each entry is measured in its own units, the geometric mean of its two diagonal entries.
    """
    if linalg.is_symmetric(a):
        return a, np.True_
    root = np.sqrt(abs(linalg.diagonal(a)))
    allowed = (FLOAT32_TOLERANCE * root)[..., None] * root[..., None, :]
    return symmetric_part(a), every(abs(a - linalg.transposed(a)) <= allowed, 2)


def from_triangle(below: Array, on_diagonal: Array) -> Array:
    """Lower triangles, from their diagonals and from the constants below those, row by row."""
    size = on_diagonal.shape[-1]
    strict = np.zeros_like(below, shape=(*below.shape[:-1], size, size))
    for row in range(1, size):
        start = row * (row - 1) // 2
        strict[..., row, :row] = below[..., start : start + row]
    return strict + diagonal_matrix(on_diagonal)


@rowwise(None)
def _midpoint(a: Array, b: Array) -> Array:
    return 0.5 * a + 0.5 * b
