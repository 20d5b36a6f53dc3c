"""What a fit returns: `Fit` for one data set, and `Fits` for many."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from variate.algorithms.fitting.template import Layout, Template
from variate.numerics.arithmetic.array import Array
from variate.numerics.caching import lazy_property
from variate.runtime.tensors import Dense, Doubles, Flags
from variate.runtime.tiles import Shape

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


class _Results(Generic[Fitted, Number, Optional]):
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
        return self._number(2 * (self._layout.degrees_of_freedom - self._measure("log_likelihood")))

    @property
    @np.errstate(all="ignore")
    def bic(self) -> Number:
        penalty = self._layout.degrees_of_freedom * np.log(self._measure("n"))
        return self._number(penalty - 2 * self._measure("log_likelihood"))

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


class Fit(_Results[Fitted, float, float | None]):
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


class Fits(_Results[Fitted, Doubles, Doubles]):
    """The fits to a batch of data sets or to groups. Each number of a `Fit` is an array of `shape`.

    It is a masked array where numbers are missing, as they are for a data set that has no fit.
    """

    def __init__(
        self,
        template: Template,
        make: Maker[Fitted],
        measures: Measures,
        by_row: dict[str, Dense],
        shape: Shape,
        errors: Sequence[FitError],
        keys: Mapping[str, Any],
        owners: Array,
        levels: Sequence[float],
    ) -> None:
        """`owners` has the group of each row, if there are groups and anything in `by_row`."""
        self._layout, self._make = template.layout, make
        self._measures, self._by_row = measures, by_row
        self._shape, self._errors, self._keys = shape, errors, keys
        self._owners, self._levels = owners, levels

    def __repr__(self) -> str:
        return f"Fits(shape={self._shape}, errors={len(self._errors)})"

    def _number(self, x: Array) -> Doubles:
        values: Doubles = x.reshape(self._shape + x.shape[1:]).copy()
        is_missing = np.isnan(values)
        return np.ma.MaskedArray(values, is_missing) if is_missing.any() else values

    _optional = _number

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def errors(self) -> list[FitError]:
        return list(self._errors)

    @property
    def keys(self) -> dict[str, NDArray[Any]]:
        """The columns of `group_by`, with a row for each group, in order of first appearance."""
        return {name: x.copy() for name, x in self._keys.items()}

    @lazy_property
    def distribution(self) -> Fitted:
        """A batch of `shape`. If a fixed parameter differs by row, it has the shape of the rows."""
        index = (..., None) if self._owners is None else self._owners
        values = {k: x[index] if self._by_row else x for k, x in self.parameters.items()}
        return self._make({**values, **self._by_row})

    @property
    def n_missing(self) -> NDArray[np.int64]:
        counts: NDArray[np.int64] = self._measure("n_missing").reshape(self._shape).copy()
        return counts

    @property
    def at_bound(self) -> dict[str, Flags]:
        """For each free parameter, where it is on one of the `bounds` or an end of its range."""
        pairs = zip(self._layout.free, self._measure("at_bound").T, strict=True)
        return {path: x.reshape(self._shape).copy() for path, x in pairs}

    @property
    def quantiles(self) -> dict[str, Doubles] | None:
        """As for a `Fit`, with the levels along one more axis."""
        if (found := self._measures.get("quantiles")) is None:
            return None
        fields = zip(QUANTILE_FIELDS, np.moveaxis(found, -1, 0), strict=False)
        return {name: self._number(x) for name, x in fields}

    def columns(self) -> dict[str, NDArray[Any]]:
        """A table with a row for each data set, as the service answers `group_by`."""
        table: dict[str, Any] = dict(self.parameters)
        table |= {f"se_{path}": x for path, x in self.standard_error.items()}
        table |= {k: getattr(self, k) for k in ("log_likelihood", "aic", "bic", "n", "n_missing")}
        table["error"] = np.full(self._shape, None)
        for index, detail in self._errors:
            table["error"][index] = detail
        if self._layout.has_bounds:
            table |= {f"at_bound_{path}": x for path, x in self.at_bound.items()}
        for path, (lower, upper) in (self.interval or {}).items():
            table |= {f"lower_{path}": lower, f"upper_{path}": upper}
        quantiles = list((self.quantiles or {}).values())
        for number, level in enumerate(self._levels):
            for prefix, x in zip(("", "se_", "lower_", "upper_"), quantiles, strict=False):
                table[f"{prefix}quantile_{level}"] = x[..., number]
        if "diagnostics" in self._measures:
            table |= {"ks": self.ks, "anderson_darling": self.anderson_darling}
        return self.keys | {name: x.reshape(-1) for name, x in table.items()}
