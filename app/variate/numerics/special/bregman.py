"""Bregman divergences: how far a convex function lies above one of its tangents.

Each is of second order in the distance from the point of tangency, so its textbook form cancels
there. These keep full precision in the value and the derivatives, and are never negative.
"""

import math
from collections.abc import Callable

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, primitive, with_partials
from variate.numerics.arithmetic.elementary import exp, expm1, log_ratio, square
from variate.numerics.arithmetic.stable import polynomial
from variate.numerics.special.gamma import trigamma_less_reciprocal
from variate.numerics.special.gamma_differences import digamma_excess
from variate.numerics.special.stirling import stirling_derivative, stirling_remainder

# Nearer to 0 than this, exp(x) - 1 - x would lose two digits or more.
_SERIES_LIMIT = 2.0**-5
_EXPM1MX = [1 / math.factorial(n + 2) for n in range(8)]
_LOG1PMX = [(-1) ** n / (n + 2) for n in range(11)]
# Gauss-Legendre rules on [0, 1], with six nodes and with two.
_GAUSS = [
    (float(x + 1) / 2, float(w) / 2)
    for x, w in zip(*np.polynomial.legendre.leggauss(6), strict=True)
]
TWO_NODES = (0.5 - math.sqrt(3) / 6, 0.5 + math.sqrt(3) / 6)


@primitive(lambda y, x: expm1(x))
def expm1mx(x: Array) -> Array:
    """exp(x) - 1 - x."""
    return patch(
        expm1(x) - x, abs(x) < _SERIES_LIMIT, lambda x: square(x) * polynomial(x, _EXPM1MX), x
    )


@primitive(lambda y, a, b: (a - b) / a / b, lambda y, a, b: (b - a) / b / b)
def itakura_saito(a: Array, b: Array) -> Array:
    """a/b - 1 - log(a/b) for positive a and b.

    >>> print(f"{itakura_saito(1 + 2**-40, 1.0) * 2**81:.13f}")
    0.9999999999994
    """
    x = (a - b) / b
    return patch(
        x - log_ratio(a, b),
        abs(x) < _SERIES_LIMIT,
        lambda x: square(x) * polynomial(x, _LOG1PMX),
        x,
    )


def deviance_of_logs(log_p: Array, log_q: Array, gap: Array) -> Array:
    """p·log(p/q) + q - p for p > 0. `gap` is an accurate log(q/p), without derivatives."""
    p, q, is_close = exp(primal(log_p)), exp(primal(log_q)), gap < 1
    value = where(is_close, p * expm1mx(gap), q - p * (1 + gap))
    return with_partials(
        value, (log_p, lambda: -p * gap), (log_q, lambda: where(is_close, p * expm1(gap), q - p))
    )


def bregman_from_curvature(curvature: Callable[[Array], Array], start: Array, step: Array) -> Array:
    """The divergence from `start` to `start + step`, by integrating the second derivative.

    `curvature` is that derivative. It must have no singularity within five steps of `start`.
    """
    mean = sum(weight * (1 - x) * curvature(start + x * step) for x, weight in _GAUSS)
    return step * (step * mean)


def shape_divergence(a: Array, b: Array, step: Array) -> Array:
    """The Bregman divergence of log Γ(x) - x·log x from a to b.

    It equals the KL divergence between two gamma distributions with these shapes and the same mean.
    `step` is an accurate b - a, without derivatives.
    """

    def apart(a: Array, b: Array, step: Array) -> Array:
        remainders = stirling_remainder(b) - stirling_remainder(a) - step * stirling_derivative(a)
        return 0.5 * itakura_saito(b, a) + remainders

    def close(a: Array, _: Array, step: Array) -> Array:
        return bregman_from_curvature(trigamma_less_reciprocal, a, step)

    start, stop = primal(a), primal(b)
    value = branch(abs(step) < 0.15 * start, close, apart, start, stop, step)
    return with_partials(
        value,
        (a, lambda: -step * trigamma_less_reciprocal(start)),
        (b, lambda: np.copysign(digamma_excess(np.minimum(start, stop), abs(step)), step)),
    )
