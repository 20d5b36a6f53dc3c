"""Runs a fit: one data set, a batch of them, or the groups of a table."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from variate.algorithms.fitting.analysis import Analysis
from variate.algorithms.fitting.batch_result import Fits
from variate.algorithms.fitting.closed_form import family_estimate, for_groups
from variate.algorithms.fitting.data import Data
from variate.algorithms.fitting.groups import Grouping
from variate.algorithms.fitting.integers import WholeAnalysis
from variate.algorithms.fitting.request import Options, template_of
from variate.algorithms.fitting.result import Fit, FitError, Fitted, Maker, Measures
from variate.algorithms.fitting.rows import Rows, gathered
from variate.algorithms.fitting.screening import Refusal, screen
from variate.algorithms.fitting.search import DEFERRED, solve
from variate.algorithms.fitting.template import Template
from variate.core.estimate import Estimate
from variate.core.segments import Index, Segments
from variate.numerics.arithmetic.array import Array
from variate.runtime.errors import InvalidInput
from variate.runtime.pool import parallel_map
from variate.runtime.tensors import Dense
from variate.runtime.tiles import BLOCK_SIZE

# Beyond these log odds, a probability has too few digits left, so a fit gives the other form.
_LARGEST_LOG_ODDS = 8.0
# Bounds the memory of the searches that run side by side, in groups times parameters squared.
_MOST_CURVATURES = 2**14


@np.errstate(all="ignore")
def fit_one(template: Template, data: Data, options: Options, make: Maker[Fitted]) -> Fit[Fitted]:
    screened = screen(template, data.columns, data.absent, Segments(np.array(data.shape)))
    refusals = screened.refusals
    if (rows := screened.rows) is not None:
        if options.diagnostics and not np.all(rows.is_exact):
            raise InvalidInput(("diagnostics",), "needs rows that are not censored")
        if options.quantiles is not None and any(rows.varies.values()):
            detail = "needs one distribution, but a fixed parameter differs by row"
            raise InvalidInput(("quantiles",), detail)
        estimate = family_estimate(template, rows)
        if estimate and not (template.bounds or template.has_start):
            template = _best_form(template, estimate)
        point, refusals = solve(template, rows, estimate)
        if not refusals:
            analysis = _analysis(template, rows, estimate, point)
            measures = {"n": screened.n, "n_missing": screened.n_missing}
            by_row = {path: data.tensors[path] for path, x in rows.varies.items() if x}
            measures |= _asked_for(analysis, options)
            return Fit(template, make, measures, by_row, partial(getattr, analysis))
    raise InvalidInput(*data.fault(refusals[0], refusals[0].row))


class _Chunk(NamedTuple):
    errors: dict[int, str]
    deferred: list[int]
    varying: list[str]


@np.errstate(all="ignore")
def fit_many(
    template: Template,
    data: Data,
    options: Options,
    make: Maker[Fitted],
    grouping: Grouping | None = None,
    keys: Mapping[str, Any] | None = None,
) -> Fits[Fitted]:
    """The groups are fitted in chunks that fill a tile, on the pool. A large group goes alone."""
    order: Index | None = None
    if grouping is None:
        shape = data.shape[:-1]
        groups = Segments(np.full(math.prod(shape), data.shape[-1]))
    else:
        groups, order = grouping.sorted()
        shape = (len(groups),)
    measures = _blank_measures(template, options, len(groups))

    @np.errstate(all="ignore")
    def fit_chunk(may_defer: bool, chosen: Index) -> _Chunk:
        runs, places = groups.select(chosen)
        index: Array = places if order is None else order[places]
        absent = None if data.absent is None else data.absent[index]
        rows, passed, n, n_missing, refusals = screen(
            template, gathered(data.columns, index), absent, runs
        )
        measures["n"][chosen], measures["n_missing"][chosen] = n, n_missing
        varying = []
        if rows is not None:
            varying = [path for path, x in rows.varies.items() if np.any(x)]
            fitted, found, unfitted = _fit_rows(template, rows, options, may_defer)
            refusals |= {int(passed[group]): refusal for group, refusal in unfitted.items()}
            for name, x in found.items():
                measures[name][chosen[passed[fitted]]] = x
        chunk = _Chunk({}, [], varying)
        for group, refusal in refusals.items():
            if refusal is DEFERRED:
                chunk.deferred.append(int(chosen[group]))
                continue
            row = refusal.row
            if row is not None:
                row = int(index.start + row if isinstance(index, slice) else index[row])
            chunk.errors[int(chosen[group])] = str(data.fault(refusal, row))
        return chunk

    def in_chunks(chosen: Index, *, may_defer: bool) -> list[_Chunk]:
        most = max(_MOST_CURVATURES // max(len(template.free), 1) ** 2, 1)
        parts = (
            chosen[start : min(start + most, cut.stop)]
            for cut in Segments(groups.counts[chosen]).batches(BLOCK_SIZE)
            for start in range(cut.start, cut.stop, most)
        )
        return parallel_map(partial(fit_chunk, may_defer), parts)

    chunks = in_chunks(np.arange(len(groups)), may_defer=True)
    deferred = sorted(group for chunk in chunks for group in chunk.deferred)
    chunks += in_chunks(np.array(deferred, np.intp), may_defer=False)
    details = sorted(item for chunk in chunks for item in chunk.errors.items())
    failed = np.array([group for group, _ in details], np.intp)
    places = zip(*(axis.tolist() for axis in np.unravel_index(failed, shape)), strict=True)
    errors = [FitError(place, detail) for place, (_, detail) in zip(places, details, strict=True)]
    by_row = {
        path: Dense(data.tensors[path].values.copy(), data.tensors[path].missing)
        for path in {path for chunk in chunks for path in chunk.varying}
    }
    owners = grouping.labels if grouping is not None and by_row else None
    return Fits(
        template, make, measures, by_row, shape, errors, keys or {}, owners, options.quantiles or ()
    )


def _fit_rows(
    template: Template, rows: Rows, options: Options, may_defer: bool
) -> tuple[Index, Measures, dict[int, Refusal]]:
    """The groups that have a fit, their measures, and the reasons of the others."""
    estimate = family_estimate(template, rows)
    point, refusals = solve(template, rows, estimate, may_defer=may_defer)
    fitted = np.delete(np.arange(rows.count), list(refusals))
    if not len(fitted):
        return fitted, {}, refusals
    if refusals:
        estimate = for_groups(estimate, rows.count, fitted)
        rows, point = rows.take(fitted), point[fitted]
    analysis = _analysis(template, rows, estimate, point)
    measures = {name: getattr(analysis, name) for name in Fit.MEASURED}
    return fitted, measures | _asked_for(analysis, options), refusals


def _analysis(template: Template, rows: Rows, estimate: Estimate | None, point: Array) -> Analysis:
    return (WholeAnalysis if template.is_whole else Analysis)(template, rows, estimate, point)


def _asked_for(analysis: Analysis, options: Options) -> Measures:
    measures = {}
    if options.confidence is not None:
        measures["interval"] = analysis.intervals(options.confidence)
    if options.quantiles is not None:
        measures["quantiles"] = analysis.quantiles(options.quantiles, options.confidence)
    if options.diagnostics:
        measures["diagnostics"] = analysis.diagnostics()
    return measures


def measure_shapes(template: Template, options: Options) -> dict[str, tuple[int, ...]]:
    """The shape of each measure of one data set."""
    rank = len(template.free)
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(("n", "n_missing", "log_likelihood"), ())
    shapes |= {"parameters": (len(template.inputs),), "correlation": (rank, rank)}
    shapes |= {"standard_error": (rank,), "at_bound": (rank,)}
    if options.confidence is not None:
        shapes["interval"] = rank, 2
    if options.quantiles is not None:
        shapes["quantiles"] = len(options.quantiles), 2 if options.confidence is None else 4
    return shapes | ({"diagnostics": (2,)} if options.diagnostics else {})


def _blank_measures(template: Template, options: Options, count: int) -> Measures:
    shapes = measure_shapes(template, options)
    measures: Measures = {name: np.full((count, *shape), np.nan) for name, shape in shapes.items()}
    measures["at_bound"] = np.zeros((count, len(template.free)), bool)
    return measures | {"n_missing": np.zeros(count, np.int64)}


def _best_form(template: Template, estimate: Estimate) -> Template:
    for first, second in template.formulas.declaration.alternatives:
        log_odds = estimate.parameters.get(second, 0.0)
        if first in template.free and abs(log_odds) >= _LARGEST_LOG_ODDS:
            return template_of(type(template.formulas), tuple(template.fixed), (second,))
    return template
