from math import inf, nan
from typing import Self

from variate.core.constraints import real
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.core.univariate import PairFormula, Univariate
from variate.families.bases.continuous import Continuous, log_linear_cross_entropy
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primal, primitive
from variate.numerics.arithmetic.elementary import log, log1p, side, square
from variate.numerics.arithmetic.stable import exprel, polynomial
from variate.numerics.special.gamma_kernel import deviance

# Below this width, relative to its centre, the mean of log X is summed as a Taylor series.
_NARROW = 0.1
_LOG_GAP_SERIES = [0.0, *(-1 / (2 * n * (2 * n + 1)) for n in range(1, 9))]


class Uniform(Family):
    """Every value between two ends alike.

    The density is 1 / (high - low) on [low, high].

    >>> Uniform(-2, 2).cdf([-3, 1, 3])
    array([0.  , 0.75, 1.  ])
    """

    low: Parameter = Parameter(real, "the least value", example=0)
    high: Parameter = Parameter(real, "the greatest value", example=2, above="low")
    scipy = Equivalent("uniform", loc="low", scale="high-low")
    in_torch = True


@Uniform.implemented_by
class UniformFormulas(Continuous):
    low: Array
    high: Array
    bounds = Bounds("low", "high")
    layer_cost_in_tails = 4

    def mean(self) -> Array:
        return 0.5 * (self.low + self.high)

    median = mean

    def variance(self) -> Array:
        return square(self.high - self.low) / 12

    def skewness(self) -> Array:
        return 0.0

    def excess_kurtosis(self) -> Array:
        return -1.2

    def mode(self) -> Array:
        return nan

    def entropy(self) -> Array:
        return log(self.high - self.low)

    def log_prob(self, x: Array) -> Array:
        return -self.entropy()

    def prob(self, x: Array) -> Array:
        return 1 / (self.high - self.low)

    def cdf(self, x: Array) -> Array:
        return _progress(x, self.low, self.high)

    def sf(self, x: Array) -> Array:
        return _progress(x, self.high, self.low)

    def log_cdf(self, x: Array) -> Array:
        return _log_progress(x, self.low, self.high)

    def log_sf(self, x: Array) -> Array:
        return _log_progress(x, self.high, self.low)

    def icdf(self, p: Array) -> Array:
        return self.low + p * (self.high - self.low)

    def isf(self, q: Array) -> Array:
        return self.high - q * (self.high - self.low)

    def layer(self, start: Array, stop: Array) -> Array:
        return 0.5 * (stop - start) * (self.sf(start) + self.sf(stop))

    def shortfall(self, level: Array) -> Array:
        return self.isf(0.5 * (1 - level))

    def divergence(self, q: Self) -> Array:
        return log1p(((q.high - self.high) + (self.low - q.low)) / (self.high - self.low))

    def cross_entropy_from(self, p: Univariate) -> PairFormula | None:
        return log_linear_cross_entropy

    def mean_log_gap(self) -> Array:
        return uniform_mean_log_gap(self.low, self.high)

    def log_mean_decay(self, loc: Array, scale: Array) -> Array:
        return log(exprel((self.low - self.high) / scale)) - (self.low - loc) / scale

    def shifted_log_prob(self, anchor: Array, offset: Array) -> Array:
        inside = (offset >= primal(self.low - anchor)) & (offset <= primal(self.high - anchor))
        return where(inside, self.log_prob(offset), -inf)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        return Estimate({"low": data.least, "high": data.greatest}, is_exact=True)


@primitive(
    lambda share, x, start, end: 1 / (end - start),
    lambda share, x, start, end: (x - end) / square(end - start),
    lambda share, x, start, end: share / (start - end),
)
def _progress(x: Array, start: Array, end: Array) -> Array:
    """The fraction of the way from `start` to `end` at which `x` lies."""
    return (x - start) / (end - start)


@primitive(
    lambda y, x, start, end: side(end - start) / abs(x - start),
    lambda y, x, start, end: abs((x - end) / (x - start)) / (start - end),
    lambda y, x, start, end: 1 / (start - end),
)
def _log_progress(x: Array, start: Array, end: Array) -> Array:
    return -log1p(abs((end - x) / (x - start)))


def uniform_mean_log_gap(low: Array, high: Array) -> Array:
    """E[log X] - log E[X] for X uniform between two ends that are not negative."""

    def narrow(low: Array, high: Array) -> Array:
        return polynomial(square((high - low) / (high + low)), _LOG_GAP_SERIES)

    def broad(low: Array, high: Array) -> Array:
        mean = 0.5 * (low + high)
        return (deviance(high, mean) - deviance(low, mean)) / (high - low)

    return branch(high - low < _NARROW * (high + low), narrow, broad, low, high)
