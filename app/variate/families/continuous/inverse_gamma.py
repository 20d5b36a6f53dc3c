from collections.abc import Sequence
from math import inf, nan
from typing import Self

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.families.bases.continuous import Continuous
from variate.families.bases.tail_areas import Centred
from variate.families.continuous.gamma import GammaFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.elementary import log, sqrt, square
from variate.numerics.special.gamma import digamma
from variate.numerics.special.gamma_draws import GAMMA_UNIFORMS, gamma_draw
from variate.numerics.special.gamma_kernel import log_gamma_kernel
from variate.numerics.special.gamma_quantile import gamma_icdf, gamma_isf
from variate.numerics.special.incomplete_gamma import (
    gamma_cdf,
    gamma_log_cdf,
    gamma_log_sf,
    gamma_sf,
)


class InverseGamma(Family):
    """The reciprocal of a gamma variable: the conjugate prior of a normal variance.

    With a for the concentration, the density is rate^a·x^(-a-1)·exp(-rate/x) / Γ(a) on [0, ∞).

    >>> prior = InverseGamma(concentration=3, rate=2)
    >>> print(prior.mean, prior.mode, prior.cdf(1).round(4))
    1.0 0.5 0.6767
    """

    concentration: Parameter = Parameter(positive, "the tail index: smaller is heavier", example=5)
    rate: Parameter = Parameter(positive, "the rate of the reciprocal, and so the scale", example=2)
    scipy = Equivalent("invgamma", a="concentration", loc="0", scale="rate")
    in_torch = True


@InverseGamma.implemented_by
class InverseGammaFormulas(Continuous, Centred):
    concentration: Array
    rate: Array
    bounds = Bounds(lower=0)
    uniforms_per_draw = GAMMA_UNIFORMS
    costs = GammaFormulas.costs

    def mean(self) -> Array:
        return where(self.concentration > 1, self.rate / (self.concentration - 1), inf)

    def variance(self) -> Array:
        a = self.concentration
        return where(a > 2, square(self.rate / (a - 1)) / (a - 2), inf)

    def skewness(self) -> Array:
        a = self.concentration
        return where(a > 3, 4 * sqrt(a - 2) / (a - 3), nan)

    def excess_kurtosis(self) -> Array:
        a = self.concentration
        return where(a > 4, (30 * a - 66) / ((a - 3) * (a - 4)), nan)

    def mode(self) -> Array:
        return self.rate / (self.concentration + 1)

    def entropy(self) -> Array:
        a = self.concentration
        return GammaFormulas(concentration=a, rate=1 / self.rate).entropy() - 2 * digamma(a)

    def log_prob(self, x: Array) -> Array:
        return log_gamma_kernel(self.concentration, self.rate / x) - log(x)

    def cdf(self, x: Array) -> Array:
        return gamma_sf(self.concentration, self.rate / x)

    def sf(self, x: Array) -> Array:
        return gamma_cdf(self.concentration, self.rate / x)

    def log_cdf(self, x: Array) -> Array:
        return gamma_log_sf(self.concentration, self.rate / x)

    def log_sf(self, x: Array) -> Array:
        return gamma_log_cdf(self.concentration, self.rate / x)

    def icdf(self, p: Array) -> Array:
        return self.rate * gamma_isf(self.concentration, p).reciprocal()

    def isf(self, q: Array) -> Array:
        return self.rate * gamma_icdf(self.concentration, q).reciprocal()

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return self.rate * gamma_draw(self.concentration, uniforms).reciprocal()

    def centred_partial_mean(self, x: Array) -> Array:
        return square(x) * self.prob(x) / (self.concentration - 1)

    def divergence(self, q: Self) -> Array:
        return GammaFormulas(**self.block).divergence(GammaFormulas(**q.block))

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        return GammaFormulas.estimate(data.mapped(lambda x: 1 / x), fixed)
