"""Profile likelihood intervals, for any function of the parameters.

The profile at a value of the target is the greatest likelihood among the parameters that give that
value. No constraint has to be solved to trace it. The likelihood is maximised with a quadratic
penalty that pulls the target towards a goal, and wherever that search ends, it ends on the profile.
The goal is then moved until the likelihood has fallen by the amount that the level calls for.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from variate.algorithms.fitting.corners import along_corners, beside_corners
from variate.algorithms.fitting.knots import Knots
from variate.algorithms.fitting.newton import Status
from variate.algorithms.fitting.objective import Objective, Problems
from variate.algorithms.fitting.targets import Target
from variate.numerics.arithmetic.array import Array
from variate.runtime.tensors import Doubles, Flags

# The penalty's curvature, as a multiple of the profile's own near the estimate.
_STIFFNESS = 40.0
_MOST_ROUNDS = 60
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
# A search starts from the last peak with less excess than this. One that is further out may be on
# a lower ridge, and no search finds its way back from a plateau or from the end of a range.
_NEAR = 0.05
# A step to a point outside was long if the bracket has since become this many times narrower.
_LONG_LEAP = 6.0
# A target that does not follow a goal this far away is held back by a bound.
_FARTHEST_GOAL = 1e6


class _Pulled(NamedTuple):
    """The penalised likelihood. A problem's `goal` is the estimate, its scale, and the goal itself.

    The target is measured as the asinh of its distance in scales, so that far ends are in reach.
    """

    objective: Objective
    target: Target

    def place(self, problems: Problems, points: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        """The target, its place, and the gradient of that."""
        centre, scale, _ = problems.goal.T[:, :, None]
        value, gradient = self.target.measure(problems.group, points)
        distance = self.target.bijection.distance(centre, value, 1.0) / scale
        length = self.target.bijection.derivative(value, 1.0) * scale * np.hypot(1, distance)
        return value, np.arcsinh(distance), gradient / length[..., None]

    def gradient(self, problems: Problems, points: Doubles) -> tuple[Doubles, Doubles]:
        value, gradient = self.objective.gradient(problems, points)
        _, place, derivatives = self.place(problems, points)
        miss = place - problems.goal[:, 2:]
        pull = miss * _STIFFNESS / self.objective.rows.events[problems.group, None]
        value = value - pull * miss / 2
        return np.where(np.isnan(value), -inf, value), gradient - pull[..., None] * derivatives


class _Tried(NamedTuple):
    """A point of each profile, as the columns of one array."""

    goal: Array
    # The root of the deviance, less its critical value.
    excess: Array
    value: Array
    has_failed: Array


def interval(
    objective: Objective,
    knots: Knots,
    peaks: Problems,
    target: Target,
    error: Doubles,
    critical: Doubles,
    is_on_end: Flags,
) -> Doubles:
    """The lower and upper end for each of the `peaks`, where the deviance is `critical` squared.

    `error` is roughly the target's standard error, which sets the scale of the search.
    `is_on_end` tells where its estimate is an end of its range, which the peak is just inside.
    """
    count, function = len(peaks.group), _Pulled(objective, target)
    centre = target.measure(peaks.group, peaks.point[:, None])[0][:, 0]
    is_linear = target.bijection.ends == (-inf, inf)
    scale = error / target.bijection.derivative(centre, 1.0)
    scale = scale if is_linear else np.minimum(scale, 1.0)
    both, side = np.tile(np.arange(count), 2), np.repeat([-1.0, 1.0], count)
    problems = peaks._replace(goal=np.stack([centre, scale, scale], 1)).take(both)
    top = objective.log_likelihood(peaks.group, peaks.point)[both]
    ends = np.where(side < 0, *target.ends).astype(float)

    reach = _LINEAR_REACH if is_linear else (_LOG_REACH + _LOG_REACH_FROM_END * is_on_end) / scale
    horizon = np.broadcast_to(np.arcsinh(reach), count)[both]

    running, critical = np.arange(2 * count), critical[both]
    inside = last = _Tried(np.zeros(2 * count), -critical, centre[both], np.zeros(2 * count, bool))
    outside = inside._replace(goal=np.full(2 * count, inf), excess=np.full(2 * count, inf))
    goal, leap = critical * (1 + 1 / _STIFFNESS), np.zeros(2 * count)
    for rounds in range(1, _MOST_ROUNDS + 1):
        problems.goal[:, 2] = side * goal
        found = knots.maximize(function, beside_corners(objective, problems), everywhere=False)
        along_corners(function, problems, found)
        value, place = (x[:, 0] for x in function.place(problems, found.point[:, None])[:2])
        deviance = 2 * (top - objective.log_likelihood(problems.group, found.point))
        excess = np.sqrt(np.maximum(deviance, 0)) - critical
        here = _Tried(goal, excess, value, found.status == Status.FAILED)
        is_inside = here.excess < 0
        inside = _Tried(*(np.where(is_inside, a, b) for a, b in zip(here, inside, strict=True)))
        leap = np.where(is_inside, leap, goal - inside.goal)
        outside = _Tried(*(np.where(is_inside, a, b) for a, b in zip(outside, here, strict=True)))
        beyond = outside.goal

        # The secant through the last two points, kept inside the bracket once there is one.
        share = here.excess / (here.excess - last.excess)
        secant = goal + share * (last.goal - goal)
        is_past = goal > horizon[running]
        onward = np.minimum(2 * goal + 1, np.where(is_past, inf, horizon[running] + _PAST_HORIZON))
        farthest = np.where(side * place < goal / 2, 8 * goal, onward)
        fallback = np.where(beyond < inf, (inside.goal + beyond) / 2, farthest)
        is_sound = (secant > inside.goal) & (secant < np.minimum(beyond, farthest))
        is_sound &= abs(here.excess) < abs(last.excess) * np.where(beyond < inf, 0.7, 1)

        is_free = is_inside & (beyond == inf)
        is_unbounded = is_inside & (side * place > horizon[running])
        is_unbounded |= is_free & (value == ends[running])
        is_held = is_free & (goal > _FARTHEST_GOAL)
        is_unbounded |= is_held & (found.status < Status.CONVERGED)
        is_far = side * place > (_LINEAR_FAR if is_linear else _LOG_FAR)
        is_unbounded |= is_inside & is_far & (found.status == Status.FAILED)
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
        ends[running[is_bounded]] = end[is_bounded]

        if not len(rest := np.flatnonzero(~is_done)):
            break
        is_start = (here.excess < _NEAR) & (found.status == Status.CONVERGED)
        is_start &= (found.point[:, None] != objective.template.ends).all((1, 2))
        problems = problems._replace(point=np.where(is_start[:, None], found.point, problems.point))
        # A long leap may have landed on a lower ridge, so its goal is tried again from nearer.
        is_doubted = is_inside & ~is_sound & (leap > _LONG_LEAP * (beyond - goal))
        goal = np.where(is_doubted, beyond, np.where(is_sound, secant, fallback))
        outside = outside._replace(goal=np.where(is_doubted, inf, beyond))
        problems, running, side, top = problems.take(rest), running[rest], side[rest], top[rest]
        inside, outside, last = (_Tried(*(x[rest] for x in y)) for y in (inside, outside, here))
        goal, leap, critical = goal[rest], leap[rest], critical[rest]
    return ends.reshape(2, count).T
