"""Runs a kernel as it is written, with one NumPy call for each of its operations."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from variate.numerics.arithmetic.array import Mask
from variate.numerics.arithmetic.branching import branch, take
from variate.numerics.arithmetic.extended_range import with_extended_range
from variate.numerics.checkpoints import checkpoint
from variate.runtime.backends.interface import Backend, Values
from variate.runtime.specification import JobSpec
from variate.runtime.tensors import Doubles
from variate.runtime.tiles import BLOCK_SIZE, LARGEST_TILE_SIZE, Tile, tiles

_MIN_TILE_SIZE, _FEWEST_TILES = 4096, 4
# A job can only be stopped or yield its thread between tiles, so expensive tiles are kept short.
_MAX_TILE_NS = 50_000_000
# With fewer elements a tile's fixed cost would dominate. Only a very slow tile goes below that.
_MIN_ELEMENTS, _MAX_SHORT_TILE_NS = 256, 1_000_000_000


class NumpyBackend(Backend):
    def tile_size(self, job: JobSpec) -> int:
        size = BLOCK_SIZE
        if job.is_closed_form:
            # These jobs are compiled, and so have no temporaries. Large tiles save on the GIL.
            size = min(max(-(-job.size // _FEWEST_TILES), BLOCK_SIZE), LARGEST_TILE_SIZE)
        size = max(size // job.working_set_factor, _MIN_TILE_SIZE)
        fewest = min(_MIN_ELEMENTS, _MAX_SHORT_TILE_NS // job.cost)
        return min(size, max(_MAX_TILE_NS // job.cost, fewest, 1))

    def compute(
        self, job: JobSpec, tile: Tile, values: Values, usable: Mask, targets: Sequence[Doubles]
    ) -> bool:
        if tile.size <= BLOCK_SIZE or not job.is_scalar:
            _compute_block(job, values, usable, targets)
            return True
        # The tile was sized for a compiled loop, and NumPy's temporaries must stay in the cache.
        for part in tiles((tile.size,)):
            checkpoint()
            _compute_block(job, *take((values, usable, targets), slice(part.start, part.stop)))
        return True


def _compute_block(job: JobSpec, values: Values, usable: Mask, targets: Sequence[Doubles]) -> None:
    results = branch(usable, partial(with_extended_range, job.kernel), job.blanks, values)
    for target, result in zip(targets, results, strict=True):
        # Adding zero turns -0.0 into 0.0.
        np.add(result, 0.0, out=target)
