from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np

from variate.core.constraints import non_negative_integer, unit_interval
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.core.univariate import SpecialCases
from variate.families.bases.chance import logits_parameter, probs_parameter, trial_divergence
from variate.families.bases.counts import Recurrence, walk
from variate.families.bases.successes import Successes
from variate.families.bases.tail_areas import Centred
from variate.families.discrete.bernoulli import BernoulliFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.dual import Dual, with_partials
from variate.numerics.arithmetic.elementary import log
from variate.numerics.arithmetic.wide import narrow

# Within these log odds of 0, the terms of the entropy's derivative cancel.
_NEARLY_EVEN = 1 / 8


class Binomial(Family):
    """The number of successes in a fixed number of trials.

    The mass is C(n, k)·p^k·(1 - p)^(n - k) at k = 0, …, n, where n is `total_count`.

    >>> heads = Binomial(total_count=5, probs=0.5)
    >>> print(heads.prob(2), heads.cdf(2), heads.median)
    0.3125 0.5 2.0
    """

    total_count: Parameter = Parameter(non_negative_integer, "the number of trials", example=20)
    probs: Parameter = probs_parameter(unit_interval, "the chance of a success", example=0.3)
    logits: Parameter = logits_parameter(example=-0.8)
    scipy = Equivalent("binom", n="total_count", p="probs")
    in_torch = True


@Binomial.implemented_by
class BinomialFormulas(Successes, Centred):
    total_count: Array
    bounds = Bounds(0, "total_count")
    # A divergence is summed wherever the two numbers of trials differ.
    costs: ClassVar[Mapping[str, int]] = dict(Successes.costs, kl_divergence=20_000)

    def is_degenerate(self) -> Mask:
        return (self.total_count == 0) | self.is_trial_certain()

    def mean(self) -> Array:
        return self.total_count * self.p

    def variance(self) -> Array:
        return self.total_count * self.pq

    def regular_stddev(self) -> Array:
        return self.sqrt_of_variance(
            self.variance(), lambda at: log(at.total_count) + at.log_p + at.log_q
        )

    def mode(self) -> Array:
        n, at = narrow(self.total_count), self.detached()
        mode = np.minimum(np.maximum(np.ceil(narrow((n + 1) * at.p)) - 1, 0.0), n)
        # The product rounds away which side of ½ a p very close to ½ lies on.
        return where((mode == (n - 1) / 2) & (at.q_minus_p < 0), mode + 1, mode)

    def summed_entropy(self) -> Array:
        rare = self._rarer_outcome()
        entropy = Successes.summed_entropy(rare)
        if not isinstance(entropy, Dual):
            return entropy
        even = rare.log_odds > -_NEARLY_EVEN
        return patch(entropy, even, BinomialFormulas._with_even_derivative, rare, entropy.value)

    def _with_even_derivative(self, entropy: Array) -> Array:
        """The entropy's derivative in the log odds x is -Cov(k, log P(k)).

        Pairing k with n - k makes each term vanish at x = 0, so that nothing cancels.
        """

        def term(k: int, log_mass: Array, n: Array, x: Array, lead: Array) -> Array:
            gap = k - n / 2
            return (gap * np.tanh(x * gap) + n / 2 * lead) * (log_mass - x * gap)

        at = self.detached()
        paired = at.expectation(term, at.total_count, at.log_odds, at.q_minus_p)
        derivative = -at.log_odds * at.variance() - paired
        return with_partials(entropy, (self.log_odds, lambda: derivative))

    def log_prob(self, k: Array) -> Array:
        n = self.total_count
        # `log_binomial` needs both counts positive, so k = 0 and k = n are patched afterwards.
        result = self.log_binomial(np.maximum(k, 1.0), np.maximum(n - k, 1.0), whole=True)
        result = patch(result, k == 0, lambda at: at.total_count * at.log_q, self)
        return patch(result, k == n, lambda at: at.total_count * at.log_p, self)

    def quantile_by_summation(self, level: Array, upper: bool) -> tuple[Array, Array]:
        mirrored = self.q_minus_p < 0
        share = where(mirrored == upper, level, 1 - level)
        x, margin = walk(self._rarer_outcome().recurrence(), share)
        return where(mirrored, narrow(self.total_count) - 1 - x, x), margin

    def _rarer_outcome(self) -> Self:
        """The distribution of the failures where p > ½, and otherwise of the successes."""
        if self.logits is None:
            chance = {"probs": where(self.q_minus_p < 0, self.q, self.p)}
        else:
            chance = {"logits": where(self.q_minus_p < 0, -self.logits, self.logits)}
        return type(self)(total_count=self.total_count, **chance)

    def recurrence(self) -> Recurrence:
        odds = self.p / self.q
        return Recurrence(self.total_count * self.log_q, self.total_count * odds, -odds)

    def third_over_second_moment(self) -> Array:
        return self.q_minus_p

    def inverse_trials(self) -> Array:
        return 1 / self.total_count

    def last_failure(self, k: Array) -> Array:
        return self.total_count - k

    def trial_count(self, k: Array) -> Array:
        return self.total_count

    def centred_partial_mean(self, k: Array) -> Array:
        return (self.total_count - k) * self.p * self.at_point("prob", k)

    def divergence(self, q: Self) -> Array:
        return self.total_count * trial_divergence(self, q)

    def is_divergence_closed(self, q: Self) -> Mask:
        return (self.total_count == q.total_count) & (self.total_count > 0)

    @classmethod
    def special_cases(cls) -> SpecialCases:
        return {BernoulliFormulas: lambda d: cls(**d.block, total_count=np.float64(1))}

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        return Estimate({"probs": data.mean() / fixed["total_count"]}, is_exact=True)

    def fisher_information(self) -> list[list[Array]]:
        return [[np.nan, np.nan], [np.nan, self.total_count * self.p * self.q]]
