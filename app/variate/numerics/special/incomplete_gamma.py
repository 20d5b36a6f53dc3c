"""The tails of the standard gamma distribution: the regularised incomplete gamma functions.

Four expansions of fixed length cover every shape a > 0 and point x > 0, so the cost is bounded.
Each gives the logarithm of one tail, accurately enough for the other to follow from it. Derivatives
in the shape come from running the same expansions on a dual number. The kernel is x^a·e^-x / Γ(a).
"""

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import special

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import (
    ONE,
    Dual,
    primal,
    primitive,
    tangents,
    with_partials,
    with_value,
)
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1mexp, log1p, side, sqrt
from variate.numerics.arithmetic.fused import fused, subroutine
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.special.gamma import log_gamma_1p
from variate.numerics.special.gamma_kernel import log_gamma_kernel, quick_deviance
from variate.numerics.special.normal import SQRT_2PI

_LARGE_SHAPE = 12
# The range of x/a in which Temme's variable η is within ±1.
_MIN_TEMME_RATIO, _MAX_TEMME_RATIO = 0.31, 2.35
_TEMME_TERMS = 26
_ALTERNATING_TERMS = 28
# Below this x a short series is enough, and above it a short continued fraction.
_CROSSOVER_X = 6
_SHORT_SERIES, _LONG_SERIES = 32, 50
_SHORT_FRACTION, _LONG_FRACTION = 20, 44
# The logarithm of a tail so near 1 that 1 - tail would lose more than five bits.
_LOG_TAIL_NEAR_ONE = -1 / 32

_erfcx = primitive(lambda y, x: 2 * (x * y - 1 / math.sqrt(math.pi)))(special.erfcx)


class Tail(NamedTuple):
    """The logarithm of one tail, and its derivative in log x: positive for the lower tail."""

    log: Array
    elasticity: Array

    @property
    def is_upper(self) -> Mask:
        return np.less(self.elasticity, 0)


def gamma_cdf(a: Array, x: Array) -> Array:
    """P(a, x).

    >>> print(gamma_cdf(2.0, 3.0).round(6), gamma_log_sf(2.0, 999.0).round(4))
    0.800852 -992.0922
    """
    tail = direct_tail(a, x)
    return _probability(tail.log, tail.is_upper)


def gamma_sf(a: Array, x: Array) -> Array:
    """Q(a, x) = 1 - P(a, x)."""
    tail = direct_tail(a, x)
    return _probability(tail.log, ~tail.is_upper)


def gamma_log_cdf(a: Array, x: Array) -> Array:
    tail = direct_tail(a, x)
    return patch(tail.log, tail.is_upper, log1mexp, tail.log)


def gamma_log_sf(a: Array, x: Array) -> Array:
    tail = direct_tail(a, x)
    return patch(tail.log, ~tail.is_upper, log1mexp, tail.log)


def direct_tail(a: Array, x: Array) -> Tail:
    """Whichever tail is computed directly at x. Its logarithm is differentiable in `a` and `x`."""
    shape, point = primal(a), primal(x)
    shape = Dual(shape, {"a": ONE}) if tangents(a) else shape
    value, elasticity = _any_shape(shape, point)
    partials = (a, lambda: value.tangents["a"]), (x, lambda: elasticity / point)
    return Tail(with_partials(primal(value), *partials), elasticity)


def log_quantile_derivative(a: Array, x: Array) -> Array:
    """The derivative of log x in `a` at a fixed probability. Both arguments are constants."""
    tail = direct_tail(Dual(a, {"a": ONE}), x)
    return -tail.log.tangents["a"] / tail.elasticity


def _probability(log_tail: Array, other: Mask) -> Array:
    """The tail with this logarithm, or its complement where `other` holds."""
    tail = exp(log_tail)
    probability = where(other, 1 - tail, tail)
    return patch(
        probability, other & (log_tail > _LOG_TAIL_NEAR_ONE), lambda t: -expm1(t), log_tail
    )


@subroutine
def _any_shape(a: Array, x: Array) -> Tail:
    tail: Tail = branch(a < _LARGE_SHAPE, _small_shape, _large_shape, a, x)
    return tail


def _small_shape(a: Array, x: Array) -> Tail:
    def series(a: Array, x: Array) -> Array:
        short, long = partial(_series, _SHORT_SERIES), partial(_series, _LONG_SERIES)
        return branch(x < _CROSSOVER_X, short, long, a, x)

    def lower(a: Array, x: Array) -> Array:
        return branch(a < 1, _alternating_series, series, a, x)

    def upper(a: Array, x: Array) -> Array:
        short, long = partial(_fraction, _SHORT_FRACTION), partial(_fraction, _LONG_FRACTION)
        return branch(x < _CROSSOVER_X, long, short, a, x)

    # The series are cheaper, so they are used until the upper tail is down to a few percent.
    tail: Tail = branch(x < 2.2 + 1.3 * primal(a), lower, upper, a, x)
    return tail


def _large_shape(a: Array, x: Array) -> Tail:
    def far(a: Array, x: Array) -> Array:
        lower, upper = partial(_series, _SHORT_SERIES), partial(_fraction, _SHORT_FRACTION)
        return branch(a > x, lower, upper, a, x)

    ratio = x / primal(a)
    tail: Tail = branch((ratio > _MIN_TEMME_RATIO) & (ratio < _MAX_TEMME_RATIO), _temme, far, a, x)
    return tail


@fused
def _series(terms: int, a: Array, x: Array) -> Tail:
    """P = kernel / a · Σ xⁿ / ((a + 1)···(a + n)) (DLMF 8.7.1), over a common denominator."""
    shape = _as_doubles(a)
    unit = 1 / (primal(shape) + 1)
    z = narrow(x) * unit
    denominator = (shape + terms) * unit
    numerator = z + denominator
    for n in range(terms - 1, 0, -1):
        factor = shape + n
        factor *= unit
        denominator *= factor
        numerator *= z
        numerator += denominator
    elasticity = a * (denominator / numerator)
    return Tail(log_gamma_kernel(a, x) - log(elasticity), primal(elasticity))


@fused
def _alternating_series(a: Array, x: Array) -> Tail:
    """P = x^a / Γ(1 + a) · (1 + a·Σ (-x)ⁿ / (n!·(a + n))), from DLMF 8.7.1.

    Each term of log P vanishes with a, so Q stays accurate for a small shape.
    """
    shape, point, total = _as_doubles(a), narrow(x), 0.0
    for n in range(_ALTERNATING_TERMS, 0, -1):
        total += (-1) ** n / math.factorial(n) / (shape + n)
        total *= point
    total = a * total
    elasticity = primal(a) * exp(-x) / (1 + primal(total))
    return Tail(a * log(x) - log_gamma_1p(a) + log1p(total), elasticity)


@fused
def _fraction(depth: int, a: Array, x: Array) -> Tail:
    """Legendre's continued fraction (DLMF §8.9), evaluated from the bottom up.

    Q = kernel / (x - a + 1 + 1·(a - 1) / (x - a + 3 + 2·(a - 2) / ···)).
    """
    shape, gap, rest = _as_doubles(a), _as_doubles(x - a), 0.0
    for n in range(depth, 0, -1):
        rest += gap
        rest += 2 * n + 1
        rest = (shape - n) / rest
        rest *= n
    total = x - a + 1 + rest
    return Tail(log_gamma_kernel(a, x) - log(total), -primal(total))


def _temme(a: Array, x: Array) -> Tail:
    """Temme's uniform expansion about the normal tail (DLMF §8.12), in η = ±√(2·deviance / a).

    Its correction Σ βₘ·ηᵐ has βₘ = dₘ₊₁ + (m + 2)·βₘ₊₂ / a, where η / (x/a - 1) = Σ dₘ·ηᵐ.
    """
    shape = primal(a)
    sign = side(x - shape)
    half_square = quick_deviance(shape, x) / shape
    half_root = sqrt(half_square)
    eta = math.sqrt(2) * narrow(sign * half_root)
    inverse, root = 1 / _as_doubles(a), sqrt(a)
    total, above = _temme_sums(inverse, eta)
    # The kernel is a·exp(-deviance) / norm.
    norm = SQRT_2PI * root * (1 + above * inverse)
    factor = 0.5 * _erfcx(half_root * root) + sign * total / norm
    elasticity = -sign * (shape / primal(norm)) / primal(factor)
    # The derivative in a was taken at fixed η, which moves x in proportion to a. Subtracting that
    # part gives the derivative at fixed x.
    from_moving_x = with_partials(0.0, (a, lambda: elasticity / shape))
    return Tail(log(factor) - a * half_square - from_moving_x, elasticity)


@fused
def _temme_sums(inverse: Array, eta: Array) -> tuple[Array, Array]:
    """Σ βₘ·ηᵐ, and β₁."""
    total, beta, above = 0 * inverse, 0.0, 0.0
    for m, d in reversed(list(enumerate(_temme_coefficients()[1:]))):
        beta, above = above * inverse, beta
        beta *= m + 2
        beta += d
        total *= eta
        total += beta
    return total, above


def _as_doubles(x: Array) -> Array:
    """Drop the extended range, which the inner terms of a sum do not need."""
    return with_value(x, narrow(primal(x)))


@cache
def _temme_coefficients() -> list[float]:
    # μ = x/a - 1 obeys μ·μ′ = η·(1 + μ), which fixes its series. That of η/μ is the reciprocal.
    mu = [0.0, 1.0]
    for n in range(2, _TEMME_TERMS + 2):
        mu.append(mu[-1] / (n + 1) - math.fsum(mu[k] * mu[n + 1 - k] for k in range(2, n)) / 2)
    d = [1.0]
    for n in range(1, _TEMME_TERMS + 1):
        d.append(-math.fsum(mu[k + 1] * d[n - k] for k in range(1, n + 1)))
    return d
