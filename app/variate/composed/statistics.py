"""The statistics of a composition that have no closed form."""

import operator
from collections.abc import Callable
from functools import cache, partial
from math import inf, nan
from typing import Self

import numpy as np

from variate.algorithms.risk.areas import numerical_layer, tail
from variate.composed.base import Composed
from variate.composed.divergence import breakpoints_of, entropy_of, shifted_log_prob_of
from variate.composed.expectations import expectation
from variate.composed.maps import AffineMap, ExpMap, Map, PowerMap, SoftplusMap
from variate.composed.modes import mode_of
from variate.composed.pieces import Pieces, log_mass_of, pieces_of
from variate.composed.tail_indices import TailIndices
from variate.core.support import Breakpoints
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import exp, sqrt, square
from variate.numerics.caching import lazy_property
from variate.numerics.solvers.approximation import map_components, parts
from variate.runtime.specification import CLOSED_FORM_COST

# About how many quantiles one expectation takes, and how many expectations each statistic does.
_NODES = 600
_EXPECTATIONS = {
    "mean": 1, "variance": 2, "stddev": 2, "skewness": 4, "excess_kurtosis": 5, "mode": 1,
}  # fmt: skip
# How many densities the entropy takes for each piece.
_DENSITIES = 5000


class Integrated(Composed):
    """A composition whose statistics are expectations over its pieces, unless it knows better."""

    def cost(self, operation: str) -> int:
        if operation == "entropy":
            return _DENSITIES * self.piece_count() * self.cost("log_prob")
        return _NODES * _EXPECTATIONS[operation] * self._cost_of_a_node()

    def cost_of_layer(self) -> int:
        return _NODES * self._cost_of_a_node()

    def _cost_of_a_node(self) -> int:
        return self.cost_in_families(icdf=1, log_cdf=4, log_prob=4) + CLOSED_FORM_COST * len(
            self.block
        )

    def mode(self) -> Array:
        return mode_of(self)

    @lazy_property
    def _tails(self) -> TailIndices:
        return TailIndices.of(self.detached().pieces)

    def _moment(self, order: int, centre: Array) -> Array:
        """The moment about a constant. It is NaN where it diverges."""

        def integrated(self: Self, centre: Array) -> Array:
            return expectation(self.pieces, lambda y, centre: _raised(y - centre, order), centre)

        below, above = self._tails.diverge(order)
        exists = ~(below | above | self._tails.unknown) & np.isfinite(centre)
        return patch(np.float64(nan), exists, integrated, self, centre)

    @lazy_property
    def _finite_mean(self) -> Array:
        return self._moment(1, np.float64(0))

    @lazy_property
    def _about_mean(self) -> Callable[[int], Array]:
        """The moments about the mean as it was rounded, each worked out once."""
        return cache(partial(self._moment, centre=primal(self._finite_mean)))

    def mean(self) -> Array:
        below, above = self._tails.diverge(1)
        infinite = (below != above) & ~self._tails.unknown
        return where(infinite, where(above, inf, -inf), self._finite_mean)

    def variance(self) -> Array:
        undefined = np.logical_and(*self._tails.diverge(1))
        return where(np.logical_or(*self._tails.diverge(2)) & ~undefined, inf, self._about_mean(2))

    def skewness(self) -> Array:
        drift, second, third = map(self._about_mean, (1, 2, 3))
        return (third - 3 * drift * second) / stddev_power(3, second - square(drift))

    def excess_kurtosis(self) -> Array:
        drift, second, third, fourth = map(self._about_mean, (1, 2, 3, 4))
        fourth = fourth - drift * (4 * third - 6 * drift * second)
        return fourth / stddev_power(4, second - square(drift)) - 3

    def entropy(self) -> Array:
        return entropy_of(self)

    def breakpoints(self) -> Breakpoints:
        return breakpoints_of(self)

    def shifted_log_prob(self, anchor: Array, offset: Array) -> Array:
        return shifted_log_prob_of(self, anchor, offset)

    def has_infinite_upper_mean(self) -> Mask:
        return self._tails.diverge(1)[1]

    def layer(self, start: Array, stop: Array) -> Array:
        """What the values within the layer pay, and those above it."""

        def paid_within(pieces: Pieces, log_mass: Array, start: Array) -> Array:
            scaled = [p._replace(log_factor=p.log_factor - primal(log_mass)) for p in pieces]
            return exp(log_mass) * expectation(scaled, operator.sub, start)

        # A layer that reaches the end of the support follows that as it moves.
        top = where(stop < self.support().upper, stop, inf)
        pieces = [piece.cut(start, top) for piece in self.pieces]
        log_mass = log_mass_of(pieces)
        layer = patch(0.0, log_mass != -inf, paid_within, pieces, log_mass, start)
        layer = layer + where(top < inf, (stop - start) * tail(self, stop, upper=True), 0.0)
        # In a thin layer the payouts are mostly rounding, but the tail is smooth.
        unsettled = any_mask(np.isnan(part) for (part,) in parts(layer))
        by_tail = patch(nan, unsettled, numerical_layer, self, start, stop)
        layer = map_components(lambda x, other: where(np.isnan(x), other, x), layer, by_tail)
        return where((stop == inf) & self._tails.unknown, nan, layer)


def stddev_power(order: int, variance: Array) -> Array:
    """The third or fourth power of the standard deviation."""
    return variance * sqrt(variance) if order == 3 else square(variance)


def mean_log_jacobian(distribution: Univariate, step: Map) -> Array:
    """What a transform adds to the entropy of a distribution."""
    if isinstance(step, AffineMap):
        return step.log_jacobian(nan)
    if isinstance(step, ExpMap):
        return distribution.mean()
    mean = expectation(pieces_of(distribution), lambda x, step: step.log_jacobian(x), step)
    if isinstance(step, PowerMap):
        return mean
    # Where the others level off, the logarithm of their slope falls as -|x|.
    below, above = TailIndices.of(pieces_of(distribution.detached())).diverge(1)
    return where(below if isinstance(step, SoftplusMap) else below | above, -inf, mean)


def _raised(x: Array, order: int) -> Array:
    return x if order == 1 else x * _raised(x, order - 1)
