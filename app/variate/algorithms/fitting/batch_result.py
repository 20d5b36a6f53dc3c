"""What the fits to a batch of data sets or to groups return, and their table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from variate.algorithms.fitting.result import (
    QUANTILE_FIELDS,
    FitError,
    Fitted,
    Maker,
    Measures,
    Results,
)
from variate.algorithms.fitting.template import Template
from variate.numerics.arithmetic.array import Array
from variate.numerics.caching import lazy_property
from variate.runtime.tensors import Dense, Doubles, Flags
from variate.runtime.tiles import Shape


class Fits(Results[Fitted, Doubles, Doubles]):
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
        values: Doubles = masked(x.reshape(self._shape + x.shape[1:]).copy())
        return values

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
        table = common_columns(self)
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


def common_columns(fits: Any) -> dict[str, Any]:
    """The columns that a `Fits` and an `EventFits` always have, in the shape of their batch."""
    table: dict[str, Any] = dict(fits.parameters)
    table |= {f"se_{path}": x for path, x in fits.standard_error.items()}
    table |= {k: getattr(fits, k) for k in ("log_likelihood", "aic", "bic", "n", "n_missing")}
    table["error"] = np.full(fits.shape, None)
    for index, detail in fits.errors:
        table["error"][index] = detail
    return table


def masked(tables: Any) -> Any:
    """An array, or nested dictionaries of them, with a mask if any number is NaN."""
    if isinstance(tables, dict):
        return {name: masked(table) for name, table in tables.items()}
    return np.ma.MaskedArray(tables, gaps) if (gaps := np.isnan(tables)).any() else tables
