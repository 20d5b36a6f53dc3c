"""A computation that is ready to run, whole or tile by tile."""

from collections.abc import Iterator, Sequence

import numpy as np

from variate.numerics.arithmetic.array import Mask
from variate.runtime.backends.selection import backends
from variate.runtime.pool import parallel_map
from variate.runtime.specification import JobSpec
from variate.runtime.tensors import Dense, Doubles
from variate.runtime.tiles import Tile, tiles

# A job this small and this quick runs as one tile, on the calling thread.
_SMALL_SIZE, _SMALL_NS = 4096, 50_000_000


class Job(JobSpec):
    """Offers each tile to the backends in turn, until one of them computes it."""

    __slots__ = ()

    @property
    def tile_size(self) -> int:
        for backend in backends():
            if size := backend.tile_size(self):
                return size
        raise AssertionError("The last backend takes every job")

    def tiles(self) -> Iterator[Tile]:
        return tiles(self.shape, self.tile_size)

    def compute(self, tile: Tile, targets: Sequence[Doubles]) -> Mask | None:
        """Write each output on one tile to its target. Returns which elements are missing."""
        values, usable, missing = self.read(tile)
        for backend in backends():
            if backend.compute(self, tile, values, usable, targets):
                break
        return missing

    def run(self) -> dict[str, Dense]:
        """Every output, whole."""
        shape, size = self.shape, self.size
        columns = self.new_targets(size)

        def fill(tile: Tile) -> tuple[Tile, Mask | None]:
            return tile, self.compute(tile, [column[tile.start : tile.stop] for column in columns])

        if 0 < size <= _SMALL_SIZE and size * self.cost <= _SMALL_NS and self.is_scalar:
            tile = Tile(shape, (), 0, size)
            filled = [(tile, self.compute(tile, columns))]
        else:
            filled = parallel_map(fill, self.tiles())
        missing = None
        for tile, gaps in filled:
            if gaps is not None:
                missing = np.zeros(shape, bool) if missing is None else missing
                missing.reshape(-1)[tile.start : tile.stop] = gaps
        outputs = {}
        for name, column in zip(self.outputs, columns, strict=True):
            event = column.shape[1:]
            outputs[name] = Dense(column.reshape(shape + event), missing, len(event))
        return outputs
