"""Derivatives in a weight of 0, at points where only its component would have mass.

A probability of 0 has no logarithm to carry them, so they are added up from the pieces.
"""

from math import inf

import numpy as np

from variate.composed.base import Composed
from variate.composed.chains import inverse_with_log_jacobian
from variate.composed.pieces import Piece, Pieces, is_needed
from variate.numerics.arithmetic.array import Array, any_mask
from variate.numerics.arithmetic.branching import patch_rare, where
from variate.numerics.arithmetic.dual import primal, tangents
from variate.numerics.arithmetic.elementary import exp
from variate.numerics.solvers.approximation import map_components


def with_absent_parts(whole: Composed, operation: str, x: Array, result: Array) -> Array:
    """`result` of a point operation, with those derivatives put in."""
    weights = [whole.block[name] for name in whole.weight_inputs()]
    if operation == "log_prob" or not any(map(tangents, weights)):
        return result
    lower, upper, _ = whole.support()
    is_above = x >= upper
    is_below = x < lower if whole.discrete else x <= lower
    is_empty = result == 0 if operation == "prob" else is_above | is_below
    is_empty = is_empty & np.isfinite(primal(result)) & any_mask(w == 0 for w in weights)
    known = whole.pieces, operation, primal(x), is_above, result
    return patch_rare(result, is_empty, _with_derivatives, *known)


def _with_derivatives(
    pieces: Pieces, operation: str, x: Array, is_above: Array, result: Array
) -> Array:
    total: Array = 0.0
    for piece in pieces:
        if operation == "prob":
            added = _density(piece, x)
        else:
            after = np.floor(x) + 1 if piece.family.discrete else x
            added = _mass(piece.cut(where(is_above, after, -inf), where(is_above, inf, x)))
            added = where(is_above == operation.endswith("sf"), added, -added)
        total = total + where((piece.weight == 0) & is_needed(piece.weight), added, 0.0)
    return map_components(lambda new, old: where(new == 0, old, new), total, result)


def _mass(piece: Piece) -> Array:
    return piece.weight * exp(primal(piece.log_mass()))


def _density(piece: Piece, y: Array) -> Array:
    x, log_jacobian = inverse_with_log_jacobian(piece.transforms, y)
    log_prob = piece.family.at_point("log_prob", x) + piece.log_factor
    log_prob = log_prob if piece.family.discrete else log_prob - log_jacobian
    is_inside = (y >= piece.lower) & (y <= piece.upper)
    return where(is_inside, piece.weight * exp(primal(log_prob)), 0.0)
