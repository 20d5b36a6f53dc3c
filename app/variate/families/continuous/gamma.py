from collections.abc import Sequence
from math import inf
from typing import Self

import numpy as np
from scipy import special

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, Matrix
from variate.core.support import Bounds
from variate.core.univariate import Method, PairFormula, SpecialCases, Univariate
from variate.families.bases.continuous import Continuous
from variate.families.bases.tail_areas import Centred
from variate.families.continuous.exponential import ExponentialFormulas
from variate.families.continuous.normal import NormalFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array, all_of
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, primitive
from variate.numerics.arithmetic.elementary import (
    exp,
    kinked_abs,
    log,
    log1p,
    log_ratio,
    sqrt,
    square,
)
from variate.numerics.special.bregman import deviance_of_logs, shape_divergence
from variate.numerics.special.gamma import digamma_less_log, log_gamma_1p
from variate.numerics.special.gamma_draws import GAMMA_UNIFORMS, gamma_draw
from variate.numerics.special.gamma_kernel import (
    MODERATE_SHAPE,
    deviance,
    log_gamma_kernel,
    log_less_digamma,
)
from variate.numerics.special.gamma_quantile import gamma_icdf, gamma_isf
from variate.numerics.special.incomplete_gamma import (
    gamma_cdf,
    gamma_log_cdf,
    gamma_log_sf,
    gamma_sf,
)
from variate.numerics.special.normal import LOG_SQRT_2PI
from variate.numerics.special.stirling import stirling_derivative, stirling_remainder

_TINY_SHAPE = 1e-3
# Below this gap between log mean and mean log, the estimated shape is right to rounding.
_EXACT_GAP = 1e-7


class Gamma(Family):
    """The waiting time until a number of events, and its extension to any positive number.

    With a for the concentration, the density is rate^a·x^(a-1)·exp(-rate·x) / Γ(a) on [0, ∞).

    >>> waiting = Gamma(concentration=3, rate=2)
    >>> print(waiting.mean, waiting.icdf(0.99).round(4), waiting.log_sf(1000).round(2))
    1.5 4.203 -1985.49
    """

    concentration: Parameter = Parameter(positive, "the shape: the number of events", example=3)
    rate: Parameter = Parameter(positive, "the reciprocal of the scale", example=2)
    scipy = Equivalent("gamma", a="concentration", loc="0", scale="1/rate")
    in_torch = True


@Gamma.implemented_by
class GammaFormulas(Continuous, Centred):
    concentration: Array
    rate: Array
    bounds = Bounds(lower=0)
    uniforms_per_draw = GAMMA_UNIFORMS
    costs = (
        dict.fromkeys(["log_prob", "prob", "sample"], 50)
        | dict.fromkeys(["cdf", "sf", "log_cdf", "log_sf", "entropy"], 150)
        | dict.fromkeys(["icdf", "isf", "median"], 500)
    )

    def mean(self) -> Array:
        return self.concentration / self.rate

    def variance(self) -> Array:
        return self.concentration / square(self.rate)

    def skewness(self) -> Array:
        return 2 / sqrt(self.concentration)

    def excess_kurtosis(self) -> Array:
        return 6 / self.concentration

    def mode(self) -> Array:
        excess = self.concentration - 1
        return (excess + kinked_abs(excess)) / (2 * self.rate)

    def entropy(self) -> Array:
        # The normal's entropy minus a remainder. The textbook's terms cancel at a large shape.
        of_normal = log(sqrt(self.concentration) / self.rate) + (LOG_SQRT_2PI + 0.5)
        return of_normal - self.negentropy()

    def negentropy(self) -> Array:
        """How far the entropy falls short of that of a normal distribution of the same variance."""
        a = self.concentration
        return 0.5 / a - (stirling_remainder(a) + (1 - a) * stirling_derivative(a))

    def log_prob(self, x: Array) -> Array:
        return _log_density(self.concentration, self.rate, x)

    def cdf(self, x: Array) -> Array:
        return gamma_cdf(self.concentration, self.rate * x)

    def sf(self, x: Array) -> Array:
        return gamma_sf(self.concentration, self.rate * x)

    def log_cdf(self, x: Array) -> Array:
        return gamma_log_cdf(self.concentration, self.rate * x)

    def log_sf(self, x: Array) -> Array:
        return gamma_log_sf(self.concentration, self.rate * x)

    def icdf(self, p: Array) -> Array:
        return gamma_icdf(self.concentration, p).value() / self.rate

    def isf(self, q: Array) -> Array:
        return gamma_isf(self.concentration, q).value() / self.rate

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return gamma_draw(self.concentration, uniforms).value() / self.rate

    def centred_partial_mean(self, x: Array) -> Array:
        return exp(log_gamma_kernel(self.concentration, self.rate * x)) / self.rate

    def divergence(self, q: Self) -> Array:
        a, b = self.concentration, q.concentration
        rates = log_ratio(q.rate, self.rate)
        means = deviance_of_logs(
            log(b), log(a) + rates, log_ratio(primal(a), primal(b)) + primal(rates)
        )
        return means + shape_divergence(a, b, primal(b - a))

    def divergence_to(self, q: Univariate) -> Method | None:
        return Method(_divergence_to_normal) if isinstance(q, NormalFormulas) else None

    def cross_entropy_from(self, p: Univariate) -> PairFormula | None:
        return _cross_entropy if p.provides("mean_log_gap") else None

    def log_mean_decay(self, loc: Array, scale: Array) -> Array:
        return loc / scale - self.concentration * log1p(1 / (self.rate * scale))

    @classmethod
    def special_cases(cls) -> SpecialCases:
        return {
            ExponentialFormulas: lambda d: GammaFormulas(concentration=np.float64(1), rate=d.rate)
        }

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        def careful_gap(x: Array, mean: Array, is_close: Array) -> Array:
            return where(is_close, deviance(mean, x) / mean, log(mean) - log(x))

        def equations(a: Array, rate: Array) -> tuple[list[Array], Matrix]:
            excess = patch(log(a) - special.psi(a), a > 100, lambda a: -digamma_less_log(a), a)
            ratio = rate * mean / a
            score = [a * (log(ratio) + (excess - gap)), a * (1 - ratio)]
            return score, [[a * a * special.zeta(2, a), -a], [-a, a]]

        mean = data.mean()
        if "concentration" in fixed:
            shape = fixed["concentration"]
            return Estimate({"concentration": shape, "rate": shape / mean}, is_exact=True)
        gap = -data.mean(lambda x, mean: log(x / mean), mean)
        # That cancels if the values are close, and x / mean underflows if they are far apart.
        if not all_of(is_plain := (gap > 1e-3) & (gap < np.inf)):
            gap = where(is_plain, gap, data.mean(careful_gap, mean, gap < 1))
        # This inverts log a - ψ(a) = gap to within 2% (Minka, 2002), and exactly near a gap of 0.
        shape = (3 - gap + sqrt(square(gap - 3) + 24 * gap)) / (12 * gap)
        is_exact = (gap < _EXACT_GAP) & ("rate" not in fixed)
        return Estimate({"concentration": shape, "rate": shape / mean}, is_exact, equations)


@primitive(
    lambda y, a, rate, x: log_less_digamma(rate * x, a),
    # At a large shape this nearly cancels the first derivative, so both must round rate·x alike.
    lambda y, a, rate, x: (a - rate * x) / rate,
    lambda y, a, rate, x: (a - 1) / x - rate,
)
def _log_density(a: Array, rate: Array, x: Array) -> Array:
    def by_ratio(a: Array, rate: Array, x: Array) -> Array:
        # The formula of `log_gamma_kernel`, with log x folded in to save a logarithm.
        ratio = rate * x / a
        at_mean = log(rate / sqrt(a)) - LOG_SQRT_2PI - stirling_remainder(a)
        return (a - 1) * log(ratio) - a * (ratio - 1) + at_mean

    def by_kernel(a: Array, rate: Array, x: Array) -> Array:
        return log_gamma_kernel(a, rate * x) - log(x)

    def for_tiny_shape(a: Array, rate: Array, x: Array) -> Array:
        return log(a / x) + (a * log(rate * x) - rate * x - log_gamma_1p(a))

    density = branch(a < MODERATE_SHAPE, by_ratio, by_kernel, a, rate, x)
    # At these shapes the general forms would subtract equal terms.
    density = patch(density, a < _TINY_SHAPE, for_tiny_shape, a, rate, x)
    return patch(density, a == 1, lambda rate, x: log(rate) - rate * x, rate, x)


def _divergence_to_normal(p: GammaFormulas, q: NormalFormulas) -> Array:
    """The divergence, split at the normal distribution that has p's mean and variance."""
    return NormalFormulas(loc=p.mean(), scale=p.stddev()).divergence(q) + p.negentropy()


def _cross_entropy(p: Univariate, q: GammaFormulas) -> Array:
    mean = p.mean()
    return where(mean < inf, -q.log_prob(mean) - (q.concentration - 1) * p.mean_log_gap(), inf)
