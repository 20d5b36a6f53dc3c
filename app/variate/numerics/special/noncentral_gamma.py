"""The density of a gamma variable whose shape is a plus a Poisson count with mean m.

At y it is f(a) = exp(-y - m)·(y/m)^(ν/2)·I_ν(2·√(m·y)), where ν = a - 1. Half a noncentral χ² is
such a variable, and so is half the square of a Rice variable. Every function is differentiable.
"""

from fractions import Fraction
from typing import Any, NamedTuple, Self

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, iterate, where
from variate.numerics.arithmetic.dual import primal, with_partials, with_value
from variate.numerics.arithmetic.elementary import exp, log, log1p, sqrt, square
from variate.numerics.arithmetic.stable import log1pmx, polynomial, xlogy
from variate.numerics.special.gamma import log_gamma
from variate.numerics.special.normal import LOG_SQRT_2PI

# From this value of √(ν² + 4·m·y) on, expansions about the saddle point replace the series.
LARGE_RADIUS = 50.0
TERMS_PER_ROUND, MAX_ROUNDS = 4, 100
NEGLIGIBLE = 2.0**-58
_DEBYE_TERMS = 11


def _debye_polynomials() -> list[list[float]]:
    """U_k(p) / p^k for k ≥ 1, as polynomials in p² (DLMF 10.41.9)."""
    rows, row = [], [Fraction(1)]
    for k in range(_DEBYE_TERMS):
        following = [Fraction(0)] * (len(row) + 1)
        for j, coefficient in enumerate(row):
            n = k + 2 * j
            following[j] += coefficient * (Fraction(n, 2) + Fraction(1, 8 * (n + 1)))
            following[j + 1] -= coefficient * (Fraction(n, 2) + Fraction(5, 8 * (n + 3)))
        rows.append(list(map(float, row := following)))
    return rows


_DEBYE = _debye_polynomials()


class Saddle(NamedTuple):
    """The root s of m·s² + ν·s = y, which is 1 where y is the mean for the shape ν."""

    radius: Array
    point: Array
    offset: Array

    @classmethod
    def of(cls, order: Array, m: Array, y: Array) -> Self:
        radius = radius_of(order, m, y)
        offset = 2 * (y - m - order) / (2 * m + order + radius)
        return cls(radius, 2 * y / (order + radius), offset)

    def gap(self) -> Array:
        """s - 1 - log s."""
        s, t = self.point, self.offset
        return branch(abs(primal(t)) < 0.5, lambda s, t: -log1pmx(t), lambda s, t: t - log(s), s, t)


def radius_of(order: Array, m: Array, y: Array) -> Array:
    return sqrt(square(order) + 4 * m * y)


def saddle_deviance(order: Array, m: Array, y: Array) -> Array:
    """Minus the exponent at the saddle point: Chernoff's bound on the tail for that shape."""
    saddle = Saddle.of(primal(order), primal(m), primal(y))
    (_, s, t), gap = saddle, saddle.gap()
    return with_partials(
        primal(m) * square(t) + primal(order) * gap,
        (order, lambda: -where(abs(t) < 0.5, t - gap, log(s))),
        (m, lambda: -t),
        (y, lambda: t / s),
    )


def log_debye_factor(order: Array, radius: Array) -> Array:
    """The log density for the shape `order` + 1, plus the deviance (DLMF 10.41.3)."""
    inverse = 1 / radius
    squared, total = square(order * inverse), 0.0
    for row in reversed(_DEBYE):
        total = (total + polynomial(squared, row)) * inverse
    return log1p(total) - 0.5 * log(radius) - LOG_SQRT_2PI


def bessel_series(a: Array, product: Array) -> Array:
    """₀F₁(; a; product) - 1."""

    def advance(n: Array, term: Array, total: Array, a: Array, product: Array) -> Any:
        for _ in range(TERMS_PER_ROUND):
            term = term * (product / ((n + 1) * (a + n)))
            n, total = n + 1, total + term
        return total, ~(primal(term) > NEGLIGIBLE * primal(total)), (n, term, total, a, product)

    first = product / a
    return iterate(advance, 1.0, first, first, a, product, limit=MAX_ROUNDS)


def noncentral_log_density(a: Array, m: Array, y: Array) -> Array:
    """log f(a).

    >>> import numpy as np
    >>> print(np.exp(noncentral_log_density(*np.array([1.0, 50, 50]))).round(10))
    0.0399443793
    """

    def by_series(a: Array, m: Array, y: Array) -> Array:
        # At a = 1 the result may be tiny, and log Γ has an absolute error.
        constant = log_gamma(a)
        constant = with_value(constant, where(a == 1, 0.0, primal(constant)))
        return (xlogy(a - 1, y) - constant) - (y + m) + log1p(bessel_series(a, m * y))

    def by_saddle(a: Array, m: Array, y: Array) -> Array:
        return log_debye_factor(a - 1, radius_of(a - 1, m, y)) - saddle_deviance(a - 1, m, y)

    return branch(radius_of(a - 1, m, y) >= LARGE_RADIUS, by_saddle, by_series, a, m, y)


def noncentral_score(a: Array, m: Array, y: Array) -> Array:
    """The derivative of log f(a) in y."""
    ratio = exp(noncentral_log_density(a + 1, m, y) - noncentral_log_density(a, m, y))
    return (a - 1 + m * ratio) / y - 1
