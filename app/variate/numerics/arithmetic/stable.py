"""Compound functions whose textbook form cancels, in the value or in the derivative."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p, sqrt, square

Function = Callable[..., Array]

# Nearer to 0 than this, the closed form of a derivative would lose two digits or more.
NEAR_ZERO = 2.0**-6
_EXPREL_DERIVATIVE = [(n + 1) / math.factorial(n + 2) for n in range(7)]
_LOG1PREL_DERIVATIVE = [(-1) ** (n + 1) * (n + 1) / (n + 2) for n in range(9)]
# (2·artanh(u) - 2u) / u³ in powers of u², for |u| ≤ 1/4.
_ARTANH_REMAINDER = [2 / (2 * n + 3) for n in range(12)]
# (arctan(u) - u) / u³ in powers of u², for |u| ≤ tan(π/8): a Chebyshev fit, good to 3e-17.
_ARCTAN_REMAINDER = (
    -0.3333333333333333, 0.1999999999999548, -0.14285714284657894, 0.11111111014561013,
    -0.09090904549884611, 0.07692182535116648, -0.06664502215671447, 0.058580687568615106,
    -0.05085030492810941, 0.03921955253255129, -0.019162068915902577,
)  # fmt: skip
_EXACT_POWERS: dict[float, Function] = {-1: lambda x: 1 / x, 0.5: np.sqrt, 1: abs, 2: square}


def polynomial(x: Array, coefficients: Sequence[Array]) -> Array:
    """The polynomial with these coefficients, from the constant one up.

    >>> polynomial(10.0, [1, 2, 3])
    321.0
    """
    total = coefficients[-1]
    for step, coefficient in enumerate(coefficients[-2::-1]):
        if step and isinstance(coefficient, float):
            # After the first step `total` is our own array, and updating it in place is faster.
            total *= x
            total += coefficient
        else:
            total = total * x + coefficient
    return total


def rational(x: Array, numerator: Sequence[float], denominator: Sequence[float]) -> Array:
    return polynomial(x, numerator) / polynomial(x, denominator)


@primitive(lambda y, x: 1 / (1 + square(x)))
def arctan(x: Array) -> Array:
    """arctan(x). NumPy's own cannot be part of a compiled loop."""
    low, high = np.minimum(abs(x), 1.0), np.maximum(abs(x), 1.0)
    reduced = low > (math.sqrt(2) - 1) * high
    u = where(reduced, low - high, low) / where(reduced, low + high, high)
    angle = u + u * square(u) * polynomial(square(u), _ARCTAN_REMAINDER) + reduced * (math.pi / 4)
    return np.copysign(where(high > 1, math.pi / 2 - angle, angle), x)


@primitive(lambda y, a: 1 / (1 + square(a)) / sqrt(1 + square(a)))
def lean(a: Array) -> Array:
    """a / √(1 + a²)."""
    return a / sqrt(1 + square(a))


def sigmoid_derivative(x: Array) -> Array:
    """sigmoid(x)·sigmoid(-x), for a constant `x`."""
    decay = exp(-abs(x))
    return decay / square(1 + decay)


@primitive(lambda y, x: sigmoid_derivative(x))
def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(-x))."""
    # exp(-x) overflows before the result underflows.
    return patch(1 / (1 + exp(-x)), x < -700, exp, x)


@primitive(lambda y, x: sigmoid(x))
def softplus(x: Array) -> Array:
    """log(1 + exp(x))."""
    return np.maximum(x, 0.0) + log1p(exp(-abs(x)))


def log_sigmoid(x: Array) -> Array:
    return -softplus(-x)


@primitive(lambda y, p: 1 / (p * (1 - p)))
def logit(p: Array) -> Array:
    """log(p / (1 - p)), without cancellation near one half."""
    return patch(log(p / (1 - p)), abs(p - 0.5) < 0.05, lambda p: log1p((2 * p - 1) / (1 - p)), p)


@primitive(lambda y, a, b: sigmoid(_gap(a, b)), lambda y, a, b: sigmoid(_gap(b, a)))
def log_add_exp(a: Array, b: Array) -> Array:
    """log(exp(a) + exp(b))."""
    return np.maximum(a, b) + log1p(exp(-abs(_gap(a, b))))


@primitive(lambda z, x, y: log(y), lambda z, x, y: _zero_with(x, x / y))
def xlogy(x: Array, y: Array) -> Array:
    """x·log(y), and 0 wherever x is 0."""
    return _zero_with(x, x * log(y))


@primitive(lambda z, x, y: log1p(y), lambda z, x, y: _zero_with(x, x / (1 + y)))
def xlog1py(x: Array, y: Array) -> Array:
    """x·log(1 + y), and 0 wherever x is 0."""
    return _zero_with(x, x * log1p(y))


@primitive(lambda y, x, n: n * power(x, n - 1), lambda y, x, n: xlogy(y, x))
def power(x: Array, exponent: Array) -> Array:
    """x^exponent for x ≥ 0. The commonest powers are correctly rounded."""
    y = exp(xlogy(exponent, x))
    for common, exactly in _EXACT_POWERS.items():
        y = patch(y, exponent == common, exactly, x + 0.0)
    return y


@primitive(lambda y, x: -x / (1 + x))
def log1pmx(x: Array) -> Array:
    """log(1 + x) - x, for a finite x."""

    def by_series(x: Array) -> Array:
        # log(1 + x) is 2·artanh(u), and 2u - x is -u·x.
        u = x / (2 + x)
        u_squared = square(u)
        return u * (u_squared * polynomial(u_squared, _ARTANH_REMAINDER) - x)

    return branch((x > -0.4) & (x < 2 / 3), by_series, lambda x: log1p(x) - x, x)


@primitive(lambda y, x: patch((exp(x) - y) / x, abs(x) < NEAR_ZERO, exprel_derivative, x))
def exprel(x: Array) -> Array:
    """(exp(x) - 1) / x for a finite x, smooth through 0."""
    return patch(expm1(x) / x, x == 0, lambda: np.float64(1))


@primitive(lambda y, x: patch((1 / (1 + x) - y) / x, abs(x) < NEAR_ZERO, log1prel_derivative, x))
def log1prel(x: Array) -> Array:
    """log(1 + x) / x for a finite x, smooth through 0."""
    return patch(log1p(x) / x, x == 0, lambda: np.float64(1))


def exprel_derivative(x: Array) -> Array:
    """The derivative of `exprel` for |x| < `NEAR_ZERO`."""
    return polynomial(x, _EXPREL_DERIVATIVE)


def log1prel_derivative(x: Array) -> Array:
    """The derivative of `log1prel` for |x| < `NEAR_ZERO`."""
    return polynomial(x, _LOG1PREL_DERIVATIVE)


def log_of_share(small: Mask, share: Function, rest: Function, *arguments: Any) -> Array:
    """log(share), computed as log1p(-rest) except where the share is `small`. The two sum to 1."""
    return branch(small, lambda *xs: log(share(*xs)), lambda *xs: log1p(-rest(*xs)), *arguments)


def _gap(a: Array, b: Array) -> Array:
    """a - b, which is 0 also for equal infinities."""
    return patch(a - b, a == b, lambda: np.float64(0))


def _zero_with(x: Array, multiple: Array) -> Array:
    return patch(multiple, x == 0, lambda: np.float64(0))
