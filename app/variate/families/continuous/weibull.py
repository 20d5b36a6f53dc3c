from typing import Self

import numpy as np

from variate.algorithms.risk.areas import tail
from variate.core.constraints import positive
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.support import Bounds
from variate.core.univariate import SpecialCases
from variate.families.bases.standardised import LogLocationScale
from variate.families.bases.tail_areas import SizeBiased
from variate.families.continuous.exponential import ExponentialFormulas
from variate.families.continuous.gamma import GammaFormulas
from variate.families.continuous.generalized_extreme_value import GeneralizedExtremeValueFormulas
from variate.families.continuous.gumbel import GUMBEL, GUMBEL_SCORE, gumbel_divergence
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p, log_ratio
from variate.numerics.special.gamma import log_gamma_1p


class Weibull(Family):
    """A lifetime whose hazard is a power of age.

    The upper tail is exp(-(x / scale)^concentration) on [0, ∞).

    >>> print(Weibull(2, 3).log_sf(20).round(9), Weibull(2, 1).prob(0))
    -1000.0 0.5
    """

    scale: Parameter = Parameter(positive, "where the upper tail is 1/e", example=1)
    concentration: Parameter = Parameter(
        positive, "the shape: above 1 the hazard rises, below 1 it falls", example=1.5
    )
    scipy = Equivalent("weibull_min", c="concentration", loc="0", scale="scale")
    in_torch = True


@Weibull.implemented_by
class WeibullFormulas(LogLocationScale, SizeBiased):
    bounds = Bounds(lower=0)
    law, standard_score = GUMBEL.negated(), GUMBEL_SCORE.negated()
    costs = GeneralizedExtremeValueFormulas.costs

    def mean(self) -> Array:
        return self.scale * exp(log_gamma_1p(1 / self.concentration))

    def variance(self) -> Array:
        return self._negated().variance()

    def skewness(self) -> Array:
        return -self._negated().skewness()

    def excess_kurtosis(self) -> Array:
        return self._negated().excess_kurtosis()

    def mode(self) -> Array:
        return self.mode_for(damping=1)

    def entropy(self) -> Array:
        k = self.concentration
        return log(self.scale / k) + np.euler_gamma * (1 - 1 / k) + 1

    def log_prob_change(self, x: Array, step: Array) -> Array:
        k, growth = self.concentration, log1p(step / x)
        return (k - 1) * growth - exp(self.standardise(x)) * expm1(k * growth)

    def log_damping(self, z: Array) -> Array:
        return -exp(z)

    def _negated(self) -> GeneralizedExtremeValueFormulas:
        """The distribution of scale - X."""
        k = self.concentration
        return GeneralizedExtremeValueFormulas(loc=0.0, scale=self.scale / k, concentration=-1 / k)

    def size_biased_tail(self, x: Array, upper: bool) -> Array:
        of_hazard = GammaFormulas(concentration=1 + 1 / self.concentration, rate=1.0)
        return tail(of_hazard, exp(self.standardise(x)), upper)

    def divergence(self, q: Self) -> Array:
        shift = q.concentration * log_ratio(self.scale, q.scale)
        return gumbel_divergence(q.concentration, self.concentration, shift)

    def mean_log_gap(self) -> Array:
        return -np.euler_gamma / self.concentration - log_gamma_1p(1 / self.concentration)

    @classmethod
    def special_cases(cls) -> SpecialCases:
        return {ExponentialFormulas: lambda d: cls(scale=1 / d.rate, concentration=np.float64(1))}
