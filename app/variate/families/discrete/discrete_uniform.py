from collections.abc import Sequence
from math import inf, nan
from typing import Self

import numpy as np

from variate.core.constraints import integer
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.families.bases.discrete import Discrete
from variate.families.bases.tail_areas import Centred
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.elementary import log, log1p, square


class DiscreteUniform(Family):
    """Every integer between two ends alike, with both ends included.

    The mass is 1 / (high - low + 1) at k = low, …, high.

    >>> die = DiscreteUniform(1, 6)
    >>> print(die.mean, die.cdf(3), die.icdf(0.9))
    3.5 0.5 6.0
    """

    low: Parameter = Parameter(integer, "the least value", example=1)
    high: Parameter = Parameter(integer, "the greatest value", example=12, at_least="low")
    scipy = Equivalent("randint", low="low", high="high+1")


@DiscreteUniform.implemented_by
class DiscreteUniformFormulas(Discrete, Centred):
    low: Array
    high: Array
    bounds = Bounds("low", "high")

    @property
    def count(self) -> Array:
        return (self.high - self.low) + 1

    def is_degenerate(self) -> Mask:
        return self.low == self.high

    def mean(self) -> Array:
        return 0.5 * (self.low + self.high)

    def variance(self) -> Array:
        return (self.high - self.low) * (self.count + 1) / 12

    def skewness(self) -> Array:
        return where(self.is_degenerate(), nan, 0.0)

    def excess_kurtosis(self) -> Array:
        return where(self.is_degenerate(), nan, -1.2 - 2.4 / (square(self.count) - 1))

    def mode(self) -> Array:
        return self.low

    def median(self) -> Array:
        return self.low + np.floor(0.5 * (self.high - self.low))

    def regular_entropy(self) -> Array:
        return log(self.count)

    def log_prob(self, k: Array) -> Array:
        return -log(self.count)

    def prob(self, k: Array) -> Array:
        return 1 / self.count

    def cdf(self, k: Array) -> Array:
        return ((k - self.low) + 1) / self.count

    def sf(self, k: Array) -> Array:
        return (self.high - k) / self.count

    def log_cdf(self, k: Array) -> Array:
        return -log1p((self.high - k) / ((k - self.low) + 1))

    def log_sf(self, k: Array) -> Array:
        return -log1p(((k - self.low) + 1) / (self.high - k))

    def approximate_quantile(self, level: Array, upper: bool) -> tuple[Array, Array]:
        covered = level * self.count
        x = self.high - covered if upper else self.low + (covered - 1)
        return x, 2.0**-51 * (abs(x) + covered + 1)

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return np.minimum(self.low + np.floor(uniforms[0] * self.count), self.high)

    def centred_partial_mean(self, k: Array) -> Array:
        return 0.5 * (self.high - k) * self.cdf(k)

    def divergence(self, q: Self) -> Array:
        above, below = q.high - self.high, self.low - q.low
        return where((above < 0) | (below < 0), inf, log1p((above + below) / self.count))

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        return Estimate({"low": data.least, "high": data.greatest}, is_exact=True)
