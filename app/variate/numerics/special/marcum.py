"""The tails of the variable of `noncentral_gamma`, which are Marcum's functions.

Small arguments take series of positive terms. The others take the trapezoidal rule on the path of
steepest descent (Gil, Segura and Temme, 2014), with the pole subtracted where it is near the path.
"""

from math import factorial, pi
from typing import Any

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, iterate, where
from variate.numerics.arithmetic.dual import ONE, Dual, primal, tangents, with_partials
from variate.numerics.arithmetic.elementary import exp, log, log1p, side, sqrt, square
from variate.numerics.arithmetic.stable import polynomial
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.special.gamma import log_gamma_1p
from variate.numerics.special.incomplete_gamma import gamma_log_sf
from variate.numerics.special.mills import log_mills_ratio
from variate.numerics.special.noncentral_gamma import (
    LARGE_RADIUS,
    MAX_ROUNDS,
    NEGLIGIBLE,
    TERMS_PER_ROUND,
    Saddle,
    bessel_series,
    log_debye_factor,
    radius_of,
    saddle_deviance,
)
from variate.numerics.special.normal import SQRT_2PI, normal_quantile

# The rule's step in standard deviations leaves an error of exp(-2·π²/step²), and a pole as far as
# 2·π/step from the path adds no more than that.
_STEP, _NODES, _NEAR_POLE = 0.7, 13, 9.0
# (1 - cos θ) / θ² and (θ - sin θ) / θ³ in θ², for the angles that the nodes reach.
_VERSINE = [(-1) ** n / factorial(2 * n + 2) for n in range(9)]
_SINE_DEFICIT = [(-1) ** n / factorial(2 * n + 3) for n in range(9)]
# From here on, an upper gamma tail with a shape under `LARGE_RADIUS` is its asymptotic series.
_REMOTE, _REMOTE_TERMS = 2000.0, 10
# With a smaller mean than this, the median may be far below the mean.
_SMALL_MEAN = 0.25


def noncentral_tail(a: Array, m: Array, y: Array) -> tuple[Array, Mask]:
    """The logarithm of a tail that is not near 1, and whether it is the upper one.

    >>> print(np.exp(noncentral_tail(*np.array([1.0, 6000, 6000]))[0]).round(8))
    0.49817907
    """
    shape, mean, point = primal(a), primal(m), primal(y)
    is_large = radius_of(shape, mean, point) >= LARGE_RADIUS
    is_skewed = ~is_large & (shape + mean < _SMALL_MEAN) & (shape * log(point) > -_SMALL_MEAN)
    is_upper = (point - mean - shape >= 0) | is_skewed
    exponent, scaled = branch(is_large, _by_contour, _by_series, a, mean, point, is_upper)
    log_tail = exponent + log(scaled)
    if not (tangents(m) or tangents(y)):
        return log_tail, is_upper
    # The upper tail has the derivatives f(a + 1) in m, and -f(a) in y.
    here, following = branch(is_large, _saddle_densities, _series_densities, shape, mean, point)
    rate = where(is_upper, 1.0, -1.0) / primal(scaled)
    change = with_partials(0.0, (m, lambda: rate * following), (y, lambda: -rate * here))
    return log_tail + change, is_upper


def log_quantile_near_zero(a: Array, m: Array, log_level: Array) -> Array:
    """From the lower tail's first term. It is exact to a double where y·(1 + m) / a is tiny."""
    return (log_level + m + log_gamma_1p(a)) / a


def noncentral_quantile_guess(a: Array, m: Array, level: Array, upper: Mask) -> Array:
    """Patnaik's (1949) matching gamma by its cube root, or else the first term of the series."""
    mean, z = a + m, where(upper, -1.0, 1.0) * normal_quantile(level)
    spread = sqrt(a + 2 * m) / (3 * mean)
    root = 1 + spread * (z - spread)
    near_zero = exp(log_quantile_near_zero(a, m, log(where(upper, 1 - level, level))))
    return where(root > 0.3, mean * root * square(root), np.minimum(near_zero, 0.1 + 0.027 * mean))


def _by_series(a: Array, m: Array, y: Array, is_upper: Mask) -> tuple[Array, Array]:
    """The unit is exp(-y - m)·y^a / Γ(a + 1)."""

    def lower(a: Array, m: Array, y: Array, _: Array) -> Array:
        return _double_sum(1.0, m * y / (a + 1), y, a, a, m * y)

    def upper(a: Array, m: Array, y: Array, log_unit: Array) -> Array:
        first = branch(y < _REMOTE, _central_tail, _remote_central_tail, a, y, log_unit)
        return _double_sum(first, m, m, 0.0, a - 1, m * y)

    log_unit = a * log(y) - y - log_gamma_1p(a)
    return log_unit - m, branch(is_upper, upper, lower, a, m, y, log_unit)


def _central_tail(a: Array, y: Array, log_unit: Array) -> Array:
    return exp(gamma_log_sf(a, y) - log_unit)


def _remote_central_tail(a: Array, y: Array, _: Array) -> Array:
    total = 1.0
    for n in range(_REMOTE_TERMS, 0, -1):
        total = 1 + total * (a - n) / y
    return total * a / y


def _double_sum(first: Array, gain: Array, *fixed: Array) -> Array:
    """Σ T(n) with T(n) = T(n - 1)·rate / (start + n) + G(n), from T(0) = `first`.

    G(1) is `gain`, and G(n) = G(n - 1)·product / (n·(shape + n)). `fixed` holds the rate, the
    start, the shape and the product.
    """

    def advance(n: Array, term: Array, gain: Array, total: Array, fixed: Any) -> Any:
        rate, start, shape, product = fixed
        for _ in range(TERMS_PER_ROUND):
            term = term * (rate / (start + n)) + gain
            n, total = n + 1, total + term
            gain = gain * (product / (n * (shape + n)))
        return total, ~(primal(term) > NEGLIGIBLE * primal(total)), (n, term, gain, total, fixed)

    return iterate(advance, 1.0, first, gain, first, fixed, limit=MAX_ROUNDS)


def _series_densities(a: Array, m: Array, y: Array) -> tuple[Array, Array]:
    """f(a) and f(a + 1), in the unit of `_by_series`."""
    return (1 + bessel_series(a, m * y)) * a / y, 1 + bessel_series(a + 1, m * y)


def _by_contour(a: Array, m: Array, y: Array, _: Mask) -> tuple[Array, Array]:
    """The unit is the exponential at the saddle point. Along the path it falls as exp(-u²/2)."""

    def advance(n: Array, total: Array, fixed: Any) -> Any:
        a, (r, s, t), step, pole, is_near = fixed
        angle = (n + 0.5) * step
        squared = square(angle)
        versine = squared * polynomial(squared, _VERSINE)
        deficit = angle * squared * polynomial(squared, _SINE_DEFICIT)
        sine = angle - deficit
        stretch = deficit / sine
        bend = versine - stretch * (1 - versine)
        # The radius and the distance from 0 both change along the path.
        growth = square(a) * stretch * (2 + stretch)
        radius = sqrt(square(r) + growth)
        rise = growth / (radius + r)
        shrink = (a * stretch + rise) / (a + r)
        distance, offset = s / (1 + shrink), (t - shrink) / (1 + shrink)
        fall = radius * versine - rise + a * log1p(shrink)
        lean = a * bend / radius
        height = (offset + distance * (lean - versine)) / (square(offset) + 2 * distance * versine)
        speed = radius * (sine + square(lean) / sine) / sqrt(2 * fall)
        of_pole = where(is_near, pole * speed / (2 * fall + square(pole)), 0.0)
        total = total + exp(-fall) * (height - of_pole)
        return total, ~(n + 0 * primal(step) < _NODES - 1), (n + 1, total, fixed)

    saddle = Saddle.of(a, m, y)
    t, step = saddle.offset, _STEP / sqrt(primal(saddle.radius))
    is_tiny = abs(primal(t)) < 1e-4
    curvature = where(is_tiny, polynomial(t, (1 / 2, -1 / 3, 1 / 4, -1 / 5)), saddle.gap() / t / t)
    pole, sign = t * sqrt(2 * (m + a * curvature)), side(t)
    is_near = abs(primal(pole)) < _NEAR_POLE
    total = iterate(advance, 0.0, 0.0, (a, saddle, narrow(step), pole, is_near), limit=_NODES)
    normal = where(is_near, exp(log_mills_ratio(sign * pole)) / SQRT_2PI, 0.0)
    return -saddle_deviance(a, m, y), normal + sign * total * (step / pi)


def _saddle_densities(a: Array, m: Array, y: Array) -> tuple[Array, Array]:
    """f(a) and f(a + 1) in the unit of `_by_contour`, by f(a) = f(a + 1) + f′(a + 1)."""
    factor = log_debye_factor(a, radius_of(a, m, Dual(y, {"y": ONE})))
    following = exp(factor.value)
    return following * (1 / Saddle.of(a, m, y).point + factor.tangents["y"]), following
