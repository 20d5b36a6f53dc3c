from collections.abc import Sequence
from typing import Self

import numpy as np

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, Straightening
from variate.core.support import Bounds
from variate.families.bases.derived.common import LogTail
from variate.families.bases.derived.continuous import DerivedContinuous
from variate.families.bases.power_moments import ExactDifferences
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.compensated import two_product
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import (
    exp,
    log,
    log_ratio,
    sqrt,
    square,
)
from variate.numerics.special.gamma import (
    digamma,
    digamma_less_log,
    log_gamma_1p,
    trigamma,
)
from variate.numerics.special.gamma_differences import log_gamma_difference
from variate.numerics.special.gamma_draws import GAMMA_UNIFORMS, gamma_draw
from variate.numerics.special.gamma_forward import log_gamma_forward
from variate.numerics.special.gamma_kernel import log_gamma_kernel
from variate.numerics.special.gamma_quantile import POWER_LAW, Scaled, gamma_icdf, gamma_isf
from variate.numerics.special.incomplete_gamma import direct_tail
from variate.numerics.special.normal import LOG_SQRT_2PI
from variate.numerics.special.stirling import stirling_remainder

# From this shape on, the terms of the plain log density cancel near its peak.
_LARGE_SHAPE = 10


class GeneralizedGamma(Family):
    """Stacy's power of a gamma variable, which includes the gamma and the Weibull distributions.

    (x / scale)^power follows the gamma distribution with this concentration and rate 1.

    >>> print(GeneralizedGamma(2, 1, 3).log_sf(20).round(9))
    -1000.0
    """

    scale: Parameter = Parameter(positive, "the unit of x", example=1)
    concentration: Parameter = Parameter(
        positive,
        "the shape of the gamma variable",
        example=1.5,
        if_unbounded="The logarithms of these data do not lean to the left: fit log_normal",
    )
    power: Parameter = Parameter(positive, "the power of x in the exponent", example=2)
    scipy = Equivalent("gengamma", a="concentration", c="power", loc="0", scale="scale")


def _straightened(scale: Array, a: Array, power: Array) -> list[Array]:
    """The mode of log x, as a value of x, and about the reciprocal of its standard deviation."""
    return [exp(log(scale) + log(a) / power), a, power * a / sqrt(1 + a)]


def _from_straightened(centre: Array, a: Array, precision: Array) -> list[Array]:
    power = precision * sqrt(1 + a) / a
    return [exp(log(centre) - log(a) / power), a, power]


@GeneralizedGamma.implemented_by
class GeneralizedGammaFormulas(DerivedContinuous, ExactDifferences):
    scale: Array
    concentration: Array
    power: Array
    bounds = Bounds(lower=0)
    straightening = Straightening(_straightened, _from_straightened)
    uniforms_per_draw = GAMMA_UNIFORMS
    costs = (
        dict.fromkeys(["log_prob", "sample"], 60)
        | dict.fromkeys(["direct_tail", "mean", "entropy"], 150)
        | dict.fromkeys(["icdf", "isf", "variance", "skewness", "excess_kurtosis"], 500)
    )

    def mean(self) -> Array:
        return self.scale * exp(log_gamma_difference(self.concentration, 1 / self.power))

    def variance(self) -> Array:
        return square(self.mean() / self.power) * self.relative_variance()

    def skewness(self) -> Array:
        return self.skewness_from_cumulants()

    def excess_kurtosis(self) -> Array:
        return self.kurtosis_from_cumulants()

    def exponent(self) -> Array:
        return 1 / self.power

    def forward_difference(self, order: int) -> Array:
        return log_gamma_forward(order, self.concentration, 1 / self.power)

    def mode(self) -> Array:
        y = self._power_near_zero() / self.power
        # The mode leaves 0 with a kink if the power is 1. We give the mean of both derivatives.
        kink = where((y == 0) & (self.power == 1), 0.5 * y, 0.0)
        return self.scale * where(y > 0, exp(log(y) / self.power), kink)

    def _power_near_zero(self) -> Array:
        """concentration·power - 1, the power of x in the density near 0, without cancellation."""
        _, error = two_product(primal(self.concentration), primal(self.power))
        return (self.concentration * self.power - 1) + error

    def entropy(self) -> Array:
        def small(self: Self, a: Array) -> Array:
            mean_log = (a * digamma(1 + a) - 1) / (a * self.power)
            return log_gamma_1p(a) + a - log(a * self.power) - self._power_near_zero() * mean_log

        def large(self: Self, a: Array) -> Array:
            # The entropy of the logarithm of the gamma variable, in terms that do not cancel.
            of_log = LOG_SQRT_2PI - 0.5 * log(a) + stirling_remainder(a) - a * digamma_less_log(a)
            return of_log + digamma(a) / self.power - log(self.power)

        a = self.concentration
        return log(self.scale) + branch(a < 1, small, large, self, a)

    def log_prob(self, x: Array) -> Array:
        def plain(self: Self, distance: Array, y: Array) -> Array:
            constant = log(self.concentration * self.power / self.scale)
            return (
                constant - log_gamma_1p(self.concentration) + self._power_near_zero() * distance - y
            )

        def near_peak(self: Self, distance: Array, y: Array) -> Array:
            return log(self.power / self.scale) + log_gamma_kernel(self.concentration, y) - distance

        a, distance = self.concentration, log_ratio(x, self.scale)
        y = exp(self.power * distance)
        cancels = (a > _LARGE_SHAPE) & (y > 0.1 * a) & (y < 10 * a)
        return branch(cancels, near_peak, plain, self, distance, y)

    def direct_tail(self, x: Array) -> LogTail:
        def by_gamma(a: Array, t: Array) -> tuple[Array, Array]:
            return tuple(direct_tail(a, exp(t)))

        def power_law(a: Array, t: Array) -> tuple[Array, Array]:
            return a * t - log_gamma_1p(a), primal(a)

        t = self.power * log_ratio(x, self.scale)
        log_tail, elasticity = branch(t < POWER_LAW, power_law, by_gamma, self.concentration, t)
        return LogTail(log_tail, elasticity < 0)

    def icdf(self, p: Array) -> Array:
        return self._from_gamma(gamma_icdf(self.concentration, p))

    def isf(self, q: Array) -> Array:
        return self._from_gamma(gamma_isf(self.concentration, q))

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return self._from_gamma(gamma_draw(self.concentration, uniforms))

    def _from_gamma(self, y: Scaled) -> Array:
        return self.scale * exp(y.log() / self.power)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """Matches the mean and the variance of log x, and roughly its skewness."""
        logs = data.mapped(log)
        mean = logs.mean()
        stddev = logs.deviation(mean)
        skewness = logs.mean(lambda x, c, unit: (z := (x - c) / unit) * square(z), mean, stddev)
        lean = np.clip(-skewness, 0.15, 1.9)
        a = fixed.get("concentration", 1 / square(lean) + 0.5 - 0.2 * lean)
        power = fixed.get("power", sqrt(trigamma(a)) / stddev)
        return Estimate(
            {"scale": exp(mean - digamma(a) / power), "concentration": a, "power": power}
        )
