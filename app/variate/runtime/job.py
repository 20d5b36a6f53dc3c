"""A computation that is ready to run, whole or tile by tile."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask, any_of
from variate.numerics.arithmetic.branching import branch, take
from variate.numerics.arithmetic.extended_range import Kernel, rescued
from variate.runtime.backends import compiled as fusion
from variate.runtime.backends import selection as backend
from variate.runtime.pool import parallel_map
from variate.runtime.rules import Rule
from variate.runtime.tensors import Dense, Doubles, Tensor
from variate.runtime.tiles import BLOCK_SIZE, Shape, Tile, tiles

CLOSED_FORM_COST = 10
# Dearer kernels choose among several methods, and one loop would run them all on every element.
_BRANCHY_COST = 100
_SMALLEST_BLOCK = 4096
# Work stops and takes turns only between tiles, so a tile of dear elements has fewer of them.
_LONGEST_TILE_NS = 50_000_000
# But below this many the fixed cost of a tile would take over, unless even they take very long.
_FEWEST_DEAR_ELEMENTS, _LONGEST_DEAR_TILE_NS = 256, 1_000_000_000
# A tile's fixed cost, in elements' worth. Elements that are integrals share it among their nodes.
_OVERHEAD_ELEMENTS, _MOST_OVERHEAD_NS = 256, 1_000_000_000


@dataclass(slots=True)
class Job:
    """An elementwise kernel over broadcast inputs.

    The kernel never sees an element that is missing or breaks one of the `unchecked` rules: every
    output is NaN there. Jobs of one `identity` have kernels that do the same, and share compiled
    loops. `cost` estimates the nanoseconds that one element takes.
    """

    kernel: Kernel
    identity: Hashable
    inputs: Mapping[str, Tensor]
    shape: Shape
    outputs: Sequence[str]
    cost: int
    unchecked: Sequence[Rule] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nanoseconds(self) -> int:
        """An estimate of the whole job's time on one core."""
        return self.size * self.cost + min(_OVERHEAD_ELEMENTS * self.cost, _MOST_OVERHEAD_NS)

    @property
    def tile_size(self) -> int:
        # Many inputs or tangents make many temporaries, and they should still fit the cache.
        crowding = 1 + max(len(self.inputs), len(self.outputs)) // 8
        if (gpu := backend.gpu) and gpu.takes(self):
            return gpu.tile_size(self.cost, crowding)
        size = BLOCK_SIZE
        if self.cost <= CLOSED_FORM_COST * len(self.outputs):
            # A compiled loop has no temporaries, and each tile costs a few hand-overs of the GIL.
            size *= min(max(self.size // (8 * BLOCK_SIZE), 1), 4)
        fewest = min(_FEWEST_DEAR_ELEMENTS, _LONGEST_DEAR_TILE_NS // self.cost)
        affordable = max(_LONGEST_TILE_NS // self.cost, fewest, 1)
        return min(max(size // crowding, _SMALLEST_BLOCK), affordable)

    @property
    def is_worth_compiling(self) -> bool:
        return self.cost <= _BRANCHY_COST * len(self.outputs)

    def tiles(self) -> Iterator[Tile]:
        return tiles(self.shape, self.tile_size)

    def read(self, tile: Tile) -> tuple[dict[str, Array], Mask, Mask | None]:
        """The inputs on one tile, the elements that the kernel may see, and those missing."""
        values: dict[str, Array] = {}
        missing = None
        for name, tensor in self.inputs.items():
            values[name], gaps = tensor.read(tile)
            if gaps is not None:
                missing = gaps if missing is None else missing | gaps
        usable = True if missing is None else ~missing
        for rule in self.unchecked:
            usable = usable & rule.holds(*[values[name] for name in rule.names])
        return values, usable, missing

    def compute(self, tile: Tile, targets: Sequence[Doubles]) -> Mask | None:
        """Write each output on one tile to its target. Returns which elements are missing."""
        values, usable, missing = self.read(tile)
        if (gpu := backend.gpu) and gpu.fill(self, tile, values, usable, targets):
            return missing

        if (fused := self._fused(tile, values)) is None:
            results = branch(usable, self._results, self.blanks, values)
            for target, result in zip(targets, results, strict=True):
                # Adding zero turns -0.0 into 0.0.
                np.add(result, 0.0, out=target)
            return missing

        unfinished = fused(values, targets)
        if usable is not True:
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
        shape, size = self.shape, self.size
        columns = [np.empty(size) for _ in self.outputs]

        def fill(tile: Tile) -> tuple[Tile, Mask | None]:
            return tile, self.compute(tile, [column[tile.start : tile.stop] for column in columns])

        if 0 < size <= _SMALLEST_BLOCK and size * self.cost <= _LONGEST_TILE_NS:
            tile = Tile(shape, (), 0, size)
            filled = [(tile, self.compute(tile, columns))]
        else:
            filled = parallel_map(fill, self.tiles())
        missing = None
        for tile, gaps in filled:
            if gaps is not None:
                missing = np.zeros(shape, bool) if missing is None else missing
                missing.reshape(-1)[tile.start : tile.stop] = gaps
        named = zip(self.outputs, columns, strict=True)
        return {name: Dense(column.reshape(shape), missing) for name, column in named}

    def _fused(self, tile: Tile, values: dict[str, Array]) -> fusion.Fused | None:
        if self.size <= BLOCK_SIZE:
            return fusion.for_small_job(self.identity, self.kernel, values)
        if not self.is_worth_compiling:
            return None
        # The first tile never waits for the compiler, so that a reply starts at once.
        return fusion.for_large_job(self.identity, self.kernel, values, may_compile=tile.start > 0)

    def _results(self, values: dict[str, Array]) -> list[Array]:
        return rescued(self.kernel, values)

    def blanks(self, _: dict[str, Array]) -> list[Array]:
        return [np.nan] * len(self.outputs)
