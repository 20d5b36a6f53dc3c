from math import pi

import numpy as np

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.families.bases.continuous import Continuous
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1mexp, log1p, sqrt, square


class Rayleigh(Family):
    """The length of a vector of two independent normal variables.

    The upper tail is exp(-z²/2) on [0, ∞), where z = x / scale.

    >>> print(Rayleigh(2).mean.round(4), Rayleigh(2).log_sf(100))
    2.5066 -1250.0
    """

    scale: Parameter = Parameter(positive, "the mode", example=1)
    scipy = Equivalent("rayleigh", loc="0", scale="scale")


@Rayleigh.implemented_by
class RayleighFormulas(Continuous):
    scale: Array
    bounds = Bounds(lower=0)

    def mean(self) -> Array:
        return self.scale * (pi / 2) ** 0.5

    def variance(self) -> Array:
        return square(self.scale) * (2 - pi / 2)

    def skewness(self) -> Array:
        return 2 * pi**0.5 * (pi - 3) / (4 - pi) ** 1.5

    def excess_kurtosis(self) -> Array:
        return -(6 * pi**2 - 24 * pi + 16) / (4 - pi) ** 2

    def mode(self) -> Array:
        return self.scale

    def entropy(self) -> Array:
        return log(self.scale * 0.5**0.5) + (1 + np.euler_gamma / 2)

    def log_prob(self, x: Array) -> Array:
        return log(x / square(self.scale)) + self.log_sf(x)

    def prob(self, x: Array) -> Array:
        return x / square(self.scale) * self.sf(x)

    def cdf(self, x: Array) -> Array:
        return -expm1(self.log_sf(x))

    def sf(self, x: Array) -> Array:
        return exp(self.log_sf(x))

    def log_cdf(self, x: Array) -> Array:
        return log1mexp(self.log_sf(x))

    def log_sf(self, x: Array) -> Array:
        return -0.5 * square(x / self.scale)

    def icdf(self, p: Array) -> Array:
        return self.scale * sqrt(-2 * log1p(-p))

    def isf(self, q: Array) -> Array:
        # Not -2 * log(q): at q = 1 that is -0.0, which would flip the infinite derivative.
        return self.scale * sqrt(0 - 2 * log(q))

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        return Estimate({"scale": data.deviation(0 * data.least) * 0.5**0.5}, is_exact=True)

    def fisher_information(self) -> list[list[Array]]:
        return [[4]]
