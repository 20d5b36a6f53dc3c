"""The base of families that have all their mass on the integers."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from math import inf, nan
from typing import Self

import numpy as np

from variate.core.boundaries import OUTSIDE
from variate.families.bases.defaults import WithDefaults
from variate.numerics.arithmetic.array import Array, Mask, all_of, any_of
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import Dual, primal, tangents
from variate.numerics.arithmetic.elementary import log, sqrt
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.integers import (
    MAX_EXACT_INTEGER,
    is_large,
    least_integer,
    look_up,
    span,
    tabulated,
)
from variate.runtime.stopping import checkpoint

_MASSES = ("log_prob", "prob")
# Above 2^53, where doubles skip integers, an estimate with this relative error is accepted as is.
_HUGE_QUANTILE_TOLERANCE = 2.0**-44


class Discrete(WithDefaults):
    """A distribution on a range of integers.

    `log_prob` and `prob` are called only with integers in the support, and the tail formulas only
    with those below its upper end. Neither they nor the quantile formulas are called with
    parameters for which `is_degenerate` holds.

    A family only approximates its quantiles. Near a step its own `cdf` or `sf` decides, so that
    `icdf(cdf(k))` is k. Quantiles are step functions of every input, so their derivatives are 0.
    """

    discrete = True
    layer_cost_in_tails = 300

    @abstractmethod
    def approximate_quantile(self, level: Array, upper: bool) -> tuple[Array, Array]:
        """An estimate x and its error bound.

        The lower quantile, or the upper one if `upper`, is the ceiling of a number within that
        bound of x.
        """

    @abstractmethod
    def regular_entropy(self) -> Array: ...

    def is_degenerate(self) -> Mask:
        """Where the parameters put all the mass on one value."""
        return np.False_

    def has_first_order_mass(self) -> Mask:
        """Where some mass is 0, and its derivatives are not."""
        return self.is_degenerate()

    def first_order_mass(self, k: Array, tail: bool) -> Array:
        """For a degenerate distribution, the mass at `k`, or in the tail beyond `k` if `tail`.

        Its value is 0, but its derivatives are not: to first order, a small variance v comes from a
        mass v on the integer next to the certain value.
        """
        gap = k - primal(self.mean())
        return where(abs(gap + 0.5) < 1 if tail else abs(gap) == 1, self.variance(), 0.0)

    def _zero_spread(self) -> Array:
        """The standard deviation or entropy of a degenerate distribution.

        It is 0, and its derivative is infinite in any parameter that changes the variance.
        """
        rates = tangents(self.variance())
        derivatives = {name: where(rate == 0, 0.0, rate * inf) for name, rate in rates.items()}
        return Dual(np.float64(0), derivatives) if derivatives else np.float64(0)

    def stddev(self) -> Array:
        return where(self.is_degenerate(), self._zero_spread(), self.regular_stddev())

    def entropy(self) -> Array:
        family = type(self)
        return branch(self.is_degenerate(), family._zero_spread, family.regular_entropy, self)

    def regular_stddev(self) -> Array:
        return sqrt(self.variance())

    def icdf(self, p: Array) -> Array:
        return self.quantile(p, upper=False)

    def isf(self, q: Array) -> Array:
        return self.quantile(q, upper=True)

    def median(self) -> Array:
        return self.at_level("icdf", np.float64(0.5))

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return self.at_level("icdf", uniforms[0])

    def at_point(self, operation: str, x: Array) -> Array:
        checkpoint()
        k = np.floor(x)
        formula = partial(self._at_integer, operation)
        result = tabulated(formula, k) if self._has_scalar_parameters() else formula(k)
        if operation in _MASSES and any_of(between := x > k):
            return where(between, OUTSIDE[operation][0], result)
        return result

    def _at_integer(self, operation: str, k: Array) -> Array:
        lower, upper = self.support_ends()
        is_bounded = self.bounds.lower != -inf
        is_below = k < lower if is_bounded else k == lower
        inside = ~is_below & (k < upper)
        if operation in _MASSES and any_of(upper < inf):
            inside = inside | (k == upper)

        def formula(k: Array) -> Array:
            certain = partial(Discrete._at_point_degenerate, operation=operation)
            return branch(self.is_degenerate(), certain, getattr(type(self), operation), self, k)

        if all_of(inside):
            return formula(k)
        result = formula(where(inside, k, lower if is_bounded else 0.0)) if any_of(inside) else nan
        below, above = OUTSIDE[operation]
        constant = where(is_below, below, above) if any_of(is_below) else above
        return patch(where(inside, result, constant), np.isnan(k), lambda: nan)

    def _at_point_degenerate(self, k: Array, operation: str) -> Array:
        """A point operation on a degenerate distribution, with its one-sided derivatives."""
        value, name = primal(self.mean()), operation.removeprefix("log_")
        if name == "prob":
            share = where(
                k == value,
                1 - self.first_order_mass(k, tail=True),
                self.first_order_mass(k, tail=False),
            )
        else:
            tail_mass = self.first_order_mass(k, tail=True)
            share = where(k >= value if name == "cdf" else k < value, 1 - tail_mass, tail_mass)
        return share if name == operation else where(share > 0, log(share), -inf)

    def at_level(self, operation: str, p: Array) -> Array:
        family, p = self.detached(), narrow(primal(p))
        regular = getattr(type(self), operation)

        def formula(p: Array) -> Array:
            return branch(family.is_degenerate(), lambda at, _: at.mean(), regular, family, p)

        inside = (p > 0) & (p < 1)
        if all_of(inside):
            return formula(p)
        lower, upper, _ = family.support()
        upper = where(family.is_degenerate(), family.mean(), upper)
        first, last = (lower, upper) if operation == "icdf" else (upper, lower)
        on_end = where(p == 0, first, where(p == 1, last, nan))
        return where(inside, formula(where(inside, p, 0.5)), on_end)

    def quantile(self, level: Array, upper: bool) -> Array:
        integers = (
            self._central_integers(level)
            if is_large(level) and self._has_scalar_parameters()
            else None
        )
        if integers is None:
            return self._verified_quantile(level, upper)
        steps = narrow(self._at_integer("sf" if upper else "cdf", integers))
        # A level beyond either end of the table gives NaN here, and is solved for below.
        answers = np.concatenate([integers, integers[-1:]])
        answers[0] = answers[-1] = nan
        k = look_up(steps, answers, level, -1 if upper else 1)
        return patch(k, np.isnan(k), self._verified_quantile, level, upper)

    def _central_integers(self, block: Array) -> Array | None:
        """The integers that hold nearly all the mass, and one below them. None if too many to
        tabulate.
        """
        mean, radius = self.mean(), self.stddev() * (6 + 4 * sqrt(abs(self.excess_kurtosis())))
        lower, upper, _ = self.support()
        first, last = np.maximum(mean - radius, lower), np.minimum(mean + radius + 1, upper)
        return span(np.floor(narrow(first)) - 1, np.floor(narrow(last)), block)

    def _verified_quantile(self, level: Array, upper: bool) -> Array:
        x, margin = map(narrow, self.approximate_quantile(level, upper))
        k = np.ceil(x)
        sure = abs(k - 0.5 - x) < 0.5 - margin
        if all_of(sure):
            return k
        sure = (
            sure
            | (margin == 0)
            | ((abs(x) > MAX_EXACT_INTEGER) & (margin <= _HUGE_QUANTILE_TOLERANCE * abs(x)))
        )
        return patch(k, ~sure, type(self).quantile_by_search, self, k, margin / 4, level, upper)

    def quantile_by_search(self, guess: Array, stride: Array, level: Array, upper: bool) -> Array:
        def surplus(k: Array, family: Self, level: Array) -> Array:
            return level - family.sf(k) if upper else family.cdf(k) - level

        return least_integer(surplus, guess, stride, *self.support_ends(), self, level)

    def support_ends(self) -> list[Array]:
        return [narrow(end) for end in self.support()[:2]]

    def _has_scalar_parameters(self) -> bool:
        """Whether the whole block has one set of parameters."""
        return not any(getattr(primal(x), "ndim", 0) for x in self.block.values())
