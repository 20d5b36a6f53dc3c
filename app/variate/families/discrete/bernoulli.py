from collections.abc import Sequence
from math import inf, nan
from typing import Self

from variate.core.constraints import unit_interval
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.core.univariate import Method, Univariate
from variate.families.bases.chance import logits_parameter, probs_parameter, trial_divergence
from variate.families.bases.discrete import Discrete
from variate.families.bases.trials import Trials
from variate.families.discrete.poisson import PoissonFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal, with_partials, with_value
from variate.numerics.arithmetic.elementary import exp
from variate.numerics.arithmetic.stable import log_sigmoid, sigmoid
from variate.numerics.special.bregman import expm1mx
from variate.numerics.special.gamma_kernel import deviance


class Bernoulli(Family):
    """One trial: 1 for a success and 0 for a failure.

    The mass is p at 1 and 1 - p at 0.

    >>> Bernoulli(probs=0.25).prob([0, 0.5, 1])
    array([0.75, 0.  , 0.25])
    >>> print(Bernoulli(logits=-800).log_prob(1))
    -800.0
    """

    probs: Parameter = probs_parameter(unit_interval, "the chance of a 1", example=0.3)
    logits: Parameter = logits_parameter(example=-0.8)
    scipy = Equivalent("bernoulli", p="probs")
    in_torch = True


@Bernoulli.implemented_by
class BernoulliFormulas(Trials, Discrete):
    bounds = Bounds(0, 1)

    def is_degenerate(self) -> Mask:
        return self.is_trial_certain()

    def mean(self) -> Array:
        return self.p

    def variance(self) -> Array:
        return self.pq

    def regular_stddev(self) -> Array:
        return self.sqrt_of_variance(self.pq, lambda at: at.log_p + at.log_q)

    def skewness(self) -> Array:
        return where(self.is_degenerate(), nan, self.q_minus_p / self.stddev())

    def excess_kurtosis(self) -> Array:
        return where(self.is_degenerate(), nan, 1 / self.pq - 6)

    def mode(self) -> Array:
        return where(self.q_minus_p < 0, 1.0, 0.0)

    median = mode

    def regular_entropy(self) -> Array:
        at = self.detached()
        entropy = -(at.p * at.log_p + at.q * at.log_q)
        return with_value(self.p * -primal(self.log_odds), entropy)

    def log_prob(self, k: Array) -> Array:
        if self.logits is None:
            return where(k == 1, self.log_p, self.log_q)
        return log_sigmoid(self.logits * (2 * k - 1))

    def prob(self, k: Array) -> Array:
        if self.logits is None:
            return (1 - k) + self.probs * (2 * k - 1)
        return sigmoid(self.logits * (2 * k - 1))

    def cdf(self, k: Array) -> Array:
        return self.q

    def sf(self, k: Array) -> Array:
        return self.p

    def log_cdf(self, k: Array) -> Array:
        return self.log_q

    def log_sf(self, k: Array) -> Array:
        return self.log_p

    def approximate_quantile(self, level: Array, upper: bool) -> tuple[Array, Array]:
        return (level < self.p if upper else level > self.q) * 1.0, 0.0

    def quantile(self, level: Array, upper: bool) -> Array:
        return self.approximate_quantile(level, upper)[0]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return self.icdf(uniforms[0])

    def layer(self, start: Array, stop: Array) -> Array:
        return self.p * (stop - start)

    def divergence(self, q: Self) -> Array:
        return trial_divergence(self, q)

    def divergence_to(self, q: Univariate) -> Method | None:
        return Method(_divergence_to_poisson) if isinstance(q, PoissonFormulas) else None

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        return Estimate({"probs": data.mean()}, is_exact=True)

    def fisher_information(self) -> list[list[Array]]:
        return [[self.p * self.q]]


def _divergence_to_poisson(p: BernoulliFormulas, q: PoissonFormulas) -> Array:
    log_q = primal(p.log_q)
    at_zero = where(
        log_q == -inf,
        1.0,
        where(log_q > -1, exp(log_q) * expm1mx(-log_q), 1 - exp(log_q) * (1 - log_q)),
    )
    return deviance(p.p, q.rate) + with_partials(at_zero, (p.p, lambda: -log_q))
