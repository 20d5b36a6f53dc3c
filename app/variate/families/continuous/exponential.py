from variate.core.constraints import positive
from variate.core.dataset import Sample
from variate.core.declaration import Bounds, Parameter
from variate.core.estimate import Estimate, Fixed, Solution
from variate.families.bases.exponential_tails import decay_area
from variate.families.bases.standardised import Law, Standardised
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1mexp, log1p, square

EXPONENTIAL = Law(
    log_prob=lambda z: -z,
    cdf=lambda z: -expm1(-z),
    sf=lambda z: exp(-z),
    log_cdf=lambda z: log1mexp(-z),
    log_sf=lambda z: -z,
    icdf=lambda p: -log1p(-p),
    isf=lambda q: -log(q),
    draw=lambda u: -log(1 - u),
)


class Exponential(Standardised):
    """The wait for an event that comes at a constant rate.

    The density is rate·exp(-rate·x) on [0, ∞).

    >>> print(Exponential(4).mean, Exponential(4).log_sf(1000))
    0.25 -4000.0
    """

    rate = Parameter(positive, "events per unit: the reciprocal of the mean", example=2)
    bounds = Bounds(lower=0)
    law = EXPONENTIAL
    tails_per_layer = 4

    def _mean(self) -> Array:
        return 1 / self.rate

    _stddev = _mean

    def _variance(self) -> Array:
        return square(1 / self.rate)

    def _skewness(self) -> Array:
        return 2.0

    def _excess_kurtosis(self) -> Array:
        return 6.0

    def _mode(self) -> Array:
        return 0.0

    def _entropy(self) -> Array:
        return 1 - log(self.rate)

    def _log_prob(self, x: Array) -> Array:
        return log(self.rate) - self.rate * x

    def _prob(self, x: Array) -> Array:
        return self.rate * self._sf(x)

    def _standardise(self, x: Array) -> Array:
        return self.rate * x

    def _restore(self, z: Array) -> Array:
        return z / self.rate

    def _layer(self, start: Array, stop: Array) -> Array:
        return self._sf(start) * decay_area(self.rate, stop - start)

    def _shortfall(self, level: Array) -> Array:
        return (1 - log1p(-level)) / self.rate

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        return Solution(rate=1 / data.mean())
