"""Tells whether the divergence's integral is infinite at an end of a support.

No node can tell that: the terms may not start to rise until far past the range of doubles. So
probes in extended range, much further out, compare how fast the log densities grow with how fast
p's mass decays.
"""

import math
from collections.abc import Sequence
from math import inf, nan

import numpy as np

from variate.algorithms.divergence.pair import Pair
from variate.algorithms.integration.evaluator import Term, sum_at
from variate.core.support import Point
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import Dual, primal, tangents
from variate.numerics.arithmetic.elementary import LOG_2, exp, log, side
from variate.numerics.arithmetic.wide import Wide, narrow

# The probes of a power law are 2 to these powers from a finite end, or toward an infinite one.
_POWERS = 4000.0, 8000.0
# The logarithm and its powers grow more slowly than this out there.
_LOGARITHMIC = 2e-3
# A log density that has grown as a power is far below this by then.
_LOG_GROWN = -1e3
_ROUNDING = 1e-13
# The probes of a power of the logarithm are at the exponentials of these, and have this noise.
_DEPTHS, _DEEP_ROUNDING = (2.0**30, 2.0**32, 2.0**34), 1e-4


def diverges_as_power(pair: Pair) -> Mask:
    """Whether -log q grows as a power that p does not outrun, toward an end of p's support."""
    p, q = pair.p.detached(), pair.q.detached()
    lower, upper, _ = p.support()
    # A probe's offset is not a distance here. It is the power of 2, with the outward sign.
    probes = [Point(end, sign * n) for end, sign in ((lower, -1), (upper, 1)) for n in _POWERS]
    ratios = sum_at(_growth_over_decay, probes, p, q)
    return any_mask(
        (further >= 1 - _ROUNDING) & (further >= nearer * (1 - 1e-6))
        for nearer, further in (ratios[:2], ratios[2:])
    )


def slow_divergence(pair: Pair, ends: Sequence[Point]) -> Array:
    """±∞ if the integral diverges as a power of the logarithm of the distance, and else NaN.

    That is what a power tail becomes under a transform such as `exp` or `tanh`.
    """
    points = [Point(primal(end.anchor), primal(end.offset)) for end in ends]
    rises, falls = sum_at(_diverges_slowly, points, pair.p.detached(), pair.q.detached())
    return where((rises > 0) == (falls > 0), nan, where(rises > 0, inf, -inf))


def _growth_over_decay(probe: Point, p: Univariate, q: Univariate) -> list[Term]:
    """Both are derivatives in the logarithm of the distance, which survive a saturated `exp`.

    Each probe has an output of its own.
    """
    end, power = map(narrow, probe)
    is_finite = np.isfinite(end)
    stretch = where(is_finite, -1.0, 1.0)
    offset = stretch * side(power) * exp(Wide(stretch * abs(power) * LOG_2))
    x = where(is_finite, end, 0.0), Dual(offset, {"out": stretch * offset})
    log_p, log_q = (d.shifted_log_prob(*x) for d in (p, q))
    decay = -tangents(log_p).get("out", 0.0) - stretch
    growth = tangents(log_q).get("out", 0.0) / primal(log_q)
    is_power = (growth > _LOGARITHMIC) & (log_q < _LOG_GROWN) & (decay > 0)
    ratio = where(is_power, narrow(growth / decay), 0.0)
    return [Term(where(power == sign * n, ratio, 0.0)) for sign in (-1, 1) for n in _POWERS]


def _diverges_slowly(end: Point, p: Univariate, q: Univariate) -> list[Term]:
    is_finite = np.isfinite(end.anchor)
    anchor, rises, falls = where(is_finite, end.anchor, 0.0), np.False_, np.False_
    for direction in (-1.0, 1.0):
        masses, gaps = [], []
        for depth in _DEPTHS:
            power = where(is_finite, -depth, depth)
            offset = where(is_finite, direction, side(end.anchor)) * exp(Wide(power)) + end.offset
            log_p, log_q = (d.shifted_log_prob(anchor, offset) for d in (p, q))
            # The logarithm of p's mass for each factor of e in the depth.
            masses.append(narrow(log_p) + power + math.log(depth))
            gaps.append(log_p - log_q)
        first, second = masses[1] - masses[0], masses[2] - masses[1]
        is_power = (second < -_DEEP_ROUNDING) & (abs(second - first) < 10 * _DEEP_ROUNDING)
        growth = narrow(log(gaps[2] / gaps[1]))
        diverges = is_power & ((second + growth > -_DEEP_ROUNDING) | np.isinf(gaps[2]))
        rises, falls = rises | diverges & (gaps[2] > 0), falls | diverges & (gaps[2] < 0)
    return [Term(1.0 * rises), Term(1.0 * falls)]
