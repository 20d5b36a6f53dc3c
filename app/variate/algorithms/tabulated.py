"""The masses of one distribution over K classes at many points, read from a table of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from variate.core.batch import Batch
from variate.core.multivariate import Multivariate
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.caching import lazy_property
from variate.numerics.jit.index_loops import add_at_ufunc, table_ufunc
from variate.runtime.events import COTANGENT, EventJob
from variate.runtime.job import Job
from variate.runtime.parts import as_dense
from variate.runtime.tensors import Dense, Doubles
from variate.runtime.tiles import BLOCK_SIZE, Tile

_OF_ROWS = "value", COTANGENT


def tabulated(job: Job, batch: Batch[Multivariate]) -> Job:
    """The job of an operation at `value`, through a table if that gives the same in less time."""
    if not isinstance(job, EventJob) or job.size < BLOCK_SIZE or batch.shape:
        return job
    classes = batch.formulas.class_count()
    if not 0 < classes < job.size or list(job.outputs) not in (["log_prob"], ["prob"]):
        return job
    return _TabulatedJob.like(job, classes=classes)


@dataclass(kw_only=True)
class _TabulatedJob(EventJob):
    """It makes one pass from the points to the result, and none of the formulas on each tile."""

    classes: int

    @lazy_property
    def _places(self) -> Doubles:
        """Each class, a point outside the support, and NaN."""
        return np.append(np.arange(self.classes + 1.0), np.nan)

    @lazy_property
    def _table(self) -> Doubles | None:
        """The result at each of those. None for bad parameters."""
        parameters = {name: as_dense(x) for name, x in self.inputs.items() if name not in _OF_ROWS}
        if any(x.missing is not None for x in parameters.values()) or not all(self._validity):
            return None
        blocks = {name: x.values[()] for name, x in parameters.items()}
        with np.errstate(all="ignore"):
            (table,) = self.kernel(blocks | {"value": self._places})
        return table + 0.0  # type: ignore[no-any-return]

    def compute(self, tile: Tile, targets: Sequence[Doubles]) -> Mask | None:
        points, missing = self.inputs["value"].read(tile)
        if self.wrt or missing is not None or self._table is None:
            return super().compute(tile, targets)
        table_ufunc()(self._table, points, *targets)
        return None

    def pull_back(self, tile: Tile, target: Doubles) -> tuple[list[Array], Mask | None]:
        """It is that of the table, with each class's cotangents added up."""
        (points, missing), (weights, gaps) = (self.inputs[name].read(tile) for name in _OF_ROWS)
        if missing is not None or gaps is not None or self._table is None:
            return super().pull_back(tile, target)
        table_ufunc()(self._table, points, target)
        # Any term but -0.0 shows in a sum that starts from it, even if others cancel that term.
        sums = np.full(self._table.size, -0.0)
        add_at_ufunc()(*(np.broadcast_to(x, tile.size) for x in (points, weights)), sums)
        if sums[-1] or not np.signbit(sums[-1]):
            return super().pull_back(tile, target)
        rows = {"value": Dense(self._places[:-2]), COTANGENT: Dense(sums[:-2])}
        job = EventJob.like(self, inputs={**self.inputs, **rows}, shape=(self.classes,))
        return job.pull_back(Tile(job.shape, (), 0, job.size), np.empty(job.size))
