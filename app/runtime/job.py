"""A computation that is ready to run, whole or tile by tile."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from app.numerics.array import Array, Mask, all_of, any_of
from app.numerics.branching import branch, take
from app.numerics.rescue import Kernel, rescued
from app.runtime.fusion import Fused, Fusion
from app.runtime.pool import parallel_map
from app.runtime.rules import Rule
from app.runtime.tensors import Dense, Doubles, Tensor
from app.runtime.tiles import BLOCK_SIZE, Shape, Tile, tiles

_SMALLEST_BLOCK = 4096
# Smaller jobs would spend longer on tracing their kernel than they could save.
_FUSE_ABOVE = BLOCK_SIZE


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
    _fusion: Fusion = field(init=False)

    def __post_init__(self) -> None:
        self._fusion = Fusion(self.kernel)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def tiles(self) -> Iterator[Tile]:
        # Many inputs or tangents make many temporaries, and they should still fit the cache.
        crowding = 1 + max(len(self.inputs), len(self.outputs)) // 8
        return tiles(self.shape, max(BLOCK_SIZE // crowding, _SMALLEST_BLOCK))

    def compute(self, tile: Tile, targets: Sequence[Doubles]) -> Mask | None:
        """Write each output on one tile to its target. Returns which elements are missing."""
        values: dict[str, Array] = {}
        missing = None
        for name, tensor in self.inputs.items():
            values[name], gaps = tensor.read(tile)
            if gaps is not None:
                missing = gaps if missing is None else missing | gaps
        usable = True if missing is None else ~missing
        for rule in self.unchecked:
            usable = usable & rule.holds(*[values[name] for name in rule.names])

        if (fused := self._fused(tile, values)) is None:
            results = branch(usable, self._results, self._blanks, values)
            for target, result in zip(targets, results, strict=True):
                # Adding zero turns -0.0 into 0.0.
                np.add(result, 0.0, out=target)
            return missing

        unfinished = fused(values, targets)
        if not all_of(usable):
            unfinished &= usable
            unusable = np.flatnonzero(np.broadcast_to(~usable, tile.size))
            for target in targets:
                target[unusable] = np.nan
        if any_of(unfinished):
            index = np.flatnonzero(unfinished)
            for target, result in zip(targets, self._results(take(values, index)), strict=True):
                target[index] = result + 0.0
        return missing

    def run(self) -> dict[str, Dense]:
        """Every output, whole."""
        size = self.size
        columns = [np.empty(size) for _ in self.outputs]

        def fill(tile: Tile) -> tuple[Tile, Mask | None]:
            return tile, self.compute(tile, [column[tile.start : tile.stop] for column in columns])

        missing = None
        for tile, gaps in parallel_map(fill, self.tiles()):
            if gaps is not None:
                missing = np.zeros(self.shape, bool) if missing is None else missing
                missing.reshape(-1)[tile.start : tile.stop] = gaps
        return {
            name: Dense(column.reshape(self.shape), missing)
            for name, column in zip(self.outputs, columns, strict=True)
        }

    def _fused(self, tile: Tile, values: dict[str, Array]) -> Fused | None:
        if self.size <= _FUSE_ABOVE:
            return None
        # The first tile never waits for the compiler, so that a reply starts at once.
        return self._fusion.kernel_for(values, may_compile=tile.start > 0)

    def _results(self, values: dict[str, Array]) -> list[Array]:
        return rescued(self.kernel, values)

    def _blanks(self, _: dict[str, Array]) -> list[Array]:
        return [np.nan] * len(self.outputs)
