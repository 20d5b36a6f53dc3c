"""The logarithm of the gamma function, and its derivatives.

Arguments are positive unless a function says otherwise. Every function is differentiable.
"""

import numpy as np
from scipy import special

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import log
from variate.numerics.arithmetic.fused import fused
from variate.numerics.arithmetic.stable import polynomial
from variate.numerics.special.normal import LOG_SQRT_2PI
from variate.numerics.special.stirling import (
    STIRLING_FROM,
    stirling_derivative,
    stirling_remainder,
    stirling_series,
)

# SciPy's digamma overflows near 0 without setting the overflow flag, so below this we use -1/x.
_TINY = 1e-300

# For |x| below this, log Γ(1 + x) is summed as its Taylor series.
_LOG_GAMMA_1P_LIMIT = 0.2
_LOG_GAMMA_1P = [-np.euler_gamma, *((-1) ** k * special.zeta(k) / k for k in range(2, 24))]


@primitive(lambda y, x: digamma(x))
@fused
def log_gamma(x: Array) -> Array:
    """log Γ(x). Near its zeros at 1 and 2 the error is absolute, a few times 1e-16."""
    result = (x - 0.5) * log(x) + (LOG_SQRT_2PI - x) + stirling_remainder(x)
    return where((x == 1) | (x == 2), 0.0, where(x == np.inf, np.inf, result))


@primitive(lambda y, x: trigamma(x))
def digamma(x: Array) -> Array:
    """ψ(x), the derivative of log Γ."""
    return patch(special.psi(x), x < _TINY, lambda x: -1 / x, x)


@fused
def trigamma(x: Array) -> Array:
    """ψ′(x)."""
    far = x + STIRLING_FROM
    total = (1 + 0.5 / far) / far + stirling_series(far, 2)
    for k in reversed(range(STIRLING_FROM)):
        inverse = 1 / (x + k)
        total = total + inverse * inverse
    return total


@primitive(lambda y, x: digamma(1 + x))
def log_gamma_1p(x: Array) -> Array:
    """log Γ(1 + x) for x > -1, without cancellation near 0."""
    return branch(
        abs(x) < _LOG_GAMMA_1P_LIMIT,
        lambda x: x * polynomial(x, _LOG_GAMMA_1P),
        lambda x: log_gamma(1 + x),
        x,
    )


@primitive(lambda y, x: trigamma_less_reciprocal(x))
def digamma_less_log(x: Array) -> Array:
    """ψ(x) - log x: about -1/(2x)."""
    return stirling_derivative(x) - 0.5 / x


def trigamma_less_reciprocal(x: Array) -> Array:
    """ψ′(x) - 1/x: about 1/(2x²)."""
    return branch(
        x >= STIRLING_FROM,
        lambda x: 0.5 / x / x + stirling_series(x, 2),
        lambda x: trigamma(x) - 1 / x,
        x,
    )


def trigamma_excess_derivative(x: Array) -> Array:
    """The derivative of `trigamma_less_reciprocal`: about -1/x³."""
    far = x + STIRLING_FROM
    total = stirling_series(far, 3) - 1 / (far * far * far)
    for y in (x + k for k in reversed(range(STIRLING_FROM))):
        total = total - (3 + 2 / y) / (y * (y + 1)) / (y * (y + 1))
    return total
