"""What the quantiles of all compositions share: their ends, their slopes, and Newton's method."""

from collections.abc import Callable
from math import inf, nan
from typing import Any, Protocol

import numpy as np

from variate.core.support import Support
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import patch_rare, where
from variate.numerics.arithmetic.dual import primal, with_partials, with_value
from variate.numerics.arithmetic.elementary import exp, expm1
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.approximation import map_components
from variate.numerics.solvers.integers import least_integer
from variate.numerics.solvers.roots import solve

_CLOSE = 1e-10
_LEAST, _HUGE = 5e-324, 1.797693134862315e308


class Tailed(Protocol):
    """A distribution, as far as a quantile depends on it."""

    def at_point(self, operation: str, x: Array) -> Array: ...

    def support(self) -> Support: ...


def on_end(distribution: Tailed, upper: Mask, level: Array, direction: float) -> Array:
    """An end of the support as the quantile at `level`, which it follows in this direction."""
    support = distribution.support()
    end = where(upper, support.upper, support.lower)
    if support.integer:
        return end
    rate = level, lambda: direction / primal(distribution.at_point("prob", primal(end)))
    return end + with_partials(0.0, rate)


def with_quantile_derivatives(
    distribution: Tailed, x: Array, upper: bool, share: Array = None
) -> Array:
    """The constant `x`, with the slopes that keep its lower or upper tail as it is.

    For a quantile, that is equal to `share`.
    """
    direction = -1.0 if upper else 1.0
    log_tail = distribution.at_point("log_sf" if upper else "log_cdf", x)
    log_density = primal(distribution.at_point("log_prob", x))
    moved = with_partials(
        x,
        (log_tail, lambda: -direction * exp(primal(log_tail) - log_density)),
        (share, lambda: direction * exp(-log_density)),
    )
    lower, top, _ = distribution.support()
    ended = (x <= lower) | (x >= top)
    moved = patch_rare(moved, ended, on_end, distribution, x >= top, share, direction)
    if share is not None:
        # Near an end, rounding may take most of the quantile's distance from it.
        missed = direction * (primal(share) - exp(primal(log_tail)))
        blurred = abs(missed) > _CLOSE * primal(share)
        moved = patch_rare(moved, blurred, _further, distribution, with_value(moved, x), missed)
    return with_value(moved, x)


def _further(distribution: Tailed, x: Array, mass: Array) -> Array:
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
        sideways = where(excess < 0, inf, where(excess >= 0, -inf, nan))
        step = where(np.isfinite(step) & ((step != 0) | (excess == 0)), step, sideways)
        return step, (abs(excess) < _CLOSE) & (abs(step) <= _CLOSE * abs(x))

    lower, upper = narrow(ends.lower), narrow(ends.upper)
    root = solve(correct, narrow(start), lower, upper, (lower >= 0) | (upper <= 0), arguments)
    # A root beyond the range of doubles leaves the search on the last of them.
    root = where(abs(root) > _HUGE, root * inf, where(abs(root) <= _LEAST, 0.0, root))
    return np.minimum(np.maximum(root, lower), upper)


def discrete_quantile(
    distribution: Tailed, level: Array, upper: bool, guess: Array, ends: Support
) -> Array:
    """The quantile of a discrete distribution, as its own tail decides it."""

    def surplus(k: Array, distribution: Tailed, level: Array) -> Array:
        tail = distribution.at_point("sf" if upper else "cdf", k)
        return narrow(level - tail if upper else tail - level)

    lower, top = narrow(ends.lower), narrow(ends.upper)
    return least_integer(surplus, narrow(guess), 1.0, lower, top, distribution, level)
