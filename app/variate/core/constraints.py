"""The sets of numbers that a parameter may be drawn from."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from variate.core.bijections import (
    Bijection,
    onto_above_one,
    onto_positives,
    onto_reals,
    onto_same_sign,
    onto_unit_interval,
)
from variate.numerics.arithmetic.array import Array, Mask


class Constraint(NamedTuple):
    """A condition on each element. `demand` is the error message for an element that fails it."""

    name: str
    holds: Callable[[Array], Mask]
    demand: str
    integer: bool = False
    is_interval: bool = True
    # The coordinate in which a fit searches for the parameter.
    bijection: Bijection = onto_reals


real = Constraint("real", lambda x: abs(x) < inf, "must be finite")
positive = Constraint(
    "positive",
    lambda x: (x > 0) & (x < inf),
    "must be greater than 0 and finite",
    bijection=onto_positives,
)
above_one = Constraint(
    "above_one",
    lambda x: (x > 1) & (x < inf),
    "must be greater than 1 and finite",
    bijection=onto_above_one,
)
non_zero = Constraint(
    "non_zero",
    lambda x: (x != 0) & (abs(x) < inf),
    "must be finite and not 0",
    is_interval=False,
    bijection=onto_same_sign,
)
below_infinity = Constraint("below_infinity", lambda x: x < inf, "must be finite or -Infinity")
above_minus_infinity = Constraint(
    "above_minus_infinity", lambda x: x > -inf, "must be finite or Infinity"
)
non_negative = Constraint(
    "non_negative",
    lambda x: (x >= 0) & (x < inf),
    "must be at least 0 and finite",
    bijection=onto_positives,
)
integer = Constraint(
    "integer",
    lambda x: real.holds(x) & (x == np.floor(x)),
    "must be a whole number",
    integer=True,
    is_interval=False,
)
non_negative_integer = Constraint(
    "non_negative_integer",
    lambda x: non_negative.holds(x) & (x == np.floor(x)),
    "must be a whole number, at least 0",
    integer=True,
    is_interval=False,
)
unit_interval = Constraint(
    "unit_interval",
    lambda x: (x >= 0) & (x <= 1),
    "must be between 0 and 1",
    bijection=onto_unit_interval,
)
open_unit_interval = Constraint(
    "open_unit_interval",
    lambda x: (x > 0) & (x < 1),
    "must be greater than 0 and less than 1",
    bijection=onto_unit_interval,
)
unit_interval_above_0 = Constraint(
    "unit_interval_above_0",
    lambda x: (x > 0) & (x <= 1),
    "must be greater than 0 and at most 1",
    bijection=onto_unit_interval,
)
unit_interval_below_1 = Constraint(
    "unit_interval_below_1",
    lambda x: (x >= 0) & (x < 1),
    "must be at least 0 and less than 1",
    bijection=onto_unit_interval,
)
