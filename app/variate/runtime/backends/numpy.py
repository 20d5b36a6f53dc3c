"""Runs a kernel as it is written, with one NumPy call for each of its operations."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from variate.numerics.arithmetic.array import Mask, all_of, any_of
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.extended_range import with_extended_range
from variate.runtime.backends.interface import Backend, Values
from variate.runtime.specification import CLOSED_FORM_COST, JobSpec
from variate.runtime.tensors import Doubles
from variate.runtime.tiles import BLOCK_SIZE, Tile

_MIN_TILE_SIZE = 4096
# A job can only be stopped or yield its thread between tiles, so expensive tiles are kept short.
_MAX_TILE_NS = 50_000_000
# With fewer elements a tile's fixed cost would dominate. Only a very slow tile goes below that.
_MIN_ELEMENTS, _MAX_SHORT_TILE_NS = 256, 1_000_000_000


class NumpyBackend(Backend):
    def tile_size(self, job: JobSpec) -> int:
        size = BLOCK_SIZE
        if job.is_scalar and job.cost <= CLOSED_FORM_COST * len(job.outputs):
            # These jobs are compiled, and so have no temporaries. Large tiles save on the GIL.
            size *= min(max(job.size // (8 * BLOCK_SIZE), 1), 4)
        size = max(size // job.working_set_factor, _MIN_TILE_SIZE if job.is_scalar else 1)
        fewest = min(_MIN_ELEMENTS, _MAX_SHORT_TILE_NS // job.cost)
        return min(size, max(_MAX_TILE_NS // job.cost, fewest, 1))

    def compute(
        self, job: JobSpec, tile: Tile, values: Values, usable: Mask, targets: Sequence[Doubles]
    ) -> bool:
        if not job.is_scalar:
            _compute_events(job, values, np.broadcast_to(usable, tile.size), targets)
            return True
        results = branch(usable, partial(with_extended_range, job.kernel), job.blanks, values)
        for target, result in zip(targets, results, strict=True):
            # Adding zero turns -0.0 into 0.0.
            np.add(result, 0.0, out=target)
        return True


def _compute_events(job: JobSpec, values: Values, usable: Mask, targets: Sequence[Doubles]) -> None:
    """Kernels of vectors and matrices run on plain doubles alone, with no extended range."""
    rows: Any = slice(None)
    if not all_of(usable):
        for target in targets:
            target.fill(np.nan)
        if not any_of(usable):
            return
        rows = np.flatnonzero(usable)
        values = {k: x[rows] if x.shape[:1] == usable.shape else x for k, x in values.items()}
    with np.errstate(all="ignore"):
        for target, result in zip(targets, job.kernel(values), strict=True):
            target[rows] = result + 0.0
