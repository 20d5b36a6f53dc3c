"""A covariance matrix Σ, given as itself, as its inverse or as its Cholesky factor."""

from abc import ABC, abstractmethod

import numpy as np

from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.stable import log1pmx
from variate.numerics.caching import lazy_property
from variate.numerics.multivariate import linalg
from variate.numerics.multivariate.elementwise import elementwise, log, sqrt
from variate.numerics.multivariate.matrices import (
    as_lower,
    cholesky,
    diagonal,
    gram,
    gram_less,
    product,
    solve,
    symmetric_part,
    transposed,
)
from variate.numerics.multivariate.reverse import (
    constant,
    select,
    shape_of,
    times,
    with_pullbacks,
)
from variate.numerics.multivariate.vectors import expand, length, squared_norm, total

# Two covariances count as close if their relative factor is within this of the identity, squared.
CLOSE = 0.01


class PositiveDefinite(ABC):
    """Σ = L·Lᵀ. `given` may be a node, and `factor` is the constant triangle that it determines."""

    def __init__(self, given: Array, factor: Array = None) -> None:
        self.given = given
        self.factor = self.factorised(constant(given)) if factor is None else factor
        self.size: int = self.factor.shape[-1]

    @staticmethod
    def factorised(given: Array) -> Array:
        return linalg.cholesky(given)

    @property
    @abstractmethod
    def triangle(self) -> Array:
        """`factor`, with its pullback."""

    @abstractmethod
    def half_log_det(self) -> Array:
        """log det L."""

    def whiten(self, b: Array) -> Array:
        """L⁻¹·b."""
        return solve(self.triangle, b)

    def colour(self, b: Array) -> Array:
        """L·b."""
        return product(self.triangle, b, is_lower=True)

    def quadratic(self, x: Array) -> Array:
        """xᵀ·Σ⁻¹·x for vectors x."""
        return squared_norm(self.whiten(expand(x))[..., 0])

    def tril(self) -> Array:
        return self.triangle

    def matrix(self) -> Array:
        return gram(self.tril())

    def variances(self) -> Array:
        return squared_norm(self.tril())

    def stddevs(self) -> Array:
        return length(self.tril())

    def precision(self) -> Array:
        return gram(transposed(self.whiten(np.eye(self.size))))

    def less(self, other: "PositiveDefinite") -> Array:
        """Σ less another, without cancellation if the two were given in the same form."""
        return self.matrix() - other.matrix()

    def relative_to(self, other: "PositiveDefinite") -> tuple[Array, Array]:
        """For M = other's L⁻¹ times this L: Σ M_ij² below the diagonal, and each log M_ii².

        Both keep their digits as the two matrices approach each other.
        """
        relative = other.whiten(self.tril())
        below = total(squares_below(relative))
        log_squares = 2 * log(diagonal(relative))
        is_close = constant(below) + squared_norm(constant(log_squares)) < CLOSE
        if not any_of(is_close):
            return below, log_squares
        # M is also the Cholesky factor of I + X, and X is known to full relative precision.
        x = symmetric_part(other.whiten(transposed(other.whiten(self.less(other)))))
        is_close = is_close & np.isfinite(total(constant(x), 2))
        squares, near = near_identity(select(expand(is_close, 2), x, 0.0))
        return select(is_close, squares, below), select(expand(is_close), near, log_squares)

    def _log_diagonal(self) -> Array:
        found = total(log(linalg.diagonal(self.factor)))
        return np.broadcast_to(found, shape_of(self.given)[:-2])


class Covariance(PositiveDefinite):
    @lazy_property
    def triangle(self) -> Array:
        return cholesky(self.given, self.factor)

    def half_log_det(self) -> Array:
        def pullback(g: Array) -> Array:
            return times(
                expand(0.5 * g, 2), symmetric_part(linalg.inverse_from_factor(self.factor))
            )

        return with_pullbacks(self._log_diagonal(), (self.given, pullback))

    def quadratic(self, x: Array) -> Array:
        z = linalg.solve(self.factor, expand(constant(x)))
        solved: list[Array] = []

        def solution() -> Array:
            solved[:] = solved or [linalg.solve(self.factor, z, transpose=True)]
            return solved[0]

        def to_matrix(g: Array) -> Array:
            weighted = times(expand(-g, 2), solution())
            return symmetric_part(linalg.outer(weighted, solution(), self.given.shape))

        return with_pullbacks(
            _for_each_matrix(squared_norm(z[..., 0]), self.given),
            (self.given, to_matrix),
            (x, lambda g: times(expand(2 * g), solution()[..., 0])),
        )

    def matrix(self) -> Array:
        return symmetric_part(self.given)

    def variances(self) -> Array:
        return diagonal(self.given)

    def stddevs(self) -> Array:
        return sqrt(self.variances())


class Precision(PositiveDefinite):
    """Its `factor` is L⁻¹, which is the Cholesky factor of the precision in reverse order."""

    @staticmethod
    def factorised(given: Array) -> Array:
        return _reversed(linalg.transposed(linalg.cholesky(_reversed(given))))

    @lazy_property
    def triangle(self) -> Array:
        known = _reversed(linalg.transposed(self.factor))
        return _reversed(transposed(cholesky(_reversed(self.given), known)))

    def half_log_det(self) -> Array:
        def pullback(g: Array) -> Array:
            return times(expand(-0.5 * g, 2), gram(linalg.solve(self.factor, np.eye(self.size))))

        return with_pullbacks(-self._log_diagonal(), (self.given, pullback))

    def whiten(self, b: Array) -> Array:
        return product(self.triangle, b, is_lower=True)

    def colour(self, b: Array) -> Array:
        return solve(self.triangle, b)

    def quadratic(self, x: Array) -> Array:
        column = expand(constant(x))
        z = linalg.product(self.factor, column, is_lower=True)

        def to_matrix(g: Array) -> Array:
            weighted = times(expand(g, 2), column)
            return symmetric_part(linalg.outer(weighted, column, self.given.shape))

        def to_vector(g: Array) -> Array:
            return times(expand(2 * g), linalg.product(linalg.transposed(self.factor), z)[..., 0])

        value = _for_each_matrix(squared_norm(z[..., 0]), self.given)
        return with_pullbacks(value, (self.given, to_matrix), (x, to_vector))

    def tril(self) -> Array:
        return self.colour(np.eye(self.size))

    def precision(self) -> Array:
        return symmetric_part(self.given)

    def less(self, other: PositiveDefinite) -> Array:
        if not isinstance(other, Precision):
            return super().less(other)
        return product(self.matrix(), product(other.precision() - self.precision(), other.matrix()))


class Factor(PositiveDefinite):
    @staticmethod
    def factorised(given: Array) -> Array:
        return given

    @lazy_property
    def triangle(self) -> Array:
        return as_lower(self.given)

    def half_log_det(self) -> Array:
        return total(log(diagonal(self.given)))

    def less(self, other: PositiveDefinite) -> Array:
        if not isinstance(other, Factor):
            return super().less(other)
        return gram_less(self.triangle, other.triangle)


def near_identity(x: Array) -> tuple[Array, Array]:
    """What `relative_to` gives for I + x against I, with all the digits of a small symmetric x."""
    squares = squares_below(cholesky(np.eye(x.shape[-1]) + x))
    excess = diagonal(x) - squares
    return total(squares), excess + elementwise(log1pmx, excess)


def squares_below(triangle: Array) -> Array:
    """Each row's sum of squares to the left of the diagonal."""
    return squared_norm(select(np.tri(triangle.shape[-1], k=-1, dtype=bool), triangle, 0.0))


def _for_each_matrix(value: Array, matrices: Array) -> Array:
    """A result in the shape that its pullback needs: one factor may serve many matrices."""
    return np.broadcast_to(value, np.broadcast_shapes(shape_of(value), shape_of(matrices)[:-2]))


def _reversed(a: Array) -> Array:
    return with_pullbacks(constant(a)[..., ::-1, ::-1], (a, _reversed))
