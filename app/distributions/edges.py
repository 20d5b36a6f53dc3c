"""Carries a formula from the inside of an interval to its ends and beyond."""

from collections.abc import Callable, Iterable
from math import inf, nan
from typing import Any

import numpy as np

from app.distributions.declaration import Support
from app.numerics.array import Array, Mask, all_of, any_of
from app.numerics.branching import patch, where
from app.numerics.dual import Dual, primal, tangents, with_value
from app.numerics.wide import Wide, narrow

Formula = Callable[[Any, Array], Array]

# Each operation below the support, and above it.
OUTSIDE = {
    "log_prob": (-inf, -inf),
    "prob": (0.0, 0.0),
    "cdf": (0.0, 1.0),
    "sf": (1.0, 0.0),
    "log_cdf": (-inf, 0.0),
    "log_sf": (0.0, -inf),
}

_SETTLED = 1e-6
# The nearer probe of an end at 0 is the square of 2 to this power.
_NEAR_ZERO = -4000


def extended(
    formula: Formula, family: Any, x: Array, interval: Support, outside: tuple[float, float]
) -> Array:
    """`formula(family, x)` inside `interval`, its limit on a finite end, and constant outside."""
    point, lower, upper = primal(x), primal(interval.lower), primal(interval.upper)
    above_lower = point > lower
    inside = above_lower & (point < upper)
    if all_of(inside):
        return formula(family, x)

    # Moving the strays inside costs less than gathering the rest.
    harbour = np.minimum(np.maximum(lower, 0.0), upper)
    result = (
        formula(family, with_value(x, where(inside, point, harbour))) if any_of(inside) else nan
    )
    below, above = outside
    constant = where(above_lower, above, below) if any_of(above_lower & ~inside) else below
    result = where(inside, result, constant)
    result = patch(result, np.isnan(point), lambda: nan)
    on_end = ((point == lower) | (point == upper)) & np.isfinite(point)
    result = patch(result, on_end, _limit, formula, family, x, point == lower)
    if not (tangents(result) and any_of(on_end)):
        return result
    # What reaches the constant beyond an end stays there while neither the point nor the end moves.
    arrived = on_end & (primal(result) == constant) & np.isfinite(constant)
    return with_slopes_of(0.0, arrived, result, but_in=(x, interval.lower, interval.upper))


def with_slopes_of(source: Array, mask: Mask, result: Array, but_in: Iterable[Array]) -> Array:
    """`result`, with the slopes of `source` under `mask`, but for inputs that move `but_in`.

    A limit can be too slow for any probe to see where it is heading. This is for known ones.
    """
    kept = {name for x in but_in for name in tangents(x)}
    slopes = {
        name: slope if name in kept else where(mask, tangents(source).get(name, 0.0), slope)
        for name, slope in tangents(result).items()
    }
    return Dual(primal(result), slopes) if slopes else result


def _limit(formula: Formula, family: Any, x: Array, from_above: Array) -> Array:
    """The formula on an end. Where that meets 0/0 or 0·∞, its course as it nears the end."""
    x = with_value(x, primal(x) + 0.0)  # Dividing by -0.0 would give the wrong infinity.
    direct = formula(family, x)
    if not any(any_of(np.isnan(part)) for part in (primal(direct), *tangents(direct).values())):
        return direct

    end, inward = narrow(primal(x)), where(from_above, 1.0, -1.0)
    step = np.nextafter(end, inward * inf) - end
    near = where(end == 0, Wide(inward, 2 * _NEAR_ZERO), Wide(end + step))
    far = where(end == 0, Wide(inward, _NEAR_ZERO), Wide(end + 2 * step))
    probes = direct, formula(family, with_value(x, near)), formula(family, with_value(x, far))

    value = _course(*map(primal, probes))
    slopes = {
        name: _course(*(tangents(probe).get(name, 0.0) for probe in probes))
        for name in tangents(direct) | tangents(probes[1])
    }
    return Dual(value, slopes) if slopes else value


def _course(direct: Array, near: Array, far: Array) -> Array:
    """`direct`, or else where `far` and then `near` are heading: nowhere, to 0 or to infinity."""
    moving = abs(near - far) > _SETTLED * abs(near)
    heading = where(abs(near) > abs(far), np.copysign(inf, near), 0.0)
    return where(np.isnan(direct), narrow(where(moving, heading, near)), direct)
