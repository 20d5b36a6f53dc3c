from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import nan
from typing import ClassVar, Self

import numpy as np

from variate.core.constraints import non_negative, unit_interval_below_1
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.families.bases.chance import logits_parameter, probs_parameter
from variate.families.bases.counts import LARGE_VARIANCE, Recurrence
from variate.families.bases.successes import Successes
from variate.families.bases.tail_areas import Centred
from variate.families.discrete.poisson import PoissonFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, tangents
from variate.numerics.arithmetic.elementary import exp, expm1, log, sqrt, square
from variate.numerics.arithmetic.stable import log1prel, softplus
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.quadrature import integrate
from variate.numerics.special.beta import share
from variate.numerics.special.gamma_draws import GAMMA_UNIFORMS, gamma_draw
from variate.numerics.special.gamma_quantile import gamma_icdf, gamma_isf

# A total count so small that the masses above 0 are proportional to it. Dividing by it gives their
# derivatives at a total count of 0.
_TINY_COUNT = 2.0**-200
# Below this total count, a gamma quantile is a better estimate than the Cornish-Fisher expansion.
_MIN_EXPANSION_COUNT = 32


class NegativeBinomial(Family):
    """The number of successes before a given number of failures, which need not be whole.

    The mass is Γ(k + r) / (k!·Γ(r))·p^k·(1 - p)^r at k = 0, 1, 2, …, where r is `total_count`.

    >>> claims = NegativeBinomial(total_count=3, probs=0.25)
    >>> print(claims.mean, claims.prob(0), claims.icdf(0.99))
    1.0 0.421875 5.0
    """

    total_count: Parameter = Parameter(
        non_negative,
        "the number of failures that ends the trials",
        example=5,
        if_unbounded="These counts vary no more than a Poisson's: fit poisson",
    )
    probs: Parameter = probs_parameter(
        unit_interval_below_1, "the chance of a success", example=0.4
    )
    logits: Parameter = logits_parameter(example=-0.4)
    scipy = Equivalent("nbinom", n="total_count", p="1-probs")
    in_torch = True


@NegativeBinomial.implemented_by
class NegativeBinomialFormulas(Successes, Centred):
    total_count: Array
    bounds = Bounds(lower=0)
    costs: ClassVar[Mapping[str, int]] = dict(Successes.costs, entropy=150_000)
    uniforms_per_draw = 1 + GAMMA_UNIFORMS

    def is_degenerate(self) -> Mask:
        return (self.total_count == 0) | self.is_trial_certain()

    def first_order_mass(self, k: Array, tail: bool) -> Array:
        def everywhere(at: Self, k: Array) -> Array:
            nearly_degenerate = at.bind(
                {**at.detached().block, "total_count": np.float64(_TINY_COUNT)}
            )
            return (
                at.total_count
                * (nearly_degenerate.sf(k) if tail else nearly_degenerate.prob(k))
                / _TINY_COUNT
            )

        return patch(
            super().first_order_mass(k, tail), ~self.is_trial_certain(), everywhere, self, k
        )

    def mean(self) -> Array:
        return self.total_count * self._odds()

    def variance(self) -> Array:
        return self.mean() / self.q

    def regular_stddev(self) -> Array:
        return self.sqrt_of_variance(
            self.variance(), lambda at: log(at.total_count) + at.log_p - 2 * at.log_q
        )

    def skewness(self) -> Array:
        # Written as a limit plus a remainder, because otherwise the derivative cancels as p nears
        # 1.
        skewness = sqrt((4 + square(self.q) / self.p) / self.total_count)
        return where(self.is_degenerate(), nan, skewness)

    def mode(self) -> Array:
        return np.maximum(np.ceil(narrow(primal((self.total_count - 1) * self._odds()))) - 1, 0.0)

    def regular_entropy(self) -> Array:
        def skewed(at: Self) -> Array:
            return branch(at.p > 0.8, type(at)._integrated_entropy, type(at).summed_entropy, at)

        return branch(self.total_count < LARGE_VARIANCE, skewed, Successes.regular_entropy, self)

    def _integrated_entropy(self) -> Array:
        """The entropy by quadrature, for distributions too long to sum.

        Malmstén's integral for log Γ turns E[log Γ] into an integral of the probability generating
        function.
        """

        def integrand(log_t: Array, r: Array, log_odds: Array) -> Array:
            # Below exp(-45), t matters only through its product with the odds, which uses `log_t`.
            t = exp(np.maximum(log_t, -45.0))
            gap = expm1(-t)
            return expm1(-r * softplus(log_odds + log_t + log(-gap / t))) * (
                expm1(-r * t) / gap - 1
            )

        r, transition = self.total_count, -narrow(primal(self.log_odds))
        ends = transition - 45, transition, 0.0, narrow(log(45 + 45 / primal(r)))
        pieces = (integrate(integrand, *piece, r, self.log_odds) for piece in pairwise(ends))
        return sum(pieces) + r * (log1prel(exp(-self.log_odds)) - self.log_q)

    def log_prob(self, k: Array) -> Array:
        r, some = self.total_count, np.maximum(k, 1.0)
        result = self.log_binomial(some, primal(r), whole=False) + log(share(primal(r), some))
        if tangents(r):
            point = self.detached().beta_point(some, r)
            result = result + point.with_kernel_derivatives(0.0)
        return patch(result, k == 0, lambda at: at.total_count * at.log_q, self)

    def is_cheap_to_sum(self) -> Mask:
        return (self.variance() < 8 * square(self.third_over_second_moment())) & (self.mean() < 100)

    def quantile_by_expansion(self, level: Array, upper: bool) -> tuple[Array, Array]:
        def by_gamma(at: Self, level: Array, upper: bool) -> tuple[Array, Array]:
            r = at.total_count
            x = (gamma_isf if upper else gamma_icdf)(r, level).value() / -at.log_p - (r + 1) / 2
            return x, 1 + 2.0**-45 * abs(x)

        skewed = self.total_count < _MIN_EXPANSION_COUNT
        x, margin = branch(skewed, by_gamma, Successes.quantile_by_expansion, self, level, upper)
        return x, margin

    def sample(self, uniforms: Sequence[Array]) -> Array:
        """Inversion where few masses must be summed, and otherwise a gamma mixture of Poissons."""

        def mixed(at: Self, uniforms: Sequence[Array]) -> Array:
            factor, exponent = gamma_draw(at.total_count, uniforms[1:])
            rate = narrow(factor * exp(exponent + at.log_odds))
            return patch(rate, rate < np.inf, _poisson_draw, rate, uniforms[0])

        long = (self.mean() > 30) | (self.variance() > 500)
        return branch(long, mixed, Successes.sample, self, uniforms)

    def recurrence(self) -> Recurrence:
        return Recurrence(self.total_count * self.log_q, self.total_count * self.p, self.p)

    def _odds(self) -> Array:
        return self.p / self.q if self.logits is None else exp(self.logits)

    def third_over_second_moment(self) -> Array:
        return 1 + 2 * self._odds()

    def inverse_trials(self) -> Array:
        return -1 / self.total_count

    def last_failure(self, k: Array) -> Array:
        return self.total_count

    def trial_count(self, k: Array) -> Array:
        r = primal(self.total_count)
        return where(r == np.floor(r), r + k, nan)

    def centred_partial_mean(self, k: Array) -> Array:
        return (self.total_count + k) * self._odds() * self.at_point("prob", k)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        mean = data.mean()
        if "total_count" in fixed:
            return Estimate({"probs": mean / (mean + fixed["total_count"])}, is_exact=True)
        odds = np.fmax(square(data.deviation(mean)) / mean - 1, 0.1)
        # Counts that are all 0 are certain if either parameter is 0. The fit makes both so.
        probs = where(mean > 0, odds / (1 + odds), 0.0)
        return Estimate({"total_count": mean / odds, "probs": probs}, is_exact=mean == 0)


def _poisson_draw(rate: Array, uniform: Array) -> Array:
    return PoissonFormulas(rate=rate).sample([uniform])
