"""The probabilities of K classes from their logarithms, which are known up to a constant."""

from math import inf

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.elementary import expm1, log1p
from variate.numerics.caching import lazy_property
from variate.numerics.jit.exponentials import exp_of_negative
from variate.numerics.multivariate.chances import Chances
from variate.numerics.multivariate.elementwise import elementwise
from variate.numerics.multivariate.reverse import (
    Node,
    constant,
    shape_of,
    times,
)
from variate.numerics.multivariate.rowwise import rowwise
from variate.numerics.multivariate.vectors import (
    centred,
    expand,
    largest,
    total,
)


class FromLogits(Chances):
    masking_value = -inf

    def __init__(self, logits: Array) -> None:
        self._top = expand(largest(logits))
        super().__init__(logits, np.float64(1))

    @lazy_property
    def weights(self) -> Array:
        return _exponentials(constant(self.given), self._top)

    @lazy_property
    def total(self) -> Array:
        return self._sums[0]

    @lazy_property
    def _sums(self) -> list[Array]:
        """The sum of the weights, and of those below the greatest."""
        if type(self.given) is Node or "weights" in vars(self):
            return list(map(expand, _sums_of(self.weights, constant(self.given), self._top)))
        # A log probability needs only these, and storing the weights would take a third longer.
        return list(map(expand, _sums_of_exponentials(self.given, self._top)))

    def _log_of(self, given: Array) -> Array:
        return _less_both(given, self._top, _log_total(*self._sums))

    def _from_log_prob(self, g: Array, x: Array, value: Array) -> Array:
        if shape_of(g) != self.shape[:-1]:
            return super()._from_log_prob(g, x, value)
        own, scale = times(expand(g), _complement(expand(value))), expand(g) / self.total
        return _placed_among(own, expand(x), np.arange(float(self.shape[-1])), self.weights, scale)

    def _from_probs(self, g: Array) -> Array:
        return times(self.p, centred(g, self.p))

    def _from_log_probs(self, g: Array) -> Array:
        gradient = _less_product(g, self.weights, expand(total(g)) / self.total)
        return self._mended(gradient, g, lambda: self.p)

    def _log_ratios_to(self, q: Chances) -> Array:
        return constant(q.given) - constant(self.given)

    def _divergence_gradient(self, p: Chances, gap: Array) -> Array:
        return np.where(gap < 1, p.p * elementwise(expm1, gap), self.p - p.p)


@rowwise(None)
def _exponentials(logit: Array, top: Array) -> Array:
    return exp_of_negative(logit - top)


def _terms(weight: Array, logit: Array, top: Array) -> tuple[Array, Array]:
    """A class's terms in the sum of all the weights, and in that of those below the greatest."""
    return weight, np.where(logit < top, weight, 0.0)


_sums_of = rowwise(np.sum, np.sum)(_terms)


@rowwise(np.sum, np.sum)
def _sums_of_exponentials(logit: Array, top: Array) -> tuple[Array, Array]:
    return _terms(exp_of_negative(logit - top), logit, top)


@rowwise(None)
def _log_total(whole: Array, rest: Array) -> Array:
    """Short of a tie, one weight is 1, and the others have the digits that the sum rounds away."""
    return log1p(np.where(whole < 2, rest, whole - 1))


@rowwise(None)
def _complement(log_p: Array) -> Array:
    return -expm1(log_p)


@rowwise(None)
def _placed_among(own: Array, place: Array, index: Array, weight: Array, scale: Array) -> Array:
    return np.where(index == place, own, -(weight * scale))


@rowwise(None)
def _less_both(x: Array, first: Array, second: Array) -> Array:
    return (x - first) - second


@rowwise(None)
def _less_product(x: Array, a: Array, b: Array) -> Array:
    return x - a * b
