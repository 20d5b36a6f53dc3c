"""What the quantiles of all compositions share: their ends, derivatives and root search."""

from collections.abc import Callable
from math import inf, nan
from typing import Any, Protocol

import numpy as np

from variate.composed.pieces import Pieces, log_mass_of
from variate.core.support import Support
from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import patch_rare, patch_uncommon, where
from variate.numerics.arithmetic.dual import primal, with_partials, with_value
from variate.numerics.arithmetic.elementary import exp, expm1, log
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.approximation import map_components
from variate.numerics.solvers.integers import least_integer
from variate.numerics.solvers.roots import solve

_CLOSE = 1e-10
# A point this near to a piece's end, relatively, may have been rounded from anywhere near it.
_END_ZONE = 2.0**-50
# A zone whose mass is this many times what the densities at its edges suggest holds a pole.
_LOG_POLE_EXCESS = 7.0
_SMALLEST, _LARGEST = 5e-324, 1.797693134862315e308


class HasQuantiles(Protocol):
    """A distribution, as far as a quantile depends on it."""

    @property
    def pieces(self) -> Pieces: ...

    def at_point(self, operation: str, x: Array) -> Array: ...

    def support(self) -> Support: ...


def on_end(distribution: HasQuantiles, upper: Mask, level: Array, direction: float) -> Array:
    """An end of the support as the quantile at `level`, which it follows in this direction."""
    support = distribution.support()
    end = where(upper, support.upper, support.lower)
    if support.integer:
        return end
    rate = level, lambda: direction / primal(distribution.at_point("prob", primal(end)))
    return end + with_partials(0.0, rate)


def with_quantile_derivatives(
    distribution: HasQuantiles, x: Array, upper: bool, share: Array = None
) -> Array:
    """The constant `x`, with the derivatives that keep its lower or upper tail as it is.

    For a quantile, that is equal to `share`.
    """
    direction = -1.0 if upper else 1.0
    log_tail, moved = _by_implicit_function(distribution, x, upper, share)
    lower, top, _ = distribution.support()
    ended = (x <= lower) | (x >= top)
    moved = patch_uncommon(moved, ended, on_end, distribution, x >= top, share, direction)
    if share is not None:
        # Near an end, rounding may take most of the quantile's distance from it.
        missed = direction * (primal(share) - exp(primal(log_tail)))
        is_rounded = abs(missed) > _CLOSE * primal(share)
        moved = patch_uncommon(
            moved, is_rounded, _past_rounding, distribution, with_value(moved, x), missed
        )
    if len(distribution.pieces) > 1:
        ends = (end for piece in distribution.pieces for end in (piece.lower, piece.upper))
        is_inner = any_mask(_is_in_zone(x, end) for end in ends) & ~ended
        moved = patch_rare(moved, is_inner, _on_inner_end, distribution, x, upper, share)
    return with_value(moved, x)


def _by_implicit_function(
    distribution: HasQuantiles, x: Array, upper: bool, share: Array
) -> tuple[Array, Array]:
    """The logarithm of the tail, and `x` with the derivatives that keep it equal to `share`."""
    direction = -1.0 if upper else 1.0
    log_tail = distribution.at_point("log_sf" if upper else "log_cdf", x)
    log_density = primal(distribution.at_point("log_prob", x))
    return log_tail, with_partials(
        x,
        (log_tail, lambda: -direction * exp(primal(log_tail) - log_density)),
        (share, lambda: direction * exp(-log_density)),
    )


def _zone(x: Array) -> Array:
    return _END_ZONE * abs(x) + 4 * _SMALLEST


def _is_in_zone(x: Array, end: Array) -> Mask:
    return (abs(x - primal(end)) <= _zone(x)) & np.isfinite(x)


def _on_inner_end(distribution: HasQuantiles, x: Array, upper: bool, share: Array) -> Array:
    """The derivatives on a piece's end inside the support, where the density may have a pole.

    They are those just beside the end, on the side with the greater density. If the mass is nearer
    to the end than any double is, they are those of the end itself.
    """
    zone = _zone(x)
    below, above = x - 2 * zone, x + 2 * zone
    sides = [primal(distribution.at_point("log_prob", at)) for at in (below, above)]
    log_density, beside = np.maximum(*sides), where(sides[0] > sides[1], below, above)
    _, moved = _by_implicit_function(distribution, beside, upper, share)
    most = log_density + log(4 * zone) + _LOG_POLE_EXCESS
    for piece in distribution.pieces:
        log_mass = primal(log_mass_of([piece.cut(below, above)])) + log(primal(piece.weight))
        at_lower, at_upper = (_is_in_zone(x, end) for end in (piece.lower, piece.upper))
        is_pole = (at_lower | at_upper) & (log_mass > most)
        moved = where(is_pole, where(at_lower, piece.lower, piece.upper), moved)
        most = where(is_pole, log_mass, most)
    return moved


def _past_rounding(distribution: HasQuantiles, x: Array, mass: Array) -> Array:
    distance = mass * exp(-distribution.at_point("log_prob", x))
    return x + map_components(lambda part: where(np.isfinite(part), part, 0.0), distance)


def root_of(
    imbalance: Callable[..., tuple[Array, Array]], start: Array, ends: Support, *arguments: Any
) -> Array:
    """The least x at which an imbalance, the logarithm of a ratio, is no longer negative.

    `imbalance(x, *arguments)` gives that, and Newton's step to its root. All are constants.
    """

    def correct(x: Array, one_sided: Mask, arguments: Any) -> tuple[Array, Mask]:
        excess, step = map(narrow, imbalance(x, *arguments))
        # Away from 0 the step is taken in log x, in which a power law is a straight line.
        step = where(one_sided & (x != 0), x * expm1(step / x), step)
        # In a gap of the support there is no step to take, only a side to turn to.
        toward_root = where(excess < 0, inf, where(excess >= 0, -inf, nan))
        step = where(np.isfinite(step) & ((step != 0) | (excess == 0)), step, toward_root)
        return step, (abs(excess) < _CLOSE) & (abs(step) <= _CLOSE * abs(x))

    lower, upper = narrow(ends.lower), narrow(ends.upper)
    root = solve(correct, narrow(start), lower, upper, (lower >= 0) | (upper <= 0), arguments)
    # A root beyond the range of doubles leaves the search on the last of them.
    root = where(abs(root) > _LARGEST, root * inf, where(abs(root) <= _SMALLEST, 0.0, root))
    return np.minimum(np.maximum(root, lower), upper)


def discrete_quantile(
    distribution: HasQuantiles, level: Array, upper: bool, guess: Array, ends: Support
) -> Array:
    """The quantile of a discrete distribution, as its own tail decides it."""

    def surplus(k: Array, distribution: HasQuantiles, level: Array) -> Array:
        tail = distribution.at_point("sf" if upper else "cdf", k)
        return narrow(level - tail if upper else tail - level)

    lower, top = narrow(ends.lower), narrow(ends.upper)
    return least_integer(surplus, narrow(guess), 1.0, lower, top, distribution, level)
