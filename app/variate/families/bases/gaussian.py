"""What the multivariate normal families share, however their covariance is given."""

from abc import abstractmethod
from collections.abc import Sequence
from math import inf
from typing import ClassVar

import numpy as np

from variate.core.multivariate import COMMON_OPERATIONS, MOMENTS, Multivariate, at_finite
from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.fused import fused
from variate.numerics.multivariate.elementwise import elementwise
from variate.numerics.multivariate.matrices import symmetric_part, transposed
from variate.numerics.multivariate.positive_definite import CLOSE, PositiveDefinite, near_identity
from variate.numerics.multivariate.reverse import constant, replace, select
from variate.numerics.multivariate.vectors import difference, expand, squared_norm, total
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

    def is_too_stiff_to_form(self) -> bool:
        """Whether `dense` would round away some of the variances in the block."""
        return False

    def root(self) -> Array:
        """A matrix R with R·Rᵀ = Σ."""
        return self.dense().tril()

    def whiten(self, b: Array) -> Array:
        """K·b, for a matrix K with Kᵀ·K = Σ⁻¹."""
        return self.dense().whiten(b)

    def whitened_excess(self, p: "Gaussian") -> Array:
        """K·(p's covariance less this one)·Kᵀ."""
        excess = p.statistic("covariance") - self.statistic("covariance")
        return symmetric_part(self.whiten(transposed(self.whiten(excess))))

    def mean(self) -> Array:
        return self.loc

    mode = mean

    def entropy(self) -> Array:
        return self.half_log_det() + self.loc.shape[-1] * (LOG_SQRT_2PI + 0.5)

    def log_prob(self, x: Array) -> Array:
        def formula(x: Array) -> Array:
            return log_peak - 0.5 * self.quadratic(difference(x, self.loc))

        def in_halves(x: Array) -> Array:
            found = log_peak - 2 * self.quadratic(0.5 * x - 0.5 * self.loc)
            # Only an overflow makes a NaN of finite numbers.
            return replace(found, np.isnan(constant(found)), -inf)

        log_peak = -x.shape[-1] * LOG_SQRT_2PI - self.half_log_det()
        return at_finite(formula, x, constant(self.loc), in_halves)

    def divergence_kind(self) -> type[Multivariate]:
        return Gaussian

    def divergence(self, q: "Gaussian") -> Array:
        if self.is_too_stiff_to_form() or q.is_too_stiff_to_form():
            shapes = self._shape_term_from_root(q)
        else:
            shapes = _shape_term(*self.dense().relative_to(q.dense()))
        return 0.5 * shapes + 2 * q.quadratic(0.5 * self.loc - 0.5 * q.loc)

    def _shape_term_from_root(self, q: "Gaussian") -> Array:
        trace = total(squared_norm(q.whiten(self.root())))
        found = (trace - self.loc.shape[-1]) + 2 * (q.half_log_det() - self.half_log_det())
        if not any_of(is_close := constant(found) < CLOSE):
            return found
        excess = q.whitened_excess(self)
        is_close = is_close & (total(squared_norm(constant(excess))) < 1)
        near = _shape_term(*near_identity(select(expand(is_close, 2), excess, 0.0)))
        return select(is_close, near, replace(found, constant(found) < 0, 0.0))


def _shape_term(below: Array, log_squares: Array) -> Array:
    """tr M - log det M - d, for the ratio M of two covariances, from its `relative_to`."""
    return below + total(elementwise(expm1mx, log_squares))
