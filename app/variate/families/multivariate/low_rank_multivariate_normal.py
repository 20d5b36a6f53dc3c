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
from variate.numerics.multivariate.elementwise import log, sqrt
from variate.numerics.multivariate.matrices import (
    cholesky,
    diagonal_matrix,
    gram,
    gram_less,
    product,
    solve,
    transposed,
)
from variate.numerics.multivariate.positive_definite import Covariance, PositiveDefinite
from variate.numerics.multivariate.reverse import constant, replace
from variate.numerics.multivariate.vectors import expand, one_hot, squared_norm, total
from variate.runtime.tiles import Shape

# A variable is stiff if the factors give it this many times its own variance.
_STIFF = 1000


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


class _Woodbury:
    """The covariance W·Wᵀ + D, through matrices with a row for each factor.

    Woodbury's identity cancels in a variable that is nearly all factor. So the stiffest variables,
    at most one for each factor, are set apart, and their covariance given the others is formed.
    """

    def __init__(self, loadings: Array, own: Array) -> None:
        self.loadings, self.own, self.picks = loadings, own, None
        size, rank = loadings.shape[-2:]
        self.is_apart = np.False_
        if any_of(
            is_stiff := (strength := squared_norm(constant(loadings)) / constant(own)) > _STIFF
        ):
            stiffest = np.argsort(-strength, axis=-1)[..., :rank]
            self.picks = np.where(one_hot(stiffest, size) & is_stiff[..., None, :], 1.0, 0.0)
            self.is_apart = np.sum(self.picks, axis=-2) > 0
        self.weights = replace(1 / sqrt(own), self.is_apart, 0.0)
        self.scaled = loadings * expand(self.weights)
        # The precision of the factors, given the variables that are not apart.
        self.capacitance = Covariance(np.eye(rank) + gram(transposed(self.scaled)))

    @lazy_property
    def _of_stiffest(self) -> Covariance:
        """A place that no variable takes has a variance of 1, and so changes nothing."""
        shared = transposed(self.capacitance.whiten(transposed(product(self.picks, self.loadings))))
        own = product(self.picks, expand(self.own))[..., 0] + (1 - total(self.picks))
        return Covariance(gram(shared) + diagonal_matrix(own))

    def half_log_det(self) -> Array:
        own = 0.5 * total(log(replace(self.own, self.is_apart, 1.0)))
        found = own + self.capacitance.half_log_det()
        return found if self.picks is None else found + self._of_stiffest.half_log_det()

    def quadratic(self, x: Array) -> Array:
        """The least of |(x - W·u)/√D|² + |u|² over the factors u: a sum that does not cancel."""
        y = expand(x * self.weights)
        # A minimum has no derivative in its own place, so u may be a constant unless it is reused.
        plain = constant if self.picks is None else lambda node: node
        triangle = plain(self.capacitance.triangle)
        projected = solve(triangle, product(transposed(plain(self.scaled)), plain(y)))
        u = solve(triangle, projected, transpose=True)
        found = squared_norm((y - product(self.scaled, u))[..., 0]) + squared_norm(u[..., 0])
        if self.picks is None:
            return found
        residuals = product(self.picks, expand(x) - product(self.loadings, u))[..., 0]
        return found + self._of_stiffest.quadratic(residuals)


@LowRankMultivariateNormal.implemented_by
class LowRankMultivariateNormalFormulas(Gaussian):
    cov_factor: Array
    cov_diag: Array

    def event_shape(self) -> Shape:
        return (common_size(self.block, "loc", "cov_factor", "cov_diag"),)

    def work(self, operation: str) -> Work:
        size, rank = self.cov_factor.event_shape
        if operation in ("kl_divergence", "covariance"):
            cost, of_parameters, _ = elliptical_work(operation, size)
            return Work(cost, of_parameters + size**2 * rank // 4, size**2)
        of_parameters = size * rank * (rank // 4 + 20) + cubic_cost(rank)
        return Work((30 + rank) * (size + rank), of_parameters, max(size, rank**2))

    @lazy_property
    def _woodbury(self) -> _Woodbury:
        return _Woodbury(self.cov_factor, self.cov_diag)

    def dense(self) -> PositiveDefinite:
        return _Dense(self.cov_factor, self.cov_diag)

    def half_log_det(self) -> Array:
        return self._woodbury.half_log_det()

    def quadratic(self, x: Array) -> Array:
        return self._woodbury.quadratic(x)

    def variance(self) -> Array:
        return squared_norm(self.cov_factor) + self.cov_diag

    def stddev(self) -> Array:
        return sqrt(self.variance())

    def covariance(self) -> Array:
        return gram(self.cov_factor) + diagonal_matrix(self.cov_diag)

    def from_levels(self, levels: Array) -> Array:
        """With V = W/√D and L·Lᵀ = I + Vᵀ·V, a root of the covariance is √D + W·(I + L)⁻¹·Vᵀ."""
        own, normals = sqrt(self.cov_diag), standard_normals(levels)
        scaled, identity = (
            transposed(self.cov_factor / expand(own)),
            np.eye(self.cov_factor.shape[-1]),
        )
        triangle = identity + cholesky(identity + gram(scaled))
        common = solve(triangle, product(scaled, expand(normals)))
        return self.loc + (own * normals + product(self.cov_factor, common)[..., 0])

    def streams(self) -> list[Stream]:
        size, rank = self.cov_factor.event_shape
        return [Stream((), (size,)), Stream((1,), (rank,))]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        own, common = map(standard_normals, uniforms)
        return self.loc + (
            sqrt(self.cov_diag) * own + product(self.cov_factor, expand(common))[..., 0]
        )
