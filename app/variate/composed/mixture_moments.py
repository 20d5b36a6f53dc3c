"""A mixture's moments, from the cumulants of its components."""

from math import inf

import numpy as np

from variate.composed.chains import are_affine
from variate.composed.mixture_weights import Weighted
from variate.composed.moments import Expectations
from variate.composed.pieces import pieces_of
from variate.composed.statistics import stddev_power
from variate.core.support import Point
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import patch_rare, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import square
from variate.numerics.caching import lazy_property

# Below this share of the mean, a standard deviation would show the rounding of that mean.
_NARROW = 2.0**-16


class MixtureMoments(Weighted):
    @lazy_property
    def _means(self) -> list[Array]:
        return [part.mean() for part in self.parts.values()]

    @lazy_property
    def _variances(self) -> list[Array]:
        return [part.variance() for part in self.parts.values()]

    @lazy_property
    def _offsets(self) -> list[Array]:
        # A second pass takes off the rounding error of a mean that is large beside the spread.
        mean = primal(self.mean())
        rough = [each - mean for each in self._means]
        if not all(are_affine(piece.transforms) for piece in self.pieces):
            spread = self.average(
                [v + square(d) for v, d in zip(self._variances, rough, strict=True)]
            )
            is_rounded = spread < square(_NARROW * mean)
            rough = patch_rare(rough, is_rounded, MixtureMoments._means_from_centre, self)
        error = self.average(rough)
        return [each - error for each in rough]

    def _means_from_centre(self) -> list[Array]:
        """The means with the digits that they lose next to a transform's limit, less a constant."""
        anchor, offset = map(primal, Expectations.of(self.pieces).centre)
        parts = (Expectations.of(pieces_of(part)) for part in self.parts.values())
        return [part.centre.minus(Point(anchor, offset)) + part.moment(1) for part in parts]

    def mean(self) -> Array:
        return self.average(self._means)

    def variance(self) -> Array:
        terms = [v + square(d) for v, d in zip(self._variances, self._offsets, strict=True)]
        return where(np.isinf(primal(self.mean())), inf, self.average(terms))

    def skewness(self) -> Array:
        columns = zip(self._cumulants(3), self._variances, self._offsets, strict=True)
        third = self.average([k3 + d * (3 * v + square(d)) for k3, v, d in columns])
        return third / stddev_power(3, self.variance())

    def excess_kurtosis(self) -> Array:
        within, between = map(self.average, (self._variances, list(map(square, self._offsets))))
        terms = []
        columns = self._cumulants(4), self._cumulants(3), self._variances, self._offsets
        for k4, k3, v, d in zip(*columns, strict=True):
            spread = v - within
            terms.append(k4 + 4 * k3 * d + 3 * spread * (spread + 2 * d * d) + square(d * d))
        fourth = self.average(terms) - 3 * square(between)
        return fourth / stddev_power(4, self.variance())

    def _cumulants(self, order: int) -> list[Array]:
        def of(part: Univariate, mean: Array, variance: Array) -> Array:
            shape = part.skewness() if order == 3 else part.excess_kurtosis()
            cumulant = shape * stddev_power(order, variance)
            # A certain value has no shape. Its derivatives come from mass on the next integer.
            sign = where(mean > part.support().lower, -1.0, 1.0) if order == 3 else 1.0
            return where(variance == 0, sign * variance, cumulant)

        return list(map(of, self.parts.values(), self._means, self._variances))
