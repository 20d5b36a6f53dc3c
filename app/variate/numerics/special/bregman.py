"""Bregman divergences: how far a convex function has risen above one of its tangents.

Each is second order in the distance from the point of contact. All keep their digits there, in the
value and in the slopes, and none is ever negative.
"""

import math
from collections.abc import Callable

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, primitive, with_partials
from variate.numerics.arithmetic.elementary import exp, expm1, log_ratio, square
from variate.numerics.arithmetic.stable import polynomial
from variate.numerics.special.gamma import (
    digamma_excess,
    stirling_derivative,
    stirling_remainder,
    trigamma_less_reciprocal,
)

# Nearer to 0 than this, exp(x) - 1 - x would lose two digits or more.
_SMALL = 2.0**-5
_EXPM1MX = [1 / math.factorial(n + 2) for n in range(8)]
_LOG1PMX = [(-1) ** n / (n + 2) for n in range(11)]
# Gauss and Legendre's rules on [0, 1], of six nodes and of two.
_GAUSS = [
    (float(x + 1) / 2, float(w) / 2)
    for x, w in zip(*np.polynomial.legendre.leggauss(6), strict=True)
]
TWO_NODES = (0.5 - math.sqrt(3) / 6, 0.5 + math.sqrt(3) / 6)


@primitive(lambda y, x: expm1(x))
def expm1mx(x: Array) -> Array:
    """exp(x) - 1 - x."""
    return patch(expm1(x) - x, abs(x) < _SMALL, lambda x: square(x) * polynomial(x, _EXPM1MX), x)


@primitive(lambda y, a, b: (a - b) / a / b, lambda y, a, b: (b - a) / b / b)
def itakura_saito(a: Array, b: Array) -> Array:
    """a/b - 1 - log(a/b) for positive a and b.

    >>> print(f"{itakura_saito(1 + 2**-40, 1.0) * 2**81:.13f}")
    0.9999999999994
    """
    x = (a - b) / b
    return patch(
        x - log_ratio(a, b), abs(x) < _SMALL, lambda x: square(x) * polynomial(x, _LOG1PMX), x
    )


def deviance_of_logs(log_p: Array, log_q: Array, gap: Array) -> Array:
    """p·log(p/q) + q - p for a positive p. `gap` is log(q/p) with all its digits, a constant."""
    p, q, is_close = exp(primal(log_p)), exp(primal(log_q)), gap < 1
    value = where(is_close, p * expm1mx(gap), q - p * (1 + gap))
    return with_partials(
        value, (log_p, lambda: -p * gap), (log_q, lambda: where(is_close, p * expm1(gap), q - p))
    )


def bregman_from_curvature(curvature: Callable[[Array], Array], start: Array, step: Array) -> Array:
    """The divergence a `step` from `start`, from the function's second derivative.

    That must have no singularity within five steps.
    """
    mean = sum(weight * (1 - x) * curvature(start + x * step) for x, weight in _GAUSS)
    return step * (step * mean)


def shape_divergence(a: Array, b: Array, step: Array) -> Array:
    """That of log Γ(x) - x·log x from a to b. `step` is b - a with all its digits, a constant.

    It is the divergence between two gamma distributions with these shapes and one mean.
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
