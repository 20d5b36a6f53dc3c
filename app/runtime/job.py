"""A computation that is ready to run, whole or tile by tile."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from app.numerics.array import Array, Mask
from app.numerics.branching import branch
from app.numerics.rescue import Kernel, rescued
from app.runtime.pool import parallel_map
from app.runtime.rules import Rule
from app.runtime.tensors import Dense, Tensor
from app.runtime.tiles import BLOCK_SIZE, Shape, Tile, tiles

_SMALLEST_BLOCK = 4096


@dataclass(slots=True)
class Job:
    """An elementwise kernel over broadcast inputs.

    The kernel never sees an element that is missing or breaks one of the `unchecked` rules: every
    output is NaN there. `cost` estimates the nanoseconds that one element takes.
    """

    kernel: Kernel
    inputs: Mapping[str, Tensor]
    shape: Shape
    outputs: Sequence[str]
    cost: int
    unchecked: Sequence[Rule] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def tiles(self) -> Iterator[Tile]:
        # Many inputs or tangents make many temporaries, and they should still fit the cache.
        crowding = 1 + max(len(self.inputs), len(self.outputs)) // 8
        return tiles(self.shape, max(BLOCK_SIZE // crowding, _SMALLEST_BLOCK))

    def compute(self, tile: Tile) -> tuple[list[Array], Mask | None]:
        """Each output on one tile, as a scalar or a flat array, and which elements are missing."""
        values: dict[str, Array] = {}
        missing = None
        for name, tensor in self.inputs.items():
            values[name], gaps = tensor.read(tile)
            if gaps is not None:
                missing = gaps if missing is None else missing | gaps
        usable = True if missing is None else ~missing
        for rule in self.unchecked:
            usable = usable & rule.holds(*[values[name] for name in rule.names])
        return branch(usable, self._results, self._blanks, values), missing

    def run(self) -> dict[str, Dense]:
        """Every output, whole."""
        size = self.size
        columns = [np.empty(size) for _ in self.outputs]

        def fill(tile: Tile) -> tuple[Tile, Mask | None]:
            results, gaps = self.compute(tile)
            for column, result in zip(columns, results, strict=True):
                store(result, column[tile.start : tile.stop])
            return tile, gaps

        missing = None
        for tile, gaps in parallel_map(fill, self.tiles()):
            if gaps is not None:
                missing = np.zeros(self.shape, bool) if missing is None else missing
                missing.reshape(-1)[tile.start : tile.stop] = gaps
        return {
            name: Dense(column.reshape(self.shape), missing)
            for name, column in zip(self.outputs, columns, strict=True)
        }

    def _results(self, values: dict[str, Array]) -> list[Array]:
        return rescued(self.kernel, values)

    def _blanks(self, _: dict[str, Array]) -> list[Array]:
        return [np.nan] * len(self.outputs)


def store(result: Array, target: Array) -> Array:
    """Copy a block's result into place. Adding zero turns -0.0 into 0.0 on the way, for free."""
    return np.add(result, 0.0, out=target)
