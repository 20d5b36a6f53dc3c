"""Sobol points as the uniforms of a batch's draws."""

import math

from variate.core.batch import Batch
from variate.core.formulas import Formulas
from variate.numerics import sobol
from variate.numerics.arithmetic.array import Array
from variate.numerics.caching import lazy_property
from variate.runtime.errors import InvalidInput
from variate.runtime.tensors import Tensor
from variate.runtime.tiles import Shape, Tile

# An entry of a vector may take the quantile of a gamma or a t variable.
_QUANTILE_NS = 500


class SobolPoints(Tensor):
    """A point for each index of `counts`, made as it is read.

    Each number of the batch's events is a dimension. As for any draws, `offset` counts events.
    """

    def __init__(self, batch: Batch[Formulas], counts: Shape, seed: int, offset: int) -> None:
        self.shape, self.event_shape = counts + batch.shape, batch.event_shape
        self._seed, self._offset, self._events = seed, offset, math.prod(batch.shape)
        self._formulas = batch.formulas
        self._dimensions = self._events * math.prod(self.event_shape)
        first, within = divmod(offset, self._events or offset + 1)
        self._end = first + math.prod(counts)
        if not batch.formulas.draws_by_inversion():
            name = batch.formulas.declaration.name
            detail = f"cannot be 'sobol': this {name} has no quantile to put the points through"
            raise InvalidInput(("generator",), detail)
        if self._dimensions > sobol.MAX_DIMENSIONS:
            detail = (
                f"cannot be 'sobol': that has at most {sobol.MAX_DIMENSIONS} dimensions, and "
                f"batch_shape + event_shape has {self._dimensions} numbers"
            )
            raise InvalidInput(("generator",), detail)
        if within and self._events:
            detail = f"must be a multiple of {self._events}: a Sobol point makes that many draws"
            raise InvalidInput(("offset",), detail)
        if self._end > 2**sobol.DIGITS:
            raise InvalidInput(("offset",), f"leads past the last of 2^{sobol.DIGITS} Sobol points")

    @property
    def cost(self) -> int:
        """The nanoseconds for an event's quantiles, and its share of those for scrambling."""
        width = math.prod(self.event_shape)
        quantiles = _QUANTILE_NS * width if self.event_shape else self._formulas.cost("icdf")
        return quantiles + sobol.scrambling_ns(self._dimensions, self._end) // max(self.size, 1)

    def read(self, tile: Tile) -> tuple[Array, None]:
        first, skipped = divmod(self._offset + tile.start, self._events)
        points = self._sequence.points(first, -(-(skipped + tile.size) // self._events))
        return points.reshape(-1, *self.event_shape)[skipped : skipped + tile.size], None

    @lazy_property
    def _sequence(self) -> sobol.Sobol:
        return sobol.scrambled(self._seed, self._dimensions, self._end)
