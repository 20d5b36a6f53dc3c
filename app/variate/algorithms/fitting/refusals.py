"""Why a data set has no fit, in the caller's terms, and what to do about it."""

from math import inf

import numpy as np

from variate.algorithms.fitting.newton import Peaks, Status
from variate.algorithms.fitting.objective import Objective, Problems
from variate.algorithms.fitting.rows import Rows
from variate.algorithms.fitting.screening import Refusal
from variate.algorithms.fitting.template import Template
from variate.core.estimate import Estimate
from variate.core.segments import Index
from variate.runtime.tensors import Doubles

_NO_MAXIMUM = "gives a likelihood with no maximum"
_CONSTANT = Refusal(
    "value", f"is constant, which {_NO_MAXIMUM}: hold a parameter with `fixed`, or give `bounds`"
)
_ONE_VALUE = Refusal(
    "value",
    f"could be the same number in every row, which {_NO_MAXIMUM}: hold a parameter with `fixed`, "
    "or give `bounds`",
)
_ALL_CENSORED = Refusal(
    "censored", "is 1 in every row, so the likelihood has no maximum: give `bounds`"
)
_ALL_OPEN = Refusal(
    "value_upper", "is infinite in every row, so the likelihood has no maximum: give `bounds`"
)
_LEAST_SEEN = (
    f"is in every row the least count that could be seen, which {_NO_MAXIMUM}: it keeps rising "
    "towards a distribution from which nothing would be seen. Give `bounds` for {}"
)
_ONE_COUNT = (
    f"is the same count in every row, which {_NO_MAXIMUM} that stands out: it keeps rising towards "
    "a distribution that is certain of that count. Give `bounds` for {}"
)
# A mean log mass above this is that of a certain count.
_NEAR_CERTAIN = -1e-6
OUTSIDE_SUPPORT = Refusal(
    "value", "has a row outside the support or on its end, given what is fixed or bounded"
)
TIED = Refusal(
    "value",
    f"{_NO_MAXIMUM}: it keeps rising as the density narrows onto tied values. If they were "
    "rounded, give value_upper. Otherwise give `bounds`",
)
# A parameter that has moved this far in its coordinate was running away.
_FAR = 3.0


def without_search(
    template: Template, rows: Rows, estimate: Estimate | None, point: Doubles, groups: Index
) -> dict[int, Refusal]:
    """The groups that plainly have no maximum, among some whose closed form gave none."""
    if template.bounds:
        return {}
    is_exact = rows.each(rows.is_complete & (estimate.is_exact if estimate else False))
    is_exact &= ~np.isnan(point).all(1)
    is_constant = rows.each(rows.is_complete & (rows.data.least == rows.data.greatest))
    is_constant &= is_exact | (template.degrees_of_freedom > 1 and not template.shares)
    # A mass is at most 1, so counts that are all alike are no reason to refuse.
    is_constant &= not template.formulas.discrete
    refusals = dict.fromkeys(groups[is_constant[groups]].tolist(), _CONSTANT)
    for group in groups[(is_exact & ~is_constant)[groups]].tolist():
        numbers = zip(template.free, template.parameters, point[group], strict=True)
        for axis, (path, parameter, x) in enumerate(numbers):
            if x == inf and parameter.if_unbounded:
                refusals[group] = keeps_rising(template, axis, is_growing=True)
            elif x == 0 and parameter.if_vanishing:
                refusals[group] = _vanishes(template, axis)
            elif not parameter.constraint.holds(x):
                detail = f"{_NO_MAXIMUM}: {path} would be {x:g}. Give `bounds` for {path}"
                refusals[group] = Refusal("value", detail)
    if template.formulas.discrete and not template.has_start and "truncated_below" in rows.columns:
        least = np.floor(rows.columns["truncated_below"]) + 1
        is_least = (rows.upper == least) & (least > rows.support(template.formulas)[0])
        is_least = rows.each(rows.reduce(np.logical_and, is_least))
        reason = Refusal("value", _LEAST_SEEN.format(" or ".join(template.free)))
        refusals |= dict.fromkeys(groups[is_least[groups]].tolist(), reason)
    return refusals | all_censored(rows, groups)


def all_censored(rows: Rows, groups: Index) -> dict[int, Refusal]:
    if not rows.has_censoring:
        return {}
    is_open = rows.each(rows.reduce(np.minimum, rows.upper) == inf)
    reason = _ALL_CENSORED if "censored" in rows.columns else _ALL_OPEN
    return dict.fromkeys(groups[is_open[groups]].tolist(), reason)


def keeps_rising(template: Template, axis: int, is_growing: bool) -> Refusal:
    is_unbounded = is_growing or template.ends[0, axis] == -inf
    limit = template.parameters[axis].if_unbounded if is_unbounded else None
    return _rises_as(template.free[axis], "grows" if is_growing else "falls", limit)


def _vanishes(template: Template, axis: int) -> Refusal:
    return _rises_as(template.free[axis], "falls towards 0", template.parameters[axis].if_vanishing)


def _rises_as(path: str, course: str, limit: str | None) -> Refusal:
    advice = f"{limit}, or give" if limit else "Give"
    reason = f"it keeps rising as {path} {course}"
    return Refusal("value", f"{_NO_MAXIMUM}: {reason}. {advice} `bounds` for {path}")


def after_search(objective: Objective, problems: Problems, peaks: Peaks) -> dict[int, Refusal]:
    """The reason for each search that found no maximum, from where it went."""
    template, rows = objective.template, objective.rows
    index = np.flatnonzero(peaks.status < Status.CONVERGED)
    problems, peaks = problems.take(index), peaks.take(index)
    units = objective.units(problems.group, problems.point)
    moves = np.nan_to_num(template.distance(problems.point, peaks.point, units))
    # A location moves many units whenever its scale runs away, so it counts by its logarithm.
    moves = np.where(template.is_linear, np.arcsinh(moves), moves)
    is_constant = rows.each(np.equal(*rows.sample(template.formulas).ends))
    constant = _ONE_VALUE if rows.has_censoring else _CONSTANT
    refusals = {}
    for at, group in enumerate(problems.group.tolist()):
        if peaks.value[at] == -inf:
            refusals[group] = OUTSIDE_SUPPORT
        elif is_constant[group] and template.formulas.discrete and peaks.value[at] > _NEAR_CERTAIN:
            refusals[group] = Refusal("value", _ONE_COUNT.format(" or ".join(template.free)))
        elif is_constant[group] and not template.formulas.discrete:
            refusals[group] = constant
        else:
            detail = _runaway(template, peaks.point[at], moves[at], peaks.status[at])
            refusals[group] = Refusal("value", detail)
    return refusals


def _runaway(template: Template, point: Doubles, moves: Doubles, status: int) -> str:
    is_alone = not template.shares
    runs = zip(template.free, template.parameters, point, moves, strict=True)
    for axis, (path, parameter, x, move) in enumerate(runs):
        advice = f"give `bounds` for {path}"
        outward = abs(move) if template.is_linear[axis] else move
        if parameter.if_unbounded and outward > _FAR and is_alone:
            return keeps_rising(template, axis, is_growing=move > 0).detail
        if parameter.if_vanishing and move < -_FAR and status == Status.LEVELLED and is_alone:
            return _vanishes(template, axis).detail
        if x < parameter.fit_floor + 1e-3:
            reason = f"it keeps rising as {path} falls to {parameter.fit_floor:g}"
            return f"{_NO_MAXIMUM}: {reason}. The data end too abruptly for this family: {advice}"
    is_share = np.array([parameter.is_share for parameter in template.parameters])
    axis = int(np.argmax(np.where(is_share & (status == Status.FAILED), 0, abs(moves))))
    path, move = template.free[axis], moves[axis]
    if abs(move) < _FAR and status == Status.LEVELLED:
        return (
            f"{_NO_MAXIMUM} that stands out: it is flat in one direction, so the data cannot tell "
            "the parameters apart. Hold one with `fixed`"
        )
    course = f"{path} {'grows' if move > 0 else 'falls'} past {point[axis]:.3g}"
    if move < 0 and template.ends[0, axis] == 0 and status == Status.LEVELLED:
        course = f"{path} falls towards 0"
    if is_share[axis]:
        return f"{_NO_MAXIMUM}: a component drops out as {course}. Fit fewer components"
    if template.shares and status == Status.FAILED:
        return (
            f"{_NO_MAXIMUM} near this start: a component collapses onto one point as {course}. "
            f"Start elsewhere, fit fewer components, or give `bounds` for {path}"
        )
    return f"{_NO_MAXIMUM}: it keeps rising as {course}. Give `bounds` for {path}, or fix it"
