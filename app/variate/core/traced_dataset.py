"""A data set whose values are not known yet, on which a family's `estimate` is traced."""

from collections.abc import Callable
from typing import Any

import numpy as np

from variate.core.dataset import Dataset
from variate.numerics.arithmetic.array import Array
from variate.numerics.caching import lazy_property
from variate.numerics.jit.summaries import Column
from variate.numerics.jit.trace import Untraceable


class TracedDataset(Dataset):
    """Values of weight 1, few enough that a `Dataset` of them would be neither tiled nor thinned.

    They are `function(x, *statistics)` of a column. `in_order` is that column sorted, if the caller
    will provide it.
    """

    weights = None

    def __init__(
        self,
        column: Column,
        in_order: Column | None = None,
        function: Callable[..., Array] = lambda x: x,
        statistics: tuple[Array, ...] = (),
    ) -> None:
        self._column, self._in_order = column, in_order
        self._function, self._statistics = function, statistics
        self.total = column.size

    def __getattr__(self, name: str) -> Any:
        """The methods that need the values themselves cannot be traced."""
        raise Untraceable(name)

    @lazy_property
    def ends(self) -> tuple[Array, Array]:
        def both(*arguments: Array) -> tuple[Array, Array]:
            return -(x := self._function(*arguments)), x

        negated, greatest = self._column.maxima(both, *self._statistics)
        return -negated, greatest

    def mean(self, function: Callable[..., Array] | None = None, *statistics: Array) -> Array:
        data, has_many = self.mapped(function, *statistics) if function else self, False

        def terms(*arguments: Array) -> tuple[Array, ...]:
            nonlocal has_many
            has_many = isinstance(found := data._function(*arguments), tuple)
            return found if has_many else (found,)

        means = [x / self.total for x in self._column.sums(terms, *data._statistics)]
        return means if has_many else means[0]

    def mapped(self, function: Callable[..., Array], *statistics: Array) -> "TracedDataset":
        count = len(self._statistics)

        def composed(x: Array, *numbers: Array) -> Array:
            return function(self._function(x, *numbers[:count]), *numbers[count:])

        return TracedDataset(self._column, None, composed, self._statistics + statistics)

    @lazy_property
    def ordered(self) -> "TracedDataset":
        if self._in_order is None:
            raise Untraceable
        return TracedDataset(self._in_order)

    def near(self, level: float) -> Array:
        return self.quantile(level)

    def value_reaching(self, weight: Array) -> Array:
        rank = np.fmax(np.fmin(np.floor(weight), self.total - 1), 0.0)
        return self._column._replace(start=rank, size=1.0).maxima(lambda x: (x,))[0]
