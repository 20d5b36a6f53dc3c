"""Fits that need no search: a family's exact estimate, or the root of its likelihood equations.

Numbers here are scalars for a single data set, which keeps a small fit to microseconds.
"""

from collections.abc import Mapping, Sequence
from operator import mul
from typing import NamedTuple

import numpy as np

from variate.algorithms.fitting.rows import Rows
from variate.algorithms.fitting.template import Template
from variate.core.dataset import Dataset
from variate.core.estimate import Estimate, Fixed, Matrix
from variate.core.segments import Index
from variate.numerics.arithmetic.array import Array, Mask, any_of
from variate.numerics.arithmetic.branching import where
from variate.runtime.stopping import checkpoint
from variate.runtime.tensors import Doubles

_MOST_STEPS = 16
# A step this short is the last. It is taken, and leaves an error of about its square.
_TOLERANCE = 3e-7
# A pivot below this share of its diagonal element has lost too many digits.
_LEAST_PIVOT = 1e-8


def family_estimate(template: Template, rows: Rows) -> Estimate | None:
    if not template.has_estimate:
        return None
    return template.formulas.estimate(rows.sample(template.formulas), rows.fixed)


def for_groups(estimate: Estimate | None, count: int, chosen: Index) -> Estimate | None:
    """What the analysis of some of the groups needs of an estimate, which is slow to make again."""
    if estimate is None:
        return None
    place = chosen if len(chosen) > 1 else chosen[0]

    def cut(x: Array) -> Array:
        return x[place] if np.ndim(x) else x

    def equations(*values: Array) -> tuple[list[Array], Matrix]:
        assert estimate.equations
        every = np.full((len(values), count), np.nan)
        every[:, place] = np.broadcast_arrays(*values, place)[:-1]
        score, matrix = estimate.equations(*every)
        return list(map(cut, score)), [list(map(cut, row)) for row in matrix]

    parameters = {name: cut(x) for name, x in estimate.parameters.items()}
    return Estimate(parameters, cut(estimate.is_exact), estimate.equations and equations)


class Solved(NamedTuple):
    """A value for each input, which may be invalid unless it is a peak."""

    values: dict[str, Array]
    is_peak: Mask
    # Where there is no other peak to look at.
    is_final: Mask
    is_cut_short: Mask


def closed_form(
    template: Template,
    estimate: Estimate | None,
    data: Dataset,
    fixed: Fixed,
    is_complete: Mask,
    stragglers: int = 0,
) -> Solved:
    """Newton's steps end once no more groups than `stragglers` are still going."""
    values = {**(estimate.parameters if estimate else {}), **fixed}
    if estimate is None or not all(path in values for path in template.free):
        return Solved(
            dict.fromkeys(template.free, np.nan) | values, np.False_, np.False_, np.False_
        )
    is_cut_short = np.False_
    is_exact = is_peak = is_complete & estimate.is_exact
    if estimate.equations and any_of(is_open := is_complete & ~is_exact):
        roots, is_root, is_cut_short = _roots(template, estimate, values, is_open, stragglers)
        values |= {path: where(is_root, roots[path], values[path]) for path in template.free}
        is_peak = is_peak | is_root
    is_peak = is_peak & template.holds(values)
    if len(template.free) > 1 and not template.formulas.discrete:
        # Rounding in the mean can give constant data a tiny spread.
        is_peak = is_peak & (data.least < data.greatest)
    for path, (lower, upper) in template.bounds.items():
        is_peak = is_peak & (values[path] >= lower) & (values[path] <= upper)
    return Solved(values, is_peak, is_peak & is_exact if estimate.others else is_peak, is_cut_short)


def as_points(template: Template, rows: Rows, values: Mapping[str, Array]) -> Doubles:
    point = np.empty((rows.count, len(template.free)))
    for axis, path in enumerate(template.free):
        point[:, axis] = values.get(path, np.nan)
    return point


def standard_errors(
    template: Template,
    information: Matrix | None,
    values: Mapping[str, Array],
    is_held: Sequence[Mask],
    total: Array,
) -> list[Array]:
    """Those of complete rows. One is NaN where it is held, or where the family does not tell."""
    if information is None:
        return [np.nan] * len(template.free)
    errors = []
    rows = zip(derivatives_at(template, values), inverse_root(information, is_held), strict=True)
    for derivative, row in rows:
        error = abs(derivative) * np.sqrt(_dot(row, row) / total)
        errors.append(where(error > 0, error, np.nan))
    return errors


def derivatives_at(template: Template, values: Mapping[str, Array]) -> list[Array]:
    """Each free parameter's derivative in the coordinate that a family's information is in."""
    return [
        each.derivative(values[path], values.get(unit, 1.0))
        for path, each, unit in zip(template.free, template.bijections, template.units, strict=True)
    ]


def information_at(
    template: Template, estimate: Estimate | None, values: Mapping[str, Array], *, has_kink: Mask
) -> Matrix | None:
    """The information in one complete row, if the family tells. It may be NaN in some groups."""
    formulas = template.formulas
    matrix: Matrix
    if estimate is None:
        return None
    if formulas.provides("fisher_information") and (has_kink or any_of(estimate.is_exact)):
        names = list(formulas.block)
        matrix, is_valid = formulas.bind(values).fisher_information(), True
    elif estimate.equations and estimate.parameters.keys() <= values.keys():
        names = list(estimate.parameters)
        score, matrix = estimate.equations(*map(values.get, names))
        is_valid = np.isfinite(sum(score))
    else:
        return None
    axes = list(map(names.index, template.free))
    return [[where(is_valid, matrix[a][b], np.nan) for b in axes] for a in axes]


def inverse_root(matrix: Matrix, is_held: Sequence[Mask]) -> Matrix:
    """A triangular R whose R·Rᵀ is the inverse on the axes that are not held, and 0 on the others.

    It has NaN unless the matrix is clearly positive definite on those axes. This is Gram-Schmidt on
    the unit vectors, with the matrix as the inner product.
    """
    columns: list[list[Array]] = []
    for axis, (row, held) in enumerate(zip(matrix, is_held, strict=True)):
        entries = [where(held | other, 0.0, x) for x, other in zip(row, is_held, strict=True)]
        overlaps = [_dot(entries, column) for column in columns]
        pivot = entries[axis] - _dot(overlaps, overlaps)
        size = 1 / np.sqrt(where(pivot > _LEAST_PIVOT * entries[axis], pivot, np.nan))
        size = where(held, 0.0, size)
        above = [-_dot(overlaps[at:], [x[at] for x in columns[at:]]) for at in range(axis)]
        columns.append([*(x * size for x in above), size])
    return [[x[at] if at < len(x) else 0.0 for x in columns] for at in range(len(columns))]


def _dot(first: Sequence[Array], second: Sequence[Array]) -> Array:
    return sum(map(mul, first, second))


def _roots(
    template: Template,
    estimate: Estimate,
    values: Mapping[str, Array],
    is_open: Mask,
    stragglers: int,
) -> tuple[dict[str, Array], Mask, Mask]:
    """Plain Newton steps: where they end, where that is a peak, and where they were cut short."""
    assert estimate.equations
    names, values = list(estimate.parameters), dict(values)
    axes = list(map(names.index, template.free))
    is_root = np.False_
    for _ in range(_MOST_STEPS):
        checkpoint()
        score, information = estimate.equations(*map(values.get, names))
        steps, is_peak = _solved(information, score, axes)
        length = sum(map(abs, steps))
        if any_of(length > 1):
            steps = [step / np.maximum(length, 1.0) for step in steps]
        moves = zip(template.free, template.bijections, steps, template.units, strict=True)
        values |= {
            path: where(is_open, each.move(values[path], step, values.get(unit, 1.0)), values[path])
            for path, each, step, unit in moves
        }
        is_root = is_root | (is_open & (is_peak & (length <= _TOLERANCE)))
        is_open = is_open & (length > _TOLERANCE)
        if not any_of(is_open) or (stragglers and np.count_nonzero(is_open) <= stragglers):
            break
    return values, is_root, is_open


def _solved(matrix: Matrix, side: Sequence[Array], axes: list[int]) -> tuple[list[Array], Mask]:
    """Gaussian elimination on some axes, and where the matrix is positive definite on them.

    A negative pivot has its sign changed, so that the solution is always a step uphill.
    """
    rows = [[*[matrix[a][b] for b in axes], side[a]] for a in axes]
    is_definite = np.True_
    for at, axis in enumerate(axes):
        pivot = rows[at][at]
        is_definite = is_definite & (pivot > _LEAST_PIVOT * abs(matrix[axis][axis]))
        lead = rows[at] = [x / abs(pivot) for x in rows[at]]
        for other, row in enumerate(rows):
            if other != at:
                rows[other] = [x - row[at] * y for x, y in zip(row, lead, strict=True)]
    return [row[-1] for row in rows], is_definite
