"""Counts on a finite range whose neighbouring masses have a simple ratio."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np

from variate.algorithms.integration.evaluator import Term
from variate.algorithms.integration.sums import add_up
from variate.core.support import Point
from variate.families.bases.derived.common import LogTail
from variate.families.bases.derived.discrete import DerivedDiscrete
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, iterate, patch_rare, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import exp, log, log1p
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.integers import least_integer

_TERMS_PER_ROUND = 4
# A longer sum is quicker in strides, and has less rounding error that way.
_MAX_ROUNDS = 256
_NEGLIGIBLE = 2.0**-60
# A probability with a logarithm above this is found from its complement.
_NEARLY_CERTAIN = -0.05
# A tail this far below a level, in logarithm, leaves its complement at exactly 1.
_LOG_FAR_BELOW = -40.0
# A bound on the absolute error of a running sum of masses.
_CDF_ERROR = 2.0**-38
# A quantile is found by adding masses from the lower end if the mean is within this of it.
MAX_WALK = 128


class Recurrent(DerivedDiscrete):
    """Tails and quantiles come from multiplying ratios, which compiles and needs no logarithms."""

    @abstractmethod
    def log_mass(self, k: Array) -> Array:
        """The log mass, to a small absolute error."""

    @abstractmethod
    def mass_ratio(self, k: Array) -> tuple[Array, Array]:
        """The numerator and the denominator of P(k + 1) / P(k)."""

    def keeps_falling(self, upward: Mask) -> Mask:
        """Whether masses that have begun to fall in this direction never rise again."""
        return np.True_

    def distant_quantile(self, level: Array, upper: bool) -> tuple[Array, Array]:
        """`approximate_quantile` where the mass is far from the lower end."""
        return super().approximate_quantile(level, upper)

    def log_prob(self, k: Array) -> Array:
        def from_others(self: Self, k: Array) -> Array:
            return -log1p(self._odds_beyond(k, np.True_) + self._odds_beyond(k, np.False_))

        log_mass = self.log_mass(k)
        return patch_rare(log_mass, log_mass > _NEARLY_CERTAIN, from_others, self, k)

    def direct_tail(self, k: Array) -> LogTail:
        is_upper = k + 0.5 > self.detached().mean()
        log_tail = self._log_tail(k, is_upper)
        is_large = log_tail > _NEARLY_CERTAIN
        log_tail = patch_rare(log_tail, is_large, type(self)._log_tail, self, k, ~is_upper)
        return LogTail(log_tail, is_upper != is_large)

    def approximate_quantile(self, level: Array, upper: bool) -> tuple[Array, Array]:
        family, is_near = type(self), self.mean() - self.support().lower < MAX_WALK
        x, margin = branch(is_near, family._walk, family.distant_quantile, self, level, upper)
        return x, margin

    def quantile_by_search(self, guess: Array, stride: Array, level: Array, upper: bool) -> Array:
        def surplus(k: Array, family: Self, level: Array) -> Array:
            # One tail that underflowed would have the whole search redone in extended range.
            log_tail, is_upper = family.direct_tail(k)
            least = log(level) + _LOG_FAR_BELOW
            tail = LogTail(where(log_tail < least, least, log_tail), is_upper).probability(upper)
            return level - tail if upper else tail - level

        return least_integer(surplus, guess, stride, *self.support_ends(), self, level)

    def _log_tail(self, k: Array, upper: Mask) -> Array:
        first = where(upper, k + 1, k)
        return self.log_mass(first) + log1p(self._odds_beyond(first, upper))

    def _odds_beyond(self, k: Array, upward: Mask) -> Array:
        """The mass on one side of `k`, over the mass at `k`."""

        def advance(k: Array, left: Array, term: Array, total: Array, fixed: Any) -> Any:
            family, upward, step = fixed
            for _ in range(_TERMS_PER_ROUND):
                above, below = family.mass_ratio(k)
                ratio = where(upward, above, below) / where(upward, below, above)
                term = where(left > 0, term * ratio, 0.0)
                k, left, total = k + step, left - 1, total + term
            is_negligible = primal(term) * left <= _NEGLIGIBLE * primal(total)
            done = ~(left > 0) | is_negligible & family.keeps_falling(upward)
            return total, done, (k, left, term, total, fixed)

        lower, upper = self.support_ends()
        k, left = narrow(k), narrow(where(upward, upper - k, k - lower))
        start, fixed = where(upward, k, k - 1), (self, upward, where(upward, 1.0, -1.0))
        odds = iterate(advance, start, left, 1.0, 0.0, fixed, limit=_MAX_ROUNDS)
        is_unfinished = np.isnan(primal(odds))
        return patch_rare(odds, is_unfinished, type(self)._odds_in_strides, self, k, upward)

    def _odds_in_strides(self, k: Array, upward: Mask) -> Array:
        def term(n: Point, self: Self, log_unit: Array) -> list[Term]:
            return [Term(exp(self.log_mass(n.anchor) - log_unit))]

        lower, upper = self.support_ends()
        first, last = where(upward, k + 1, lower), where(upward, upper, k - 1)
        plain = self.detached()
        log_unit = np.maximum(plain.log_mass(first), plain.log_mass(last))
        (total,) = add_up(term, first, last, [plain.bulk().point.anchor], self, log_unit)
        return exp(log(total) + (log_unit - self.log_mass(k)))

    def _walk(self, level: Array, upper: bool) -> tuple[Array, Array]:
        def advance(k: Array, remaining: Array, mass: Array, family: Self) -> Any:
            surely_short = maybe_short = k
            for _ in range(_TERMS_PER_ROUND):
                remaining = remaining - mass
                surely_short = surely_short + (remaining > _CDF_ERROR)
                maybe_short = maybe_short + (remaining > -_CDF_ERROR)
                above, below = family.mass_ratio(k)
                k, mass = k + 1, narrow(mass * (above / below))
            # A whole number lies within the margin of a step, so the exact tail will decide.
            x = where(maybe_short > surely_short, surely_short, surely_short - 0.5)
            return x, ~(remaining > _CDF_ERROR), (k, remaining, mass, family)

        first = self.support_ends()[0]
        mass, share = narrow(exp(self.log_mass(first))), 1 - level if upper else level
        x = iterate(advance, first, share, mass, self, limit=_MAX_ROUNDS)
        return where(np.isnan(x), first + _MAX_ROUNDS * _TERMS_PER_ROUND, x), 0.25
