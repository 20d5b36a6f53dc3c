from math import inf
from typing import Self

from variate.core.constraints import positive, real
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.univariate import PairFormula, Univariate
from variate.families.bases.standardised import LocationScale, StandardLaw
from variate.families.bases.tail_areas import Centred
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.elementary import log, square
from variate.numerics.special.bregman import itakura_saito
from variate.numerics.special.normal import (
    LOG_SQRT_2PI,
    normal_cdf,
    normal_density,
    normal_log_cdf,
    normal_log_density,
    normal_quantile,
)

NORMAL = StandardLaw.symmetric(
    normal_log_density, normal_cdf, normal_log_cdf, normal_quantile, draw=normal_quantile
)


class Normal(Family):
    """The bell curve, which sums of many small effects approach.

    The density is exp(-z²/2) / (scale·√(2π)), where z = (x - loc) / scale.

    >>> standard = Normal(0, 1)
    >>> print(standard.icdf(0.975).round(4), standard.log_sf(100).round(2))
    1.96 -5005.52
    """

    loc: Parameter = Parameter(real, "the mean", example=0, unit="scale")
    scale: Parameter = Parameter(positive, "the standard deviation", example=1)
    scipy = Equivalent("norm", loc="loc", scale="scale")
    in_torch = True


@Normal.implemented_by
class NormalFormulas(LocationScale, Centred):
    law = NORMAL

    def mean(self) -> Array:
        return self.loc

    mode = median = mean

    def variance(self) -> Array:
        return square(self.scale)

    def stddev(self) -> Array:
        return self.scale

    def skewness(self) -> Array:
        return 0.0

    excess_kurtosis = skewness

    def entropy(self) -> Array:
        return log(self.scale) + (LOG_SQRT_2PI + 0.5)

    def prob(self, x: Array) -> Array:
        return normal_density(self.standardise(x)) / self.scale

    def log_prob_change(self, x: Array, step: Array) -> Array:
        z = step / self.scale
        return -z * (self.standardise(x) + z / 2)

    def centred_partial_mean(self, x: Array) -> Array:
        return self.scale * normal_density(self.standardise(x))

    def shortfall(self, level: Array) -> Array:
        return self.restore(normal_density(normal_quantile(level)) / (1 - level))

    def divergence(self, q: Self) -> Array:
        return 0.5 * square((self.loc - q.loc) / q.scale) + scale_divergence(self.scale, q.scale)

    def cross_entropy_from(self, p: Univariate) -> PairFormula | None:
        return _cross_entropy

    def log_mean_decay(self, loc: Array, scale: Array) -> Array:
        return 0.5 * square(self.scale / scale) - (self.loc - loc) / scale

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        loc = fixed["loc"] if "loc" in fixed else data.mean()
        parameters = {"loc": loc, "scale": data.deviation(loc)}
        return Estimate(parameters, is_exact=True, has_one_peak=True)

    def fisher_information(self) -> list[list[Array]]:
        return [[1, 0], [0, 2]]


def scale_divergence(p: Array, q: Array) -> Array:
    """The divergence between two normal distributions with one mean and these scales."""
    return 0.5 * square((p - q) / q) + itakura_saito(p, q)


def _cross_entropy(p: Univariate, q: NormalFormulas) -> Array:
    stddev = p.stddev()
    mean_square = square((p.mean() - q.loc) / q.scale) + square(stddev / q.scale)
    return where(stddev < inf, 0.5 * mean_square + log(q.scale) + LOG_SQRT_2PI, inf)
