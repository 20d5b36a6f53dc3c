"""Hurwitz's zeta function ζ(s, q) = Σ (q + j)^-s for s > 1, by Euler-Maclaurin summation.

See DLMF 25.11. Every function is differentiable in s, and q is a constant.
"""

import math

from scipy import special

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.elementary import exp, log, log1p
from variate.numerics.arithmetic.stable import exprel

# This many terms and corrections leave a relative error near 1e-15, for any s and any q ≥ 1.
_TERMS = _CORRECTIONS = 8
_BERNOULLI = [
    float(number) / math.factorial(n)
    for n, number in enumerate(special.bernoulli(2 * _CORRECTIONS))
]


def scaled_zeta(s: Array, q: Array) -> Array:
    """ζ(s, q)·q^(s - 1), which tends to 1 / (s - 1) as q grows.

    >>> print(round((6 * scaled_zeta(2.0, 1.0)) ** 0.5, 12))
    3.14159265359
    """

    def asymptotic(s: Array, q: Array) -> Array:
        return 1 / (s - 1) + _corrections(s, q)[0] / q

    def shifted(s: Array, q: Array) -> Array:
        head = 1 + sum(exp(-s * log1p(j / q)) for j in range(1, _TERMS))
        weight = exp((1 - s) * log1p(_TERMS / q))
        return head / q + where(weight > 0, weight * asymptotic(s, q + _TERMS), 0.0)

    return branch(q > 1.5 * (s + 2 * _CORRECTIONS), asymptotic, shifted, s, q)


def zeta_less_pole(s: Array, q: Array) -> Array:
    """ζ(s, q) - 1 / (s - 1), for s near 1."""
    head = sum(exp(-s * log(q + j)) for j in range(_TERMS))
    log_far = log(far := q + _TERMS)
    return head + exp(-s * log_far) * _corrections(s, far)[0] - log_far * exprel((1 - s) * log_far)


def zeta_log_sums(s: Array) -> tuple[Array, Array]:
    """Σ k^-s·log k and Σ k^-s·log² k, which are -ζ′(s) and ζ″(s)."""
    far, first, second = 2.0 + _TERMS, 0.0, 0.0
    for log_k in map(math.log, range(2, 2 + _TERMS)):
        term = exp(-s * log_k) * log_k
        first, second = first + term, second + term * log_k
    value, derivative, curvature = _corrections(s, far)
    log_far, pole = math.log(far), far / (s - 1)
    rest = log_far * (pole + value) + pole / (s - 1) - derivative
    bend = log_far * (rest + pole / (s - 1) - derivative) + 2 * pole / (s - 1) / (s - 1) + curvature
    is_felt = (weight := exp(-s * log_far)) > 0
    return first + where(is_felt, weight * rest, 0.0), second + where(is_felt, weight * bend, 0.0)


def _corrections(s: Array, q: Array) -> tuple[Array, Array, Array]:
    """ζ(s, q)·q^s - q / (s - 1) by its asymptotic series, and its two derivatives in s."""
    inverse, total, derivative, curvature = 1 / q, _BERNOULLI[-1], 0.0, 0.0
    for n in range(2 * _CORRECTIONS - 2, 0, -2):
        first, second = (s + (n - 1)) * inverse, (s + n) * inverse
        factor, rate = first * second, (first + second) * inverse
        curvature = curvature * factor + 2 * (derivative * rate + total * inverse * inverse)
        derivative = derivative * factor + total * rate
        total = _BERNOULLI[n] + total * factor
    return (
        0.5 + s * inverse * total,
        (total + s * derivative) * inverse,
        (2 * derivative + s * curvature) * inverse,
    )
