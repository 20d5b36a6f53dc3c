"""Maps from the whole real line onto a parameter's range, so that a search needs no bounds.

Each map is centred on the parameter's current value. A step is therefore relative to that value,
or to a unit of length, and a search behaves the same whatever units the data have.
"""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array


class Bijection(NamedTuple):
    """A coordinate along a parameter's range. Only the real line makes use of `unit`."""

    # (x, step, unit): the value at that step from x. A step of 0 gives x exactly.
    move: Callable[[Array, Array, Array], Array]
    # (x, y, unit): the step from x to y.
    distance: Callable[[Array, Array, Array], Array]
    # (x, unit): the derivative of the value in the step.
    derivative: Callable[[Array, Array], Array]
    # The values that ever longer steps approach.
    ends: tuple[float, float]


onto_reals = Bijection(
    lambda x, step, unit: x + unit * step,
    lambda x, y, unit: (y - x) / unit,
    lambda x, unit: unit,
    (-inf, inf),
)
# The logarithm.
onto_positives = Bijection(
    lambda x, step, unit: x * np.exp(step),
    lambda x, y, unit: np.log(y / x),
    lambda x, unit: x,
    (0.0, inf),
)
# The logarithm of the excess over 1.
onto_above_one = Bijection(
    lambda x, step, unit: x + (x - 1) * np.expm1(step),
    lambda x, y, unit: np.log((y - 1) / (x - 1)),
    lambda x, unit: x - 1,
    (1.0, inf),
)
# The logarithm of the size, for a value that may be negative but not 0.
onto_same_sign = Bijection(
    lambda x, step, unit: x * np.exp(np.sign(x) * step),
    lambda x, y, unit: np.sign(x) * np.log(y / x),
    lambda x, unit: abs(x),
    (-inf, inf),
)
# The log odds.
onto_unit_interval = Bijection(
    lambda x, step, unit: x / (1 + (1 - x) * np.expm1(-step)),
    lambda x, y, unit: np.log(y / x * ((1 - x) / (1 - y))),
    lambda x, unit: x * (1 - x),
    (0.0, 1.0),
)
