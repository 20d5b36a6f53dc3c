"""Integrals, element by element, by the double exponential rule.

The rule is the trapezoid's, after a change of variable that crowds the nodes toward both ends. It
converges fast when the integrand is smooth between them, whatever it does at the ends themselves.
"""

from collections.abc import Callable
from math import nan, pi
from typing import Any, NamedTuple

import numpy as np

from app.numerics.array import Array, Mask
from app.numerics.branching import branch, iterate, take, where
from app.numerics.dual import Dual, chain, primal, tangents

Integrand = Callable[..., Array]

# The outermost nodes are 1e-291 and 1e291 scales from the start.
_REACH = 6.75
# Each round halves the step, so an element takes from 128 to 4,096 nodes.
_FIRST_NODES = 64
_MOST_ROUNDS = 6
# What two rounds may differ by, as a share of the integral of the magnitude.
_TOLERANCE = 1e-12
# The most points that the integrand gets at once, unless the block itself has more.
_MOST_POINTS = 16_384


def integrate(
    integrand: Integrand, lower: Array, upper: Array, *arguments: Any, scale: Array = 1.0
) -> Array:
    """The integral of `integrand(x, *arguments)` from `lower` to `upper`. Either may be infinite.

    Whatever varies by element must be among `arguments`, which may hold anything that `take` can
    gather from. The result has slopes in them and in both limits. The value and each slope are
    good to 1e-12 of the integral of their magnitude, or else NaN.

    `scale` is roughly how far the bulk lies from `lower`: from `upper` if only that is finite, and
    from 0 if neither is. A spike that falls between all the first nodes is not seen, so split the
    range at kinks and narrow peaks. Put a singular end at 0, where the nodes can get close to it.

    >>> integrate(lambda x, slope: slope * x, 0.0, 3.0, np.array([1.0, 4.0])).round(12)
    array([ 4.5, 18. ])
    """

    def from_end(start: Array, stop: Array, scale: Array, arguments: Any) -> Array:
        forward = np.isfinite(start)
        path = _Path(where(forward, start, stop), where(forward, stop, start), scale, arguments)
        return where(forward, 1.0, -1.0) * _along(integrand, path)

    def from_zero(start: Array, stop: Array, *rest: Any) -> Array:
        return from_end(start, 0.0, *rest) + from_end(0.0, stop, *rest)

    start, stop = primal(lower), primal(upper)
    endless = np.isinf(start) & np.isinf(stop)
    total = branch(endless, from_zero, from_end, start, stop, primal(scale), arguments)
    for end, sign in ((lower, -1.0), (upper, 1.0)):
        if tangents(end):
            height = where(np.isinf(end.value), 0.0, primal(integrand(end.value, *arguments)))
            total = total + chain(0.0, [(end, sign * height)])
    return total


class _Path(NamedTuple):
    """The way from a finite `start` to `stop`, and what the integrand needs along it."""

    start: Array
    stop: Array
    scale: Array
    arguments: Any

    def term(self, integrand: Integrand, nearness: Array) -> Array:
        """The integrand times its weight, about `scale / nearness` from the start at the most."""
        span = self.stop - self.start
        share = 1 / (1 + abs(span) / self.scale)
        first_step = np.copysign(1 / (1 / abs(span) + 1 / self.scale), span)
        spread = 1 / (share + nearness)
        gone, left = first_step * spread, nearness * spread
        x = where(left < 0.5, self.stop - span * left, self.start + gone)
        return where(span == 0, 0.0, integrand(x, *self.arguments) * (gone * left))


def _along(integrand: Integrand, path: _Path) -> Array:
    def refine(nodes: int, total: Array, mass: Array, answer: Array, beyond: Array, path: _Path,
               block: Mask) -> Any:  # fmt: skip
        midway, midway_mass = _rule(integrand, path, block, nodes, 0.5)
        mass = (mass + midway_mass) / 2
        error = _partwise(abs, midway - total) / 2 + beyond
        total = (total + midway) / 2
        if tangents(total):
            answer = Dual(primal(answer), dict.fromkeys(total.tangents, nan) | tangents(answer))
        answer = _partwise(_settle, answer, total, error, mass)
        # A slope that stays unsettled is NaN by itself, and leaves the value as it is.
        waiting = block & False
        for part, estimate in _parts(answer, total):
            waiting = waiting | (np.isnan(part) & np.isfinite(estimate))
        done = ~waiting | (2 * nodes == _FIRST_NODES << _MOST_ROUNDS)
        return answer, done, (2 * nodes, total, mass, answer, beyond, path, block)

    first, last = (_weighted(integrand, path, np.float64(t)) for t in (-_REACH, _REACH))
    beyond = _partwise(abs, first) + _partwise(abs, last)
    block = np.isnan(primal(beyond))
    total, mass = _rule(integrand, path, block, _FIRST_NODES, 0.0)
    return iterate(refine, _FIRST_NODES, total, mass, nan, beyond, path, block, limit=_MOST_ROUNDS)


def _settle(answer: Array, estimate: Array, error: Array, mass: Array) -> Array:
    """The first estimate that is good enough, so that a value never depends on its slopes."""
    good = (error <= _TOLERANCE * mass) & np.isfinite(mass)
    return where(np.isnan(answer) & good, estimate, answer)


def _rule(
    integrand: Integrand, path: _Path, block: Mask, nodes: int, offset: float
) -> tuple[Array, Array]:
    """The integrand and its magnitude summed over evenly spaced nodes, times their step.

    The nodes are added in pairs, in an order that is the same for a block of any size.
    """
    size, step = block.size, 2 * _REACH / nodes
    if nodes > 1 and nodes * size > _MOST_POINTS:
        even, odd = (_rule(integrand, path, block, nodes // 2, (offset + k) / 2) for k in (0, 1))
        return (even[0] + odd[0]) / 2, (even[1] + odd[1]) / 2

    counts = np.arange(nodes, like=np.atleast_1d(block))
    t = (counts + offset) * step - _REACH
    if block.ndim:
        path = take(path, np.tile(np.arange(size, like=block), nodes))
    terms = _weighted(integrand, path, t, size) * step
    sums = terms, _partwise(abs, terms)
    while nodes > 1:
        nodes //= 2
        front, back = take(sums, slice(nodes * size)), take(sums, slice(nodes * size, None))
        sums = front[0] + back[0], front[1] + back[1]
    return sums if block.ndim else take(sums, 0)


def _weighted(integrand: Integrand, path: _Path, t: Array, repeats: int = 1) -> Array:
    nearness, stretch = np.exp(-pi / 2 * np.sinh(t)), pi / 2 * np.cosh(t)
    if repeats > 1:
        nearness, stretch = np.repeat(nearness, repeats), np.repeat(stretch, repeats)
    return path.term(integrand, nearness) * stretch


def _parts(*numbers: Array) -> list[tuple[Array, ...]]:
    """The values of `numbers` side by side, and then their slopes in each input."""
    slopes = [tuple(tangents(x).get(name, 0.0) for x in numbers) for name in _names(numbers)]
    return [tuple(map(primal, numbers)), *slopes]


def _partwise(function: Callable[..., Array], *numbers: Array) -> Array:
    """`function` of the values, and likewise of the slopes in each input."""
    value, *slopes = (function(*part) for part in _parts(*numbers))
    return Dual(value, dict(zip(_names(numbers), slopes, strict=True))) if slopes else value


def _names(numbers: tuple[Array, ...]) -> dict[str, None]:
    return dict.fromkeys(name for x in numbers for name in tangents(x))
