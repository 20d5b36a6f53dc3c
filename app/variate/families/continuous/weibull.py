import numpy as np

from variate.algorithms.risk.areas import tail
from variate.core.constraints import positive
from variate.core.dataset import Sample
from variate.core.declaration import Bounds, Parameter
from variate.core.estimate import Estimate, Fixed, Solution
from variate.families.bases.standardised import LogLocationScale
from variate.families.bases.tail_areas import SizeBiased
from variate.families.continuous.gamma import Gamma
from variate.families.continuous.generalized_extreme_value import GeneralizedExtremeValue
from variate.families.continuous.gumbel import GUMBEL, gumbel_fit
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.elementary import exp, log, log_ratio
from variate.numerics.special.gamma import log_gamma_1p


class Weibull(LogLocationScale, SizeBiased):
    """A lifetime whose hazard is a power of age.

    The upper tail is exp(-(x / scale)^concentration) on [0, ∞).

    >>> print(Weibull(2, 3).log_sf(20).round(9), Weibull(2, 1).prob(0))
    -1000.0 0.5
    """

    scale = Parameter(positive, "where the upper tail is 1/e", example=1)
    concentration = Parameter(
        positive, "the shape: above 1 the hazard rises, below 1 it falls", example=1.5
    )
    bounds = Bounds(lower=0)
    law = GUMBEL.negated()
    costs = GeneralizedExtremeValue.costs

    def _mean(self) -> Array:
        return self.scale * exp(log_gamma_1p(1 / self.concentration))

    def _variance(self) -> Array:
        return self._negated()._variance()

    def _skewness(self) -> Array:
        return -self._negated()._skewness()

    def _excess_kurtosis(self) -> Array:
        return self._negated()._excess_kurtosis()

    def _mode(self) -> Array:
        return self._mode_for(bend=1)

    def _entropy(self) -> Array:
        k = self.concentration
        return log(self.scale / k) + np.euler_gamma * (1 - 1 / k) + 1

    def _log_damping(self, z: Array) -> Array:
        return -exp(z)

    def _negated(self) -> GeneralizedExtremeValue:
        """The distribution of scale - X."""
        k = self.concentration
        return GeneralizedExtremeValue._on(loc=0.0, scale=self.scale / k, concentration=-1 / k)

    def _biased_tail(self, x: Array, upper: bool) -> Array:
        of_hazard = Gamma._on(concentration=1 + 1 / self.concentration, rate=1.0)
        return tail(of_hazard, exp(self._standardise(x)), upper)

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        unit = data.greatest
        if fixed or (solved := gumbel_fit(data.mapped(lambda x: log_ratio(unit, x)))) is None:
            return super()._fit(data, fixed)
        return Solution(scale=unit * exp(-solved[0]), concentration=1 / solved[1])
