"""The points at which a density is not smooth, or has its bulk. Ranges are split there."""

from functools import singledispatch
from typing import NamedTuple

from variate.distribution import Distribution
from variate.families.continuous.asymmetric_laplace import AsymmetricLaplace
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal


class Landmarks(NamedTuple):
    """`centres` are constants, at peaks and kinks. `ends` move, and the density may jump there."""

    centres: list[Array]
    ends: list[Array]


@singledispatch
def landmarks(formulas: Distribution) -> Landmarks:
    return Landmarks([primal(formulas._median())], list(formulas._support()[:2]))


@landmarks.register
def _at_kink(formulas: AsymmetricLaplace) -> Landmarks:
    return Landmarks([primal(formulas.loc)], [])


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
