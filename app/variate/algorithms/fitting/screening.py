"""Leaves out the rows that do not count, and the groups with a row that no fit can explain."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from variate.algorithms.fitting.rows import Columns, Rows, gathered
from variate.algorithms.fitting.template import Template
from variate.algorithms.observations import NEUTRAL, rules_for
from variate.core.segments import Index, Segments
from variate.numerics.arithmetic.array import Array, Mask, all_of, any_of
from variate.runtime.tensors import Flags

_EMPTY = "is empty: no row has both a value and some weight"


class Refusal(NamedTuple):
    """Why a group has no fit. `row` is the one to blame, counted among those that were screened."""

    field: str
    detail: str
    row: int | None = None


class Screened(NamedTuple):
    """`rows` has the groups that `passed`, if any did. The counts are for every group."""

    rows: Rows | None
    passed: Index
    n: Array
    n_missing: Array
    refusals: dict[int, Refusal]


def screen(
    template: Template, columns: Columns, absent: Flags | None, groups: Segments
) -> Screened:
    """`absent` marks the rows whose value is missing."""
    count, kept = len(groups), None
    n, n_missing = np.zeros(count), np.zeros(count, np.intp)
    unused = absent
    if "weights" in columns:
        unused = (columns["weights"] == 0) | (False if absent is None else absent)
    if unused is not None and unused.any():
        if absent is not None:
            n_missing = _counted(absent, groups)
        kept = np.flatnonzero(~unused)
        columns, groups = (
            gathered(columns, kept),
            Segments(groups.counts - _counted(unused, groups)),
        )
    passed = groups.counts.nonzero()[0]
    refusals: dict[int, Refusal] = {}
    if len(passed) < count:
        empty = np.flatnonzero(groups.counts == 0).tolist()
        refusals = dict.fromkeys(empty, Refusal("value", _EMPTY))
        if not len(passed):
            return Screened(None, passed, n, n_missing, refusals)
        groups = Segments(groups.counts[passed])

    rows = Rows(_without_neutral(columns), groups)
    n[passed] = rows.data.total
    before = len(refusals)
    for field, is_bad, detail in _checks(template, rows):
        if any_of(is_bad):
            bad = np.flatnonzero(np.broadcast_to(is_bad, groups.size))
            owners, first = np.unique(groups.offsets.searchsorted(bad, "right"), return_index=True)
            places = bad[first] if kept is None else kept[bad[first]]
            for group, row in zip(passed[owners - 1].tolist(), places.tolist(), strict=True):
                refusals.setdefault(group, Refusal(field, detail, row))
    if len(refusals) == before:
        return Screened(rows, passed, n, n_missing, refusals)
    good = np.flatnonzero(~np.isin(passed, list(refusals)))
    return Screened(rows.take(good) if len(good) else None, passed[good], n, n_missing, refusals)


def _counted(flags: Flags, groups: Segments) -> Index:
    return np.diff(np.flatnonzero(flags).searchsorted(groups.offsets))


def _without_neutral(columns: Columns) -> Columns:
    """A field that says nothing of any row would only slow the likelihood down."""
    if len(columns) == 1:
        return columns
    neutral = NEUTRAL | {"value_upper": columns["value"]}
    return {k: x for k, x in columns.items() if k not in neutral or not all_of(x == neutral[k])}


def _checks(template: Template, rows: Rows) -> Iterator[tuple[str, Mask, str]]:
    """A field, the rows in which it is wrong, and why. The first fault of a group is reported."""
    columns, formulas = rows.columns, template.formulas
    x = columns["value"]
    least, greatest = rows.data.ends
    if not all_of((least > -inf) & (greatest < inf)):
        is_left_censored = (x == -inf) & (columns.get("value_upper", x) > -inf)
        yield "value", ~(np.isfinite(x) | is_left_censored), "must be finite, or null if missing"
    if len(columns) > 1:
        for rule in (*rules_for(columns), *formulas.input_rules()):
            if all(name in columns for name in rule.names):
                holds = rule.holds(*[columns[name] for name in rule.names])
                demand = rule.demand
                if rule.names[0] in ("weights", "censored", *template.fixed):
                    demand += ", and not null"
                yield rule.names[0], np.logical_not(holds), demand
        yield from _truncation_checks(rows, formulas.discrete)

    name = formulas.declaration.name
    outside = f"is outside the support of {name}"
    if formulas.discrete:
        is_count = rows.is_exact | (columns.get("censored", 0) == 1)
        yield "value", (x != np.floor(x)) & is_count, f"{outside}: it must be a whole number"
    lower, upper = rows.support(formulas)
    is_by_row = isinstance(lower, np.ndarray) or isinstance(upper, np.ndarray)
    if not is_by_row and all_of((least > lower) & (greatest < upper)):
        return
    if not is_by_row:
        outside += f", which is from {lower:.17g} to {upper:.17g}"
    yield "value", (rows.upper < lower) | (x > upper), outside
    if formulas.discrete:
        return
    yield "value", ~rows.is_exact & ((rows.upper == lower) | (x == upper)), outside
    for end, declared in zip((lower, upper), formulas.bounds, strict=False):
        if not isinstance(declared, str) and any_of(on_end := rows.is_exact & (x == end)):
            fixed = {path: columns[path] for path in template.fixed}
            at_end = formulas.bind({**formulas.block, **fixed}).at_point("log_prob", end + 0 * x)
            detail = (
                f"is on the end of the support of {name}, where the density is 0 or infinite, so "
                "the likelihood has no maximum. If the values were rounded, give value_upper"
            )
            yield "value", on_end & ~np.isfinite(at_end), detail


def _truncation_checks(rows: Rows, discrete: bool) -> Iterator[tuple[str, Mask, str]]:
    columns, x = rows.columns, rows.columns["value"]
    if (floor := columns.get("truncated_below")) is not None:
        top = np.where(columns.get("censored", 0) == 1, x, rows.upper)
        may_equal = (top == x) & (not discrete)
        detail = "is not above its truncated_below, so the row could not have been seen"
        yield "value", np.where(may_equal, top < floor, top <= floor), detail
    if (ceiling := columns.get("truncated_above")) is not None:
        detail = "is above its truncated_above, so the row could not have been seen"
        yield "value", np.where(rows.is_exact | discrete, x > ceiling, x >= ceiling), detail
