"""Maxima at which a parameter meets one of the two that it must lie between.

A triangle's peak may fall on its lower end, for example. No step of the search reaches that point:
the rule is not a bound on one parameter, and the likelihood is infinitely steep beside it.
"""

from collections.abc import Callable, Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from variate.algorithms.fitting.newton import Contest, Peaks, Status, maximize
from variate.algorithms.fitting.objective import Function, Objective, Problems
from variate.algorithms.fitting.rows import Rows, data_edge
from variate.algorithms.fitting.template import Template
from variate.core.estimate import Estimate
from variate.core.segments import Index
from variate.runtime.tensors import Doubles, Flags

# The most that the log likelihood of a row gains as a corner moves in by the spread of the data.
_STEEPEST_SCORE = 2.0


class Corners:
    """The searches with such a pair held together, and the problem that each belongs to."""

    def __init__(self, objective: Objective, problems: Problems, estimate: Estimate | None) -> None:
        self._estimate = estimate
        template, fixed = objective.template, objective.fixed_at(problems.group)
        searches, places, sides = [], [], []
        for inner, end, is_upper in _pairs(template):
            loose = objective.problems().take(problems.group)
            axes = [template.free.index(path) for path in (inner, end) if path in template.free]
            if end in fixed or inner in fixed:
                place = near = fixed[end if end in fixed else inner]
            else:
                # The end comes as near to the data as they allow, though its search stops short.
                near = (problems.lower if is_upper else problems.upper)[:, axes[1]]
                edge = data_edge(objective.rows, is_upper)[problems.group]
                place = loose.within(axes[1], edge, edge).point[:, axes[1]]
            if axes:
                searches.append(_held_at(problems, axes, near))
                places.append(_held_at(loose, axes, place))
                sides.append(is_upper)
        self._objective, self._places, self._sides = objective, places, sides
        self.owners = np.arange(len(problems.group)).repeat(len(searches))
        self.starts = _interleaved(searches) if searches else problems.take(self.owners)

    def improve(self, peaks: Peaks, found: Peaks | None = None) -> Index:
        """Returns which peaks it improved. `found` is where the searches ended, if they ran."""
        if not len(owners := self.owners):
            return owners
        starts, places = self.starts, _interleaved(self._places)
        if not found:
            is_open = ~(self._ceilings() < peaks.merit[owners])
            if not len(owners := owners[is_open]):
                return owners
            starts, places = starts.take(is_open), places.take(is_open)
        # Far from 0, the one double by which a search stops short costs more than a tie allows.
        gap = abs(places.starting_at(starts.point).point - starts.point).max(1)
        loss = _STEEPEST_SCORE * gap / self._objective.spread[starts.group]
        known = peaks.take(owners)
        contest = Contest(known._replace(value=known.value - loss), owners)
        found = found or maximize(self._objective, starts, contest)
        value = found.value + loss * (found.status == Status.CONVERGED)
        found = Peaks(places.starting_at(found.point).point, value, found.status)
        return peaks.improve(owners, found, on_ties=True)

    def _ceilings(self) -> Doubles:
        """A value that each search cannot pass, which is ∞ unless the family tells."""
        rows, group = self._objective.rows, self.starts.group
        if not (self._estimate and self._estimate.corner_ceiling):
            return np.full(len(group), inf)
        sides = [self._estimate.corner_ceiling(is_upper) for is_upper in self._sides]
        ceilings = np.stack([rows.each(np.where(rows.is_complete, x, inf)) for x in sides], 1)
        return ceilings[group, np.arange(len(group)) % len(sides)]


def beside_corners(
    objective: Objective, problems: Problems, shares: tuple[float, float] = (0.5, 0.5)
) -> Problems:
    """The problems, with each pair that has met at their points drawn apart again.

    The end and the inner one move by these shares of the data's spread.
    """
    template, point = objective.template, problems.point.copy()
    values = objective.fixed_at(problems.group) | template.named(problems.point)
    for inner, end, is_upper in _pairs(template):
        step = (values[inner] == values[end]) * objective.spread[problems.group]
        for path, share in ((end, shares[0]), (inner, -shares[1])):
            if path in template.free:
                point[:, template.free.index(path)] += step * (share if is_upper else -share)
    return problems.starting_at(point)


def along_corners(
    function: Function,
    problems: Problems,
    peaks: Peaks,
    search: Callable[[Function, Problems], Peaks] = maximize,
) -> None:
    """Improves the peaks of any function by searches in which such a pair moves as one."""
    objective, every = function.objective, np.arange(len(problems.group))
    free, fixed = objective.template.free, objective.fixed_at(problems.group)
    for inner, end, _ in _pairs(objective.template):
        axes = [free.index(path) for path in (inner, end) if path in free]
        if len(axes) == 2:
            tied = Tied(function, *axes)
            lower, upper = problems.lower[:, tied.inner], problems.upper[:, tied.inner]
            starts = problems.within(tied.end, lower, upper)
            found = search(tied, _held_at(starts, [tied.inner], starts.point[:, tied.end]))
            found = found._replace(point=tied.joined(found.point))
            place = found.point[:, tied.inner]
            index = every[(lower <= place) & (place <= upper)]
            peaks.improve(index, found.take(index), on_ties=True)
        elif axes:
            starts = _held_at(problems, axes, fixed[end if end in fixed else inner])
            peaks.improve(every, search(function, starts), on_ties=True)


def ties(objective: Objective) -> Iterator["Tied"]:
    """The likelihood along each corner of two free parameters."""
    free = objective.template.free
    for inner, end, _ in _pairs(objective.template):
        if inner in free and end in free:
            yield Tied(objective, free.index(inner), free.index(end))


class Tied(NamedTuple):
    """A function in which the parameter on the axis `inner` follows that on the axis `end`."""

    function: Function
    inner: int
    end: int

    @property
    def objective(self) -> Objective:
        return self.function.objective

    def joined(self, points: Doubles) -> Doubles:
        points = points.copy()
        points[..., self.inner] = points[..., self.end]
        return points

    def gradient(self, problems: Problems, points: Doubles) -> tuple[Doubles, Doubles]:
        value, gradient = self.function.gradient(problems, self.joined(points))
        gradient[..., self.end] += gradient[..., self.inner]
        gradient[..., self.inner] = 0.0
        return value, gradient


def _held_at(problems: Problems, axes: list[int], place: Doubles) -> Problems:
    for axis in axes:
        problems = problems.within(axis, place, place)
    return problems


def _interleaved(parts: list[Problems]) -> Problems:
    fields = (np.stack(x, 1) for x in zip(*parts, strict=True))
    return Problems._make(x.reshape(len(x) * len(parts), *x.shape[2:]) for x in fields)


def is_in_corner(template: Template, rows: Rows, point: Doubles) -> Flags:
    """For a point of each group, which parameters equal one that they may not pass."""
    found, values = np.zeros(point.shape, bool), rows.fixed | template.named(point)
    for inner, end, _ in _pairs(template):
        if free := [path for path in (inner, end) if path in template.free]:
            found[:, template.free.index(free[0])] |= values[inner] == values[end]
    return found


def _pairs(template: Template) -> Iterator[tuple[str, str, bool]]:
    for path, each in template.inputs.items():
        for is_upper, name in zip((False, True), each.parameter.between or (), strict=False):
            yield path, each.prefix + name, is_upper
