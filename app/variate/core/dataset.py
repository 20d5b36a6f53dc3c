"""Weighted values in memory, and the summary statistics that estimates are built from.

A `Dataset` is one data set of any size: its statistics are scalars, and each pass runs tile by tile
on the thread pool. `Grouped` is many small data sets: each statistic is an array, with one number
for each. A family's `estimate` is written once for both.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from variate.core.segments import Segments
from variate.numerics.arithmetic.array import Array, Mask, all_of
from variate.numerics.arithmetic.branching import where
from variate.numerics.caching import lazy_property
from variate.runtime.pool import parallel_map
from variate.runtime.tensors import Doubles
from variate.runtime.tiles import BLOCK_SIZE

Outcome = TypeVar("Outcome")

# Approximate quantiles use an evenly spaced subsample of at most this size.
THINNED_SIZE = 8192
# Larger data are first split at a pivot, so that no single sort runs long without a check for
# cancellation.
_MAX_SORT_SIZE = 2**21
# Sums of weights within this relative distance differ only by rounding, and count as equal.
_TIE_TOLERANCE = 2.0**-46


class Dataset:
    """Values, each with a positive weight. Without `weights`, every weight is 1."""

    def __init__(self, values: Doubles, weights: Doubles | None = None) -> None:
        self.values = values
        self.weights = weights
        self.size = len(values)
        self.total: Array = self.size if weights is None else sum(self._each(lambda _, w: w.sum()))

    @lazy_property
    def ends(self) -> tuple[Array, Array]:
        """The least value and the greatest. Both are NaN if any value is."""
        # On a short array, `argmin` and `argmax` have less overhead than `min` and `max`.
        pairs = self._each(lambda x, _: (x[x.argmin()], x[x.argmax()]))
        return pairs[0] if len(pairs) == 1 else (np.min(pairs), np.max(pairs))

    @property
    def least(self) -> Array:
        return self.ends[0]

    @property
    def greatest(self) -> Array:
        return self.ends[1]

    def mean(self, function: Callable[..., Array] | None = None, *statistics: Array) -> Array:
        """The weighted mean of the values, or of `function(values, *statistics)`: maybe a tuple.

        A function must take statistics as arguments, so that `Grouped` can line them up with rows.
        """

        def tile_sum(x: Array, weights: Array) -> Array:
            terms = x if function is None else np.asarray(function(x, *statistics))
            return np.add.reduce(terms if weights is None else terms * weights, axis=-1)

        first, *others = self._each(tile_sum)
        return sum(others, first) / self.total

    def deviation(self, centre: Array) -> Array:
        """The root mean square distance from `centre`, rescaled where squares would overflow."""
        least, greatest = self.ends
        radius = abs(greatest - centre) + abs(centre - least)
        is_plain = (radius > 1e-100) & (radius < 1e100)
        plain = np.sqrt(self.mean(lambda x, c: np.square(gap := x - c, out=gap), centre))
        if all_of(is_plain):
            return plain
        unit = where(radius > 0, np.maximum(abs(greatest - centre), abs(centre - least)), 1.0)
        scaled = np.sqrt(self.mean(lambda x, c, u: np.square((x - c) / u), centre, unit))
        return where(is_plain, plain, unit * scaled)

    def quantile(self, level: Array) -> Array:
        """The weighted quantile at `level`. If a whole interval qualifies, its midpoint."""
        share = level * self.total
        low = self.ordered.value_reaching(share * (1 - _TIE_TOLERANCE))
        high = self.ordered.value_reaching(share * (1 + _TIE_TOLERANCE))
        return where(low == high, low, low / 2 + high / 2)

    def value_reaching(self, weight: Array) -> Array:
        """The first value at which the cumulative weight reaches `weight`, or else the last."""
        rank = int(weight) if self.weights is None else self.running_weights.searchsorted(weight)
        return self.values[min(rank, self.size - 1)]

    def near(self, level: float) -> Array:
        """An approximate quantile at `level`, at a cost that does not grow with the sample."""
        return self.thinned.quantile(level)

    def spread(self) -> Array:
        """Roughly the interquartile range, or if that is 0 the mean distance from a quartile."""
        lower, upper = self.near(0.25), self.near(0.75)
        if all_of(upper > lower):
            return upper - lower
        return where(upper > lower, upper - lower, self.mean(lambda x, c: abs(x - c), lower))

    def mapped(self, function: Callable[..., Array], *statistics: Array) -> "Dataset":
        return Dataset(joined(self._each(lambda x, _: function(x, *statistics))), self.weights)

    def value_minimising(self, cost: Callable[[Array, Array], Array]) -> Array:
        """The value with the least `cost(below, above)`.

        Those are the weighted sums of its distances to the values below it and above it.
        """
        x, weight = self.ordered.values, self.ordered.running_weights[:-1]
        gaps, below, above = np.diff(x), np.zeros(self.size), np.zeros(self.size)
        below[1:] = np.cumsum(gaps * weight)
        above[:-1] = np.cumsum((gaps * (self.total - weight))[::-1])[::-1]
        return x[cost(below, above).argmin()]

    def where(self, condition: Callable[[Array], Mask]) -> "Dataset":
        def kept(x: Array, weights: Array) -> tuple[Array, Array]:
            index = np.flatnonzero(condition(x))
            return x[index], None if weights is None else weights[index]

        return self._of(self._each(kept))

    @lazy_property
    def ordered(self) -> "Dataset":
        if self.size > _MAX_SORT_SIZE:
            pivot = self.thinned.ordered.values[self.thinned.size // 2]
            parts = [
                self.where(lambda x: x < pivot).ordered,
                self.where(lambda x: x == pivot),
                self.where(lambda x: x > pivot).ordered,
            ]
            return self._of([(part.values, part.weights) for part in parts])
        if self.weights is None:
            return Dataset(np.sort(self.values))
        order = np.argsort(self.values)
        return Dataset(self.values[order], self.weights[order])

    @lazy_property
    def running_weights(self) -> Doubles:
        """The cumulative weight up to and including each value."""
        return np.arange(1.0, self.size + 1) if self.weights is None else self.weights.cumsum()

    @lazy_property
    def thinned(self) -> "Dataset":
        if self.size <= THINNED_SIZE:
            return Dataset(self.values, self.weights)
        cut = slice(None, None, self.size // THINNED_SIZE + 1)
        return Dataset(self.values[cut], None if self.weights is None else self.weights[cut])

    def _of(self, parts: list[tuple[Array, Array]]) -> "Dataset":
        values, weights = zip(*parts, strict=True)
        return Dataset(joined(values), None if self.weights is None else joined(weights))

    def _each(self, function: Callable[[Array, Array], Outcome]) -> list[Outcome]:
        """`function` of each tile's values and weights."""
        if self.size <= BLOCK_SIZE:
            return [function(self.values, self.weights)]

        def on_tile(start: int) -> Outcome:
            cut = slice(start, start + BLOCK_SIZE)
            with np.errstate(all="ignore"):
                return function(
                    self.values[cut], None if self.weights is None else self.weights[cut]
                )

        return parallel_map(on_tile, range(0, self.size, BLOCK_SIZE))


class Grouped(Dataset):
    """Data sets that lie one after another. None is empty, and together they fit in a tile."""

    def __init__(self, values: Doubles, weights: Doubles | None, groups: Segments) -> None:
        self.values, self.weights, self.size, self.groups = values, weights, len(values), groups
        self.total = groups.counts if weights is None else groups.reduce(np.add, weights)

    @lazy_property
    def ends(self) -> tuple[Array, Array]:
        reduce = self.groups.reduce
        return reduce(np.minimum, self.values), reduce(np.maximum, self.values)

    def mean(self, function: Callable[..., Array] | None = None, *statistics: Array) -> Array:
        def averaged(terms: Array) -> Array:
            weighted = terms if self.weights is None else terms * self.weights
            return self.groups.reduce(np.add, weighted) / self.total

        terms = self.values if function is None else self._of_rows(function, statistics)
        return list(map(averaged, terms)) if isinstance(terms, tuple) else averaged(terms)

    def value_reaching(self, weight: Array) -> Array:
        groups = self.groups
        if self.weights is None:
            rank = np.fmax(weight, 0).astype(np.intp)
        else:
            rank = groups.reduce(np.add, (self.running_weights < groups.expand(weight)) * 1)
        return self.values[groups.starts + np.minimum(rank, groups.counts - 1)]

    def near(self, level: float) -> Array:
        return self.quantile(level)

    def mapped(self, function: Callable[..., Array], *statistics: Array) -> "Grouped":
        return Grouped(self._of_rows(function, statistics), self.weights, self.groups)

    def value_minimising(self, cost: Callable[[Array, Array], Array]) -> Array:
        groups, x = self.groups, self.ordered.values
        gaps, before = np.diff(x, prepend=0.0), np.roll(self.ordered.running_weights, 1)
        gaps[groups.starts] = 0
        below = groups.running_sums(gaps * before)
        passed = groups.running_sums(gaps * (groups.expand(self.total) - before))
        above = groups.expand(passed[groups.offsets[1:] - 1]) - passed
        return x[groups.argmin(cost(np.maximum(below, 0), np.maximum(above, 0)))]

    @lazy_property
    def ordered(self) -> "Grouped":
        if self.weights is None:
            return Grouped(self.groups.sorted(self.values), None, self.groups)
        order = self.groups.argsort(self.values)
        return Grouped(self.values[order], self.weights[order], self.groups)

    @lazy_property
    def running_weights(self) -> Doubles:
        running = (self.groups.positions + 1).astype(np.float64)
        return running if self.weights is None else self.groups.running_sums(self.weights)

    def _of_rows(self, function: Callable[..., Array], statistics: tuple[Array, ...]) -> Array:
        return function(self.values, *map(self.groups.expand, statistics))


def joined(parts: Array) -> Doubles:
    whole: Doubles = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return whole
