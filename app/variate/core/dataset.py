"""Weighted values in memory, and the summary statistics that estimates are built from.

Each pass over the values runs tile by tile on the thread pool.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.caching import lazy_property
from variate.runtime.pool import parallel_map
from variate.runtime.tensors import Doubles
from variate.runtime.tiles import BLOCK_SIZE

Outcome = TypeVar("Outcome")

# Approximate quantiles use an evenly spaced subsample of at most this size.
_THINNED_SIZE = 8192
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
        self.total = self.size if weights is None else sum(self._each(lambda _, w: w.sum()))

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

    def mean(self, function: Callable[[Array], Array] | None = None) -> Array:
        """The weighted mean of the values, or of each row of `function(values)`."""

        def tile_sum(x: Array, weights: Array) -> Array:
            terms = x if function is None else function(x)
            return np.add.reduce(terms if weights is None else terms * weights, axis=-1)

        first, *others = self._each(tile_sum)
        return sum(others, first) / self.total

    def deviation(self, centre: Array) -> Array:
        """The root mean square distance from `centre`, rescaled where squares would overflow."""
        least, greatest = self.ends
        radius = max(greatest - centre, centre - least)
        if 1e-100 < radius < 1e100:
            return np.sqrt(self.mean(lambda x: np.square(gap := x - centre, out=gap)))
        return radius * np.sqrt(self.mean(lambda x: np.square((x - centre) / radius)))

    def quantile(self, level: float) -> Array:
        """The weighted quantile at `level`. If a whole interval qualifies, its midpoint."""
        ordered, share = self.ordered, level * self.total
        if ordered.weights is None:
            first, last = (
                int(np.ceil(share * (1 - _TIE_TOLERANCE))) - 1,
                int(share * (1 + _TIE_TOLERANCE)),
            )
        else:
            first = int(ordered.running_weights.searchsorted(share * (1 - _TIE_TOLERANCE)))
            last = int(ordered.running_weights.searchsorted(share * (1 + _TIE_TOLERANCE), "right"))
        low, high = ordered.values[max(first, 0)], ordered.values[min(last, self.size - 1)]
        return low if low == high else low / 2 + high / 2

    def near(self, level: float) -> Array:
        """An approximate quantile at `level`, at a cost that does not grow with the sample."""
        return self.thinned.quantile(level)

    def spread(self) -> Array:
        """Roughly the interquartile range, or if that is 0 the mean distance from a quartile."""
        lower, upper = self.near(0.25), self.near(0.75)
        return upper - lower if upper > lower else self.mean(lambda x: abs(x - lower))

    def mapped(self, function: Callable[[Array], Array]) -> "Dataset":
        return Dataset(joined(self._each(lambda x, _: function(x))), self.weights)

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
        cut = slice(None, None, self.size // _THINNED_SIZE + 1)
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


def joined(parts: Array) -> Doubles:
    whole: Doubles = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return whole
