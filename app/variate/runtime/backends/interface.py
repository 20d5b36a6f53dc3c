"""What the runtime asks of a backend. Each may decline any work, and the next one then gets it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence

from variate.numerics.arithmetic.array import Array, Mask
from variate.runtime.specification import JobSpec
from variate.runtime.tensors import Doubles
from variate.runtime.tiles import Tile

Values = dict[str, Array]
# A tile, and a function that sums each output on it along the last axis, or declines with None.
RowSum = tuple[Tile, Callable[[], Doubles | None]]


class Backend(ABC):
    @abstractmethod
    def compute(
        self, job: JobSpec, tile: Tile, values: Values, usable: Mask, targets: Sequence[Doubles]
    ) -> bool:
        """Write each output on a tile to its target, with NaN where an element is not `usable`."""

    def tile_size(self, job: JobSpec) -> int | None:
        """How many elements of this job it would like at a time."""
        return None

    def row_sums(self, job: JobSpec) -> Iterable[RowSum] | None:
        """Tiles that cover the job, if this can sum along its last axis without storing the terms.

        A tile's sums are an array with a row for each output. A tile that has a missing element
        must be declined.
        """
        return None


class Accelerator(Backend):
    """A backend on a device of its own."""

    name: str
    # The size from which it takes the jobs that pay. With None it takes every job.
    least_size: int | None
    # Set after an error that the device cannot recover from.
    is_broken = False
    # Set in its place if the device must do all work, so that only a new process can help.
    needs_restart = False

    def takes_events(self, job: JobSpec) -> bool:
        """Whether it would like the tiles of a job of vectors or matrices."""
        return False

    def run_events(
        self, work: Callable[[Values], list[Array]], values: Values
    ) -> list[Array] | None:
        """What `work` gives on copies of the values, back on the host. None declines."""
        return None
