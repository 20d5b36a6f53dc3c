"""Stirling's series for log Γ: the remainder after its leading terms, and that one's derivatives.

Formulas that would cancel at large arguments cancel the leading terms analytically and use these.
"""

import math
from collections.abc import Sequence

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import patch
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import log
from variate.numerics.arithmetic.fused import fused
from variate.numerics.arithmetic.stable import polynomial

# From here on Stirling's series (DLMF 5.11.1), with B₂ to B₁₈, is accurate to double precision.
# Smaller arguments are first shifted up by this much, with the recurrence Γ(x + 1) = x·Γ(x).
STIRLING_FROM = 10
_BERNOULLI = (1/6, -1/30, 1/42, -1/30, 5/66, -691/2730, 7/6, -3617/510, 43867/798)  # fmt: skip
# The series and its first three derivatives, each in powers of 1/x² after its leading power.
_SERIES = [
    [(-1) ** order * b * math.factorial(2 * k + order) / math.factorial(2 * k + 2)
     for k, b in enumerate(_BERNOULLI)]
    for order in range(4)
]  # fmt: skip
STIRLING_COEFFICIENTS = _SERIES[0]

# Numerators and denominators in 1/x of two minimax fits for x ≥ 1: to x times Stirling's remainder,
# and to -x² times its derivative. Their relative errors are 8e-17 and 5e-16.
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


@primitive(lambda y, x: stirling_derivative(x))
@fused
def stirling_remainder(x: Array) -> Array:
    """log Γ(x) minus ((x - ½)·log x - x + log √(2π)). It is about 1/(12x)."""
    small = x < 1
    u = 1 / (x + small)
    rest = u * polynomial(u, _REMAINDER[0]) / polynomial(u, _REMAINDER[1])
    return patch(rest, small, lambda rest, x: rest + ((x + 0.5) * log(1 + 1 / x) - 1), rest, x)


@fused
def stirling_derivative(x: Array) -> Array:
    """The derivative of `stirling_remainder`, ψ(x) - log x + 1/(2x): about -1/(12x²)."""

    def by_recurrence(rest: Array, x: Array) -> Array:
        return rest + (log(1 + 1 / x) - 0.5 / x - 0.5 / (x + 1))

    small = x < 1
    u = 1 / (x + small)
    rest = -u * u * polynomial(u, _DERIVATIVE[0]) / polynomial(u, _DERIVATIVE[1])
    return patch(rest, small, by_recurrence, rest, x)


def stirling_series(x: Array, order: int) -> Array:
    """The derivative of this order of Stirling's series for the remainder, for large x."""
    inverse = 1 / x
    total = polynomial(inverse * inverse, _SERIES[order])
    for _ in range(order + 1):
        total = total * inverse
    return total


def stirling_difference(x: Array, h: Array, order: int) -> Array:
    """`stirling_series` of order 0 or 1 at x + h minus that at x, without cancellation."""
    u, v = 1 / x, 1 / (x + h)
    step = -h * v * u
    at_v, divided = _with_divided_difference(u * u, v * v, _SERIES[order])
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
