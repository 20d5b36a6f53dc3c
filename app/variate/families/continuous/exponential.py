from typing import Self

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.core.univariate import PairFormula, Univariate
from variate.families.bases.continuous import log_linear_cross_entropy
from variate.families.bases.exponential_tails import decay_area
from variate.families.bases.standardised import Standardised, StandardLaw
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1mexp, log1p, square
from variate.numerics.special.bregman import itakura_saito

EXPONENTIAL = StandardLaw(
    log_prob=lambda z: -z,
    cdf=lambda z: -expm1(-z),
    sf=lambda z: exp(-z),
    log_cdf=lambda z: log1mexp(-z),
    log_sf=lambda z: -z,
    icdf=lambda p: -log1p(-p),
    isf=lambda q: -log(q),
    draw=lambda u: -log(1 - u),
)


class Exponential(Family):
    """The wait for an event that comes at a constant rate.

    The density is rate·exp(-rate·x) on [0, ∞).

    >>> print(Exponential(4).mean, Exponential(4).log_sf(1000))
    0.25 -4000.0
    """

    rate: Parameter = Parameter(positive, "events per unit: the reciprocal of the mean", example=2)
    scipy = Equivalent("expon", loc="0", scale="1/rate")
    in_torch = True


@Exponential.implemented_by
class ExponentialFormulas(Standardised):
    rate: Array
    bounds = Bounds(lower=0)
    law = EXPONENTIAL
    layer_cost_in_tails = 4

    def mean(self) -> Array:
        return 1 / self.rate

    stddev = mean

    def variance(self) -> Array:
        return square(1 / self.rate)

    def skewness(self) -> Array:
        return 2.0

    def excess_kurtosis(self) -> Array:
        return 6.0

    def mode(self) -> Array:
        return 0.0

    def entropy(self) -> Array:
        return 1 - log(self.rate)

    def log_prob(self, x: Array) -> Array:
        return log(self.rate) - self.rate * x

    def prob(self, x: Array) -> Array:
        return self.rate * self.sf(x)

    def log_prob_change(self, x: Array, step: Array) -> Array:
        return -self.rate * step

    def standardise(self, x: Array) -> Array:
        return self.rate * x

    def restore(self, z: Array) -> Array:
        return z / self.rate

    def layer(self, start: Array, stop: Array) -> Array:
        return self.sf(start) * decay_area(self.rate, stop - start)

    def shortfall(self, level: Array) -> Array:
        return (1 - log1p(-level)) / self.rate

    def divergence(self, q: Self) -> Array:
        return itakura_saito(q.rate, self.rate)

    def cross_entropy_from(self, p: Univariate) -> PairFormula | None:
        return log_linear_cross_entropy

    def log_mean_decay(self, loc: Array, scale: Array) -> Array:
        return loc / scale - log1p(1 / (self.rate * scale))

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        return Estimate({"rate": 1 / data.mean()}, is_exact=True, has_one_peak=True)

    def fisher_information(self) -> list[list[Array]]:
        return [[1]]
