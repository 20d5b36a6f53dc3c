from collections.abc import Sequence

import numpy as np

from variate.core.constraints import non_negative_integer, positive
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.multivariate import (
    COMMON_OPERATIONS,
    MOMENTS,
    Multivariate,
    Stream,
    Work,
    within_support,
)
from variate.core.support import Bounds
from variate.families.bases.classes import are_counts
from variate.families.bases.gamma_variables import gamma_streams, log_gamma_remainder, log_gammas
from variate.families.bases.multivariate import MultivariateFamily, common_size
from variate.families.multivariate.multinomial import SPLIT_COST, split_counts
from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.fused import fused
from variate.numerics.caching import lazy_property
from variate.numerics.multivariate.chances import FromWeights, share_covariance
from variate.numerics.multivariate.elementwise import elementwise, sqrt
from variate.numerics.multivariate.reverse import constant, replace, select, times, with_pullbacks
from variate.numerics.multivariate.vectors import expand, largest, others, softmax, total
from variate.numerics.special.factorials import factorial_excess
from variate.numerics.special.gamma_differences import digamma_difference
from variate.numerics.special.gamma_kernel import deviance
from variate.runtime.tiles import Shape

# The Gauss-Legendre rule on [0, 1], and the longest interval that it integrates ψ on, relatively.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)
_SHORT = 0.03


class DirichletMultinomial(MultivariateFamily):
    """Multinomial counts whose chances are drawn from a Dirichlet, which spreads them further.

    The mass is n!·B(concentration + x) / (B(concentration)·∏ x!), where n is `total_count`.

    >>> print(DirichletMultinomial(3, [1, 1]).prob([1, 2]).round(9))
    0.25
    """

    total_count: Parameter = Parameter(non_negative_integer, "the number of trials", example=9)
    concentration: Parameter = Parameter(
        positive, "the Dirichlet's shape for each class", example=[0.5, 2.0, 7.0], event_rank=1
    )
    scipy = Equivalent("dirichlet_multinomial", alpha="concentration", n="total_count")


@DirichletMultinomial.implemented_by
class DirichletMultinomialFormulas(Multivariate):
    total_count: Array
    concentration: Array
    operations = (*COMMON_OPERATIONS, *MOMENTS)
    discrete = True
    bounds = Bounds(0, "total_count")
    support_text = "the vectors of counts that sum to total_count"

    def event_shape(self) -> Shape:
        return (common_size(self.block, "concentration"),)

    def work(self, operation: str) -> Work:
        (size,) = self.event_shape()
        return Work(size * (100 + SPLIT_COST * (operation == "sample")), 0, size)

    @lazy_property
    def shares(self) -> FromWeights:
        return FromWeights(self.concentration)

    def _spread(self) -> Array:
        """The covariance, over that of the indicators of one trial."""
        n = self.total_count
        return n * (1 + (n - 1) / (1 + total(self.concentration)))

    def mean(self) -> Array:
        return expand(self.total_count) * self.shares.probs()

    def variance(self) -> Array:
        return expand(self._spread()) * self.shares.variances()

    def stddev(self) -> Array:
        return sqrt(self.variance())

    def covariance(self) -> Array:
        of_one = share_covariance(self.shares.probs(), self.shares.variances())
        return expand(self._spread(), 2) * of_one

    def log_prob(self, x: Array) -> Array:
        return within_support(self._log_mass, x, are_counts(x, self.total_count), 0.0)

    def _log_mass(self, x: Array) -> Array:
        """By Bayes's rule at the posterior mean, with each density in saddle-point form."""
        a, n = constant(self.concentration), self.total_count
        whole = total(a)
        terms = elementwise(_term, a, x, expand(whole), expand(n))

        def pullback(g: Array) -> Array:
            of_whole = expand(elementwise(_rise, whole, n))
            found, rest = elementwise(_rise, a, x) - of_whole, others(a)
            # For a class that dwarfs the others' concentration, those two nearly cancel. The same
            # four ψ are then paired the other way, as steps from that class to the whole.
            if any_of(is_leader := rest < np.minimum(_SHORT * (a + x), x)):
                after = elementwise(_rise, a + x, rest + (expand(n) - x))
                found = np.where(is_leader, elementwise(_rise, a, rest) - after, found)
            return times(expand(g), found)

        value = total(terms) - elementwise(_remainders, whole, n)
        found = with_pullbacks(value, (self.concentration, pullback))
        if not any_of(is_unanimous := (largest(x) == n) & (n > 0)):
            return replace(found, n == 0, 0.0)
        # If one class has every trial, the mass may be nearly 1, and the terms above would cancel.
        own = total(select(x > 0, self.concentration, 0.0))
        rest = total(select(x > 0, 0.0, self.concentration))
        is_likely = is_unanimous & (np.minimum(constant(rest), n) < _SHORT * constant(own))
        likely = elementwise(_log_unanimous, select(is_likely, own, 1.0), rest, n)
        return replace(replace(found, is_likely, likely), n == 0, 0.0)

    def streams(self) -> list[Stream]:
        (size,) = self.event_shape()
        return [Stream((), (size - 1,)), *gamma_streams((size,))]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        chances = softmax(log_gammas(self.concentration, uniforms[1:]))
        return split_counts(expand(self.total_count), chances, uniforms[0])


@fused
def _remainders(a: Array, k: Array) -> Array:
    return (log_gamma_remainder(a + k) - log_gamma_remainder(a)) - factorial_excess(k)


@fused
def _term(a: Array, k: Array, whole: Array, n: Array) -> Array:
    share = (a + k) / (whole + n)
    return _remainders(a, k) - deviance(k, n * share) - deviance(a, whole * share)


@fused
def _rise(a: Array, k: Array) -> Array:
    return digamma_difference(a, k)


def _log_unanimous(own: Array, rest: Array, n: Array) -> Array:
    """Minus the integral of ψ′(own + s + t) for s up to `rest` and t up to n. One is short."""
    short, long = (where(primal(rest) < n, *pair) for pair in ((rest, n), (n, rest)))
    points = zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True)
    return -short * sum(w * digamma_difference(own + t * short, long) for t, w in points)
