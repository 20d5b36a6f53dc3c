from collections.abc import Sequence
from math import inf
from typing import Self

import numpy as np

from variate.core.constraints import non_negative_integer
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.multivariate import COMMON_OPERATIONS, MOMENTS, Stream, Work, within_support
from variate.core.support import Bounds
from variate.families.bases.classes import (
    WithClasses,
    are_counts,
    logits_parameter,
    probs_parameter,
)
from variate.families.bases.gamma_variables import total_log_gamma
from variate.families.bases.multivariate import MultivariateFamily
from variate.families.bases.vector_estimates import multinomial_estimate
from variate.families.discrete.binomial import BinomialFormulas
from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.elementary import exp, log
from variate.numerics.arithmetic.fused import fused
from variate.numerics.multivariate.chances import share_covariance
from variate.numerics.multivariate.elementwise import elementwise, sqrt
from variate.numerics.multivariate.reverse import (
    Node,
    concatenate,
    constant,
    either,
    replace,
    times,
    with_gradient_of,
    with_pullbacks,
)
from variate.numerics.multivariate.vectors import every, expand, inner, total
from variate.numerics.special.bregman import itakura_saito
from variate.numerics.special.factorials import SMALL_COUNT, factorial_excess
from variate.numerics.special.gamma_kernel import deviance
from variate.runtime.stopping import checkpoint

# A mean over a class's count takes this many counts on each side of the expected one, a quarter of
# a standard deviation apart. That is the trapezoidal rule, whose error falls like a normal's tail.
_NODES = 96
_NEAR_UNDERFLOW = 1e-290
SPLIT_COST = 300


class Multinomial(MultivariateFamily):
    """How many of a fixed number of trials fall in each of K classes.

    The mass is n!·∏ p^x / x!, where n is `total_count`.

    >>> print(Multinomial(4, probs=[1, 1, 2]).prob([1, 1, 2]).round(9))
    0.1875
    """

    total_count: Parameter = Parameter(non_negative_integer, "the number of trials", example=12)
    probs: Parameter = probs_parameter()
    logits: Parameter = logits_parameter()
    scipy = Equivalent("multinomial", n="total_count", p="probs")
    in_torch = True


@Multinomial.implemented_by
class MultinomialFormulas(WithClasses):
    total_count: Array
    operations = (*COMMON_OPERATIONS, *MOMENTS, "entropy", "kl_divergence", "fit")
    estimate = staticmethod(multinomial_estimate)
    fixable = ("total_count",)
    discrete = True
    bounds = Bounds(0, "total_count")
    support_text = "the vectors of counts that sum to total_count"

    def work(self, operation: str) -> Work:
        each = {"sample": SPLIT_COST, "entropy": 200 * _NODES}.get(operation)
        return Work(each * self.size, 0, self.size) if each else super().work(operation)

    def mean(self) -> Array:
        return expand(self.total_count) * self.chances.probs()

    def variance(self) -> Array:
        return expand(self.total_count) * self.chances.variances()

    def stddev(self) -> Array:
        return expand(sqrt(self.total_count)) * self.chances.stddevs()

    def covariance(self) -> Array:
        of_one = share_covariance(self.chances.probs(), self.chances.variances())
        return expand(self.total_count, 2) * of_one

    def divergence(self, q: Self) -> Array:
        n, of_one = self.total_count, self.chances.divergence(q.chances)
        return replace(n * replace(of_one, n == 0, 0.0), n != q.total_count, inf)

    def log_prob(self, x: Array) -> Array:
        n, chances = self.total_count, self.chances
        inside = are_counts(x, n)
        if any_of(chances.is_masked):
            inside = inside & every((x == 0) | ~chances.is_masked)

        def formula(x: Array) -> Array:
            powers = inner(replace(chances.log_probs(), chances.is_masked, 0.0), x)

            def by_factorials() -> Array:
                return total_log_gamma(expand(n), 1.0) - total_log_gamma(x, 1.0) + constant(powers)

            def by_deviances() -> Array:
                # The saddle-point form of Loader (2000), in which nothing cancels.
                excess = elementwise(_excess, n) - total(elementwise(_excess, x))
                return excess - total(
                    elementwise(_deviance, x, expand(n), chances.p, chances.log_p)
                )

            # With a fraction of the binomial's limit, since each class adds its own rounding.
            value = either(n <= SMALL_COUNT / 4, by_factorials, by_deviances)
            return with_gradient_of(powers, value)

        return within_support(formula, x, inside, 0.0)

    def entropy(self) -> Array:
        """The mean of minus the saddle-point form. Each of its terms depends on one binomial."""
        n, chances = expand(self.total_count), self.chances
        p, q = chances.p, constant(chances.complements())
        # The leader's term takes in the excess of n!, with which it would cancel.
        own = np.where(chances.is_leader, elementwise(_excess, n), 0.0)
        value = total(_binomial_mean(_entropy_term, n, p, q, n, own))
        value = value - np.where(chances.has_leader, 0.0, elementwise(_excess, n))[..., 0]
        if type(probs := chances.probs()) is not Node:
            return value
        derivative = n * _binomial_mean(_entropy_derivative, np.maximum(n - 1, 0), p, q, n, q)
        derivative = np.where(n == 0, 0.0, derivative)
        return with_pullbacks(value, (probs, lambda g: times(expand(g), derivative)))

    def from_levels(self, levels: Array) -> Array:
        # Reversed, so that the first dimensions, which are the most even, make the first splits.
        return self.sample([levels[..., :-1][..., ::-1]])

    def streams(self) -> list[Stream]:
        return [Stream((), (self.size - 1,))]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return split_counts(expand(self.total_count), self.chances.weights, uniforms[0])


def split_counts(count: Array, weights: Array, uniforms: Array) -> Array:
    """A multinomial draw from K - 1 uniforms, in log K rounds, however many trials there are.

    Neighbouring classes are paired, the pairs' counts are drawn in the same way, and each of those
    is split by one binomial quantile. A masked class has a chance of exactly 0 in its split.
    """
    size, batch = weights.shape[-1], uniforms.shape[:-1]
    if size == 1:
        return np.broadcast_to(count, (*batch, 1))
    pairs = size // 2
    left, right = weights[..., 0 : 2 * pairs : 2], weights[..., 1::2]
    merged = concatenate([left + right, weights[..., 2 * pairs :]])
    parents = split_counts(count, merged, uniforms[..., pairs:])
    # The rarer class is drawn, since the other's chance may round to 1.
    chance = np.minimum(left, right) / np.where(left + right > 0, left + right, 1.0)
    rarer = elementwise(_binomial_draw, parents[..., :pairs], chance, uniforms[..., :pairs])
    first = np.where(left <= right, rarer, parents[..., :pairs] - rarer)
    counts = np.empty_like(uniforms, shape=(*batch, size))
    counts[..., 0 : 2 * pairs : 2], counts[..., 1::2] = first, parents[..., :pairs] - first
    counts[..., 2 * pairs :] = parents[..., pairs:]
    return counts


@fused
def _binomial_draw(n: Array, p: Array, uniform: Array) -> Array:
    return BinomialFormulas(total_count=n, probs=p).sample([uniform])


@fused
def _excess(k: Array) -> Array:
    return factorial_excess(k)


@fused
def _deviance(k: Array, n: Array, p: Array, log_p: Array) -> Array:
    def by_logs(k: Array, n: Array, log_p: Array) -> Array:
        return k * (log(k / n) - log_p - 1)

    return patch(deviance(k, n * p), (p < _NEAR_UNDERFLOW) & (k > 0), by_logs, k, n, log_p)


def _binomial_mean(term: Array, trials: Array, p: Array, q: Array, *arguments: Array) -> Array:
    """The mean of term(k, p, *arguments) for a binomial count k. `q` is an accurate 1 - p."""
    rare = np.minimum(p, q)
    stride = np.maximum(np.floor(np.sqrt(trials * p * q) / 4), 1.0)
    centre = np.floor(trials * rare)
    weighted: Array = 0.0
    mass: Array = 0.0
    for node in range(-_NODES, _NODES + 1):
        checkpoint()
        count = centre + node * stride
        if not any_of(is_possible := (count >= 0) & (count <= trials)):
            continue
        count = np.where(is_possible, count, 0.0)
        weight = np.where(is_possible, elementwise(_binomial_mass, count, trials, rare), 0.0)
        terms = elementwise(term, np.where(p <= q, count, trials - count), p, *arguments)
        weighted, mass = weighted + times(weight, terms), mass + weight
    return weighted / mass


@fused
def _binomial_mass(k: Array, n: Array, p: Array) -> Array:
    return exp(BinomialFormulas(total_count=n, probs=p).at_point("log_prob", k))


@fused
def _entropy_term(k: Array, p: Array, n: Array, own: Array) -> Array:
    return (factorial_excess(k) - own) + deviance(k, n * p)


@fused
def _entropy_derivative(k: Array, p: Array, n: Array, q: Array) -> Array:
    """log((k + 1)/np). At a large np, its linear part is replaced by that part's known mean."""
    mean = n * p
    return where(mean > 1, q / mean - itakura_saito(k + 1, mean), log(k + 1) - log(mean))
