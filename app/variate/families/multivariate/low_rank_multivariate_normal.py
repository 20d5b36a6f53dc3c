from collections.abc import Sequence

import numpy as np

from variate.core.constraints import positive, real
from variate.core.declaration import Parameter
from variate.core.multivariate import Stream, Work
from variate.families.bases.gaussian import Gaussian, standard_normals
from variate.families.bases.multivariate import MultivariateFamily, common_size
from variate.families.bases.scale_matrix import cubic_cost, elliptical_work
from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.caching import lazy_property
from variate.numerics.multivariate.elementwise import sqrt
from variate.numerics.multivariate.low_rank import LowRank
from variate.numerics.multivariate.matrices import (
    diagonal_matrix,
    gram,
    gram_less,
    product,
    symmetric_part,
    transposed,
)
from variate.numerics.multivariate.positive_definite import Covariance, PositiveDefinite
from variate.numerics.multivariate.reverse import concatenate
from variate.numerics.multivariate.vectors import expand, length, squared_norm
from variate.runtime.tiles import Shape


class LowRankMultivariateNormal(MultivariateFamily):
    """Normal variables that are correlated through a few common factors.

    The covariance is cov_factor·cov_factorᵀ + diag(cov_diag). Densities and draws never form it.

    >>> print(LowRankMultivariateNormal([0, 0], [[1], [2]], [1, 1]).covariance)
    [[2. 2.]
     [2. 5.]]
    """

    loc: Parameter = Parameter(real, "the mean", example=[0.0, 1.0], event_rank=1)
    cov_factor: Parameter = Parameter(
        real, "a row of loadings for each variable", example=[[1.0], [0.5]], event_rank=2
    )
    cov_diag: Parameter = Parameter(
        positive, "each variable's own variance", example=[0.5, 0.25], event_rank=1
    )
    in_torch = True


class _Dense(Covariance):
    """The covariance W·Wᵀ + D as a whole matrix, which only a divergence needs."""

    def __init__(self, loadings: Array, own: Array) -> None:
        super().__init__(gram(loadings) + diagonal_matrix(own))
        self.loadings, self.own = loadings, own

    def less(self, other: PositiveDefinite) -> Array:
        if not isinstance(other, _Dense) or other.loadings.shape[-1] != self.loadings.shape[-1]:
            return super().less(other)
        return gram_less(self.loadings, other.loadings) + diagonal_matrix(self.own - other.own)


@LowRankMultivariateNormal.implemented_by
class LowRankMultivariateNormalFormulas(Gaussian):
    cov_factor: Array
    cov_diag: Array

    def event_shape(self) -> Shape:
        return (common_size(self.block, "loc", "cov_factor", "cov_diag"),)

    def work(self, operation: str) -> Work:
        size, rank = self.cov_factor.event_shape
        if operation in ("kl_divergence", "covariance"):
            cost, of_parameters, *_ = elliptical_work(operation, size)
            return Work(cost, of_parameters + size**2 * rank // 4, size**2)
        of_parameters = size * rank * (rank // 4 + 20) + cubic_cost(rank)
        return Work((30 + rank) * (size + rank), of_parameters, max(size, rank**2))

    @lazy_property
    def scale(self) -> LowRank:
        return LowRank(self.cov_factor, self.cov_diag)

    def dense(self) -> PositiveDefinite:
        return _Dense(self.cov_factor, self.cov_diag)

    def is_too_stiff_to_form(self) -> bool:
        return any_of(self.scale.is_stiff)

    def root(self) -> Array:
        return concatenate([self.cov_factor, diagonal_matrix(self.scale.roots)])

    def whiten(self, b: Array) -> Array:
        return self.scale.whiten(b)

    def whitened_excess(self, p: Gaussian) -> Array:
        """The difference stays in two parts, since their sum would round the diagonal away."""
        if not isinstance(p, LowRankMultivariateNormalFormulas):
            return super().whitened_excess(p)
        rank = max(x.cov_factor.shape[-1] for x in (p, self))
        theirs, own = (
            concatenate([x.cov_factor, np.zeros(rank - x.cov_factor.shape[-1])]) for x in (p, self)
        )
        common = product(self.whiten(theirs - own), transposed(self.whiten(theirs + own)))
        rest = self.whiten(transposed(self.whiten(diagonal_matrix(p.cov_diag - self.cov_diag))))
        return symmetric_part(common + rest)

    def half_log_det(self) -> Array:
        return self.scale.half_log_det()

    def quadratic(self, x: Array) -> Array:
        return self.scale.quadratic(x)

    def variance(self) -> Array:
        return squared_norm(self.cov_factor) + self.cov_diag

    def stddev(self) -> Array:
        return length(concatenate([self.cov_factor, expand(sqrt(self.cov_diag))]))

    def covariance(self) -> Array:
        return gram(self.cov_factor) + diagonal_matrix(self.cov_diag)

    def from_levels(self, levels: Array) -> Array:
        return self.loc + self.scale.colour(standard_normals(levels))

    def streams(self) -> list[Stream]:
        size, rank = self.cov_factor.event_shape
        return [Stream((), (size,)), Stream((1,), (rank,))]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        own, common = map(standard_normals, uniforms)
        return self.loc + (
            sqrt(self.cov_diag) * own + product(self.cov_factor, expand(common))[..., 0]
        )
