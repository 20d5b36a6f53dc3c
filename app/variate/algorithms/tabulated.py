"""The masses of one distribution over K classes at many points, read from a table of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from variate.core.batch import Batch
from variate.core.multivariate import Multivariate
from variate.numerics.arithmetic.array import Mask
from variate.numerics.caching import lazy_property
from variate.numerics.jit.index_loops import table_ufunc
from variate.runtime.events import EventJob, as_dense
from variate.runtime.job import Job
from variate.runtime.tensors import Doubles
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
    def _table(self) -> Doubles | None:
        """The result at each class, outside the support, and at NaN. None for bad parameters."""
        parameters = {name: as_dense(x) for name, x in self.inputs.items() if name != "value"}
        if any(x.missing is not None for x in parameters.values()) or not all(self._validity):
            return None
        points = np.arange(self.classes + 2.0)
        points[-1] = np.nan
        with np.errstate(all="ignore"):
            (table,) = self.kernel(
                {k: x.values[()] for k, x in parameters.items()} | {"value": points}
            )
        return table + 0.0  # type: ignore[no-any-return]

    def compute(self, tile: Tile, targets: Sequence[Doubles]) -> Mask | None:
        points, missing = self.inputs["value"].read(tile)
        if missing is not None or self._table is None:
            return super().compute(tile, targets)
        table_ufunc()(self._table, points, *targets)
        return None
