"""A transformed distribution on an end that its transforms make from an infinite one.

No formula can be evaluated there, so each result and each derivative is the limit of probes that
approach the end in extended range.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from math import inf, nan

import numpy as np

from variate.core.boundaries import OUTSIDE
from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import ONE, Dual, primal, tangents, with_value
from variate.numerics.arithmetic.elementary import exp
from variate.numerics.arithmetic.wide import Wide, narrow
from variate.numerics.solvers.approximation import map_components

# A point operation at a signed distance from the end, which it moves with.
Probe = Callable[[str, Array], Array]

# The probes are at the exponentials of minus these. A shallow one has the least rounding error,
# and a deep one tells where a slow trend is heading.
_DEPTHS = 48.0, 1400.0, 2800.0, 2.0**40, 2.0**41
_AGREE = 1e-11
# Richardson's extrapolation starts this share of the bulk's distance from the end.
_FIRST_STEP, _HALVINGS = 2.0**-7, 6
_DISTANCE = "the distance"


def limit_at_end(
    probe: Probe,
    operation: str,
    inward: Array,
    gap: Array,
    bulk: Callable[[], Array],
    has_derivatives: bool,
) -> Array:
    """The operation's limit on the end.

    `gap` is the point less the end, which is 0 but has derivatives. `bulk` gives the distance
    from the end to the median.
    """
    offsets = [inward * exp(Wide(-depth)) for depth in _DEPTHS]
    if "prob" in operation:
        log_density = _limit(1.0, *(primal(probe("log_prob", x)) for x in offsets))
        value = log_density if operation == "log_prob" else exp(log_density)
    else:
        value = where(inward > 0, *OUTSIDE[operation])
    if not has_derivatives:
        return value

    is_finite = "prob" in operation and np.isfinite(log_density)
    floor = where(is_finite, value if operation == "prob" else 1.0, 0.0)
    probes = [probe(operation, Dual(offset, {_DISTANCE: ONE})) for offset in offsets]
    derivatives = dict(tangents(map_components(partial(_limit, floor), *probes)))
    rate = derivatives.pop(_DISTANCE, 0.0)
    if "prob" not in operation:
        derivatives = {name: where(value == -inf, x, 0.0) for name, x in derivatives.items()}
    elif tangents(gap) and any_of(is_finite):
        step = inward * _FIRST_STEP * np.minimum(bulk(), exp(-log_density))
        rate = where(is_finite, floor * _log_derivative(probe, step), rate)
    for name, x in tangents(gap).items():
        derivatives[name] = derivatives.get(name, 0.0) + where(x == 0, 0.0, x * rate)
    return with_value(Dual(0.0, derivatives), value) if derivatives else value


def _limit(floor: Array, *probes: Array) -> Array:
    """Where a sequence of probes is heading. Differences far below `floor` are rounding."""

    def agree(a: Array, b: Array) -> Array:
        return (abs(a - b) <= _AGREE * (abs(b) + floor)) & np.isfinite(b)

    shallow, near, nearer, deep, deeper = probes
    trend = where(abs(deeper) < 0.99 * abs(deep), 0.0, nan)
    trend = where((abs(deeper) > 1.01 * abs(deep)) | np.isinf(deeper), deeper * inf, trend)
    trend = where(agree(deep, deeper), deeper, trend)
    steady = where(agree(shallow, nearer), shallow, nearer)
    return narrow(where(agree(near, nearer), steady, trend))


def _log_derivative(probe: Probe, step: Array) -> Array:
    """The log density's derivative in the point, where the density has a positive limit.

    Next to the end its terms cancel, so it is extrapolated from further off.
    """
    offsets = (Dual(step * 2.0**-n, {_DISTANCE: ONE}) for n in range(_HALVINGS))
    rates = [narrow(tangents(probe("log_prob", x)).get(_DISTANCE, 0.0)) for x in offsets]
    column = rates
    for order in range(1, _HALVINGS):
        previous = column[-1]
        column = [finer + (finer - coarser) / (2**order - 1) for coarser, finer in pairwise(column)]
    limit, noise = column[0], 1e-12 / abs(step)
    # A fractional power of the distance does not extrapolate, but changes by a constant factor.
    earlier, later = (b / a - 1 for a, b in pairwise(rates[-3:]))
    trend = where(
        abs(later - earlier) < 0.1 * abs(later), where(later > 0, rates[-1] * inf, 0.0), nan
    )
    has_converged = abs(limit - previous) <= 1e-10 * abs(limit) + noise
    return where(has_converged, where(abs(limit) < noise, 0.0, limit), trend)
