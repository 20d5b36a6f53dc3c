"""What a family can say about its fit to a sample, were no row of it censored or truncated."""

from collections.abc import Mapping
from typing import Self

# The parameters that the caller has fixed.
Fixed = Mapping[str, float]

# For a family that solves its own equations. A step this short leaves an error of its square.
NEWTON_STEPS, NEWTON_SETTLED = 12, 1e-7


class Estimate(dict[str, float]):
    """A place to start the search from. What it has for a fixed parameter is ignored."""


class Solution(Estimate):
    """The very maximum, given the fixed parameters."""


class Edge(float):
    """An estimate on the edge of the data, where the likelihood is greatest without being flat."""


class Kink(float):
    """A parameter in which the likelihood has a kink at each observed value."""


class Above(float):
    """A parameter whose search must stay above a floor."""

    floor: float

    def __new__(cls, value: float, floor: float) -> Self:
        above = super().__new__(cls, value)
        above.floor = floor
        return above
