"""The mass and tails of a count of successes, through the incomplete beta function."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import ClassVar, Self

from scipy import special

from variate.families.bases.counts import Count
from variate.families.bases.trials import EXTREME_LOG_ODDS, Trials
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, with_partials, with_value
from variate.numerics.arithmetic.elementary import exp, log
from variate.numerics.special.beta import BetaPoint, deficit_of
from variate.numerics.special.factorials import (
    SMALL_COUNT,
    factorial_excess,
    whole_factorial_excess,
)
from variate.numerics.special.incomplete_beta import beta_cdf, beta_log_cdf, beta_log_sf, beta_sf


class Successes(Trials, Count):
    """A count that exceeds k exactly when success number k + 1 comes before a certain failure.

    With that failure numbered m, P(X > k) is I_p(k + 1, m): see DLMF 8.17.5.
    """

    costs: ClassVar[Mapping[str, int]] = {
        "log_prob": 60, "prob": 70, "cdf": 400, "sf": 400, "log_cdf": 400, "log_sf": 400,
        "icdf": 800, "isf": 800, "median": 800, "sample": 120, "entropy": 2000,
    }  # fmt: skip

    @abstractmethod
    def last_failure(self, k: Array) -> Array:
        """The number m of the failure that success k + 1 must precede for X to exceed `k`."""

    @abstractmethod
    def trial_count(self, k: Array) -> Array:
        """How many trials determine the mass and tails at `k`. NaN if that is not an integer."""

    def prob(self, k: Array) -> Array:
        return self.round_to_dyadic(exp(self.log_prob(k)), self.trial_count(k))

    def cdf(self, k: Array) -> Array:
        return self._snap_to_exact(beta_sf(self._tail_point(k)), self.q, k)

    def sf(self, k: Array) -> Array:
        return self._snap_to_exact(beta_cdf(self._tail_point(k)), self.p, k)

    def log_cdf(self, k: Array) -> Array:
        return beta_log_sf(self._tail_point(k))

    def log_sf(self, k: Array) -> Array:
        return beta_log_cdf(self._tail_point(k))

    def rough_cdf(self, k: Array) -> tuple[Array, Array]:
        # SciPy takes p alone, so we pass the smaller of p and q, which has more digits. Its error
        # grows by about one rounding per trial.
        rare, a, b = self.p < 0.5, k + 1, self.last_failure(k)
        tail = special.betainc(where(rare, a, b), where(rare, b, a), where(rare, self.p, self.q))
        return where(rare, 1 - tail, tail), 2.0**-51 * (a + b)

    def _tail_point(self, k: Array) -> BetaPoint:
        return self.beta_point(k + 1, self.last_failure(k))

    def _snap_to_exact(self, tail: Array, of_one_trial: Array, k: Array) -> Array:
        """`tail`, made exact where it is a short binary fraction that may be passed to `icdf`."""
        # I_p(a, a) is p when a = 1 or p = ½, so there the tail is that of one trial.
        known = (k + 1 == self.last_failure(k)) & ((k == 0) | (self.q_minus_p == 0))
        value = patch(primal(tail), known, lambda x: x, primal(of_one_trial))
        return self.round_to_dyadic(with_value(tail, value), self.trial_count(k))

    def beta_point(self, successes: Array, failures: Array) -> BetaPoint:
        point = BetaPoint.at(successes, failures, self.p, self.q, self.log_p, self.log_q)
        if self.logits is None:
            return point
        return point._replace(deficit=self._excess(successes, primal(failures)))

    def _excess(self, successes: Array, failures: Array) -> Array:
        """The successes minus their expected number, as a constant."""
        if self.logits is None:
            return deficit_of(successes, failures, primal(self.p), primal(self.q))
        excess = successes * primal(self.q) - failures * primal(self.p)
        near_half = (successes - failures + (successes + failures) * primal(self.q_minus_p)) / 2
        return where(abs(primal(self.logits)) < 1, near_half, excess)

    def log_binomial(self, successes: Array, failures: Array, *, whole: bool) -> Array:
        """The log probability of these counts in any order, differentiable in p alone.

        Both counts are positive. `whole` says whether the failures are integers. The sum of
        deviances and Stirling remainders follows Loader (2000).
        """

        def of_few(at: Self, s: Array, f: Array) -> Array:
            n, of_factorial = s + f, whole_factorial_excess if whole else factorial_excess
            deviance = s * log(s / (n * at.p)) + f * log(f / (n * at.q))
            return of_factorial(n) - of_factorial(f) - whole_factorial_excess(s) - deviance

        def of_many(at: Self, s: Array, f: Array) -> Array:
            return at.beta_point(s, f).log_kernel() + log(1 / s + 1 / f)

        few = successes + failures <= SMALL_COUNT
        if self.logits is not None:
            few = few & (abs(primal(self.logits)) < EXTREME_LOG_ODDS)
        value = branch(few, of_few, of_many, self.detached(), successes, failures)
        excess = partial(self._excess, successes, failures)
        return with_partials(
            value,
            (self.logits, excess),
            (self.probs, lambda: excess() / (primal(self.p) * primal(self.q))),
        )
