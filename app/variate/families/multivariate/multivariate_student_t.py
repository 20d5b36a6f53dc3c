from collections.abc import Mapping, Sequence
from math import inf, nan
from typing import ClassVar

import numpy as np

from variate.core.constraints import positive, real
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.multivariate import COMMON_OPERATIONS, MOMENTS, Stream, Work, at_finite
from variate.families.bases.elliptical_estimates import student_estimate
from variate.families.bases.gamma_variables import gamma_streams, log_gammas
from variate.families.bases.gaussian import standard_normals
from variate.families.bases.multivariate import MultivariateFamily, common_size
from variate.families.bases.scale_matrix import (
    WithScaleMatrix,
    elliptical_work,
    matrix_parameter,
    tril_parameter,
)
from variate.families.continuous.student_t import StudentTFormulas
from variate.numerics.arithmetic.array import Array, Mask, any_of
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.dual import primal, primitive
from variate.numerics.arithmetic.elementary import exp, log, log1p, sqrt
from variate.numerics.arithmetic.fused import fused
from variate.numerics.arithmetic.stable import log1pmx
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.multivariate.elementwise import elementwise
from variate.numerics.multivariate.positive_definite import Factor, PositiveDefinite
from variate.numerics.multivariate.reverse import concatenate, constant, replace, select
from variate.numerics.multivariate.vectors import expand, largest, running_total
from variate.numerics.special.gamma_differences import digamma_excess, log_gamma_excess
from variate.numerics.special.normal import LOG_SQRT_2PI
from variate.runtime.tiles import Shape

# Beyond these, a squared distance is taken in other units.
_NEAREST, _FARTHEST = 2.0**-900, 2.0**100
_SHRINKAGE, _LEAST_SHRINKAGE = 2.0**-200, 2.0**-1000


class MultivariateStudentT(MultivariateFamily):
    """Correlated variables with power-law tails, whose extremes tend to come together.

    With m = (x - loc)ᵀ·scale_matrix⁻¹·(x - loc), the density is proportional to
    (1 + m/df)^(-(df + d)/2).

    >>> print(MultivariateStudentT(4, [0, 0], [[1, 0.5], [0.5, 4]]).variance)
    [2. 8.]
    """

    df: Parameter = Parameter(
        positive, "the degrees of freedom: fewer make heavier tails", example=5
    )
    loc: Parameter = Parameter(real, "the centre", example=[0.0, 1.0], event_rank=1)
    scale_matrix: Parameter = matrix_parameter("the covariance times (df - 2)/df")
    scale_tril: Parameter = tril_parameter(instead_of="scale_matrix")
    scipy = Equivalent("multivariate_t", loc="loc", shape="scale_matrix", df="df")


@MultivariateStudentT.implemented_by
class MultivariateStudentTFormulas(WithScaleMatrix):
    df: Array
    loc: Array
    operations = (*COMMON_OPERATIONS, *MOMENTS, "mode", "entropy", "fit")
    estimate = staticmethod(student_estimate)
    fixable = ("df", "loc")
    costs: ClassVar[Mapping[str, int]] = {"fit": 50_000_000}
    support_text = "all vectors"

    def event_shape(self) -> Shape:
        common_size(self.block, "loc", self.matrix_name)
        return (self.size,)

    def work(self, operation: str) -> Work:
        return elliptical_work(operation, self.size).plus(Work(100))

    def mean(self) -> Array:
        return replace(self.loc, expand(constant(self.df) <= 1), nan)

    def mode(self) -> Array:
        return self.loc

    def _inflation(self) -> Array:
        """The covariance over the scale matrix."""
        df = constant(self.df)
        return select(df > 2, 1 + 2 / (self.df - 2), np.where(df > 1, inf, nan))

    def variance(self) -> Array:
        return expand(self._inflation()) * self.scale.variances()

    def stddev(self) -> Array:
        return expand(elementwise(sqrt, self._inflation())) * self.scale.stddevs()

    def covariance(self) -> Array:
        # Without a variance, the product of two variables has no mean, not even an infinite one.
        is_undefined = expand(constant(self.df) <= 2, 2) & ~np.eye(self.scale.size, dtype=bool)
        return replace(expand(self._inflation(), 2) * self.scale.matrix(), is_undefined, nan)

    def entropy(self) -> Array:
        return elementwise(standard_entropy, self.df, self.scale.size) + self.scale.half_log_det()

    def log_prob(self, x: Array) -> Array:
        def formula(x: Array) -> Array:
            return log_density(self.df, self.scale, x, self.loc)

        return at_finite(formula, x, constant(self.loc))

    def from_levels(self, levels: Array) -> Array:
        return self.loc + centred_quantiles(self.df, self.scale, levels)

    def streams(self) -> list[Stream]:
        return [Stream((), (self.size,)), *gamma_streams()]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        log_gamma = log_gammas(0.5 * self.df, uniforms[1:])
        return self.loc + centred_draws(self.df, self.scale, uniforms[0], log_gamma)


def log_density(df: Array, scale: PositiveDefinite, x: Array, loc: Array) -> Array:
    """The log density at finite points."""
    distance, shrinkage = scale.quadratic(x - loc), np.float64(1)
    value = constant(distance)
    if any_of(is_extreme := ~(value < _FARTHEST) | (value < _NEAREST) & (constant(df) < 1)):
        shrunk, shrinkage = _shrunk_distance(df, scale, x, loc, is_extreme)
        # The other points keep their own backward pass, and so the last bits of their gradients.
        usual = scale.quadratic(select(expand(is_extreme), 0.0, x - loc))
        distance = select(is_extreme, shrunk, usual)
    decay = elementwise(_scaled_log_decay, df, distance, shrinkage, scale.size)
    return decay + (elementwise(_log_peak, df, scale.size) - scale.half_log_det())


def _shrunk_distance(
    df: Array, scale: PositiveDefinite, x: Array, loc: Array, is_extreme: Mask
) -> tuple[Array, Array]:
    """The squared distance times h⁴, and h. All is scaled by powers of 2, which round nothing.

    h⁴ is about (df + d)/(df + the squared distance). The log density's derivative in the scaled
    distance is then about 1, so the backward pass stays in range too.
    """
    tril = scale.tril()
    units = elementwise(_power_of_two, largest(abs(constant(tril))))
    standard = Factor(tril / expand(units))
    log_gap = largest(elementwise(_log_gap, constant(x), constant(loc), units))
    h = np.where(is_extreme, elementwise(_shrinkage, constant(df), log_gap, scale.size), 1.0)
    for _ in range(4):
        shrinkage = h
        distance = standard.quadratic(elementwise(_scaled_gap, x, loc, units, expand(h)))
        # An ill-conditioned matrix makes the distance longer than any one gap.
        if not any_of(is_far := ~(constant(distance) < inf)):
            break
        h = np.where(is_far, np.maximum(h * _SHRINKAGE, _LEAST_SHRINKAGE), h)
    return distance, shrinkage


def _power_of_two(x: Array) -> Array:
    """The greatest that is at most x."""
    return np.ldexp(0.5, np.frexp(narrow(x))[1])


def _log_gap(x: Array, loc: Array, unit: Array) -> Array:
    return log(abs(x - loc)) - log(unit)


def _shrinkage(df: Array, log_gap: Array, size: Array) -> Array:
    h = exp(0.25 * (log(df + size) - np.maximum(log(df), 2 * log_gap)))
    return _power_of_two(np.maximum(h, _LEAST_SHRINKAGE))


def _scaled_gap(x: Array, loc: Array, unit: Array, h: Array) -> Array:
    return (x - loc) / unit * h * h


def centred_draws(df: Array, scale: PositiveDefinite, uniforms: Array, log_gamma: Array) -> Array:
    """From uniforms for the normals, and the logarithm of a gamma variable of shape df/2."""
    normals = scale.colour(expand(standard_normals(uniforms)))[..., 0]
    return normals * expand(elementwise(_radius, df, log_gamma))


def centred_quantiles(df: Array, scale: PositiveDefinite, levels: Array) -> Array:
    """Rosenblatt's (1952) transform: given k entries, the next is a t of df + k degrees of freedom.

    Each entry t stretches the later ones by √(1 + t²/its df).
    """
    degrees = expand(df) + np.arange(levels.shape[-1], like=levels)
    t = elementwise(_standard_quantile, degrees, levels)
    # The first stretch may be infinite, so it is applied last, and then meets no zero.
    first, first_df = t[..., :1], degrees[..., :1]
    logs = elementwise(_log_stretch, t[..., 1:], degrees[..., 1:])
    stretches = elementwise(exp, running_total(logs) - logs)
    rest = t[..., 1:] * elementwise(sqrt, first_df / degrees[..., 1:]) * stretches
    direction = concatenate([elementwise(_unstretched, first, first_df), rest])
    return scale.colour(expand(direction))[..., 0] * elementwise(_stretch, first, first_df)


def _standard_quantile(df: Array, level: Array) -> Array:
    return StudentTFormulas(df=df, loc=np.float64(0), scale=np.float64(1)).from_levels(level)


def _stretch(t: Array, df: Array) -> Array:
    return sqrt(1 + t * t / df)


def _log_stretch(t: Array, df: Array) -> Array:
    return 0.5 * log1p(t * t / df)


def _unstretched(t: Array, df: Array) -> Array:
    return where(np.isinf(primal(t)), np.sign(primal(t)) * sqrt(df), t / _stretch(t, df))


@fused
def _radius(df: Array, log_gamma: Array) -> Array:
    return sqrt(0.5 * df) * exp(-0.5 * log_gamma)


@fused
def _log_peak(df: Array, size: Array) -> Array:
    return log_gamma_excess(0.5 * df, 0.5 * size) - size * LOG_SQRT_2PI


def standard_entropy(df: Array, size: Array) -> Array:
    # (df + d)/2·(ψ((df + d)/2) - ψ(df/2)), written as its limit d/2 plus terms that tend to 0.
    ratio, excess = size / df, digamma_excess(0.5 * df, 0.5 * size)
    remainder = df * log1pmx(ratio) + size * log1p(ratio) + (df + size) * excess
    return 0.5 * (size + remainder) - _log_peak(df, size)


def _log_decay_derivative(_: Array, df: Array, distance: Array, size: Array) -> Array:
    odds = distance / df
    share = odds / (1 + odds)
    remainder = patch(log1pmx(-share), odds > 1, lambda x, odds: x - log1p(odds), share, odds)
    return 0.5 * (remainder + size * share / df)


@primitive(
    _log_decay_derivative,
    lambda y, df, m, size: -0.5 * (df + size) / (df + m),
    lambda y, df, m, size: y / (df + size),
)
def _log_decay(df: Array, distance: Array, size: Array) -> Array:
    return -0.5 * (df + size) * log1p(distance / df)


@fused
def _scaled_log_decay(df: Array, distance: Array, h: Array, size: Array) -> Array:
    return _log_decay(df, distance / h / h / h / h, size)
