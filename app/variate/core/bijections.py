"""Maps from the whole real line onto a parameter's range, so that a search needs no bounds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array


class Bijection(NamedTuple):
    """A map from a search coordinate to a parameter's `value`, its inverse, and its derivative.

    The derivative takes the value as its argument. The functions below put coordinate 0 at
    `origin`.
    """

    value: Callable[[Array], Array]
    coordinate: Callable[[Array], Array]
    derivative: Callable[[Array], Array]


def onto_reals(origin: float, unit: float) -> Bijection:
    return Bijection(lambda u: origin + unit * u, lambda x: (x - origin) / unit, lambda _: unit)


def onto_positives(origin: float, unit: float) -> Bijection:
    return onto_half_line(origin, 0.0)


def onto_unit_interval(origin: float, unit: float) -> Bijection:
    odds = np.float64(origin) / (1 - origin)
    return Bijection(
        lambda u: origin / (origin + (1 - origin) * np.exp(-u)),
        lambda x: np.log(x / (1 - x) / odds),
        lambda x: x * (1 - x),
    )


def onto_half_line(origin: float, floor: float) -> Bijection:
    distance = origin - floor
    return Bijection(
        # The first form is accurate for values near the origin, and the second for values near 0.
        lambda u: origin + distance * np.expm1(u) if floor else distance * np.exp(u),
        lambda x: np.log((x - floor) / distance),
        lambda x: x - floor,
    )
