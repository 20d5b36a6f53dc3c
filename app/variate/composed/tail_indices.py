"""Which moments of a composition diverge. No quadrature reaches far enough to tell."""

from math import inf, nan
from typing import NamedTuple

import numpy as np

from variate.composed.maps import are_decreasing, log_size
from variate.composed.pieces import Piece, Pieces, swap_where
from variate.composed.window import Window
from variate.core.masses import log_between
from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.wide import Wide, narrow

# A tail is probed this many doublings past its bulk, where lesser terms have faded.
_PROBES = (100, 200, 300)
_ROUNDING = 1e-13
_TREND = 1e-6


class TailIndices(NamedTuple):
    """For each piece, the powers of |y| that its two tails fall as. NaN is one that is unknown."""

    lower: list[Array]
    upper: list[Array]

    @classmethod
    def of(cls, pieces: Pieces) -> "TailIndices":
        """The pieces have no slopes."""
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
    end, _ = swap_where(at_top, *piece.reach())
    # A pole at any other point is left to the quadrature, which meets it and gives NaN.
    endless = np.isinf(piece.upper if upper else piece.lower) & (np.isinf(end) | (end == 0))
    return patch(np.float64(inf), endless & (piece.weight > 0), _probed, piece, end, at_top)


def _probed(piece: Piece, end: Array, at_top: Mask) -> Array:
    window = Window.of(piece.family, piece.first, piece.last)
    bulk = sum(abs(window.quantile(np.float64(0.01), upper)) for upper in (False, True))
    outward = where(at_top, 1.0, -1.0) * where((bulk > 0) & (bulk < inf), bulk, 1.0)
    depths, sizes = [], []
    for doublings in _PROBES:
        x = where(end == 0, -outward * Wide(1.0, -doublings), outward * Wide(1.0, doublings))
        depths.append(-narrow(log_between(piece.family, *swap_where(at_top, end, x))))
        sizes.append(narrow(log_size(piece.transforms, x)))
    gains = sizes[1] - sizes[0], sizes[2] - sizes[1]
    near, far = (depths[1] - depths[0]) / gains[0], (depths[2] - depths[1]) / gains[1]
    # An index that still rises has no bound. One that falls while y grows faster than any power
    # of x is on its way to 0.
    index = where(far > near * (1 + _TREND), inf, far)
    index = where((far < near * (1 - _TREND)) & (gains[1] > gains[0] * 1.01), 0.0, index)
    is_light, is_vast = ~(depths[2] < inf), primal(sizes[2]) == inf
    return where(is_light, where(is_vast, nan, inf), where(is_vast, 0.0, index))
