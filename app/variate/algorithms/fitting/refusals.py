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
    refusals = dict.fromkeys(groups[is_constant[groups]].tolist(), _CONSTANT)
    for group in groups[(is_exact & ~is_constant)[groups]].tolist():
        numbers = zip(template.free, template.parameters, point[group], strict=True)
        for path, parameter, x in numbers:
            if not parameter.constraint.holds(x):
                detail = f"{_NO_MAXIMUM}: {path} would be {x:g}. Give `bounds` for {path}"
                refusals[group] = Refusal("value", detail)
    if rows.has_censoring:
        is_open = rows.each(rows.reduce(np.minimum, rows.upper) == inf)
        reason = _ALL_CENSORED if "censored" in rows.columns else _ALL_OPEN
        refusals |= dict.fromkeys(groups[is_open[groups]].tolist(), reason)
    return refusals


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
            detail = "has a row outside the support or on its end, given what is fixed or bounded"
        else:
            detail = _runaway(template, peaks.point[at], moves[at], peaks.status[at])
        is_plain = is_constant[group] and peaks.value[at] > -inf
        refusals[group] = constant if is_plain else Refusal("value", detail)
    return refusals


def _runaway(template: Template, point: Doubles, moves: Doubles, status: int) -> str:
    for path, parameter, x, move in zip(
        template.free, template.parameters, point, moves, strict=True
    ):
        advice = f"give `bounds` for {path}"
        if parameter.if_unbounded and move > _FAR and not template.shares:
            reason = f"it keeps rising as {path} grows"
            return f"{_NO_MAXIMUM}: {reason}. {parameter.if_unbounded}, or {advice}"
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
    if is_share[axis]:
        return f"{_NO_MAXIMUM}: a component drops out as {course}. Fit fewer components"
    if template.shares and status == Status.FAILED:
        return (
            f"{_NO_MAXIMUM} near this start: a component collapses onto one point as {course}. "
            f"Start elsewhere, fit fewer components, or give `bounds` for {path}"
        )
    return f"{_NO_MAXIMUM}: it keeps rising as {course}. Give `bounds` for {path}, or fix it"
