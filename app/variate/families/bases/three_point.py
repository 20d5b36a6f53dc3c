"""Families that are given by their least, likeliest and greatest values."""

from typing import ClassVar

import numpy as np

from variate.core.dataset import Dataset
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.families.bases.continuous import Continuous
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.special.beta import share


class ThreePoint(Continuous):
    """A distribution on [low, high] whose mode is `peak`. That may be on either end."""

    low: Array
    peak: Array
    high: Array
    bounds = Bounds("low", "high")
    # The mean is a weighted mean of the three points, in which each end has the weight 1.
    peak_weight: ClassVar[int]

    def mean(self) -> Array:
        return (self.low + self.high + self.peak_weight * self.peak) / (2 + self.peak_weight)

    def mode(self) -> Array:
        return self.peak

    def width(self) -> Array:
        return self.high - self.low

    def sides(self) -> tuple[Array, Array]:
        """The shares of the width that lie below the peak and above it."""
        rise, fall = self.peak - self.low, self.high - self.peak
        return share(rise, fall), share(fall, rise)

    def lean(self) -> Array:
        """The second of `sides` less the first, from 1 with the peak at low to -1 at high."""
        rise, fall = self.peak - self.low, self.high - self.peak
        return with_value(2 * share(fall, rise), primal((fall - rise) / self.width()))

    def shifted_log_prob(self, anchor: Array, offset: Array) -> Array:
        shifted = self.bind({name: x - anchor for name, x in self.block.items()})
        return shifted.at_point("log_prob", offset)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """Ends a little beyond the data, and the peak that matches their mean."""

        def corner_ceiling(is_upper: bool) -> Array:
            """The log density is concave, so its mean is at most its value at the data's mean.

            At a distance d from the peak the density is (k + 1)·(1 - d/width)^k / width, for the
            peak's weight k. That is greatest at a width of (k + 1)·d.
            """
            edge, k = data.greatest if is_upper else data.least, cls.peak_weight
            span = data.greatest - data.least
            distance = span * data.mean(lambda x, c, unit: abs(x - c) / unit, edge, span)
            return -k * np.log1p(1 / k) - np.log(distance)

        known = fixed.get("peak", data.least)
        least, greatest = np.minimum(data.least, known), np.maximum(data.greatest, known)
        margin = (greatest - least) / np.sqrt(data.total + 4)
        low, high = fixed.get("low", least - margin), fixed.get("high", greatest + margin)
        peak = data.mean() + (2 * data.mean() - low - high) / cls.peak_weight
        # With the peak beyond the data, an end would creep up to it in many short steps.
        peak, inset = np.clip(peak, least, greatest), (high - low) / 64
        start = {"low": low, "peak": np.clip(peak, low + inset, high - inset), "high": high}
        return Estimate(start, corner_ceiling=corner_ceiling)
