"""The statistics and the tail risk of a composition that have no closed form."""

import math
from math import inf, nan
from typing import Self

import numpy as np

from variate.algorithms.divergence.pair import cost_of_nodes
from variate.algorithms.integration.driver import NODES_PER_BREAKPOINT
from variate.algorithms.risk.areas import numerical_layer, tail
from variate.algorithms.risk.shortfall import by_layer
from variate.composed.base import Composed
from variate.composed.breakpoints import breakpoints_of
from variate.composed.ends import span_of
from variate.composed.entropy import entropy_of
from variate.composed.modes import mode_of
from variate.composed.moments import Expectations
from variate.composed.pieces import Piece, Pieces, is_needed, log_mass_of, reach_of
from variate.composed.shifted import ends_of, shifted_log_prob
from variate.composed.tail_indices import TailIndices
from variate.core.masses import log_weighted_sum, weighted_sum
from variate.core.support import Breakpoints, Point, Span, Support
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch, patch_rare, where
from variate.numerics.arithmetic.dual import primal, tangents, with_value
from variate.numerics.arithmetic.elementary import exp, sqrt, square
from variate.numerics.caching import lazy_property
from variate.runtime.specification import CLOSED_FORM_COST

# About how many integrals over each piece a statistic takes.
_INTEGRALS = {"mean": 1, "variance": 2, "stddev": 2, "skewness": 3, "excess_kurtosis": 4, "mode": 1}
_BREAKPOINTS_PER_PIECE = 3
# A layer is thin if it holds less than this share of the tail above its start.
_LOG_THIN = math.log(2.0**-12)


class Integrated(Composed):
    """A composition whose statistics are integrals or sums, unless it has a shorter way."""

    def cost(self, operation: str) -> int:
        if operation == "entropy":
            return cost_of_nodes(self)
        return _INTEGRALS[operation] * self._cost_of_an_integral()

    def cost_of_layer(self) -> int:
        return self._cost_of_an_integral()

    def _cost_of_an_integral(self) -> int:
        node = self.cost_in_families(log_prob=4) + CLOSED_FORM_COST * len(self.block)
        setting_up = self.cost_in_families(icdf=30, log_cdf=10)
        nodes = NODES_PER_BREAKPOINT * _BREAKPOINTS_PER_PIECE + self.irregular_count()
        return nodes * node + setting_up

    def mode(self) -> Array:
        return mode_of(self)

    @lazy_property
    def _tails(self) -> TailIndices:
        return TailIndices.of(self.detached().pieces)

    @lazy_property
    def _expectations(self) -> Expectations:
        return Expectations.of(self.pieces)

    def _moment(self, order: int, offset: Array = 0.0, unit: Array = 0.0) -> Array:
        """The moment about the centre plus a constant. It is NaN where it diverges."""
        below, above = self._tails.diverge(order)
        exists = ~(below | above | self._tails.unknown) & np.isfinite(offset) & np.isfinite(unit)
        known = self._expectations, order, offset, unit
        return patch(np.float64(nan), exists, Expectations.moment, *known)

    @lazy_property
    def _mean_offset(self) -> Array:
        return self._moment(1)

    @lazy_property
    def _second(self) -> Array:
        """The variance. Holding the mean constant changes none of its derivatives."""
        return self._moment(2, primal(self._mean_offset))

    @lazy_property
    def _third_about_constant(self) -> Array:
        return self._moment(3, primal(self._mean_offset), sqrt(primal(self._second)))

    def _drift(self) -> Array:
        """The mean less the constant that the moments are about: 0, with derivatives."""
        return self._mean_offset - primal(self._mean_offset)

    def mean(self) -> Array:
        below, above = self._tails.diverge(1)
        infinite = (below != above) & ~self._tails.unknown
        anchor, offset = self._expectations.centre
        return where(infinite, where(above, inf, -inf), anchor + (offset + self._mean_offset))

    def variance(self) -> Array:
        undefined = np.logical_and(*self._tails.diverge(1))
        return where(np.logical_or(*self._tails.diverge(2)) & ~undefined, inf, self._second)

    def skewness(self) -> Array:
        third = self._third_about_constant - 3 * self._drift() * self._second
        return third / stddev_power(3, self._second)

    def excess_kurtosis(self) -> Array:
        fourth = self._moment(4, primal(self._mean_offset), sqrt(primal(self._second)))
        if tangents(self._mean_offset):
            fourth = fourth - 4 * self._drift() * primal(self._third_about_constant)
        return fourth / stddev_power(4, self._second) - 3

    def entropy(self) -> Array:
        return entropy_of(self)

    def breakpoints(self) -> Breakpoints:
        return breakpoints_of(self.pieces, self.detached().pieces)

    def reach(self) -> Support:
        return reach_of(self.pieces)

    def spans(self) -> list[Span]:
        return list(map(span_of, self.pieces))

    @lazy_property
    def _ends(self) -> list[tuple[Point, Point]]:
        return list(map(ends_of, self.pieces))

    def shifted_log_prob(self, anchor: Array, offset: Array) -> Array:
        if self.discrete:
            return self.at_point("log_prob", anchor + offset)
        return self.log_prob_per(Point(anchor, offset), None)

    def log_prob_per(self, y: Point, unit: Array) -> Array:
        """The logarithm of the density times `unit`, where those two may all but cancel."""
        pairs = zip(self.pieces, self._ends, strict=True)
        logs = [shifted_log_prob(piece, ends, y, unit) for piece, ends in pairs]
        return log_weighted_sum([piece.weight for piece in self.pieces], logs)

    def has_infinite_upper_mean(self) -> Mask:
        return self._tails.diverge(1)[1]

    def layer(self, start: Array, stop: Array) -> Array:
        """What the values within the layer pay, and those above it."""

        def by_pieces(
            self: Self, start: Array, top: Array, pieces: Pieces, log_mass: Array
        ) -> Array:
            within = branch(log_mass != -inf, _partial_mean, _of_absent, pieces, log_mass, start)
            return within + where(top < inf, (top - start) * tail(self, top, upper=True), 0.0)

        def by_tail(self: Self, start: Array, top: Array, *_: object) -> Array:
            return numerical_layer(self, start, top)

        # An end of the support is not cut at, since mass may be piled within its rounding error.
        lower, upper, _ = self.reach()
        bottom, top = where(start > lower, start, -inf), where(stop < upper, stop, inf)
        pieces = [piece.cut(bottom, top) for piece in self.pieces]
        log_mass = log_mass_of(pieces)
        # The rounding of a thin layer's ends would show in its derivatives, but its tail is smooth.
        log_share = primal(log_mass) - self.detached().at_point("log_sf", start)
        is_thin = (log_share < _LOG_THIN) & (log_mass > -inf) & (top < inf) & (not self.discrete)
        is_thin = is_thin & (stop - start < 2.0**-12 * abs(start))
        layer = branch(is_thin, by_tail, by_pieces, self, start, top, pieces, log_mass)
        return where((stop == inf) & self._tails.unknown, nan, layer)

    def shortfall_from(self, x: Array, level: Array, surplus: Array) -> Array:
        def from_values(self: Self, x: Array, level: Array, surplus: Array) -> Array:
            pieces = [piece.cut(x + self.discrete, np.float64(inf)) for piece in self.pieces]
            above = _partial_mean(pieces, log_mass_of(pieces), np.float64(0))
            return (above + surplus * x) / (1 - level)

        # A layer from a remote quantile would cancel against that quantile.
        shortfall = by_layer(self, x, level)
        is_remote = np.isnan(primal(shortfall)) & (x < 0)
        return patch_rare(shortfall, is_remote, from_values, self, x, level, surplus)


def stddev_power(order: int, variance: Array) -> Array:
    """The third or fourth power of the standard deviation."""
    return variance * sqrt(variance) if order == 3 else square(variance)


def _of_absent(pieces: Pieces, _: Array, start: Array) -> Array:
    """`_partial_mean` where no piece has mass: 0, with derivatives in the weights of 0."""

    def if_present(piece: Piece, start: Array) -> Array:
        alone = piece._replace(weight=np.float64(1))
        log_mass = alone.log_mass()
        return primal(patch(0.0, log_mass != -inf, _partial_mean, [alone], log_mass, start))

    total: Array = 0.0
    for piece in pieces:
        if tangents(piece.weight):
            is_absent = (piece.weight == 0) & is_needed(piece.weight)
            paid = patch(0.0, is_absent, if_present, piece, start)
            total = total + where(is_absent, weighted_sum([piece.weight], [paid]), 0.0)
    return total


def _partial_mean(pieces: Pieces, log_mass: Array, start: Array) -> Array:
    """The integral of y - start over the pieces."""
    expectations = Expectations.of(pieces)
    total = exp(log_mass) * expectations.mean_less(start)
    if pieces[0].family.discrete or not tangents(total):
        return total
    # Mass that crosses a cut pays nothing. Next to a pole, even an ulp would show in derivatives.
    for piece, error in zip(pieces, expectations.errors_at(pieces, start), strict=True):
        if piece.transforms:
            paid = with_value(piece.weight * exp(piece.log_mass()) * error, 0.0)
            total = total - where(error == 0, 0.0, paid)
    return total
