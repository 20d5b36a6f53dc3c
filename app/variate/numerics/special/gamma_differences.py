"""Differences of log Γ and of ψ between x and x + h, which would cancel if they were subtracted.

x is positive. Every function is differentiable.
"""

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.dual import ONE, Dual, primitive
from variate.numerics.arithmetic.elementary import log, log1p
from variate.numerics.arithmetic.fused import fused
from variate.numerics.arithmetic.stable import log1pmx
from variate.numerics.special.gamma import (
    digamma,
    digamma_less_log,
    trigamma,
    trigamma_less_reciprocal,
)
from variate.numerics.special.stirling import (
    STIRLING_FROM,
    stirling_derivative,
    stirling_difference,
    stirling_remainder,
)

# Stirling remainders at arguments this far apart can be subtracted without harmful cancellation.
_MIN_SEPARATION = 0.25


@primitive(lambda y, x, h: digamma_difference(x, h), lambda y, x, h: digamma(x + h))
@fused
def log_gamma_difference(x: Array, h: Array) -> Array:
    """log Γ(x + h) - log Γ(x) for h > -x, accurate however small h is relative to x."""

    def large(x: Array, h: Array) -> Array:
        leading = (x - 0.5) * log1p(h / x) + h * (log(x + h) - 1)
        return leading + stirling_difference(x, h, 0)

    def small(x: Array, h: Array) -> Array:
        growth = 0.0
        for k in range(1, STIRLING_FROM):
            growth = growth + h / (x + k) * (1 + growth)
        return large(x + STIRLING_FROM, h) - log1p(growth) - log1p(h / x)

    def rising(x: Array, h: Array) -> Array:
        return branch(x >= STIRLING_FROM, large, small, x, h)

    return branch(h >= 0, rising, lambda x, h: -rising(x + h, -h), x, h)


@primitive(
    lambda y, x, h: _digamma_difference(Dual(x, {"x": ONE}), h).tangents["x"],
    lambda y, x, h: trigamma(x + h),
)
def digamma_difference(x: Array, h: Array) -> Array:
    """ψ(x + h) - ψ(x) for h > -x, accurate however small h is relative to x."""
    return _digamma_difference(x, h)


@fused
def _digamma_difference(x: Array, h: Array) -> Array:
    def large(x: Array, h: Array) -> Array:
        return log1p(h / x) + 0.5 * h / (x + h) / x + stirling_difference(x, h, 1)

    def small(x: Array, h: Array) -> Array:
        return large(x + STIRLING_FROM, h) + sum(
            h / (x + k + h) / (x + k) for k in range(STIRLING_FROM)
        )

    def rising(x: Array, h: Array) -> Array:
        return branch(x >= STIRLING_FROM, large, small, x, h)

    return branch(h >= 0, rising, lambda x, h: -rising(x + h, -h), x, h)


@primitive(
    lambda y, x, h: log1pmx(h / x) + digamma_excess(x, h),
    lambda y, x, h: log1p(h / x) + digamma_less_log(x + h),
)
def log_gamma_excess(x: Array, h: Array) -> Array:
    """log Γ(x + h) - log Γ(x) - h·log x for h > 0, to a few ulps of h. It tends to 0 as x grows."""

    def by_remainders(x: Array, h: Array, difference: Array) -> Array:
        return (x + (h - 0.5)) * log1p(h / x) - h + difference

    def close(x: Array, h: Array) -> Array:
        return branch(
            x >= STIRLING_FROM,
            lambda x, h: by_remainders(x, h, stirling_difference(x, h, 0)),
            lambda x, h: log_gamma_difference(x, h) - h * log(x),
            x,
            h,
        )

    def apart(x: Array, h: Array) -> Array:
        return by_remainders(x, h, stirling_remainder(x + h) - stirling_remainder(x))

    return branch(h < _MIN_SEPARATION, close, apart, x, h)


@primitive(
    lambda y, x, h: _digamma_excess(Dual(x, {"x": ONE}), h).tangents["x"],
    lambda y, x, h: trigamma_less_reciprocal(x + h),
)
@fused
def digamma_excess(x: Array, h: Array) -> Array:
    """`digamma_less_log` at x + h minus that at x, accurate for any h > 0."""

    def apart(x: Array, h: Array) -> Array:
        return 0.5 * h / (x + h) / x + (stirling_derivative(x + h) - stirling_derivative(x))

    return branch(h < _MIN_SEPARATION, _digamma_excess, apart, x, h)


def _digamma_excess(x: Array, h: Array) -> Array:
    return branch(
        x >= STIRLING_FROM,
        lambda x, h: 0.5 * h / (x + h) / x + stirling_difference(x, h, 1),
        lambda x, h: _digamma_difference(x, h) - log1p(h / x),
        x,
        h,
    )
