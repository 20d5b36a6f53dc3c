"""The ends of a piece, with what transforms round away when they squeeze one onto a limit."""

from collections.abc import Sequence
from math import inf

import numpy as np

from variate.composed.chains import are_decreasing
from variate.composed.maps import AffineMap, PowerMap
from variate.composed.monotone import Map
from variate.composed.pieces import Piece, swap_where
from variate.composed.shifted import image_of
from variate.core.support import Point, Span
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import log, side
from variate.numerics.arithmetic.wide import narrow, widen

# An exponential's argument is compressed beyond the first, to keep it below the second.
_COMPRESSED_FROM, _MAX_ARGUMENT = 1e10, 1e14


def span_of(piece: Piece) -> Span:
    ends = primal(piece.lower), primal(piece.upper)
    if not piece.transforms:
        return Span(Point(ends[0]), Point(ends[1]), piece.weight)
    steps = [step.detached() for step in piece.transforms]
    sources = swap_where(are_decreasing(steps), *map(primal, piece.base_ends()))
    lower, upper = (Point(end, _lost(steps, x)) for end, x in zip(ends, sources, strict=True))
    return Span(lower, upper, piece.weight)


def _lost(transforms: Sequence[Map], x: Array) -> Array:
    """The offset of a `Span`'s end, for the image of `x`."""
    y = Point(widen(x))
    for step in transforms:
        if not isinstance(step, AffineMap | PowerMap):
            y = Point(_compressed(y.anchor), y.offset)
        before, y = y, image_of([step], y)
        if isinstance(step, AffineMap):
            is_absorbed = narrow(y.anchor) == step.loc
            offset = where(is_absorbed, step.scale * before.rounded(), y.offset)
            y = Point(where(is_absorbed, step.loc, y.anchor), offset)
    rounded = narrow(y.rounded())
    lost = where(rounded == narrow(y.anchor), y.offset, 0.0)
    lost = where(rounded == 0, y.rounded(), lost)
    return where(np.isinf(rounded), -1 / y.rounded(), lost)


def _compressed(x: Array) -> Array:
    """Keeps far ends in order, where even the extended range would not hold their exponentials."""
    size = np.minimum(_COMPRESSED_FROM * (1 + log(abs(x) / _COMPRESSED_FROM)), _MAX_ARGUMENT)
    return where((abs(x) > _COMPRESSED_FROM) & (abs(x) < inf), side(x) * size, x)
