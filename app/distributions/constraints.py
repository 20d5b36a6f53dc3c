"""The sets of numbers that a parameter may be drawn from."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

from app.numerics.array import Array, Mask


class Constraint(NamedTuple):
    """A condition on each element. `demand` is what a caller who breaks it is told."""

    name: str
    holds: Callable[[Array], Mask]
    demand: str
    integer: bool = False


real = Constraint("real", lambda x: abs(x) < inf, "must be finite")
positive = Constraint(
    "positive", lambda x: (x > 0) & (x < inf), "must be greater than 0 and finite"
)
