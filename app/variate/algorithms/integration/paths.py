"""Lays an integral's range out as paths, each from a breakpoint halfway to the next one.

Distances along a path are measured from its own breakpoint, so they keep their digits next to a
pole or a narrow peak, wherever that lies.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from variate.algorithms.integration.evaluator import Evaluator
from variate.core.support import Breakpoints, Point
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import take, where
from variate.numerics.arithmetic.compensated import two_sum
from variate.numerics.arithmetic.dual import primal, tangents, with_value


class Paths(NamedTuple):
    """Arrays on the host, with an entry for each path of each element.

    `unit` is the distance on which the integrand varies near the origin, and is at most `length`.
    A path is singular if it starts on an end of a support, where there may be a pole.
    """

    element: Array
    origin: Point
    direction: Array
    length: Array
    unit: Array
    is_singular: Mask


def lay_out(
    evaluator: Evaluator, lower: Point, upper: Point, breakpoints: Breakpoints
) -> tuple[Paths, Array]:
    """The paths, and a mask (component, element) of the derivatives that do not exist.

    Those are the derivatives in an input that would part two jumps which coincide.
    """
    size, centres, ends = evaluator.size, breakpoints.centres, breakpoints.ends
    # Of points that coincide the first is kept, so that a centre never hides an end's derivatives.
    rows = [lower, upper, *ends, *(centre.point for centre in centres)]
    points = Point(*map(evaluator.table, zip(*rows, strict=True)))
    row, element = np.divmod(np.arange(len(rows) * size), size)
    is_end = (row >= 2) & (row < 2 + len(ends))
    width = evaluator.table([inf] * (2 + len(ends)) + [centre.width for centre in centres])
    width = np.where(width > 0, width, inf)

    errors = [0.0, 0.0, *breakpoints.end_errors]
    error = evaluator.table(errors + [0.0] * (len(rows) - len(errors)))

    place, outside = _clipped(Point(*map(primal, points)), element, size)
    order = np.lexsort((row, place.offset, place.anchor, element))
    points, place, element, is_end, width, outside = take(
        (points, place, element, is_end, width, outside), order
    )
    width = _nearest(width + outside, place, element, len(rows))
    to_end = _nearest(np.where(is_end, outside, inf), place, element, len(rows))
    width = np.where(to_end > 0, np.minimum(width, to_end), width)

    is_repeat = np.append(False, (np.diff(element) == 0) & _are_equal(place))
    on_limit = _on_limit(is_repeat, row[order])
    undefined = _parted_jumps(evaluator, points, is_repeat & is_end & ~on_limit, element)

    kept = np.flatnonzero(~is_repeat)
    is_pair = np.diff(element[kept]) == 0
    left, right = kept[:-1][is_pair], kept[1:][is_pair]
    halved = Point(*(x / 2 for x in points))
    length = take(halved, right).minus(take(halved, left))
    halved = Point(*(x / 2 for x in place))
    exact = take(halved, right).minus(take(halved, left))
    error = _shared_by_anchor(error[order], primal(points.anchor), element)
    exact = np.maximum(exact + (error[right] - error[left]) / 2, 0.0)
    length = where(exact < inf, with_value(length, exact), inf)

    start, pair = np.append(left, right), np.tile(np.arange(left.size), 2)
    length, direction = take(length, pair), np.repeat([1.0, -1.0], left.size)
    # A path that is only a little longer than its unit is one panel.
    unit = np.where(primal(length) < 3 * width[start], primal(length), width[start])
    unit = np.where(unit < inf, unit, np.maximum(abs(place.anchor[start]), 1.0))
    paths = Paths(element[start], take(points, start), direction, length, unit, to_end[start] == 0)
    return take(paths, np.flatnonzero(np.isfinite(place.anchor[start]) & (unit > 0))), undefined


def _clipped(points: Point, element: Array, size: int) -> tuple[Point, Array]:
    """The points in a form that sorts, moved within the limits, and how far they were moved."""
    rounded, error = two_sum(*points)
    place = Point(rounded, np.where(np.isfinite(error), error, 0.0))
    lower, upper = take(place, element), take(place, element + size)
    is_above = place.minus(upper) > 0
    is_below = (place.minus(lower) < 0) | np.isnan(rounded)
    clipped = Point(
        *map(lambda *xs: np.select([is_below, is_above], xs[1:], xs[0]), place, lower, upper)
    )
    moved = abs(place.minus(clipped))
    return clipped, np.where(np.isnan(moved), inf, moved)


def _nearest(reach: Array, place: Point, element: Array, count: int) -> Array:
    """For each point, the least reach plus distance among its element's `count` sorted points."""
    reach, shift = reach.copy(), 1
    while shift < count:
        behind, ahead = slice(-shift), slice(shift, None)
        distance = take(place, ahead).minus(take(place, behind))
        distance = np.where(element[ahead] == element[behind], distance, inf)
        reach[ahead] = np.fmin(reach[ahead], reach[behind] + distance)
        reach[behind] = np.fmin(reach[behind], reach[ahead] + distance)
        shift *= 2
    return reach


def _shared_by_anchor(error: Array, anchor: Array, element: Array) -> Array:
    """An end's rounding error applies to every point that is measured from the same anchor."""
    order = np.lexsort((-abs(error), anchor, element))
    is_first = np.append(True, (np.diff(element[order]) != 0) | (np.diff(anchor[order]) != 0))
    shared = np.empty_like(error)
    shared[order] = error[order][is_first][np.cumsum(is_first) - 1]
    return shared


def _are_equal(place: Point) -> Mask:
    """Whether each point after the first is equal to the one before it."""
    return (place.anchor[1:] == place.anchor[:-1]) & (place.offset[1:] == place.offset[:-1])


def _on_limit(is_repeat: Mask, row: Array) -> Mask:
    return row[~is_repeat][np.cumsum(~is_repeat) - 1] < 2


def _parted_jumps(evaluator: Evaluator, points: Point, is_doubled: Mask, element: Array) -> Mask:
    undefined = np.zeros((1 + len(evaluator.names), evaluator.size), bool)
    doubled, derivatives = np.flatnonzero(is_doubled), tangents(points.rounded())
    for elements, name in zip(undefined[1:], evaluator.names, strict=True):
        if name in derivatives:
            parts = derivatives[name][doubled] != derivatives[name][doubled - 1]
            elements[element[doubled[parts]]] = True
    return undefined
