"""The entropy of a composition."""

from math import inf, nan
from typing import Any

import numpy as np

from variate.algorithms.divergence.integrated import integrated
from variate.algorithms.divergence.pair import Pair, in_doubles
from variate.algorithms.divergence.summed import summed
from variate.algorithms.integration.density import Restricted
from variate.composed.base import Composed
from variate.composed.maps import AffineMap, ExpMap, PowerMap, SoftplusMap
from variate.composed.moments import Expectations
from variate.composed.monotone import Map
from variate.composed.pieces import Piece, Pieces
from variate.composed.tail_indices import TailIndices
from variate.core.formulas import Parametric
from variate.core.support import Breakpoints, Point, Span
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import patch, where


class _Flat(Parametric):
    """A density or mass of 1 everywhere. The divergence from it is minus the entropy."""

    def at_point(self, operation: str, x: Array) -> Array:
        return np.float64(0)

    def shifted_log_prob(self, anchor: Array, offset: Array) -> Array:
        return np.float64(0)

    def breakpoints(self) -> Breakpoints:
        return Breakpoints()

    def spans(self) -> list[Span]:
        return [Span(Point(np.float64(-inf)), Point(np.float64(inf)))]


def entropy_of(whole: Composed) -> Array:
    if len(whole.pieces) == 1 and not whole.discrete:
        return _of_one_piece(whole.pieces[0], whole.detached().pieces[0])
    flat: Any = _Flat()
    # Probes far in a tail always leave the range of doubles, and are computed in extended range.
    with np.errstate(all="ignore"):
        return -(summed if whole.discrete else integrated)(Pair(in_doubles(whole), flat))


def mean_log_jacobian(pieces: Pieces, plain: Pieces, step: Map) -> Array:
    """What a transform adds to the entropy. `plain` are the pieces without derivatives."""

    def mean(pieces: Pieces, step: Map) -> Array:
        return Expectations.of(pieces).mean_log_jacobian(step)

    if isinstance(step, AffineMap):
        return step.log_jacobian(nan)
    if isinstance(step, PowerMap):
        return mean(pieces, step)
    # Far out, the others' log Jacobians are x for exp, and -|x| wherever the transform levels off.
    below, above = TailIndices.of(plain).diverge(1)
    rises: Mask = above & isinstance(step, ExpMap)
    falls = below if isinstance(step, ExpMap | SoftplusMap) else below | above
    infinite = where(rises, where(falls, nan, inf), -inf)
    return patch(infinite, ~(rises | falls), mean, pieces, step)


def _of_one_piece(piece: Piece, plain: Piece) -> Array:
    entropy = Restricted.of(piece.family, piece.first, piece.last).entropy()
    for count, step in enumerate(piece.transforms):
        before = [_up_to(piece, count)], [_up_to(plain, count)]
        entropy = entropy + mean_log_jacobian(*before, step)
    return entropy


def _up_to(piece: Piece, count: int) -> Piece:
    """The piece after only its first `count` transforms."""
    lower, upper = piece.base_ends()
    return piece._replace(lower=lower, upper=upper, transforms=()).mapped(piece.transforms[:count])
