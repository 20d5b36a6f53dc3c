import math
from collections.abc import Sequence
from math import inf, nan
from typing import Self

import numpy as np

from variate.core.constraints import positive
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.multivariate import COMMON_OPERATIONS, Stream, Work, within_support
from variate.core.support import Support
from variate.families.bases.gamma_variables import entropy_of_log_gamma, gamma_streams, log_gammas
from variate.families.bases.gaussian import standard_normals
from variate.families.bases.multivariate import MultivariateFamily
from variate.families.bases.scale_matrix import (
    WithScaleMatrix,
    cubic_cost,
    matrix_parameter,
    tril_parameter,
)
from variate.numerics.arithmetic import elementary
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import LOG_2, log_ratio, square
from variate.numerics.arithmetic.fused import fused
from variate.numerics.multivariate import linalg
from variate.numerics.multivariate.elementwise import elementwise, exp, log, sqrt
from variate.numerics.multivariate.matrices import (
    cholesky,
    diagonal,
    from_triangle,
    gram,
    symmetrised,
)
from variate.numerics.multivariate.positive_definite import squares_below
from variate.numerics.multivariate.reverse import constant, replace
from variate.numerics.multivariate.vectors import every, expand, total
from variate.numerics.special.bregman import expm1mx, shape_divergence
from variate.numerics.special.gamma import digamma
from variate.numerics.special.gamma_kernel import deviance, log_gamma_kernel
from variate.runtime.rules import Rule
from variate.runtime.tiles import Shape


class Wishart(MultivariateFamily):
    """A random covariance matrix: the sum of x·xᵀ over `df` independent normal vectors x.

    The density is proportional to det(X)^((df - d - 1)/2)·exp(-tr(Σ⁻¹·X)/2).

    >>> print(Wishart(3, [[1, 0.5], [0.5, 2]]).mean)
    [[3.  1.5]
     [1.5 6. ]]
    """

    df: Parameter = Parameter(positive, "the degrees of freedom, above d - 1", example=5)
    covariance_matrix: Parameter = matrix_parameter("the normal vectors' covariance")
    precision_matrix: Parameter = matrix_parameter(
        "the inverse of the covariance", instead_of="covariance_matrix"
    )
    scale_tril: Parameter = tril_parameter(instead_of="covariance_matrix")
    scipy = Equivalent("wishart", df="df", scale="covariance_matrix")
    in_torch = True


@Wishart.implemented_by
class WishartFormulas(WithScaleMatrix):
    """All follows from Bartlett's decomposition, in which nothing cancels at a large df.

    X is L·A·Aᵀ·Lᵀ for a lower triangle A. Its entries below the diagonal are standard normal, and
    A_ii²/2 is a gamma variable of shape (df - i)/2.
    """

    df: Array
    operations = (
        *COMMON_OPERATIONS,
        "mean",
        "variance",
        "stddev",
        "mode",
        "entropy",
        "kl_divergence",
    )
    event_rank = 2
    support_text = "the symmetric positive definite matrices"

    def event_shape(self) -> Shape:
        return self.size, self.size

    def free_entries(self) -> Mask:
        return np.tri(self.size, dtype=bool)

    def event_rules(self) -> list[Rule]:
        least = self.size - 1
        demand = f"must be greater than {least}, which is one less than the matrix's size"
        return [*super().event_rules(), Rule(("df",), lambda df: ~(df <= least), demand)]

    def work(self, operation: str) -> Work:
        size = self.size
        return Work((8 if operation == "kl_divergence" else 3) * cubic_cost(size), 0, size**2)

    @property
    def _rows(self) -> Array:
        """Half of each row's number."""
        return 0.5 * np.arange(self.scale.size)

    def support(self) -> Support:
        return Support(np.where(np.eye(self.scale.size, dtype=bool), 0.0, -inf), np.float64(inf))

    def mean(self) -> Array:
        return expand(self.df, 2) * self.scale.matrix()

    def variance(self) -> Array:
        matrix, own = self.scale.matrix(), self.scale.variances()
        return expand(self.df, 2) * (matrix * matrix + expand(own) * own[..., None, :])

    def stddev(self) -> Array:
        own = self.scale.stddevs()
        correlation = self.scale.matrix() / expand(own) / own[..., None, :]
        spread = sqrt(expand(self.df, 2) * (1 + correlation * correlation))
        return spread * expand(own) * own[..., None, :]

    def mode(self) -> Array:
        excess = self.df - (self.scale.size + 1)
        return expand(replace(excess, constant(excess) < 0, nan), 2) * self.scale.matrix()

    def entropy(self) -> Array:
        size = self.scale.size
        own = total(
            elementwise(
                _entropy_term, expand(0.5 * self.df) - self._rows, 0.5 * (size + 1) - self._rows
            )
        )
        fixed = size * (size + 1) / 2 * LOG_2 + size * (size - 1) / 4 * (1 + math.log(math.pi))
        return own + fixed + (size + 1) * self.scale.half_log_det()

    def log_prob(self, x: Array) -> Array:
        size, identity = self.scale.size, np.eye(self.scale.size)
        matrix, is_symmetric = symmetrised(constant(x))
        factor = linalg.cholesky(matrix)
        pivots = linalg.diagonal(factor)
        inside = is_symmetric & every((pivots > 0) & (pivots < inf))

        def formula(x: Array) -> Array:
            triangle = cholesky(x, replace(factor, ~expand(inside, 2), identity))
            bartlett = self.scale.whiten(triangle)
            shapes = expand(0.5 * self.df) - self._rows
            rows = elementwise(_row_term, shapes, diagonal(bartlett), self._rows)
            rows = rows - 0.5 * squares_below(bartlett) - (size + 1) * log(diagonal(triangle))
            return total(rows) - size * (size - 1) / 4 * math.log(math.pi)

        return within_support(formula, x, inside, identity, rank=2)

    def divergence(self, q: Self) -> Array:
        below, log_squares = self.scale.relative_to(q.scale)
        halves = expand(0.5 * self.df), expand(0.5 * q.df)
        rows = elementwise(_divergence_term, *halves, log_squares, self._rows)
        return 0.5 * self.df * below + total(rows)

    def from_levels(self, levels: Array) -> Array:
        below = levels[(..., *np.tril_indices(self.scale.size, -1))]
        return self.sample([below, linalg.diagonal(levels)])

    def streams(self) -> list[Stream]:
        return [Stream((), (self.size * (self.size - 1) // 2,)), *gamma_streams((self.size,))]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        logs = log_gammas(expand(0.5 * self.df) - self._rows, uniforms[1:])
        bartlett = from_triangle(standard_normals(uniforms[0]), exp(0.5 * (logs + LOG_2)))
        return gram(self.scale.colour(bartlett))


@fused
def _row_term(shape: Array, root: Array, row: Array) -> Array:
    half_square = 0.5 * square(root)
    return log_gamma_kernel(shape, half_square) + row * elementary.log(half_square)


def _entropy_term(shape: Array, weight: Array) -> Array:
    return entropy_of_log_gamma(shape) + weight * digamma(shape)


def _divergence_term(p: Array, q: Array, log_square: Array, row: Array) -> Array:
    """For half the two df's. Every term is a divergence of its own, and so is never negative."""
    a, b, growth = p - row, q - row, q / p
    shapes = shape_divergence(a, b, primal(q - p)) + deviance(b, a * growth)
    return shapes + deviance(row, row * growth) + q * expm1mx(log_square + log_ratio(p, q))
