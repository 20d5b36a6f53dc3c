"""Carries a `Point` through transforms and back, with the digits of its offset.

So a composition's density and values are exact next to a pole, a narrow peak or a transform's
limit, where a plain double would be rounded onto the point itself.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import inf, nan

import numpy as np

from variate.composed.chains import are_decreasing, forward_end
from variate.composed.maps import AffineMap
from variate.composed.monotone import Map, clamp_value, clamped_inverse
from variate.composed.pieces import Piece, swap_where
from variate.core.support import Point
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.compensated import two_sum
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import log, side
from variate.numerics.arithmetic.wide import Wide

# An offset beyond this size or its reciprocal may have overflowed or underflowed on its way.
_SAFE_SIZE = 1e100
# No transform takes an end nearer to 0 than this out of the range of doubles.
_UNDERFLOWS = 1.0
_NEAR_LIMIT = 2.0**-10
# An end keeps its offset if rounding it would change that by more than this share.
_NEGLIGIBLE = 2.0**-40

# A point before a transform, and its image.
Known = tuple[Array, Array]


def image_of(transforms: Sequence[Map], x: Point, compensated: bool = False) -> Point:
    """With `compensated`, what adding an affine map's `loc` rounds away goes to the offset."""
    for count, step in enumerate(transforms):
        y = _forward(step, x)
        if compensated and isinstance(step, AffineMap):
            _, error = two_sum(primal(step.loc), primal(step.scale * x.anchor))
            # The image of a limit counts as exact, as it does on the way back.
            on_limit = (abs(primal(x.anchor)) == 1) & _may_saturate(transforms[:count])
            y = Point(y.anchor, y.offset + where(on_limit, 0.0, error))
        x = y
    return x


def difference(transforms: Sequence[Map], x: Point, reference: Point) -> Array:
    """The image of `x` less that of `reference`, with all its digits."""
    gap = x.minus(reference)
    for step in transforms:
        start = reference.rounded()
        x, reference = _forward(step, x), _forward(step, reference)
        gap = branch(
            abs(primal(gap)) < step.radius(primal(start)),
            lambda step, start, gap, *_: step.change(start, gap),
            lambda *known: known[-2].minus(known[-1]),
            *(step, start, gap, x, reference),
        )
    return gap


def preimage_of(
    transforms: Sequence[Map], y: Point, ends: Sequence[Known], unit: Array = None
) -> tuple[Point, Array]:
    """The point that has the image `y`, and log |dy/dx| there.

    An anchor on the image of one of `ends` comes back as that very end, which may be a pole.
    With a `unit`, the Jacobian is divided by that before its logarithm is taken.
    """
    paths = [
        [*(forward_end(transforms[:count], x) for count in range(len(transforms))), image]
        for x, image in ends
    ]
    stages = list(zip(transforms, *map(pairwise, paths), strict=True))
    log_jacobian, jacobian = 0.0, 1.0
    for count, (step, *known) in reversed(list(enumerate(stages))):
        if isinstance(step, AffineMap) and _may_saturate(transforms[:count]):
            y, limit = _from_nearest_limit(step, y)
            known.insert(0, limit)
        is_near = abs(primal(y.offset)) < step.inverse_radius(primal(y.anchor))
        image, y = y, Point(*branch(is_near, _back_from_anchor, _back_from_sum, step, y, known))
        if unit is None:
            log_jacobian = log_jacobian + step.log_jacobian(y.rounded())
        else:
            jacobian = jacobian * step.jacobian(y.rounded(), image)
    return y, log_jacobian if unit is None else log(jacobian / unit)


def ends_of(piece: Piece) -> tuple[Point, Point]:
    """A piece's lower and upper end. One that a transform squeezes against its limit needs both."""

    def end(rounded: Array, x: Array) -> Point:
        y = image_of(piece.transforms, Point(x))
        lost = abs(primal(y.minus(Point(rounded))))
        is_finer = (y.offset != 0) & (lost > _NEGLIGIBLE * abs(primal(y.offset))) & (lost < inf)
        return Point(where(is_finer, y.anchor, rounded), where(is_finer, y.offset, 0.0))

    if not any(step.has_knee for step in piece.transforms):
        return Point(piece.lower), Point(piece.upper)
    first, last = swap_where(are_decreasing(piece.transforms), *piece.base_ends())
    return end(piece.lower, first), end(piece.upper, last)


def shifted_log_prob(
    piece: Piece, ends: tuple[Point, Point], y: Point, unit: Array = None
) -> Array:
    """The piece's log density without its weight, per `unit` if any. `ends` are its `ends_of`."""
    first, last = piece.base_ends()
    sources = swap_where(are_decreasing(piece.transforms), first, last)
    known = list(zip(sources, (piece.lower, piece.upper), strict=True))
    (anchor, offset), log_jacobian = preimage_of(piece.transforms, y, known, unit)
    inside = clamp_value(offset, primal(first) - primal(anchor), primal(last) - primal(anchor))
    log_prob = piece.family.shifted_log_prob(anchor, inside)
    # More than rounding separates the two where the image of an end has underflowed.
    size = abs(primal(anchor)) + abs(primal(inside))
    is_outside = (abs(primal(offset - inside)) > 1e-6 * size) & (size > _UNDERFLOWS)
    log_prob = where(
        (log_prob == -inf) | is_outside, -inf, log_prob + (piece.log_factor - log_jacobian)
    )
    if piece.transforms and not isinstance(primal(y.offset), Wide):
        # NaN has the integral compute the point again in extended range.
        size = abs(primal(offset))
        log_prob = where((size < _SAFE_SIZE) & (size > 1 / _SAFE_SIZE), log_prob, nan)
    lower, upper = (Point(*map(primal, end)) for end in ends)
    plain = Point(*map(primal, y))
    return where((plain.minus(lower) >= 0) & (plain.minus(upper) <= 0), log_prob, -inf)


def log_size(transforms: Sequence[Map], x: Point) -> Array:
    """log |y| for a constant `x`, also where y is beyond even the extended range."""
    size = log(abs(x.rounded()))
    for step in transforms:
        y = _forward(step, x)
        direct = log(abs(y.rounded()))
        x, size = y, where(np.isfinite(direct), direct, step.log_size(x.rounded(), size))
    return size


def _may_saturate(transforms: Sequence[Map]) -> bool:
    """Whether they can pile mass within an ulp of ±1."""
    return any(step.image[1] == 1 for step in transforms)


def _from_nearest_limit(step: AffineMap, y: Point) -> tuple[Point, Known]:
    """`y` anchored on the image of ±1 if it is near that, since any other anchor would round."""
    x = primal(step.inverse(y.anchor))
    limit = side(x)
    image, is_near = step.forward(limit), abs(x - limit) < _NEAR_LIMIT
    offset = where(is_near, (y.anchor - image) + y.offset, y.offset)
    return Point(where(is_near, image, y.anchor), offset), (limit, image)


def _forward(step: Map, x: Point) -> Point:
    def from_anchor(step: Map, x: Point) -> Point:
        anchor, offset = step.forward_to_point(x.anchor)
        return Point(anchor, offset + step.change(*x))

    def from_sum(step: Map, x: Point) -> Point:
        return step.forward_to_point(x.rounded())

    is_near = abs(primal(x.offset)) < step.radius(primal(x.anchor))
    return Point(*branch(is_near, from_anchor, from_sum, step, x))


def _back_from_anchor(step: Map, y: Point, known: Sequence[Known]) -> Point:
    anchor, start = clamped_inverse(step, y.anchor), y.anchor
    for x, image in known:
        is_on = (y.anchor == image) & np.isfinite(primal(x))
        anchor, start = where(is_on, x, anchor), where(is_on, image, start)
    # The two anchors are equal, but differ in their derivatives unless they move together.
    return Point(anchor, step.inverse_change(anchor, start, y.offset + (y.anchor - start)))


def _back_from_sum(step: Map, y: Point, _: Sequence[Known]) -> Point:
    return Point(np.float64(0), step.inverse_of_point(y))
