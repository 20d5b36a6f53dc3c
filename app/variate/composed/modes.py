"""The mode of a composition that holds no mixture, and so has a single piece."""

from collections.abc import Iterator
from itertools import pairwise
from math import inf, nan

import numpy as np

from variate.algorithms.divergence.breakpoints import clipped
from variate.composed.base import Composed
from variate.composed.maps import are_affine, forward, log_jacobian
from variate.composed.pieces import Piece
from variate.composed.window import Window
from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.dual import ONE, Dual, primal, tangents, with_value
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.roots import implicit, solve

# A peak is looked for between the quantiles at these shares of each tail.
_SHARES = (1e-290, 1e-100, 1e-30, 1e-12, 1e-5, 1e-3, 0.01, 0.04, 0.1, 0.18, 0.27, 0.36, 0.45)
# So many of them are too far out for a flat density to look flat.
_FAR_OUT = 5
# Log densities this close are taken for equal: between peaks, and along a flat stretch.
_TIE, _FLAT = 1e-14, 1e-11
_POINT = "the point"

# A possible mode, and the log density there.
Candidate = tuple[Array, Array]


def mode_of(whole: Composed) -> Array:
    """The highest peak, unless one of the ends is higher."""
    (piece,), plain = whole.pieces, whole.detached()

    def candidate(y: Array) -> Candidate:
        return y, plain.at_point("log_prob", primal(y))

    end, end_height = _highest([candidate(piece.lower), candidate(piece.upper)])
    if are_affine(piece.transforms):
        peak, height = _highest([candidate(y) for y in _own_peaks(piece)])
        unknown = np.isnan(primal(piece.family.mode()))
    else:
        (peak, height), unknown = _found_peak(piece, plain.pieces[0], end_height)
    on_end = (height == -inf) | (end_height > height) & ~_tied(end_height, height)
    lost = unknown | (np.maximum(height, end_height) == -inf)
    return where(lost, nan, where(on_end, end, peak))


def _highest(candidates: list[Candidate]) -> Candidate:
    """Of equals, the least."""
    best, top = np.float64(nan), np.float64(-inf)
    for y, height in candidates:
        better = where(_tied(height, top), y < best, height > top)
        best, top = where(better, y, best), where(better, height, top)
    return best, top


def _tied(height: Array, top: Array, tolerance: float = _TIE) -> Mask:
    return (height == top) | (abs(height - top) <= tolerance * (1 + abs(top))) & np.isfinite(top)


def _own_peaks(piece: Piece) -> list[Array]:
    """What is left nearest to the family's peak. The next integer may be as likely."""
    mode = piece.family.mode()
    lower, upper, discrete = piece.family.support()
    points = [mode, mode + 1] if discrete else [where((mode > lower) & (mode < upper), mode, nan)]
    return [clipped(forward(piece.transforms, x), piece.lower, piece.upper) for x in points]


def _found_peak(piece: Piece, still: Piece, end_height: Array) -> tuple[Candidate, Mask]:
    """The highest peak that a grid of quantiles brackets, and where that settles nothing."""
    window = Window.of(still.family, still.first, still.last)
    probes = [(x, *_height_and_derivative(still, x)) for x in map(narrow, _grid(window))]
    nothing = np.float64(nan), np.float64(-inf)
    peaks = [
        patch(nothing, (rise > 0) & (fall <= 0), _peak, piece, still, window, left, right)
        for (left, _, rise), (right, _, fall) in pairwise(probes)
    ]
    best = _highest(peaks)
    top = np.maximum(best[1], end_height)
    heights = [(height, ~_tied(height, top, _FLAT)) for _, height, _ in probes]
    # A point of the grid above every candidate means a peak beyond its reach.
    missed = any_mask((height > top) & (height < inf) & differs for height, differs in heights)
    return best, missed | ~any_mask(differs for _, differs in heights[_FAR_OUT:-_FAR_OUT])


def _grid(window: Window) -> Iterator[Array]:
    yield from (window.quantile(np.float64(share), upper=False) for share in _SHARES)
    yield from (window.quantile(np.float64(share), upper=True) for share in _SHARES[::-1])


def _height(piece: Piece, x: Array) -> Array:
    """The log density at the image of `x`."""
    log_prob = piece.family.at_point("log_prob", x)
    return piece.log_factor + log_prob - log_jacobian(piece.transforms, x)


def _height_and_derivative(still: Piece, x: Array) -> tuple[Array, Array]:
    height = _height(still, Dual(x, {_POINT: ONE}))
    return narrow(primal(height)), narrow(tangents(height).get(_POINT, np.float64(0)))


def _peak(piece: Piece, still: Piece, window: Window, left: Array, right: Array) -> Candidate:
    def uphill(x: Array, still: Piece) -> tuple[Array, Mask]:
        _, derivative = _height_and_derivative(still, x)
        return where(derivative == 0, 0.0, derivative * inf), derivative == 0

    x = solve(uphill, left / 2 + right / 2, left, right, still)
    # Bisection ends within an ulp of a kink, which is at the family's own mode.
    kink = piece.family.mode()
    on_kink = abs(primal(kink) - x) <= 2.0**-50 * abs(x) + 1e-300
    height, _ = _height_and_derivative(still, x)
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

    rough = [difference(room * 2.0**-halvings) for halvings in (7, 8, 9)]
    fourth = [finer + (finer - coarser) / 3 for coarser, finer in pairwise(rough)]
    sixth = fourth[1] + (fourth[1] - fourth[0]) / 15
    bend = tangents(sixth)[_POINT]
    is_smooth = abs(tangents(fourth[1])[_POINT] - bend) <= 1e-8 * abs(bend)
    shifts = {name: rate for name, rate in tangents(sixth).items() if name != _POINT}
    return implicit(x, Dual(0.0, shifts), where(is_smooth, bend, nan)), is_smooth
