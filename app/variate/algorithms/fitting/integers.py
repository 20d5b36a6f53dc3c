"""Fits in which every free parameter is a whole number, so that there is no gradient to follow.

The likelihood is taken to have one peak in the last parameter. Rounding that one makes the profile
of any other jagged, so each of those is tried at many values, with a search inside for each.
"""

from collections.abc import Sequence
from math import inf

import numpy as np
from scipy import special

from variate.algorithms.fitting.analysis import Analysis
from variate.algorithms.fitting.newton import NOISE
from variate.algorithms.fitting.objective import Objective, Problems
from variate.algorithms.fitting.refusals import OUTSIDE_SUPPORT, keeps_rising
from variate.algorithms.fitting.rows import Rows
from variate.algorithms.fitting.screening import Refusal
from variate.algorithms.fitting.targets import quantile_target
from variate.algorithms.fitting.template import Template
from variate.core.segments import Segments
from variate.numerics.caching import lazy_property
from variate.runtime.tensors import Doubles
from variate.runtime.tiles import BLOCK_SIZE

# Every value this near the best so far is tried, by how many parameters remain to be searched.
_WINDOWS = {2: 32, 3: 12}
# Beyond the window, these multiples of the best so far.
_FACTORS = np.array([0.25, 0.5, 0.7, 0.85, 0.95, 0.99, 1.01, 1.05, 1.2, 1.4, 2, 4, 32])
# Past this, neighbouring whole numbers have the same likelihood but for rounding.
_LARGEST = 2.0**53
_LEVEL_GAIN = 1e-9


def solve_whole(template: Template, rows: Rows) -> tuple[Doubles, dict[int, Refusal]]:
    lattice = _Lattice(template, rows)
    axes = list(range(len(template.free)))
    best, value = lattice.maximize(lattice.problems, axes)
    refusals = dict.fromkeys(np.flatnonzero(value == -inf).tolist(), OUTSIDE_SUPPORT)
    start = lattice.started(lattice.problems, axes).point
    for axis in reversed(axes):
        # A parameter that has run far, and is as good twice as far, was nearing a limit.
        x, run = best.point[:, axis], best.point[:, axis] - start[:, axis]
        is_far = (abs(run) > 100 * (1 + abs(start[:, axis]))) | (abs(x) >= _LARGEST)
        is_far &= (x + run >= best.lower[:, axis]) & (x + run <= best.upper[:, axis])
        if len(index := np.flatnonzero(is_far & (value > -inf))):
            further = lattice.profile(best.take(index), axis, (x + run)[index])
            for group in index[further > value[index] - _LEVEL_GAIN * (1 + abs(further))].tolist():
                refusals[group] = keeps_rising(template, axis, run[group] > 0)
    return best.point, refusals


class WholeAnalysis(Analysis):
    """Whole numbers have no standard errors. Their intervals are the values within the cut-off."""

    @lazy_property
    def standard_error(self) -> Doubles:
        return np.full(self._point.shape, np.nan)

    @lazy_property
    def correlation(self) -> Doubles:
        return np.full((*self._point.shape, self._point.shape[1]), np.nan)

    def intervals(self, confidence: float) -> Doubles:
        template, rows, point = self._template, self._rows, self._point
        lattice, found = _Lattice(template, rows), np.empty((*point.shape, 2))
        peaks = lattice.problems._replace(point=point)
        for axis, path in enumerate(template.free):
            # An end of the support has two degrees of freedom, as on the edge of continuous data.
            freedom = 2 if path in template.formulas.bounds[:2] else 1
            drop = special.gammaincinv(freedom / 2, confidence) / rows.events
            least = lattice.value(peaks) - drop
            for number, side in enumerate((-1.0, 1.0)):
                found[:, axis, number] = lattice.last_above(peaks, axis, side, least)
        return found

    def quantiles(self, levels: Sequence[float], confidence: float | None) -> Doubles:
        """Only one free parameter gives them an interval, through the ends of its own."""
        found = np.full((self._rows.count, len(levels), 2 if confidence is None else 4), np.nan)
        group = np.arange(self._rows.count)
        for number, level in enumerate(levels):
            target = quantile_target(self._objective, level)
            found[:, number, 0] = target.measure(group, self._point[:, None])[0][:, 0]
            if confidence is not None and len(self._template.free) == 1:
                ends = self.intervals(confidence).swapaxes(1, 2)
                found[:, number, 2:] = np.sort(target.measure(group, ends.clip(max=_LARGEST))[0])
        for varies in self._rows.varies.values():
            found[self._rows.each(varies)] = np.nan
        return np.asarray(np.ceil(found) + 0.0)


class _Lattice:
    """The searches among whole numbers. Values are those of the objective."""

    def __init__(self, template: Template, rows: Rows) -> None:
        self._template, self._rows = template, rows.tallied()
        self._objective = Objective(template, self._rows)
        self.problems = self._objective.problems()

    def value(self, problems: Problems) -> Doubles:
        return self._objective.value(problems.group, problems.point)

    def started(self, problems: Problems, axes: list[int]) -> Problems:
        """With the family's estimate on these axes, given the others."""
        template, point = self._template, problems.point.copy()
        for cut in Segments(self._rows.groups.counts[problems.group]).batches(BLOCK_SIZE):
            rows = self._rows.take(problems.group[cut])
            given = template.named(point[cut] if rows.count > 1 else point[cut][0])
            for axis in axes:
                del given[template.free[axis]]
            estimate = template.formulas.estimate(
                rows.sample(template.formulas), rows.fixed | given
            )
            assert estimate, "A family of whole parameters has an estimate"
            for axis in axes:
                point[cut, axis] = np.rint(estimate.parameters[template.free[axis]])
        return problems.starting_at(point)

    def maximize(self, problems: Problems, axes: list[int]) -> tuple[Problems, Doubles]:
        """The best points on these axes, and their values."""
        if not axes:
            return problems, self.value(problems)
        best = self.started(problems, axes)
        value, running = self.value(best), np.arange(len(best.group))
        axis, inner, stride = axes[0], axes[1:], np.ones(len(running))
        while len(running):
            x = best.point[running, axis, None]
            if inner:
                window = _WINDOWS.get(len(axes), min(_WINDOWS.values()))
                places = np.hstack([x + np.arange(-window, window + 1), np.rint(x * _FACTORS)])
            else:
                places = x + stride[running, None] * [-1, 1]
            found, values = self._best_of(best.take(running), axis, places, inner)
            is_gain = values > value[running] + NOISE * (1 + abs(values))
            best.point[running[is_gain]], value[running[is_gain]] = found[is_gain], values[is_gain]
            goes_on = (is_gain | (stride[running] > 1)) & (abs(x[:, 0]) < _LARGEST)
            if not inner:
                stride[running] *= np.where(is_gain, 2, 0.5)
            running = running[goes_on]
        return best, value

    def profile(self, problems: Problems, axis: int, x: Doubles) -> Doubles:
        others = [other for other in range(len(self._template.free)) if other != axis]
        return self._best_of(problems, axis, x[:, None], others)[1]

    def last_above(self, peaks: Problems, axis: int, side: float, least: Doubles) -> Doubles:
        """The end, on one side of each peak, of the values whose profile is at least `least`."""
        x, limit = peaks.point[:, axis], (peaks.upper if side > 0 else peaks.lower)[:, axis]
        inside, outside = np.zeros(len(x)), np.minimum(abs(limit - x) + 1, _LARGEST / 2)
        while len(index := np.flatnonzero(outside - inside > 1)):
            near = inside[index]
            distance = np.minimum(2 * near + 1, np.floor((near + outside[index]) / 2))
            found = self.profile(peaks.take(index), axis, x[index] + side * distance)
            is_inside = found >= least[index]
            inside[index[is_inside]] = distance[is_inside]
            outside[index[~is_inside]] = distance[~is_inside]
        return np.where(outside < _LARGEST / 2, x + side * inside, limit)

    def _best_of(
        self, problems: Problems, axis: int, places: Doubles, inner: list[int]
    ) -> tuple[Doubles, Doubles]:
        """For each problem, the best point that has one of its row of `places`, and the value."""
        points, values = problems.point.copy(), np.empty(len(places))
        sizes = self._rows.groups.counts[problems.group] * places.shape[1]
        for cut in Segments(sizes).batches(BLOCK_SIZE):
            runs = Segments(np.full(cut.stop - cut.start, places.shape[1]))
            tried = problems.take(cut.start + runs.labels)
            tried.point[:, axis] = places[cut].ravel()
            found, value = self.maximize(tried.starting_at(tried.point), inner)
            best = runs.argmin(-value)
            points[cut], values[cut] = found.point[best], value[best]
        return points, values
