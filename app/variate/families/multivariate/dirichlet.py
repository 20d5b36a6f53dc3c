from collections.abc import Sequence
from math import inf, nan
from typing import Self

import numpy as np

from variate.core.constraints import positive
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.multivariate import (
    COMMON_OPERATIONS,
    MOMENTS,
    Multivariate,
    Stream,
    within_support,
)
from variate.core.support import Bounds
from variate.families.bases.classes import all_but_last, is_about_one, is_on_simplex
from variate.families.bases.gamma_variables import (
    entropy_of_log_gamma,
    gamma_streams,
    log_gamma_remainder,
    log_gammas,
    total_log_gamma,
)
from variate.families.bases.multivariate import MultivariateFamily, common_size
from variate.families.bases.vector_estimates import dirichlet_estimate
from variate.families.continuous.beta import BetaFormulas
from variate.numerics.arithmetic.array import Array, Mask, all_of, any_of
from variate.numerics.arithmetic.elementary import expm1, log_ratio
from variate.numerics.arithmetic.fused import fused
from variate.numerics.caching import lazy_property
from variate.numerics.jit.exponentials import log_of_normal
from variate.numerics.multivariate.chances import FromWeights, share_covariance
from variate.numerics.multivariate.elementwise import elementwise, log, sqrt
from variate.numerics.multivariate.reverse import (
    Node,
    constant,
    either,
    replace,
    select,
    sum_to,
    times,
    weighted_vectors,
    with_gradient_of,
    with_pullbacks,
)
from variate.numerics.multivariate.rowwise import rowwise
from variate.numerics.multivariate.vectors import (
    entry,
    every,
    expand,
    inner,
    largest,
    one_hot,
    others,
    softmax,
    sum_less_one,
    total,
)
from variate.numerics.special.bregman import shape_divergence
from variate.numerics.special.gamma import trigamma_less_reciprocal
from variate.numerics.special.gamma_differences import digamma_difference, digamma_excess
from variate.numerics.special.gamma_kernel import deviance
from variate.runtime.tiles import Shape

# Up to this concentration, the terms of the textbook density cancel by less than three digits.
_MODERATE = 50
# The terms of a class with more than this share nearly cancel with those of the whole.
_UNBALANCED = 0.99


class Dirichlet(MultivariateFamily):
    """K proportions that sum to 1, or the unknown chances of K classes.

    The density is ∏ x^(concentration - 1) / B(concentration).

    >>> print(Dirichlet([1, 1, 2]).mean, Dirichlet([1, 1, 2]).prob([0.25, 0.25, 0.5]).round(9))
    [0.25 0.25 0.5 ] 3.0
    """

    concentration: Parameter = Parameter(
        positive, "the shape that pulls toward each class", example=[0.5, 2.0, 7.0], event_rank=1
    )
    scipy = Equivalent("dirichlet", alpha="concentration")
    in_torch = True


@Dirichlet.implemented_by
class DirichletFormulas(Multivariate):
    concentration: Array
    operations = (*COMMON_OPERATIONS, *MOMENTS, "mode", "entropy", "kl_divergence", "fit")
    estimate = staticmethod(dirichlet_estimate)
    bounds = Bounds(0, 1)
    support_text = "the simplex"
    costs = {"sample": 100, "entropy": 150, "kl_divergence": 300}  # noqa: RUF012
    temporaries = {"log_prob": 6}  # noqa: RUF012

    def event_shape(self) -> Shape:
        return (common_size(self.block, "concentration"),)

    def free_entries(self) -> Mask:
        return all_but_last(*self.event_shape())

    @lazy_property
    def shares(self) -> FromWeights:
        return FromWeights(self.concentration)

    def mean(self) -> Array:
        return self.shares.probs()

    def variance(self) -> Array:
        return self.shares.variances() / expand(total(self.concentration) + 1)

    def stddev(self) -> Array:
        return self.shares.stddevs() / expand(sqrt(total(self.concentration) + 1))

    def covariance(self) -> Array:
        of_shares = share_covariance(self.mean(), self.shares.variances())
        return of_shares / expand(total(self.concentration) + 1, 2)

    def mode(self) -> Array:
        """A class of concentration at most 1 has none of it, unless all are so."""
        a = constant(self.concentration)
        has_peak = largest(a) > 1
        excess = select(a > 1, self.concentration - 1, np.where(expand(has_peak), 0.0, 1.0))
        vertex = one_hot(self.shares.likeliest(), a.shape[-1])
        is_flat = every(a == 1) & (a.shape[-1] > 1)
        corner = np.where(expand(is_flat), nan, vertex)
        return select(expand(has_peak), FromWeights(excess).probs(), corner)

    def entropy(self) -> Array:
        a = self.concentration
        own = total(elementwise(_entropy_term, a, others(a)))
        return own - elementwise(entropy_of_log_gamma, total(a))

    def log_prob(self, x: Array) -> Array:
        powers, whole = _log_powers(constant(self.concentration), constant(x))
        # An entry that is negative, 0 or subnormal shows in the powers, which are fewer to test.
        if all_of(np.isfinite(powers) & is_about_one(whole)):
            return self._log_density(x, constant(x), powers, self._is_large)
        return within_support(self._with_zeros, x, is_on_simplex(x), 1 / x.shape[-1])

    def _with_zeros(self, point: Array) -> Array:
        a, is_zero = constant(self.concentration), constant(point) == 0
        x = replace(constant(point), is_zero, 1.0)
        powers = inner(a - 1, log(x))
        found = self._log_density(point, x, powers, self._is_large & every(~is_zero))
        found = replace(found, ~every(~is_zero | (a >= 1)), inf)
        return replace(found, ~every(~is_zero | (a <= 1)), -inf)

    def _log_density(self, point: Array, x: Array, powers: Array, is_large: Mask) -> Array:
        """At the constant `x`, which has no zeros, with the gradient going to `point`."""
        a = constant(self.concentration)

        def by_powers() -> Array:
            return powers + self._log_normaliser

        def by_deviances() -> Array:
            # Stirling's formula turns the powers into deviances. They assume that x sums to 1.
            whole = total(a)
            deviances = total(elementwise(_deviance, a, expand(whole), x))
            return whole * sum_less_one(x) - deviances - total(log(x)) + self._remainders

        def through_powers(g: Array) -> Array:
            # Summed over the points first, so that the special functions are taken only once.
            mean_logs = elementwise(_digamma_difference, a, others(a))
            weights = sum_to(expand(g), (*a.shape[:-1], 1))
            return weighted_vectors(g, log(x), a.shape) + times(weights, mean_logs)

        def to_concentration(g: Array) -> Array:
            if not any_of(is_large):
                return through_powers(g)
            slopes = elementwise(_shape_derivative, a, others(a), x)
            found = weighted_vectors(np.where(is_large, g, 0.0), slopes, a.shape)
            return found if all_of(is_large) else found + through_powers(np.where(is_large, 0.0, g))

        return with_pullbacks(
            either(is_large, by_deviances, by_powers),
            (self.concentration, to_concentration),
            (point, lambda g: times(expand(g), (a - 1) / x)),
        )

    @lazy_property
    def _is_large(self) -> Mask:
        return largest(self.concentration) > _MODERATE

    @lazy_property
    def _log_normaliser(self) -> Array:
        a = constant(self.concentration)
        return either(
            self._is_large,
            lambda: self._remainders - inner(a, self.shares.log_p),
            lambda: total_log_gamma(expand(total(a))) - total_log_gamma(a),
        )

    @lazy_property
    def _remainders(self) -> Array:
        a = constant(self.concentration)
        return elementwise(_remainder, total(a)) - total(elementwise(_remainder, a))

    def divergence(self, q: Self) -> Array:
        def with_leader_apart() -> Array:
            # The leader's share is a beta variable, independent of how the others divide the rest.
            top, places = self.shares.likeliest(), np.arange(self.concentration.shape[-1] - 1)
            index = places + (places >= expand(top))
            both = self.concentration, q.concentration
            rests = [entry(constant(a)[..., None, :], index) for a in both]
            leaders = [entry(a, top) for a in both]
            first, second = (DirichletFormulas(concentration=rest) for rest in rests)
            of_leader = elementwise(_beta_divergence, *leaders, *map(total, rests))
            of_rest = first._divergence(second)
            if Node not in map(type, both):
                return of_leader + of_rest
            # In another class the two parts' derivatives may cancel, and those of the whole do not.
            is_leader = one_hot(top, len(places) + 1) == 1
            first, second = (
                DirichletFormulas(concentration=select(is_leader, constant(a), a)) for a in both
            )
            return of_leader + with_gradient_of(first._divergence(second), of_rest)

        is_unbalanced = (largest(self.shares.p) > _UNBALANCED) & (self.shares.p.shape[-1] > 1)
        return either(is_unbalanced, with_leader_apart, lambda: self._divergence(q))

    def _divergence(self, q: Self) -> Array:
        """A part due to the means, and one due to the shapes. Neither cancels as q nears p."""
        a, b = constant(self.concentration), constant(q.concentration)
        whole_a, whole_b, step = expand(total(a)), expand(total(b)), b - a
        whole_step = expand(total(step))
        mean_a, mean_b = FromWeights(a), FromWeights(b)
        of_whole = elementwise(_shape_divergence, whole_a, whole_b, whole_step)[..., 0]
        shapes = total(elementwise(_shape_divergence, a, b, step)) - of_whole
        value = np.maximum(shapes + whole_b[..., 0] * mean_b.divergence(mean_a), 0.0)

        def to_p(g: Array) -> Array:
            bends = elementwise(_bend, whole_a, whole_step) - elementwise(_bend, a, step)
            growth = elementwise(expm1, mean_a.gap_to(mean_b)) * (whole_b / whole_a)
            return times(expand(g), bends - growth)

        def to_q(g: Array) -> Array:
            rises = elementwise(_rise, a, b, step) - elementwise(
                _rise, whole_a, whole_b, whole_step
            )
            return times(expand(g), rises + mean_a.gap_to(mean_b))

        return with_pullbacks(value, (self.concentration, to_p), (q.concentration, to_q))

    def from_levels(self, levels: Array) -> Array:
        return self.sample([levels])

    def streams(self) -> list[Stream]:
        return gamma_streams(self.event_shape())

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return softmax(log_gammas(self.concentration, uniforms))


@rowwise(np.sum, np.sum)
def _log_powers(a: Array, x: Array) -> tuple[Array, Array]:
    """log ∏ x^(a - 1), and Σ x."""
    return (a - 1) * log_of_normal(x), x


def _beta_divergence(a: Array, c: Array, b: Array, d: Array) -> Array:
    p = BetaFormulas(concentration1=a, concentration0=b)
    return p.divergence(BetaFormulas(concentration1=c, concentration0=d))


@fused
def _remainder(a: Array) -> Array:
    return log_gamma_remainder(a)


@fused
def _digamma_difference(a: Array, rest: Array) -> Array:
    return digamma_difference(a, rest)


@fused
def _entropy_term(a: Array, rest: Array) -> Array:
    return entropy_of_log_gamma(a) - digamma_difference(a, rest)


@fused
def _deviance(a: Array, whole: Array, x: Array) -> Array:
    return deviance(a, whole * x)


@fused
def _shape_derivative(a: Array, rest: Array, x: Array) -> Array:
    """log x - ψ(a) + ψ(a + rest), as two terms that are small at the mode."""
    return log_ratio(x, a / (a + rest)) + digamma_excess(a, rest)


@fused
def _shape_divergence(a: Array, b: Array, step: Array) -> Array:
    return shape_divergence(a, b, step)


@fused
def _bend(a: Array, step: Array) -> Array:
    return step * trigamma_less_reciprocal(a)


@fused
def _rise(a: Array, b: Array, step: Array) -> Array:
    """ψ(x) - log x at b, less that at a."""
    return np.copysign(digamma_excess(np.minimum(a, b), abs(step)), step)
