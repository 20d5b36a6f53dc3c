"""Quantiles of the standard gamma distribution, including those too small for a double."""

from math import inf
from typing import NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primal, tangents
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p, sqrt, square
from variate.numerics.solvers.roots import implicit, solve
from variate.numerics.special.gamma import log_gamma_1p
from variate.numerics.special.incomplete_gamma import direct_tail
from variate.numerics.special.normal import normal_quantile

# Where log x is below this, P(a, x) equals x^a / Γ(1 + a) to double precision.
POWER_LAW = -40.0
# Above this shape the Cornish-Fisher expansion is accurate to double precision, while a root
# rounded to a double is too coarse to differentiate implicitly.
_NEARLY_NORMAL = 1e10
# The iteration converges with order four, so a step this small is the last one needed.
_STEP_TOLERANCE = 1.5e-4


class Scaled(NamedTuple):
    """The number factor·exp(exponent). A small shape gives gamma variables that would underflow."""

    factor: Array
    exponent: Array

    def value(self) -> Array:
        return self.factor * exp(self.exponent)

    def reciprocal(self) -> Array:
        return exp(-self.exponent) / self.factor

    def log(self) -> Array:
        return log(self.factor) + self.exponent


def rough_log_quantile(a: Array, z: Array) -> Array:
    """About log(x / a) at the normal score z, to start a search from.

    This is Wilson and Hilferty's (1931) cube root, continued by its tangent where it nears 0.
    """
    root = 1 + z / (3 * sqrt(a)) - 1 / (9 * a)
    return 3 * log(np.maximum(root, 0.3)) + 10 * np.minimum(root - 0.3, 0.0)


def gamma_icdf(a: Array, p: Array) -> Scaled:
    """The x with P(a, x) = p.

    >>> print(gamma_icdf(2.0, 0.5).value().round(6), gamma_icdf(1e-3, 0.01).log().round(2))
    1.678347 -4605.75
    """
    return _quantile(a, p, 1 - p, log(p))


def gamma_isf(a: Array, q: Array) -> Scaled:
    """The x with Q(a, x) = q."""
    return _quantile(a, 1 - q, q, log1p(-q))


def _quantile(a: Array, p: Array, q: Array, log_p: Array) -> Scaled:
    def ordinary(a: Array, p: Array, q: Array, log_p: Array, leading: Array) -> Scaled:
        x = branch(a > _NEARLY_NORMAL, _cornish_fisher, _root, a, p, q, log_p, leading)
        return Scaled(x, 0.0)

    leading = (log_p + log_gamma_1p(a)) / a
    quantile: Scaled = branch(
        leading < POWER_LAW,
        lambda *known: Scaled(1.0, known[-1]),
        ordinary,
        a,
        p,
        q,
        log_p,
        leading,
    )
    return quantile


def _cornish_fisher(a: Array, p: Array, q: Array, *_: Array) -> Array:
    z, root = _normal_score(p, q), sqrt(a)
    return a + (z * root + (square(z) - 1) / 3 + z * (square(z) - 7) / (36 * root))


def _root(a: Array, p: Array, q: Array, log_p: Array, leading: Array) -> Array:
    shape, log_q = primal(a), log(primal(q))
    start = _guess(shape, primal(p), primal(q), log_q, primal(leading))
    x = solve(_householder_step, start, 0.0, inf, shape, primal(log_p), log_q)
    if not (tangents(a) or tangents(p)):
        return x
    tail = direct_tail(a, x)
    return implicit(x, tail.log - log(where(tail.is_upper, q, p)), tail.elasticity / x)


def _guess(a: Array, p: Array, q: Array, log_q: Array, leading: Array) -> Array:
    """A starting point: the power law near 0, and beyond it Wilson and Hilferty's (1931) cube."""

    def wilson_hilferty(a: Array, p: Array, q: Array, _: Array) -> Array:
        cube_root = 1 - 1 / (9 * a) + _normal_score(p, q) / (3 * sqrt(a))
        return a * cube_root * square(cube_root)

    def exponential_tail(a: Array, _: Array, __: Array, log_q: Array) -> Array:
        decay = np.maximum(log(a) - log_gamma_1p(a) - log_q, 0.0)
        return decay - (1 - a) * log(1 + decay)

    power_law = exp(leading)
    ratio = power_law / (a + 1)
    near_zero = power_law / (1 - np.minimum(ratio, 0.5))
    beyond = branch(a < 1, exponential_tail, wilson_hilferty, a, p, q, log_q)
    return where(ratio < 0.15, near_zero, np.maximum(beyond, near_zero))


def _householder_step(x: Array, a: Array, log_p: Array, log_q: Array) -> tuple[Array, Mask]:
    """Householder's fourth-order step for the log tail as a function of log x."""
    tail = direct_tail(a, x)
    newton = (where(tail.is_upper, log_q, log_p) - tail.log) / tail.elasticity
    # `second` is f″/f′ times Newton's step, and `third` is f‴/f′ times its square.
    log_rate_derivative = a - x - tail.elasticity
    second = log_rate_derivative * newton
    third = square(second) - (x + tail.elasticity * log_rate_derivative) * square(newton)
    size = square(second) + abs(third)
    step = newton * where(size < 0.5, (1 + second / 2) / (1 + second + third / 6), 1.0)
    return x * expm1(step), size + square(newton) < square(_STEP_TOLERANCE)


def _normal_score(p: Array, q: Array) -> Array:
    lower = p < q
    return where(lower, 1.0, -1.0) * normal_quantile(where(lower, p, q))
