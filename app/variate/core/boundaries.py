"""Carries a formula from the inside of an interval to its ends and beyond."""

from collections.abc import Callable, Iterable
from math import inf, nan
from typing import Any

import numpy as np

from variate.core.support import Support
from variate.numerics.arithmetic.array import Array, Mask, all_of, any_mask, any_of
from variate.numerics.arithmetic.branching import assume, patch_rare, where
from variate.numerics.arithmetic.dual import Dual, primal, tangents, with_value
from variate.numerics.arithmetic.wide import Wide, narrow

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


def extend_to_boundary(
    formula: Formula, family: Any, x: Array, interval: Support, outside: tuple[float, float]
) -> Array:
    """`formula(family, x)` inside `interval`, its limit on a finite end, and constant outside."""
    point, lower, upper = primal(x), primal(interval.lower), primal(interval.upper)
    inside = (point > lower) & (point < upper)
    if all_of(inside) or assume(inside):
        return formula(family, x)

    # Moving the strays within costs less than gathering the rest.
    within = interval.contains(point)
    # One half is inside most supports, and on an end a formula may underflow and call for a rescue.
    safe_point = np.minimum(np.maximum(lower, 0.5), upper)
    # Adding zero turns -0.0 into 0.0, as 1/x on an end at zero must have the sign of the inside.
    x = with_value(x, where(within, point, safe_point) + 0.0)
    result = formula(family, x) if any_of(within) else nan
    below, above = outside
    constant = below if below == above else where(point > lower, above, below)
    result = where(within, result, constant)
    result = patch_rare(result, np.isnan(point), lambda: nan)
    if not any_of(on_end := within & ~inside):
        return result
    unclear = on_end & any_mask(map(np.isnan, (primal(result), *tangents(result).values())))
    return patch_rare(result, unclear, _limit, formula, family, x, interval, constant)


def with_derivatives_of(source: Array, mask: Mask, result: Array, but_in: Iterable[Array]) -> Array:
    """`result`, with the slopes of `source` under `mask`, but for inputs that move `but_in`.

    A limit can be too slow for any probe to see where it is heading. This is for known ones.
    """
    kept = {name for x in but_in for name in tangents(x)}
    derivatives = {
        name: derivative
        if name in kept
        else where(mask, tangents(source).get(name, 0.0), derivative)
        for name, derivative in tangents(result).items()
    }
    return Dual(primal(result), derivatives) if derivatives else result


def _limit(formula: Formula, family: Any, x: Array, interval: Support, beyond: Array) -> Array:
    """The formula on an end where it meets 0/0 or 0·∞, from its course as it nears that end."""
    direct = formula(family, x)
    end, inward = narrow(primal(x)), where(primal(x) == primal(interval.lower), 1.0, -1.0)
    step = np.nextafter(end, inward * inf) - end
    near = where(end == 0, Wide(inward, 2 * _NEAR_ZERO), Wide(end + step))
    far = where(end == 0, Wide(inward, _NEAR_ZERO), Wide(end + 2 * step))
    probes = direct, formula(family, with_value(x, near)), formula(family, with_value(x, far))

    value = _course(*map(primal, probes))
    derivatives = {
        name: _course(*(tangents(probe).get(name, 0.0) for probe in probes))
        for name in tangents(direct) | tangents(probes[1])
    }
    if not derivatives:
        return value
    # What reaches the constant beyond an end stays there while neither the point nor the end moves.
    arrived = (value == beyond) & np.isfinite(beyond)
    return with_derivatives_of(0.0, arrived, Dual(value, derivatives), but_in=(x, *interval[:2]))


def _course(direct: Array, near: Array, far: Array) -> Array:
    """`direct`, or else where `far` and then `near` are heading: nowhere, to 0 or to infinity."""
    moving = abs(near - far) > _SETTLED * abs(near)
    heading = where(abs(near) > abs(far), np.copysign(inf, near), 0.0)
    return where(np.isnan(direct), narrow(where(moving, heading, near)), direct)
