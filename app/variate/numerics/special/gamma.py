"""The logarithm of the gamma function, its slopes, and the forms that hold at huge arguments.

Arguments are positive unless a function says otherwise. Every function is differentiable.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import ONE, Dual, primitive
from variate.numerics.arithmetic.elementary import log, log1p, log_ratio
from variate.numerics.arithmetic.fused import fused
from variate.numerics.arithmetic.stable import log1pmx, polynomial
from variate.numerics.special.normal import LOG_SQRT_2PI

# From here on Stirling's series, with the Bernoulli numbers B₂ to B₁₈, is exact in doubles.
_LARGE = 10
_BERNOULLI = (1/6, -1/30, 1/42, -1/30, 5/66, -691/2730, 7/6, -3617/510, 43867/798)  # fmt: skip
# The series and its first three derivatives, each in powers of 1/x² after its leading power.
_STIRLING = [
    [(-1) ** order * b * math.factorial(2 * k + order) / math.factorial(2 * k + 2)
     for k, b in enumerate(_BERNOULLI)]
    for order in range(4)
]  # fmt: skip

# Numerators and denominators in 1/x: minimax fits for x ≥ 1 to x times Stirling's remainder, and
# to -x² times its slope. Their relative errors are 8e-17 and 5e-16.
_REMAINDER = (
    (1 / 12, 0.4383649445066454, 1.2809092126493098, 2.134863487306747, 2.1919229779237246,
     1.2677072187579894, 0.3546396805525445, 0.019024725290519805, -4.0193122071874886e-05),
    (1.0, 5.2603793340797935, 15.404243885115022, 25.79370782620333, 26.80702669564169,
     16.02217860006066, 5.009671459646906, 0.5543687951319776, 0.01055981005451197),
)  # fmt: skip
_DERIVATIVE = (
    (1 / 12, 0.48637736705961965, 1.5971714430799508, 3.049372470822214, 3.6609587129261483,
     2.5509577034830775, 0.8848215813349565, 0.05828008369605731, -8.921764934943868e-05),
    (1.0, 5.836528404715771, 19.266057316886453, 37.17612249585025, 45.810491029017385,
     34.05117954946659, 14.331405352893814, 2.626756599463143, 0.11743995797938571),
)  # fmt: skip

# Up to this shape a, rounding x/a costs a density or a tail less than 2e-13.
MODERATE_SHAPE = 500

# SciPy's digamma overflows near 0, and does not flag it.
_TINY = 1e-300

# Remainders at arguments this far apart can simply be subtracted.
_APART = 0.25

_NEAR_ONE = 0.2
_LOG_GAMMA_1P = [-np.euler_gamma, *((-1) ** k * special.zeta(k) / k for k in range(2, 24))]


@primitive(lambda y, x: digamma(x))
@fused
def log_gamma(x: Array) -> Array:
    """log Γ(x). Beside its zeros at 1 and 2 the error is absolute, a few times 1e-16."""
    result = (x - 0.5) * log(x) + (LOG_SQRT_2PI - x) + stirling_remainder(x)
    return where((x == 1) | (x == 2), 0.0, where(x == np.inf, np.inf, result))


@primitive(lambda y, x: trigamma(x))
def digamma(x: Array) -> Array:
    """ψ(x), the slope of log Γ."""
    return patch(special.psi(x), x < _TINY, lambda x: -1 / x, x)


@fused
def trigamma(x: Array) -> Array:
    """ψ′(x)."""
    far = x + _LARGE
    total = (1 + 0.5 / far) / far + _stirling_series(far, 2)
    for k in reversed(range(_LARGE)):
        inverse = 1 / (x + k)
        total = total + inverse * inverse
    return total


@primitive(lambda y, x: digamma(1 + x))
def log_gamma_1p(x: Array) -> Array:
    """log Γ(1 + x) for x > -1, with all its digits near 0."""
    return branch(
        abs(x) < _NEAR_ONE,
        lambda x: x * polynomial(x, _LOG_GAMMA_1P),
        lambda x: log_gamma(1 + x),
        x,
    )


@primitive(lambda y, x: stirling_derivative(x))
@fused
def stirling_remainder(x: Array) -> Array:
    """log Γ(x) less (x - ½)·log x - x + log √(2π): about 1/(12x)."""
    small = x < 1
    u = 1 / (x + small)
    rest = u * polynomial(u, _REMAINDER[0]) / polynomial(u, _REMAINDER[1])
    return patch(rest, small, lambda rest, x: rest + ((x + 0.5) * log(1 + 1 / x) - 1), rest, x)


@fused
def stirling_derivative(x: Array) -> Array:
    """The slope of `stirling_remainder`, ψ(x) - log x + 1/(2x): about -1/(12x²)."""

    def one_down(rest: Array, x: Array) -> Array:
        return rest + (log(1 + 1 / x) - 0.5 / x - 0.5 / (x + 1))

    small = x < 1
    u = 1 / (x + small)
    rest = -u * u * polynomial(u, _DERIVATIVE[0]) / polynomial(u, _DERIVATIVE[1])
    return patch(rest, small, one_down, rest, x)


@primitive(lambda y, k, m: log_ratio(k, m), lambda y, k, m: where(k == 0, 1.0, (m - k) / m))
def deviance(k: Array, m: Array) -> Array:
    """k·log(k/m) + m - k for k, m ≥ 0, with all its digits when the two are close.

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
    """The deviance of constants, as an exponent needs it: near 0 its error is absolute."""

    def by_ratio(a: Array, x: Array) -> Array:
        ratio = x / a
        return a * (ratio - 1 - log(ratio))

    return branch(a < MODERATE_SHAPE, by_ratio, deviance, a, x)


@primitive(lambda y, a, x: log_less_digamma(x, a), lambda y, a, x: (a - x) / x)
def log_gamma_kernel(a: Array, x: Array) -> Array:
    """log(x^a·e^-x / Γ(a)): the log density of log X for a standard gamma variable X."""
    return 0.5 * log(a) - LOG_SQRT_2PI - stirling_remainder(a) - quick_deviance(a, x)


def log_less_digamma(x: Array, a: Array) -> Array:
    """log x - ψ(a), which keeps its digits when x is close to a large a."""
    return branch(a < MODERATE_SHAPE, lambda x, a: log(x / a), log_ratio, x, a) - digamma_less_log(
        a
    )


@primitive(lambda y, x, h: digamma_difference(x, h), lambda y, x, h: digamma(x + h))
@fused
def log_gamma_difference(x: Array, h: Array) -> Array:
    """log Γ(x + h) - log Γ(x) for h > -x, with all its digits however small h is beside x."""

    def large(x: Array, h: Array) -> Array:
        leading = (x - 0.5) * log1p(h / x) + h * (log(x + h) - 1)
        return leading + _stirling_difference(x, h, 0)

    def small(x: Array, h: Array) -> Array:
        growth = 0.0
        for k in range(1, _LARGE):
            growth = growth + h / (x + k) * (1 + growth)
        return large(x + _LARGE, h) - log1p(growth) - log1p(h / x)

    def rising(x: Array, h: Array) -> Array:
        return branch(x >= _LARGE, large, small, x, h)

    return branch(h >= 0, rising, lambda x, h: -rising(x + h, -h), x, h)


@primitive(
    lambda y, x, h: _digamma_difference(Dual(x, {"x": ONE}), h).tangents["x"],
    lambda y, x, h: trigamma(x + h),
)
def digamma_difference(x: Array, h: Array) -> Array:
    """ψ(x + h) - ψ(x) for h > -x, with all its digits however small h is beside x."""
    return _digamma_difference(x, h)


@fused
def _digamma_difference(x: Array, h: Array) -> Array:
    def large(x: Array, h: Array) -> Array:
        return log1p(h / x) + 0.5 * h / (x + h) / x + _stirling_difference(x, h, 1)

    def small(x: Array, h: Array) -> Array:
        return large(x + _LARGE, h) + sum(h / (x + k + h) / (x + k) for k in range(_LARGE))

    def rising(x: Array, h: Array) -> Array:
        return branch(x >= _LARGE, large, small, x, h)

    return branch(h >= 0, rising, lambda x, h: -rising(x + h, -h), x, h)


@primitive(
    lambda y, x, h: log1pmx(h / x) + digamma_excess(x, h),
    lambda y, x, h: log1p(h / x) + digamma_less_log(x + h),
)
def log_gamma_excess(x: Array, h: Array) -> Array:
    """log Γ(x + h) - log Γ(x) - h·log x for h > 0, which fades as x grows, to a few ulps of h."""

    def by_remainders(x: Array, h: Array, difference: Array) -> Array:
        return (x + (h - 0.5)) * log1p(h / x) - h + difference

    def close(x: Array, h: Array) -> Array:
        return branch(
            x >= _LARGE,
            lambda x, h: by_remainders(x, h, _stirling_difference(x, h, 0)),
            lambda x, h: log_gamma_difference(x, h) - h * log(x),
            x,
            h,
        )

    def apart(x: Array, h: Array) -> Array:
        return by_remainders(x, h, stirling_remainder(x + h) - stirling_remainder(x))

    return branch(h < _APART, close, apart, x, h)


@primitive(lambda y, x: trigamma_less_reciprocal(x))
def digamma_less_log(x: Array) -> Array:
    """ψ(x) - log x: about -1/(2x)."""
    return stirling_derivative(x) - 0.5 / x


@primitive(
    lambda y, x, h: _digamma_excess(Dual(x, {"x": ONE}), h).tangents["x"],
    lambda y, x, h: trigamma_less_reciprocal(x + h),
)
@fused
def digamma_excess(x: Array, h: Array) -> Array:
    """`digamma_less_log` at x + h less that at x, with all its digits for any h > 0."""

    def apart(x: Array, h: Array) -> Array:
        return 0.5 * h / (x + h) / x + (stirling_derivative(x + h) - stirling_derivative(x))

    return branch(h < _APART, _digamma_excess, apart, x, h)


def _digamma_excess(x: Array, h: Array) -> Array:
    return branch(
        x >= _LARGE,
        lambda x, h: 0.5 * h / (x + h) / x + _stirling_difference(x, h, 1),
        lambda x, h: _digamma_difference(x, h) - log1p(h / x),
        x,
        h,
    )


def trigamma_less_reciprocal(x: Array) -> Array:
    """ψ′(x) - 1/x: about 1/(2x²)."""
    return branch(
        x >= _LARGE,
        lambda x: 0.5 / x / x + _stirling_series(x, 2),
        lambda x: trigamma(x) - 1 / x,
        x,
    )


def trigamma_excess_derivative(x: Array) -> Array:
    """The slope of `trigamma_less_reciprocal`: about -1/x³."""
    far = x + _LARGE
    total = _stirling_series(far, 3) - 1 / (far * far * far)
    for y in (x + k for k in reversed(range(_LARGE))):
        total = total - (3 + 2 / y) / (y * (y + 1)) / (y * (y + 1))
    return total


def _stirling_series(x: Array, order: int) -> Array:
    inverse = 1 / x
    total = polynomial(inverse * inverse, _STIRLING[order])
    for _ in range(order + 1):
        total = total * inverse
    return total


def _stirling_difference(x: Array, h: Array, order: int) -> Array:
    """The series of order 0 or 1 at x + h, less that at x."""
    u, v = 1 / x, 1 / (x + h)
    step = -h * v * u
    at_v, divided = _with_divided_difference(u * u, v * v, _STIRLING[order])
    if order == 0:
        return step * (at_v + u * (u + v) * divided)
    return step * (u + v) * (at_v + u * u * divided)


def _with_divided_difference(
    u: Array, v: Array, coefficients: Sequence[float]
) -> tuple[Array, Array]:
    """A polynomial p at v, and (p(v) - p(u)) / (v - u)."""
    at_v = divided = 0.0
    for coefficient in reversed(coefficients):
        divided = divided * u + at_v
        at_v = at_v * v + coefficient
    return at_v, divided
