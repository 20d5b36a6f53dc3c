from math import nan

from variate.core.constraints import real
from variate.core.dataset import Sample
from variate.core.declaration import Bounds, Parameter
from variate.core.estimate import Edge, Estimate, Fixed, Solution
from variate.families.bases.continuous import Continuous
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import log, log1p, side, square


class Uniform(Continuous):
    """Every value between two ends alike.

    The density is 1 / (high - low) on [low, high].

    >>> Uniform(-2, 2).cdf([-3, 1, 3])
    array([0.  , 0.75, 1.  ])
    """

    low = Parameter(real, "the least value", example=0)
    high = Parameter(real, "the greatest value", example=2, above="low")
    bounds = Bounds("low", "high")
    tails_per_layer = 4

    def _mean(self) -> Array:
        return 0.5 * (self.low + self.high)

    _median = _mean

    def _variance(self) -> Array:
        return square(self.high - self.low) / 12

    def _skewness(self) -> Array:
        return 0.0

    def _excess_kurtosis(self) -> Array:
        return -1.2

    def _mode(self) -> Array:
        return nan

    def _entropy(self) -> Array:
        return log(self.high - self.low)

    def _log_prob(self, x: Array) -> Array:
        return -self._entropy()

    def _prob(self, x: Array) -> Array:
        return 1 / (self.high - self.low)

    def _cdf(self, x: Array) -> Array:
        return _progress(x, self.low, self.high)

    def _sf(self, x: Array) -> Array:
        return _progress(x, self.high, self.low)

    def _log_cdf(self, x: Array) -> Array:
        return _log_progress(x, self.low, self.high)

    def _log_sf(self, x: Array) -> Array:
        return _log_progress(x, self.high, self.low)

    def _icdf(self, p: Array) -> Array:
        return self.low + p * (self.high - self.low)

    def _isf(self, q: Array) -> Array:
        return self.high - q * (self.high - self.low)

    def _layer(self, start: Array, stop: Array) -> Array:
        return 0.5 * (stop - start) * (self._sf(start) + self._sf(stop))

    def _shortfall(self, level: Array) -> Array:
        return self._isf(0.5 * (1 - level))

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        return Solution(low=Edge(data.least), high=Edge(data.greatest))


@primitive(
    lambda share, x, start, end: 1 / (end - start),
    lambda share, x, start, end: (x - end) / square(end - start),
    lambda share, x, start, end: share / (start - end),
)
def _progress(x: Array, start: Array, end: Array) -> Array:
    """The share of the way from `start` to `end` that lies behind `x`."""
    return (x - start) / (end - start)


@primitive(
    lambda y, x, start, end: side(end - start) / abs(x - start),
    lambda y, x, start, end: abs((x - end) / (x - start)) / (start - end),
    lambda y, x, start, end: 1 / (start - end),
)
def _log_progress(x: Array, start: Array, end: Array) -> Array:
    return -log1p(abs((end - x) / (x - start)))
