"""Missing elements, for the jobs that do not simply pass them on."""

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.runtime.pool import parallel_map
from variate.runtime.tensors import Dense, Tensor, over_events
from variate.runtime.tiles import Tile, tiles


class Filled(Tensor):
    """A tensor with a number in place of each missing element."""

    def __init__(self, tensor: Tensor, filling: float) -> None:
        self.shape, self.event_shape = tensor.shape, tensor.event_shape
        self._tensor, self._filling = tensor, filling

    def read(self, tile: Tile) -> tuple[Array, None]:
        values, missing = self._tensor.read(tile)
        if missing is None:
            return values, None
        if self.event_shape:
            return np.where(over_events(missing, self.event_shape), self._filling, values), None
        return where(missing, self._filling, values), None


class MissingMask(Tensor):
    """1 where a tensor is missing, and 0 elsewhere."""

    def __init__(self, tensor: Tensor) -> None:
        self.shape = tensor.shape
        self._tensor = tensor

    def read(self, tile: Tile) -> tuple[Array, None]:
        _, missing = self._tensor.read(tile)
        return np.float64(0) if missing is None else missing * 1.0, None


def first_missing(tensor: Tensor) -> tuple[int, ...] | None:
    """The index of the first element that is missing, if one is."""

    def search(tile: Tile) -> int | None:
        _, missing = tensor.read(tile)
        return (
            tile.start + int(np.argmax(missing)) if missing is not None and missing.any() else None
        )

    if type(tensor) is Dense and tensor.missing is None:
        return None
    found = [at for at in parallel_map(search, tiles(tensor.shape)) if at is not None]
    return tuple(map(int, np.unravel_index(found[0], tensor.shape))) if found else None
