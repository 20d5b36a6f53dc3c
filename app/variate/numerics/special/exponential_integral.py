"""The exponential integral E₁, scaled so that it neither overflows nor underflows."""

import math

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import exp, expm1, log
from variate.numerics.arithmetic.stable import polynomial

# Below this the series is used, and from it on the continued fraction.
_CROSSOVER = 3.0
_DEPTH = 34
# Ein(x) / x, where Ein(x) = E₁(x) + log x + γ is entire (DLMF 6.6.4).
_EIN = [(-1) ** n / ((n + 1) * math.factorial(n + 1)) for n in range(28)]


def _derivative(y: Array, x: Array) -> Array:
    return branch(
        x < _CROSSOVER, lambda y, x: y - 1 / x, lambda y, x: -y * (1 - _rest(x)) / x, y, x
    )


@primitive(_derivative)
def scaled_exp1(x: Array) -> Array:
    """exp(x)·E₁(x) for x > 0, which is the mean of 1 / (x + E) for a standard exponential E.

    >>> print(scaled_exp1(np.array([1.0, 1000.0])).round(9))
    [0.59634736 0.000999  ]
    """
    return branch(
        x < _CROSSOVER,
        lambda x: exp(x) * (_entire_part(x) - log(x)),
        lambda x: 1 / (x + (1 - _rest(x))),
        x,
    )


@primitive(lambda y, x: scaled_exp1(x))
def mean_log_shifted(x: Array) -> Array:
    """log x + exp(x)·E₁(x), the mean of log(x + E). It tends to -γ at 0, where its terms cancel."""
    return branch(
        x < 1,
        lambda x: exp(x) * _entire_part(x) - expm1(x) * log(x),
        lambda x: log(x) + scaled_exp1(x),
        x,
    )


def _entire_part(x: Array) -> Array:
    return x * polynomial(x, _EIN) - np.euler_gamma


def _rest(x: Array) -> Array:
    """1 / (x + 3 - 4 / (x + 5 - 9 / ···)), from the even part of DLMF 6.9.1."""
    rest = 0.0
    for n in range(_DEPTH, 0, -1):
        rest = n * n / (x + (2 * n + 1) - rest)
    return rest
