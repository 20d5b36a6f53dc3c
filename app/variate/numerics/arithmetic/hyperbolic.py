"""Hyperbolic functions, with derivatives that are accurate both near 0 and far from it."""

import math

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import exp, expm1, log1p, sqrt, square
from variate.numerics.arithmetic.stable import polynomial, sigmoid_derivative

_SINHC = [1 / math.factorial(2 * n + 1) for n in range(10)]


@primitive(lambda y, x: 4 * sigmoid_derivative(2 * x))
def tanh(x: Array) -> Array:
    """tanh(x). NumPy's own cannot be part of a compiled loop."""
    # Past 20 the result is 1, and the bound keeps 2·x from overflowing.
    fall = expm1(-2 * np.minimum(abs(x), 20.0))
    return np.copysign(fall / (2 + fall), x)


@primitive(lambda y, x: sinh(x))
def cosh(x: Array) -> Array:
    growth = exp(abs(x))
    return (growth + 1 / growth) / 2


@primitive(lambda y, x: cosh(x))
def sinh(x: Array) -> Array:
    growth = expm1(abs(x))
    return np.copysign((growth + growth / (growth + 1)) / 2, x)


@primitive(lambda y, x: 1 / sqrt(1 + square(x)))
def arcsinh(x: Array) -> Array:
    size = abs(x)
    return np.copysign(log1p(size + size * (size / (1 + sqrt(1 + square(x))))), x)


def sinhc(x: Array) -> Array:
    """sinh(x) / x, smooth through 0."""
    return branch(square(x) < 1, lambda x: polynomial(square(x), _SINHC), lambda x: sinh(x) / x, x)
