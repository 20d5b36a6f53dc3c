"""Profile likelihood intervals, for any function of the parameters.

The profile at a value of the target is the greatest likelihood among the parameters that give that
value. It is traced by pulling the target towards a goal, which is moved until the likelihood has
fallen by the amount that the level calls for. That follows one ridge. So a fuller search then looks
for a higher one at the end that was found, and the trace goes on along that.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from variate.algorithms.fitting.newton import Peaks, Status
from variate.algorithms.fitting.objective import Problems
from variate.algorithms.fitting.profile_starts import may_have_rivals
from variate.algorithms.fitting.pulled import GOAL, STIFFNESS, Pulled
from variate.core.estimate import Estimate
from variate.core.segments import Index
from variate.numerics.arithmetic.array import Array
from variate.runtime.tensors import Doubles, Flags

_FIRST_STIFFNESS = 40.0
# Where the profile bends up more than the penalty bends down, the target jumps as the goal moves.
# A jump this many times the goal's move makes the penalty so much stiffer, up to the greatest.
_JUMP, _STIFFER, _GREATEST_STIFFNESS = 4.0, 16.0, 1e5
_MOST_ROUNDS, _MOST_RIDGES = 60, 4
# In the root of the deviance. The last interpolation leaves far less error than this.
_TOLERANCE = 1e-6
# A target that gets this far is not bounded by the data: in a logarithm, or in standard errors.
_LOG_REACH, _LINEAR_REACH = 25.0, 1e9
# From just inside an end of its range, a logarithm may be this much further from any ordinary size.
_LOG_REACH_FROM_END = 75.0
# The first goal past that reach is only this far past, as searches there are slow and may overflow.
_PAST_HORIZON = 0.2
# A search that fails this far out, with the likelihood still high, is on a ridge towards a limiting
# family and has run out of digits or of range. Any end found after that would be one of rounding.
_LOG_FAR, _LINEAR_FAR = 2.0, 5.0
# So has one that takes any parameter down to this share of its estimate, or near underflow.
_VANISHED, _NEAR_UNDERFLOW = 1e-150, 1e-300
# A search starts from the last peak with less excess than this. One that is further out may be on
# a lower ridge, and no search finds its way back from a plateau or from the end of a range.
_NEAR = 0.05
# A step to a point outside was long if the bracket has since become this many times narrower.
_LONG_LEAP = 6.0
# A target that does not follow a goal this far away is held back by a bound. The nearer goal shows
# that, if the target has not moved at all and a parameter is on a bound.
_FARTHEST_GOAL, _FAR_GOAL = 1e6, 30.0
# A ridge that is still high at this share of the goal that made it collapse leads to an unbounded
# likelihood, and so sets no end.
_END_OF_RIDGE = 0.98


class _Sides(NamedTuple):
    """What is asked of each end of an interval."""

    # -1 for a lower end, and 1 for an upper one.
    side: Doubles
    # The greatest log likelihood, and the root of the deviance at the end.
    top: Doubles
    critical: Doubles
    # The place beyond which the target is unbounded, and the end of its range.
    horizon: Doubles
    limit: Doubles
    # For each parameter, the size below which it has run out of range.
    least: Doubles

    def take(self, index: Index) -> "_Sides":
        return _Sides(*(x[index] for x in self))


class _Tried(NamedTuple):
    """A point of each profile, as the columns of one array."""

    goal: Array
    place: Array
    # The root of the deviance, less its critical value.
    excess: Array
    value: Array
    has_failed: Array


class _Traced(NamedTuple):
    """The ends, and for each its last search: that one's `goal` row, and its peak."""

    end: Doubles
    is_held: Flags
    goal: Doubles
    peaks: Peaks


def interval(
    function: Pulled,
    peaks: Problems,
    error: Doubles,
    critical: Doubles,
    is_on_end: Flags,
    estimate: Estimate | None,
) -> Doubles:
    """The lower and upper end for each of the `peaks`, where the deviance is `critical` squared.

    `error` is roughly the target's standard error, which sets the scale of the search.
    `is_on_end` tells where its estimate is an end of its range, which the peak is just inside.
    """
    objective, target, count = function.objective, function.target, len(peaks.group)
    centre = target.measure(peaks.group, peaks.point[:, None])[0][:, 0]
    is_linear = target.bijection.ends == (-inf, inf)
    scale = error / target.bijection.derivative(centre, 1.0)
    scale = scale if is_linear else np.minimum(scale, 1.0)
    reach = _LINEAR_REACH if is_linear else (_LOG_REACH + _LOG_REACH_FROM_END * is_on_end) / scale
    least = np.maximum(_VANISHED * peaks.point, np.minimum(_NEAR_UNDERFLOW, peaks.point))

    both, side = np.tile(np.arange(count), 2), np.repeat([-1.0, 1.0], count)
    sides = _Sides(
        side,
        objective.log_likelihood(peaks.group, peaks.point)[both],
        critical[both],
        np.broadcast_to(np.arcsinh(reach), count)[both],
        np.where(side < 0, *target.ends).astype(float),
        np.where(objective.template.is_linear, 0.0, least)[both],
    )
    first = critical * (1 + 1 / _FIRST_STIFFNESS), np.full(count, _FIRST_STIFFNESS)
    problems = peaks._replace(goal=np.stack([centre, scale, *first], 1)).take(both)
    problems.goal[:, GOAL] *= side
    traced = _trace(function, problems, sides)
    ends, index = traced.end, np.arange(2 * count)

    is_open = may_have_rivals(objective, estimate)[problems.group]
    for _ in range(_MOST_RIDGES):
        is_open &= (traced.end != sides.limit[index]) & ~traced.is_held
        if not is_open.any():
            break
        index, known = index[is_open], traced.peaks.take(is_open)
        at_ends = problems.take(index)._replace(goal=traced.goal[is_open])
        beaten, starts = function.rival(at_ends, known, estimate)
        if not len(index := index[beaten]):
            break
        traced = _trace(function, starts, sides.take(index))
        is_open = (side[index] * (traced.end - ends[index]) > 0) | np.isnan(ends[index])
        ends[index[is_open]] = traced.end[is_open]
    return ends.reshape(2, count).T


def _trace(function: Pulled, problems: Problems, sides: _Sides) -> _Traced:
    """Follows the ridge through each problem's point, beginning with its goal."""
    objective, count = function.objective, len(problems.group)
    ranges = objective.template.ends
    far = _LINEAR_FAR if function.target.bijection.ends == (-inf, inf) else _LOG_FAR
    peaks = Peaks(problems.point.copy(), np.empty(count), np.empty(count, np.intp))
    traced = _Traced(sides.limit.copy(), np.zeros(count, bool), problems.goal.copy(), peaks)
    problems, running = problems._replace(goal=problems.goal.copy()), np.arange(count)
    zero, goal = np.zeros(count), abs(problems.goal[:, GOAL])
    inside = last = _Tried(zero, zero, -sides.critical, problems.goal[:, 0], zero > 0)
    outside, leap = inside._replace(goal=zero + inf, excess=zero + inf), zero
    for rounds in range(1, _MOST_ROUNDS + 1):
        side, top, critical, horizon, limit, least = sides
        problems.goal[:, GOAL] = side * goal
        found = function.maximize(problems)
        value, place = (x[:, 0] for x in function.place(problems, found.point[:, None])[:2])
        deviance = 2 * (top - objective.log_likelihood(problems.group, found.point))
        excess = np.sqrt(np.maximum(deviance, 0)) - critical
        # Such a search has left the ridge, so only a nearer goal tells whether that ends first.
        excess[function.has_collapsed(problems, found)] = inf
        here = _Tried(goal, side * place, excess, value, found.status == Status.FAILED)
        is_inside = here.excess < 0
        inside = _Tried(*(np.where(is_inside, a, b) for a, b in zip(here, inside, strict=True)))
        leap = np.where(is_inside, leap, goal - inside.goal)
        outside = _Tried(*(np.where(is_inside, a, b) for a, b in zip(outside, here, strict=True)))
        beyond = outside.goal

        # The secant through the last two points, kept inside the bracket once there is one.
        share = here.excess / (here.excess - last.excess)
        secant = goal + share * (last.goal - goal)
        onward = np.minimum(2 * goal + 1, np.where(goal > horizon, inf, horizon + _PAST_HORIZON))
        farthest = np.where(here.place < goal / 2, 8 * goal, onward)
        fallback = np.where(beyond < inf, (inside.goal + beyond) / 2, farthest)
        is_sound = (secant > inside.goal) & (secant < np.minimum(beyond, farthest))
        is_sound &= abs(here.excess) < abs(last.excess) * np.where(beyond < inf, 0.7, 1)

        is_free = is_inside & (beyond == inf)
        limits = np.stack([problems.lower, problems.upper], 1)
        is_loose = ((found.point[:, None] != limits) & (found.point[:, None] != ranges)).all((1, 2))
        is_still = (value == last.value) & ~is_loose & (goal > _FAR_GOAL)
        is_held = is_free & ((goal > _FARTHEST_GOAL) | is_still)
        is_far, is_level = here.place > far, found.status < Status.CONVERGED
        has_run_out = is_far & here.has_failed | ((found.point > 0) & (found.point < least)).any(1)
        # With no parameter on a bound, it is only rounding that holds a far target back.
        has_run_out |= is_held & np.where(is_far, is_level | is_loose, is_level & is_loose)
        is_unbounded = is_inside & ((here.place > horizon) | has_run_out)
        is_unbounded |= is_free & (value == limit)
        is_unbounded |= (outside.excess == inf) & (inside.goal > _END_OF_RIDGE * beyond)
        is_found = abs(here.excess) < _TOLERANCE
        is_done = is_found | is_held | is_unbounded | (rounds == _MOST_ROUNDS)
        is_done |= beyond - inside.goal < 1e-9 * beyond
        crossing = value + np.nan_to_num(np.clip(share, -1, 1)) * (last.value - value)
        # Where the penalised maximum jumps over the end, that lies between the jump's two sides.
        jump = side * np.fmax(side * (outside.value - inside.value), 0)
        part = np.nan_to_num(jump * inside.excess / (inside.excess - outside.excess))
        end = np.where(is_found, crossing, inside.value + part)
        # A failed search ends below the profile, so an end that it found would be too near.
        is_unsure = np.where(is_found, here.has_failed, inside.has_failed & outside.has_failed)
        end = np.where(is_unsure, np.nan, end)
        is_bounded = is_done & ~is_unbounded
        traced.end[running[is_bounded]] = end[is_bounded]
        traced.is_held[running], traced.goal[running] = is_held, problems.goal
        peaks.put(running, found)

        if not len(rest := np.flatnonzero(~is_done)):
            break
        is_start = (here.excess < _NEAR) & (found.status == Status.CONVERGED)
        is_start &= (found.point[:, None] != ranges).all((1, 2))
        problems = problems._replace(point=np.where(is_start[:, None], found.point, problems.point))
        # A long leap may have landed on a lower ridge, so its goal is tried again from nearer.
        is_doubted = is_inside & ~is_sound & (leap > _LONG_LEAP * (beyond - goal))
        goal = np.where(is_doubted, beyond, np.where(is_sound, secant, fallback))
        beyond = np.where(is_doubted, inf, beyond)

        is_soft = outside.place - inside.place > _JUMP * (beyond - inside.goal)
        is_soft &= problems.goal[:, STIFFNESS] < _GREATEST_STIFFNESS
        problems.goal[is_soft, STIFFNESS] *= _STIFFER
        goal = np.where(is_soft, (inside.place + outside.place) / 2, goal)
        inside = inside._replace(goal=np.where(is_soft, inside.place, inside.goal))
        outside = outside._replace(goal=np.where(is_soft, np.fmax(beyond, outside.place), beyond))
        here = here._replace(goal=np.where(is_soft, here.place, here.goal))

        problems, sides, running = problems.take(rest), sides.take(rest), running[rest]
        inside, outside, last = (_Tried(*(x[rest] for x in y)) for y in (inside, outside, here))
        goal, leap = goal[rest], leap[rest]
    return traced
