from collections.abc import Sequence
from math import comb, inf, prod

import numpy as np

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.estimate import Estimate, Fixed, positive_or
from variate.families.bases.continuous import OnUnitInterval
from variate.families.bases.power_moments import PowerMoments
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primal, primitive
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1mexp, log1p, sqrt, square
from variate.numerics.arithmetic.stable import exprel, polynomial
from variate.numerics.solvers.quadrature import integrate
from variate.numerics.special.gamma import digamma_less_log, log_gamma_1p
from variate.numerics.special.gamma_differences import digamma_difference, log_gamma_difference
from variate.numerics.special.gamma_forward import second_difference_drop

# With log(E[X²] / E[X]²) below this, central moments made from raw ones would cancel.
_NARROW = 0.5
# Beyond this point the integrands of the moments are below 1e-22.
_INTEGRATION_LIMIT = 60.0
# A number below exp(-40) is less than half an ulp of 1.
_LOG_NEGLIGIBLE = -40


class Kumaraswamy(Family):
    """Shapes like the beta's on the unit interval, with a CDF and quantiles in closed form.

    With a and b for the concentrations, the CDF is 1 - (1 - x^a)^b on [0, 1].

    >>> print(Kumaraswamy(2, 3).cdf(0.5), Kumaraswamy(2, 3).mean.round(4))
    0.578125 0.4571
    """

    concentration1: Parameter = Parameter(positive, "the power of the lower tail, a", example=2)
    concentration0: Parameter = Parameter(positive, "the power of the upper tail, b", example=5)
    in_torch = True


@Kumaraswamy.implemented_by
class KumaraswamyFormulas(PowerMoments, OnUnitInterval):
    concentration1: Array
    concentration0: Array
    costs = dict.fromkeys(["mean", "entropy"], 300) | dict.fromkeys(["variance", "stddev"], 600)
    costs |= dict.fromkeys(["skewness", "excess_kurtosis"], 200_000)

    def mean(self) -> Array:
        return exp(_log_power_mean(self.exponent(), self.concentration0))

    def variance(self) -> Array:
        return square(self.stddev())

    def stddev(self) -> Array:
        log_second = _log_power_mean(2 * self.exponent(), self.concentration0)
        return exp(log_second / 2) * sqrt(-expm1(-self.log_moment(2)))

    def skewness(self) -> Array:
        return self.skewness_from_cumulants()

    def excess_kurtosis(self) -> Array:
        return self.kurtosis_from_cumulants()

    def mode(self) -> Array:
        a, b = self.concentration1, self.concentration0
        peak = exp(log1p((b - 1) * (1 + 1 / (a - 1))) / -a)
        # Where the mode leaves an end, we give the mean of the one-sided derivatives.
        from_zero = where(a == 1, (a - 1) / (2 * (b - 1)), 0.0)
        from_one = where(b == 1, 1 - (b - 1) / (2 * (a - 1)), 1.0)
        return where(b > 1, where(a > 1, peak, from_zero), where(a < 1, 0.0, from_one))

    def entropy(self) -> Array:
        a, b = self.concentration1, self.concentration0
        harmonic = digamma_difference(1.0, b)
        # For a large b the harmonic number nearly equals log b, so cancel the two analytically.
        large = 1 + np.euler_gamma + digamma_less_log(b) - harmonic / a
        return where(b > 10, large, (b - 1) / b + (1 - 1 / a) * harmonic - log(b)) - log(a)

    def log_prob(self, x: Array) -> Array:
        a, b, log_x = self.concentration1, self.concentration0, log(x)

        def with_a_apart(a: Array, b: Array, log_x: Array) -> Array:
            return log(a * b) + (b - 1) * log1mexp(a * log_x)

        def with_a_cancelled(a: Array, b: Array, log_x: Array) -> Array:
            return log(-b / log_x) - log(exprel(a * log_x)) + b * log1mexp(a * log_x)

        # For a small b the derivatives in a of log a and -log(1 - x^a) cancel almost entirely.
        return (a - 1) * log_x + branch(b > 1e-3, with_a_apart, with_a_cancelled, a, b, log_x)

    def cdf(self, x: Array) -> Array:
        return -expm1(self.log_sf(x))

    def sf(self, x: Array) -> Array:
        return exp(self.log_sf(x))

    def log_cdf(self, x: Array) -> Array:
        log_power, b = self.concentration1 * log(x), self.concentration0
        leading = log_power + log(b)
        return branch(
            (log_power < _LOG_NEGLIGIBLE) & (leading < _LOG_NEGLIGIBLE),
            lambda leading, *_: leading,
            lambda _, log_power, b: log1mexp(b * log1mexp(log_power)),
            leading,
            log_power,
            b,
        )

    def log_sf(self, x: Array) -> Array:
        return self.concentration0 * log1mexp(self.concentration1 * log(x))

    def icdf(self, p: Array) -> Array:
        return self._at_log_sf(log1p(-p))

    def isf(self, q: Array) -> Array:
        return self._at_log_sf(log(q))

    def sample(self, uniforms: Sequence[Array]) -> Array:
        # 1 - u is exact for our uniforms, so the faster log can replace log1p.
        return self.isf(1 - uniforms[0])

    def _at_log_sf(self, log_sf: Array) -> Array:
        return exp(log1mexp(log_sf / self.concentration0) / self.concentration1)

    # X is V^h, for h = 1/a and V of the beta distribution with shapes 1 and b. With
    # z = 1 - exp(-h·s) and w = (1 - exp(-b·s)) / (s·(exp(s) - 1)), log E[X^k] is the integral of
    # ((1 - z)^k - 1)·w over s > 0. Its differences in k are integrals with nothing to cancel.

    def exponent(self) -> Array:
        return 1 / self.concentration1

    def is_narrow(self) -> Mask:
        return self.detached().log_moment(2) < _NARROW

    def forward_difference(self, order: int) -> Array:
        return (-1) ** order * self._integral(order, [1])

    def log_moment(self, order: int) -> Array:
        if order == 2:
            return second_difference_drop(self.exponent(), self.concentration0)
        factor = [(-1) ** k * comb(order, k) for k in range(2, order + 1)]
        return square(self.exponent()) * self._integral(2, factor)

    def _integral(self, order: int, factor: Sequence[int]) -> Array:
        """The integral of (z / h)^order·w times the polynomial in z with coefficients `factor`."""

        def integrand(s: Array, h: Array, b: Array) -> Array:
            ramp = exprel(-h * s)
            term = -expm1(-b * s) * square(ramp) / exprel(s) * polynomial(h * s * ramp, factor)
            return prod([s * ramp] * (order - 2), start=term)

        h, b = self.exponent(), self.concentration0
        # The integrand varies on the scales 1, 1/h and 1/b. The last stops mattering for a huge b.
        scale = 1 / np.sqrt(1 + primal(h) + np.minimum(primal(b), 1e30))
        return integrate(integrand, 0.0, _INTEGRATION_LIMIT, h, b, scale=scale)

    def log_prob_below_one(self, gap: Array) -> Array:
        a, b, log_x = self.concentration1, self.concentration0, log1p(-gap)
        return where(gap > 0, log(a * b) + (a - 1) * log_x + (b - 1) * log1mexp(a * log_x), -inf)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        # The lowest values are nearly a power a of a uniform variable.
        guess = 1 / positive_or(log(data.near(0.25) / data.near(0.08)), 1.0)
        a = fixed.get("concentration1", guess)
        b = -1 / data.mean(lambda x, a: log1mexp(a * log(x)), a)
        parameters = {"concentration1": a, "concentration0": b}
        return Estimate(parameters, is_exact="concentration1" in fixed)


@primitive(
    lambda y, h, b: -digamma_difference(1 + h, b), lambda y, h, b: -digamma_difference(1 + b, h)
)
def _log_power_mean(h: Array, b: Array) -> Array:
    """log E[V^h], which is log(Γ(1 + h)·Γ(1 + b) / Γ(1 + h + b))."""
    small, large = np.minimum(h, b), np.maximum(h, b)
    return log_gamma_1p(small) - log_gamma_difference(1 + large, small)
