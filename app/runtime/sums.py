"""Adds up a job's outputs tile by tile, so that none of them ever stands in memory whole."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from app.numerics.array import Array
from app.runtime import backend
from app.runtime.job import Job
from app.runtime.pool import parallel_map
from app.runtime.tensors import Dense, Doubles
from app.runtime.tiles import Shape, Tile

# The tiles whose sums may wait to be added. They are added in order, whatever the threads do.
_ROUND = 32


def sums(job: Job, shapes: Sequence[Shape]) -> list[Dense]:
    """Each output, summed to its own shape: over the axes along which that shape would broadcast.

    A sum is missing if one of its terms is.
    """
    totals = [np.zeros(shape) for shape in shapes]
    gaps: list[Doubles] = []

    def tile_sums(tile: Tile) -> list[list[Doubles]]:
        terms = np.empty((len(shapes), tile.size))
        missing = job.compute(tile, list(terms))
        layers = [terms] if missing is None else [terms, np.broadcast_to(missing, terms.shape)]
        extent = _extent(tile)
        with np.errstate(all="ignore"):
            return [
                [summed_to(x.reshape(extent), shape) for x, shape in zip(xs, shapes, strict=True)]
                for xs in layers
            ]

    waiting = job.tiles()
    while batch := list(islice(waiting, _ROUND)):
        outcomes = parallel_map(tile_sums, batch)
        with np.errstate(all="ignore"):
            for tile, layers in zip(batch, outcomes, strict=True):
                if len(layers) > 1 and not gaps:
                    gaps = [np.zeros(shape) for shape in shapes]
                for wholes, parts in zip((totals, gaps), layers, strict=False):
                    for whole, part in zip(wholes, parts, strict=True):
                        _add(whole, tile, part)
    if not gaps:
        return list(map(Dense, totals))
    return [Dense(total, np.asarray(gap > 0)) for total, gap in zip(totals, gaps, strict=True)]


def grand_totals(job: Job) -> Doubles:
    """The sum of each output, for a job that has nothing missing."""

    def tile_sums(tile: Tile) -> Array:
        if (gpu := backend.gpu) and (totals := gpu.totals(job, tile)) is not None:
            return totals
        terms = np.empty((len(job.outputs), tile.size))
        job.compute(tile, list(terms))
        with np.errstate(all="ignore"):
            return np.add.reduce(terms, axis=1)

    first, *others = parallel_map(tile_sums, job.tiles())
    total: Doubles = sum(others, first)
    return total


def summed_to(terms: Array, shape: Shape) -> Doubles:
    """`terms`, summed over the axes that `shape` lacks or has a 1 for. Their rank stays."""
    padded = _padded(shape, terms.ndim)
    axes = tuple(axis for axis, length in enumerate(padded) if length == 1)
    total: Doubles = np.add.reduce(terms, axes, np.float64, keepdims=True)
    return total


def _add(whole: Doubles, tile: Tile, part: Doubles) -> None:
    view = whole.reshape(_padded(whole.shape, len(tile.whole)))
    places = zip(_slices(tile), view.shape, strict=False)
    view[tuple(slice(None) if length == 1 else cut for cut, length in places)] += part


def _padded(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


def _slices(tile: Tile) -> list[slice]:
    return [cut if isinstance(cut, slice) else slice(cut, cut + 1) for cut in tile.box]


def _extent(tile: Tile) -> Shape:
    return (*(cut.stop - cut.start for cut in _slices(tile)), *tile.whole[len(tile.box) :])
