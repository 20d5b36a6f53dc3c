"""Extends a formula from the interior of an interval to its ends and beyond."""

from collections.abc import Callable, Iterable
from math import inf, nan
from typing import Any

import numpy as np

from variate.core.support import Support
from variate.numerics.arithmetic.array import Array, Mask, all_of, any_mask, any_of
from variate.numerics.arithmetic.branching import (
    assume,
    patch_rare,
    patch_uncommon,
    wanted_under,
    where,
)
from variate.numerics.arithmetic.dual import Dual, primal, tangents, with_value
from variate.numerics.arithmetic.wide import Wide, narrow

Formula = Callable[[Any, Array], Array]

# The value of each operation below the support, and above it.
OUTSIDE = {
    "log_prob": (-inf, -inf),
    "prob": (0.0, 0.0),
    "cdf": (0.0, 1.0),
    "sf": (1.0, 0.0),
    "log_cdf": (-inf, 0.0),
    "log_sf": (0.0, -inf),
}

# Two probes near an end that agree to this relative tolerance are taken to give a finite limit.
_LIMIT_TOLERANCE = 1e-6
# An end at 0 is probed in extended range, at 2 to this power and at the square of that.
_PROBE_EXPONENT = -4000


def extend_to_boundary(
    formula: Formula, family: Any, x: Array, interval: Support, outside: tuple[float, float]
) -> Array:
    """`formula(family, x)` inside `interval`, its limit on a finite end, and constant outside."""
    point, lower, upper = primal(x), primal(interval.lower), primal(interval.upper)
    inside = (point > lower) & (point < upper)
    if all_of(inside) or assume(inside):
        return formula(family, x)

    # Replacing the points outside the interval with a safe one is faster than gathering the others.
    within = interval.contains(point)
    # Prefer ½, which is inside most supports. On an end, a formula may underflow and so trigger a
    # needless recomputation in extended range.
    safe_point = np.minimum(np.maximum(lower, 0.5), upper)
    # Adding zero turns -0.0 into 0.0, so that 1/x on an end at zero has the sign that it has
    # inside.
    x = with_value(x, where(within, point, safe_point) + 0.0)
    result = wanted_under(within, formula, family, x) if any_of(within) else nan
    below, above = outside
    constant = below if below == above else where(point > lower, above, below)
    result = where(within, result, constant)
    result = patch_uncommon(result, np.isnan(point), lambda: nan)
    if not any_of(on_end := within & ~inside):
        return result
    indeterminate = on_end & any_mask(map(np.isnan, (primal(result), *tangents(result).values())))
    return patch_rare(result, indeterminate, _limit, formula, family, x, interval, constant)


def with_derivatives_of(source: Array, mask: Mask, result: Array, but_in: Iterable[Array]) -> Array:
    """`result`, with the derivatives of `source` where `mask` holds.

    Derivatives in the inputs that `but_in` depends on are left as they are. This is for limits that
    are known exactly but converge too slowly for `_limit` to find.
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
    """The limit on an end where the formula gives 0/0 or 0·∞, judged from two points inside."""
    direct = formula(family, x)
    end, inward = narrow(primal(x)), where(primal(x) == primal(interval.lower), 1.0, -1.0)
    step = np.nextafter(end, inward * inf) - end
    near = where(end == 0, Wide(inward, 2 * _PROBE_EXPONENT), Wide(end + step))
    far = where(end == 0, Wide(inward, _PROBE_EXPONENT), Wide(end + 2 * step))
    probes = direct, formula(family, with_value(x, near)), formula(family, with_value(x, far))

    value = _extrapolate(*map(primal, probes))
    derivatives = {
        name: _extrapolate(*(tangents(probe).get(name, 0.0) for probe in probes))
        for name in tangents(direct) | tangents(probes[1])
    }
    if not derivatives:
        return value
    # A result that equals the constant beyond the end stays equal to it, unless the point or the
    # end moves. Its derivatives in all other inputs are therefore 0.
    arrived = (value == beyond) & np.isfinite(beyond)
    return with_derivatives_of(0.0, arrived, Dual(value, derivatives), but_in=(x, *interval[:2]))


def _extrapolate(direct: Array, near: Array, far: Array) -> Array:
    """`direct`, or if that is NaN the limit that `far` and then `near` suggest.

    If they agree, it is `near`. Otherwise it is infinite if they are growing, and 0 if they are
    shrinking.
    """
    changing = abs(near - far) > _LIMIT_TOLERANCE * abs(near)
    limit = where(abs(near) > abs(far), np.copysign(inf, near), 0.0)
    return where(np.isnan(direct), narrow(where(changing, limit, near)), direct)
