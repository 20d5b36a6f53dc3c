"""The base of families that have all their mass on the integers."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from math import inf, nan
from typing import Self

import numpy as np

from variate.core.boundaries import OUTSIDE
from variate.distribution import Distribution
from variate.numerics.arithmetic.array import Array, Mask, all_of, any_of
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import Dual, primal, tangents
from variate.numerics.arithmetic.elementary import log, sqrt
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.integers import (
    CONTIGUOUS,
    is_large,
    least_integer,
    look_up,
    span,
    tabulated,
)
from variate.runtime.stopping import checkpoint

_MASSES = ("log_prob", "prob")
# An estimate this precise stands where doubles skip integers.
_PRECISE = 2.0**-44


class Discrete(Distribution):
    """A distribution on a range of integers.

    The formulas for points get an integer of the support: for the tails, one below its upper end.
    Neither they nor those for quantiles get the parameters that `_is_certain` picks out.

    A family only estimates its quantiles. Near a step its own `cdf` or `sf` decides, so that
    `icdf(cdf(k))` is k. Quantiles are steps in every input, and have no slopes.
    """

    discrete = True
    tails_per_layer = 300

    @abstractmethod
    def _estimate(self, level: Array, upper: bool) -> tuple[Array, Array]:
        """x and a margin: the lower or upper quantile is the ceiling of a number that near to x."""

    @abstractmethod
    def _uncertain_entropy(self) -> Array: ...

    def _is_certain(self) -> Mask:
        """Where the parameters leave one possible value."""
        return np.False_

    def _leak(self, k: Array, tail: bool) -> Array:
        """The mass at `k`, or in the tail that `k` cuts off from the certain value: 0, with slopes.

        To first order a variance v comes from a mass v on the next integer.
        """
        gap = k - primal(self._mean())
        return where(abs(gap + 0.5) < 1 if tail else abs(gap) == 1, self._variance(), 0.0)

    def _steep_zero(self) -> Array:
        """A measure of spread at a certain value: 0, and rising faster than the variance does."""
        rates = tangents(self._variance())
        slopes = {name: where(rate == 0, 0.0, rate * inf) for name, rate in rates.items()}
        return Dual(np.float64(0), slopes) if slopes else np.float64(0)

    def _stddev(self) -> Array:
        return where(self._is_certain(), self._steep_zero(), self._uncertain_stddev())

    def _entropy(self) -> Array:
        family = type(self)
        return branch(self._is_certain(), family._steep_zero, family._uncertain_entropy, self)

    def _uncertain_stddev(self) -> Array:
        return sqrt(self._variance())

    def _icdf(self, p: Array) -> Array:
        return self._quantile(p, upper=False)

    def _isf(self, q: Array) -> Array:
        return self._quantile(q, upper=True)

    def _median(self) -> Array:
        return self._at_level("icdf", np.float64(0.5))

    def _sample(self, uniforms: Sequence[Array]) -> Array:
        return self._at_level("icdf", uniforms[0])

    def _at_point(self, operation: str, x: Array) -> Array:
        checkpoint()
        k = np.floor(x)
        formula = partial(self._at_integer, operation)
        result = tabulated(formula, k) if self._is_single() else formula(k)
        if operation in _MASSES and any_of(between := x > k):
            return where(between, OUTSIDE[operation][0], result)
        return result

    def _at_integer(self, operation: str, k: Array) -> Array:
        lower, upper = self._ends()
        is_below = k < lower if lower > -inf else k == lower
        inside = ~is_below & (k < upper)
        if operation in _MASSES and any_of(upper < inf):
            inside = inside | (k == upper)

        def formula(k: Array) -> Array:
            certain = partial(Discrete._when_certain, operation=operation)
            return branch(
                self._is_certain(), certain, getattr(type(self), f"_{operation}"), self, k
            )

        if all_of(inside):
            return formula(k)
        result = formula(where(inside, k, 0.0)) if any_of(inside) else nan
        below, above = OUTSIDE[operation]
        constant = where(is_below, below, above) if any_of(is_below) else above
        return patch(where(inside, result, constant), np.isnan(k), lambda: nan)

    def _when_certain(self, k: Array, operation: str) -> Array:
        """A point's exact answer, with its slopes as the parameters move off the certain value."""
        value, name = primal(self._mean()), operation.removeprefix("log_")
        if name == "prob":
            share = where(k == value, 1 - self._leak(k, tail=True), self._leak(k, tail=False))
        else:
            leak = self._leak(k, tail=True)
            share = where(k >= value if name == "cdf" else k < value, 1 - leak, leak)
        return share if name == operation else where(share > 0, log(share), -inf)

    def _at_level(self, operation: str, p: Array) -> Array:
        family, p = self._without_slopes(), narrow(primal(p))
        regular = getattr(type(self), f"_{operation}")

        def formula(p: Array) -> Array:
            return branch(family._is_certain(), lambda at, _: at._mean(), regular, family, p)

        inside = (p > 0) & (p < 1)
        if all_of(inside):
            return formula(p)
        lower, upper, _ = family._support()
        upper = where(family._is_certain(), family._mean(), upper)
        first, last = (lower, upper) if operation == "icdf" else (upper, lower)
        on_end = where(p == 0, first, where(p == 1, last, nan))
        return where(inside, formula(where(inside, p, 0.5)), on_end)

    def _quantile(self, level: Array, upper: bool) -> Array:
        integers = self._bulk(level) if is_large(level) and self._is_single() else None
        if integers is None:
            return self._settled(level, upper)
        steps = narrow(self._at_integer("sf" if upper else "cdf", integers))
        # The table cannot tell how far beyond either of its ends a quantile lies.
        answers = np.concatenate([integers, integers[-1:]])
        answers[0] = answers[-1] = nan
        k = look_up(steps, answers, level, -1 if upper else 1)
        return patch(k, np.isnan(k), self._settled, level, upper)

    def _bulk(self, block: Array) -> Array | None:
        """The integers that hold nearly all the mass and one before them, if they are few."""
        mean, reach = self._mean(), self._stddev() * (6 + 4 * sqrt(abs(self._excess_kurtosis())))
        lower, upper, _ = self._support()
        first, last = np.maximum(mean - reach, lower), np.minimum(mean + reach + 1, upper)
        return span(np.floor(narrow(first)) - 1, np.floor(narrow(last)), block)

    def _settled(self, level: Array, upper: bool) -> Array:
        x, margin = map(narrow, self._estimate(level, upper))
        k = np.ceil(x)
        sure = abs(k - 0.5 - x) < 0.5 - margin
        if all_of(sure):
            return k
        sure = sure | (margin == 0) | ((abs(x) > CONTIGUOUS) & (margin <= _PRECISE * abs(x)))
        return patch(k, ~sure, type(self)._searched, self, k, margin / 4, level, upper)

    def _searched(self, guess: Array, stride: Array, level: Array, upper: bool) -> Array:
        def surplus(k: Array, family: Self, level: Array) -> Array:
            return level - family._sf(k) if upper else family._cdf(k) - level

        return least_integer(surplus, guess, stride, *self._ends(), self, level)

    def _ends(self) -> list[Array]:
        return [narrow(end) for end in self._support()[:2]]

    def _is_single(self) -> bool:
        """Whether the whole block has one set of parameters."""
        return not any(getattr(primal(x), "ndim", 0) for x in self._block.values())
