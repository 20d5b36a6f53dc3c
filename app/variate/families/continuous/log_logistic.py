from math import inf, nan

from scipy import special

from variate.core.constraints import positive
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.support import Bounds
from variate.families.bases.power_moments import PowerMoments, difference_series
from variate.families.bases.standardised import LogLocationScale
from variate.families.bases.tail_areas import SizeBiased
from variate.families.continuous.logistic import LOGISTIC, LOGISTIC_SCORE
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.elementary import exp, log, square
from variate.numerics.arithmetic.stable import log_sigmoid, polynomial, sigmoid, softplus
from variate.numerics.special.beta import BetaPoint
from variate.numerics.special.gamma import log_gamma, log_gamma_1p
from variate.numerics.special.incomplete_beta import beta_cdf, beta_sf

# Above this concentration the central moments cancel, and come from forward differences.
_NARROW_FROM = 8


class LogLogistic(Family):
    """A variable whose logarithm is logistic: a power law at both ends.

    The CDF is 1 / (1 + (scale / x)^concentration) on [0, ∞).

    >>> print(LogLogistic(1, 2).cdf(2), LogLogistic(1, 2).mean.round(4))
    0.8 1.5708
    """

    scale: Parameter = Parameter(positive, "the median", example=1)
    concentration: Parameter = Parameter(positive, "the tail index: smaller is heavier", example=5)
    scipy = Equivalent("fisk", c="concentration", loc="0", scale="scale")


@LogLogistic.implemented_by
class LogLogisticFormulas(LogLocationScale, PowerMoments, SizeBiased):
    bounds = Bounds(lower=0)
    law, standard_score = LOGISTIC, LOGISTIC_SCORE

    def mean(self) -> Array:
        def narrow(self: LogLogisticFormulas) -> Array:
            return self.forward_difference(1) / self.concentration

        log_mean = branch(self.is_narrow(), narrow, lambda self: self._cumulant(1), self)
        return where(self.concentration > 1, self.scale * exp(log_mean), inf)

    def variance(self) -> Array:
        k = self.concentration
        return where(k > 2, square(self.mean() / k) * self.relative_variance(), inf)

    def skewness(self) -> Array:
        return where(self.concentration > 3, self.skewness_from_cumulants(), nan)

    def excess_kurtosis(self) -> Array:
        return where(self.concentration > 4, self.kurtosis_from_cumulants(), nan)

    def mode(self) -> Array:
        return self.mode_for(damping=2)

    def median(self) -> Array:
        return self.scale

    def entropy(self) -> Array:
        return log(self.scale / self.concentration) + 2

    def log_damping(self, z: Array) -> Array:
        return -2 * softplus(z)

    def exponent(self) -> Array:
        return 1 / self.concentration

    def is_narrow(self) -> Mask:
        return self.concentration > _NARROW_FROM

    def forward_difference(self, order: int) -> Array:
        return polynomial(self.exponent(), difference_series(_taylor, order))

    def log_moment(self, order: int) -> Array:
        return self._cumulant(order) - order * self._cumulant(1)

    def _cumulant(self, order: int) -> Array:
        """log E[(X / scale)^order]."""
        k = self.concentration
        return log_gamma_1p(order / k) + log_gamma((k - order) / k)

    def size_biased_tail(self, x: Array, upper: bool) -> Array:
        # With an infinite mean the result is not used, but the shapes must still be valid.
        k, z = where(self.concentration > 1, self.concentration, 2.0), self.standardise(x)
        shares = sigmoid(z), sigmoid(-z), log_sigmoid(z), log_sigmoid(-z)
        return (beta_sf if upper else beta_cdf)(BetaPoint.at(1 + 1 / k, (k - 1) / k, *shares))


def _taylor(power: int) -> float:
    return 0.0 if power % 2 else 2 * float(special.zeta(power)) / power
