"""Broadcasts shapes, and cuts the result into blocks that fit a core's cache."""

import math
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from variate.runtime.errors import InvalidInput

Shape = tuple[int, ...]

BLOCK_SIZE = 65_536
# For a single pass, which has no temporaries to keep in the cache.
LARGEST_TILE_SIZE = 4 * BLOCK_SIZE


class Tile(NamedTuple):
    """A box of an array of shape `whole` that is also one run of its flattened elements.

    It takes the whole of each axis that `box` leaves out. Event axes are never part of `whole`.
    """

    whole: Shape
    box: tuple[slice, ...]
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def extent(self) -> Shape:
        """The shape of the box."""
        return (*(cut.stop - cut.start for cut in self.box), *self.whole[len(self.box) :])

    def split(self, size: int) -> Iterator["Tile"]:
        """Tiles of at most `size` elements that cover this one in row-major order."""
        for part in tiles(self.extent, size):
            corner = [*(cut.start for cut in self.box), *[0] * len(part.box)]
            moved = (
                slice(at + c.start, at + c.stop) for at, c in zip(corner, part.box, strict=False)
            )
            box = (*moved, *self.box[len(part.box) :])
            yield Tile(self.whole, box, self.start + part.start, self.start + part.stop)


def tiles(shape: Shape, size: int = BLOCK_SIZE) -> Iterator[Tile]:
    """Tiles of at most `size` elements that cover `shape` in row-major order."""
    total = math.prod(shape)
    if total <= size:
        if total:
            yield Tile(shape, (), 0, total)
        return
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= size)
    length, row = shape[axis], math.prod(shape[axis + 1 :])
    step = size // row
    for number in range(math.prod(shape[:axis])):
        corner = map(int, np.unravel_index(number, shape[:axis])) if axis else ()
        outer = [slice(index, index + 1) for index in corner]
        origin = number * length
        for low in range(0, length, step):
            high = min(low + step, length)
            yield Tile(
                shape, (*outer, slice(low, high)), (origin + low) * row, (origin + high) * row
            )


def broadcast(shapes: Mapping[str, Shape]) -> Shape:
    """The common shape of named inputs, in Python integers so that no size can overflow."""
    common: Shape = ()
    for name, shape in shapes.items():
        if not shape or shape == common:
            continue
        if (joined := _joined(common, shape)) is None:
            rival = next(other for other in shapes if _joined(shapes[other], shape) is None)
            raise InvalidInput(
                tuple(name.split(".")),
                f"has shape {list(shape)}, which does not broadcast with "
                f"the shape {list(shapes[rival])} of {rival}",
            )
        common = joined
    return common


def _joined(first: Shape, second: Shape) -> Shape | None:
    if not first:
        return second
    pairs = list(zip_longest(reversed(first), reversed(second), fillvalue=1))[::-1]
    if any(a != b and 1 not in (a, b) for a, b in pairs):
        return None
    return tuple(b if a == 1 else a for a, b in pairs)
