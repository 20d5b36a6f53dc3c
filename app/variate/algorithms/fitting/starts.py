"""Points for a search to start from: a first one that is valid, and others near rival peaks."""

from collections.abc import Iterator
from math import inf

import numpy as np

from variate.algorithms.fitting.closed_form import as_points
from variate.algorithms.fitting.curvature import CLEARLY_CURVED, first_probe
from variate.algorithms.fitting.newton import Peaks, Status, held, maximize
from variate.algorithms.fitting.objective import Objective, Problems
from variate.algorithms.fitting.rows import Rows
from variate.core.estimate import Estimate
from variate.core.segments import Index, Segments
from variate.runtime.tensors import Doubles, Flags

_SCAN_STEPS = np.array([sign * 2.0**power for power in range(-2, 6) for sign in (1, -1)])
_SCAN_SWEEPS = 3
# A start on an end of its range could never leave it, so it begins this far inside.
_OFF_END = 1e-3
# A start is worth a search if its log likelihood is within this of the best peak's: so much in
# all, and so much more for each row.
_MARGIN, _MARGIN_BY_ROW = 12.0, 0.02
_FEW_ROWS = 100
# A start this near a peak is on its slope, if the likelihood rises through these shares of the way.
_LONGEST_SLOPE, _SLOPE_SHARES = 6.0, (0.7, 0.35)
# A smooth peak needs this lead over the starts on kinks, and so many rows, to be trusted.
_KINK_MARGIN, _FEWEST_FOR_SMOOTH = 1.5, 30
# How far to either side of a possible inflection the search starts again.
_PAST_INFLECTION = 0.7
_MILD_SHAPE = 0.7
# About how many rows' worth of work goes into trying observed values for a location: if its scale
# is free, and if that is fixed, when every cluster of values may be a peak.
_FREE_SCALE_BUDGET, _FIXED_SCALE_BUDGET = 1200, 2**18
# A fixed scale below this share of the data's spread is tried with its shapes fitted at so many
# locations. A start keeps them within this many steps, short of any plateau.
_NARROW_SCALE, _FITTED_LOCATIONS, _LONGEST_SHAPE_STEP = 0.4, 48, 6.0

# A kind of start: whose each one is, its point, and how many of the kind a problem may keep.
Source = tuple[Index, Doubles, int]


def first_start(objective: Objective, problems: Problems, point: Doubles) -> Problems:
    """The problems at `point`, with a guess in place of any parameter that is invalid there."""
    template, point = objective.template, point.copy()
    is_guessed = np.zeros(len(point), bool)
    for axis, parameter in enumerate(template.parameters):
        x, (low, high) = point[:, axis], template.ends[:, axis]
        if (is_bad := ~parameter.constraint.holds(x)).any():
            x[is_bad], is_guessed = (
                _guess(objective, axis)[problems.group[is_bad]],
                is_guessed | is_bad,
            )
        x[x == low], x[x == high] = low + _OFF_END, high - _OFF_END
    problems = problems.starting_at(point)
    if template.formulas.is_periodic and not template.has_start:
        problems = _on_own_turn(objective, problems)
    if len(index := np.flatnonzero(is_guessed)):
        problems.point[index] = scanned(objective, problems.take(index)).point
    return problems


def _on_own_turn(objective: Objective, problems: Problems) -> Problems:
    """Keeps a direction within half a turn of the data, if a row is limited on one side only.

    Such a limit is no arc, and a whole turn away it would say nothing or be impossible.
    """
    template, rows = objective.template, objective.rows
    floor, ceiling = (rows.columns.get(f"truncated_{x}", np.nan) for x in ("below", "above"))
    is_open = np.isinf(rows.upper - rows.columns["value"])
    is_open |= np.isfinite(floor) != np.isfinite(ceiling)
    is_open = rows.each(rows.reduce(np.logical_or, is_open))[problems.group]
    median = rows.each(rows.sample(template.formulas).near(0.5))[problems.group]
    for axis in np.flatnonzero(template.is_linear).tolist():
        point, reach = problems.point.copy(), np.where(is_open, np.pi, inf)
        point[:, axis] += 2 * np.pi * np.rint((median - point[:, axis]) / (2 * np.pi)) * is_open
        problems = problems._replace(point=point).within(axis, median - reach, median + reach)
    return problems


def _guess(objective: Objective, axis: int) -> Doubles:
    template, rows = objective.template, objective.rows
    path, guess = template.free[axis], template.example[axis]
    if template.formulas.bounds.lower == -inf:
        if template.inputs[path].unit:
            guess = rows.sample(template.formulas).near(0.5)
        elif any(each.unit == path for each in template.inputs.values()):
            guess = objective.spread
    found: Doubles = rows.each(guess)
    return found


def scanned(objective: Objective, problems: Problems) -> Problems:
    """A better point, by trying steps of many sizes in one parameter at a time."""
    template, (count, rank) = objective.template, problems.point.shape
    spread = objective.spread[problems.group, None]
    for axis in [*range(rank)] * _SCAN_SWEEPS:
        x, units = problems.point[:, axis, None], objective.units(problems.group, problems.point)
        moved = template.bijections[axis].move(x, _SCAN_STEPS, units[:, axis, None])
        # A scale or a rate may be far from its example, but it is near the size of the data.
        places = np.hstack([x, moved, spread, 1 / spread])
        runs = Segments(np.full(count, places.shape[1]))
        tried = problems.take(runs.labels)
        tried.point[:, axis] = places.ravel()
        tried = tried.starting_at(tried.point)
        problems = tried.take(runs.argmin(-objective.value(tried.group, tried.point)))
    return problems


def rival_starts(
    objective: Objective, problems: Problems, peaks: Peaks, estimate: Estimate | None
) -> tuple[Index, Problems]:
    """The `promising` ones of all the `candidates`."""
    sources = list(candidates(objective, problems, peaks, estimate))
    return promising(objective, problems, peaks, sources)


def promising(
    objective: Objective, problems: Problems, peaks: Peaks, sources: list[Source]
) -> tuple[Index, Problems]:
    """The starts that are worth a search, and in rising order the problem that each belongs to."""
    owners = np.concatenate([owner for owner, _, _ in sources])
    tried = problems.take(owners).starting_at(np.concatenate([x for _, x, _ in sources]))
    if not len(owners):
        return owners, tried
    value = objective.value(tried.group, tried.point)
    margin = _MARGIN / objective.rows.groups.counts[problems.group] + _MARGIN_BY_ROW
    least = np.where(peaks.status > Status.FAILED, peaks.value - margin, -inf)

    # Each source keeps its own best few, or the neighbours of the known peak would take all places.
    sizes = [len(owner) for owner, _, _ in sources]
    source = np.repeat(np.arange(len(sources)), sizes)
    order = np.lexsort((-value, source, owners))
    _, counts = np.unique(owners[order] * len(sources) + source[order], return_counts=True)
    quota = np.array([most for _, _, most in sources])[source[order]]
    chosen = order[(Segments(counts).positions < quota) & (value > least[owners])[order]]
    owners, tried, value = owners[chosen], tried.take(chosen), value[chosen]
    is_apart = is_vague(objective.rows)[tried.group] | (peaks.status[owners] < Status.CONVERGED)
    if len(index := np.flatnonzero(~is_apart)):
        ends = tried.take(index), value[index], peaks.take(owners[index])
        is_apart[index] = ~_rises_to_peak(objective, *ends)
    return owners[is_apart], tried.take(is_apart)


def is_vague(rows: Rows) -> Flags:
    """Which groups say so little that the likelihood's peaks may be broad and close together."""
    found: Flags = rows.each(rows.is_truncated | (rows.groups.counts <= _FEW_ROWS))
    return found


def _rises_to_peak(objective: Objective, starts: Problems, value: Doubles, peaks: Peaks) -> Flags:
    """Where no valley lies between a start and a peak nearby: Ursem's (1999) hill-valley test."""
    template, units = objective.template, objective.units(starts.group, peaks.point)
    way = template.distance(peaks.point, starts.point, units)
    rises = abs(way).max(1) < _LONGEST_SLOPE
    for share in _SLOPE_SHARES:
        between = objective.value(starts.group, template.move(peaks.point, share * way, units))
        rises, value = rises & (between >= value), between
    found: Flags = rises & (peaks.value >= value)
    return found


def smooth_peaks(
    objective: Objective, problems: Problems, estimate: Estimate
) -> tuple[Index, Peaks]:
    """For a family with kinks: the problems that have a peak which no kink could rival, and those.

    The estimate's `others` must stand for the peaks on kinks. Without them, there are none.
    """
    template, rows = objective.template, objective.rows
    is_usable = rows.each(rows.is_complete & (rows.groups.counts >= _FEWEST_FOR_SMOOTH))
    index = np.flatnonzero(is_usable[problems.group] & (estimate.others is not None))
    if len(index) and estimate.others:
        others = np.stack([as_points(template, rows, x) for x in estimate.others()], 1)
        tried = problems.take(index.repeat(others.shape[1]))
        tried = tried.starting_at(np.concatenate(others[problems.group[index]]))
        rival = objective.value(tried.group, tried.point).reshape(len(index), -1).max(1)
        rival += _KINK_MARGIN / rows.groups.counts[problems.group[index]]
        # Newton's method is slow to give up on a kink, so the start itself must be ahead.
        index = index[objective.value(problems.group[index], problems.point[index]) > rival]
    if not len(index):
        return index, Peaks(problems.point[index], np.empty(0), index)
    peaks = maximize(objective, problems.take(index))
    is_peak = peaks.status == Status.CONVERGED
    return index[is_peak], peaks.take(is_peak)


def past_inflections(
    objective: Objective, problems: Problems, peaks: Peaks
) -> tuple[Index, Problems]:
    """Starts on both sides of a peak that has no curvature in some direction.

    Newton's method converges to an inflection from its lower side as it does to a peak.
    """
    here = first_probe(objective, problems._replace(point=peaks.point))
    sizes, vectors = here.axes
    is_flat = (sizes[:, 0] < CLEARLY_CURVED * sizes[:, -1]) & (peaks.status > Status.FAILED)
    owners = np.flatnonzero(is_flat).repeat(2)
    steps = vectors[owners, :, 0] * np.resize([-1, 1], (len(owners), 1)) * _PAST_INFLECTION
    point = objective.template.move(peaks.point[owners], steps, here.units[owners])
    return owners, problems.take(owners).starting_at(point)


def candidates(
    objective: Objective, problems: Problems, peaks: Peaks, estimate: Estimate | None
) -> Iterator[Source]:
    template, rows, (count, rank) = objective.template, objective.rows, problems.point.shape
    every, units = np.arange(count), objective.units(problems.group, problems.point)
    has_failed = peaks.status < Status.CONVERGED
    # With many rows, a long step from the start loses far more than the margin.
    for length, mask in ((2.0, has_failed | is_vague(rows)[problems.group]), (0.7, has_failed)):
        whose = np.flatnonzero(mask)
        steps = np.tile(length * np.vstack([np.eye(rank), -np.eye(rank)]), (len(whose), 1))
        owners = whose.repeat(2 * rank)
        yield owners, template.move(problems.point[owners], steps, units[owners]), 3
    # A shape that starts large can run onto a plateau, past a peak at a small one.
    is_shape = template.is_linear & [not template.inputs[path].unit for path in template.free]
    mild = np.where(is_shape, np.clip(problems.point, -_MILD_SHAPE, _MILD_SHAPE), problems.point)
    whose = np.flatnonzero(has_failed & (mild != problems.point).any(1))
    yield whose, mild[whose], 1
    base = problems.point
    for other in reversed(estimate.others() if estimate and estimate.others else []):
        base = as_points(template, rows, other)[problems.group]
        yield every, base, 1
    for axis, path in enumerate(template.free):
        if (
            estimate
            and (unit := template.inputs[path].unit)
            and template.formulas.bounds.lower == -inf
        ):
            yield from _at_observed_values(objective, problems.group, base, axis, unit)
            if unit not in template.free and rank > 1:
                yield from _with_fitted_shapes(objective, problems, axis, unit)


def _at_observed_values(
    objective: Objective, group: Index, base: Doubles, axis: int, unit: str
) -> Iterator[Source]:
    """The location at evenly spaced order statistics."""
    template, rows = objective.template, objective.rows
    counts, has_scale = rows.groups.counts[group], unit in template.free
    budget = (
        np.clip(_FREE_SCALE_BUDGET // counts, 5, 24) if has_scale else _FIXED_SCALE_BUDGET // counts
    )
    runs = Segments(np.minimum(counts, np.maximum(budget, 5 if has_scale else 32)))
    ranks = ((runs.positions + 0.5) * runs.expand(counts / runs.counts)).astype(np.intp)
    ordered = rows.sample(template.formulas).ordered.values
    point = base[runs.labels]
    point[:, axis] = ordered[runs.expand(rows.groups.starts[group]) + ranks]
    yield runs.labels, point, 3 if has_scale else 12
    if has_scale:
        narrow = point.copy()
        narrow[:, template.free.index(unit)] /= 8
        yield runs.labels, narrow, 2


def _with_fitted_shapes(
    objective: Objective, problems: Problems, axis: int, unit: str
) -> Iterator[Source]:
    """The location at order statistics, most of them in the tails, each with its best shapes.

    Extreme shapes make up for a fixed scale that is too small, and differently at each location.
    """
    template, rows, group = objective.template, objective.rows, problems.group
    is_narrow = objective.fixed_at(group)[unit] < _NARROW_SCALE * objective.spread[group]
    if not len(index := np.flatnonzero(is_narrow)):
        return
    ordered, last = rows.sample(template.formulas).ordered.values, rows.groups.counts[group] - 1
    evenly, is_axis = np.linspace(-1, 1, _FITTED_LOCATIONS), np.arange(len(template.free)) == axis
    reach = last[index] / 2
    ranks = reach[:, None] * (1 + np.sin(evenly * np.pi / 2))
    while len(index):
        ranks = np.rint(ranks).clip(0, last[index, None]).astype(np.intp)
        row, column = np.nonzero(np.diff(ranks, prepend=-1))
        tried, rank = problems.take(index[row]), ranks[row, column]
        tried.point[:, axis] = ordered[rows.groups.starts[tried.group] + rank]
        tried = held(tried.starting_at(tried.point), is_axis)
        found, units = maximize(objective, tried), objective.units(tried.group, tried.point)
        way = template.distance(tried.point, found.point, units)
        way = way.clip(-_LONGEST_SHAPE_STEP, _LONGEST_SHAPE_STEP)
        yield index[row], template.move(tried.point, way, units), 6
        # There may be a peak in every gap, so it looks ever closer around the best location.
        best, goes_on = Segments(np.bincount(row)).argmin(-found.merit), reach > len(evenly) / 4
        index, reach = index[goes_on], np.maximum(reach[goes_on] / 10, len(evenly) / 4)
        ranks = rank[best[goes_on], None] + evenly * reach[:, None]
