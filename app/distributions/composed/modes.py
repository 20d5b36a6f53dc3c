"""The mode of a composition that holds no mixture, and so has a single piece."""

from collections.abc import Iterator
from itertools import pairwise
from math import inf, nan

import numpy as np

from app.distributions.composed.base import Composed
from app.distributions.composed.pieces import Piece
from app.distributions.composed.transforms import are_affine, forward, log_slope
from app.distributions.composed.window import Window
from app.numerics.array import Array, Mask
from app.numerics.branching import patch, where
from app.numerics.dual import ONE, Dual, primal, tangents, with_value
from app.numerics.roots import implicit, solve
from app.numerics.wide import narrow

# A peak is looked for between the quantiles at these shares of each tail.
_SHARES = (1e-290, 1e-100, 1e-30, 1e-12, 1e-5, 1e-3, 0.01, 0.04, 0.1, 0.18, 0.27, 0.36, 0.45)
# Log densities this close are taken for equal.
_TIE = 1e-14
_FLAT = 1e-11
_POINT = "the point"

# A possible mode, and the log density there.
Candidate = tuple[Array, Array]


def mode_of(whole: Composed) -> Array:
    """The highest of the two ends and the peaks between them, or the least of equals."""
    (piece,), plain = whole._pieces, whole._without_slopes()
    (still,) = plain._pieces
    ends = [(y, plain._at_point("log_prob", primal(y))) for y in (piece.lower, piece.upper)]
    if are_affine(piece.transforms):
        peaks, unknown = _own_peaks(piece, still), np.isnan(primal(piece.family._mode()))
        peaks = [
            (y, where(is_in, plain._at_point("log_prob", primal(y)), -inf)) for y, is_in in peaks
        ]
    else:
        peaks, unknown = _found_peaks(piece, still, ends)
    mode, top = ends[0]
    for y, height in (*peaks, ends[1]):
        tied = (height == top) | (abs(height - top) <= _TIE * (1 + abs(top))) & np.isfinite(top)
        better = where(tied, y < mode, height > top) & (height > -inf)
        mode, top = where(better, y, mode), where(better, height, top)
    return where(unknown | (top == -inf), nan, mode)


def _own_peaks(piece: Piece, still: Piece) -> list[tuple[Array, Mask]]:
    """The family's mode, and the integer after it, which may be as likely and come first."""
    mode = piece.family._mode()
    points = [mode, mode + 1] if piece.family.discrete else [mode]
    return [(forward(piece.transforms, x), (x >= still.first) & (x <= still.last)) for x in points]


def _found_peaks(piece: Piece, still: Piece, ends: list[Candidate]) -> tuple[list[Candidate], Mask]:
    """The peaks that a grid of quantiles brackets, and where those cannot settle the matter."""
    window = Window.of(still.family, still.first, still.last)
    grid = [narrow(x) for x in _grid(window)]
    probes = [(x, *_height_and_slope(still, x)) for x in grid]
    peaks = []
    for (left, _, rise), (right, _, fall) in pairwise(probes):
        nothing = np.float64(nan), np.float64(-inf)
        turns = (rise > 0) & (fall <= 0)
        peaks.append(patch(nothing, turns, _peak, piece, still, window, left, right))

    heights = [height for _, height, _ in probes]
    top = np.float64(-inf)
    for _, height in (*peaks, *ends):
        top = np.fmax(top, height)
    # A point of the grid above every candidate means a peak beyond its reach.
    missed = np.False_
    for height in heights:
        missed = missed | (height > top + _FLAT * (1 + abs(top))) & np.isfinite(height)
    middle = len(_SHARES)
    flat = np.True_
    for height in heights[middle - 8 : middle + 8]:
        flat = flat & (abs(height - top) <= _FLAT * (1 + abs(height)))
    return peaks, missed | flat


def _grid(window: Window) -> Iterator[Array]:
    yield from (window.quantile(np.float64(share), upper=False) for share in _SHARES)
    yield from (window.quantile(np.float64(share), upper=True) for share in _SHARES[::-1])


def _height(piece: Piece, x: Array) -> Array:
    """The log density at the image of `x`."""
    log_prob = piece.family._at_point("log_prob", x)
    return piece.log_factor + log_prob - log_slope(piece.transforms, x)


def _height_and_slope(still: Piece, x: Array) -> tuple[Array, Array]:
    height = _height(still, Dual(x, {_POINT: ONE}))
    return narrow(primal(height)), narrow(tangents(height).get(_POINT, np.float64(0)))


def _peak(piece: Piece, still: Piece, window: Window, left: Array, right: Array) -> Candidate:
    def uphill(x: Array, still: Piece) -> tuple[Array, Mask]:
        _, slope = _height_and_slope(still, x)
        return where(slope == 0, 0.0, slope * inf), slope == 0

    x = solve(uphill, left / 2 + right / 2, left, right, still)
    # Bisection ends within an ulp of a kink, which is at the family's own mode.
    kink = piece.family._mode()
    on_kink = abs(primal(kink) - x) <= 2.0**-50 * abs(x) + 1e-300
    height, _ = _height_and_slope(still, x)
    if tangents(_height(piece, x)):
        room = np.minimum(right - left, np.minimum(x - window.lower, window.upper - x))
        smooth, is_smooth = _moving_peak(piece, x, narrow(room))
        x = where(on_kink & ~is_smooth, with_value(kink, x), smooth)
    return forward(piece.transforms, x), height


def _moving_peak(piece: Piece, x: Array, room: Array) -> tuple[Array, Mask]:
    """`x` with the slopes that keep it a peak, and where the peak is smooth enough for those.

    They need second derivatives, which are extrapolated from differences of the exact first ones.
    """

    def difference(step: Array) -> Array:
        ahead, behind = x + step, x - step
        higher, lower = (_height(piece, Dual(at, {_POINT: ONE})) for at in (ahead, behind))
        return (higher - lower) / (ahead - behind)

    def peak(rates: Array) -> Array:
        slopes = dict(tangents(rates))
        return implicit(
            x, Dual(0.0, {k: v for k, v in slopes.items() if k != _POINT}), slopes[_POINT]
        )

    rough = [difference(room * 2.0**-halvings) for halvings in (7, 8, 9)]
    fourth = [finer + (finer - coarser) / 3 for coarser, finer in pairwise(rough)]
    sixth = fourth[1] + (fourth[1] - fourth[0]) / 15
    bend = tangents(sixth)[_POINT]
    is_smooth = abs(tangents(fourth[1])[_POINT] - bend) <= 1e-8 * abs(bend)
    return peak(sixth * where(is_smooth, 1.0, nan)), is_smooth
