"""Puts the breakpoints of two distributions in order, element by element."""

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where


def clipped(x: Array, lower: Array, upper: Array) -> Array:
    """`x` within the limits. On one of them, it moves as that limit does."""
    return where(x <= lower, lower, where(x >= upper, upper, x))


def in_order(points: list[Array]) -> list[Array]:
    """Each element's points, sorted."""
    ordered: list[Array] = []
    for point in points:
        rising = point
        for place, other in enumerate(ordered):
            swap = rising < other
            ordered[place], rising = where(swap, rising, other), where(swap, other, rising)
        ordered.append(rising)
    return ordered
