"""Finds each group's maximum: in closed form if possible, or else as the best of some peaks."""

from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from variate.algorithms.fitting.closed_form import Solved, as_points, closed_form, family_estimate
from variate.algorithms.fitting.components import has_twins, is_spurious, separated_starts
from variate.algorithms.fitting.corners import Corners, along_corners, beside_corners, ties
from variate.algorithms.fitting.integers import solve_whole
from variate.algorithms.fitting.knots import Knots
from variate.algorithms.fitting.newton import Contest, Peaks, Status
from variate.algorithms.fitting.objective import Objective, Problems
from variate.algorithms.fitting.refusals import TIED, after_search, all_censored, without_search
from variate.algorithms.fitting.rows import Rows
from variate.algorithms.fitting.screening import Refusal
from variate.algorithms.fitting.starts import (
    first_start,
    is_vague,
    past_inflections,
    rival_starts,
    scanned,
    smooth_peaks,
)
from variate.algorithms.fitting.straightened import Straightened
from variate.algorithms.fitting.template import Template
from variate.core.estimate import Estimate
from variate.core.segments import Index
from variate.numerics.arithmetic.array import Mask, all_of, any_of
from variate.numerics.caching import lazy_property
from variate.runtime.tensors import Doubles, Flags

# A data set this large is explored on a subsample. Only the peaks found there are refined on it.
_MOST_EXPLORED, _SUBSAMPLE = 65_536, 8192
# Peaks of a subsample whose log likelihoods are this close, for each row, may change places.
_CLOSE_PEAKS = 0.05
# A smaller gain for each row may be only a step further along a plateau, which is no new peak.
_CLEAR_GAIN = 1e-7
# A step costs as much for one group as for many, so up to one in this many may be put off.
_GROUPS_PER_STRAGGLER = 16
# On so few rows a step of several searches costs little more than a step of one.
_MOST_ROWS_AT_ONCE = 512
# In spreads of the data, how far from a corner the search for a narrow peak starts.
_NEAR_CORNER = 2.0**-12, 2.0**-4
DEFERRED = Refusal("value", "is to be fitted with other groups that take many steps")


class Solution(NamedTuple):
    """A point for each group of the rows. It means nothing for a group that has a refusal."""

    point: Doubles
    refusals: dict[int, Refusal]


def solve(
    template: Template, rows: Rows, estimate: Estimate | None, *, may_defer: bool = False
) -> Solution:
    """If it `may_defer`, a few groups that would hold up the others are refused as `DEFERRED`."""
    if not template.free:
        every, point = np.arange(rows.count), np.empty((rows.count, 0))
        is_impossible = Objective(template, rows).log_likelihood(every, point) == -inf
        refusal = Refusal("value", "has a row outside the support, given what is fixed")
        return Solution(point, dict.fromkeys(every[is_impossible].tolist(), refusal))
    stragglers = rows.count // _GROUPS_PER_STRAGGLER if may_defer else 0
    point, (_, is_peak, is_final, is_cut_short) = _closed_or_start(
        template, rows, estimate, stragglers
    )
    if all_of(is_final):
        return Solution(point, {})
    if template.is_whole:
        unsolved = all_censored(rows, np.arange(rows.count)) if not template.bounds else {}
        point, refusals = solve_whole(template, rows)
        return Solution(point, refusals | unsolved)
    is_deferred = ~rows.each(is_peak)
    if np.count_nonzero(is_deferred) > 4 * stragglers:
        is_deferred = rows.each(is_cut_short & (stragglers > 0))
    groups = np.flatnonzero(~rows.each(is_final) & ~is_deferred)
    if (
        template.formulas.discrete
        and estimate
        and not template.bounds
        and any_of(estimate.is_exact)
    ):
        # However the rows were observed, nothing beats an estimate that makes them certain.
        groups = groups[Objective(template, rows).log_likelihood(groups, point[groups]) < 0]
    refusals = without_search(template, rows, estimate, point, groups)
    refusals |= dict.fromkeys(np.flatnonzero(is_deferred).tolist(), DEFERRED)
    if len(groups := np.setdiff1d(groups, list(refusals)) if refusals else groups):
        search = _Search(template, rows, estimate, point, is_peak, groups)
        peaks = search.from_subsample() or search.explore()[0]
        point[groups] = peaks.point
        if (peaks.status < Status.CONVERGED).any():
            refusals |= after_search(search.objective, search.problems, peaks)
        refusals |= search.beside_ties(peaks)
    return Solution(point, refusals)


def _closed_or_start(
    template: Template, rows: Rows, estimate: Estimate | None, stragglers: int = 0
) -> tuple[Doubles, Solved]:
    solved = closed_form(template, estimate, rows.data, rows.fixed, rows.is_complete, stragglers)
    return as_points(template, rows, solved.values), solved


class _AtOnce(NamedTuple):
    """The ends of searches that ran side by side. The others count only if the first is a peak."""

    first: Peaks
    corners: Peaks | None = None
    rivals: Peaks | None = None


class _Search:
    """`point` is where each group starts, and where `is_peak` its first search is done already."""

    def __init__(
        self,
        template: Template,
        rows: Rows,
        estimate: Estimate | None,
        point: Doubles,
        is_peak: Mask,
        groups: Index,
    ) -> None:
        self.objective, self._estimate = Objective(template, rows), estimate
        self._knots = Knots(self.objective)
        start = np.tile(template.example, (len(groups), 1)) if template.has_start else point[groups]
        self.problems = first_start(self.objective, self._knots.problems.take(groups), start)
        self._is_peak = rows.each(is_peak)[groups] & (not template.has_start and not self._knots)

    def explore(self, *, keeps_losers: bool = False) -> tuple[Peaks, Peaks]:
        """The best peak of each problem, and all the peaks that were compared.

        Unless it `keeps_losers`, a search stops as soon as it is plain that it will not win.
        """
        template, rows, problems = self.objective.template, self.objective.rows, self.problems
        everywhere = not template.formulas.is_composed
        count = len(problems.group)
        peaks = Peaks(problems.point.copy(), np.empty(count), np.full(count, Status.CONVERGED))
        if len(index := np.flatnonzero(self._is_peak)):
            peaks.value[index] = self.objective.value(problems.group[index], problems.point[index])
        is_open = ~self._is_peak
        if self._knots and self._estimate and not template.has_start:
            index, smooth = smooth_peaks(self.objective, problems, self._estimate)
            peaks.put(index, smooth)
            is_open[index] = False
        at_once = None if keeps_losers or not is_open[0] else self._at_once()
        if at_once:
            peaks = at_once.first
        elif len(index := np.flatnonzero(is_open)):
            peaks.put(index, self._maximize(problems.take(index), everywhere=everywhere))
        if len(index := np.flatnonzero(peaks.value == -inf)):
            repaired = scanned(self.objective, problems.take(index))
            problems.point[index] = repaired.point
            self._corners = Corners(self.objective, problems, self._estimate)
            peaks.put(index, self._maximize(repaired, everywhere=everywhere))
        if everywhere:
            # A corner may have won only because the search began far from the peak beside it.
            is_unsure = ~rows.each(rows.is_complete)[problems.group]
            is_unsure |= peaks.status < Status.CONVERGED
            moved = self._off_the_data(peaks)
            won = index = self._corners.improve(peaks, at_once and at_once.corners)
            if len(moved):
                won = index = np.union1d(moved, won)
            if len(index := index[(is_unsure & (peaks.status == Status.CONVERGED))[index]]):
                starts = beside_corners(self.objective, problems._replace(point=peaks.point))
                peaks.improve(index, self._maximize(starts.take(index), everywhere=True))
            # A narrow peak may lie so near the corner that a search from afar steps over it.
            if len(won) and not self._knots:
                ends = problems._replace(point=peaks.point).take(won)
                starts = beside_corners(self.objective, ends, _NEAR_CORNER)
                peaks.improve(won, self._maximize(starts, Contest(peaks.take(won))))

        index = np.flatnonzero(~self._is_trusted | (peaks.status < Status.CONVERGED))
        if not len(index):
            return peaks, peaks
        compared = [peaks.take(np.arange(count))]

        def improved_by(owners: Index, starts: Problems, least_gain: float = -inf) -> Index:
            if not len(owners):
                return owners
            contest = None if keeps_losers else Contest(peaks.take(owners))
            compared.append(found := self._maximize(starts, contest))
            is_kept = ~(found.value < peaks.value[owners] + least_gain)
            return peaks.improve(owners[is_kept], found.take(is_kept))

        if at_once and at_once.rivals and peaks.status[0] == Status.CONVERGED:
            peaks.improve(np.zeros(len(at_once.rivals.value), np.intp), at_once.rivals)
        else:
            ended = problems.take(index), peaks.take(index)
            owners, starts = rival_starts(self.objective, *ended, self._estimate)
            improved_by(index[owners], starts)
        if template.shares:
            points = np.stack(list(separated_starts(self.objective, problems.take(index))), 1)
            owners = index.repeat(points.shape[1])
            improved_by(owners, problems.take(owners).starting_at(np.concatenate(points)))
        # For complete rows, a family's estimate starts on the right side of any inflection.
        index = index[~rows.each(rows.is_complete)[problems.group[index]]]
        # A search that leaves a plateau may itself end on an inflection.
        for _ in range(2):
            if len(index):
                ended = problems.take(index), peaks.take(index)
                owners, starts = past_inflections(self.objective, *ended)
                index = improved_by(index[owners], starts, _CLEAR_GAIN)
        return peaks, Peaks._make(map(np.concatenate, zip(*compared, strict=True)))

    def _off_the_data(self, peaks: Peaks) -> Index:
        """Improves the peaks by corners that are not on the edge of the data. Returns which.

        A censored or rounded row can draw a corner beyond that edge.
        """
        objective, rows = self.objective, self.objective.rows
        if not (rows.has_censoring and any(ties(objective))):
            return np.empty(0, np.intp)
        index = np.flatnonzero(~rows.each(rows.is_complete)[self.problems.group])
        found, search = peaks.take(index), partial(self._knots.maximize, everywhere=True)
        along_corners(objective, self.problems.take(index), found, search)
        moved: Index = index[(found.point != peaks.point[index]).any(1)]
        peaks.put(index, found)
        return moved

    @lazy_property
    def _is_trusted(self) -> Flags:
        """Which problems need no other start, if the first leads to a peak."""
        template, rows = self.objective.template, self.objective.rows
        # A caller's start says which peak is meant, and the knots have been compared already.
        is_meant = template.has_start and not has_twins(template)
        is_trusted = rows.each(np.bool_(is_meant or (bool(self._knots) and not template.shares)))
        if self._estimate and self._estimate.has_one_peak:
            is_trusted = is_trusted | ~rows.is_truncated
        return np.asarray(is_trusted[self.problems.group])

    @lazy_property
    def _straightened(self) -> Straightened | None:
        """The coordinates in which rival starts are searched, if the family has any for that."""
        maps = self.objective.template.formulas.straightening
        return Straightened.of(self.objective) if maps and maps.serves_fits else None

    @lazy_property
    def _corners(self) -> Corners:
        return Corners(self.objective, self.problems, self._estimate)

    def _at_once(self) -> _AtOnce | None:
        """For one small data set: the first search, with its corners and rivals beside it.

        The rivals are chosen against the start, which is lower than the peak, so none is left out.
        """
        objective, first, rows = self.objective, self.problems, self.objective.rows
        is_small = rows.count == 1 and rows.data.size <= _MOST_ROWS_AT_ONCE and is_vague(rows)[0]
        is_plain = not (self._knots or objective.template.formulas.is_composed)
        if not (is_small and is_plain) or self._is_trusted[0] or self._straightened:
            return None
        value = objective.value(first.group, first.point)
        if value[0] == -inf:
            return None
        start = Peaks(first.point, value, np.array([Status.CONVERGED]))
        corners, (_, rivals) = self._corners, rival_starts(objective, first, start, self._estimate)
        every = Problems._make(map(np.concatenate, zip(first, corners.starts, rivals, strict=True)))
        split, owners = 1 + len(corners.owners), np.full(len(every.group), -1)
        owners[1:split] = corners.owners
        contest = Contest(start.take(every.group), owners if split > 1 else None, has_leader=True)
        found = self._maximize(every, contest)
        # A peak on an end of a range is found only after the contest has been given up.
        if found.status[0] < Status.CONVERGED or (found.point[0] == objective.template.ends).any():
            return _AtOnce(found.take([0]))
        return _AtOnce(*map(found.take, (slice(1), slice(1, split), slice(split, None))))

    def beside_ties(self, peaks: Peaks) -> dict[int, Refusal]:
        template, problems = self.objective.template, self.problems
        if not self._knots or template.has_start or template.bounds:
            return {}
        is_tied = self._knots.is_beside_ties(problems, peaks)
        return dict.fromkeys(problems.group[is_tied].tolist(), TIED)

    def from_subsample(self) -> Peaks | None:
        """The best peak of a large data set, unless its subsample is no guide to that."""
        template, rows = self.objective.template, self.objective.rows
        if rows.count > 1 or rows.data.size <= _MOST_EXPLORED:
            return None
        few = rows.thinned(_SUBSAMPLE)
        estimate = family_estimate(template, few)
        point, solved = _closed_or_start(template, few, estimate)
        search = _Search(template, few, estimate, point, solved.is_peak, self.problems.group)
        _, found = search.explore(keeps_losers=True)
        found = found.take(found.status == Status.CONVERGED)
        if not len(found.value):
            return None
        found = found.take(np.unique(found.value.round(8), return_index=True)[1])
        points = found.point[found.value > found.value.max() - _CLOSE_PEAKS]
        starts = self.problems.take(np.zeros(len(points), np.intp)).starting_at(points)
        # A row that the subsample lacks may lie beyond an end of the fitted support.
        if len(index := np.flatnonzero(self.objective.value(starts.group, starts.point) == -inf)):
            starts.point[index] = self.problems.point
        peaks = self._maximize(starts)
        best = peaks.take([np.argmax(peaks.merit)])
        return best if best.status[0] == Status.CONVERGED else None

    def _maximize(
        self, problems: Problems, contest: Contest | None = None, *, everywhere: bool = False
    ) -> Peaks:
        template = self.objective.template
        # The first search keeps to the parameters, as a long straight step can pass over a peak.
        if contest and self._straightened:
            return self._straightened.fit(problems, contest)
        peaks = self._knots.maximize(self.objective, problems, contest, everywhere=everywhere)
        is_on_floor = (peaks.point <= template.floors + 1e-6) & (template.box[0] < template.floors)
        peaks.status[is_on_floor.any(1)] = Status.FAILED
        if template.shares:
            peaks.status[is_spurious(self.objective, problems.group, peaks.point)] = Status.FAILED
        return peaks
