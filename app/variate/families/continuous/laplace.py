import math

import numpy as np

from variate.core.constraints import positive, real
from variate.core.dataset import Sample
from variate.core.declaration import Parameter
from variate.core.estimate import Estimate, Fixed, Kink, Solution
from variate.families.bases.continuous import Continuous
from variate.families.bases.exponential_tails import two_sided_layer, two_sided_shortfall
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import LOG_2, exp, kinked_abs, log, log1p, side, square


class Laplace(Continuous):
    """Two exponential tails, back to back.

    The density is exp(-|x - loc| / scale) / (2·scale).

    >>> standard = Laplace(0, 1)
    >>> print(standard.mean, standard.variance, standard.entropy().round(4))
    0.0 2.0 1.6931
    >>> print(standard.log_prob(0).round(4), standard.cdf(1).round(3))
    -0.6931 0.816
    """

    loc = Parameter(real, "the centre", example=0)
    scale = Parameter(positive, "the mean distance from the centre", example=2)
    tails_per_layer = 4

    def _mean(self) -> Array:
        return self.loc

    _mode = _median = _mean

    def _variance(self) -> Array:
        return 2 * square(self.scale)

    def _stddev(self) -> Array:
        return math.sqrt(2) * self.scale

    def _skewness(self) -> Array:
        return 0.0

    def _excess_kurtosis(self) -> Array:
        return 3.0

    def _entropy(self) -> Array:
        return 1 + log(2 * self.scale)

    def _log_prob(self, x: Array) -> Array:
        return self._log_decay(x) - log(2 * self.scale)

    def _prob(self, x: Array) -> Array:
        return exp(self._log_decay(x)) * (0.5 / self.scale)

    def _cdf(self, x: Array) -> Array:
        return _standard_cdf((x - self.loc) / self.scale)

    def _sf(self, x: Array) -> Array:
        return _standard_cdf((self.loc - x) / self.scale)

    def _log_cdf(self, x: Array) -> Array:
        return _standard_log_cdf((x - self.loc) / self.scale)

    def _log_sf(self, x: Array) -> Array:
        return _standard_log_cdf((self.loc - x) / self.scale)

    def _icdf(self, p: Array) -> Array:
        return self.loc + self.scale * _standard_icdf(p)

    def _isf(self, q: Array) -> Array:
        return self.loc - self.scale * _standard_icdf(q)

    def _log_decay(self, x: Array) -> Array:
        return kinked_abs(x - self.loc) / -self.scale

    def _layer(self, start: Array, stop: Array) -> Array:
        return two_sided_layer(self, start, stop, self.scale, self.scale)

    def _shortfall(self, level: Array) -> Array:
        return self.loc + self.scale * two_sided_shortfall(_standard_icdf(level), level, 1.0, 1.0)

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        loc = fixed["loc"] if "loc" in fixed else data.quantile(0.5)
        return Solution(loc=Kink(loc), scale=data.mean(lambda x: abs(x - loc)))

    def _information(self) -> list[list[Array]]:
        return [[1, 0], [0, 1]]


def _standard_cdf(z: Array) -> Array:
    sign = side(z)
    half = 0.5 * sign
    return (0.5 + half) - half * exp(z * -sign)


def _standard_log_cdf(z: Array) -> Array:
    return branch(z < 0, lambda z: z - LOG_2, lambda z: log1p(-0.5 * exp(-z)), z)


@primitive(lambda z, p: 1 / np.minimum(p, 1 - p))
def _standard_icdf(p: Array) -> Array:
    return np.copysign(log(2 * np.minimum(p, 1 - p)), p - 0.5)
