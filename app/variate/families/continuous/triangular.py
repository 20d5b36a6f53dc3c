from collections.abc import Callable
from typing import Self

import numpy as np

from variate.core.constraints import real
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.families.bases.three_point import ThreePoint
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import (
    Dual,
    primal,
    primitive,
    with_partials,
    with_value,
)
from variate.numerics.arithmetic.elementary import (
    log,
    sqrt,
    square,
)
from variate.numerics.arithmetic.stable import log_of_share

# A tail below this is computed from the peak, if the other tail runs past the peak to meet it.
_SMALL_TAIL = 0.25


class Triangular(Family):
    """A density that rises in a straight line from low to peak, and falls in one to high.

    >>> print(Triangular(0, 1, 4).cdf(1), Triangular(0, 0, 1).prob(0))
    0.25 2.0
    """

    low: Parameter = Parameter(real, "the least value", example=0)
    peak: Parameter = Parameter(real, "the likeliest value", example=1, between=("low", "high"))
    high: Parameter = Parameter(real, "the greatest value", example=3, above="low")
    scipy = Equivalent("triang", c="(peak-low)/(high-low)", loc="low", scale="high-low")


@Triangular.implemented_by
class TriangularFormulas(ThreePoint):
    """Each formula is written for one side, which runs from its near end to the peak."""

    peak_weight = 1

    def variance(self) -> Array:
        return (
            square(self.width()) + square(self.peak - self.low) + square(self.high - self.peak)
        ) / 36

    def skewness(self) -> Array:
        below, above = map(primal, self.sides())
        lean = self.lean()
        spread = 3 + square(primal(lean))
        size = 0.4 * 2**0.5 / (spread * sqrt(spread))
        rate = lean, lambda: size * 108 * below * above / spread
        return with_partials(size * primal(lean) * (12 - spread), rate)

    def excess_kurtosis(self) -> Array:
        return -0.6

    def entropy(self) -> Array:
        return 0.5 + log(0.5 * self.width())

    def log_prob(self, x: Array) -> Array:
        return log(self.prob(x))

    def prob(self, x: Array) -> Array:
        def on_peak(self: Self, x: Array, height: Array) -> Array:
            # Each derivative at the kink is the mean of its two sides.
            return 0.5 * (height + _progress(x, self.low, self.peak))

        height = branch(
            self._is_rising(x),
            lambda at, x: _progress(x, at.low, at.peak),
            lambda at, x: _progress(x, at.high, at.peak),
            self,
            x,
        )
        if isinstance(height, Dual):
            height = patch(height, (x == self.peak) & (x > self.low), on_peak, self, x, height)
        return height * (2 / self.width())

    def cdf(self, x: Array) -> Array:
        return self._on_side(x, _outer_tail, _inner_tail)

    def sf(self, x: Array) -> Array:
        return self._on_side(x, _inner_tail, _outer_tail)

    def log_cdf(self, x: Array) -> Array:
        return self._on_side(x, _log_outer_tail, _log_inner_tail)

    def log_sf(self, x: Array) -> Array:
        return self._on_side(x, _log_inner_tail, _log_outer_tail)

    def _is_rising(self, x: Array) -> Mask:
        return (x < self.peak) | (self.peak == self.high)

    def _on_side(
        self, x: Array, rising: Callable[..., Array], falling: Callable[..., Array]
    ) -> Array:
        def mirrored(x: Array, low: Array, peak: Array, high: Array) -> Array:
            return falling(-x, -high, -peak, -low)

        return branch(self._is_rising(x), rising, mirrored, x, self.low, self.peak, self.high)

    def icdf(self, p: Array) -> Array:
        return self._quantile(p, 1 - p)

    def isf(self, q: Array) -> Array:
        return self._quantile(1 - q, q)

    def _quantile(self, p: Array, q: Array) -> Array:
        def mirrored(p: Array, q: Array, low: Array, peak: Array, high: Array) -> Array:
            return -_rising_quantile(q, p, -high, -peak, -low)

        low, peak, high = map(primal, (self.low, self.peak, self.high))
        is_rising = (primal(p) * (high - peak) < primal(q) * (peak - low)) | (peak == high)
        return branch(is_rising, _rising_quantile, mirrored, p, q, self.low, self.peak, self.high)

    def kinks(self) -> list[Array]:
        return [self.peak]


@primitive(
    lambda y, x, end, peak: 1 / (peak - end),
    lambda y, x, end, peak: (x - peak) / square(peak - end),
    lambda y, x, end, peak: y / (end - peak),
)
def _progress(x: Array, end: Array, peak: Array) -> Array:
    return abs((x - end) / (peak - end))


def _derivative_in_low(_: Array, x: Array, low: Array, peak: Array, high: Array) -> Array:
    rise, width = peak - low, high - low
    return (low - x) / (rise * width) * ((peak - x) / rise + (high - x) / width)


@primitive(
    lambda y, x, low, peak, high: 2 * (x - low) / ((peak - low) * (high - low)),
    _derivative_in_low,
    lambda y, x, low, peak, high: y / (low - peak),
    lambda y, x, low, peak, high: y / (low - high),
)
def _outer_tail(x: Array, low: Array, peak: Array, high: Array) -> Array:
    """The mass below a point of the rising side."""
    return np.minimum(square(x - low) / ((peak - low) * (high - low)), 1.0)


def _inner_tail(x: Array, low: Array, peak: Array, high: Array) -> Array:
    """The mass above it, as a sum of positive terms."""
    outer = _outer_tail(x, low, peak, high)
    x, low, peak, high = map(primal, (x, low, peak, high))
    above = ((high - peak) + (peak - x) * (1 + (x - low) / (peak - low))) / (high - low)
    return with_value(-outer, where(outer < 0.5, 1 - primal(outer), above))


def _log_outer_tail(*point: Array) -> Array:
    return log_of_share(_outer_tail(*map(primal, point)) < 0.5, _outer_tail, _inner_tail, *point)


def _log_inner_tail(*point: Array) -> Array:
    return log_of_share(_outer_tail(*map(primal, point)) > 0.5, _inner_tail, _outer_tail, *point)


def _rising_quantile(p: Array, q: Array, low: Array, peak: Array, high: Array) -> Array:
    def from_peak(q: Array, low: Array, peak: Array, high: Array, root: Array) -> Array:
        return peak - (q * (high - low) - (high - peak)) / (1 + root / (peak - low))

    root = sqrt(p * ((peak - low) * (high - low)))
    return patch(low + root, q < _SMALL_TAIL, from_peak, q, low, peak, high, root)
