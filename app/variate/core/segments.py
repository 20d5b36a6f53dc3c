"""Consecutive runs of one array, such as the rows of each group."""

from itertools import pairwise

import numpy as np
import scipy
from numpy.typing import NDArray

from variate.numerics.arithmetic.array import Array
from variate.numerics.caching import lazy_property

Index = NDArray[np.intp]

# Runs of this mean length are sorted faster one by one than all together.
_LONG_RUN = 24


class Segments:
    """Runs of the given lengths. The reductions need every run to have an element."""

    def __init__(self, counts: Index) -> None:
        self.counts = counts
        self.offsets: Index = np.zeros(len(counts) + 1, np.intp)
        counts.cumsum(out=self.offsets[1:])
        self.starts: Index = self.offsets[:-1]
        self.size = int(self.offsets[-1])

    def __len__(self) -> int:
        return len(self.counts)

    @lazy_property
    def labels(self) -> Index:
        """The number of each element's run."""
        return np.arange(len(self)).repeat(self.counts)

    @lazy_property
    def positions(self) -> Index:
        """The place of each element within its run."""
        return np.arange(self.size) - self.starts.repeat(self.counts)

    def expand(self, x: Array) -> Array:
        """A number for each run, repeated for its elements. A scalar stays one."""
        return x.repeat(self.counts, -1) if getattr(x, "ndim", 0) else x

    def reduce(self, ufunc: np.ufunc, x: Array) -> Array:
        return ufunc.reduceat(x, self.starts, -1)

    def select(self, runs: Index) -> tuple["Segments", Index | slice]:
        """These runs, which may repeat, and where their elements are in the array."""
        chosen = Segments(self.counts[runs])
        if len(runs) and (runs[1:] == runs[:-1] + 1).all():
            return chosen, slice(start := self.starts[runs[0]], start + chosen.size)
        return chosen, np.arange(chosen.size) + chosen.expand(self.starts[runs] - chosen.starts)

    def argsort(self, x: Array) -> Index:
        """The order that sorts each run."""
        order: Index = np.argsort(x)
        return order[sorted_labels(self.labels[order], len(self))[1]] if len(self) > 1 else order

    def sorted(self, x: Array) -> Array:
        if self.size < _LONG_RUN * len(self):
            return x[self.argsort(x)]
        x = x.copy()
        for start, stop in pairwise(self.offsets.tolist()):
            x[start:stop].sort()
        return x

    def argmin(self, x: Array) -> Index:
        """Where each run first has its least value."""
        is_least = ~(x > self.expand(self.reduce(np.minimum, x)))
        first: Index = self.reduce(np.minimum, np.where(is_least, np.arange(self.size), self.size))
        return first

    def running_sums(self, x: Array) -> Array:
        """The cumulative sums, within each run, of terms that are not negative."""
        # One cumulative sum serves all runs. It adds shares and restarts near 0 in each run, so
        # that a run of large or infinite terms costs the others no digits.
        totals = self.expand(self.reduce(np.add, x))
        shares = np.nan_to_num(x / totals, posinf=0.0)
        first = shares[self.starts]
        shares[self.starts[1:]] -= self.reduce(np.add, shares)[:-1]
        sums = shares.cumsum()
        return (sums - self.expand(sums[self.starts] - first)) * totals

    def batches(self, size: int) -> list[slice]:
        """Consecutive runs with at most `size` elements in all. A longer run stands alone."""
        cuts, start = [], 0
        while start < len(self):
            stop = int(self.offsets.searchsorted(self.offsets[start] + size, "right")) - 1
            cuts.append(slice(start, start := max(stop, start + 1)))
        return cuts


def sorted_labels(labels: Index, count: int) -> tuple[Segments, Index]:
    """The runs of labels below `count` once they are sorted, and a stable argsort, in linear time.

    Transposing a sparse matrix is a counting sort. Here each element is a column with one entry.
    """
    size = len(labels)
    # The sort waits for memory, so narrow integers are quicker.
    kind = np.int32 if max(size, count) < 2**31 - 1 else np.intp
    entries = np.ones(size, bool), labels.astype(kind), np.arange(size + 1, dtype=kind)
    matrix = scipy.sparse.csc_array(entries, shape=(count, size)).tocsr()
    return Segments(np.diff(matrix.indptr).astype(np.intp)), matrix.indices
