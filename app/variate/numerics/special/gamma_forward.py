"""Forward differences of log Γ of orders 2 to 4, accurate for a step of any size.

The recurrence Γ(x + 1) = x·Γ(x) moves the argument up to where Stirling's series holds. Each step
of it adds a difference of log x, which is the logarithm of a rational function.
"""

import math
from functools import cache

from scipy import special

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.elementary import log1p, square
from variate.numerics.arithmetic.fused import subroutine
from variate.numerics.arithmetic.stable import log1prel, polynomial
from variate.numerics.special.gamma_kernel import deviance
from variate.numerics.special.stirling import STIRLING_FROM, stirling_remainder

# Up to this share of the argument, a step is short enough for the Taylor series.
_SHORT_STEP = 0.2
_NEGLIGIBLE = 1e-17


@subroutine
def log_gamma_forward(order: int, x: Array, h: Array) -> Array:
    """The forward difference of log Γ at x > 0 with step h > 0, over h^order. It is differentiable.

    >>> print(f"{log_gamma_forward(2, 1.0, 1.0):.9f} {log_gamma_forward(4, 1e9, 1.0):.6e}")
    0.693147181 2.000000e-27
    """
    growth, unit = 0.0, math.prod([h] * order)
    for k in range(STIRLING_FROM):
        growth = growth + _growth(order, x + k, h) * (1 + growth * unit)
    far = x + STIRLING_FROM
    rest = branch(h < _SHORT_STEP * far, _by_series, _by_subtraction, order, far, h)
    return (-1) ** order * growth * log1prel(growth * unit) + rest


def _growth(order: int, y: Array, h: Array) -> Array:
    """(exp(|D|) - 1) / h^order, where D is the forward difference of log y."""
    inverse = 1 / (y + 2 * h)
    if order == 2:
        return inverse / y
    if order == 3:
        return inverse * square(inverse) * (2 + 3 * (h / y))
    u = square(h * inverse)
    return square(inverse) * (6 + u * (u - 4)) / (y * (y + 4 * h))


def _by_subtraction(order: int, x: Array, h: Array) -> Array:
    """Stirling's formula without its linear part, which no difference of these orders sees."""
    total = _weights(order)[0] * stirling_remainder(x)
    for j, weight in list(enumerate(_weights(order)))[1:]:
        y = x + j * h
        total = total + weight * (deviance(y, x) - 0.5 * log1p(j * h / x) + stirling_remainder(y))
    return total / math.prod([h] * order)


def _by_series(order: int, x: Array, h: Array) -> Array:
    """The Taylor series of Stirling's series about the middle point."""
    middle = x + 0.5 * order * h
    inverse, ratio = 1 / middle, h / middle
    rows = [
        a + inverse * (b + inverse * polynomial(square(inverse), c)) for a, b, *c in _series(order)
    ]
    return math.prod([inverse] * (order - 1)) * polynomial(square(ratio), rows)


def _weights(order: int) -> list[int]:
    return [(-1) ** (order - j) * math.comb(order, j) for j in range(order + 1)]


@cache
def _series(order: int) -> list[list[float]]:
    """For each power m of the step, the terms of the mth derivative in 1/x, 1/x², 1/x⁴ and on."""
    bernoulli, rows = special.bernoulli(18), []
    ratio = _SHORT_STEP / (1 + 0.5 * order * _SHORT_STEP)
    for m in range(order, 40, 2):
        moment = (-1) ** m * sum(w * (j - order / 2) ** m for j, w in enumerate(_weights(order)))
        terms = [
            moment * bernoulli[n] * math.comb(n + m - 2, m) / n / (n - 1) for n in range(2, 20, 2)
        ]
        size = ratio ** (m - order)
        kept = [
            t
            for k, t in enumerate(terms)
            if not k or abs(t) * size * STIRLING_FROM ** (-2 * k - 2) > _NEGLIGIBLE
        ]
        if abs(moment) * size / m**2 > _NEGLIGIBLE:
            rows.append([moment / (m * (m - 1)), moment / (2 * m), *map(float, kept)])
    return rows
