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
from variate.numerics.special.beta import share
from variate.numerics.special.gamma_kernel import deviance
from variate.numerics.special.stirling import (
    STIRLING_COEFFICIENTS,
    STIRLING_FROM,
    stirling_remainder,
)

# Up to this share of the argument, a step is short enough for the Taylor series.
_SHORT_STEP = 0.2
_NEGLIGIBLE = 1e-17
# The next term of Stirling's series would add less than 1e-15 of a drop at 1.
_TERMS_FOR_DROP = 6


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


def second_difference_drop(h: Array, shift: Array) -> Array:
    """The second forward difference of log Γ with step h at 1, less that at 1 + shift.

    It is accurate and differentiable for a positive step and shift of any size.

    >>> print(f"{second_difference_drop(1.0, 1.0):.9f}")  # log(4/3)
    0.287682072
    """

    def growth_at(y: Array) -> Array:
        """exp(g(y) - g(y + shift)) - 1, where -g is the second difference of the logarithm."""
        part = share(shift, y + h)
        return square(h) * _growth(2, y, h) * (part * (2 - part))

    growth, y = growth_at(1.0), 1.0 + STIRLING_FROM
    for k in range(1, STIRLING_FROM):
        growth = growth + growth_at(1.0 + k) * (1 + growth)
    # The drop in the second difference of Stirling's (y - ½)·log y, as logarithms of ratios.
    leading = (
        2 * h * log1p(share(h, y) * share(shift, y + 2 * h))
        + shift * log1p(square(h) * _growth(2, y + shift, h))
        - (y - 0.5) * log1p(growth_at(y))
    )
    return log1p(growth) + leading + _series_drop(y, h, shift)


def _series_drop(x: Array, h: Array, shift: Array) -> Array:
    """The second difference of Stirling's series with step h at x, less that at x + shift.

    This is Horner's rule in 1/x, on the divided differences of orders 0 to 2 and on their drops.
    """
    nodes = [x, x + h, x + 2 * h]
    inverses = [(1 / node, 1 / (node + shift)) for node in nodes]
    parts = [share(shift, node) for node in nodes]
    differences, drops = [0.0] * 3, [0.0] * 3
    for power in range(2 * _TERMS_FOR_DROP - 1, 0, -1):
        if power % 2:
            differences[0] = differences[0] + STIRLING_COEFFICIENTS[power // 2]
        # Leibniz's rule divides by x. Each order takes the one below it, as just divided.
        difference = drop = 0.0
        for order, (near, far) in enumerate(inverses):
            difference = differences[order] = (differences[order] - difference) * near
            drop = drops[order] = (drops[order] - drop) * far + difference * parts[order]
    return 2 * h * h * drops[2]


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
