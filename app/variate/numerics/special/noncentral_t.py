"""The density and the tails of T = (Z + shift) / S, where df·S² is a χ² variable.

The density is E[S·φ(t·S - shift)], and the tail beyond 0 as seen from the shift is
E[Φ(-|t·S - shift|)]. Their series alternate and cancel, so both are integrals over log S, by the
trapezoidal rule. On the side of the shift that integrand has a sharp edge, but there the tails are
series of positive terms (Lenth, 1989).
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, iterate, patch, where
from variate.numerics.arithmetic.dual import primal, tangents, with_partials
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p, sqrt, square
from variate.numerics.arithmetic.fused import fused, subroutine
from variate.numerics.arithmetic.stable import log1pmx, log_add_exp, sigmoid
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.special.gamma import digamma_less_log
from variate.numerics.special.gamma_differences import log_gamma_excess
from variate.numerics.special.mills import normal_log_sf, positive_mills_ratio
from variate.numerics.special.noncentral_beta import LONGEST_SERIES, NoncentralPoint
from variate.numerics.special.normal import LOG_SQRT_2PI, SQRT_2PI
from variate.numerics.special.stirling import stirling_remainder

# The rule starts where the integrand has fallen by this much in logarithm, and moves toward S = 0.
# From `_ONSET` steps past the peak on, the steps grow at the rate `_GROWTH`. These constants and
# those of the first step were tuned to a relative error of 1e-14.
_FALL, _ONSET, _GROWTH = 44.0, 10.0, 0.22
_GROWTH_FACTOR = float(np.exp(_GROWTH))
_NEGLIGIBLE = 2.0**-56
# The nodes must reach log S = -40 / df, for the least df that a double can hold.
_MAX_NODES = 3500
# With a greater curvature, the rounding error of exp(v) - 1 - v would show.
_SHARP = 1e4


class _Peak(NamedTuple):
    """The peak over log S of the density's integrand, at S = `place`.

    At S = place·(1 + e) and v = log(1 + e), the integrand has fallen by power·(e - v) +
    stiffness·e²/2 in logarithm, and t·S - shift is `gap` + reach·e.
    """

    power: Array
    stiffness: Array
    place: Array
    gap: Array
    reach: Array

    @classmethod
    def of(cls, df: Array, shift: Array, t: Array) -> Self:
        power, length = df + 1, sqrt(df + square(t))
        sine = t / length
        pull = shift * sine
        # The positive root of r² - pull·r = power.
        radical = sqrt(square(pull) + 4 * power)
        r = where(pull < 0, 2 * power / (radical - pull), 0.5 * (radical + pull))
        gap = sine * power / r - shift * (df / square(length))
        return cls(power, square(r), r / length, gap, sine * r)

    def log_height(self, df: Array) -> Array:
        constant = 0.5 * log(2 * df) - stirling_remainder(0.5 * df) - 2 * LOG_SQRT_2PI
        return constant + log(self.place) + 0.5 * (df * self.bend(df) - square(self.gap))

    def excess(self, df: Array) -> Array:
        """place² - 1. Near 0 it comes from the equation of the peak."""
        direct, product = square(self.place) - 1, self.reach * self.gap
        return where(1 + abs(product) < df, (1 - product) / df, direct)

    def bend(self, df: Array) -> Array:
        """log(place²) - `excess`."""
        return branch(
            self.place > 0.7,
            lambda _, excess: log1pmx(excess),
            lambda place, excess: 2 * log(place) - excess,
            self.place,
            self.excess(df),
        )

    def integrals(self, integrands: Callable[..., Sequence[Array]], *arguments: Any) -> Any:
        """Of `integrands(log_weight, v, e, e - v, *arguments)` over v. The first is positive."""

        def advance(level: Array, growth: Array, *rest: Any) -> Any:
            *totals, fixed = rest
            power, stiffness, step, arguments = fixed
            v = level - (step / _GROWTH) * growth
            e = expm1(v)
            is_sharp = (power > _SHARP) & (abs(e) < 0.3)
            bend = patch(e - v, is_sharp, lambda e: -log1pmx(e), e)
            terms = integrands(
                -(power * bend + 0.5 * stiffness * square(e)), v, e, bend, *arguments
            )
            width = step * (1 + growth)
            totals = [total + width * term for total, term in zip(totals, terms, strict=False)]
            done = ~((v > 0) | (primal(width * terms[0]) > _NEGLIGIBLE * primal(totals[0])))
            return totals, done, (level - step, growth * _GROWTH_FACTOR, *totals, fixed)

        power, stiffness = primal(self.power), primal(self.stiffness)
        step = 1 / sqrt(80 + 2.6 * (power + stiffness))
        spread = sqrt(2 * _FALL / (power + stiffness))
        start = log1p(spread + _FALL / (power + sqrt(2 * _FALL * stiffness)))
        growth = narrow(exp(-_GROWTH * (start / step + _ONSET)))
        fixed = self.power, self.stiffness, step, arguments
        zeros = [0.0] * len(integrands(0.0, 0.0, 0.0, 0.0, *arguments))
        return iterate(advance, start, growth, *zeros, fixed, limit=_MAX_NODES)

    def moments(self) -> tuple[Array, Array, Array, Array]:
        """The density's integral, and the means of e, e² and e - v under it."""

        def integrands(log_weight: Array, v: Array, e: Array, bend: Array) -> list[Array]:
            return [weight := exp(log_weight), weight * square(e), weight * bend]

        mass, squared, bend = self.integrals(integrands)
        # Integrating by parts gives the mean of e, whose own terms would cancel.
        mean = -self.stiffness / (self.power + self.stiffness) * squared / mass
        return mass, mean, squared / mass, bend / mass

    def score(self, mean: Array, squared: Array) -> Array:
        return -self.place * (self.gap * (1 + mean) + self.reach * (mean + squared))

    def in_df(self, df: Array, mean: Array, squared: Array, bend: Array) -> Array:
        """The mean derivative in df of the log density of log S, given means as in `moments`."""
        change = 2 * bend + squared + self.excess(df) * (2 * mean + squared)
        return 0.5 * (self.bend(df) - change - digamma_less_log(0.5 * df))


@subroutine
def noncentral_t_log_density(df: Array, shift: Array, t: Array) -> Array:
    """The log density.

    >>> print(np.exp(noncentral_t_log_density(*np.array([1.0, 0, 1]))).round(12))
    0.159154943092
    """
    nu = primal(df)
    peak = _Peak.of(nu, primal(shift), primal(t))
    if not any(map(tangents, (df, shift, t))):
        (mass,) = peak.integrals(lambda log_weight, *_: [exp(log_weight)])
        return peak.log_height(nu) + log(mass)
    mass, mean, squared, bend = peak.moments()
    return with_partials(
        peak.log_height(nu) + log(mass),
        (df, lambda: peak.in_df(nu, mean, squared, bend)),
        (shift, lambda: peak.gap + peak.reach * mean),
        (t, lambda: peak.score(mean, squared)),
    )


@fused
def noncentral_t_fit_terms(t: Array, df: Array, shift: Array) -> tuple[Array, ...]:
    """The log density's derivatives in df and the shift, and the covariances of the same given t.

    Those are the derivatives of the joint density of T and S, which has a plain curvature. Less
    their covariances, that is the curvature of the density of T (Louis, 1982).
    """

    def integrands(log_weight: Array, v: Array, e: Array, bend: Array, excess: Array) -> Any:
        weight, change = exp(log_weight), bend + 0.5 * square(e) + excess * e * (1 + 0.5 * e)
        pairs = (1.0, e), (e, e), (1.0, bend), (change, e), (change, change)
        return [weight, *(weight * a * b for a, b in pairs)]

    peak = _Peak.of(df, shift, t)
    excess = peak.excess(df)
    mass, *sums = peak.integrals(integrands, excess)
    mean, squared, bend, product, changes = (total / mass for total in sums)
    change = bend + 0.5 * squared + excess * (mean + 0.5 * squared)
    return (
        peak.in_df(df, mean, squared, bend),
        peak.gap + peak.reach * mean,
        changes - square(change),
        peak.reach * (change * mean - product),
        square(peak.reach) * (squared - square(mean)),
    )


def noncentral_t_score(df: Array, shift: Array, t: Array) -> Array:
    """The derivative of the log density in t."""
    peak = _Peak.of(df, shift, t)
    return peak.score(*peak.moments()[1:3])


@subroutine
def noncentral_t_tail(df: Array, shift: Array, t: Array) -> tuple[Array, Mask]:
    """The logarithm of a tail that is not near 1, and whether it is the upper one."""
    is_same_side = (shift > 0) & (t > 0) | (shift < 0) & (t < 0)
    # A negative shift mirrors the distribution. With no shift, the point is put below 0.
    sign = where((shift < 0) | (shift == 0) & (t > 0), -1.0, 1.0)
    log_tail, direction = branch(is_same_side, _same_side, _far_side, df, sign * shift, sign * t)
    return log_tail, sign * direction > 0


def _far_side(df: Array, shift: Array, t: Array) -> tuple[Array, Array]:
    """The lower tail at t ≤ 0 ≤ shift."""

    def integrands(log_weight: Array, v: Array, e: Array, bend: Array, *fixed: Array) -> Any:
        shift, reach, nu, stiffness = fixed
        # This is the density's weight over S, written so that a tiny df is not rounded away.
        weight = exp(-(nu * bend + e + 0.5 * stiffness * square(e)))
        term = weight * positive_mills_ratio(shift - reach * (1 + e))
        if not has_derivatives:
            return [term]
        return [term, weight, weight * (1 + e), term * e, term * square(e), term * bend]

    nu, has_derivatives = primal(df), any(map(tangents, (df, shift, t)))
    peak = _Peak.of(nu, primal(shift), primal(t))
    mass, *sums = peak.integrals(integrands, primal(shift), peak.reach, nu, peak.stiffness)
    means = [total / mass for total in sums]
    log_tail = with_partials(
        peak.log_height(nu) + log(mass / peak.place),
        (df, lambda: peak.in_df(nu, *means[2:])),
        (shift, lambda: -means[0]),
        (t, lambda: peak.place * means[1]),
    )
    return log_tail, -1.0


def _same_side(df: Array, shift: Array, t: Array) -> tuple[Array, Array]:
    """A tail at a positive point and shift, and 1 if it is the upper one or else -1."""
    point = NoncentralPoint(np.float64(0.5), 0.5 * df, 0.5 * square(shift), square(t))
    upper = point.is_above_middle()
    peak = point.tail_peak(upper)
    log_tail = branch(peak < LONGEST_SERIES, _by_series, _in_strides, point, upper, peak, shift, t)
    return log_tail, where(upper, 1.0, -1.0)


def _by_series(point: NoncentralPoint, upper: Mask, peak: Array, shift: Array, t: Array) -> Array:
    """Half the sum over whole counts, and half that over the counts halfway between them."""
    _, b, m, ratio = plain = point.constant()
    delta, beta = primal(shift), plain.at_count(0.0)
    whole = point.tail_series(upper, peak)
    halves = point._replace(a=np.float64(1), ratio=0.5 * ratio).tail_series(upper, peak, 0.5)
    root, gamma_ratio = sqrt(2 * b * beta.x), exp(-log_gamma_excess(b, 0.5))
    unit = 0.5 * delta * root * gamma_ratio
    total, in_log_odds, in_mean = (p + unit * q for p, q in zip(whole, halves, strict=True))

    # A lower tail also has the mass below 0. Both logarithms are without their term -m.
    log_sum = beta.log_kernel() + log(primal(total))
    log_below_zero = where(upper, -np.inf, log(positive_mills_ratio(delta) / SQRT_2PI))
    scale = sigmoid(log_sum - log_below_zero) / primal(total)
    rate = where(upper, scale, -scale)
    return with_partials(
        log_add_exp(log_sum, log_below_zero) - m,
        (total, lambda: scale),
        (shift, lambda: rate * (delta * in_mean + gamma_ratio / root)),
        (t, lambda: -rate * 2 * in_log_odds / primal(t)),
    )


def _in_strides(point: NoncentralPoint, upper: Mask, peak: Array, shift: Array, _: Array) -> Array:
    """Both sums of `_by_series` are then the same integral."""
    log_sum = point.log_tail_in_strides(upper, peak)
    return where(upper, log_sum, log_add_exp(log_sum, normal_log_sf(shift)))
