"""Every composition, however nested, is a weighted sum of plain families that are cut and mapped.

Supports, the probabilities of intervals and expectations are all worked out piece by piece.
"""

from collections.abc import Sequence
from functools import reduce
from math import inf, nan
from typing import NamedTuple, Self

import numpy as np

from variate.composed.chains import are_decreasing, forward_end, inverse
from variate.composed.monotone import Map
from variate.core.masses import log_between, log_weighted_sum
from variate.core.support import Support
from variate.core.univariate import Univariate
from variate.families.bases.discrete import Discrete
from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.solvers.approximation import components


class Piece(NamedTuple):
    """`family` from `first` to `last`, which `transforms` carry to `lower` and `upper`.

    The family's probabilities count `weight`·exp(`log_factor`) times. An empty piece has weight 0.
    """

    family: Univariate
    first: Array
    last: Array
    lower: Array
    upper: Array
    transforms: tuple[Map, ...] = ()
    weight: Array = np.float64(1)
    log_factor: Array = np.float64(0)

    def log_mass(self) -> Array:
        """The piece's probability, not counting its weight."""
        return self.log_factor + log_between(self.family, self.first, self.last)

    def base_ends(self) -> tuple[Array, Array]:
        """The ends of the piece before its transforms."""
        lower, upper, _ = self.family.support()
        first = where(self.first < lower, lower, self.first)
        return first, where(self.last > upper, upper, self.last)

    def mapped(self, transforms: Sequence[Map]) -> Self:
        ends = (forward_end(transforms, end) for end in (self.lower, self.upper))
        lower, upper = swap_where(are_decreasing(transforms), *ends)
        return self._replace(lower=lower, upper=upper, transforms=(*self.transforms, *transforms))

    def cut(self, lower: Array, upper: Array, *, may_widen: bool = False) -> Self:
        """What lies between two inclusive bounds. A bound on an end counts as cutting it."""
        is_decreasing = are_decreasing(self.transforms)
        from_below = (lower >= self.lower) & (lower > -inf)
        from_above = (upper <= self.upper) & (upper < inf)
        start, stop = swap_where(is_decreasing, self.first, self.last)
        first, last = swap_where(
            is_decreasing,
            where(from_below, inverse(self.transforms, lower), start),
            where(from_above, inverse(self.transforms, upper), stop),
        )
        if self.transforms and not may_widen:
            # An end that a transform rounded onto its limit comes back as 0 or infinite.
            first = where(
                (first < self.first) & ((first == 0) | (first == -inf)), self.first, first
            )
            last = where((last > self.last) & ((last == 0) | (last == inf)), self.last, last)
        if self.family.discrete:
            first, last = self.family.possible_between(first, last)
            ends = (forward_end(self.transforms, end) for end in (first, last))
            lower, upper = swap_where(is_decreasing, *ends)
            empty = (first > last) | (first == inf) | (last == -inf)
        else:
            empty = (lower >= self.upper) | (upper <= self.lower) | (first >= last)
            lower, upper = (
                where(from_below, lower, self.lower),
                where(from_above, upper, self.upper),
            )
        return self._replace(
            first=where(empty, self.first, first),
            last=where(empty, self.last, last),
            lower=where(empty, self.lower, lower),
            upper=where(empty, self.upper, upper),
            weight=where(empty, 0.0, self.weight),
        )


Pieces = Sequence[Piece]


def pieces_of(distribution: Univariate) -> Pieces:
    pieces: Pieces = getattr(distribution, "pieces", ())
    if pieces:
        return pieces
    lower, upper, _ = distribution.support()
    if not isinstance(distribution, Discrete):
        # The support's own ends are not given as cuts, whose derivatives need a finite density.
        return [Piece(distribution, np.float64(-inf), np.float64(inf), lower, upper)]
    # A mass of 0 has no logarithm to carry its derivatives, so those are NaN.
    unknown = with_value(distribution.variance() * nan, np.float64(1))
    weight = where(distribution.has_first_order_mass(), unknown, 1.0)
    return [Piece(distribution, lower, upper, lower, upper, weight=weight)]


def log_mass_of(pieces: Pieces) -> Array:
    logs = [piece.log_mass() for piece in pieces]
    if len(pieces) == 1:
        weight = pieces[0].weight
        return where(weight > 0, logs[0] + with_value(weight, np.float64(0)), -inf)
    return log_weighted_sum([piece.weight for piece in pieces], logs)


def support_of(pieces: Pieces) -> Support:
    lowers = (where(piece.weight > 0, piece.lower, inf) for piece in pieces)
    uppers = (where(piece.weight > 0, piece.upper, -inf) for piece in pieces)
    return Support(
        reduce(lambda least, end: where(end < least, end, least), lowers),
        reduce(lambda greatest, end: where(end > greatest, end, greatest), uppers),
        pieces[0].family.discrete,
    )


def is_needed(weight: Array) -> Mask:
    """A piece that is cut off is not. One of weight 0 is, for its weight's derivative."""
    return any_mask(x != 0 for (x,) in components(weight))


def reach_of(pieces: Pieces) -> Support:
    """The support, as constants, if every piece that is needed were present."""
    lower, upper, integer = support_of(
        [piece._replace(weight=where(is_needed(piece.weight), 1.0, 0.0)) for piece in pieces]
    )
    return Support(primal(lower), primal(upper), integer)


def has_gap(pieces: Pieces) -> Mask:
    """Whether some piece ends before the support does, with no other to carry on."""
    spans = [(where(piece.weight > 0, piece.lower, inf), piece.upper) for piece in pieces]
    top = support_of(pieces).upper
    return any_mask(
        (start < inf) & (end < top) & ~any_mask((a <= end) & (end < b) for a, b in spans)
        for start, end in spans
    )


def swap_where(mask: Mask, first: Array, second: Array) -> tuple[Array, Array]:
    return where(mask, second, first), where(mask, first, second)
