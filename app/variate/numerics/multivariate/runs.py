"""Combines any run of a vector's entries in logarithmic time, by a segment tree."""

from collections.abc import Callable

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where


def looked_up(table: Array, place: Array) -> Array:
    """The entries of a flat table. They are on the host if their places are, as a sum's can be."""
    found = table[place.astype(np.intp)]
    return found.on_host() if type(place) is np.ndarray and hasattr(found, "on_host") else found


class Runs:
    """For each row of a matrix of constants. Nothing is ever subtracted, so a sum cannot cancel.

    >>> sums = Runs(np.array([[1.0, 1e-20, 2e-20, 1.0]]), np.add, 0.0)
    >>> print(sums.over(np.float64(0), np.float64(1), np.float64(2)) / 1e-20)
    3.0
    """

    def __init__(self, rows: Array, combine: Callable[[Array, Array], Array], empty: float) -> None:
        self._combine, self._empty, self._size = combine, empty, rows.shape[-1]
        # Each level combines the pairs of the one before, and has an even length.
        self._levels: list[tuple[Array, int]] = []
        while rows.shape[-1] > 1:
            if rows.shape[-1] % 2:
                rows = np.concatenate([rows, np.zeros_like(rows[:, :1]) + empty], axis=-1)
            self._levels.append((flat := np.ravel(rows), rows.shape[-1]))
            rows = np.reshape(combine(flat[::2], flat[1::2]), (rows.shape[0], -1))
        self._levels.append((np.ravel(rows), 1))

    def over(self, row: Array, first: Array, last: Array) -> Array:
        """The entries from `first` to `last`, which are whole or infinite."""
        start, stop = (np.fmin(np.fmax(x, 0.0), self._size) for x in (first, last + 1))
        found = np.float64(self._empty)
        for level, length in self._levels:
            inner_start, inner_stop = np.ceil(start / 2), np.floor(stop / 2)
            # An entry at either end is taken now if the other of its pair is not in the run.
            for index, is_alone in (
                (start, 2 * inner_start > start),
                (stop - 1, 2 * inner_stop < stop),
            ):
                place = row * length + np.minimum(np.maximum(index, 0.0), length - 1)
                entry = where(is_alone & (start < stop), looked_up(level, place), self._empty)
                found = self._combine(found, entry)
            start, stop = inner_start, inner_stop
        return found
