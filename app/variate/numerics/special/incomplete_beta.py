"""The regularised incomplete beta function I_x(a, b): both tails, their logarithms and all slopes.

One tail is computed, as a logarithm, and the other follows from it. Each of three methods takes a
bounded number of terms where it is used, whatever the shapes. Slopes in the point need 0 < x < 1.

>>> print(beta_cdf(BetaPoint.at_ratio(2.0, 3.0, 1.5)).round(9))
0.6875
"""

from functools import cache
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask, any_of
from variate.numerics.arithmetic.branching import branch, iterate, patch, where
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
from variate.numerics.arithmetic.fused import fused
from variate.numerics.arithmetic.stable import polynomial
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.special.beta import BetaPoint, share
from variate.numerics.special.gamma import log_gamma_1p, log_gamma_excess
from variate.numerics.special.normal import normal_cdf, normal_density

# Within _CENTRE deviations of the mean, the fraction takes ever more terms as both shapes grow.
# The expansion about the normal takes over once a·b / (a + b) is _NEARLY_NORMAL.
_NEARLY_NORMAL = 100
_CENTRE = 4
_NORMAL_TERMS = 15

# Below half an ulp, so that the terms which only a slope still needs leave the value as it is.
_NEGLIGIBLE = 2.0**-54
_NEGLIGIBLE_DERIVATIVE = 2.0**-47
# A subnormal term may round to itself for ever.
_DUST = 1e-320
_TERMS_A_ROUND = 8
_MOST_ROUNDS = 50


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
    """The tail that is the quicker to find, with slopes in the shapes alone."""

    def upper(point: BetaPoint) -> Tail:
        log_tail, rate = _lower_tail(point.mirrored())
        return Tail(log_tail, -rate)

    is_lower = point.deficit > point.x - point.y
    tail: Tail = branch(is_lower, _lower_tail, upper, point._replace(drift={}))
    return tail


def _either_tail(point: BetaPoint) -> tuple[Array, Mask]:
    log_tail, rate = near_tail(point)
    return point.drifting(log_tail, rate), ~np.signbit(rate)


def _probability(log_tail: Array, wanted: Mask) -> Array:
    value = primal(log_tail)
    tail = exp(value)
    # The subtraction is harmless unless a small shape puts nearly everything in the tail.
    rest = patch(1 - tail, ~wanted & (tail > 0.9), lambda t: -expm1(t), value)
    return with_partials(where(wanted, tail, rest), (log_tail, lambda: where(wanted, tail, -tail)))


def _lower_tail(point: BetaPoint) -> Any:
    """The lower tail, for x up to (a + 1) / (a + b + 2)."""

    def by_fraction_or_expansion(point: BetaPoint) -> Any:
        size = 1 / (1 / primal(point.a) + 1 / primal(point.b))
        central = size >= _NEARLY_NORMAL
        central = central & (point.deficit < _CENTRE * sqrt(size)) if any_of(central) else central
        return branch(central, _by_normal_expansion, _by_fraction, point)

    return branch(point.a < 1, _by_series, by_fraction_or_expansion, point)


def _by_series(point: BetaPoint) -> Tail:
    """x^a / (a·B) · (1 + a·Σ (1 - b)ₙ·xⁿ / (n!·(a + n))).

    Each term of the logarithm is of the order of a, so the other tail keeps its digits too.
    """

    @fused
    def advance(n: int, total: Array, power: Array, a: Array, x: Array, bx: Array) -> Any:
        for k in range(n, n + _TERMS_A_ROUND):
            power = power * (x - bx * (1 / k))
            term = power / (a + k)
            total = total + term
        return total, _settled(total, term), (k + 1, total, power, a, x, bx)

    a, b = point.a, point.b
    operands = _plain(a, _x(point), _bx(point))
    growth = a * iterate(advance, 1, 0.0, 1.0, *operands, limit=_MOST_ROUNDS)
    constant = log_gamma_excess(b, a) - log_gamma_1p(a)
    rate = primal(a) * exp(primal(b) * point.log_y) / (1 + primal(growth))
    return Tail(a * _log_bx(point) + log1p(growth) + constant, rate)


def _by_fraction(point: BetaPoint) -> Tail:
    """The kernel over DiDonato and Morris's continued fraction, summed by Steed's method.

    Each quotient of shapes is written as a limit and a remainder, or its slope would cancel.
    """

    @fused
    def advance(n: int, total: Array, term: Array, quotient: Array, *operands: Array) -> Any:
        a, x, bx, deficit = operands
        for k in range(n, n + _TERMS_A_ROUND):
            inverse = 1 / (a + (2 * k - 1))
            kx = k * x
            gap = bx - kx
            spread = gap * inverse
            # The partial numerator, times the last quotient of denominators.
            carried = gap * quotient * (x + spread) * (k - k * k * inverse)
            weight = 1 - (k + 1) / (a + (2 * k + 1))
            denominator = k * (1 + spread) + weight * (deficit - kx + (2 * k + 1))
            quotient = 1 / (denominator + carried if k > 1 else denominator)
            term = term * carried * quotient
            total = total + term if k % 2 else total - term
        return total, _settled(total, term), (k + 1, total, term, quotient, *operands)

    a, x, bx, deficit = _plain(point.a, _x(point), _bx(point), _deficit(point))
    first = (deficit + 1) * (1 - 1 / (a + 1))
    fraction = iterate(advance, 1, first, 1.0, 1.0, a, x, bx, deficit, limit=_MOST_ROUNDS)
    return Tail(point.log_kernel() - log(fraction), primal(fraction))


@fused
def _by_normal_expansion(point: BetaPoint) -> Tail:
    """Temme's uniform expansion: Φ(z) - φ(z)·P(z), where z²/2 is the deviance."""
    a, b = _plain(point.a, point.b)
    deviation = sqrt(1 / a + 1 / b)
    z = patch(
        -side(point.deficit) * sqrt(2 * point.deviance()),
        abs(point.deficit) < 1e-20,
        lambda point, deviation: -_deficit(point) * deviation,
        point,
        deviation,
    )
    (z,) = _plain(z)
    skew = (share(b, a) - share(a, b)) * deviation
    # Integrating φ(z)·Σ cₖ·zᵏ by parts leaves φ(z) times a polynomial, and `mass` times Φ(z).
    correction = [0.0, 0.0]
    for k, coefficient in reversed(list(enumerate(_stretch(skew, 1 / (a + b))))):
        correction.insert(0, coefficient + (k + 1) * correction[1])
    mass, *coefficients = correction[:-2]
    density = normal_density(z) / mass
    tail = normal_cdf(z) - density * polynomial(z, coefficients)
    return Tail(log(tail), primal(density) / (primal(deviation) * primal(tail)))


def _stretch(skew: Array, inverse_total: Array) -> list[Array]:
    """The Taylor coefficients in z of the standardised log-odds' slope."""
    skew_squared = square(skew)
    powers = list(accumulate([inverse_total] * (_NORMAL_TERMS // 2), mul, initial=1.0))
    coefficients = []
    for k, weights in enumerate(_stretch_weights()):
        even = polynomial(skew_squared, list(map(mul, weights, powers))[::-1])
        coefficients.append(even * skew if k % 2 else even)
    return coefficients


@cache
def _stretch_weights() -> list[list[float]]:
    """Coefficient k of `_stretch` has the weight [k][j] on skew^(k - 2j)·inverse_total^j.

    The slope is z / s, where s, the standardised x, obeys s·s′ = z·(1 + skew·s - inverse_total·s²).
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


def _settled(total: Array, term: Array) -> Mask:
    # A whole b ends the terms of the value, but not those of its slope.
    going = abs(primal(term)) > _NEGLIGIBLE * abs(primal(total))
    for name, derivative in tangents(term).items():
        going = going | (
            abs(derivative) > _NEGLIGIBLE_DERIVATIVE * abs(tangents(total)[name]) + _DUST
        )
    return np.logical_not(going)


def _plain(*operands: Array) -> list[Array]:
    """Doubles for a long loop whose terms all stay in range."""
    return [
        Dual(narrow(x.value), {name: narrow(derivative) for name, derivative in x.tangents.items()})
        if isinstance(x, Dual)
        else narrow(x)
        for x in operands
    ]


# The quantities that the methods read, with their slopes in the shapes.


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
