"""Collapses repeated integers into distinct values and their total weights."""

from collections.abc import Mapping

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.solvers.integers import is_large, span
from variate.runtime.pool import parallel_map
from variate.runtime.tensors import Dense, Tensor
from variate.runtime.tiles import Tile, tiles


def count_repeats(rows: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
    """Fewer rows with the same likelihood if the values are repeated integers, or else `rows`."""
    value, weights = rows["value"], rows.get("weights")
    if rows.keys() - {"value", "weights"} or len(value.shape) != 1 or not is_large(value):
        return rows
    if value.event_shape or (weights and weights.shape != value.shape):
        return rows

    def tally(tile: Tile) -> Array:
        k = np.broadcast_to(value.read(tile)[0], tile.size)
        weight = None if weights is None else np.broadcast_to(weights.read(tile)[0], tile.size)
        if not is_large(k):
            return k, np.ones(tile.size) if weight is None else weight
        with np.errstate(all="ignore"):
            integers = span(k.min(), k.max(), k)
        if integers is None or np.any(k != np.floor(k)):
            return None
        return integers, np.bincount((k - integers[0]).astype(np.intp), weight)

    parts = parallel_map(tally, tiles(value.shape))
    if any(part is None for part in parts):
        return rows
    integers, counts = map(np.concatenate, zip(*parts, strict=True))
    distinct, index = np.unique(integers[counts > 0], return_inverse=True)
    return {
        "value": Dense(distinct),
        "weights": Dense(np.bincount(index, counts[counts > 0]).astype(float)),
    }
