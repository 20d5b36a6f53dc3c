"""Parameters that move a kink or a jump of the density, such as Laplace's loc or Pareto's scale.

The likelihood is not smooth where such a point crosses an observed value. Those values of the
parameter are its knots. The search compares knots, and runs Newton's method between them.
"""

from math import inf

import numpy as np

from variate.algorithms.fitting.breaks import Break, breakpoint_at, breaks_of, knots_at
from variate.algorithms.fitting.curvature import select
from variate.algorithms.fitting.newton import Contest, Peaks, Status, held, maximize
from variate.algorithms.fitting.objective import Function, Objective, Problems
from variate.algorithms.fitting.rows import Rows, data_edge
from variate.algorithms.fitting.shortlist import maximize_shortlist
from variate.core.dataset import Dataset
from variate.core.segments import Index, Segments
from variate.numerics.arithmetic.array import Array
from variate.numerics.caching import lazy_property
from variate.runtime.tensors import Doubles, Flags

# How many knots on either side of the best one are compared at once.
_WIDE_WINDOW, _NARROW_WINDOW = 32, 8
_MOST_ROWS_FOR_WIDE_WINDOW = 4096
_MOST_ROUNDS, _MOST_CYCLES = 64, 6
# The stretches between knots are searched next to this many of the best knots.
_REFINED = 3
# A cycle that moves no parameter by more than this share of itself is the last.
_SAME_PLACE = 1e-13
# So is one that finds no peak and gains less than this, as it creeps towards a limit or a corner.
_LEAST_GAIN = 1e-6
# A place with this much more log likelihood puts a peak outside its 95% interval.
_PLAIN_GAIN = 2.0
# A peak is checked by a step of this length, along which its derivative must stay below this.
_CHECKING_STEP, _LEAST_RISE = 1e-7, 1e-3


class Knots:
    """The knots of each group of an objective, and the search along them."""

    def __init__(self, objective: Objective) -> None:
        self._objective, breaks = objective, breaks_of(objective.template)
        self._breaks = breaks
        self._searched = [
            x for x in breaks if not x.side or _may_pass_knots(objective.rows, x.side)
        ]
        # An end that a peak lies within stays one double clear of the data, since the density is 0
        # on it, and far slower to compute. Where the peak is on that end too, it is a corner.
        has_peak = any(each.between for each in objective.template.parameters)
        self._clear_ends = [each.axis for each in breaks if each.side and has_peak]
        self._tables: dict[int, tuple[Doubles, Segments]] = {}

    def __bool__(self) -> bool:
        return bool(self._searched)

    @lazy_property
    def problems(self) -> Problems:
        """One for each group, within the caller's bounds and those that the data set."""
        rows, problems = self._objective.rows, self._objective.problems()
        for each in self._breaks:
            if each.side:
                edge = data_edge(rows, each.side > 0)
                edge = (
                    np.nextafter(edge, each.side * inf) if each.axis in self._clear_ends else edge
                )
                problems = problems.within(
                    each.axis, *(edge, inf) if each.side > 0 else (-inf, edge)
                )
        return problems

    def is_on_knot(self, each: Break, group: Index, point: Doubles) -> Flags:
        x, rows = point[:, each.axis], self._objective.rows
        if each not in self._searched:
            return np.asarray(x == data_edge(rows, each.side > 0)[group])
        knots, runs = self._table(each)
        first = runs.starts[group]
        return np.asarray(x == knots[first + _rank(knots, first, runs.counts[group], x)])

    def is_among_exact_rows(self, each: Break, point: Doubles) -> Flags:
        """Whether a kink has exact values on both sides, or is on one."""
        rows, place = self._objective.rows, point[:, each.axis]
        x = rows.columns["value"]
        least = rows.reduce(np.minimum, np.where(rows.is_exact, x, inf))
        greatest = rows.reduce(np.maximum, np.where(rows.is_exact, x, -inf))
        place = place if each.is_identity else breakpoint_at(self._objective.template, each, place)
        found: Flags = (least <= place) & (place <= greatest)
        return found

    def is_beside_ties(self, starts: Problems, peaks: Peaks) -> Flags:
        """Where a peak is plainly beaten by moving a kink alone, back to where it started.

        A cusp on tied values has an unbounded likelihood. The peaks that remain are then off to
        one side of the data, and describe them badly.
        """
        rows, found = self._objective.rows, np.zeros(len(starts.group), bool)
        for each in self._searched:
            has_ties = rows.each(rows.is_complete & (rows.data.total > self._table(each)[1].counts))
            is_open = has_ties[starts.group] & (peaks.status == Status.CONVERGED) & each.is_kink
            if len(index := np.flatnonzero(is_open)):
                group, point = starts.group[index], peaks.point[index]
                point[:, each.axis] = starts.point[index, each.axis]
                gain = self._objective.value(group, point) - peaks.value[index]
                found[index] |= gain * rows.events[group] > _PLAIN_GAIN
        return found

    def maximize(
        self,
        function: Function,
        problems: Problems,
        contest: Contest | None = None,
        *,
        everywhere: bool,
    ) -> Peaks:
        """Like Newton's `maximize`. With `everywhere`, a kink is tried all over the data."""
        if not self._searched:
            return maximize(function, problems, contest)
        axes = np.arange(problems.point.shape[1])
        is_knotted = np.isin(axes, [each.axis for each in self._searched])
        peaks = maximize(function, held(problems, is_knotted))
        moves: Array = (problems.lower < problems.upper).any(0)
        searched = [each for each in self._searched if moves[each.axis]]
        for _ in range(_MOST_CYCLES if len(searched) > 1 else 1):
            before, height = peaks.point[:, is_knotted], peaks.value.copy()
            for each in searched:
                # No search finds its way back from the plateau towards a limit.
                point = select(peaks.status == Status.CONVERGED, peaks.point, problems.point)
                others = held(problems._replace(point=point), is_knotted & (axes != each.axis))
                self._search(function, others, peaks, each, everywhere and each.is_kink)
            if len(searched) > 1:
                self._together(function, problems, peaks)
            is_still = np.isclose(before, peaks.point[:, is_knotted], _SAME_PLACE, 0).all(1)
            is_idle = (peaks.status < Status.CONVERGED) & (peaks.value < height + _LEAST_GAIN)
            if (is_still | is_idle).all():
                break
        rises = _still_rises(function, problems._replace(point=peaks.point), is_knotted)
        peaks.status[rises & (peaks.status == Status.CONVERGED)] = Status.LEVELLED
        return peaks

    def _together(self, function: Function, problems: Problems, peaks: Peaks) -> None:
        """Taking turns converges slowly, so those that ended between knots go on together."""
        ends = problems._replace(point=peaks.point.copy())
        is_on_knot = np.zeros(ends.point.shape, bool)
        for each in self._searched:
            is_on_knot[:, each.axis] = self.is_on_knot(each, ends.group, ends.point)
        found = maximize(function, held(ends, is_on_knot))
        index = np.flatnonzero(found.status == Status.CONVERGED)
        peaks.improve(index, found.take(index), on_ties=True)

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
        on_leaders = np.empty((*leaders.shape, start.shape[1]))
        for _ in range(_MOST_ROUNDS):
            tries = Segments(2 * window[running] + 1)
            owner = running[tries.labels]
            rank = centre[owner] + stride[owner] * (tries.positions - window[owner])
            rank = np.clip(rank, 0, count[owner] - 1)
            is_new = (tries.positions == 0) | (rank != np.roll(rank, 1))
            owner, rank = owner[is_new], rank[is_new]
            place = knots[first[owner] + rank]
            tried = problems._replace(point=start).take(owner).within(axis, place, place)
            # With the peak held, the likelihood has one maximum in the ends, so it is foreseeable.
            if function is self._objective and self._clear_ends:
                found = maximize_shortlist(self._objective, tried, peaks.take(owner), owner)
            else:
                found = maximize(function, tried, Contest(peaks.take(owner), owner))
            improved = peaks.improve(owner, found)

            tries = Segments(np.bincount(owner)[running])
            order = np.lexsort((-found.merit, owner))
            top = order[
                tries.starts[:, None] + np.minimum(range(_REFINED), tries.counts[:, None] - 1)
            ]
            leaders[running], on_leaders[running], best = rank[top], found.point[top], top[:, 0]
            is_on_rim = abs(rank[best] - centre[running]) >= (stride * window)[running]
            goes_on = is_on_rim & np.isin(running, improved) & (count > 2 * window + 1)[running]
            # An end of the support that has met the data would be a poor start at any other knot.
            ends = found.point[best]
            is_stuck = (ends == problems.lower[running]) | (ends == problems.upper[running])
            is_good = found.status[best] == Status.CONVERGED
            is_good &= ~is_stuck[:, self._clear_ends].any(1)
            centre[running], start[running[is_good]] = rank[best], found.point[best[is_good]]
            running, goes_on = (x[goes_on | (stride[running] > 1)] for x in (running, goes_on))
            if not len(running):
                break
            finer = -(-stride[running] // np.where(is_wide[running], 8, 4))
            stride[running] = np.where(goes_on, stride[running], finer)

        # Stretch r lies between the knots of rank r - 1 and r.
        stretches = np.hstack([leaders, leaders + 1])
        is_complete = self._objective.rows.each(self._objective.rows.is_complete)[problems.group]
        # A peak between two ends has its corners, which beat any place beyond complete data. The
        # likelihood itself is also convex between knots, so its best is on one (Oliver, 1972).
        is_needless = (is_complete & (everywhere and bool(self._clear_ends)))[:, None]
        if function is self._objective and is_needless.all():
            return
        if everywhere and is_complete.any():
            stretches[is_complete[:, None] & _falls_away(function, problems, axis, on_leaders)] = -1
        if everywhere:
            stretches = np.hstack([stretches, np.where(is_needless, -1, np.outer(count, [0, 1]))])
        elif each.side:
            # The knots that an end may not pass all tie, so the best need not be the outermost.
            stretches = np.hstack([stretches, count[:, None] * (each.side > 0)])
        self._between(function, problems._replace(point=start), peaks, each, stretches)

    def _between(
        self,
        function: Function,
        problems: Problems,
        peaks: Peaks,
        each: Break,
        stretches: Index,
    ) -> None:
        """Improves the peaks by each problem's row of stretches between knots. -1 is none."""
        knots, runs = self._table(each)
        first, count = runs.starts[problems.group, None], runs.counts[problems.group, None]
        stretches.sort(1)
        owner, column = np.nonzero(np.diff(stretches, prepend=-1))
        if not len(owner):
            return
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
            contest = Contest(peaks.take(owner[inner]), owner[inner])
            found = maximize(function, tried.within(axis, middle, middle).take(inner), contest)
            peaks.improve(owner[inner], found, on_ties=True)
        contest = Contest(peaks.take(owner), owner)
        peaks.improve(owner, maximize(function, tried.within(axis, lower, upper), contest))

    def _table(self, each: Break) -> tuple[Doubles, Segments]:
        """Each group's distinct knots, in rising order."""
        if each.axis not in self._tables:
            rows = self._objective.rows
            x: Array = rows.columns["value"]
            groups = rows.groups
            if "value_upper" in rows.columns:
                x, groups = np.stack([x, rows.upper], 1).ravel(), Segments(2 * groups.counts)
            if not each.is_identity:
                x = np.where(np.isfinite(x), knots_at(self._objective.template, each, x), x)
            # An open end is no knot, so it repeats another. A group with no other gets any one.
            other = groups.reduce(np.fmax, np.where(np.isfinite(x), x, np.nan))
            other = np.nan_to_num(other, nan=self._objective.template.example[each.axis])
            x = np.where(np.isfinite(x), x, groups.expand(other))
            x = Dataset(x).ordered.values if rows.count == 1 else groups.sorted(x)
            is_new = x != np.roll(x, 1)
            is_new[groups.starts] = True
            self._tables[each.axis] = x[is_new], Segments(groups.reduce(np.add, is_new * 1))
        return self._tables[each.axis]


def _may_pass_knots(rows: Rows, side: int) -> bool:
    """Whether an end of the support can enter a row's interval. If not, it meets no knot."""
    if "value_upper" not in rows.columns:
        return "truncated_above" in rows.columns
    far_ends = rows.upper if side > 0 else rows.columns["value"]
    is_beyond = side * far_ends > side * rows.groups.expand(data_edge(rows, side > 0))
    return "truncated_above" in rows.columns or bool((is_beyond & np.isfinite(far_ends)).any())


def _falls_away(function: Function, problems: Problems, axis: int, points: Doubles) -> Flags:
    """Whether the function plainly falls below each of a problem's knots, and then above each."""
    sides = np.repeat([-1.0, 1.0], points.shape[1])
    points = np.tile(points, (1, 2, 1))
    points[..., axis] = np.nextafter(points[..., axis], sides * inf)
    values, gradients = function.gradient(problems, points)
    units = function.objective.units(problems.group, points[:, 0])[:, axis, None]
    found: Flags = (values == -inf) | (sides * gradients[..., axis] * units < -_LEAST_RISE)
    return found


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


def _rank(knots: Doubles, first: Index, count: Index, x: Doubles) -> Index:
    """The rank of the first knot of each run that is at least `x`, or else of the last."""
    low, high = np.zeros_like(count), count - 1
    while (low < high).any():
        middle = (low + high) // 2
        is_below = (knots[first + middle] < x) & (low < high)
        low, high = np.where(is_below, middle + 1, low), np.where(is_below, high, middle)
    return low
