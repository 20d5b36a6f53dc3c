"""The sums over the last axis of a large job, by a `Grid` wherever one will serve."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.runtime.backends import selection as backend
from variate.runtime.backends.compiled_sums import grid
from variate.runtime.job import Job
from variate.runtime.tensors import Dense, Doubles, Tensor
from variate.runtime.tile_sums import Part, add_part, by_tiles, extent_of, in_rounds
from variate.runtime.tiles import BLOCK_SIZE, Tile, tiles

# A job this large, with this many rows, repays the tracing and the compiling.
_LEAST_GRID, _FEWEST_ROWS = 4 * BLOCK_SIZE, 32
_SETS_AT_ONCE = 4096
_GRID_TILE = 8 * BLOCK_SIZE


def is_grid(job: Job) -> bool:
    """Whether the job is large, and each input is either a row or constant along the rows."""
    if job.size < _LEAST_GRID or job.shape[-1] < _FEWEST_ROWS or job.unchecked:
        return False
    if backend.gpu and backend.gpu.takes(job):
        return False
    return job.is_worth_compiling and all(
        tensor.shape[-1:] in ((), (1,), (tensor.size,)) for tensor in job.inputs.values()
    )


def by_sets(job: Job) -> Iterator[Part]:
    *batch, length = job.shape
    rows = {name: x for name, x in job.inputs.items() if x.shape[-1:] == (length,)}
    for tile in tiles((*batch, 1), _SETS_AT_ONCE):
        sets = {name: x.read(tile) for name, x in job.inputs.items() if name not in rows}
        parts = _set_sums(replace(job, inputs=rows), sets, tile.size)
        totals, missing = parts.reshape(2, len(job.outputs), *extent_of(tile))
        yield tile, list(totals), list(missing) if missing.any() else None


def _set_sums(job: Job, sets: dict[str, tuple[Array, Array]], count: int) -> Doubles:
    """The sums, and the counts of missing terms, of a job's rows under `count` sets."""
    blocks = {name: x for name, (x, _) in sets.items()}
    compiled = cache(partial(grid, job.kernel, blocks, count, list(job.inputs)))
    columns = {name: Dense(*map(_as_column, pair)) for name, pair in sets.items()}
    if any(gaps is not None and gaps.any() for _, gaps in sets.values()) or not compiled(True):
        return _plain_sums(job, {**job.inputs, **columns}, (count, job.shape[-1]))

    def piece_sums(piece: tuple[slice, Tile]) -> tuple[slice, Doubles]:
        cut, span = piece
        read = {name: _read_row(x, span) for name, x in job.inputs.items()}
        if all(row.missing is None for row in read.values()):
            rows = {name: row.values for name, row in read.items()}
            for loop in filter(None, map(compiled, (True, False))):
                if (totals := loop.sums(cut, rows)) is not None:
                    return cut, np.stack([totals, np.zeros_like(totals)])
        own = {k: Dense(x.values[cut]) if x.shape else x for k, x in columns.items()}
        return cut, _plain_sums(job, read | own, (cut.stop - cut.start, span.size))

    spans = list(tiles(job.shape[-1:], _GRID_TILE))
    step = max(_GRID_TILE // spans[0].size, 1)
    cuts = [slice(start, min(start + step, count)) for start in range(0, count, step)]
    totals = np.zeros((2, len(job.outputs), count))
    for cut, part in in_rounds(piece_sums, product(cuts, spans)):
        totals[..., cut] += part
    return totals


@np.errstate(all="ignore")
def _plain_sums(job: Job, inputs: Mapping[str, Tensor], shape: tuple[int, int]) -> Doubles:
    totals = np.zeros((2, len(job.outputs), shape[0], 1))
    part = replace(job, inputs=inputs, shape=shape)
    for tile, *layers in by_tiles(part, [(shape[0], 1)] * len(job.outputs)):
        for wholes, parts in zip(totals, layers, strict=True):
            for whole, x in zip(wholes, parts or (), strict=False):
                add_part(whole, tile, x)
    return totals[..., 0]


def _as_column(x: Array) -> Array:
    return x if x is None else np.reshape(x, (-1, 1) if np.ndim(x) else ())


def _read_row(tensor: Tensor, span: Tile) -> Dense:
    corner = (0,) * (len(tensor.shape) - 1)
    values, missing = tensor.read(Tile(tensor.shape, corner + span.box, span.start, span.stop))
    gaps = np.broadcast_to(missing, span.size) if missing is not None and missing.any() else None
    return Dense(values if values.ndim else np.full(span.size, values), gaps)
