"""Fits that need no search: a family's exact estimate, or the root of its likelihood equations.

Numbers here are scalars for a single data set, which keeps a small fit to microseconds.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from variate.algorithms.fitting.rows import Rows
from variate.algorithms.fitting.template import Template
from variate.core.estimate import Estimate, Matrix
from variate.numerics.arithmetic.array import Array, Mask, all_of, any_of
from variate.numerics.arithmetic.branching import where
from variate.runtime.stopping import checkpoint
from variate.runtime.tensors import Doubles

_MOST_STEPS = 16
# A step this short is the last. It is taken, and leaves an error of about its square.
_TOLERANCE = 3e-7
# A pivot below this share of its diagonal element is rounding error.
_LEAST_PIVOT = 1e-10


def family_estimate(template: Template, rows: Rows) -> Estimate | None:
    if not template.has_estimate:
        return None
    return template.formulas.estimate(rows.sample(template.formulas), rows.fixed)


def closed_form(template: Template, rows: Rows, estimate: Estimate) -> tuple[Doubles, Mask]:
    """A point for each group, and where that is the maximum. The point may be invalid elsewhere."""
    values = {**estimate.parameters, **rows.fixed}
    is_solved = rows.is_complete & estimate.is_exact
    if not all(path in values for path in template.free):
        values, is_solved = dict.fromkeys(template.free, np.nan) | values, np.False_
    elif estimate.equations and any_of(is_open := rows.is_complete & ~is_solved):
        roots, is_root = _roots(template, estimate, values)
        values = {k: where(is_root & is_open, roots[k], x) for k, x in values.items()}
        # With other peaks to look at, the root is only the first start.
        is_solved = is_solved | (is_root & is_open & (estimate.others is None))
    is_solved = is_solved & template.holds(values)
    if len(template.free) > 1:
        # Rounding in the mean can give constant data a tiny spread.
        is_solved = is_solved & (rows.data.least < rows.data.greatest)
    for path, (lower, upper) in template.bounds.items():
        is_solved = is_solved & (values[path] >= lower) & (values[path] <= upper)
    return as_points(template, rows, values), is_solved


def as_points(template: Template, rows: Rows, values: Mapping[str, Array]) -> Doubles:
    point = np.empty((rows.count, len(template.free)))
    for axis, path in enumerate(template.free):
        point[:, axis] = values.get(path, np.nan)
    return point


def information_at(
    template: Template, rows: Rows, estimate: Estimate | None, point: Doubles, *, has_kink: bool
) -> Doubles:
    """The information in one complete row of each group, or NaN where the family does not tell."""
    rank, formulas = len(template.free), template.formulas
    information = np.full((rows.count, rank, rank), np.nan)
    if estimate is None:
        return information
    values = rows.fixed | template.named(point[0] if rows.count == 1 else point)
    if estimate.equations and estimate.parameters.keys() <= values.keys():
        names = list(estimate.parameters)
        score, matrix = estimate.equations(*map(values.get, names))
        is_valid = np.isfinite(sum(score))
    elif formulas.provides("fisher_information") and (has_kink or any_of(estimate.is_exact)):
        names = list(formulas.block)
        matrix, is_valid = formulas.bind(values).fisher_information(), True
    else:
        return information
    axes = list(map(names.index, template.free))
    for row, a in enumerate(axes):
        for column, b in enumerate(axes):
            information[:, row, column] = where(is_valid, matrix[a][b], np.nan)
    return information


def _roots(
    template: Template, estimate: Estimate, values: Mapping[str, Array]
) -> tuple[dict[str, Array], Mask]:
    """Plain Newton steps. A group in which they do not converge is left to the search."""
    assert estimate.equations
    names, values = list(estimate.parameters), dict(values)
    axes = list(map(names.index, template.free))
    units = [template.inputs[path].unit for path in template.free]
    for _ in range(_MOST_STEPS):
        checkpoint()
        score, information = estimate.equations(*map(values.get, names))
        steps, is_peak = _solved(information, score, axes)
        length = sum(map(abs, steps))
        if any_of(length > 1):
            steps = [step / np.maximum(length, 1.0) for step in steps]
        moves = zip(template.free, template.bijections, steps, units, strict=True)
        values |= {
            path: each.move(values[path], step, values[unit] if unit else 1.0)
            for path, each, step, unit in moves
        }
        if all_of(~(length > _TOLERANCE)):
            break
    return values, is_peak & (length <= _TOLERANCE)


def _solved(matrix: Matrix, side: Sequence[Array], axes: list[int]) -> tuple[list[Array], Mask]:
    """Gaussian elimination on some axes, and where the matrix is positive definite on them."""
    rows = [[*[matrix[a][b] for b in axes], side[a]] for a in axes]
    is_definite = np.True_
    for at, axis in enumerate(axes):
        pivot = rows[at][at]
        is_definite = is_definite & (pivot > _LEAST_PIVOT * abs(matrix[axis][axis]))
        lead = rows[at] = [x / pivot for x in rows[at]]
        for other, row in enumerate(rows):
            if other != at:
                rows[other] = [x - row[at] * y for x, y in zip(row, lead, strict=True)]
    return [row[-1] for row in rows], is_definite
