from collections.abc import Sequence

from variate.core.constraints import real
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.multivariate import Stream, Work
from variate.families.bases.elliptical_estimates import normal_estimate
from variate.families.bases.gaussian import Gaussian, standard_normals
from variate.families.bases.multivariate import MultivariateFamily, common_size
from variate.families.bases.scale_matrix import (
    WithScaleMatrix,
    elliptical_work,
    matrix_parameter,
    tril_parameter,
)
from variate.numerics.arithmetic.array import Array
from variate.numerics.multivariate.positive_definite import PositiveDefinite
from variate.numerics.multivariate.vectors import expand
from variate.runtime.tiles import Shape


class MultivariateNormal(MultivariateFamily):
    """Correlated normal variables.

    The density is exp(-(x - loc)ᵀ·Σ⁻¹·(x - loc)/2) / √det(2πΣ), where Σ is the covariance.

    >>> pair = MultivariateNormal([0, 0], [[1, 0.5], [0.5, 4]])
    >>> print(pair.log_prob([1, 2]).round(4), pair.stddev)
    -3.2988 [1. 2.]
    """

    loc: Parameter = Parameter(real, "the mean", example=[0.0, 1.0], event_rank=1)
    covariance_matrix: Parameter = matrix_parameter("the covariance")
    precision_matrix: Parameter = matrix_parameter(
        "the inverse of the covariance", instead_of="covariance_matrix"
    )
    scale_tril: Parameter = tril_parameter(instead_of="covariance_matrix")
    scipy = Equivalent("multivariate_normal", mean="loc", cov="covariance_matrix")
    in_torch = True


@MultivariateNormal.implemented_by
class MultivariateNormalFormulas(WithScaleMatrix, Gaussian):
    operations = (*Gaussian.operations, "fit")
    estimate = staticmethod(normal_estimate)
    fixable = ("loc",)

    def event_shape(self) -> Shape:
        common_size(self.block, "loc", self.matrix_name)
        return (self.size,)

    def work(self, operation: str) -> Work:
        return elliptical_work(operation, self.size)

    def dense(self) -> PositiveDefinite:
        return self.scale

    def half_log_det(self) -> Array:
        return self.scale.half_log_det()

    def quadratic(self, x: Array) -> Array:
        return self.scale.quadratic(x)

    def variance(self) -> Array:
        return self.scale.variances()

    def stddev(self) -> Array:
        return self.scale.stddevs()

    def covariance(self) -> Array:
        return self.scale.matrix()

    def from_levels(self, levels: Array) -> Array:
        return self.sample([levels])

    def streams(self) -> list[Stream]:
        return [Stream((), (self.size,))]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return self.loc + self.scale.colour(expand(standard_normals(uniforms[0])))[..., 0]
