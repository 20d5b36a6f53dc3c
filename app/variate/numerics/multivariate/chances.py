"""The probabilities of K classes, from weights that need not sum to 1 or from their logarithms.

A class that holds most of the mass is the leader. Its complement, its logarithm and its derivatives
are taken from the other classes, so that they keep their digits however certain it is.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from math import inf
from typing import ClassVar

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask, any_of
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.elementary import expm1, log, log1p, log_ratio
from variate.numerics.arithmetic.fused import fused
from variate.numerics.caching import lazy_property
from variate.numerics.multivariate.elementwise import elementwise, exp, sqrt
from variate.numerics.multivariate.reverse import (
    Node,
    constant,
    replace,
    select,
    shape_of,
    times,
    with_gradient_of,
    with_pullbacks,
)
from variate.numerics.multivariate.rowwise import rowwise
from variate.numerics.multivariate.vectors import (
    LEADING_SHARE,
    centred,
    count_below,
    entry,
    expand,
    inner,
    largest,
    log_sum_exp,
    look_up,
    running_total,
    scattered,
    total,
)
from variate.numerics.special.bregman import expm1mx

# Weights beyond this, or below its reciprocal, are rescaled so that their sum stays in range.
_EXTREME = 2.0**500
_NEAR_UNDERFLOW = 1e-300


class Chances(ABC):
    """`given` may be a node. The attributes are constants, and the methods have gradients."""

    # What is given for a class that has no chance at all.
    masking_value: ClassVar[float]

    def __init__(self, given: Array, top_weight: Array) -> None:
        self.given, self.shape, self._top_weight = given, shape_of(given), top_weight

    @lazy_property
    def weights(self) -> Array:
        """The probabilities, up to a factor."""
        raise NotImplementedError

    @lazy_property
    def total(self) -> Array:
        return expand(total(self.weights))

    @property
    def has_leader(self) -> Mask:
        return self._top_weight > LEADING_SHARE * self.total

    @lazy_property
    def p(self) -> Array:
        return self.weights / self.total

    @lazy_property
    def is_leader(self) -> Mask:
        return self.weights > LEADING_SHARE * self.total

    @lazy_property
    def rest(self) -> Array:
        """The weight of the classes that are not the leader."""
        return self._beside_leader(self.weights)

    @lazy_property
    def log_p(self) -> Array:
        return self._log_of(constant(self.given))

    @lazy_property
    def is_masked(self) -> Mask:
        return constant(self.given) == self.masking_value

    @abstractmethod
    def _log_of(self, given: Array) -> Array:
        """The log probability of the classes that have these entries."""

    @abstractmethod
    def _from_probs(self, g: Array) -> Array:
        """The pullback of the probabilities."""

    @abstractmethod
    def _from_log_probs(self, g: Array) -> Array:
        """The pullback of their logarithms."""

    def _from_log_prob(self, g: Array, x: Array, value: Array) -> Array:
        """The pullback of the logarithm of class number `x`, which is `value`."""
        return self._from_log_probs(scattered(g, x, self.shape))

    @abstractmethod
    def _log_ratios_to(self, q: "Chances") -> Array:
        """log(q/p) up to a constant, where both were given in this form."""

    @abstractmethod
    def _divergence_gradient(self, p: "Chances", gap: Array) -> Array:
        """The gradient of KL(p ‖ self) in what was given. `gap` is log(self/p)."""

    def probs(self) -> Array:
        return with_pullbacks(self.p, (self.given, self._from_probs))

    def complements(self) -> Array:
        """1 less each probability."""
        found = 1 - self.probs()
        if not any_of(self.has_leader):
            return found
        exact = np.where(self.is_leader, self.rest / self.total, constant(found))
        return with_gradient_of(found, exact)

    def log_probs(self) -> Array:
        return with_pullbacks(self.log_p, (self.given, self._from_log_probs))

    def log_prob_of(self, x: Array) -> Array:
        """The log probability of class number `x`. Where that is -∞, its gradient is 0."""
        if math.prod(self.shape) <= math.prod(shape_of(x)):
            return look_up(replace(self.log_probs(), self.log_p == -inf, -inf), x, -inf)
        value = self._log_of(expand(look_up(constant(self.given), x, self.masking_value)))[..., 0]
        if type(self.given) is not Node:
            return value
        found = with_pullbacks(value, (self.given, lambda g: self._from_log_prob(g, x, value)))
        return replace(found, value == -inf, -inf)

    def variances(self) -> Array:
        """Those of the indicators of the classes."""
        return self.probs() * self.complements()

    def stddevs(self) -> Array:
        """The roots of `variances`, also where those underflow."""
        variances = self.variances()
        if not any_of(is_tiny := (constant(variances) < _NEAR_UNDERFLOW) & ~self.is_masked):
            return sqrt(variances)
        logs = self.log_probs()
        logs = select(self.is_leader, expand(log_sum_exp(select(self.is_leader, -inf, logs))), logs)
        return select(is_tiny, exp(0.5 * logs), sqrt(variances))

    def likeliest(self) -> Array:
        """The index of the first of the likeliest classes."""
        return np.argmax(constant(self.given), axis=-1)

    def entropy(self) -> Array:
        value = -inner(self.p, replace(self.log_p, self.is_masked, 0.0))
        return with_pullbacks(
            value, (self.given, lambda g: self._from_probs(times(expand(-g), self.log_p)))
        )

    def draw(self, uniform: Array) -> Array:
        """The first class at which the running weight reaches a positive level: no masked one."""
        running = running_total(self.weights)
        return count_below(running, uniform * running[..., -1])

    def divergence(self, q: "Chances") -> Array:
        """KL(self ‖ q), as a sum of the terms p·log(p/q) + q - p, none of which is negative."""
        gap = self.gap_to(q)
        terms = elementwise(_divergence_term, self.p, q.p, gap)
        terms = replace(replace(terms, self.is_masked, q.p), gap == -inf, inf)
        return with_pullbacks(
            total(terms),
            (self.given, lambda g: self._from_probs(times(expand(-g), gap))),
            (q.given, lambda g: times(expand(g), q._divergence_gradient(self, gap))),
        )

    def gap_to(self, q: "Chances") -> Array:
        """log(q/p) for each class, with all its digits if the two are close. 0 if both mask it."""
        is_idle = self.is_masked & q.is_masked
        gap = replace(q.log_p - self.log_p, is_idle, 0.0)
        if type(q) is not type(self) or not any_of(is_close := _greatest_size(gap) < 0.5):
            return gap
        ratios = self._log_ratios_to(q)
        ratios = replace(ratios - expand(entry(ratios, self.likeliest())), is_idle, 0.0)
        excess = elementwise(log1p, inner(self.p, elementwise(expm1, ratios)))
        return np.where(expand(is_close) & ~is_idle, ratios - expand(excess), gap)

    def _beside_leader(self, x: Array) -> Array:
        """The sum of `x` over the classes that are not the leader."""
        return expand(_sum_up_to(x, self.weights, LEADING_SHARE * self.total))

    def _mended(self, gradient: Array, g: Array, of_leader: Callable[[], Array]) -> Array:
        """A pullback of the log probabilities, with the leader's entry taken from the others.

        `of_leader` is the leader's factor: its gradient is that times (g/p - Σg).
        """
        if not any_of(self.has_leader):
            return gradient
        others = self._beside_leader(g)
        exact = of_leader() * (g * (self.rest / self.weights) - others)
        return np.where(self.is_leader, exact, gradient)


class FromWeights(Chances):
    masking_value = 0.0

    def __init__(self, given: Array) -> None:
        weights, top, self._unit = constant(given), largest(given), np.float64(1)
        if any_of((top > _EXTREME) | (top < 1 / _EXTREME)):
            unit = np.where(top > _EXTREME, 1 / _EXTREME, np.where(top < 1 / _EXTREME, _EXTREME, 1))
            weights, top, self._unit = weights * expand(unit), top * unit, expand(unit)
        super().__init__(given, expand(top))
        self.weights = weights

    def _log_of(self, given: Array) -> Array:
        p = given * self._unit / self.total
        log_p = elementwise(log, p)
        if any_of(is_tiny := (p < _NEAR_UNDERFLOW) & (given > 0)):
            log_total = elementwise(log, self.total) - elementwise(log, self._unit)
            log_p = np.where(is_tiny, elementwise(log, given) - log_total, log_p)
        if any_of(is_leader := p > LEADING_SHARE):
            log_p = np.where(
                is_leader & self.has_leader, elementwise(log1p, -self.rest / self.total), log_p
            )
        return log_p

    def _from_probs(self, g: Array) -> Array:
        return centred(g, self.p) * (self._unit / self.total)

    def _from_log_probs(self, g: Array) -> Array:
        inverse_total = self._unit / self.total
        gradient = times(g, 1 / constant(self.given)) - expand(total(g)) * inverse_total
        return self._mended(gradient, g, lambda: inverse_total)

    def _log_ratios_to(self, q: Chances) -> Array:
        return elementwise(_log_ratio, q.weights, self.weights)

    def _divergence_gradient(self, p: Chances, gap: Array) -> Array:
        return np.where(p.is_masked, 1.0, -elementwise(expm1, -gap)) * (self._unit / self.total)


def share_covariance(shares: Array, variances: Array) -> Array:
    """The covariance of the classes' indicators."""
    products = expand(shares) * shares[..., None, :]
    return select(np.eye(shares.shape[-1], dtype=bool), expand(variances), -products)


@fused
def _divergence_term(p: Array, q: Array, gap: Array) -> Array:
    return where(gap < 1, p * expm1mx(gap), q - p * (1 + gap))


@fused
def _log_ratio(a: Array, b: Array) -> Array:
    return log_ratio(a, b)


@rowwise(np.sum)
def _sum_up_to(x: Array, weight: Array, most: Array) -> Array:
    return np.where(weight > most, 0.0, x)


@rowwise(np.max)
def _greatest_size(x: Array) -> Array:
    return abs(x)
