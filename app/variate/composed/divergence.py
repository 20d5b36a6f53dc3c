"""What the divergence must know of a composition. Its entropy comes from the same integral."""

from math import inf
from typing import Any, Self

import numpy as np

from variate.algorithms.divergence.beside import log_prob_beside
from variate.algorithms.divergence.breakpoints import Landmarks, clipped, landmarks
from variate.algorithms.divergence.integrated import integrated
from variate.algorithms.divergence.pair import Pair
from variate.algorithms.divergence.summed import summed
from variate.composed.base import Composed
from variate.composed.masses import log_weighted_sum
from variate.composed.pieces import Piece, swapped
from variate.composed.transforms import Affine, falls, forward_end, snapped
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal, with_value


class _Flat:
    """A density or mass of 1 everywhere. The divergence from it is minus the entropy."""

    def __init__(self) -> None:
        self._block: dict[str, Array] = {}

    def _bind(self, block: Any) -> Self:
        return self

    def _at_point(self, operation: str, x: Array) -> Array:
        return np.float64(0)


def entropy_of(whole: Composed) -> Array:
    flat: Any = _Flat()
    # Nodes far in a tail always leave the range of doubles, and are rescued one by one.
    with np.errstate(all="ignore"):
        pair = Pair.of(whole, flat, frozenset())
        pair = pair._replace(distance=pair.distance + inf)
        return -(summed if whole.discrete else integrated)(pair)


@landmarks.register(_Flat)
def _of_nothing(flat: Any) -> Landmarks:  # type: ignore[misc]
    return Landmarks([], [])


@landmarks.register
def _of_pieces(whole: Composed) -> Landmarks:
    lower, upper, _ = whole._support()
    centres, ends = [], []
    for piece in whole._pieces:
        for centre in landmarks(piece.family).centres:
            inside = (centre > piece.first) & (centre < piece.last)
            centres.append(primal(where(inside, forward_end(piece.transforms, centre), lower)))
        ends += [clipped(end, lower, upper) for end in (piece.lower, piece.upper)]
    return Landmarks(centres, ends)


@log_prob_beside.register
def _beside(whole: Composed, anchor: Array, offset: Array) -> Array:
    if whole.discrete:
        return whole._at_point("log_prob", anchor + offset)
    logs = [_beside_on_piece(piece, anchor, offset) for piece in whole._pieces]
    return log_weighted_sum([piece.weight for piece in whole._pieces], logs)


def _beside_on_piece(piece: Piece, anchor: Array, offset: Array) -> Array:
    inside = (offset >= primal(piece.lower - anchor)) & (offset <= primal(piece.upper - anchor))
    first, last = map(primal, piece.reach())
    start, stop = swapped(falls(piece.transforms), first, last)
    on_end = (anchor == piece.lower) | (anchor == piece.upper)
    end, log_prob = where(anchor == piece.lower, start, stop), piece.log_factor
    for count, step in reversed(list(enumerate(piece.transforms))):
        anchor, offset = step._inverse_beside(anchor, offset)
        if isinstance(step, Affine):
            # An end must come back as the very end, which may be a pole.
            exact = primal(forward_end(piece.transforms[:count], end))
            anchor = with_value(anchor, where(on_end, exact, primal(anchor)))
        else:
            on_end = np.False_
        log_prob = log_prob - step._log_slope(anchor + offset)
    offset = snapped(offset, first - primal(anchor), last - primal(anchor))
    return where(inside, log_prob + log_prob_beside(piece.family, anchor, offset), -inf)
