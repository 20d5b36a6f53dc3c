from typing import Self

import numpy as np

from variate.core.constraints import non_negative_integer, unit_interval
from variate.core.dataset import Sample
from variate.core.declaration import Bounds, Parameter
from variate.core.estimate import Estimate, Fixed, Solution
from variate.families.bases.chance import logits_parameter
from variate.families.bases.counts import Recurrence, walk
from variate.families.bases.successes import Successes
from variate.families.bases.tail_areas import Centred
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.dual import Dual, with_partials
from variate.numerics.arithmetic.elementary import log
from variate.numerics.arithmetic.wide import narrow

# Within these log odds of 0, the terms of the entropy's slope cancel.
_NEARLY_EVEN = 1 / 8


class Binomial(Successes, Centred):
    """The number of successes in a fixed number of trials.

    The mass is C(n, k)·p^k·(1 - p)^(n - k) at k = 0, …, n, where n is `total_count`.

    >>> heads = Binomial(total_count=5, probs=0.5)
    >>> print(heads.prob(2), heads.cdf(2), heads.median)
    0.3125 0.5 2.0
    """

    total_count = Parameter(non_negative_integer, "the number of trials", example=20)
    probs = Parameter(unit_interval, "the chance of a success", example=0.3)
    logits = logits_parameter(example=-0.8)
    bounds = Bounds(0, "total_count")

    def _is_certain(self) -> Mask:
        return (self.total_count == 0) | self._is_foregone()

    def _mean(self) -> Array:
        return self.total_count * self._p

    def _variance(self) -> Array:
        return self.total_count * self._spread

    def _uncertain_stddev(self) -> Array:
        return self._root(self._variance(), lambda at: log(at.total_count) + at._log_p + at._log_q)

    def _mode(self) -> Array:
        n, at = narrow(self.total_count), self._without_slopes()
        mode = np.minimum(np.maximum(np.ceil(narrow((n + 1) * at._p)) - 1, 0.0), n)
        # The product hides which way odds that are all but even lean.
        return where((mode == (n - 1) / 2) & (at._lead < 0), mode + 1, mode)

    def _summed_entropy(self) -> Array:
        rare = self._rarer_outcome()
        entropy = Successes._summed_entropy(rare)
        if not isinstance(entropy, Dual):
            return entropy
        even = rare._log_odds > -_NEARLY_EVEN
        return patch(entropy, even, Binomial._with_even_slope, rare, entropy.value)

    def _with_even_slope(self, entropy: Array) -> Array:
        """The slope is -Cov(k, log mass). Pairing k with n - k makes each term vanish with x."""

        def term(k: int, log_mass: Array, n: Array, x: Array, lead: Array) -> Array:
            gap = k - n / 2
            return (gap * np.tanh(x * gap) + n / 2 * lead) * (log_mass - x * gap)

        at = self._without_slopes()
        paired = at._expectation(term, at.total_count, at._log_odds, at._lead)
        slope = -at._log_odds * at._variance() - paired
        return with_partials(entropy, (self._log_odds, lambda: slope))

    def _log_prob(self, k: Array) -> Array:
        n = self.total_count
        # Any outcome with some of each stands in for the two that have not.
        result = self._log_binomial(np.maximum(k, 1.0), np.maximum(n - k, 1.0), whole=True)
        result = patch(result, k == 0, lambda at: at.total_count * at._log_q, self)
        return patch(result, k == n, lambda at: at.total_count * at._log_p, self)

    def _walked(self, level: Array, upper: bool) -> tuple[Array, Array]:
        mirrored = self._lead < 0
        share = where(mirrored == upper, level, 1 - level)
        x, margin = walk(self._rarer_outcome()._recurrence(), share)
        return where(mirrored, narrow(self.total_count) - 1 - x, x), margin

    def _rarer_outcome(self) -> Self:
        """The count of the failures where they are the rarer, and else of the successes."""
        if self.logits is None:
            chance = {"probs": where(self._lead < 0, self._q, self._p)}
        else:
            chance = {"logits": where(self._lead < 0, -self.logits, self.logits)}
        return self._on(total_count=self.total_count, **chance)

    def _recurrence(self) -> Recurrence:
        odds = self._p / self._q
        return Recurrence(self.total_count * self._log_q, self.total_count * odds, -odds)

    def _tilt(self) -> Array:
        return self._lead

    def _inverse_trials(self) -> Array:
        return 1 / self.total_count

    def _last_failure(self, k: Array) -> Array:
        return self.total_count - k

    def _trials(self, k: Array) -> Array:
        return self.total_count

    def _imbalance(self, k: Array) -> Array:
        return (self.total_count - k) * self._p * self._at_point("prob", k)

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        return Solution(probs=data.mean() / fixed["total_count"])
