"""Newton's method with a trust region and bounds, vectorised over independent problems.

Each step is centred on the current point, and limited along each eigenvector of the curvature by
itself, so that a steep direction is corrected in full while a flat one is explored. A step that
loses a little is followed by one more before it is undone (the watchdog technique of Chamberlain,
Powell, Lemaréchal and Pedersen, 1982), which lets the search follow a curved ridge in long strides.
"""

from math import inf
from typing import Final, NamedTuple

import numpy as np

from variate.algorithms.fitting.curvature import (
    CLEARLY_CURVED,
    Axes,
    Probe,
    first_probe,
    is_curved,
    probe,
    rounding,
    select,
)
from variate.algorithms.fitting.objective import Function, Problems
from variate.algorithms.fitting.template import Template
from variate.core.segments import Index, Segments
from variate.numerics.arithmetic.array import Array, all_of, any_of
from variate.runtime.tensors import Doubles, Flags

_MOST_STEPS = 300
# A step this short is the last. It is taken, and leaves an error of about its square.
_TOLERANCE = 1e-6
# Where rounding keeps the steps from getting that short, one below this may still be the last.
_LOOSE_TOLERANCE = 2e-3
# The share of a value that may be rounding error.
NOISE = 1e-13
# A very narrow distribution adds the rounding of its rows to that, up to this much.
_GREATEST_NOISE = 1e-3
# So many steps in a row that gain nothing end a search.
_MOST_IDLE_STEPS = 4
# If the last step of this length gained less than this share of a level score, the likelihood is
# nearing a limit, even where the ridge is so sharp that the score across it is large.
_STRIDE, _LEVEL_GAIN = 0.1, 0.01
_FIRST_RADIUS, _LEAST_RADIUS = 1.0, 1e-14
# The longest step in a logarithm or in log odds.
_LONGEST_LOG_STEP = 8.0
# The step with which a parameter leaves a bound. Its curvature is measured from then on.
_RELEASE_STEP = 1e-3
# A parameter with a coarser resolution than this has run out of digits.
_COARSEST_RESOLUTION = 0.02
# A search that comes this near an end of a parameter's range tries the end itself. So does one
# that has only this share of its way there left, since it stops early where the end is very flat.
_NEAR_END, _SHARE_LEFT = 1e-6, 0.1
# A search has lost if it is behind by this many times what its next step promises, and by more than
# noise. It has found a known peak again if that step foretells the place and height to this share.
_HOPELESS, _CLEAR_GAP, _SAME_PEAK = 20.0, 1e-8, 0.2


class Status:
    """Plain integers, since NumPy is slow to compare an array with a member of an enum."""

    # The likelihood was still rising steeply, or there was no valid start.
    FAILED: Final = 0
    # The likelihood levels off towards a limit that no parameters attain.
    LEVELLED: Final = 1
    CONVERGED: Final = 2


class Peaks(NamedTuple):
    """Where each search ended."""

    point: Doubles
    value: Doubles
    status: Index

    def take(self, index: Array) -> "Peaks":
        return Peaks(self.point[index], self.value[index], self.status[index])

    def put(self, index: Array, others: "Peaks") -> None:
        for mine, theirs in zip(self, others, strict=True):
            mine[index] = theirs

    @property
    def merit(self) -> Doubles:
        """What searches are compared by.

        An unbounded likelihood is no fit, so a failure loses to any peak. A limit beats a peak only
        if it is clearly higher.
        """
        handicap = 1e4 * NOISE * (1 + abs(self.value)) * (self.status == Status.LEVELLED)
        failed = np.where(self.value > -inf, -np.finfo(float).max, -inf)
        return np.where(self.status == Status.FAILED, failed, self.value - handicap)

    def improve(self, owners: Index, others: "Peaks", *, on_ties: bool = False) -> Index:
        """Replaces each peak by the best of those it owns, if that is better. Returns which were.

        `owners` must be in rising order.
        """
        is_lower = others.value < self.value[owners] - _CLEAR_GAP * (1 + abs(others.value))
        if all_of(is_lower & (self.status[owners] == Status.CONVERGED)):
            return owners[:0]
        which, counts = np.unique(owners, return_counts=True)
        best = others.take(Segments(counts).argmin(-others.merit))
        margin = NOISE * (1 + abs(best.value)) * (-1 if on_ties else 1)
        wins = best.merit > self.take(which).merit + margin
        self.put(which[wins], best.take(wins))
        return which[wins]


class Contest(NamedTuple):
    """For searches that only matter if they beat a known peak: that peak of each one.

    With `owners`, the searches that share an owner also compete with one another. -1 is no owner.
    If it `has_leader`, the known peak of all is the one that the first search will find. The others
    stop if that finds none.
    """

    peaks: Peaks
    owners: Index | None = None
    has_leader: bool = False


def maximize(function: Function, problems: Problems, contest: Contest | None = None) -> Peaks:
    """A local maximum from each problem's point, or else where the search gave up.

    A search that has plainly lost its `contest` stops there, and counts as levelled.
    """
    if not len(problems.group):
        return Peaks(problems.point, np.empty(0), np.empty(0, np.intp))
    template = function.objective.template
    is_on_end = (problems.point == template.ends[0]) | (problems.point == template.ends[1])
    peaks = _iterate(function, held(problems, is_on_end) if is_on_end.any() else problems, contest)
    if (peaks.status == Status.CONVERGED).all():
        return peaks
    # A bijection never reaches an end of its range, such as a probability of 0.
    point = peaks.point
    for ends in template.ends:
        is_valid = [p.constraint.holds(x) for p, x in zip(template.parameters, ends, strict=True)]
        gap = abs(point - ends)
        is_near = (gap < _NEAR_END) | (gap < _SHARE_LEFT * abs(problems.point - ends))
        point = np.where(is_near & is_valid, ends, point)
    point = problems.starting_at(point).point
    is_on_end = point != peaks.point
    if len(index := np.flatnonzero(is_on_end.any(1) & (peaks.status != Status.CONVERGED))):
        on_ends = _iterate(function, held(problems._replace(point=point), is_on_end).take(index))
        is_peak = on_ends.status == Status.CONVERGED
        peaks.improve(index[is_peak], on_ends.take(is_peak))
    return peaks


def held(problems: Problems, mask: Flags) -> Problems:
    """The same searches, with some parameters held where they are."""
    point = problems.point
    return problems._replace(
        lower=np.where(mask, point, problems.lower), upper=np.where(mask, point, problems.upper)
    )


class _Step(NamedTuple):
    step: Doubles
    # The length of the full Newton step, or ∞ unless the curvature is positive definite.
    distance: Doubles
    # The longest part of the step along an eigenvector.
    reach: Doubles
    # The greatest score of a parameter that is not held by a bound.
    steepness: Doubles
    # What the full Newton step would gain, or ∞ with the distance.
    gain: Doubles


def _iterate(function: Function, problems: Problems, contest: Contest | None = None) -> Peaks:
    template, (count, rank) = function.objective.template, problems.point.shape
    problems = problems._replace(point=_feasible(template, problems, problems.point))
    whole, running = problems, np.arange(count)
    peaks = Peaks(problems.point.copy(), np.empty(count), np.empty(count, np.intp))
    last_axes, is_doubtful = Axes.identity(count, rank), np.zeros(count, bool)
    here = best = first_probe(function, problems)
    radius, reach = np.full(count, _FIRST_RADIUS), np.zeros(count)
    idle, is_best = np.zeros(count, np.intp), np.ones(count, bool)
    stride_gain = np.full(count, inf)
    referee = contest and _Referee(template, contest)
    for steps in range(1, _MOST_STEPS + 1):
        plan = _newton_step(here, problems, radius, template.is_linear)
        point = _feasible(template, problems, template.move(here.point, plan.step, here.units))
        is_close = plan.distance < _TOLERANCE
        is_stuck = (idle >= _MOST_IDLE_STEPS) | (radius < _LEAST_RADIUS) | (here.value == -inf)
        is_stuck |= here.resolution > _COARSEST_RESOLUTION
        has_lost = (
            referee.has_lost(running, here, plan, point, is_best) & ~is_close
            if referee
            else np.False_
        )
        is_done = (is_close | is_stuck | has_lost) & is_best | (steps == _MOST_STEPS)
        if any_of(is_done):
            is_peak = is_best & (plan.distance < _LOOSE_TOLERANCE) & (here.value > -inf) & ~has_lost
            level = _level(function, problems)
            is_level = (plan.steepness < level) | (stride_gain < _LEVEL_GAIN * level)
            # A scale that has shrunk to the spacing of the doubles makes a peak of rounding error.
            spacing = (np.spacing(abs(here.point)) / here.units).max(
                1, where=template.is_linear, initial=0
            )
            is_peak, is_level = (x & (spacing < _COARSEST_RESOLUTION) for x in (is_peak, is_level))
            status = np.where(
                is_peak, Status.CONVERGED, (is_level | has_lost) & (best.value > -inf)
            )
            is_final = is_peak & is_close
            value = best.value + np.where(is_final & (plan.gain < _CLEAR_GAP), plan.gain, 0.0)
            done, rest = is_done.nonzero()[0], (~is_done).nonzero()[0]
            index = running[done]
            peaks.put(index, Peaks(select(is_final, point, best.point), value, status).take(done))
            if referee:
                referee.record(index, peaks)
            sizes = here.sizes
            is_clear = is_close & (sizes[:, 0] > CLEARLY_CURVED * np.maximum(sizes[:, -1], 1))
            if any_of(doubts := is_done & is_peak & ~is_clear):
                is_doubtful[running[doubts]] = True
                last_axes.put(running[doubts], here.axes.take(doubts))
            if not len(rest):
                break
            problems, is_same, here = problems.take(rest), best is here, here.take(rest)
            best = here if is_same else best.take(rest)
            running, radius, reach, idle = running[rest], radius[rest], reach[rest], idle[rest]
            is_best, point, stride_gain = is_best[rest], point[rest], stride_gain[rest]
            plan = plan._replace(reach=plan.reach[rest])

        trial = probe(function, problems, point, here.axes)
        gain, noise = trial.value - best.value, NOISE * (1 + abs(best.value))
        noise += np.minimum(rounding(best.resolution, best.sizes), _GREATEST_NOISE)
        reach = np.where(is_best, plan.reach, reach)
        is_accepted = gain >= -noise
        stride_gain = np.where(is_accepted & (reach > _STRIDE), gain, stride_gain)
        idle = np.where(gain > noise, 0, idle + is_accepted)
        if all_of(is_accepted):
            here = best = trial
            radius, is_best = np.maximum(radius, 2 * reach), is_accepted
            continue
        is_watched = ~is_accepted & is_best & (gain > -1)
        best = Probe(*(select(is_accepted, a, b) for a, b in zip(trial, best, strict=True)))
        here = Probe(*(select(is_watched, a, b) for a, b in zip(trial, best, strict=True)))
        radius = np.where(is_accepted, np.maximum(radius, 2 * reach), radius)
        radius, is_best = np.where(is_accepted | is_watched, radius, reach / 4), ~is_watched

    if len(index := np.flatnonzero(is_doubtful)):
        ends = whole._replace(point=peaks.point).take(index)
        peaks.status[index[~is_curved(function, ends, last_axes.take(index))]] = Status.LEVELLED
    return peaks


class _Referee:
    """Tells which searches of a contest need not go on."""

    def __init__(self, template: Template, contest: Contest) -> None:
        self._template, self._known, self._owners = template, contest.peaks, contest.owners
        self._top = np.where(self._known.status == Status.CONVERGED, self._known.value, -inf)
        self._is_waiting, self._is_over = contest.has_leader, False

    def record(self, searches: Index, peaks: Peaks) -> None:
        """Notes some searches that have just ended, in rising order. `peaks` are those of all."""
        if self._is_waiting and searches[0] == 0:
            self._known = peaks.take(np.zeros(len(self._top), np.intp))
            self._top = np.maximum(self._top, self._known.value)
            self._is_waiting, self._is_over = False, peaks.status[0] < Status.CONVERGED
        if self._owners is not None:
            searches = searches[peaks.status[searches] == Status.CONVERGED]
            best = np.full(self._owners.max() + 2, -inf)
            np.maximum.at(best, self._owners[searches], peaks.value[searches])
            best[-1] = -inf
            self._top = np.maximum(self._top, best[self._owners])

    def has_lost(
        self, searches: Index, here: Probe, plan: _Step, target: Doubles, is_best: Flags
    ) -> Flags:
        """Where a search is near a peak that is too low, or is stepping onto the known one."""
        top, known = self._top[searches], self._known.point[searches]
        if self._is_waiting and plan.distance[0] < _TOLERANCE and is_best[0]:
            # The leader is taking its last step, so its peak is known already.
            top, known = here.value[0] + plan.gain[0], target[:1]
        elif self._is_waiting or self._is_over:
            return np.full(len(searches), self._is_over)
        gap = top - here.value
        is_low: Flags = _HOPELESS * plan.gain + _CLEAR_GAP < gap
        is_foretold = (abs(plan.gain - gap) < _SAME_PEAK * gap) & (gap > _CLEAR_GAP)
        if self._owners is not None:
            is_foretold &= self._owners[searches] < 0
        if not any_of(is_foretold):
            return is_low
        miss = abs(self._template.distance(known, target, here.units)).max(1)
        found: Flags = is_low | (is_foretold & (miss < _SAME_PEAK * np.minimum(plan.reach, 1.0)))
        return found


def _feasible(template: Template, problems: Problems, point: Doubles) -> Doubles:
    point = np.minimum(np.maximum(point, problems.lower), problems.upper)
    for simplex in template.constrained:
        point = simplex.projected(point, problems.lower, problems.upper)
    return point


def _level(function: Function, problems: Problems) -> Doubles:
    """A score below this is level. A density that collapses onto one row has about 1 / rows."""
    counts = function.objective.rows.groups.counts[problems.group]
    return np.maximum(0.05 / counts, 1e-6)


def _newton_step(here: Probe, problems: Problems, radius: Doubles, is_linear: Flags) -> _Step:
    score, axes = here.score, here.axes
    is_low, is_high = here.point <= problems.lower, here.point >= problems.upper
    is_bound = is_low | is_high
    if has_bounds := any_of(is_bound):
        is_released = is_low & (score > NOISE) | is_high & (score < -NOISE)
        score = np.where(is_bound, 0.0, score)
    along = (score[:, None] @ axes.vectors)[:, 0]
    lengths, limit = abs(along) / (abs(axes.sizes) + 1e-300), radius[:, None]
    distance = (lengths * np.sqrt(np.maximum(axes.sizes, 1))).max(1)
    gain = (lengths * abs(along)).sum(1) / 2
    # Steps of a few ulps are all that rounding allows.
    distance -= 4 * rounding(here.resolution, axes.sizes)
    if not all_of(is_peaked := axes.sizes > 0):
        # On a saddle or in a trough the score may be 0, and either way is up.
        lengths = np.where(is_peaked, lengths, np.maximum(lengths, limit / 4))
        distance[~is_peaked[:, 0]] = inf
    lengths = np.minimum(lengths, limit)
    step = (axes.vectors @ np.copysign(lengths, along)[:, :, None])[:, :, 0]
    reach = lengths.max(1)
    if has_bounds:
        release = np.minimum(limit, _RELEASE_STEP) * is_released
        step = np.where(is_bound, np.copysign(release, here.score), step)
        reach, score = np.maximum(reach, release.max(1)), np.where(is_released, here.score, score)
        distance[is_released.any(1)] = inf
    if any_of(reach > _LONGEST_LOG_STEP / 2):
        longest = abs(step).max(1, where=~is_linear, initial=_LONGEST_LOG_STEP)
        shrink = _LONGEST_LOG_STEP / longest
        step, reach = step * shrink[:, None], reach * shrink
    return _Step(step, distance, reach, abs(score).max(1), np.where(distance < inf, gain, inf))
