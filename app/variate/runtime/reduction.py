"""The one reduction: sums a job's outputs tile by tile, so that none stands in memory whole."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from variate.numerics.arithmetic.array import Array, any_of
from variate.runtime.backends.interface import RowSum
from variate.runtime.backends.selection import backends
from variate.runtime.job import Job
from variate.runtime.pool import parallel_map
from variate.runtime.stopping import checkpoint
from variate.runtime.tensors import Dense, Doubles
from variate.runtime.tiles import Shape, Tile

# How many tiles' sums may wait to be added. They are added in order, whatever the threads do.
_TILES_A_ROUND = 32


class _Part(NamedTuple):
    """Each output's sums on one tile, how many terms of each are missing, and where they belong."""

    box: tuple[slice, ...]
    sums: Sequence[Doubles]
    gaps: Sequence[Doubles] | None = None


@np.errstate(all="ignore")
def sums(job: Job, shapes: Sequence[Shape], offsets: NDArray[np.intp] | None = None) -> list[Dense]:
    """Each output, summed to its own shape: over the axes along which that shape would broadcast.

    With `offsets`, the last axis is first summed in segments. Segment i runs from `offsets[i]` up
    to `offsets[i + 1]`, and together they cover the axis. Event axes are never summed.

    A sum is missing if one of its terms is. Its bits do not depend on the threads.
    """
    events = [job.event_shape(name) for name in job.outputs]
    totals = [np.zeros(shape + event) for shape, event in zip(shapes, events, strict=True)]
    gaps: list[Doubles] = []
    for part in _parts(job, shapes, offsets):
        for total, terms in zip(totals, part.sums, strict=True):
            _add(total, part.box, terms)
        if part.gaps is not None:
            gaps = gaps or [np.zeros(shape) for shape in shapes]
            for gap, counts in zip(gaps, part.gaps, strict=True):
                _add(gap, part.box, counts)
    missing = [np.asarray(gap > 0) for gap in gaps] if gaps else [None for _ in totals]
    return list(map(Dense, totals, missing, map(len, events)))


@np.errstate(all="ignore")
def totals(job: Job, offsets: NDArray[np.intp] | None = None) -> Doubles:
    """`sums` along the last axis, for a scalar job that has nothing missing.

    The result has an axis of outputs, then the job's other axes, and last an axis of segments.
    """
    count = len(job.outputs)
    is_offered = offsets is None and any(backend.row_sums(job) for backend in backends())
    if 0 < job.size <= job.tile_size and not is_offered:
        # A search makes many such passes, so one call sums every output.
        checkpoint()
        terms = np.empty((count, job.size))
        job.compute(Tile(job.shape, (), 0, job.size), list(terms))
        whole = terms.reshape(count, *job.shape)
        if offsets is None:
            return np.asarray(np.add.reduce(whole, -1, keepdims=True))
        return _segment_sums(whole, offsets[:-1], len(job.shape))
    shape = (*job.shape[:-1], 1 if offsets is None else len(offsets) - 1)
    return np.array([total.values for total in sums(job, [shape] * count, offsets)])


def summed_to(terms: Array, shape: Shape) -> Doubles:
    """`terms`, summed over the axes that `shape` lacks or has a 1 for. Their rank stays."""
    axes = None
    if shape:
        padded = _padded(shape, terms.ndim)
        axes = tuple(axis for axis, length in enumerate(padded) if length == 1 < terms.shape[axis])
    total: Doubles = np.add.reduce(terms, axes, np.float64, keepdims=True)
    return total


def _parts(job: Job, shapes: Sequence[Shape], offsets: NDArray[np.intp] | None) -> Iterator[_Part]:
    @np.errstate(all="ignore")
    def parts_of(work: RowSum) -> list[_Part]:
        tile, row_sums = work
        if (found := row_sums()) is not None:
            rows = found.reshape(len(shapes), *tile.extent[:-1], 1)
            return [_Part(tile.box, list(map(summed_to, rows, shapes)))]
        return [_from_terms(job, part, shapes, offsets) for part in tile.split(tile_size)]

    tile_size, offered = job.tile_size, None
    if offsets is None and all(shape[-1:] in ((), (1,)) for shape in shapes):
        offered = next(filter(None, (backend.row_sums(job) for backend in backends())), None)
    if offered is None and 0 < job.size <= tile_size:
        # A search makes many such passes, and handing them to the pool would take longer than they.
        checkpoint()
        yield _from_terms(job, Tile(job.shape, (), 0, job.size), shapes, offsets)
        return
    waiting = iter(offered or ((tile, lambda: None) for tile in job.tiles()))
    while some := list(islice(waiting, _TILES_A_ROUND)):
        for parts in parallel_map(parts_of, some):
            yield from parts


def _from_terms(
    job: Job, tile: Tile, shapes: Sequence[Shape], offsets: NDArray[np.intp] | None
) -> _Part:
    """Computes a tile's terms, and sums them."""
    box, extent, starts = tile.box, tile.extent, None
    if offsets is not None:
        box, starts = _segments_on(tile, offsets)

    def summed(terms: Array, shape: Shape) -> Doubles:
        event = terms.shape[1:]
        terms = terms.reshape(extent + event)
        if starts is not None:
            terms = _segment_sums(terms, starts, len(extent) - 1)
        return summed_to(terms, shape + event)

    targets = job.new_targets(tile.size)
    missing = job.compute(tile, targets)
    found = list(map(summed, targets, shapes))
    gaps = None
    if missing is not None:
        gaps = [summed(np.broadcast_to(missing, tile.size), shape) for shape in shapes]
    return _Part(box, found, gaps)


def _segments_on(tile: Tile, offsets: NDArray[np.intp]) -> tuple[tuple[slice, ...], Array]:
    """The tile's box with segments along its last axis, and where in the tile each one starts."""
    box = tile.box + tuple(slice(0, length) for length in tile.whole[len(tile.box) :])
    run = box[-1]
    first, last = offsets.searchsorted(run.start, "right") - 1, offsets.searchsorted(run.stop)
    return (*box[:-1], slice(first, last)), np.maximum(offsets[first:last] - run.start, 0)


def _segment_sums(terms: Array, starts: Array, axis: int) -> Doubles:
    found: Doubles = np.add.reduceat(terms, starts, axis, np.float64)
    # For an empty segment, NumPy gives the element at which it would start.
    if any_of(is_empty := starts[1:] == starts[:-1]):
        np.moveaxis(found, axis, 0)[:-1][is_empty] = 0
    return found


def _add(total: Doubles, box: tuple[slice, ...], part: Doubles) -> None:
    view = total.reshape(_padded(total.shape, part.ndim))
    if box:
        places = zip(box, view.shape, strict=False)
        view = view[tuple(slice(None) if length == 1 else cut for cut, length in places)]
    view += part


def _padded(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape
