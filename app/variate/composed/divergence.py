"""What the divergence must know of a composition. Its entropy comes from the same integral."""

from math import inf
from typing import Any

import numpy as np

from variate.algorithms.divergence.breakpoints import clipped
from variate.algorithms.divergence.integrated import integrated
from variate.algorithms.divergence.pair import Pair
from variate.algorithms.divergence.summed import summed
from variate.composed.base import Composed
from variate.composed.maps import AffineMap, are_decreasing, clamp_value, forward_end
from variate.composed.pieces import Piece, swap_where
from variate.core.formulas import Parametric
from variate.core.masses import log_weighted_sum
from variate.core.support import Breakpoints
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal, with_value


class _Flat(Parametric):
    """A density or mass of 1 everywhere. The divergence from it is minus the entropy."""

    def at_point(self, operation: str, x: Array) -> Array:
        return np.float64(0)

    def shifted_log_prob(self, anchor: Array, offset: Array) -> Array:
        return np.float64(0)

    def breakpoints(self) -> Breakpoints:
        return Breakpoints([], [])


def entropy_of(whole: Composed) -> Array:
    flat: Any = _Flat()
    # Nodes far in a tail always leave the range of doubles, and are recomputed one by one.
    with np.errstate(all="ignore"):
        pair = Pair.of(whole, flat, frozenset())
        pair = pair._replace(distance=pair.distance + inf)
        return -(summed if whole.discrete else integrated)(pair)


def breakpoints_of(whole: Composed) -> Breakpoints:
    lower, upper, _ = whole.support()
    centres, ends = [], []
    for piece in whole.pieces:
        for centre in piece.family.breakpoints().centres:
            inside = (centre > piece.first) & (centre < piece.last)
            centres.append(primal(where(inside, forward_end(piece.transforms, centre), lower)))
        ends += [clipped(end, lower, upper) for end in (piece.lower, piece.upper)]
    return Breakpoints(centres, ends)


def shifted_log_prob_of(whole: Composed, anchor: Array, offset: Array) -> Array:
    if whole.discrete:
        return whole.at_point("log_prob", anchor + offset)
    logs = [_shifted_log_prob(piece, anchor, offset) for piece in whole.pieces]
    return log_weighted_sum([piece.weight for piece in whole.pieces], logs)


def _shifted_log_prob(piece: Piece, anchor: Array, offset: Array) -> Array:
    inside = (offset >= primal(piece.lower - anchor)) & (offset <= primal(piece.upper - anchor))
    first, last = map(primal, piece.reach())
    start, stop = swap_where(are_decreasing(piece.transforms), first, last)
    on_end = (anchor == piece.lower) | (anchor == piece.upper)
    end, log_prob = where(anchor == piece.lower, start, stop), piece.log_factor
    for count, step in reversed(list(enumerate(piece.transforms))):
        anchor, offset = step.shifted_inverse(anchor, offset)
        if isinstance(step, AffineMap):
            # An end must come back as the very end, which may be a pole.
            exact = primal(forward_end(piece.transforms[:count], end))
            anchor = with_value(anchor, where(on_end, exact, primal(anchor)))
        else:
            on_end = np.False_
        log_prob = log_prob - step.log_jacobian(anchor + offset)
    offset = clamp_value(offset, first - primal(anchor), last - primal(anchor))
    return where(inside, log_prob + piece.family.shifted_log_prob(anchor, offset), -inf)
