"""The gamma density's kernel x^a·e^-x / Γ(a), written with a deviance so that it does not cancel.

This is the saddle-point form of Loader (2000). Every function is differentiable.
"""

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import log, log_ratio
from variate.numerics.arithmetic.stable import log1pmx
from variate.numerics.special.gamma import digamma_less_log
from variate.numerics.special.normal import LOG_SQRT_2PI
from variate.numerics.special.stirling import stirling_remainder

# Up to this shape a, the rounding of x/a changes a density or a tail by less than 2e-13.
MODERATE_SHAPE = 500


@primitive(lambda y, k, m: log_ratio(k, m), lambda y, k, m: where(k == 0, 1.0, (m - k) / m))
def deviance(k: Array, m: Array) -> Array:
    """k·log(k/m) + m - k for k, m ≥ 0, without cancellation when the two are close.

    >>> print(f"{deviance(1e15 + 1000, 1e15):.9e}")
    5.000000000e-10
    """
    result = branch(
        abs(m - k) < 0.4 * k,
        lambda k, m: -k * log1pmx((m - k) / k),
        lambda k, m: k * log(k / m) + (m - k),
        k,
        m,
    )
    return patch(result, k == 0, lambda m: m, m)


def quick_deviance(a: Array, x: Array) -> Array:
    """`deviance` for use in an exponent: faster, but with only a small absolute error near 0."""

    def by_ratio(a: Array, x: Array) -> Array:
        ratio = x / a
        return a * (ratio - 1 - log(ratio))

    return branch(a < MODERATE_SHAPE, by_ratio, deviance, a, x)


@primitive(lambda y, a, x: log_less_digamma(x, a), lambda y, a, x: (a - x) / x)
def log_gamma_kernel(a: Array, x: Array) -> Array:
    """log(x^a·e^-x / Γ(a)): the log density of log X for a standard gamma variable X."""
    return 0.5 * log(a) - LOG_SQRT_2PI - stirling_remainder(a) - quick_deviance(a, x)


def log_less_digamma(x: Array, a: Array) -> Array:
    """log x - ψ(a), without cancellation when x is close to a large a."""
    log_x_over_a = branch(a < MODERATE_SHAPE, lambda x, a: log(x / a), log_ratio, x, a)
    return log_x_over_a - digamma_less_log(a)
