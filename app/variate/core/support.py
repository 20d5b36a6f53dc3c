"""Where a distribution has its mass, and where its density is not smooth."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.dual import primal


class Bounds(NamedTuple):
    """The ends of a family's support: numbers, or the names of attributes that hold them.

    `text` describes ends that are neither numbers nor parameters.
    """

    lower: float | str = -inf
    upper: float | str = inf
    text: str = ""

    def __str__(self) -> str:
        opening = "(-∞" if self.lower == -inf else f"[{self.lower}"
        closing = "∞)" if self.upper == inf else f"{self.upper}]"
        return self.text or f"{opening}, {closing}"


class Support(NamedTuple):
    """Where each element of a batch has its mass. Finite ends are included."""

    lower: Array
    upper: Array
    integer: bool = False

    def contains(self, value: Array) -> Mask:
        x = primal(value)
        within = (x >= primal(self.lower)) & (x <= primal(self.upper)) & np.isfinite(x)
        return within & (x == np.floor(x)) if self.integer else within


class Point(NamedTuple):
    """The number anchor + offset, kept as a sum so that a small offset keeps its digits."""

    anchor: Array
    offset: Array = np.float64(0)

    def rounded(self) -> Array:
        return self.anchor + self.offset

    def minus(self, other: "Point") -> Array:
        return (self.anchor - other.anchor) + (self.offset - other.offset)


class Span(NamedTuple):
    """The interval on which one part of a distribution has its mass, unless its weight is 0.

    An end's anchor is its double. Its offset is what is left, in extended range, if the end was
    rounded onto a limit such as 0 or 1. For an end x that overflowed, the offset is -1/x.
    """

    lower: Point
    upper: Point
    weight: Array = np.float64(1)


class Centre(NamedTuple):
    """A point at a peak or a kink, and roughly the width of the mass around it."""

    point: Point
    width: Array


class Lattice(NamedTuple):
    """The integers origin + step·k. Those of one that is not summed only break up the others."""

    origin: Array = np.float64(0)
    step: Array = np.float64(1)
    is_summed: Mask = np.True_


class Breakpoints(NamedTuple):
    """Where an integral or a sum over a distribution is split.

    The density may jump or have a pole at the `ends`, which are those of supports and carry
    derivatives. `rounding` is the relative noise in the density, where that exceeds a few ulps. A
    discrete distribution is smooth on each of its `lattices`, except in the `irregular` spans.
    `end_errors` are how far the first ends truly lie from where they were rounded to.
    """

    centres: Sequence[Centre] = ()
    ends: Sequence[Point] = ()
    rounding: Array = 0.0
    lattices: Sequence[Lattice] = ()
    end_errors: Sequence[Array] = ()
    irregular: Sequence[Span] = ()
