from math import inf, nan

from scipy import special

from variate.core.constraints import positive
from variate.core.declaration import Bounds, Parameter
from variate.families.bases.power_moments import PowerMoments, difference_series
from variate.families.bases.standardised import LogLocationScale
from variate.families.bases.tail_areas import SizeBiased
from variate.families.continuous.logistic import LOGISTIC
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.elementary import exp, log, square
from variate.numerics.arithmetic.stable import log_sigmoid, polynomial, sigmoid, softplus
from variate.numerics.special.beta import BetaPoint
from variate.numerics.special.gamma import log_gamma, log_gamma_1p
from variate.numerics.special.incomplete_beta import beta_cdf, beta_sf

_NARROW_FROM = 8


class LogLogistic(LogLocationScale, PowerMoments, SizeBiased):
    """A variable whose logarithm is logistic: a power law at both ends.

    The CDF is 1 / (1 + (scale / x)^concentration) on [0, ∞).

    >>> print(LogLogistic(1, 2).cdf(2), LogLogistic(1, 2).mean.round(4))
    0.8 1.5708
    """

    scale = Parameter(positive, "the median", example=1)
    concentration = Parameter(positive, "the tail index: smaller is heavier", example=5)
    bounds = Bounds(lower=0)
    law = LOGISTIC

    def _mean(self) -> Array:
        def narrow(self: LogLogistic) -> Array:
            return self._difference(1) / self.concentration

        log_mean = branch(self._is_narrow(), narrow, lambda self: self._cumulant(1), self)
        return where(self.concentration > 1, self.scale * exp(log_mean), inf)

    def _variance(self) -> Array:
        k = self.concentration
        return where(k > 2, square(self._mean() / k) * self._relative_variance(), inf)

    def _skewness(self) -> Array:
        return where(self.concentration > 3, self._third_moment(), nan)

    def _excess_kurtosis(self) -> Array:
        return where(self.concentration > 4, self._fourth_moment(), nan)

    def _mode(self) -> Array:
        return self._mode_for(bend=2)

    def _median(self) -> Array:
        return self.scale

    def _entropy(self) -> Array:
        return log(self.scale / self.concentration) + 2

    def _log_damping(self, z: Array) -> Array:
        return -2 * softplus(z)

    def _power(self) -> Array:
        return 1 / self.concentration

    def _is_narrow(self) -> Mask:
        return self.concentration > _NARROW_FROM

    def _difference(self, order: int) -> Array:
        return polynomial(self._power(), difference_series(_taylor, order))

    def _log_moment(self, order: int) -> Array:
        return self._cumulant(order) - order * self._cumulant(1)

    def _cumulant(self, order: int) -> Array:
        """log E[(X / scale)^order]."""
        k = self.concentration
        return log_gamma_1p(order / k) + log_gamma((k - order) / k)

    def _biased_tail(self, x: Array, upper: bool) -> Array:
        # With an infinite mean the result is not used, but the shapes must still be valid.
        k, z = where(self.concentration > 1, self.concentration, 2.0), self._standardise(x)
        shares = sigmoid(z), sigmoid(-z), log_sigmoid(z), log_sigmoid(-z)
        return (beta_sf if upper else beta_cdf)(BetaPoint.at(1 + 1 / k, (k - 1) / k, *shares))


def _taylor(power: int) -> float:
    return 0.0 if power % 2 else 2 * float(special.zeta(power)) / power
