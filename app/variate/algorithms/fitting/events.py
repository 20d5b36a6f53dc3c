"""Fits a distribution of vectors to one data set, by its family's own estimator."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from variate.algorithms.observations import Observations
from variate.core.batch import Batch
from variate.core.multivariate import Multivariate, Sample
from variate.runtime.blas import single_threaded_blas
from variate.runtime.conversion import as_tensor
from variate.runtime.errors import InvalidInput, suggestion
from variate.runtime.events import as_dense
from variate.runtime.rules import enforce
from variate.runtime.tensors import Doubles

Fitted = TypeVar("Fitted", covariant=True)

# Nanoseconds for each number of the data in a typical search, apart from its matrix products.
_SEARCH_NS, _SEARCH_PRODUCTS = 3000, 50


@dataclass(frozen=True)
class EventFit(Generic[Fitted]):
    """The maximum likelihood fit of a family of vectors. An estimate has its parameter's shape."""

    distribution: Fitted
    parameters: Mapping[str, Doubles]
    # From the expected information. An estimate that has no closed form for it is left out.
    standard_error: Mapping[str, Doubles]
    log_likelihood: float
    degrees_of_freedom: int
    n: float
    n_missing: int

    @property
    def aic(self) -> float:
        return 2 * (self.degrees_of_freedom - self.log_likelihood)

    @property
    def bic(self) -> float:
        return self.degrees_of_freedom * math.log(self.n) - 2 * self.log_likelihood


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
                raise InvalidInput((name,), "is only for the fit of a univariate distribution")
        rank = self._formulas.event_rank
        self._value = as_tensor("value", observed["value"], rank)
        if len(self._value.shape) != 1 or not all(self._value.event_shape):
            rows = "a row for each observed vector" if rank else "a number for each observation"
            raise InvalidInput(("value",), f"must be one data set, with {rows}")
        self._observations = Observations(self._value, weights=observed.get("weights"))
        if (weights := self._observations.given.get("weights")) is not None and (
            weights.shape not in ((), self._value.shape)
        ):
            raise InvalidInput(
                ("weights",), f"must have one number for each of the {self.rows} rows"
            )
        self._fixed = _checked_fixed(self._formulas, fixed or {})

    @property
    def rows(self) -> int:
        return self._value.size

    @property
    def width(self) -> int:
        """The numbers in one row."""
        return math.prod(self._value.event_shape)

    @property
    def numbers(self) -> int:
        """About how many numbers the estimates have."""
        is_square = any(x.event_rank == 2 for x in self._formulas.declaration.parameters.values())
        return self.width**2 if is_square else self.width

    @property
    def nanoseconds(self) -> int:
        cubic = (self.rows + self.width) * self.numbers * _SEARCH_PRODUCTS // 10
        return self.rows * self.width * _SEARCH_NS + cubic

    def run(self, group_by: Any = None) -> EventFit[Fitted]:
        if group_by is not None:
            raise InvalidInput(("group_by",), "is only for the fit of a univariate distribution")
        enforce(self._observations.rules, self._observations.inputs)
        value, given = as_dense(self._value), self._observations.given.get("weights")
        weights = np.broadcast_to(1.0 if given is None else as_dense(given).values, self.rows)
        is_missing = np.zeros(self.rows, bool) if value.missing is None else value.missing
        if not (rows := np.flatnonzero(~is_missing & (weights > 0))).size:
            raise InvalidInput(("value",), "has no row with a value and a positive weight")
        sample = Sample(value.values[rows], weights[rows], rows)
        sample.require(np.isfinite(sample.values), "must be finite")
        with single_threaded_blas(), np.errstate(all="ignore"):
            parameters, errors, degrees = self._formulas.estimate(sample, self._fixed)
        fitted: Any = self._make(parameters)
        log_likelihood = float(fitted.log_likelihood(sample.values, weights=sample.weights))
        return EventFit(
            fitted, parameters, errors, log_likelihood, degrees, sample.n, int(is_missing.sum())
        )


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


def _checked_fixed(formulas: Any, fixed: Mapping[str, Any]) -> dict[str, Doubles]:
    checked, parameters = {}, formulas.declaration.parameters
    for name, numbers in fixed.items():
        if numbers is None:
            continue
        if name not in formulas.fixable:
            detail = f"cannot be fixed: {suggestion(name, formulas.fixable)}"
            raise InvalidInput(("fixed", name), detail)
        try:
            tensor = as_dense(as_tensor(name, numbers, parameters[name].event_rank))
            if tensor.shape or (tensor.missing is not None and tensor.missing.any()):
                raise InvalidInput((name,), "must be one value for all the rows")
            enforce(parameters[name].rules(), {name: tensor})
        except InvalidInput as error:
            raise error.under("fixed") from None
        checked[name] = tensor.values
    return checked
