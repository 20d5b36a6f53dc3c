import math
from collections.abc import Sequence

import numpy as np

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.families.bases.discrete import Discrete
from variate.families.bases.tail_areas import Centred
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p, square
from variate.numerics.arithmetic.wide import narrow

# Above this scale, the tails at neighbouring integers round to the same double, so a search could
# not improve on the estimated quantile.
_HUGE_SCALE = 2.0**50


class DiscreteLaplace(Family):
    """Two geometric tails, back to back on the integers.

    The mass is tanh(1 / (2·scale))·exp(-|k| / scale).

    >>> DiscreteLaplace(scale=2).prob([-1, 0, 1]).round(4)
    array([0.1486, 0.2449, 0.1486])
    """

    scale: Parameter = Parameter(
        positive, "the distance over which the mass falls by a factor e", example=2
    )
    scipy = Equivalent("dlaplace", a="1/scale")


@DiscreteLaplace.implemented_by
class DiscreteLaplaceFormulas(Discrete, Centred):
    scale: Array

    def mean(self) -> Array:
        return 0.0

    mode = median = skewness = mean

    def variance(self) -> Array:
        return square(self.stddev())

    def stddev(self) -> Array:
        return -math.sqrt(2) * exp(-0.5 / self.scale) / expm1(-1 / self.scale)

    def excess_kurtosis(self) -> Array:
        return 3 + square(expm1(-1 / self.scale)) * exp(1 / self.scale) / 2

    def regular_entropy(self) -> Array:
        mean_distance = -2 * self._ratio() / expm1(-2 / self.scale)
        return mean_distance / self.scale - _log_peak(1 / self.scale)

    def log_prob(self, k: Array) -> Array:
        return _log_peak(1 / self.scale) - abs(k) / self.scale

    def cdf(self, k: Array) -> Array:
        return self._tail(k, k < 0)

    def sf(self, k: Array) -> Array:
        return self._tail(k, k >= 0)

    def log_cdf(self, k: Array) -> Array:
        return self._log_tail(k, k < 0)

    def log_sf(self, k: Array) -> Array:
        return self._log_tail(k, k >= 0)

    def approximate_quantile(self, level: Array, upper: bool) -> tuple[Array, Array]:
        distance = np.maximum(self._distance(level), 0.5)
        x = where(level < 0.5 if upper else level > 0.5, distance - 1, -distance)
        rounding = 2.0**-50 * self.scale * np.maximum(1.0, level / (1 - level))
        return x, where(self.scale < _HUGE_SCALE, 2.0**-48 * distance + rounding, 0.0)

    def sample(self, uniforms: Sequence[Array]) -> Array:
        (u,) = uniforms
        return np.copysign(np.floor(narrow(self._distance(u))), u - 0.5)

    def _ratio(self) -> Array:
        """The ratio of each mass to its neighbour nearer to 0."""
        return exp(-1 / self.scale)

    def _log_decay(self, k: Array) -> Array:
        """log(mass / peak) at the first integer of the smaller tail that `k` cuts off."""
        return np.maximum(k + 1, -k) / -self.scale

    def _tail(self, k: Array, is_smaller: Mask) -> Array:
        smaller = exp(self._log_decay(k)) / (1 + self._ratio())
        return ~is_smaller * 1.0 + smaller * (is_smaller * 2.0 - 1)

    def _log_tail(self, k: Array, is_smaller: Mask) -> Array:
        log_smaller = self._log_decay(k) - log1p(self._ratio())
        return branch(is_smaller, lambda x: x, lambda x: log1p(-exp(x)), log_smaller)

    def _distance(self, level: Array) -> Array:
        """The distance from 0, not yet rounded, at which the smaller tail at `level` begins."""
        return -self.scale * log(np.minimum(level, 1 - level) * (1 + self._ratio()))

    def centred_partial_mean(self, k: Array) -> Array:
        last = np.maximum(k, -k - 1)
        return self.sf(last) * (last - 1 / expm1(-1 / self.scale))

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        return Estimate({"scale": 1 / np.arcsinh(1 / data.mean(abs))}, is_exact=True)


@primitive(lambda y, rate: -2 * exp(-rate) / expm1(-2 * rate))
def _log_peak(rate: Array) -> Array:
    """log tanh(rate / 2), the logarithm of the mass at 0."""
    return -log1p(2 / expm1(rate))
