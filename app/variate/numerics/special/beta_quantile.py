"""Quantiles and draws of the beta distribution, as the logarithm of a `BetaPoint`'s ratio.

That coordinate keeps the digits of both x and 1 - x, however far beyond the doubles they lie, and
the logarithm of either tail is concave in it. Its slopes are those of the log-odds, or with
`relative` its own.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, tangents
from variate.numerics.arithmetic.elementary import exp, log, log1mexp, log1p, sqrt, square
from variate.numerics.arithmetic.stable import log1prel
from variate.numerics.arithmetic.wide import Wide, narrow
from variate.numerics.solvers.roots import implicit, solve
from variate.numerics.special.beta import BetaPoint, log_beta
from variate.numerics.special.gamma import log_gamma_1p, log_gamma_difference
from variate.numerics.special.gamma_draws import GAMMA_UNIFORMS, gamma_draw
from variate.numerics.special.gamma_quantile import Scaled
from variate.numerics.special.incomplete_beta import Tail, near_tail
from variate.numerics.special.normal import normal_quantile

ODDS_UNIFORMS = 2 * GAMMA_UNIFORMS

# The error after a step is about the fourth power of the one before it.
_LAST_STEP = 4e-4
_ROUNDING = 2.0**-49
# The search runs on plain doubles, so it has no answer for shapes more than 1e300 times apart.
_WIDEST_LOG_RATIO = 691


def beta_quantile(
    a: Array, b: Array, p: Array, q: Array, *, relative: bool, guess: Array | None = None
) -> Array:
    """The point with p below it and q = 1 - p above it. The smaller of the two is taken as exact.

    >>> print(np.exp(beta_quantile(2.0, 3.0, 0.6875, 0.3125, relative=True)).round(9))
    1.5
    """
    lower = partial(_lower_quantile, relative=relative)
    return branch(
        p <= q,
        lambda a, b, p, q, guess: lower(a, b, p, guess),
        lambda a, b, p, q, guess: -lower(b, a, q, None if guess is None else -guess),
        a,
        b,
        p,
        q,
        guess,
    )


def odds_draw(a: Array, b: Array, uniforms: Sequence[Array]) -> Scaled:
    """X / (1 - X) for a beta draw X, from `ODDS_UNIFORMS` uniforms, without slopes."""
    above = gamma_draw(primal(a), uniforms[:GAMMA_UNIFORMS])
    below = gamma_draw(primal(b), uniforms[GAMMA_UNIFORMS:])
    return Scaled(above.factor / below.factor, above.exponent - below.exponent)


def with_beta_quantile_derivatives(
    a: Array, b: Array, log_ratio: Array, *, relative: bool
) -> Array:
    """A constant point, with the slopes in the shapes that leave its tails as they are."""
    tail = near_tail(BetaPoint.at_log_ratio(a, b, log_ratio, relative=relative))
    return implicit(log_ratio, tail.log, tail.rate)


def _lower_quantile(a: Array, b: Array, p: Array, guess: Array | None, *, relative: bool) -> Array:
    log_p = log(p)
    root = _root(*(narrow(primal(x)) for x in (a, b, p, log_p, guess)))
    if any(isinstance(primal(x), Wide) for x in (a, b, p)):
        root = Wide(root)
    if not (tangents(a) or tangents(b) or tangents(p)):
        return root
    tail = _lower_tail(BetaPoint.at_log_ratio(a, b, root, relative=relative))
    return implicit(root, tail.log - log_p, tail.rate)


def _root(a: Array, b: Array, p: Array, log_p: Array, guess: Array | None) -> Array:
    # Each tail lies below the power law that it tends to, and so these bracket the log-odds.
    constant, centre = log_beta(a, b), log(a) - log(b)
    least = (log_p + _log_scaled_beta(a, b, constant)) / a
    greatest = -(log1p(-p) + _log_scaled_beta(b, a, constant)) / b
    lower, upper = least - centre, greatest - centre
    if guess is None:
        guess = _guess(a, b, p, least, greatest, centre)
    start = np.fmin(np.fmax(guess, lower), upper)
    start = where(abs(centre) < _WIDEST_LOG_RATIO, start, np.nan)
    slack = 1e-6 * (1 + abs(start))
    root = solve(_toward_root, start, lower - slack, upper + slack, a, b, log_p, lower, upper)
    return patch(root, np.isinf(start), lambda start: start, start)


def _log_scaled_beta(a: Array, b: Array, constant: Array) -> Array:
    """log(a·B(a, b)), given log B(a, b) as `constant`. It vanishes with a."""
    return patch(
        log(a) + constant, a < 1e-3, lambda a, b: log_gamma_1p(a) - log_gamma_difference(b, a), a, b
    )


def _guess(a: Array, b: Array, p: Array, least: Array, greatest: Array, centre: Array) -> Array:
    def by_power_laws(a: Array, b: Array, least: Array, greatest: Array, bend: Array) -> Array:
        from_above = (a + b) / (b + 1) * exp(-greatest)
        return where(
            (b < 1) & (from_above < bend),
            greatest + log1p(-np.minimum(from_above, 0.7)),
            least - log1p(-np.minimum(bend, 0.7)),
        )

    # The relative size of the lower power law's first correction.
    bend = (a + b) / (a + 1) * exp(least)
    return branch(
        (np.minimum(a, b) < 1) | (bend < 0.15),
        lambda a, b, p, centre, *bounds: by_power_laws(a, b, *bounds) - centre,
        lambda a, b, p, *_: _by_cumulants(a, b, normal_quantile(p)),
        a,
        b,
        p,
        centre,
        least,
        greatest,
        bend,
    )


def _by_cumulants(a: Array, b: Array, z: Array) -> Array:
    """Carter's approximation, for shapes of at least 1."""
    first, second = 1 / (a - 0.5), 1 / (b - 0.5)
    variance = first + second
    excess = (square(z) - 3) / 6
    spread = z * sqrt(variance * (1 + excess * (variance / 4)))
    return spread + (second - first) * (excess + (5 / 6 - variance / 6))


def _toward_root(
    log_ratio: Array, a: Array, b: Array, log_p: Array, lower: Array, upper: Array
) -> tuple[Array, Mask]:
    """A step that is exact if the tail's rate changes exponentially, as it does far out."""
    point = BetaPoint.at_log_ratio(a, b, log_ratio, relative=True)
    log_tail, rate = _lower_tail(point)
    misfit = log_p - log_tail
    newton = misfit / rate
    # The first two derivatives of log(rate).
    curvature = (a + b) * point.x * point.y
    growth = point.deficit - rate
    # Far out that difference is lost to rounding, and has a simple limit.
    growth = patch(growth, abs(growth) < 1e-9 * rate, lambda c, rate: -c / rate, curvature, rate)
    bending = -curvature - rate * growth
    size = abs(newton) * (1 + sqrt(curvature) + abs(growth))
    third_order = where(size < 1, bending * square(newton) / 6, 0.0)
    step = newton * (log1prel(np.maximum(growth * newton, -0.9)) - third_order)
    # Where the rate has underflowed, only the direction is known.
    step = patch(step, ~np.isfinite(step), lambda misfit: misfit * np.inf, misfit)
    settled = abs(misfit) < _ROUNDING * -log_p
    step, last = where(settled & (size > 1), 0.0, step), settled | (size < _LAST_STEP)
    # A bound is often all but the root, so a step past one stops there.
    cut = np.minimum(np.maximum(step, lower - log_ratio), upper - log_ratio)
    return where(~last & (cut * step > 0), cut, step), last


def _lower_tail(point: BetaPoint) -> Tail:
    def complement(log_upper: Array, rate: Array) -> Tail:
        log_lower = log1mexp(log_upper)
        return Tail(log_lower, -rate * exp(primal(log_upper) - primal(log_lower)))

    near = near_tail(point)
    tail: Tail = patch(near, np.signbit(near.rate), complement, *near)
    return tail
