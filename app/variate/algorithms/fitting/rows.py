"""The rows of one data set, or of a few thousand small ones, as columns in memory."""

from collections.abc import Mapping
from math import inf
from operator import itemgetter, methodcaller

import numpy as np

from variate.algorithms.observations import RULES
from variate.core.dataset import Dataset, Grouped
from variate.core.segments import Index, Segments
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.caching import lazy_property
from variate.runtime.tensors import Doubles

Columns = Mapping[str, Array]

_TRUNCATION = ("truncated_below", "truncated_above")


class Rows:
    """Rows with a value and a positive weight. Each group has at least one.

    `columns` has the observations' fields and the fixed inputs. A column may be a scalar, unless it
    is `value` or `weights`. Without `groups` there is one data set, and its statistics are scalars.
    """

    def __init__(self, columns: Columns, groups: Segments | None = None) -> None:
        self.columns = columns
        self.count = 1 if groups is None else len(groups)
        if groups is not None:
            self.groups = groups
        self.data = self._dataset(columns["value"], columns.get("weights"))

    @lazy_property
    def groups(self) -> Segments:
        return Segments(np.array([self.data.size]))

    def each(self, x: Array) -> Array:
        """A statistic as an array, with one number for each group."""
        return x if getattr(x, "ndim", 0) else np.full(self.count, x)

    def reduce(self, ufunc: np.ufunc, x: Array) -> Array:
        """A minimum, a maximum or a logical reduction of a column, within each group."""
        if not getattr(x, "ndim", 0):
            return x
        return ufunc.reduce(x) if self.count == 1 else self.groups.reduce(ufunc, x)

    def take(self, chosen: Index) -> "Rows":
        """The rows of these groups."""
        groups, index = self.groups.select(chosen)
        return Rows(gathered(self.columns, index), groups)

    def thinned(self, size: int) -> "Rows":
        """About so many evenly spaced rows of a single data set."""
        index = np.linspace(0, self.data.size - 1, size).astype(np.intp)
        return Rows(gathered(self.columns, index))

    def tallied(self) -> "Rows":
        """The same data sets, with the rows of each that are alike merged into one weighted row."""
        names = [name for name, x in self.columns.items() if x.ndim and name != "weights"]
        keys = np.array([*map(self.columns.__getitem__, names), self.groups.labels])
        order = np.lexsort(keys)
        keys = keys[:, order]
        starts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(0)))
        weights = np.broadcast_to(self.columns.get("weights", 1.0), self.data.size)[order]
        columns = gathered(self.columns, order[starts])
        counts = np.bincount(self.groups.labels[starts])
        return Rows(columns | {"weights": np.add.reduceat(weights, starts)}, Segments(counts))

    @lazy_property
    def fixed(self) -> dict[str, Array]:
        """Each fixed input in each group: its middle value, if it differs by row."""
        return {path: low + (high - low) / 2 for path, (low, high) in self._fixed_ranges.items()}

    @lazy_property
    def varies(self) -> dict[str, Mask]:
        """Where each fixed input that is a column differs among the rows of a group."""
        ranges = self._fixed_ranges.items()
        return {path: low < high for path, (low, high) in ranges if self.columns[path].ndim}

    @lazy_property
    def _fixed_ranges(self) -> dict[str, tuple[Array, Array]]:
        return {
            path: (self.reduce(np.minimum, x), self.reduce(np.maximum, x))
            for path, x in self.columns.items()
            if path != "value" and path not in RULES
        }

    @property
    def has_censoring(self) -> bool:
        return "censored" in self.columns or "value_upper" in self.columns

    @lazy_property
    def upper(self) -> Doubles:
        """The greatest that each row's true value may be."""
        value = self.columns["value"]
        if not self.has_censoring:
            return np.asarray(value)
        upper: Doubles = np.broadcast_to(self.columns.get("value_upper", value), value.shape)
        if "censored" in self.columns:
            return np.where(self.columns["censored"] == 1, inf, upper)
        return upper

    @lazy_property
    def is_exact(self) -> Mask:
        return self.upper == self.columns["value"] if self.has_censoring else np.True_

    @lazy_property
    def is_truncated(self) -> Mask:
        """Which groups have a truncated row."""
        found = np.False_
        for name in self.columns.keys() & _TRUNCATION:
            found = found | self.reduce(np.logical_or, np.isfinite(self.columns[name]))
        return found

    @lazy_property
    def is_complete(self) -> Mask:
        """Which groups have only exact rows from one distribution, and no truncation."""
        if len(self.columns) == 1:
            return np.True_
        found = self.reduce(np.logical_and, self.is_exact) & ~self.is_truncated
        for varies in self.varies.values():
            found = found & ~varies
        return found

    @lazy_property
    def events(self) -> Doubles:
        """The weight of each group's rows that are not right-censored, or else of all its rows.

        The curvature of a log likelihood grows with this, however many survivors there are.
        """
        total: Doubles = self.each(self.data.total) * 1.0
        if not self.has_censoring:
            return total
        events = self.groups.reduce(np.add, (self.upper < inf) * self.columns.get("weights", 1.0))
        return np.where(events > 0, events, total)

    def sample(self, formulas: Univariate) -> Dataset:
        """Exact values that stand in for the rows, for a family to make its estimate from."""
        if not self.has_censoring:
            return self.data
        value, is_open, groups = self.columns["value"], self.upper == inf, self.groups
        lower, upper = self.support(formulas)
        first = np.maximum(np.maximum(value, lower), self.columns.get("truncated_below", -inf))
        last = np.minimum(np.minimum(self.upper, upper), self.columns.get("truncated_above", inf))
        middle = np.where(first == -inf, last, first / 2 + last / 2)
        middle = np.where(self.is_exact, value, middle)
        # A row that is censored below all the others says little, and must not be the least.
        least = groups.reduce(np.minimum, np.where(is_open, inf, middle))
        floor = groups.expand(np.where(least < inf, least, -inf))
        values = np.nan_to_num(np.where(is_open, np.maximum(first, floor), middle), neginf=0.0)
        # Survivors that far outnumber the failures would hide the spread of those.
        survivors = self.each(self.data.total) - self.events
        discount = groups.expand(self.events / np.maximum(survivors, self.events))
        weights = self.columns.get("weights")
        if (discount < 1).any():
            weights = np.where(is_open, discount, 1.0) * self.columns.get("weights", 1.0)
        return self._dataset(np.ceil(values) if formulas.discrete else values, weights)

    def support(self, formulas: Univariate) -> tuple[Array, Array]:
        """The ends of the support in each row, as far as the fixed inputs determine them."""
        lower, upper, _ = formulas.bounds
        return (
            self.columns.get(lower, -inf) if isinstance(lower, str) else lower,
            self.columns.get(upper, inf) if isinstance(upper, str) else upper,
        )

    def _dataset(self, values: Doubles, weights: Doubles | None) -> Dataset:
        if self.count == 1:
            return Dataset(values, weights)
        return Grouped(values, weights, self.groups)


def data_edge(rows: Rows, is_upper: bool) -> Doubles:
    """For each group, how near an end of the support may come."""
    edge: Doubles = rows.each(
        rows.data.greatest if is_upper else rows.reduce(np.minimum, rows.upper)
    )
    return edge


def gathered(columns: Columns, index: Array) -> dict[str, Array]:
    # `take` is a third quicker than indexing.
    part = itemgetter(index) if isinstance(index, slice) else methodcaller("take", index)
    return {name: part(x) if x.ndim else x for name, x in columns.items()}
