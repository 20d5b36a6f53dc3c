"""Parameters that move a kink or a jump of the density, such as Laplace's loc or Pareto's scale.

The likelihood is not smooth where such a point crosses an observed value. Those values of the
parameter are its knots. The search compares knots, and runs Newton's method between them.
"""

from functools import lru_cache
from math import inf
from typing import NamedTuple

import numpy as np

from variate.algorithms.fitting.newton import Peaks, Status, held, maximize
from variate.algorithms.fitting.objective import Function, Objective, Problems
from variate.algorithms.fitting.template import Template
from variate.core.dataset import Dataset
from variate.core.segments import Index, Segments
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.numerics.caching import lazy_property
from variate.runtime.tensors import Doubles, Flags

# How many knots on either side of the best one are compared at once.
_WIDE_WINDOW, _NARROW_WINDOW = 32, 8
_MOST_ROWS_FOR_WIDE_WINDOW = 4096
_MOST_ROUNDS, _MOST_CYCLES = 64, 6
# The stretches between knots are searched next to this many of the best knots.
_REFINED = 3
# A peak is checked by a step of this length, along which its derivative must stay below this.
_CHECKING_STEP, _LEAST_RISE = 1e-7, 1e-3


class Break(NamedTuple):
    """A free parameter that moves one of the distribution's breakpoints."""

    axis: int
    # The place of that point in `_breakpoints`, and whether it is the parameter itself.
    number: int
    is_identity: bool
    is_kink: bool
    # -1 or 1 if the parameter is the lower or the upper end of the whole support, and otherwise 0.
    side: int


@lru_cache(256)
def breaks_of(template: Template) -> list[Break]:
    """Found by moving each parameter, and seeing which breakpoints move with it."""
    formulas, found = template.formulas, []
    for axis, path in enumerate([] if formulas.discrete else template.free):
        each, start = template.inputs[path], template.example[axis]
        x = template.bijections[axis].move(start, np.array([0, 2.0**-20]), 1 + abs(start))
        is_kink = is_end = False
        if each.is_of_family and isinstance(each.part, Univariate):
            part = each.part.bind({**each.part.block, each.parameter.name: x})
            is_kink = any(np.all(point == x) for point in part.kinks())
            is_end = any(np.all(point == x) for point in part.support()[:2])
            if not (is_kink or is_end):
                continue
        moved = formulas.bind({**formulas.block, path: x})
        centres, ends = _breakpoints(moved)
        points = [np.broadcast_to(point, 2) for point in (*centres, *ends)]
        places = range(len(centres)) if is_kink else range(len(centres), len(points))
        numbers = [n for n in places if np.all(points[n] == x)]
        is_identity = bool(numbers)
        if not numbers and (is_kink or is_end):
            numbers = [n for n in places if points[n][0] != points[n][1]]
        if not numbers and not each.is_of_family and _has_kinks(template):
            numbers = [n for n in range(len(centres)) if np.all(points[n] == x)]
            is_kink = is_identity = True
        if numbers:
            lower, upper, _ = moved.support()
            side = 0 if template.shares else int(np.all(upper == x)) - int(np.all(lower == x))
            found.append(Break(axis, numbers[0], is_identity, is_kink, side))
    return found


def _has_kinks(template: Template) -> bool:
    parts = (each.part for each in template.inputs.values() if each.is_of_family)
    return any(isinstance(part, Univariate) and part.kinks() for part in parts)


def _breakpoints(formulas: Univariate) -> tuple[list[Array], list[Array]]:
    if formulas.is_composed:
        found = formulas.breakpoints()
        return [x.point.rounded() for x in found.centres], [x.rounded() for x in found.ends]
    return formulas.kinks(), list(formulas.support()[:2])


class Knots:
    """The knots of each group of an objective, and the search along them."""

    def __init__(self, objective: Objective) -> None:
        self._objective, breaks = objective, breaks_of(objective.template)
        self._breaks = breaks
        rows = objective.rows
        has_intervals = "value_upper" in rows.columns or "truncated_above" in rows.columns
        # Up to the outermost value, the likelihood is smooth in an end of the support.
        self._searched = [each for each in breaks if not each.side or has_intervals]
        self._tables: dict[int, tuple[Doubles, Segments]] = {}

    def __bool__(self) -> bool:
        return bool(self._searched)

    @lazy_property
    def problems(self) -> Problems:
        """One for each group, within the caller's bounds and those that the data set."""
        template, rows = self._objective.template, self._objective.rows
        box = np.maximum(template.box[0], template.floors), template.box[1], template.example
        lower, upper, point = (np.tile(x, (rows.count, 1)) for x in box)
        problems = Problems(np.arange(rows.count), point, lower, upper, np.empty((rows.count, 0)))
        for each in self._breaks:
            if each.side < 0:
                problems = problems.within(each.axis, -inf, rows.reduce(np.minimum, rows.upper))
            elif each.side > 0:
                problems = problems.within(each.axis, rows.data.greatest, inf)
        return problems

    def is_on_knot(self, each: Break, point: Doubles) -> Flags:
        """For one point of each group."""
        if each not in self._searched:
            rows = self._objective.rows
            edge = rows.data.greatest if each.side > 0 else rows.reduce(np.minimum, rows.upper)
            return np.asarray(point[:, each.axis] == edge)
        knots, runs = self._table(each)
        found: Flags = runs.reduce(np.logical_or, knots == runs.expand(point[:, each.axis]))
        return found

    def is_among_exact_rows(self, each: Break, point: Doubles) -> Flags:
        """Whether a kink has exact values on both sides, or is on one."""
        rows, place = self._objective.rows, point[:, each.axis]
        x = rows.columns["value"]
        least = rows.reduce(np.minimum, np.where(rows.is_exact, x, inf))
        greatest = rows.reduce(np.maximum, np.where(rows.is_exact, x, -inf))
        place = place if each.is_identity else self._breakpoint(each, place)
        found: Flags = (least <= place) & (place <= greatest)
        return found

    def maximize(self, function: Function, problems: Problems, *, everywhere: bool) -> Peaks:
        """Like Newton's `maximize`. With `everywhere`, a kink is tried all over the data."""
        if not self._searched:
            return maximize(function, problems)
        axes = np.arange(problems.point.shape[1])
        is_knotted = np.isin(axes, [each.axis for each in self._searched])
        peaks = maximize(function, held(problems, is_knotted))
        for _ in range(_MOST_CYCLES if len(self._searched) > 1 else 1):
            before = peaks.point[:, is_knotted]
            for each in self._searched:
                point = np.where(
                    (peaks.status > Status.FAILED)[:, None], peaks.point, problems.point
                )
                others = held(problems._replace(point=point), is_knotted & (axes != each.axis))
                self._search(function, others, peaks, each, everywhere and each.is_kink)
            if np.array_equal(before, peaks.point[:, is_knotted]):
                break
        peaks.status[_still_rises(function, problems._replace(point=peaks.point), is_knotted)] = (
            Status.FAILED
        )
        return peaks

    def _search(
        self, function: Function, problems: Problems, peaks: Peaks, each: Break, everywhere: bool
    ) -> None:
        """Improves the peaks: by evenly spaced knots, and then by closer ones around the best."""
        knots, runs = self._table(each)
        first, count, axis = runs.starts[problems.group], runs.counts[problems.group], each.axis
        is_wide = everywhere & (count <= _MOST_ROWS_FOR_WIDE_WINDOW)
        window = np.where(is_wide, _WIDE_WINDOW, _NARROW_WINDOW)
        centre = count // 2 if everywhere else _rank(knots, first, count, problems.point[:, axis])
        stride = -(-count // (2 * window if everywhere else 512))
        start, running = problems.point.copy(), np.arange(len(count))
        leaders = np.zeros((len(count), _REFINED), np.intp)
        for _ in range(_MOST_ROUNDS):
            tries = Segments(2 * window[running] + 1)
            owner = running[tries.labels]
            rank = centre[owner] + stride[owner] * (tries.positions - window[owner])
            rank = np.clip(rank, 0, count[owner] - 1)
            is_new = (tries.positions == 0) | (rank != np.roll(rank, 1))
            owner, rank = owner[is_new], rank[is_new]
            place = knots[first[owner] + rank]
            tried = problems._replace(point=start).take(owner).within(axis, place, place)
            found = maximize(function, tried)
            improved = peaks.improve(owner, found)

            tries = Segments(np.bincount(owner)[running])
            order = np.lexsort((-found.merit, owner))
            top = order[
                tries.starts[:, None] + np.minimum(range(_REFINED), tries.counts[:, None] - 1)
            ]
            leaders[running], best = rank[top], top[:, 0]
            is_on_rim = abs(rank[best] - centre[running]) >= (stride * window)[running]
            goes_on = is_on_rim & np.isin(running, improved) & (count > 2 * window + 1)[running]
            is_good = found.status[best] > Status.FAILED
            centre[running], start[running[is_good]] = rank[best], found.point[best[is_good]]
            running, goes_on = (x[goes_on | (stride[running] > 1)] for x in (running, goes_on))
            if not len(running):
                break
            finer = -(-stride[running] // np.where(is_wide[running], 8, 4))
            stride[running] = np.where(goes_on, stride[running], finer)
        self._between(function, problems._replace(point=start), peaks, each, leaders, everywhere)

    def _between(
        self,
        function: Function,
        problems: Problems,
        peaks: Peaks,
        each: Break,
        leaders: Index,
        everywhere: bool,
    ) -> None:
        """Improves the peaks by the stretches next to the best knots, and beyond the data."""
        knots, runs = self._table(each)
        first, count = runs.starts[problems.group, None], runs.counts[problems.group, None]
        # Stretch r lies between the knots of rank r - 1 and r.
        stretches = np.hstack([leaders, leaders + 1, *([0 * count, count] if everywhere else [])])
        stretches.sort(1)
        owner, column = np.nonzero(np.diff(stretches, prepend=-1))
        rank, first, count = stretches[owner, column], first[owner, 0], count[owner, 0]
        below, above = (
            knots[first + np.maximum(rank - 1, 0)],
            knots[first + np.minimum(rank, count - 1)],
        )
        tried, axis = problems.take(owner), each.axis
        outward = 0.5 * (rank == count) - 0.5 * (rank == 0)
        units = function.objective.units(tried.group, tried.point)[:, axis]
        bijection = function.objective.template.bijections[axis]
        middle = tried.point[:, axis] = bijection.move(below / 2 + above / 2, outward, units)
        lower = np.where(rank > 0, np.nextafter(below, inf), -inf)
        upper = np.where(rank < count, np.nextafter(above, -inf), inf)
        if each.is_kink:
            # Where the likelihood is level between two knots, the fit is their midpoint.
            inner = np.flatnonzero(outward == 0)
            found = maximize(function, tried.within(axis, middle, middle).take(inner))
            peaks.improve(owner[inner], found, on_ties=True)
        peaks.improve(owner, maximize(function, tried.within(axis, lower, upper)))

    def _table(self, each: Break) -> tuple[Doubles, Segments]:
        """Each group's distinct knots, in rising order."""
        if each.axis not in self._tables:
            rows = self._objective.rows
            x, groups = rows.columns["value"], rows.groups
            if "value_upper" in rows.columns:
                x, groups = np.stack([x, rows.upper], 1).ravel(), Segments(2 * groups.counts)
            x = x if each.is_identity else self._inverse(each, x)
            x = np.where(np.isfinite(x), x, self._objective.template.example[each.axis])
            x = Dataset(x).ordered.values if rows.count == 1 else x[groups.argsort(x)]
            is_new = x != np.roll(x, 1)
            is_new[groups.starts] = True
            self._tables[each.axis] = x[is_new], Segments(groups.reduce(np.add, is_new * 1))
        return self._tables[each.axis]

    def _breakpoint(self, each: Break, parameter: Doubles) -> Doubles:
        template = self._objective.template
        formulas = template.formulas
        centres, ends = _breakpoints(
            formulas.bind({**formulas.block, template.free[each.axis]: parameter})
        )
        return np.broadcast_to([*centres, *ends][each.number], parameter.shape)

    def _inverse(self, each: Break, x: Doubles) -> Doubles:
        """The parameter that puts the breakpoint on each value, by bisection over the doubles."""
        template = self._objective.template
        start, (low, high) = template.example[each.axis], template.ends[:, each.axis]
        near = template.bijections[each.axis].move(start, np.array([0, 2.0**-20]), 1 + abs(start))
        direction = np.sign(np.diff(self._breakpoint(each, near)))
        # An end must stop on the side of the value that leaves the row in the support.
        is_upper_end = (
            not each.is_kink and (each.number - len(_breakpoints(template.formulas)[0])) % 2
        )
        sign = -1 if is_upper_end else 1
        good, bad = (
            np.full(len(x), _ordinal(end)) for end in (low, high)[:: int(sign * direction[0])]
        )
        for _ in range(64):
            middle = (good >> 1) + (bad >> 1) + (good & bad & 1)
            is_good = sign * self._breakpoint(each, _ordinal(middle)) <= sign * x
            good, bad = np.where(is_good, middle, good), np.where(is_good, bad, middle)
        knots: Doubles = _ordinal(good)
        return knots


def _still_rises(function: Function, problems: Problems, is_knotted: Flags) -> Flags:
    """Where the best of the knots is no peak, as happens next to an unbounded likelihood."""
    template, point = function.objective.template, problems.point
    directions = np.eye(len(is_knotted))[is_knotted]
    steps = _CHECKING_STEP * np.vstack([0 * directions[:1], directions, -directions])
    units = function.objective.units(problems.group, point)
    points = template.move(point[:, None], np.tile(steps, (len(point), 1, 1)), units[:, None])
    points = np.clip(points, problems.lower[:, None], problems.upper[:, None])
    values, _ = function.gradient(problems, points)
    found: Flags = values.max(1) - values[:, 0] > _LEAST_RISE * _CHECKING_STEP
    return found


def _ordinal(x: Array) -> Array:
    """Doubles as integers in the same order, or the reverse."""
    if x.dtype == np.float64:
        return np.where(x < 0, -abs(x).view(np.int64), abs(x).view(np.int64))
    return np.copysign(abs(x).view(np.float64), x)


def _rank(knots: Doubles, first: Index, count: Index, x: Doubles) -> Index:
    """The rank of the first knot of each run that is at least `x`, or else of the last."""
    low, high = np.zeros_like(count), count - 1
    while (low < high).any():
        middle = (low + high) // 2
        is_below = (knots[first + middle] < x) & (low < high)
        low, high = np.where(is_below, middle + 1, low), np.where(is_below, high, middle)
    return low
