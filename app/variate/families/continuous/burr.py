from math import inf, nan

import numpy as np

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.families.bases.power_moments import ExactDifferences
from variate.families.bases.standardised import Standardised
from variate.families.continuous.exponential import EXPONENTIAL
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p, log_ratio, side, square
from variate.numerics.arithmetic.stable import softplus
from variate.numerics.special.gamma import digamma, digamma_less_log, log_gamma_1p
from variate.numerics.special.gamma_differences import log_gamma_difference
from variate.numerics.special.gamma_forward import log_gamma_forward
from variate.numerics.special.gamma_quantile import POWER_LAW


class Burr(Family):
    """Burr's type XII, or Singh and Maddala's: a power law at 0, and another in the tail.

    The upper tail is (1 + (x / scale)^concentration)^-alpha on [0, ∞).

    >>> print(Burr(1, 2, 3).sf(1).round(9), Burr(1, 2, 1).variance)
    0.125 inf
    """

    scale: Parameter = Parameter(positive, "where one power law gives way to the other", example=1)
    concentration: Parameter = Parameter(positive, "the power of x in the CDF near 0", example=4)
    alpha: Parameter = Parameter(
        positive,
        "the tail index over the concentration: smaller is heavier",
        example=2.5,
        if_unbounded="The tail of these data is no heavier than a Weibull one: fit weibull",
        if_vanishing="These data begin as abruptly as Pareto ones: fit pareto",
    )
    scipy = Equivalent("burr12", c="concentration", d="alpha", loc="0", scale="scale")


@Burr.implemented_by
class BurrFormulas(Standardised, ExactDifferences):
    scale: Array
    concentration: Array
    alpha: Array
    bounds = Bounds(lower=0)
    law = EXPONENTIAL
    costs = dict.fromkeys(
        ["variance", "stddev", "skewness", "excess_kurtosis"], 500
    ) | dict.fromkeys(["mean", "entropy"], 100)

    def mean(self) -> Array:
        b = 1 / self.concentration
        log_mean = log_gamma_1p(b) + log_gamma_difference(self.alpha, -b)
        return where(self._has_moment(1), self.scale * exp(log_mean), inf)

    def variance(self) -> Array:
        return where(
            self._has_moment(2),
            square(self.mean() / self.concentration) * self.relative_variance(),
            inf,
        )

    def skewness(self) -> Array:
        return where(self._has_moment(3), self.skewness_from_cumulants(), nan)

    def excess_kurtosis(self) -> Array:
        return where(self._has_moment(4), self.kurtosis_from_cumulants(), nan)

    def _has_moment(self, order: int) -> Mask:
        return self.alpha > order / self.concentration

    def exponent(self) -> Array:
        return 1 / self.concentration

    def forward_difference(self, order: int) -> Array:
        b, start = 1 / self.concentration, self.alpha - order / self.concentration
        return log_gamma_forward(order, 1.0, b) + (-1) ** order * log_gamma_forward(order, start, b)

    def mode(self) -> Array:
        c = self.concentration
        odds = (c - 1) / (self.alpha * c + 1)
        # The mode has a kink at c = 1, where we give the mean of the one-sided derivatives.
        return self.scale * where(c > 1, exp(log(odds) / c), where(c == 1, 0.5 * odds, 0.0))

    def entropy(self) -> Array:
        c, alpha = self.concentration, self.alpha
        of_alpha = log1p(1 / alpha) + digamma_less_log(alpha + 1) + (1 + np.euler_gamma)
        return log(self.scale / c) + of_alpha - (np.euler_gamma + digamma(alpha)) / c

    def log_prob(self, x: Array) -> Array:
        c, alpha, distance = self.concentration, self.alpha, log_ratio(x, self.scale)
        # The power law that holds on this side of the scale, and the bend between the two.
        sign = side(distance)
        power = where(sign > 0, -(alpha * c + 1), c - 1)
        bend = log1p(exp(-c * (sign * distance)))
        return log(alpha * c / self.scale) + power * distance - (alpha + 1) * bend

    def log_cdf(self, x: Array) -> Array:
        z = self.concentration * log_ratio(x, self.scale)
        # Here the CDF is alpha·exp(z), which may be too small even for the extended range.
        leading = log(self.alpha) + z
        is_power_law = (z < POWER_LAW) & (leading < POWER_LAW)
        return branch(
            is_power_law,
            lambda *known: known[-1],
            lambda at, x, _: Standardised.log_cdf(at, x),
            self,
            x,
            leading,
        )

    def standardise(self, x: Array) -> Array:
        return self.alpha * softplus(self.concentration * log_ratio(x, self.scale))

    def restore(self, z: Array) -> Array:
        t = z / self.alpha
        return self.scale * exp((t + log(0 - expm1(-t))) / self.concentration)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        def at(scale: Array, c: Array) -> dict[str, Array]:
            hazard = data.mean(lambda x, scale, c: softplus(c * log(x / scale)), scale, c)
            return {"scale": scale, "concentration": c, "alpha": 1 / hazard}

        # The log-logistic distribution with these quartiles.
        median = data.near(0.5)
        scale = fixed.get("scale", median)
        c = fixed.get("concentration", 2.2 / log1p(data.spread() / data.near(0.25)))
        return Estimate(
            at(scale, c),
            is_exact="scale" in fixed and "concentration" in fixed,
            others=lambda: [at(data.near(0.1), 4 * c), at(median * exp(4 / c), 0.7 * c)],
        )
