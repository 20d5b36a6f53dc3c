"""Derives a discrete family's formulas from its masses, by summation and searches."""

from collections.abc import Callable
from math import inf, nan
from typing import Any, Self

import numpy as np

from variate.algorithms.integration.density import LOG_FLOOR
from variate.algorithms.integration.evaluator import Term
from variate.algorithms.integration.sums import add_up
from variate.core.support import Centre, Point
from variate.families.bases.derived.common import MOMENT_FLOOR, Derived, LogTail, costing
from variate.families.bases.derived.entropy import mass_entropy
from variate.families.bases.discrete import Discrete
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, patch_rare, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import exp, log, sqrt, square
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.integers import least_integer
from variate.numerics.solvers.summation import TERMS_PER_STRIDE
from variate.numerics.special.normal import normal_quantile

# A sum costs about this many masses: a few strides on NumPy, and the search for their end.
_SUM = 8 * TERMS_PER_STRIDE
# A sum stops where the masses have fallen by this much, in logarithm, from its first.
_LOG_NEGLIGIBLE = -90.0
# Up to this width, an entropy is quicker term by term than in strides.
_NARROW = 12


class DerivedDiscrete(Derived, Discrete):
    """A family needs only `log_prob`, and replaces any other formula by writing it.

    Tails, moments and the entropy are sums, and `direct_tail` makes the four tails faster. A sum
    runs to each finite end of the support. Toward an infinite end the masses must fall steadily,
    and fast enough to be negligible by 2^53. Quantiles are searched for from
    `approximate_quantile`. The mode is searched for too, so the masses must have one peak.
    """

    # `Discrete` handles degenerate parameters, and leaves the others to its hooks.
    stddev = Discrete.stddev
    entropy = Discrete.entropy

    def cost(self, operation: str) -> int:
        if operation in self.costs:
            return self.costs[operation]
        if operation in ("icdf", "isf", "median", "sample"):
            return 8 * self.cost("cdf")
        hooks = {"stddev": "variance", "entropy": "regular_entropy"}
        return super().cost(hooks.get(operation, operation))

    def bulk(self) -> Centre:
        middle, width = self.detached().rough_bulk()
        return Centre(Point(np.floor(narrow(middle))), np.maximum(width, 1.0))

    def approximate_quantile(self, level: Array, upper: bool) -> tuple[Array, Array]:
        middle, width = self.rough_bulk()
        z = normal_quantile(level)
        return middle - 0.5 + width * (-z if upper else z), 1 + sqrt(width)

    def expanded_quantile(self, level: Array, upper: bool) -> tuple[Array, Array]:
        """The Cornish-Fisher (1937) expansion with Sheppard's correction, and a generous bound.

        It suits a count whose cumulants are no larger than its variance, such as a sum or a
        difference of independent Bernoulli or Poisson variables.
        """
        w = -normal_quantile(level) if upper else normal_quantile(level)
        variance, skew, w2 = self.variance(), self.skewness(), square(w)
        stddev = sqrt(variance)
        cubic = (self.excess_kurtosis() * (w2 - 3) - 1 / variance) / 24
        cubic = cubic - square(skew) * (2 * w2 - 5) / 36
        x = self.mean() + (stddev * (w + skew * (w2 - 1) / 6 + w * cubic) - 0.5)
        of_tail = (stddev + abs(w)) * (2.0**-40 + 2.0**-51 / (1 - level))
        return x, 0.05 * (2 + square(w2)) / variance + of_tail + 2.0**-50 * abs(x)

    @costing(log_prob=_SUM)
    def direct_tail(self, k: Array) -> LogTail:
        def term(n: Point, self: Self, log_unit: Array) -> list[Term]:
            return [Term(exp(self.log_prob(n.anchor) - log_unit))]

        plain, k = self.detached(), narrow(primal(k))
        is_upper = k + 0.5 > plain.rough_bulk()[0]
        near = k + is_upper
        far = branch(
            is_upper, lambda at, k: at._last(k, 1.0), lambda at, k: at._last(k, -1.0), plain, near
        )
        # Toward a finite end the masses may rise again.
        log_unit = np.maximum(plain.log_prob(near), plain.log_prob(far))
        (total,) = add_up(term, np.minimum(near, far), np.maximum(near, far), [], self, log_unit)
        return LogTail(log_unit + log(total), is_upper)

    @costing(log_prob=_SUM)
    def expectation(self, function: Callable[..., Array], *arguments: Any) -> Array:
        def term(k: Point, self: Self, arguments: Any) -> list[Term]:
            mass = exp(self.log_prob(k.anchor))
            value = where(mass > 0, mass * function(k, *arguments), 0.0)
            return [Term(value, MOMENT_FLOOR * mass)]

        return self._sum(term, arguments)

    @costing(log_prob=_SUM)
    def regular_entropy(self) -> Array:
        (middle, _), width = self.bulk()
        entropy = patch(nan, width < _NARROW, mass_entropy, self, middle)
        return patch_rare(entropy, np.isnan(primal(entropy)), type(self)._entropy_in_strides, self)

    def _entropy_in_strides(self) -> Array:
        def term(k: Point, self: Self, _: Any) -> list[Term]:
            log_mass = self.log_prob(k.anchor)
            mass = exp(log_mass)
            return [Term(where(mass > 0, -mass * log_mass, 0.0), LOG_FLOOR * mass)]

        return self._sum(term, ())

    @costing(log_prob=16)
    def mode(self) -> Array:
        def fall(k: Array, plain: Self) -> Array:
            here, following = (plain.at_point("log_prob", n) for n in (k, k + 1))
            return narrow(here - following)

        plain = self.detached()
        return least_integer(fall, plain.bulk().point.anchor, 1.0, *plain.support_ends(), plain)

    def _sum(self, term: Callable[..., list[Term]], arguments: Any) -> Array:
        plain = self.detached()
        middle = plain.bulk().point.anchor
        first, last = plain._last(middle, -1.0), plain._last(middle, 1.0)
        return add_up(term, first, last, [middle], self, arguments)[0]

    def _last(self, start: Array, direction: float) -> Array:
        """The last integer that a sum from `start` needs, going in this direction."""

        def surplus(steps: Array, plain: Self, start: Array, least: Array) -> Array:
            return narrow(least - plain.log_prob(start + direction * steps))

        def searched(plain: Self, start: Array, _: Array) -> Array:
            least, width = plain.log_prob(start) + _LOG_NEGLIGIBLE, narrow(plain.bulk().width)
            steps = least_integer(surplus, np.ceil(width), width, 0.0, inf, plain, start, least)
            return start + direction * steps

        end = self.support_ends()[direction > 0]
        return branch(np.isinf(end), searched, lambda *known: known[-1], self, start, end)
