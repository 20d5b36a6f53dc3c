"""Quantiles and draws of the beta distribution, as the logarithm of a `BetaPoint`'s ratio.

That coordinate keeps both x and 1 - x accurate even when one would underflow, and the logarithm of
either tail is concave in it. A result's derivatives are those of the log-odds, or those of the log
ratio itself if `relative`.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, mirrored_unless, patch, where
from variate.numerics.arithmetic.dual import primal, tangents
from variate.numerics.arithmetic.elementary import exp, log, log1p, sqrt, square
from variate.numerics.arithmetic.fused import subroutine
from variate.numerics.arithmetic.stable import log1prel
from variate.numerics.arithmetic.wide import Wide, narrow
from variate.numerics.solvers.roots import implicit, solve
from variate.numerics.special.beta import BetaPoint, log_beta
from variate.numerics.special.gamma import log_gamma_1p
from variate.numerics.special.gamma_differences import log_gamma_difference
from variate.numerics.special.gamma_draws import GAMMA_UNIFORMS, gamma_draw
from variate.numerics.special.gamma_quantile import Scaled
from variate.numerics.special.incomplete_beta import beta_tail, near_tail
from variate.numerics.special.normal import normal_quantile

ODDS_UNIFORMS = 2 * GAMMA_UNIFORMS

# The iteration converges with order four, so a scaled step this small is the last one needed.
_STEP_TOLERANCE = 4e-4
# A relative error in log p this small is only rounding.
_ROUNDING = 2.0**-49
# The search runs on plain doubles, so it has no answer for shapes more than 1e300 times apart.
_MAX_LOG_SHAPE_RATIO = 691


def beta_quantile(
    a: Array, b: Array, p: Array, q: Array, *, relative: bool, guess: Array | None = None
) -> Array:
    """The point with p below it and q = 1 - p above it. The smaller of the two is taken as exact.

    >>> print(np.exp(beta_quantile(2.0, 3.0, 0.6875, 0.3125, relative=True)).round(9))
    1.5
    """
    # The upper quantile is minus the lower one of the distribution with its shapes exchanged.
    is_lower = p <= q
    root = mirrored_unless(
        is_lower,
        _lower_quantile,
        lambda a, b, p, q, guess: (b, a, q, p, None if guess is None else -guess),
        *map(primal, (a, b, p, q, guess)),
    )
    if any(map(tangents, (a, b, p, q))):
        with_derivatives = partial(_with_derivatives, relative=relative)
        root = mirrored_unless(
            is_lower, with_derivatives, lambda a, b, p, q, x: (b, a, q, p, x), a, b, p, q, root
        )
    return where(is_lower, root, -root)


def odds_draw(a: Array, b: Array, uniforms: Sequence[Array]) -> Scaled:
    """X / (1 - X) for a beta draw X, from `ODDS_UNIFORMS` uniforms, without derivatives."""
    above = gamma_draw(primal(a), uniforms[:GAMMA_UNIFORMS])
    below = gamma_draw(primal(b), uniforms[GAMMA_UNIFORMS:])
    return Scaled(above.factor / below.factor, above.exponent - below.exponent)


def with_beta_quantile_derivatives(
    a: Array, b: Array, log_ratio: Array, *, relative: bool
) -> Array:
    """Give a constant quantile its derivatives in the shapes, by implicit differentiation."""
    tail = near_tail(BetaPoint.at_log_ratio(a, b, log_ratio, relative=relative))
    return implicit(log_ratio, tail.log, tail.rate)


def _lower_quantile(a: Array, b: Array, p: Array, _: Array, guess: Array | None) -> Array:
    root = _root(*map(narrow, (a, b, p, log(p), guess)))
    return Wide(root) if any(isinstance(x, Wide) for x in (a, b, p)) else root


def _with_derivatives(
    a: Array, b: Array, p: Array, _: Array, root: Array, *, relative: bool
) -> Array:
    tail = beta_tail(BetaPoint.at_log_ratio(a, b, root, relative=relative))
    return implicit(root, tail.log - log(p), tail.rate)


@subroutine
def _root(a: Array, b: Array, p: Array, log_p: Array, guess: Array | None) -> Array:
    # Each tail lies below the power law that it tends to, so the two power laws bracket the
    # log-odds.
    constant, centre = log_beta(a, b), log(a) - log(b)
    least = (log_p + _log_scaled_beta(a, b, constant)) / a
    greatest = -(log1p(-p) + _log_scaled_beta(b, a, constant)) / b
    lower, upper = least - centre, greatest - centre
    if guess is None:
        guess = _guess(a, b, p, least, greatest, centre)
    start = np.fmin(np.fmax(guess, lower), upper)
    start = where(abs(centre) < _MAX_LOG_SHAPE_RATIO, start, np.nan)
    slack = 1e-6 * (1 + abs(start))
    root = solve(_root_step, start, lower - slack, upper + slack, a, b, log_p, lower, upper)
    return patch(root, np.isinf(start), lambda start: start, start)


def _log_scaled_beta(a: Array, b: Array, constant: Array) -> Array:
    """log(a·B(a, b)), given log B(a, b) as `constant`. It vanishes with a."""
    return patch(
        log(a) + constant, a < 1e-3, lambda a, b: log_gamma_1p(a) - log_gamma_difference(b, a), a, b
    )


def _guess(a: Array, b: Array, p: Array, least: Array, greatest: Array, centre: Array) -> Array:
    def by_power_laws(
        a: Array, b: Array, least: Array, greatest: Array, correction: Array
    ) -> Array:
        from_above = (a + b) / (b + 1) * exp(-greatest)
        return where(
            (b < 1) & (from_above < correction),
            greatest + log1p(-np.minimum(from_above, 0.7)),
            least - log1p(-np.minimum(correction, 0.7)),
        )

    # The relative size of the lower power law's first correction.
    correction = (a + b) / (a + 1) * exp(least)
    return branch(
        (np.minimum(a, b) < 1) | (correction < 0.15),
        lambda a, b, p, centre, *bounds: by_power_laws(a, b, *bounds) - centre,
        lambda a, b, p, *_: _by_cumulants(a, b, normal_quantile(p)),
        a,
        b,
        p,
        centre,
        least,
        greatest,
        correction,
    )


def _by_cumulants(a: Array, b: Array, z: Array) -> Array:
    """Carter's (1947) approximation, for shapes of at least 1 (Abramowitz and Stegun 26.5.22)."""
    first, second = 1 / (a - 0.5), 1 / (b - 0.5)
    variance = first + second
    excess = (square(z) - 3) / 6
    spread = z * sqrt(variance * (1 + excess * (variance / 4)))
    return spread + (second - first) * (excess + (5 / 6 - variance / 6))


def _root_step(
    log_ratio: Array, a: Array, b: Array, log_p: Array, lower: Array, upper: Array
) -> tuple[Array, Mask]:
    """A step toward the root, and whether it is the last.

    It is Newton's step on the log tail, corrected so as to be exact when that function's derivative
    changes exponentially, as it does far into the tail.
    """
    point = BetaPoint.at_log_ratio(a, b, log_ratio, relative=True)
    log_tail, rate = beta_tail(point)
    residual = log_p - log_tail
    newton = residual / rate
    # The first two derivatives of log(rate).
    curvature = (a + b) * point.x * point.y
    growth = point.deficit - rate
    # Far into the tail that difference cancels, so use its limit.
    growth = patch(growth, abs(growth) < 1e-9 * rate, lambda c, rate: -c / rate, curvature, rate)
    curvature_of_rate = -curvature - rate * growth
    size = abs(newton) * (1 + sqrt(curvature) + abs(growth))
    third_order = where(size < 1, curvature_of_rate * square(newton) / 6, 0.0)
    step = newton * (log1prel(np.maximum(growth * newton, -0.9)) - third_order)
    # Where the rate has underflowed, only the direction is known.
    step = patch(step, ~np.isfinite(step), lambda residual: residual * np.inf, residual)
    converged = abs(residual) < _ROUNDING * -log_p
    step, last = where(converged & (size > 1), 0.0, step), converged | (size < _STEP_TOLERANCE)
    # A bound is often very nearly the root, so a step that would pass one stops on it.
    cut = np.minimum(np.maximum(step, lower - log_ratio), upper - log_ratio)
    return where(~last & (cut * step > 0), cut, step), last
