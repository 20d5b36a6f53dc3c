from collections.abc import Mapping, Sequence
from functools import partial
from math import nan
from typing import ClassVar, Self

import numpy as np

from variate.core.constraints import non_negative, positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, Matrix
from variate.core.support import Bounds
from variate.families.bases.derived.common import LogTail, costing
from variate.families.bases.derived.continuous import DerivedContinuous
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.elementary import log, sqrt, square
from variate.numerics.arithmetic.fused import LEAST_BLOCK, fused
from variate.numerics.special.marcum import noncentral_quantile_guess, noncentral_tail
from variate.numerics.special.noncentral_gamma import noncentral_log_density, noncentral_score
from variate.numerics.special.normal import normal_quantile
from variate.numerics.special.resultant import cosine_moments
from variate.numerics.special.rice_moments import (
    rice_excess_kurtosis,
    rice_skewness,
    rice_variance_deficit,
)

_SHAPE = np.float64(1)

# Outside this range of distance / scale, the likelihood equations lose digits, and a fit is left to
# the search.
_PLAIN_RATIOS = 0.2, 1e3


class Rice(Family):
    """The length of a vector of two independent normal variables, whose mean need not be 0.

    The density is x·exp(-(x² + distance²) / (2·scale²))·I₀(x·distance / scale²) / scale².

    >>> print(Rice(3, 1.5).mean.round(6), Rice(140, 1).median.round(5))
    3.408575 140.00357
    """

    distance: Parameter = Parameter(
        non_negative, "the length of the vector's mean", example=3, unit="scale"
    )
    scale: Parameter = Parameter(positive, "the standard deviation of each entry", example=1)
    scipy = Equivalent("rice", b="distance/scale", loc="0", scale="scale")


@Rice.implemented_by
class RiceFormulas(DerivedContinuous):
    distance: Array
    scale: Array
    bounds = Bounds(lower=0)
    uniforms_per_draw = 2
    costs: ClassVar[Mapping[str, int]] = {
        "log_prob": 60,
        "score": 130,
        "direct_tail": 250,
        "draw": 30,
    }

    def mean(self) -> Array:
        deficit = rice_variance_deficit(self._energy(self.distance))
        return sqrt(square(self.distance) + square(self.scale) * (1 + deficit))

    def variance(self) -> Array:
        return square(self.scale) * (1 - rice_variance_deficit(self._energy(self.distance)))

    def skewness(self) -> Array:
        return rice_skewness(self._energy(self.distance))

    def excess_kurtosis(self) -> Array:
        return rice_excess_kurtosis(self._energy(self.distance))

    def _energy(self, x: Array) -> Array:
        """Half the square in units of the scale, which has a noncentral gamma distribution."""
        return 0.5 * square(x / self.scale)

    def rough_bulk(self) -> tuple[Array, Array]:
        return sqrt(square(self.distance) + square(self.scale)), self.scale

    def log_prob(self, x: Array) -> Array:
        log_density = noncentral_log_density(_SHAPE, self._energy(self.distance), self._energy(x))
        return log_density + log(x / square(self.scale))

    def score(self, x: Array) -> Array:
        score = noncentral_score(_SHAPE, self._energy(self.distance), self._energy(x))
        return 1 / x + score * x / square(self.scale)

    def direct_tail(self, x: Array) -> LogTail:
        return LogTail(*noncentral_tail(_SHAPE, self._energy(self.distance), self._energy(x)))

    # Searches count in scales, so that roots and their derivatives stay in the range of doubles.

    @costing(log_cdf=6, log_prob=6)
    def icdf(self, p: Array) -> Array:
        return self.scale * DerivedContinuous.icdf(self._standard(), p)

    @costing(icdf=1)
    def isf(self, q: Array) -> Array:
        return self.scale * DerivedContinuous.isf(self._standard(), q)

    @costing(score=30)
    def mode(self) -> Array:
        return self.scale * DerivedContinuous.mode(self._standard())

    def _standard(self) -> Self:
        return type(self)(distance=self.distance / self.scale, scale=np.float64(1))

    def quantile_guess(self, level: Array, upper: Mask) -> Array:
        energy = noncentral_quantile_guess(_SHAPE, self._energy(self.distance), level, upper)
        return self.scale * sqrt(2 * energy)

    def draw(self, uniforms: Sequence[Array]) -> Array:
        along = self.distance / self.scale + normal_quantile(uniforms[0])
        return self.scale * sqrt(square(along) + square(normal_quantile(uniforms[1])))

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """From the second and fourth moments. The likelihood is level at distance 0."""
        unit = data.deviation(0 * data.greatest)
        spread = data.mean(lambda x, unit: square(square(x / unit) - 1), unit)
        signal = sqrt(np.maximum(1 - spread, 0.05))
        noise = 0.5 * np.minimum(spread, 1.0) / (1 + signal)
        start = {"distance": unit * sqrt(signal), "scale": unit * sqrt(noise)}
        if data.size < LEAST_BLOCK:
            # So few terms are not compiled, and the search is quicker.
            return Estimate(start)
        # A tight cluster and a few large values make a second peak, which the search looks for.
        return Estimate(start, equations=partial(_equations, data), others=list)


def _equations(data: Dataset, distance: Array, scale: Array) -> tuple[list[Array], Matrix]:
    ratio = distance / scale
    ratio = where((ratio > _PLAIN_RATIOS[0]) & (ratio < _PLAIN_RATIOS[1]), ratio, nan)
    gap, squared, shortfall, variance = data.mean(_fit_terms, distance, scale)
    pull, bend = ratio * gap, variance - shortfall
    cross = 2 * (pull + bend)
    return [pull - shortfall, squared + 2 * shortfall - 2], [
        [square(ratio) - pull - bend, cross],
        [cross, 2 * squared - 4 * bend],
    ]


@fused
def _fit_terms(x: Array, distance: Array, scale: Array) -> tuple[Array, ...]:
    """The terms whose means make up the likelihood equations."""
    gap, product = (x - distance) / scale, (x / scale) * (distance / scale)
    _, shortfall, variance = cosine_moments(product)
    return gap, square(gap), product * shortfall, square(product) * variance
