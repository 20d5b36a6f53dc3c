import math
from collections.abc import Sequence
from math import nan

import numpy as np

from variate.core.constraints import non_negative_integer, positive
from variate.core.declaration import Parameter
from variate.core.multivariate import COMMON_OPERATIONS, Multivariate, Stream, within_support
from variate.core.support import Bounds
from variate.families.bases.gamma_variables import gamma_streams, log_gammas
from variate.families.bases.gaussian import standard_normals
from variate.families.bases.multivariate import MultivariateFamily
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.elementary import LOG_2
from variate.numerics.caching import lazy_property
from variate.numerics.multivariate import linalg
from variate.numerics.multivariate.elementwise import elementwise, exp, log, sqrt
from variate.numerics.multivariate.matrices import FLOAT32_TOLERANCE, diagonal, from_triangle
from variate.numerics.multivariate.reverse import concatenate, constant
from variate.numerics.multivariate.rowwise import rowwise
from variate.numerics.multivariate.vectors import expand, inner, squared_norm, total
from variate.numerics.special.gamma_differences import log_gamma_difference
from variate.runtime.errors import InvalidInput
from variate.runtime.tensors import Dense
from variate.runtime.tiles import Shape

# No input has to be as large as the matrix, so a slip in one number could take all the memory.
_LARGEST = 4096


class LKJCholesky(MultivariateFamily):
    """The Cholesky factor of a random correlation matrix.

    The matrix has a density proportional to its determinant to the power concentration - 1
    (Lewandowski, Kurowicka and Joe, 2009). The density here is that of its factor.

    >>> print(LKJCholesky(2, 1).prob([[1, 0], [0.6, 0.8]]).round(9))
    0.5
    """

    dim: Parameter = Parameter(
        non_negative_integer, "the size of the matrix: one number, from 1 to 4096", example=3
    )
    concentration: Parameter = Parameter(
        positive, "1 is uniform, and more pulls toward the identity", example=2
    )
    in_torch = True


@LKJCholesky.implemented_by
class LKJCholeskyFormulas(Multivariate):
    dim: Array
    concentration: Array
    operations = (*COMMON_OPERATIONS, "mode")
    event_rank = 2
    bounds = Bounds(-1, 1)
    support_text = "the lower triangles with a positive diagonal, whose rows have length 1"
    temporaries = {"log_prob": 6}  # noqa: RUF012

    def event_shape(self) -> Shape:
        is_one = isinstance(self.dim, Dense) and not self.dim.shape
        if (
            not is_one
            or not (size := float(self.dim.values)).is_integer()
            or not 1 <= size <= _LARGEST
        ):
            raise InvalidInput(
                ("dim",), f"must be one whole number from 1 to {_LARGEST}, for the whole batch"
            )
        return int(size), int(size)

    def free_entries(self) -> Mask:
        return np.tri(self.event_shape()[0], k=-1, dtype=bool)

    @property
    def _rows(self) -> Array:
        """The number of each row after the first."""
        return np.arange(1, self.dim)

    @property
    def _shapes(self) -> Array:
        """In row i, the square of the diagonal entry is a beta variable of this shape and i/2."""
        return expand(self.concentration) + 0.5 * (self.dim - 1 - self._rows)

    def mode(self) -> Array:
        has_peak = (constant(self.concentration) > 1) | (self.dim == 1)
        return np.where(expand(has_peak, 2), np.eye(int(self.dim)), nan)

    def log_prob(self, x: Array) -> Array:
        def formula(x: Array) -> Array:
            powers = 2 * (expand(self.concentration) - 1) + (self.dim - 1 - self._rows)
            return inner(powers, log(diagonal(x)[..., 1:])) + self._log_normaliser

        point, places = constant(x), np.arange(self.dim)
        squares = _squares_if_lower(point, expand(places), places)
        inside = _count_bad_rows(squares, linalg.diagonal(point)) == 0
        return within_support(formula, x, inside, np.eye(int(self.dim)), rank=2)

    @lazy_property
    def _log_normaliser(self) -> Array:
        halves = 0.5 * self._rows
        found = total(
            elementwise(log_gamma_difference, self._shapes, halves, name=log_gamma_difference)
        )
        return found - math.log(math.pi) * np.sum(halves)

    def from_levels(self, levels: Array) -> Array:
        below = levels[(..., *np.tril_indices(int(self.dim), -1))]
        return self.sample([below, linalg.diagonal(levels)[..., 1:]])

    def streams(self) -> list[Stream]:
        size, _ = self.event_shape()
        return [Stream((), (size * (size - 1) // 2,)), *gamma_streams((size - 1,))]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        """The onion method. Each row is normals and one chi variable, scaled to length 1."""
        chis = exp(0.5 * (log_gammas(self._shapes, uniforms[1:]) + LOG_2))
        rows = from_triangle(standard_normals(uniforms[0]), concatenate([np.ones(1), chis]))
        return rows / expand(sqrt(squared_norm(rows)))


@rowwise(np.sum)
def _squares_if_lower(x: Array, row: Array, column: Array) -> Array:
    return np.where((column > row) & (x != 0), nan, x * x)


@rowwise(np.sum)
def _count_bad_rows(squares: Array, on_diagonal: Array) -> Array:
    return ~((abs(squares - 1) <= 2 * FLOAT32_TOLERANCE) & (on_diagonal > 0))
