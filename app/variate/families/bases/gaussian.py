"""What the multivariate normal families share, however their covariance is given."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from variate.core.multivariate import COMMON_OPERATIONS, MOMENTS, Multivariate, at_finite
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.fused import fused
from variate.numerics.multivariate.elementwise import elementwise
from variate.numerics.multivariate.positive_definite import PositiveDefinite
from variate.numerics.multivariate.reverse import constant
from variate.numerics.multivariate.vectors import difference, total
from variate.numerics.special.bregman import expm1mx
from variate.numerics.special.normal import LOG_SQRT_2PI, normal_quantile


@fused
def _normal_quantile(u: Array) -> Array:
    return normal_quantile(u)


def standard_normals(uniforms: Array) -> Array:
    return elementwise(_normal_quantile, uniforms)


class Gaussian(Multivariate):
    operations: ClassVar[Sequence[str]] = (
        *COMMON_OPERATIONS,
        *MOMENTS,
        "mode",
        "entropy",
        "kl_divergence",
    )
    support_text = "all vectors"
    loc: Array

    @abstractmethod
    def dense(self) -> PositiveDefinite:
        """The covariance, as a whole matrix."""

    @abstractmethod
    def half_log_det(self) -> Array: ...

    @abstractmethod
    def quadratic(self, x: Array) -> Array:
        """xᵀ·Σ⁻¹·x."""

    def mean(self) -> Array:
        return self.loc

    mode = mean

    def entropy(self) -> Array:
        return self.half_log_det() + self.loc.shape[-1] * (LOG_SQRT_2PI + 0.5)

    def log_prob(self, x: Array) -> Array:
        def formula(x: Array) -> Array:
            return log_peak - 0.5 * self.quadratic(difference(x, self.loc))

        log_peak = -x.shape[-1] * LOG_SQRT_2PI - self.half_log_det()
        return at_finite(formula, x, constant(self.loc))

    def divergence_kind(self) -> type[Multivariate]:
        return Gaussian

    def divergence(self, q: "Gaussian") -> Array:
        below, log_squares = self.dense().relative_to(q.dense())
        shapes = below + total(elementwise(expm1mx, log_squares))
        return 0.5 * (shapes + q.quadratic(self.loc - q.loc))
