"""The sizes of a copula's normal or t scores from the logarithms of their tails, and back."""

import numpy as np

from variate.families.continuous.student_t import StudentTFormulas
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.elementary import exp, expm1, log, sqrt
from variate.numerics.arithmetic.fused import fused
from variate.numerics.multivariate.elementwise import elementwise
from variate.numerics.multivariate.reverse import constant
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
