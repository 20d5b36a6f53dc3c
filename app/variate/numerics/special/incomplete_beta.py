"""The regularised incomplete beta function I_x(a, b): both tails and their logarithms.

One tail is computed, as a logarithm, and the other follows from it. Each of three methods takes a
bounded number of terms where it is used, whatever the shapes. All are differentiable, in the point
only for 0 < x < 1.

>>> print(beta_cdf(BetaPoint.at_ratio(2.0, 3.0, 1.5)).round(9))
0.6875
"""

from functools import cache
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask, any_of
from variate.numerics.arithmetic.branching import branch, iterate, mirrored_unless, patch, where
from variate.numerics.arithmetic.dual import Dual, primal, tangents, with_partials
from variate.numerics.arithmetic.elementary import (
    exp,
    expm1,
    log,
    log1mexp,
    log1p,
    side,
    sqrt,
    square,
)
from variate.numerics.arithmetic.fused import fused, subroutine
from variate.numerics.arithmetic.stable import polynomial
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.special.beta import BetaPoint, share
from variate.numerics.special.gamma import log_gamma_1p
from variate.numerics.special.gamma_differences import log_gamma_excess
from variate.numerics.special.normal import normal_cdf, normal_density

# Within _CENTRE standard deviations of the mean, the continued fraction needs more and more terms
# as both shapes grow. The normal expansion takes over once a·b / (a + b) reaches _NEARLY_NORMAL.
_NEARLY_NORMAL = 100
_CENTRE = 4
_NORMAL_TERMS = 15

# Below half an ulp, so that extra terms summed for a derivative's sake do not change the value.
_NEGLIGIBLE = 2.0**-54
_NEGLIGIBLE_DERIVATIVE = 2.0**-47
# An absolute tolerance, because a subnormal term may round to itself and never shrink.
_ABSOLUTE_TOLERANCE = 1e-320
# An even number, so that the signs of the terms are the same in every round.
_TERMS_PER_ROUND = 8
_MAX_ROUNDS = 50


class Tail(NamedTuple):
    """The logarithm of a tail, and its derivative in the log-odds: negative for an upper tail."""

    log: Array
    rate: Array


def beta_cdf(point: BetaPoint) -> Array:
    """I_x(a, b)."""
    return _probability(*_either_tail(point))


def beta_sf(point: BetaPoint) -> Array:
    """1 - I_x(a, b)."""
    log_tail, is_lower = _either_tail(point)
    return _probability(log_tail, ~is_lower)


def beta_log_cdf(point: BetaPoint) -> Array:
    log_tail, is_lower = _either_tail(point)
    return patch(log_tail, ~is_lower, log1mexp, log_tail)


def beta_log_sf(point: BetaPoint) -> Array:
    log_tail, is_lower = _either_tail(point)
    return patch(log_tail, is_lower, log1mexp, log_tail)


def near_tail(point: BetaPoint) -> Tail:
    """The tail whose expansion converges faster. Differentiable in the shapes only."""

    is_lower = point.deficit > point.x - point.y
    log_tail, rate = mirrored_unless(
        is_lower, _lower_tail, lambda at: (at.mirrored(),), point._replace(log_odds_tangents={})
    )
    return Tail(log_tail, where(is_lower, rate, -rate))


def beta_tail(point: BetaPoint, upper: Mask = False) -> Tail:
    """The lower tail, or else the `upper` one. Differentiable in the shapes only."""

    def complement(log_near: Array, rate: Array) -> Tail:
        log_far = log1mexp(log_near)
        return Tail(log_far, -rate * exp(primal(log_near) - primal(log_far)))

    near = near_tail(point)
    tail: Tail = patch(near, np.signbit(near.rate) != upper, complement, *near)
    return tail


def _either_tail(point: BetaPoint) -> tuple[Array, Mask]:
    log_tail, rate = near_tail(point)
    return point.with_point_derivatives(log_tail, rate), ~np.signbit(rate)


def _probability(log_tail: Array, wanted: Mask) -> Array:
    value = primal(log_tail)
    tail = exp(value)
    # The subtraction cancels only if a small shape puts nearly all the mass in the tail.
    rest = patch(1 - tail, ~wanted & (tail > 0.9), lambda t: -expm1(t), value)
    return with_partials(where(wanted, tail, rest), (log_tail, lambda: where(wanted, tail, -tail)))


@subroutine
def _lower_tail(point: BetaPoint) -> Any:
    """The lower tail, for x up to (a + 1) / (a + b + 2)."""

    def by_fraction_or_expansion(point: BetaPoint) -> Any:
        size = 1 / (1 / primal(point.a) + 1 / primal(point.b))
        central = size >= _NEARLY_NORMAL
        central = central & (point.deficit < _CENTRE * sqrt(size)) if any_of(central) else central
        return branch(central, _by_normal_expansion, _by_fraction, point)

    return branch(point.a < 1, _by_series, by_fraction_or_expansion, point)


def _by_series(point: BetaPoint) -> Tail:
    """The power series x^a / (a·B) · (1 + a·Σ (1 - b)ₙ·xⁿ / (n!·(a + n))), for a < 1.

    Each term of its logarithm is of the order of a, so the other tail is accurate too.
    """

    @fused
    def advance(n: Array, total: Array, power: Array, a: Array, x: Array, bx: Array) -> Any:
        for k in (n + j for j in range(_TERMS_PER_ROUND)):
            power = power * (x - bx * (1 / k))
            term = power / (a + k)
            total = total + term
        return total, _has_converged(total, term), (k + 1, total, power, a, x, bx)

    a, b = point.a, point.b
    operands = _as_doubles(a, _x(point), _bx(point))
    growth = a * iterate(advance, 1, 0.0, 1.0, *operands, limit=_MAX_ROUNDS)
    constant = log_gamma_excess(b, a) - log_gamma_1p(a)
    rate = primal(a) * exp(primal(b) * point.log_y) / (1 + primal(growth))
    return Tail(a * _log_bx(point) + log1p(growth) + constant, rate)


def _by_fraction(point: BetaPoint) -> Tail:
    """The kernel divided by the continued fraction of DiDonato and Morris (1992).

    The fraction is evaluated by Steed's method. Each quotient of shapes is written as a limit plus
    a remainder, because otherwise its derivative would cancel.
    """

    @fused
    def advance(n: Array, total: Array, term: Array, quotient: Array, *operands: Array) -> Any:
        a, x, bx, deficit = operands
        for j in range(_TERMS_PER_ROUND):
            k = n + j
            inverse = 1 / (a + (2 * k - 1))
            kx = k * x
            gap = bx - kx
            spread = gap * inverse
            # The partial numerator, times the last quotient of denominators.
            carried = gap * quotient * (x + spread) * (k - k * k * inverse)
            weight = 1 - (k + 1) / (a + (2 * k + 1))
            denominator = k * (1 + spread) + weight * (deficit - kx + (2 * k + 1))
            quotient = 1 / (
                denominator + carried if j else where(n > 1, denominator + carried, denominator)
            )
            term = term * carried * quotient
            total = total - term if j % 2 else total + term
        return total, _has_converged(total, term), (k + 1, total, term, quotient, *operands)

    a, x, bx, deficit = _as_doubles(point.a, _x(point), _bx(point), _deficit(point))
    first = (deficit + 1) * (1 - 1 / (a + 1))
    fraction = iterate(advance, 1, first, 1.0, 1.0, a, x, bx, deficit, limit=_MAX_ROUNDS)
    return Tail(point.log_kernel() - log(fraction), primal(fraction))


@fused
def _by_normal_expansion(point: BetaPoint) -> Tail:
    """Temme's uniform expansion (DLMF §8.18(ii)): Φ(z) - φ(z)·P(z), where z²/2 is the deviance."""
    a, b = _as_doubles(point.a, point.b)
    deviation = sqrt(1 / a + 1 / b)
    z = patch(
        -side(point.deficit) * sqrt(2 * point.deviance()),
        abs(point.deficit) < 1e-20,
        lambda point, deviation: -_deficit(point) * deviation,
        point,
        deviation,
    )
    (z,) = _as_doubles(z)
    skew = (share(b, a) - share(a, b)) * deviation
    # Integrating φ(z)·Σ cₖ·zᵏ by parts leaves φ(z) times a polynomial, and `mass` times Φ(z).
    correction = [0.0, 0.0]
    for k, coefficient in reversed(list(enumerate(_jacobian_series(skew, 1 / (a + b))))):
        correction.insert(0, coefficient + (k + 1) * correction[1])
    mass, *coefficients = correction[:-2]
    density = normal_density(z) / mass
    tail = normal_cdf(z) - density * polynomial(z, coefficients)
    return Tail(log(tail), primal(density) / (primal(deviation) * primal(tail)))


def _jacobian_series(skew: Array, inverse_total: Array) -> list[Array]:
    """The Taylor coefficients in z of the derivative of the standardised log-odds."""
    skew_squared = square(skew)
    powers = list(accumulate([inverse_total] * (_NORMAL_TERMS // 2), mul, initial=1.0))
    coefficients = []
    for k, weights in enumerate(_jacobian_weights()):
        even = polynomial(skew_squared, list(map(mul, weights, powers))[::-1])
        coefficients.append(even * skew if k % 2 else even)
    return coefficients


@cache
def _jacobian_weights() -> list[list[float]]:
    """Coefficient k of `_jacobian_series` has weight [k][j] on skew^(k - 2j)·inverse_total^j.

    The derivative is z / s, where s is the standardised x and obeys s·s′ = z·(1 + skew·s -
    inverse_total·s²).
    """
    one, inverse_total = np.polynomial.Polynomial([1.0]), np.polynomial.Polynomial([0.0, 1.0])
    # The coefficients of s / z, of its square and of its reciprocal, at a skew of 1.
    root, squared, reciprocal = [one], [one], [one]
    for k in range(1, _NORMAL_TERMS + 1):
        source = root[k - 1] - inverse_total * squared[k - 2] if k > 1 else one
        squared.append(source * 2 / (k + 2))
        root.append((squared[k] - sum(root[j] * root[k - j] for j in range(1, k))) / 2)
        reciprocal.append(-root[k] - sum(root[j] * reciprocal[k - j] for j in range(1, k)))
    return [[float(weight.real) for weight in coefficient.coef] for coefficient in reciprocal]


def _has_converged(total: Array, term: Array) -> Mask:
    # For an integer b the series of the value terminates, but that of its derivative does not.
    unconverged = abs(primal(term)) > _NEGLIGIBLE * abs(primal(total))
    for name, derivative in tangents(term).items():
        unconverged = unconverged | (
            abs(derivative)
            > _NEGLIGIBLE_DERIVATIVE * abs(tangents(total)[name]) + _ABSOLUTE_TOLERANCE
        )
    return np.logical_not(unconverged)


def _as_doubles(*operands: Array) -> list[Array]:
    """Drop the extended range, which would only slow a long loop whose terms stay in range."""
    return [
        Dual(narrow(x.value), {name: narrow(derivative) for name, derivative in x.tangents.items()})
        if isinstance(x, Dual)
        else narrow(x)
        for x in operands
    ]


# The quantities that the methods read, with their derivatives in the shapes.


def _x(point: BetaPoint) -> Array:
    if not point.relative:
        return point.x
    a, b, x, y, *_ = point.constant()
    return with_partials(x, (point.a, lambda: x * y / a), (point.b, lambda: -x * y / b))


def _bx(point: BetaPoint) -> Array:
    if not point.relative:
        return point.b * point.x
    a, b, x, y, *_ = point.constant()
    return with_partials(b * x, (point.a, lambda: b / a * x * y), (point.b, lambda: x * x))


def _log_bx(point: BetaPoint) -> Array:
    a, b, x, y, *_ = point.constant()
    value = point.log_scaled(b)
    if not point.relative:
        return with_partials(value, (point.b, lambda: 1 / b))
    return with_partials(value, (point.a, lambda: y / a), (point.b, lambda: x / b))


def _deficit(point: BetaPoint) -> Array:
    a, b, x, y, *_ = point.constant()
    deficit = point.deficit
    if not point.relative:
        return with_partials(deficit, (point.a, lambda: y), (point.b, lambda: -x))
    return with_partials(
        deficit, (point.a, lambda: deficit / a * y), (point.b, lambda: deficit / b * x)
    )
