"""The sizes of a copula's normal or t scores from the logarithms of their tails, and back."""

from collections.abc import Sequence

import numpy as np

from variate.families.bases.gamma_variables import log_gammas
from variate.families.continuous.student_t import StudentTFormulas
from variate.families.multivariate.multivariate_student_t import centred_draws, centred_quantiles
from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.elementary import exp, expm1, log, sqrt
from variate.numerics.arithmetic.fused import fused
from variate.numerics.multivariate.elementwise import elementwise
from variate.numerics.multivariate.positive_definite import PositiveDefinite
from variate.numerics.multivariate.reverse import concatenate, constant, with_gradient_of
from variate.numerics.multivariate.vectors import expand
from variate.numerics.special.gamma_differences import log_gamma_excess
from variate.numerics.special.normal import LOG_SQRT_2PI, normal_cdf, normal_quantile_from_log

# Beyond this log(z/√df), a t's tail is a power of z to double precision.
_POWER_LAW = 40.0
_LEAST_LOG_TAIL = -690.0
# The first guess is close, and above the root of a concave function, so no step overshoots.
_NEWTON_STEPS = 6


def normal_scores(log_tails: Array) -> Array:
    return -elementwise(normal_quantile_from_log, log_tails)


def student_scores(df: Array, log_tails: Array) -> tuple[Array, Array]:
    """z and a constant excess, where the score is z·exp(excess): it may be far beyond a double."""
    reach = elementwise(_log_reach, constant(df), constant(log_tails))
    excess = np.maximum(reach - _POWER_LAW, 0.0)
    return elementwise(_student_score, df, log_tails, excess), excess


def drawn_scores(
    df: Array, scale: PositiveDefinite, uniforms: Sequence[Array]
) -> tuple[Array, Array]:
    """Random t scores, and a factor for their tails.

    At a small df, scores overflow though their tails are moderate. So far out a tail is a power of
    its score, so such scores are scaled down together, and the factor makes up for it.
    """
    log_gamma, factor = log_gammas(0.5 * df, uniforms[1:]), 1.0
    limited = np.maximum(constant(log_gamma), -2 * _POWER_LAW)
    if any_of((shortfall := constant(log_gamma) - limited) < 0):
        log_gamma = with_gradient_of(log_gamma, limited)
        factor = expand(elementwise(exp, df * (0.5 * shortfall)))
    return centred_draws(df, scale, uniforms[0], log_gamma), factor


def scores_at_levels(df: Array, scale: PositiveDefinite, levels: Array) -> tuple[Array, Array]:
    """As `drawn_scores`, by quantiles. Far out, the first level alone sets the scores' size."""
    first, least = levels[..., :1], expand(elementwise(_power_law_tail, constant(df)))
    limited = np.minimum(np.maximum(first, least), 1 - least)
    factor = np.minimum(first, 1 - first) / np.minimum(limited, 1 - limited)
    return centred_quantiles(df, scale, concatenate([limited, levels[..., 1:]])), factor


def tail_of(df: Array, size: Array) -> Array:
    """The probability that a score is above this size. Without a `df`, it is a normal one."""
    return elementwise(_normal_tail, size) if df is None else elementwise(_student_tail, df, size)


def _standard(df: Array) -> StudentTFormulas:
    return StudentTFormulas(df=df, loc=np.float64(0), scale=np.float64(1))


@fused
def _normal_tail(size: Array) -> Array:
    return normal_cdf(-size)


@fused
def _student_tail(df: Array, size: Array) -> Array:
    return _standard(df).at_point("sf", size)


def _log_reach(df: Array, log_tail: Array) -> Array:
    """log(z/√df), if the tail is a power of z."""
    log_factor = log_gamma_excess(0.5 * df, 0.5) - LOG_SQRT_2PI - 0.5 * log(df)
    return (log_factor - log_tail) / df


def _power_law_tail(df: Array) -> Array:
    """The tail beyond which it is a power of z."""
    return exp(df * (_log_reach(df, 0.0) - _POWER_LAW))


def _student_score(df: Array, log_tail: Array, excess: Array) -> Array:
    def by_power(df: Array, log_tail: Array, excess: Array) -> Array:
        return sqrt(df) * exp(_log_reach(df, log_tail) - excess)

    def by_quantile(df: Array, log_tail: Array, _: Array) -> Array:
        return branch(log_tail > _LEAST_LOG_TAIL, _from_tail, _by_newton, df, log_tail)

    return branch(excess > 0, by_power, by_quantile, df, log_tail, excess)


@fused
def _from_tail(df: Array, log_tail: Array) -> Array:
    return _standard(df).at_level("isf", exp(log_tail))


def _by_newton(df: Array, log_tail: Array) -> Array:
    """Newton's method in log z. Once it has converged, its derivatives have too."""
    student, z = _standard(df), sqrt(df * expm1(-2 * log_tail / df))
    for _ in range(_NEWTON_STEPS):
        own = student.at_point("log_sf", z)
        z = z * exp((own - log_tail) * exp(own - student.at_point("log_prob", z)) / z)
    return z
