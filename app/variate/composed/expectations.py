"""Expected values, piece by piece: as integrals over each family's quantiles, or as sums."""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import chain
from math import inf
from operator import add
from typing import Any, NamedTuple

import numpy as np

from variate.composed.maps import Map, forward
from variate.composed.pieces import Piece, Pieces
from variate.composed.window import Window
from variate.core.masses import log_between, weighted_sum
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, tangents, with_value
from variate.numerics.arithmetic.elementary import exp
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.approximation import Approximation
from variate.numerics.solvers.quadrature import integrate_in_logs
from variate.numerics.solvers.summation import approximate_sum

Function = Callable[..., Array]

_TOLERANCE = 1e-10
# The tails of a discrete family beyond this share add nothing to any moment.
_NEGLIGIBLE = 1e-40


def expectation(pieces: Pieces, function: Function, *arguments: Any) -> Array:
    """The mean of `function(y, *arguments)`, or NaN. It must converge, and be smooth."""
    weights, means = [], []
    for piece in chain.from_iterable(map(_smooth_parts, pieces)):
        window = Window.of(piece.family, piece.first, piece.last)
        has_mass = window.log_mass > -inf
        integrand = _Integrand(function, piece.transforms, arguments)
        means.append(patch(0.0, has_mass, _mean_between, piece, integrand))
        weights.append(where(has_mass, piece.weight * exp(piece.log_factor + window.log_mass), 0.0))
    return weighted_sum(weights, means) / reduce(add, weights)


class _Integrand(NamedTuple):
    """A function of the family's own variable, less a constant."""

    function: Function
    transforms: tuple[Map, ...]
    arguments: Any
    baseline: Array = 0.0

    def at(self, x: Array) -> Array:
        return self.function(forward(self.transforms, x), *self.arguments) - self.baseline


def _smooth_parts(piece: Piece) -> Iterator[Piece]:
    """The piece, cut at each of its family's kinks. A part that is empty has weight 0."""
    for kink in map(primal, piece.family.kinks()):
        is_inside = (kink > piece.first) & (kink < piece.last)
        yield piece._replace(
            last=where(is_inside, kink, piece.last), weight=piece.weight * is_inside
        )
        piece = piece._replace(first=where(is_inside, kink, piece.first))
    yield piece


def _mean_between(piece: Piece, integrand: _Integrand) -> Array:
    """The bounds are held still: what they move may lie too deep in a tail for any node to see."""
    first, last = primal(piece.first), primal(piece.last)
    mean = _mean_over(Window.of(piece.family, first, last), integrand)
    for bound, ends in ((piece.first, (piece.first, last)), (piece.last, (first, piece.last))):
        if tangents(bound):
            added = log_between(piece.family.detached(), *ends)
            excess = primal(integrand.at(primal(bound)) - mean)
            excess = where(np.isfinite(excess), excess, 0.0)
            mean = mean + with_value(added * excess, 0.0)
    return mean


def _mean_over(window: Window, integrand: _Integrand) -> Array:
    # Far in a tail the slopes of the mass are huge, and would drown those of a large mean.
    typical = primal(integrand.at(window.quantile(np.float64(0.5), upper=False)))
    baseline = where(np.isfinite(typical), typical, 0.0)
    method = _summed if window.base.discrete else _integrated
    estimate = method(window, integrand._replace(baseline=baseline))
    excess = estimate.plus(Approximation(magnitude=abs(baseline))).within(_TOLERANCE)
    return baseline + excess / _unit(window)


def _unit(window: Window) -> Array:
    """1, with the slopes of the window's mass.

    Integrals are taken with it and divided by it. A slope that is 0 by cancellation would otherwise
    be all rounding, and never settle.
    """
    return exp(window.log_mass - primal(window.log_mass))


def _integrated(window: Window, integrand: _Integrand) -> Approximation:
    def term(odds: Array, window: Window, integrand: _Integrand) -> Array:
        share = np.minimum(odds, 1.0) / (1 + odds)
        x = branch(
            odds < 1,
            lambda window, share: window.quantile(share, upper=False),
            lambda window, share: window.quantile(share, upper=True),
            window,
            share,
        )
        return integrand.at(x) * (share * (1 - share)) * _unit(window)

    return integrate_in_logs(term, window, integrand)


def _summed(window: Window, integrand: _Integrand) -> Approximation:
    def term(k: Array, window: Window, integrand: _Integrand) -> Array:
        log_prob = window.base.at_point("log_prob", k)
        return integrand.at(k) * exp(log_prob - primal(window.log_mass))

    least, most = (window.quantile(np.float64(_NEGLIGIBLE), upper) for upper in (False, True))
    first = narrow(np.maximum(least - 2, window.lower))
    last = narrow(np.minimum(most + 2, window.upper))
    peak = np.minimum(np.maximum(narrow(primal(window.base.mode())), first), last)
    known = window, integrand
    block = 0 * narrow(integrand.baseline + primal(window.log_mass))
    rising = approximate_sum(term, first, peak - first + 1 + block, *known)
    count = last - peak + block
    return rising.plus(
        patch(Approximation(), count > 0, approximate_sum, term, peak + 1, count, *known)
    )
