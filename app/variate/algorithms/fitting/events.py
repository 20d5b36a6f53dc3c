"""Fits a distribution with vector parameters, by its family's own estimator for each data set."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Generic, NamedTuple

import numpy as np

from variate.algorithms.fitting.batch_result import masked
from variate.algorithms.fitting.event_result import EventFit, EventFits, covariance_of, store
from variate.algorithms.fitting.groups import Grouping, key_columns
from variate.algorithms.fitting.result import FitError, Fitted
from variate.algorithms.observations import Observations
from variate.core.batch import Batch
from variate.core.multivariate import MOST_CLASSES, Multivariate, Sample
from variate.numerics.arithmetic.array import Array
from variate.numerics.caching import lazy_property
from variate.runtime.blas import single_threaded_blas
from variate.runtime.conversion import as_tensor
from variate.runtime.errors import InvalidInput, suggestion
from variate.runtime.parts import as_dense
from variate.runtime.rules import enforce
from variate.runtime.stopping import checkpoint
from variate.runtime.tensors import Dense, Doubles, Tensor
from variate.runtime.tiles import Shape

# Estimates with more entries than this have no covariance: that of a matrix has d⁴ numbers.
MOST_COVARYING = 256
# Nanoseconds for each number of the data in a typical search, apart from its matrix products.
_SEARCH_NS, _SEARCH_PRODUCTS = 3000, 50


class _Rows(NamedTuple):
    """Every data set's rows, one after another."""

    values: Array
    is_missing: Array
    weights: Array
    fixed: dict[str, Array]


class EventFitPlan(Generic[Fitted]):
    """A fit that is checked but has not run. `model` is a family's formulas, or a start."""

    def __init__(
        self,
        model: type[Multivariate] | Batch[Multivariate],
        make: Callable[[Mapping[str, Any]], Fitted],
        observed: Mapping[str, Any],
        fixed: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self._formulas, self._make = model.formulas if isinstance(model, Batch) else model, make
        _check_model(model)
        for name, given in {**observed, **options}.items():
            is_unset = given is None or given is False or (isinstance(given, Mapping) and not given)
            if name not in ("value", "weights") and not is_unset:
                detail = f"is not offered for the fit of {self._formulas.declaration.name}"
                raise InvalidInput((name,), f"{detail}, which takes weights, fixed and group_by")
        rank = self._formulas.event_rank
        self.value = as_tensor("value", observed["value"], rank)
        if not self.value.shape or not all(self.value.event_shape):
            rows = "a row for each observed vector" if rank else "a number for each observation"
            raise InvalidInput(("value",), f"must be a data set, with {rows}")
        self._observations = Observations(self.value, weights=observed.get("weights"))
        if (weights := self._observations.given.get("weights")) is not None:
            self._require_by_row(weights, "weights")
        self._fixed = _checked_fixed(self._formulas, fixed or {})
        for name, tensor in self._fixed.items():
            self._require_by_row(tensor, "fixed", name)
        self._by_row = {name: x for name, x in self._fixed.items() if x.shape}
        given = model.inputs if isinstance(model, Batch) else None
        self._parameters = {
            name: parameter
            for name, parameter in self._formulas.declaration.parameters.items()
            if not parameter.instead_of and name not in self._by_row
            if given is None or name in given or name in self._fixed
        }

    def _require_by_row(self, tensor: Tensor, *path: str) -> None:
        own, whole = tensor.shape, self.value.shape
        pairs = zip(reversed(own), reversed(whole), strict=False)
        if len(own) > len(whole) or any(length not in (1, needed) for length, needed in pairs):
            raise InvalidInput(path, f"must have one number for each of the {whole[-1]} rows")

    # Sizes and costs

    @lazy_property
    def size(self) -> int:
        """The length of an estimate's axes. For indices of classes, only the data can tell it."""
        if self.value.event_shape:
            return self.value.event_shape[0]
        values = as_dense(self.value).values
        return int(np.max(values, initial=0, where=values < MOST_CLASSES)) + 1

    @property
    def _shapes(self) -> dict[str, Shape]:
        return {name: (self.size,) * x.event_rank for name, x in self._parameters.items()}

    @property
    def _free(self) -> dict[str, Shape]:
        return {
            name: shape
            for name, shape in self._shapes.items()
            if name not in self._fixed and not self._parameters[name].constraint.integer
        }

    @property
    def largest_estimate(self) -> int:
        """How many numbers it has."""
        return max(map(math.prod, self._shapes.values()))

    def numbers_per_fit(self, has_covariance: bool) -> int:
        entries = sum(map(math.prod, self._free.values()))
        return 2 * entries + 6 + entries**2 * (has_covariance and entries <= MOST_COVARYING)

    def nanoseconds(self, count: int) -> int:
        """For so many data sets."""
        rows, width = self.value.size, math.prod(self.value.event_shape)
        products = (rows + count * width) * self.largest_estimate * _SEARCH_PRODUCTS // 10
        each = self._formulas.fit_cost(self.size)
        return rows * width * _SEARCH_NS + products * (width > 1) + count * each

    # Running

    def run(self, group_by: Any = None) -> EventFit[Fitted] | EventFits[Fitted]:
        *shape, length = self.value.shape
        if group_by is not None:
            self._require_table()
            columns = key_columns(group_by, length)
            grouping = Grouping.of(list(columns.values()))
            keys = {name: x[grouping.first_rows] for name, x in columns.items()}
            return replace(self.run_grouped(grouping, has_covariance=True), keys=keys)
        if not shape:
            fit = self._fit(self._read(), np.arange(length), has_covariance=True)
            if not self._by_row:
                return fit
            return replace(fit, distribution=self._make({**fit.parameters, **self._by_row}))
        sets = (np.arange(length) + length * number for number in range(math.prod(shape)))
        return self._fit_many(
            sets, tuple(shape), (*[slice(None)] * len(shape), None), has_covariance=True
        )

    def run_grouped(self, grouping: Grouping, has_covariance: bool = False) -> EventFits[Fitted]:
        """For a caller that has its own kinds of key."""
        self._require_table()
        count, order = len(grouping.first_rows), grouping.sorted()[1]
        sets = np.split(order, np.cumsum(np.bincount(grouping.labels)))[:count]
        return self._fit_many(sets, (count,), grouping.labels, has_covariance)

    def _require_table(self) -> None:
        if len(self.value.shape) != 1:
            raise InvalidInput(("value",), "must be one list of rows with group_by, not a batch")

    def _read(self) -> _Rows:
        def by_row(x: Array) -> Array:
            return np.broadcast_to(x, self.value.shape).reshape(-1)

        enforce(self._observations.rules, self._observations.inputs)
        value, weights = as_dense(self.value), self._observations.given.get("weights")
        is_missing = by_row(False if value.missing is None else value.missing)
        for name, tensor in self._by_row.items():
            if tensor.missing is not None and np.any(by_row(tensor.missing) & ~is_missing):
                raise InvalidInput(("fixed", name), "may be null only in a row that is left out")
        return _Rows(
            value.values.reshape(value.size, *value.event_shape),
            is_missing,
            by_row(1.0 if weights is None else as_dense(weights).values),
            {name: by_row(x.values) for name, x in self._by_row.items()},
        )

    def _fit(self, rows: _Rows, chosen: Array, has_covariance: bool) -> EventFit[Fitted]:
        """The fit to some of the rows."""
        is_missing = rows.is_missing[chosen]
        if not (used := chosen[~is_missing & (rows.weights[chosen] > 0)]).size:
            raise InvalidInput(("value",), "has no row with a value and a positive weight")
        sample = Sample(rows.values[used], rows.weights[used], used)
        sample.require(np.isfinite(sample.values), "must be finite")
        own = {name: x[used] for name, x in rows.fixed.items()}
        fixed = {name: x.values for name, x in self._fixed.items()} | own
        with single_threaded_blas(), np.errstate(all="ignore"):
            found = self._formulas.estimate(sample, fixed)
            errors = {name: np.asarray(found.standard_error[name]) for name in self._free}
            is_small = sum(x.size for x in errors.values()) <= MOST_COVARYING
            pairs = found.covariance() if has_covariance and is_small else {}
        parameters = {name: np.asarray(found.parameters[name]) for name in self._parameters}
        fitted: Any = self._make(parameters | own)
        log_likelihood = float(fitted.log_likelihood(sample.values, weights=sample.weights))
        covariance = {
            a: {b: covariance_of(pairs, errors, a, b) for b in errors} for a in errors if pairs
        }
        measures = log_likelihood, found.degrees_of_freedom, sample.n, int(is_missing.sum())
        return EventFit(fitted, parameters, errors, covariance, *measures)

    def _fit_many(
        self, sets: Iterable[Array], shape: Shape, owners: Any, has_covariance: bool
    ) -> EventFits[Fitted]:
        """`owners` indexes the batch of fits, to give the fit of each row."""

        def blank(*axes: int) -> Doubles:
            return np.full(shape + axes, np.nan)

        rows, free = self._read(), self._free
        has_covariance &= sum(map(math.prod, free.values())) <= MOST_COVARYING
        pairs = {a: {b: blank(*free[a], *free[b]) for b in free} for a in free if has_covariance}
        tables: dict[str, Any] = {
            "parameters": {name: blank(*axes) for name, axes in self._shapes.items()},
            "standard_error": {name: blank(*axes) for name, axes in free.items()},
            "covariance": pairs,
            **{name: blank() for name in ("log_likelihood", "aic", "bic")},
        }
        n, n_missing, errors = np.zeros(shape), np.zeros(shape, np.int64), []
        for index, chosen in zip(np.ndindex(shape), sets, strict=True):
            checkpoint()
            is_missing = rows.is_missing[chosen]
            n[index], n_missing[index] = rows.weights[chosen[~is_missing]].sum(), is_missing.sum()
            try:
                fit = self._fit(rows, chosen, has_covariance)
            except InvalidInput as error:
                errors.append(FitError(index, self._reason(error)))
            else:
                store(tables, {name: getattr(fit, name) for name in tables}, index)
        tables = masked(tables)
        each = {k: x[owners] if self._by_row else x for k, x in tables["parameters"].items()}
        fitted = self._make(each | self._by_row)
        return EventFits(shape, fitted, n=n, n_missing=n_missing, errors=errors, **tables)

    def _reason(self, error: InvalidInput) -> str:
        """Why one data set has no fit. A fault of the whole request is raised again."""
        path, detail = error.faults[0]
        if path[0] != "value":
            raise error
        place = map(int, np.unravel_index(int(path[1]), self.value.shape)) if path[1:] else ()
        return str(InvalidInput(("value", *place), detail))


def _check_model(model: type[Multivariate] | Batch[Multivariate]) -> None:
    formulas, is_start = (model.formulas, True) if isinstance(model, Batch) else (model, False)
    name, place = formulas.declaration.name, "start" if is_start else "family"
    if "fit" not in formulas.operations:
        raise InvalidInput(
            (place,),
            f"is {name}, which has no fit: its operations are {', '.join(formulas.operations)}",
        )
    if is_start != formulas.is_fitted_from_start:
        way = "as `start`, with its marginals" if formulas.is_fitted_from_start else "as `family`"
        raise InvalidInput((place,), f"is {name}, which must be given {way}")
    if isinstance(model, Batch) and model.shape:
        raise InvalidInput((place,), "must be one distribution, and not a batch")


def _checked_fixed(formulas: Any, fixed: Mapping[str, Any]) -> dict[str, Dense]:
    checked, parameters = {}, formulas.declaration.parameters
    for name, numbers in fixed.items():
        if numbers is None:
            continue
        if name not in formulas.fixable:
            detail = f"cannot be fixed: {suggestion(name, formulas.fixable)}"
            raise InvalidInput(("fixed", name), detail)
        try:
            tensor = as_dense(as_tensor(name, numbers, parameters[name].event_rank))
            # A count of trials belongs to its row, and so may differ from row to row.
            is_by_row = tensor.shape and parameters[name].constraint.integer
            if not is_by_row and (tensor.shape or np.any(tensor.missing)):
                raise InvalidInput((name,), "must be one value for all the rows")
            enforce(parameters[name].rules(), {name: tensor})
        except InvalidInput as error:
            raise error.under("fixed") from None
        checked[name] = tensor
    return checked
