import math
from collections.abc import Callable
from math import inf, nan, pi

import numpy as np
from scipy import special

from variate.algorithms.risk.areas import tail
from variate.core.boundaries import OUTSIDE
from variate.core.constraints import positive, real
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.support import Bounds
from variate.core.univariate import SpecialCases
from variate.families.bases.generalized import Generalized
from variate.families.bases.power_moments import PowerMoments, difference_series
from variate.families.bases.tail_areas import TailAreas
from variate.families.continuous.gamma import GammaFormulas
from variate.families.continuous.gumbel import GUMBEL, GumbelFormulas, tilted_log_prob
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask, any_of
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p, square
from variate.numerics.arithmetic.stable import log1prel, polynomial
from variate.numerics.special.gamma import log_gamma
from variate.numerics.special.stirling import stirling_remainder

# K(ξ) = log Γ(1 - ξ) is singular at each positive integer. This many singular terms are handled in
# closed form, so that the Taylor series of the rest converges quickly.
_POLES = 3
_STIRLING_FROM = 10
# For |ξ| below this, the derivative in ξ of the closed-form tail area cancels.
_MIN_CLOSED_FORM_SHAPE = 2.0**-5


class GeneralizedExtremeValue(Family):
    """The greatest of many values.

    With ξ the concentration and z = (x - loc) / scale, the CDF is exp(-(1 + ξ·z)^(-1/ξ)). At
    ξ = 0 it is Gumbel's. SciPy's `genextreme` has the opposite sign of ξ.

    >>> GeneralizedExtremeValue(0, 1, [-1e-9, 0, 1e-9]).skewness.round(8)
    array([1.13954709, 1.1395471 , 1.13954711])
    """

    loc: Parameter = Parameter(real, "where the CDF is 1/e", example=0, unit="scale")
    scale: Parameter = Parameter(positive, "the spread", example=1)
    concentration: Parameter = Parameter(
        real,
        "the shape ξ: positive for a heavy tail, negative for a bounded one",
        example=0.2,
        fit_floor=-1,
    )
    scipy = Equivalent("genextreme", c="-concentration", loc="loc", scale="scale")


@GeneralizedExtremeValue.implemented_by
class GeneralizedExtremeValueFormulas(Generalized, PowerMoments, TailAreas):
    bounds = Bounds(text="all x with scale + concentration·(x - loc) ≥ 0")
    law = GUMBEL

    def mean(self) -> Array:
        def narrow(self: GeneralizedExtremeValueFormulas) -> Array:
            return self.expm1_difference(1)[1]

        def wide(self: GeneralizedExtremeValueFormulas) -> Array:
            return expm1(log_gamma(self.moment_margin(1))) / self.concentration

        mean = self.loc + self.scale * branch(self.is_narrow(), narrow, wide, self)
        return where(self.concentration < 1, mean, inf)

    def variance(self) -> Array:
        unit = self.scale * exp(log_gamma(self.moment_margin(1)))
        return where(self.moment_margin(2) > 0, square(unit) * self.relative_variance(), inf)

    def skewness(self) -> Array:
        return where(self.moment_margin(3) > 0, self.skewness_from_cumulants(), nan)

    def excess_kurtosis(self) -> Array:
        return where(self.moment_margin(4) > 0, self.kurtosis_from_cumulants(), nan)

    def mode(self) -> Array:
        xi = self.concentration
        # The mode reaches the endpoint at ξ = -1. We give the mean of the one-sided derivatives.
        kink = where(xi == -1, 0.5 * self.scale * (1 + xi), 0.0)
        return where(xi > -1, self.restore(-log1p(xi)), self.endpoint() - kink)

    def entropy(self) -> Array:
        return log(self.scale) + np.euler_gamma * (self.concentration + 1) + 1

    def at_point(self, operation: str, x: Array) -> Array:
        result = super().at_point(operation, x)
        if not any_of(self.is_near_end(x)):
            return result
        # At a lower endpoint the density and all its derivatives tend to 0. For a large ξ that
        # happens within the last ulp, where a numerical limit cannot see it, so it is set here.
        at_lower_end = (self.concentration > 0) & (self.local_scale(x) == 0)
        below, _ = OUTSIDE[operation]
        if below == -inf:
            return with_value(result, where(at_lower_end, below, primal(result)))
        return where(at_lower_end, below, result)

    tilted_log_prob = staticmethod(tilted_log_prob)

    def exponent(self) -> Array:
        return self.concentration

    def is_narrow(self) -> Mask:
        return (self.concentration > -0.5) & (self.concentration < 0.125)

    def forward_difference(self, order: int) -> Array:
        xi = self.concentration
        total = polynomial(xi, difference_series(_taylor_past_the_poles, order))
        for pole in range(1, _POLES + 1):
            excess = _EXCESS[order](pole, xi)
            total = total - excess * log1prel(excess * math.prod([xi] * order))
        return total

    def log_moment(self, order: int) -> Array:
        def direct(self: GeneralizedExtremeValueFormulas) -> Array:
            return log_gamma(self.moment_margin(order)) - order * log_gamma(self.moment_margin(1))

        def by_stirling(self: GeneralizedExtremeValueFormulas) -> Array:
            a = -self.concentration
            leading = (order * a + 0.5) * math.log(order) - (order - 1) / 2 * log(2 * pi * a)
            return leading + stirling_remainder(order * a) - order * stirling_remainder(a)

        return branch(self.concentration > -_STIRLING_FROM, direct, by_stirling, self)

    def tail_area_terms(self, x: Array, upper: bool) -> tuple[Array, Array]:
        # exp(-h) is exponential and X is linear in a power of it, so the area is an incomplete
        # gamma function.
        xi = self.concentration
        usable = (abs(primal(xi)) > _MIN_CLOSED_FORM_SHAPE) & (xi < 1)
        gamma_shape = where(usable, 1 - xi, 1.0)
        share = tail(
            GammaFormulas(concentration=gamma_shape, rate=1.0), exp(-self.standardise(x)), not upper
        )
        factor = where(usable, (1 if upper else -1) / xi, nan)
        moment = self.scale * exp(log_gamma(gamma_shape)) * share
        return factor * moment, -factor * self.local_scale(x) * tail(self, x, upper)

    @classmethod
    def special_cases(cls) -> SpecialCases:
        return {GumbelFormulas: lambda d: cls(**d.block, concentration=np.float64(0))}


def _taylor_past_the_poles(power: int) -> float:
    first = _POLES + 1
    return float(-special.psi(first) if power == 1 else special.zeta(power, first) / power)


# The forward difference of log(n - j·ξ) over j, of order r, is log(1 + excess·ξ^r).
_EXCESS: dict[int, Callable[[int, Array], Array]] = {
    1: lambda n, xi: -1 / n,
    2: lambda n, xi: -1 / square(n - xi),
    3: lambda n, xi: (3 * xi / n - 2) / (n - 2 * xi) / square(n - 2 * xi),
    4: lambda n, xi: (
        -(2 * square(square(n - 2 * xi)) + square(2 * square(n - 2 * xi) - square(xi)))
        / square(square((n - xi) * (n - 3 * xi)))
    ),
}
