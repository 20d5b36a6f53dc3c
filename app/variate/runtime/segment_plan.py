"""The plan of a job whose terms are summed in segments, as a likelihood's are for each group."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from variate.numerics.arithmetic.extended_range import is_unusual
from variate.numerics.jit.range_watch import RangeWatch
from variate.numerics.jit.segment_loop import SegmentLoop
from variate.runtime.backends import selection
from variate.runtime.backends.compiled import checked_loop
from variate.runtime.job import Job
from variate.runtime.tensors import Doubles

_Index = NDArray[np.intp]
_NONE = np.empty(0, np.intp)


class Layout:
    """Segments of some columns, which may overlap. None is empty, and together they fit a tile."""

    def __init__(self, starts: _Index, lengths: _Index) -> None:
        ends = lengths.cumsum()
        self.places = np.array([starts, lengths], np.float64)
        # Where each one's terms begin, when they lie one after another.
        self.firsts, self.size = ends - lengths, int(ends[-1])

    def summed(self, terms: Doubles) -> Doubles:
        if len(self.firsts) == 1:
            # A lone sum has the bits that a likelihood of the same rows has.
            return np.asarray(np.add.reduce(terms, -1, keepdims=True))
        found: Doubles = np.add.reduceat(terms, self.firsts, -1)
        return found


class SegmentPlan:
    """Like a `Plan`, it leaves whatever is unusual to the job, but it declines single segments."""

    def __init__(self, loop: SegmentLoop) -> None:
        self._loop = loop

    @classmethod
    def of(cls, job: Job) -> Self | None:
        """The job's plan, once its loop has been compiled."""
        loop = checked_loop(job, 0)
        return None if loop is None else cls(SegmentLoop(loop.loop, len(job.outputs)))

    def sums(self, numbers: Doubles, columns: Doubles, layout: Layout) -> tuple[Doubles, _Index]:
        """Each output's sum in each segment, and the segments that it declines.

        The job's inputs are a segment's row of `numbers`, and then its part of each of `columns`.
        """
        if selection.gpu is not None and layout.size >= (selection.gpu.least_size or 0):
            return np.empty((self._loop.results, len(numbers))), np.arange(len(numbers))
        with RangeWatch() as watch:
            terms, unfinished = self._loop(numbers, columns, layout.places, layout.size)
            sums = layout.summed(terms)
        # Searching the bytes is several times as fast as `any`.
        if not (watch.exceeded or b"\1" in unfinished.tobytes()):
            return sums, _NONE
        is_declined = np.logical_or.reduceat(unfinished, layout.firsts)
        if watch.exceeded:
            # This takes in every element that `needs_recompute`.
            is_declined |= ~np.isfinite(sums).all(0) | is_unusual(numbers).any(1)
            starts, lengths = layout.places.astype(np.intp)
            rows = np.flatnonzero(is_unusual(columns).any(0))
            is_declined |= rows.searchsorted(starts) < rows.searchsorted(starts + lengths)
        return sums, np.flatnonzero(is_declined)
