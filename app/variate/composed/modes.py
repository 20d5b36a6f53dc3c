"""The mode of a composition that holds no mixture, and so has a single piece."""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from math import inf, nan

import numpy as np

from variate.composed.base import Composed
from variate.composed.chains import are_affine, are_decreasing, forward, log_jacobian
from variate.composed.monotone import clipped
from variate.composed.pieces import Piece, swap_where
from variate.composed.window import Window
from variate.numerics.arithmetic.array import Array, Mask, any_mask, any_of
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
# A second peak is looked for at these multiples of the bulk's width from the first. If it is the
# higher one, the valley is nearer to the first, so some probe falls between valley and peak.
_DISTANCES = tuple(2.0 ** (-n / 1.5) for n in range(22))
# Past the grid, these multiples of its last step are probed.
_FURTHER = (4.0, 1e2, 1e4, 1e7)
_POINT = "the point"

# A possible mode, and the log density there.
Candidate = tuple[Array, Array]
# A value of the family's own variable, the log density at its image, and the derivative of that.
Probe = tuple[Array, Array, Array]
# The first two of those, and the width of the bracket that the peak was found in.
Peak = tuple[Array, Array, Array]


def mode_of(whole: Composed) -> Array:
    """The highest peak, unless one of the ends is higher."""
    (piece,), plain = whole.pieces, whole.detached()

    def candidate(y: Array) -> Candidate:
        return y, plain.at_point("log_prob", primal(y))

    def on_end(y: Array, x: Array) -> Candidate:
        # Next to a transform's limit, the rounded end would come back as quite another point.
        height = primal(_height(plain.pieces[0], primal(x)))
        is_known = np.isfinite(primal(x)) & ~np.isnan(height)
        return y, patch(height, ~is_known, lambda d, y: d.at_point("log_prob", y), plain, primal(y))

    first, last = swap_where(are_decreasing(piece.transforms), *piece.base_ends())
    ends = (piece.lower, first), (piece.upper, last)
    end, end_height = _highest([candidate(y) if whole.discrete else on_end(y, x) for y, x in ends])
    if are_affine(piece.transforms):
        peak, height = _highest([candidate(y) for y in _own_peaks(piece)])
        unknown = np.isnan(primal(piece.family.mode()))
    else:
        (peak, height), unknown = _found_peak(piece, plain.pieces[0], end_height)
    is_on_end = (height == -inf) | (end_height > height) & ~_tied(end_height, height)
    is_undefined = unknown | (np.maximum(height, end_height) == -inf)
    return where(is_undefined, nan, where(is_on_end, end, peak))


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
    """What is left nearest to the family's peaks."""
    points = piece.family.peaks_between(piece.first, piece.last)
    return [clipped(forward(piece.transforms, x), piece.lower, piece.upper) for x in points]


def _found_peak(piece: Piece, plain: Piece, end_height: Array) -> tuple[Candidate, Mask]:
    """The highest peak that a grid of quantiles brackets, and where the grid cannot tell."""
    window = Window.of(plain.family, plain.first, plain.last)
    grid = list(map(narrow, _grid(window)))
    probes = [(x, *_height_and_derivative(plain, x)) for x in grid]
    below, above = _beyond(plain, *probes[:2]), _beyond(plain, *probes[:-3:-1])
    peaks = _bracketed_peaks(plain, [*below[::-1], *probes, *above])
    # One bracket may hold two peaks and a valley, and the search ends on any of the three.
    found, _, _ = _highest_peak(plain, peaks)
    width = grid[-_FAR_OUT - 3] - grid[_FAR_OUT + 2]
    for sign in (-1, 1):
        around = [found + sign * width * distance for distance in _DISTANCES[::-sign]]
        around = [clipped(x, grid[0], grid[-1]) for x in around]
        peaks += _bracketed_peaks(plain, [(x, *_height_and_derivative(plain, x)) for x in around])
    x, height, spacing = _highest_peak(plain, peaks)
    best = patch(np.float64(nan), height > -inf, _moving_image, piece, window, x, spacing), height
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


def _height_and_derivative(plain: Piece, x: Array) -> tuple[Array, Array]:
    height = _height(plain, Dual(x, {_POINT: ONE}))
    return narrow(primal(height)), narrow(tangents(height).get(_POINT, np.float64(0)))


def _beyond(plain: Piece, outermost: Probe, inner: Probe) -> list[Probe]:
    """More probes, where the density still rises at the edge of the grid."""
    (x, _, derivative), step = outermost, outermost[0] - inner[0]
    is_rising = derivative * step > 1e-3
    points = (where(is_rising, x + step * factor, x) for factor in _FURTHER)
    return [(x, *_height_and_derivative(plain, x)) for x in points if any_of(is_rising)]


def _bracketed_peaks(plain: Piece, probes: list[Probe]) -> list[Peak]:
    nothing = np.float64(nan), np.float64(-inf), np.float64(nan)
    return [
        patch(nothing, is_bracket, _peak, plain, left, right)
        for (left, _, rise), (right, _, fall) in pairwise(probes)
        if any_of(is_bracket := (rise > 0) & (fall <= 0))
    ] or [nothing]


def _peak(plain: Piece, left: Array, right: Array) -> Peak:
    def uphill(x: Array, plain: Piece) -> tuple[Array, Mask]:
        _, derivative = _height_and_derivative(plain, x)
        return where(derivative == 0, 0.0, derivative * inf), derivative == 0

    x = solve(uphill, left / 2 + right / 2, left, right, plain)
    return x, _height_and_derivative(plain, x)[0], right - left


def _highest_peak(plain: Piece, peaks: list[Peak]) -> Peak:
    """Of equals, the one with the least image."""
    sign = where(are_decreasing(plain.transforms), -1.0, 1.0)
    best, height = _highest([(sign * x, height) for x, height, _ in peaks])
    spacing = reduce(np.fmax, (where(sign * x == best, width, nan) for x, _, width in peaks))
    return sign * best, height, spacing


def _moving_image(piece: Piece, window: Window, x: Array, spacing: Array) -> Array:
    """The image of the peak at `x`, with its derivatives."""
    # Bisection ends within an ulp of a kink, which is at the family's own mode.
    kink = piece.family.mode()
    on_kink = abs(primal(kink) - x) <= 2.0**-50 * abs(x) + 1e-300
    if tangents(_height(piece, x)):
        spacing = np.minimum(spacing, np.minimum(x - window.lower, window.upper - x))
        smooth, is_smooth = _moving_peak(piece, x, narrow(spacing))
        x = where(on_kink & ~is_smooth, with_value(kink, x), smooth)
    return forward(piece.transforms, x)


def _moving_peak(piece: Piece, x: Array, spacing: Array) -> tuple[Array, Mask]:
    """`x` with the derivatives that keep it a peak, and where the peak is smooth enough for those.

    They need second derivatives, which are extrapolated from differences of the exact first ones.
    """

    def difference(step: Array) -> Array:
        ahead, behind = x + step, x - step
        higher, lower = (_height(piece, Dual(at, {_POINT: ONE})) for at in (ahead, behind))
        return (higher - lower) / (ahead - behind)

    rough = [difference(spacing * 2.0**-halvings) for halvings in (7, 8, 9)]
    fourth = [finer + (finer - coarser) / 3 for coarser, finer in pairwise(rough)]
    sixth = fourth[1] + (fourth[1] - fourth[0]) / 15
    curvature = tangents(sixth)[_POINT]
    is_smooth = abs(tangents(fourth[1])[_POINT] - curvature) <= 1e-8 * abs(curvature)
    shifts = {name: rate for name, rate in tangents(sixth).items() if name != _POINT}
    return implicit(x, Dual(0.0, shifts), where(is_smooth, curvature, nan)), is_smooth
