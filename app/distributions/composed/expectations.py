"""Expected values, piece by piece: as integrals over each family's quantiles, or as sums."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from math import inf
from typing import Any

import numpy as np

from app.distributions.composed.masses import weighted_sum
from app.distributions.composed.pieces import Piece, Pieces
from app.distributions.composed.transforms import Transform, forward
from app.distributions.composed.window import Window
from app.distributions.families.asymmetric_laplace import AsymmetricLaplace
from app.distributions.families.laplace import Laplace
from app.numerics.array import Array
from app.numerics.branching import branch, patch, where
from app.numerics.dual import primal
from app.numerics.elementary import exp
from app.numerics.estimates import Estimate
from app.numerics.quadrature import estimate_in_logs
from app.numerics.summation import estimate_sum
from app.numerics.wide import narrow

Function = Callable[..., Array]

_TOLERANCE = 1e-10
# The tails of a discrete family beyond this share add nothing to any moment.
_NEGLIGIBLE = 1e-40


def expectation(pieces: Pieces, function: Function, *arguments: Any) -> Array:
    """The mean of `function(y, *arguments)`, or NaN. It must converge, and be smooth."""
    weights, totals, masses = [], [], []
    for piece in chain.from_iterable(map(_smooth_parts, pieces)):
        window = Window.of(piece.family, piece.first, piece.last)
        log_mass = primal(window.log_mass)
        method = partial(_summed if piece.family.discrete else _integrated, function)
        has_mass = log_mass > -inf
        totals.append(patch(0.0, has_mass, method, window, piece.transforms, arguments))
        masses.append(where(has_mass, _unit(window), 0.0))
        weights.append(where(has_mass, piece.weight * exp(piece.log_factor + log_mass), 0.0))
    return weighted_sum(weights, totals) / weighted_sum(weights, masses)


def _smooth_parts(piece: Piece) -> Iterator[Piece]:
    if not isinstance(piece.family, Laplace | AsymmetricLaplace):
        yield piece
        return
    kink = primal(piece.family._mode())
    split = (kink > piece.first) & (kink < piece.last)
    yield piece._replace(last=where(split, kink, piece.last))
    yield piece._replace(first=where(split, kink, piece.first), weight=piece.weight * split)


def _unit(window: Window) -> Array:
    """1, with the slopes of the window's mass.

    Integrals are taken with it and divided by it. A slope that is 0 by cancellation would otherwise
    be all rounding, and never settle.
    """
    return exp(window.log_mass - primal(window.log_mass))


def _integrated(
    function: Function, window: Window, transforms: tuple[Transform, ...], arguments: Any
) -> Array:
    def term(odds: Array, window: Window, transforms: tuple[Transform, ...], rest: Any) -> Array:
        share = np.minimum(odds, 1.0) / (1 + odds)
        x = branch(
            odds < 1,
            lambda window, share: window.quantile(share, upper=False),
            lambda window, share: window.quantile(share, upper=True),
            window,
            share,
        )
        return function(forward(transforms, x), *rest) * (share * (1 - share)) * _unit(window)

    return estimate_in_logs(term, window, transforms, arguments).within(_TOLERANCE)


def _summed(
    function: Function, window: Window, transforms: tuple[Transform, ...], arguments: Any
) -> Array:
    def term(k: Array, window: Window, transforms: tuple[Transform, ...], rest: Any) -> Array:
        log_prob = window.base._at_point("log_prob", k)
        mass = exp(log_prob - primal(window.log_mass))
        # A mass of 0 can have a slope, which its logarithm does not carry.
        mass = patch(mass, log_prob == -inf, _vanishing, window, k)
        return function(forward(transforms, k), *rest) * mass

    least, most = (window.quantile(np.float64(_NEGLIGIBLE), upper) for upper in (False, True))
    first = narrow(np.maximum(least - 2, window.lower))
    last = narrow(np.minimum(most + 2, window.upper))
    peak = np.minimum(np.maximum(narrow(primal(window.base._mode())), first), last)
    known = window, transforms, arguments
    block = 0 * narrow(primal(term(peak, *known)))
    rising = estimate_sum(term, first, peak - first + 1 + block, *known)
    count = last - peak + block
    falling = patch(Estimate(), count > 0, partial(estimate_sum, term), peak + 1, count, *known)
    return rising.plus(falling).within(_TOLERANCE)


def _vanishing(window: Window, k: Array) -> Array:
    return window.base._at_point("prob", k) * np.minimum(exp(-primal(window.log_mass)), 1e300)
