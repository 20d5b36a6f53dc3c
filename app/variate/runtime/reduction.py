"""Adds up a job's outputs tile by tile, so that none of them ever stands in memory whole."""

from collections.abc import Sequence

import numpy as np

from variate.runtime.backends import selection as backend
from variate.runtime.grid_sums import by_sets, is_grid
from variate.runtime.job import Job
from variate.runtime.pool import parallel_map
from variate.runtime.stopping import checkpoint
from variate.runtime.tensors import Dense, Doubles
from variate.runtime.tile_sums import add_part, by_tiles
from variate.runtime.tiles import Shape, Tile


@np.errstate(all="ignore")
def sums(job: Job, shapes: Sequence[Shape]) -> list[Dense]:
    """Each output, summed to its own shape: over the axes along which that shape would broadcast.

    A sum is missing if one of its terms is. Its bits do not depend on the threads.
    """
    totals = [np.zeros(shape) for shape in shapes]
    gaps: list[Doubles] = []
    over_rows = all(shape[-1:] in ((), (1,)) for shape in shapes)
    pieces = by_sets(job) if over_rows and is_grid(job) else by_tiles(job, shapes)
    for tile, parts, missing in pieces:
        for total, part in zip(totals, parts, strict=True):
            add_part(total, tile, part)
        if missing is not None:
            gaps = gaps or [np.zeros(shape) for shape in shapes]
            for gap, part in zip(gaps, missing, strict=True):
                add_part(gap, tile, part)
    if not gaps:
        return list(map(Dense, totals))
    return [Dense(total, np.asarray(gap > 0)) for total, gap in zip(totals, gaps, strict=True)]


def grand_totals(job: Job) -> Doubles:
    """The sum of each output, for a job that has nothing missing."""
    if is_grid(job):
        return np.array([total.values for total in sums(job, [()] * len(job.outputs))])

    def tile_sums(tile: Tile) -> Doubles:
        if (gpu := backend.gpu) and (totals := gpu.totals(job, tile)) is not None:
            return totals
        terms = np.empty((len(job.outputs), tile.size))
        job.compute(tile, list(terms))
        with np.errstate(all="ignore"):
            total: Doubles = np.add.reduce(terms, axis=1)
        return total

    if job.size <= job.tile_size:
        # A search makes many such passes, and a map would take longer than the sums.
        checkpoint()
        return tile_sums(Tile(job.shape, (), 0, job.size))
    first, *others = parallel_map(tile_sums, job.tiles())
    return sum(others, first)
