"""The fit operation: its cost, and its reply for one data set, a batch, or a table's groups."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from variate.algorithms.fitting.batch_result import Fits
from variate.algorithms.fitting.event_result import EventFit, EventFits
from variate.algorithms.fitting.events import EventFitPlan
from variate.algorithms.fitting.groups import Grouping
from variate.algorithms.fitting.plan import FitPlan
from variate.algorithms.fitting.result import Fit
from variate.distribution import Distribution
from variate.registry import DISTRIBUTIONS, FAMILIES, unknown_name
from variate.runtime.errors import InvalidInput, shortened
from variate.runtime.pool import threads
from variate.runtime.tensors import Dense, Tensor
from variate.runtime.tiles import BLOCK_SIZE
from variate.service.codecs import json_reply
from variate.service.codecs.arrow_groups import encode_table, key_as_json, key_numbers, rows_of
from variate.service.codecs.media import ARROW_STREAM, JSON
from variate.service.schema.fields import OBSERVATION
from variate.service.schema.models import TensorField
from variate.service.schema.reductions import Encoded, ReductionJob
from variate.service.settings import Limits

# A fit holds each column twice while it gathers it, and a sorted copy with its weights. Rows that
# are censored or diagnosed need a few more arrays.
_BYTES_PER_COLUMN, _BYTES_PER_ROW = 16, 48
# Each number of a result is stored, copied out and encoded. Any fit may have a reason instead.
_BYTES_PER_NUMBER, _BYTES_PER_REASON = 24, 600
# Grouping holds each row's number and its order, and a hash table of the keys.
_GROUPING_BYTES_PER_ROW, _GROUPING_NS_PER_ROW = 48, 100
# A search over vectors holds this much for each number of the data and of the estimates.
_BYTES_PER_EVENT_NUMBER = 200
# Even on a few rows, a search is too long for the event loop.
_LEAST_NS = 5_000_000
# The work on one data set apart from its rows, in rows' worth.
_ROWS_PER_FIT = 30


class Keys(NamedTuple):
    """The columns of `group_by`, and the media type that the reply should have."""

    table: pa.Table
    media: str


def fit(
    family: str | None,
    start: Distribution | None,
    fixed: Mapping[str, TensorField],
    value: Tensor,
    group_by: Keys | None,
    limits: Limits,
    **fields: Any,
) -> ReductionJob:
    if (family is None) == (start is None):
        detail = "is required, or else start" if start is None else "must be left out with start"
        raise InvalidInput(("family",), detail)
    if (kind := Distribution if family is None else DISTRIBUTIONS.get(family)) is None:
        raise InvalidInput(("family",), unknown_name(family, "a family", FAMILIES))
    observed = {"value": value, **{field.name: fields.pop(field.name) for field in OBSERVATION}}
    tensors = {path: field.tensor for path, field in fixed.items()}
    plan = kind.fit_plan(start, observed, fixed=tensors, **fields)
    columns = [x for x in (*observed.values(), *tensors.values()) if x is not None and x.shape]
    value = plan.value if isinstance(plan, EventFitPlan) else value
    request = _Request(plan, value, len(columns), limits)
    if group_by is None:
        skeleton = {"family": family} if start is None else start.to_dict()
        job = partial(request.ungrouped, skeleton, fixed)
        if isinstance(plan, EventFitPlan) and not value.event_shape:
            # How many classes there are is known only once the values are read.
            return ReductionJob(job, value.size, 10 * value.size, 0, _BYTES_PER_COLUMN * value.size)
        return job()
    if value.shape != (len(group_by.table),):
        raise InvalidInput(("value",), "must have one number for each row of the table")
    # How many groups there are, and so what they cost, is known only once they are found.
    memory = value.size * _GROUPING_BYTES_PER_ROW + 2 * group_by.table.nbytes
    nanoseconds = value.size * _GROUPING_NS_PER_ROW * group_by.table.num_columns
    return ReductionJob(partial(request.grouped, group_by), value.size, nanoseconds, 0, memory)


class _Request(NamedTuple):
    plan: FitPlan[Any] | EventFitPlan[Any]
    value: Tensor
    columns: int
    limits: Limits

    def ungrouped(self, skeleton: dict[str, Any], fixed: Mapping[str, TensorField]) -> ReductionJob:
        def run() -> dict[str, Any] | Encoded:
            fitted = self.plan.run()
            document = _document(fitted, skeleton, fixed)
            by_row = sum(x.tensor.size for x in fixed.values() if x.tensor is not None)
            if isinstance(fitted, Fit) and by_row < json_reply.PIECE_SIZE:
                return document
            return Encoded(JSON, json_reply.encode(document))

        # Empty axes count as 1, since the reply still has a list for each index of the others.
        return self._job(run, math.prod(filter(None, self.value.shape[:-1])), JSON)

    def grouped(self, keys: Keys) -> ReductionJob:
        def run() -> Encoded:
            columns = self.plan.run_grouped(grouping).columns()
            for position, name in enumerate(keys.table.column_names):
                if name in columns:
                    detail = f"is {shortened(name)!r}, which is also the name of an output"
                    raise InvalidInput(("group_by", position), detail)
            first = rows_of(keys.table, grouping.first_rows)
            if keys.media == ARROW_STREAM:
                return Encoded(ARROW_STREAM, encode_table(first, columns))
            document = {name: key_as_json(name, first[name]) for name in first.column_names}
            return Encoded(JSON, json_reply.encode(document | _as_json(columns)))

        grouping = Grouping.of(key_numbers(keys.table))
        count = len(grouping.first_rows)
        key_bytes = 3 * keys.table.nbytes * count // max(len(keys.table), 1)
        job = self._job(run, count, keys.media, is_grouped=True)
        return job._replace(working_memory=job.working_memory + key_bytes + 16 * self.value.size)

    def _job(self, run: Any, count: int, media: str, is_grouped: bool = False) -> ReductionJob:
        plan, rows = self.plan, self.value.size
        if isinstance(plan, EventFitPlan):
            what = "The count of numbers in one estimate"
            self.limits.check("max_event_size", plan.largest_estimate, what)
            each = plan.numbers_per_fit(has_covariance=not is_grouped)
        else:
            each = plan.numbers_per_fit
        numbers = count * each
        if media == JSON:
            what = "The count of numbers in the JSON reply (group_by and Arrow take more)"
            is_large = self.value.shape[1:] or count > 1 or isinstance(plan, EventFitPlan)
            self.limits.check("max_json_result", numbers if is_large else 0, what)
        else:
            self.limits.check("max_arrow_result", numbers, "The count of numbers in the result")
        of_results = numbers * _BYTES_PER_NUMBER + count * _BYTES_PER_REASON
        if isinstance(plan, EventFitPlan):
            held = rows * math.prod(self.value.event_shape) + plan.largest_estimate
            memory = held * _BYTES_PER_EVENT_NUMBER + of_results
            return ReductionJob(run, rows, _LEAST_NS + plan.nanoseconds(count), 0, memory)
        options = plan.options
        per_row = _BYTES_PER_ROW * (1 + options.diagnostics + (self.columns > 1))
        memory = rows * (per_row + _BYTES_PER_COLUMN * (self.columns - 1))
        searched = min(rows + count * _ROWS_PER_FIT, BLOCK_SIZE * min(threads(), count))
        memory += searched * plan.bytes_per_searched_row + of_results
        nanoseconds = _LEAST_NS + (rows + count * _ROWS_PER_FIT) * plan.nanoseconds_per_row
        return ReductionJob(run, rows, nanoseconds, 0, memory)


def _document(
    fitted: Fit[Any] | Fits[Any] | EventFit[Any] | EventFits[Any],
    skeleton: dict[str, Any],
    fixed: Mapping[str, TensorField],
) -> dict[str, Any]:
    # What differs by row is repeated as it was sent, so that it fits the same rows again.
    inputs = {path: x.sent if isinstance(x.sent, dict) else x.tensor for path, x in fixed.items()}
    inputs = _as_json(fitted.parameters) | {
        path: x for path, x in inputs.items() if x is not None and path not in fitted.parameters
    }
    for path, numbers in inputs.items():
        *parents, name = path.split(".")
        node: Any = skeleton
        for key in parents:
            node = node[int(key) if isinstance(node, list) else key]
        node[name] = numbers
    names = ["standard_error", "covariance", "log_likelihood", "aic", "bic", "n", "n_missing"]
    names += ["interval", "quantiles", "ks", "anderson_darling"]
    fields = {name: x for name in names if (x := getattr(fitted, name, None)) is not None}
    if isinstance(fitted, Fit | EventFit):
        return {"distribution": skeleton, **_as_json(fields), "at_bound": fitted.at_bound}
    if "interval" in fields:
        fields["interval"] = {k: np.ma.stack(ends, -1) for k, ends in fields["interval"].items()}
    at_bound = np.frompyfunc(lambda _: [], 1, 1)(np.empty(fitted.shape))
    for path, flags in fitted.at_bound.items() if isinstance(fitted, Fits) else ():
        for paths in at_bound[flags]:
            paths.append(path)
    errors = [{"index": index, "detail": detail} for index, detail in fitted.errors]
    extras = {"at_bound": at_bound.tolist(), "errors": errors}
    return {"shape": fitted.shape, "distribution": skeleton, **_as_json(fields), **extras}


def _as_json(node: Any) -> Any:
    """Numbers as tensors, so that one that is not finite is not written as null."""
    if isinstance(node, dict):
        return {name: _as_json(part) for name, part in node.items()}
    if isinstance(node, list | tuple):
        return list(map(_as_json, node))
    if node is None or isinstance(node, int):
        return node
    if (array := np.ma.getdata(node)).dtype != np.float64:
        return array.tolist()
    if not np.ma.is_masked(node):
        return Dense(np.array(array, order="C"))
    return Dense(np.array(node.filled(np.nan), order="C"), np.ma.getmaskarray(node))
