"""Families that have the area under either tail in closed form."""

from abc import abstractmethod
from functools import reduce
from operator import add
from typing import Self

import numpy as np

from variate.algorithms.risk.areas import numerical_layer, tail
from variate.families.bases.defaults import WithDefaults
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch_rare, where
from variate.numerics.arithmetic.dual import primal

# A sum that is at least this fraction of its terms' sizes has lost at most 8 bits to cancellation.
_CANCELLATION_LIMIT = 2.0**-8


class TailAreas(WithDefaults):
    """A layer is the difference of two tail areas. Quadrature is used only where that cancels."""

    layer_cost_in_tails = 30

    @abstractmethod
    def tail_area_terms(self, x: Array, upper: bool) -> tuple[Array, Array]:
        """Two terms that sum to E[(X - x)⁺] if `upper`, and otherwise to E[(x - X)⁺].

        `x` is a constant inside the support. A term that is not finite means that there is no
        closed form.
        """

    def layer(self, start: Array, stop: Array) -> Array:
        def from_above(self: Self, start: Array, stop: Array) -> tuple[Array, Array]:
            return self._between(start, stop, upper=True)

        def from_below(self: Self, start: Array, stop: Array) -> tuple[Array, Array]:
            area_below_cdf, fraction = self._between(stop, start, upper=False)
            return (stop - start) - area_below_cdf, fraction

        low = self.detached().at_point("sf", stop) > 0.5
        layer, fraction = branch(low, from_below, from_above, self, start, stop)
        return patch_rare(
            layer, ~(fraction > _CANCELLATION_LIMIT), numerical_layer, self, start, stop
        )

    def _between(self, near: Array, far: Array, upper: bool) -> tuple[Array, Array]:
        """The area under a tail between two points, and its ratio to the size of its terms."""
        terms = [*self._terms(near, upper), *(-term for term in self._terms(far, upper))]
        area = reduce(add, terms)
        size = reduce(add, (abs(primal(term)) for term in terms))
        return area, where(size == 0, 1.0, primal(area) / size)

    def _terms(self, x: Array, upper: bool) -> tuple[Array, Array]:
        def on_end(self: Self, x: Array) -> tuple[Array, Array]:
            whole = upper & (x < primal(self.support().upper))
            return where(whole, self.mean(), 0.0), where(whole, -x, 0.0)

        lower, top, _ = self.detached().support()
        inside = (x > lower) & (x < top)
        first, second = branch(inside, lambda at, x: at.tail_area_terms(x, upper), on_end, self, x)
        return first, second


class Centred(TailAreas):
    """A family whose partial mean about the mean, E[X - mean; X > x], has a closed form."""

    @abstractmethod
    def centred_partial_mean(self, x: Array) -> Array:
        """E[X - mean; X > x], which is also E[mean - X; X ≤ x].

        In Pearson's and Ord's systems this is the density times a quadratic. A discrete family
        gets an integer.
        """

    def tail_area_terms(self, x: Array, upper: bool) -> tuple[Array, Array]:
        distance = self.mean() - x if upper else x - self.mean()
        partial_mean = self.centred_partial_mean(np.floor(x) if self.discrete else x)
        return partial_mean, distance * tail(self, x, upper)

    def shortfall_from(self, x: Array, level: Array, surplus: Array) -> Array:
        def from_mean(self: Self, x: Array, level: Array, surplus: Array) -> Array:
            mean, lower = self.mean(), self.support().lower
            partial_mean = where(
                (x > primal(lower)) | self.discrete, self.centred_partial_mean(x), 0.0
            )
            return mean + (partial_mean + (x - mean) * surplus) / (1 - level)

        def from_quantile(self: Self, x: Array, level: Array, _: Array) -> Array:
            return x + add(*self._terms(x, upper=True)) / (1 - level)

        low = (level < 0.5) & (x < primal(self.support().upper))
        return branch(low, from_mean, from_quantile, self, x, level, surplus)


class SizeBiased(TailAreas):
    """A positive family whose size-biased distribution, x·f(x) / mean, has closed-form tails."""

    @abstractmethod
    def size_biased_tail(self, x: Array, upper: bool) -> Array:
        """The fraction of the mean that comes from above `x` if `upper`, or else from below."""

    def tail_area_terms(self, x: Array, upper: bool) -> tuple[Array, Array]:
        partial_mean, threshold_part = (
            self.mean() * self.size_biased_tail(x, upper),
            x * tail(self, x, upper),
        )
        return (partial_mean, -threshold_part) if upper else (threshold_part, -partial_mean)
