from collections.abc import Sequence
from typing import Self

import numpy as np

from variate.core.declaration import Parameter
from variate.core.multivariate import COMMON_OPERATIONS, MOMENTS, Stream, within_support
from variate.core.support import Bounds
from variate.families.bases.classes import (
    WithClasses,
    are_counts,
    logits_parameter,
    probs_parameter,
)
from variate.families.bases.multivariate import MultivariateFamily
from variate.families.bases.vector_estimates import one_hot_estimate
from variate.numerics.arithmetic.array import Array
from variate.numerics.multivariate.chances import share_covariance
from variate.numerics.multivariate.vectors import inner, one_hot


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
        def formula(x: Array) -> Array:
            return self.chances.log_prob_of(inner(x, np.arange(float(x.shape[-1]))))

        return within_support(formula, x, are_counts(x, 1), 0.0)

    def from_levels(self, levels: Array) -> Array:
        return self.sample([levels[..., 0]])

    def streams(self) -> list[Stream]:
        return [Stream(())]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return self._as_vector(self.chances.draw(uniforms[0]))

    def _as_vector(self, index: Array) -> Array:
        return one_hot(index, self.chances.shape[-1])
