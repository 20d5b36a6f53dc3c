"""Which moments of a composition diverge. Quadrature could only fail to converge."""

from math import inf, nan
from typing import NamedTuple

import numpy as np

from variate.composed.chains import are_decreasing
from variate.composed.pieces import Piece, Pieces, swap_where
from variate.composed.shifted import log_size
from variate.core.support import Point
from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.elementary import log
from variate.numerics.arithmetic.wide import Wide, narrow

# A tail is probed this many doublings past its bulk, where only its leading term is left.
_PROBES = (100, 200, 300)
_ROUNDING = 1e-13
_TREND = 1e-6


class TailIndices(NamedTuple):
    """For each piece, the powers of |y| that its two tails fall as. NaN is one that is unknown."""

    lower: list[Array]
    upper: list[Array]

    @classmethod
    def of(cls, pieces: Pieces) -> "TailIndices":
        """The pieces have no derivatives."""
        return cls(*([_index(piece, upper) for piece in pieces] for upper in (False, True)))

    def diverge(self, order: int) -> tuple[Mask, Mask]:
        """Where the moment of this order diverges below, and where above."""
        below, above = (any_mask(x <= order * (1 + _ROUNDING) for x in side) for side in self)
        return below, above

    @property
    def unknown(self) -> Mask:
        return any_mask(np.isnan(index) for side in self for index in side)


def _index(piece: Piece, upper: bool) -> Array:
    if piece.family.discrete:
        return np.float64(inf)
    at_top = are_decreasing(piece.transforms) != upper
    end, _ = swap_where(at_top, *piece.base_ends())
    is_unbounded = np.isinf(piece.upper if upper else piece.lower) & (piece.weight > 0)
    return patch(np.float64(inf), is_unbounded, _probed, piece, end, at_top)


def _probed(piece: Piece, end: Array, at_top: Mask) -> Array:
    """The index, from how fast the mass falls and how fast y grows toward an end of the family."""
    centre, width = piece.family.bulk()
    first, last = piece.base_ends()
    sizes = centre.rounded(), width, first, last
    bulk = sum(where(np.isfinite(size), abs(size), 0.0) for size in sizes)
    is_finite = np.isfinite(end)
    bulk = where(is_finite, np.minimum(np.minimum(bulk, width), last - first), bulk)
    outward = where(at_top, 1.0, -1.0) * where((bulk > 0) & (bulk < inf), bulk, 1.0)
    depths, log_sizes = [], []
    for doublings in _PROBES:
        offset = outward * where(is_finite, Wide(-1.0, -doublings), Wide(1.0, doublings))
        x = Point(where(is_finite, end, 0.0), offset)
        depths.append(-narrow(piece.family.shifted_log_prob(*x) + log(abs(offset))))
        log_sizes.append(narrow(log_size(piece.transforms, x)))
    gains = log_sizes[1] - log_sizes[0], log_sizes[2] - log_sizes[1]
    near, far = (depths[1] - depths[0]) / gains[0], (depths[2] - depths[1]) / gains[1]
    # An index that still rises has no bound. One that falls while y grows faster than any power
    # of x is on its way to 0.
    index = where(far > near * (1 + _TREND), inf, far)
    index = where((far < near * (1 - _TREND)) & (gains[1] > gains[0] * 1.01), 0.0, index)
    is_light, overflows = ~(depths[2] < inf), log_sizes[2] == inf
    return where(is_light, where(overflows, nan, inf), where(overflows, 0.0, index))
