"""Smooth integrals inside formulas, by the double exponential rule (Takahasi and Mori, 1974).

The rule is the trapezoid's, after a change of variable that crowds the nodes toward both ends. It
converges fast when the integrand is smooth between them, whatever it does at the ends themselves.
Integrals over a distribution, which has peaks, jumps and tails, are in `algorithms/integration`.
"""

from collections.abc import Callable
from math import nan, pi
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, iterate, where
from variate.numerics.arithmetic.dual import Dual, chain, primal, tangents
from variate.numerics.solvers.approximation import (
    Approximation,
    components,
    fill_nan,
    map_components,
    sum_over_nodes,
)

Integrand = Callable[..., Array]

# The outermost nodes are 1e-291 and 1e291 scales from the start.
_REACH = 6.75
# Each round halves the step, so an element takes from 128 to 4,096 nodes.
_FIRST_NODES = 64
_MAX_ROUNDS = 6
# What two rounds may differ by, as a share of the integral of the magnitude.
_TOLERANCE = 1e-12


def integrate(
    integrand: Integrand,
    lower: Array,
    upper: Array,
    *arguments: Any,
    scale: Array = 1.0,
    tolerance: Array = _TOLERANCE,
) -> Array:
    """The integral of `integrand(x, *arguments)` from `lower` to `upper`. Either may be infinite.

    Whatever varies by element must be among `arguments`, which may hold anything that `take` can
    gather from. The result has derivatives in them and in both limits. The value and each
    derivative are good to `tolerance` times the integral of their magnitude, or else NaN.

    `scale` is roughly how far the bulk lies from `lower`: from `upper` if only that is finite, and
    from 0 if neither is. A spike that falls between all the first nodes is not seen, so split the
    range at kinks and narrow peaks. Put a singular end at 0, where the nodes can get close to it.

    >>> integrate(lambda x, factor: factor * x, 0.0, 3.0, np.array([1.0, 4.0])).round(12)
    array([ 4.5, 18. ])
    """

    def from_end(start: Array, stop: Array, *rest: Any) -> Array:
        forward = np.isfinite(start)
        path = _Path(where(forward, start, stop), where(forward, stop, start), *rest)
        return where(forward, 1.0, -1.0) * _along(integrand, path)

    def from_zero(start: Array, stop: Array, *rest: Any) -> Array:
        return from_end(start, 0.0, *rest) + from_end(0.0, stop, *rest)

    start, stop = primal(lower), primal(upper)
    is_whole_line = np.isinf(start) & np.isinf(stop)
    total = branch(
        is_whole_line, from_zero, from_end, start, stop, primal(scale), tolerance, arguments
    )
    for end, sign in ((lower, -1.0), (upper, 1.0)):
        if tangents(end):
            height = where(np.isinf(end.value), 0.0, primal(integrand(end.value, *arguments)))
            total = total + chain(0.0, [(end, sign * height)])
    return total


class _Path(NamedTuple):
    """The path from a finite `start` to `stop`, and what the integrand needs along it."""

    start: Array
    stop: Array
    scale: Array
    tolerance: Array
    arguments: Any

    def term(self, integrand: Integrand, odds: Array) -> Array:
        """The integrand times its weight, about `scale / odds` from the start at the most."""
        span = self.stop - self.start
        share = 1 / (1 + abs(span) / self.scale)
        first_step = np.copysign(1 / (1 / abs(span) + 1 / self.scale), span)
        spread = 1 / (share + odds)
        travelled, left = first_step * spread, odds * spread
        x = where(left < 0.5, self.stop - span * left, self.start + travelled)
        return where(span == 0, 0.0, integrand(x, *self.arguments) * (travelled * left))


def _along(integrand: Integrand, path: _Path) -> Array:
    """The integral along the path, or NaN if it does not converge."""

    def refine(
        nodes: int,
        total: Array,
        magnitude: Array,
        answer: Array,
        beyond: Array,
        path: _Path,
        block: Mask,
    ) -> Any:
        midway, midway_magnitude = _rule(integrand, path, block, nodes, 0.5)
        magnitude = (magnitude + midway_magnitude) / 2
        error = map_components(abs, midway - total) / 2 + beyond
        total = (total + midway) / 2
        if tangents(total):
            answer = Dual(primal(answer), dict.fromkeys(total.tangents, nan) | tangents(answer))
        answer = fill_nan(answer, Approximation(total, error, magnitude).within(path.tolerance))
        # A derivative that does not converge is NaN by itself, and leaves the value as it is.
        waiting = block & False
        for part, estimate in components(answer, total):
            waiting = waiting | (np.isnan(part) & np.isfinite(estimate))
        done = ~waiting | (2 * nodes == _FIRST_NODES << _MAX_ROUNDS)
        return answer, done, (2 * nodes, total, magnitude, answer, beyond, path, block)

    first, last = (_weighted(integrand, path, np.float64(t)) for t in (-_REACH, _REACH))
    beyond = map_components(abs, first) + map_components(abs, last)
    block = np.isnan(primal(beyond))
    total, magnitude = _rule(integrand, path, block, _FIRST_NODES, 0.0)
    start = _FIRST_NODES, total, magnitude, nan, beyond, path, block
    return iterate(refine, *start, limit=_MAX_ROUNDS)


def _rule(
    integrand: Integrand, path: _Path, block: Mask, nodes: int, offset: float
) -> tuple[Array, Array]:
    """The integrand and its magnitude summed over evenly spaced nodes, times their step."""
    step = 2 * _REACH / nodes

    def terms(counts: Array, size: int, path: _Path) -> Array:
        return _weighted(integrand, path, (counts + offset) * step - _REACH, size) * step

    return sum_over_nodes(terms, path, block, range(nodes))


def _weighted(integrand: Integrand, path: _Path, t: Array, repeats: int = 1) -> Array:
    odds, stretch = np.exp(-pi / 2 * np.sinh(t)), pi / 2 * np.cosh(t)
    if repeats > 1:
        odds, stretch = np.repeat(odds, repeats), np.repeat(stretch, repeats)
    return path.term(integrand, odds) * stretch
