"""The sums of a job's outputs on each tile, and how they add up to the whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.runtime.job import Job
from variate.runtime.pool import parallel_map
from variate.runtime.tensors import Doubles
from variate.runtime.tiles import Shape, Tile

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
# A tile, with the sums on it of each output, and the counts of missing terms in them if any.
Part = tuple[Tile, Sequence[Array], Sequence[Array] | None]

# The tiles whose sums may wait to be added. They are added in order, whatever the threads do.
_ROUND = 32


def by_tiles(job: Job, shapes: Sequence[Shape]) -> Iterator[Part]:
    @np.errstate(all="ignore")
    def tile_sums(tile: Tile) -> Part:
        terms, extent = np.empty((len(shapes), tile.size)), extent_of(tile)
        missing = job.compute(tile, list(terms))
        parts = [
            summed_to(x.reshape(extent), shape) for x, shape in zip(terms, shapes, strict=True)
        ]
        if missing is None:
            return tile, parts, None
        flags = np.broadcast_to(missing, tile.size).reshape(extent)
        return tile, parts, [summed_to(flags, shape) for shape in shapes]

    return in_rounds(tile_sums, job.tiles())


def in_rounds(function: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    waiting = iter(items)
    while batch := list(islice(waiting, _ROUND)):
        yield from parallel_map(function, batch)


def summed_to(terms: Array, shape: Shape) -> Doubles:
    """`terms`, summed over the axes that `shape` lacks or has a 1 for. Their rank stays."""
    padded = _padded(shape, terms.ndim)
    axes = tuple(axis for axis, length in enumerate(padded) if length == 1 < terms.shape[axis])
    total: Doubles = np.add.reduce(terms, axes, np.float64, keepdims=True)
    return total


def add_part(whole: Doubles, tile: Tile, part: Doubles) -> None:
    view = whole.reshape(_padded(whole.shape, len(tile.whole)))
    places = zip(_slices(tile), view.shape, strict=False)
    box = tuple(slice(None) if length == 1 else cut for cut, length in places)
    view[box] += summed_to(part, whole.shape)


def extent_of(tile: Tile) -> Shape:
    return (*(cut.stop - cut.start for cut in _slices(tile)), *tile.whole[len(tile.box) :])


def _padded(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


def _slices(tile: Tile) -> list[slice]:
    return [cut if isinstance(cut, slice) else slice(cut, cut + 1) for cut in tile.box]
