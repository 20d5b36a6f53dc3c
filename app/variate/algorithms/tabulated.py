"""The masses of one distribution over K classes at many points, read from a table of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from variate.core.batch import Batch
from variate.core.multivariate import Multivariate
from variate.numerics.arithmetic.array import Mask
from variate.numerics.caching import lazy_property
from variate.numerics.jit.index_loops import look_up_ufunc
from variate.runtime.events import EventJob
from variate.runtime.job import Job
from variate.runtime.tensors import Dense, Doubles
from variate.runtime.tiles import BLOCK_SIZE, Tile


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
    def _table(self) -> Dense:
        """The result at each class, and then outside the support."""
        points = Dense(np.arange(self.classes + 1.0))
        job = EventJob.like(self, inputs={**self.inputs, "value": points}, shape=points.shape)
        (table,) = job.run().values()
        return table

    def compute(self, tile: Tile, targets: Sequence[Doubles]) -> Mask | None:
        points, missing = self.inputs["value"].read(tile)
        if missing is not None or self._table.missing is not None:
            return super().compute(tile, targets)
        with np.errstate(invalid="ignore"):
            look_up_ufunc()(self._table.values[:-1], points, self._table.values[-1], *targets)
        return None
