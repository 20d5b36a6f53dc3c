from collections.abc import Sequence
from typing import Self

import numpy as np

from variate.core.declaration import Parameter
from variate.core.multivariate import COMMON_OPERATIONS, MOMENTS, Stream
from variate.core.support import Bounds
from variate.families.bases.classes import (
    WithClasses,
    logits_parameter,
    probs_parameter,
)
from variate.families.bases.multivariate import MultivariateFamily
from variate.families.bases.vector_estimates import one_hot_estimate
from variate.numerics.arithmetic.array import Array
from variate.numerics.multivariate.chances import share_covariance
from variate.numerics.multivariate.rowwise import rowwise
from variate.numerics.multivariate.vectors import expand


class OneHotCategorical(MultivariateFamily):
    """One of K classes, as a vector with a 1 for that class and 0 for the others.

    >>> print(OneHotCategorical(probs=[1, 1, 2]).prob([0, 0, 1]))
    0.5
    """

    probs: Parameter = probs_parameter()
    logits: Parameter = logits_parameter()
    in_torch = True


@OneHotCategorical.implemented_by
class OneHotCategoricalFormulas(WithClasses):
    operations = (*COMMON_OPERATIONS, *MOMENTS, "mode", "entropy", "kl_divergence", "fit")
    estimate = staticmethod(one_hot_estimate)
    discrete = True
    bounds = Bounds(0, 1)
    support_text = "the vectors with one 1, and 0 elsewhere"
    temporaries = {"log_prob": 6, "sample": 6}  # noqa: RUF012

    def mean(self) -> Array:
        return self.chances.probs()

    def variance(self) -> Array:
        return self.chances.variances()

    def stddev(self) -> Array:
        return self.chances.stddevs()

    def covariance(self) -> Array:
        return share_covariance(self.mean(), self.variance())

    def mode(self) -> Array:
        return self._as_vector(self.chances.likeliest())

    def entropy(self) -> Array:
        return self.chances.entropy()

    def divergence(self, q: Self) -> Array:
        return self.chances.divergence(q.chances)

    def log_prob(self, x: Array) -> Array:
        count, index = _count_and_index(x, self.indices)
        return self.chances.log_prob_of(np.where(count == 1, index, -count - 1))

    def from_levels(self, levels: Array) -> Array:
        return self.sample([levels[..., 0]])

    def streams(self) -> list[Stream]:
        return [Stream(())]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return self._as_vector(self.chances.draw(uniforms[0]))

    def _as_vector(self, index: Array) -> Array:
        return _is_at(expand(index + 0.0), self.indices)


@rowwise(np.sum, np.sum)
def _count_and_index(x: Array, index: Array) -> tuple[Array, Array]:
    """An entry that is neither 0 nor 1 counts as 2 or more, unless it is NaN."""
    return np.where((x == 0) | (x == 1), x, abs(x) + 2), x * index


@rowwise(None)
def _is_at(place: Array, index: Array) -> Array:
    return np.where(index == place, 1.0, 0.0)
