"""What the fit to one data set returns, and the fields that the fits to many share with it."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from variate.algorithms.fitting.criteria import aic, bic
from variate.algorithms.fitting.template import Layout, Template
from variate.numerics.arithmetic.array import Array
from variate.numerics.caching import lazy_property
from variate.runtime.tensors import Dense, Doubles

Fitted = TypeVar("Fitted", covariant=True)
Number = TypeVar("Number")
# A number that some estimates lack, such as a standard error.
Optional = TypeVar("Optional")

# Builds a distribution from its inputs, by path.
Maker: TypeAlias = Callable[[Mapping[str, Any]], Fitted]
# Arrays with the data sets along their first axis, and NaN where there is no number.
Measures: TypeAlias = dict[str, Array]

QUANTILE_FIELDS = ("result", "standard_error", "lower", "upper")


class FitError(NamedTuple):
    """Why the data set at `index` has no fit."""

    index: tuple[int, ...]  # type: ignore[assignment]
    detail: str


class Results(Generic[Fitted, Number, Optional]):
    """The fields of a fit's reply. Each read makes a new object, so none can change the fit."""

    _layout: Layout
    _make: Maker[Fitted]
    _measures: Measures
    _by_row: dict[str, Dense]

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            self.__delattr__(name)
        object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"A {type(self).__name__} is immutable")

    def _measure(self, name: str) -> Array:
        return self._measures[name]

    def _number(self, x: Array) -> Number:
        raise NotImplementedError

    def _optional(self, x: Array) -> Optional:
        raise NotImplementedError

    def _optionals(self, paths: list[str], x: Array) -> dict[str, Optional]:
        return dict(zip(paths, map(self._optional, x.T), strict=True))

    @property
    def parameters(self) -> dict[str, Number]:
        """By path, the estimates and whatever was fixed, unless that differs by row."""
        pairs = zip(self._layout.paths, self._measure("parameters").T, strict=True)
        return {path: self._number(x) for path, x in pairs if path not in self._by_row}

    @property
    def standard_error(self) -> dict[str, Optional]:
        """For each free parameter. An estimate on a bound or on the edge of the data has none."""
        return self._optionals(self._layout.free, self._measure("standard_error"))

    @property
    @np.errstate(all="ignore")
    def covariance(self) -> dict[str, dict[str, Optional]]:
        errors, correlation = self._measure("standard_error"), self._measure("correlation")
        matrix = np.where(
            correlation == 0,
            0 * errors[:, None] * errors[:, :, None],
            errors[:, None] * errors[:, :, None] * correlation,
        )
        return {
            a: dict(zip(self._layout.free, map(self._optional, row), strict=True))
            for a, row in zip(self._layout.free, matrix.T, strict=True)
        }

    @property
    def log_likelihood(self) -> Number:
        return self._number(self._measure("log_likelihood"))

    @property
    def aic(self) -> Number:
        return self._number(aic(self._measure("log_likelihood"), self._layout.degrees_of_freedom))

    @property
    def bic(self) -> Number:
        log_likelihood, n = self._measure("log_likelihood"), self._measure("n")
        return self._number(bic(log_likelihood, self._layout.degrees_of_freedom, n))

    @property
    def n(self) -> Number:
        """The total weight of the rows that have a value."""
        return self._number(self._measure("n"))

    @property
    def interval(self) -> dict[str, tuple[Number, Number]] | None:
        """Each free parameter's profile likelihood interval, if `confidence` was given."""
        if (ends := self._measures.get("interval")) is None:
            return None
        pairs = zip(self._layout.free, *ends.T, strict=True)
        return {path: (self._number(lower), self._number(upper)) for path, lower, upper in pairs}

    @property
    def ks(self) -> Number | None:
        """The Kolmogorov-Smirnov statistic, if `diagnostics` was asked for."""
        found = self._measures.get("diagnostics")
        return None if found is None else self._number(found[:, 0])

    @property
    def anderson_darling(self) -> Number | None:
        """The Anderson-Darling statistic, if `diagnostics` was asked for."""
        found = self._measures.get("diagnostics")
        return None if found is None else self._number(found[:, 1])


class Fit(Results[Fitted, float, float | None]):
    """The maximum likelihood fit to one data set.

    It has its own copy of the data, from which it computes the likelihood and the standard errors
    when they are first read.
    """

    # The measures that every fit has, by their names in `Analysis`.
    MEASURED: ClassVar = (
        "parameters",
        "log_likelihood",
        "standard_error",
        "correlation",
        "at_bound",
    )
    _analysis: Callable[[str], Array]

    def __init__(
        self,
        template: Template,
        make: Maker[Fitted],
        measures: Measures,
        by_row: dict[str, Dense],
        analysis: Callable[[str], Array],
    ) -> None:
        """`analysis` gives any measure that is not among `measures` yet."""
        # A small fit takes less time than a call of `__setattr__` for each of these would.
        state = vars(self)
        state["_layout"], state["_make"] = template.layout, make
        state["_measures"], state["_by_row"], state["_analysis"] = measures, by_row, analysis

    @classmethod
    def from_loop(
        cls, template: Template, make: Maker[Fitted], row: Doubles, refit: "Callable[[], Fit[Any]]"
    ) -> "Fit[Fitted]":
        """`row` has the inputs and the standard errors. Other measures come from `refit()`."""
        count, whole = len(template.inputs), None

        def analysis(name: str) -> Array:
            nonlocal whole
            whole = whole or refit()
            return whole._measure(name)

        measures = {"parameters": row[:, :count], "standard_error": row[:, count:]}
        return cls(template, make, measures, {}, analysis)

    def __repr__(self) -> str:
        return f"Fit({self.distribution!r}, n={self.n:g})"

    def __getstate__(self) -> dict[str, Any]:
        """The numbers alone: neither the data nor the formulas have to travel."""
        for name in (*self.MEASURED, "n", "n_missing"):
            self._measure(name)
        return {name: x for name, x in vars(self).items() if name != "_analysis"}

    def _measure(self, name: str) -> Array:
        if name not in self._measures:
            with np.errstate(all="ignore"):
                self._measures[name] = self._analysis(name)
        return self._measures[name]

    def _number(self, x: Array) -> float:
        return float(x[0])

    def _optional(self, x: Array) -> float | None:
        number = float(x[0])
        return number if number == number else None

    def _optionals(self, paths: list[str], x: Array) -> dict[str, float | None]:
        # The same as the general method, in a third of the time.
        found = {}
        for place, number in enumerate(x.tolist()[0]):
            found[paths[place]] = number if number == number else None
        return found

    @lazy_property
    def distribution(self) -> Fitted:
        """With truncated rows, this is the distribution before truncation."""
        return self._make({**self.parameters, **self._by_row})

    @property
    def n_missing(self) -> int:
        return int(self._measure("n_missing")[0])

    @property
    def at_bound(self) -> list[str]:
        """The estimates that are on one of the `bounds`, or on an end of their range."""
        return [
            path
            for path, x in zip(self._layout.free, self._measure("at_bound")[0], strict=True)
            if x
        ]

    @property
    def quantiles(self) -> dict[str, list[float | None]] | None:
        """`result` and `standard_error` for each level, and with `confidence` the two ends."""
        if (found := self._measures.get("quantiles")) is None:
            return None
        return {
            k: list(map(self._optional, x)) for k, x in zip(QUANTILE_FIELDS, found.T, strict=False)
        }
